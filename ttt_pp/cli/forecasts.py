"""The table that ``ttt-pp predict`` prints."""

import dataclasses
from typing import Any

import pandas as pd

from ttt_pp.cli.output import progress
from ttt_pp.cli.scoring import gives_counts, needs_total
from ttt_pp.likelihoods import Skellam
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Member
from ttt_pp.model.internal import inside
from ttt_pp.posterior import Posterior
from ttt_pp.tables.fixtures import Fixture


class Forecaster:
    """Forecasts fixtures of ``total`` points, each with up to so many score ``lines``.

    Attributes
    ----------
    notes : dict
        Its keys say, once each, what had to be left out.
    """

    def __init__(self, fit: Posterior, total: int | None, lines: int) -> None:
        self._fit, self._total, self._lines = fit, total, lines
        self._scored = bool(inside(fit).record.table.scored.any())
        likelihood = fit.model.score_likelihood
        self._counts = self._scored and gives_counts(likelihood)
        self._lacks_total = self._scored and total is None and needs_total(likelihood)
        self.notes: dict[str, None] = {}

    def table(self, games: list[Fixture]) -> pd.DataFrame:
        """Return a row for each fixture if all have two teams, and else a row for each team."""
        describe = self._pair if all(len(game.teams) == 2 for game in games) else self._field
        rows = []
        with progress("Predicting") as update:
            for number, game in enumerate(games):
                update(f"{number:,} of {len(games):,}")
                teams = [[dataclasses.replace(m, effect=None) for m in team] for team in game.teams]
                place = {"row": game.row, "time": game.time}
                rows += [place | row for row in describe(teams, game)]
        return pd.DataFrame(rows)

    def _field(self, teams: list[list[Member]], game: Fixture) -> list[dict[str, Any]]:
        chances = self._fit.predict_win_probabilities(teams, time=game.time, noise=game.noise)
        return [{"team": n, "wins": float(p)} for n, p in zip(game.names, chances, strict=True)]

    def _pair(self, teams: list[list[Member]], game: Fixture) -> list[dict[str, Any]]:
        outcome = self._fit.predict_outcome(teams, time=game.time, noise=game.noise)
        row: dict[str, Any] = dict(zip(("first", "second"), game.names, strict=True))
        for name, ranks in (("first_wins", [0, 1]), ("draw", [0, 0]), ("second_wins", [1, 0])):
            row[name] = outcome.probability_of(ranks)
        return [row | self._scores(teams, game) if self._scored else row]

    def _scores(self, teams: list[list[Member]], game: Fixture) -> dict[str, Any]:
        row: dict[str, Any] = {"margin": None, "margin_sigma": None}
        if self._lacks_total:
            self.notes["For margins and score lines, give the points played with --total."] = None
            return row
        options: dict[str, Any] = {"time": game.time, "noise": game.noise, "total": self._total}
        likelihood = self._fit.model.score_likelihood
        try:
            row["margin"], row["margin_sigma"] = self._fit.predict_margin(teams, **options)
        except InvalidParameter:
            self.notes[f"Margins with no finite variance under {likelihood} are left out."] = None
        if self._counts and self._lines:
            lines = self._fit.predict_scores(teams, **options)
            row["scores"] = lines.head(self._lines).to_dict("records")
            if isinstance(likelihood, Skellam):
                self.notes["Skellam knows only margins, so a loser's score is listed as 0."] = None
        return row


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return forecasts with their score lines in one cell: ``1-0 (13.2%), 1-1 (12.0%)``."""
    if "scores" not in frame:
        return frame
    form = "{first}-{second} ({probability:.1%})"
    return frame.assign(scores=[", ".join(map(form.format_map, row)) for row in frame["scores"]])
