"""The table that ``ttt-pp predict`` prints."""

import dataclasses
import math
from functools import partial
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

_PODIUM = 3


class Forecaster:
    """Forecasts fixtures of ``total`` points, each with up to so many score ``lines``.

    A field gets the chance of each number of first places in ``tops``. By default that is 3, if
    some field has more teams.

    Attributes
    ----------
    notes : dict
        Its keys say, once each, what had to be left out.
    """

    def __init__(self, fit: Posterior, total: int | None, lines: int, tops: list[int]) -> None:
        self._fit, self._total, self._lines, self._tops = fit, total, lines, tops
        self._scored = bool(inside(fit).record.table.scored.any())
        likelihood = fit.model.score_likelihood
        self._counts = self._scored and gives_counts(likelihood)
        self._lacks_total = self._scored and total is None and needs_total(likelihood)
        self.notes: dict[str, None] = {}

    def table(self, games: list[Fixture]) -> pd.DataFrame:
        """Return a row for each fixture if all have two teams and no tops, else for each team."""
        largest = max(len(game.teams) for game in games)
        tops = self._tops or ([_PODIUM] if largest > _PODIUM else [])
        describe = partial(self._field, tops) if tops or largest > 2 else self._pair
        rows = []
        with progress("Predicting") as update:
            for number, game in enumerate(games):
                update(f"{number:,} of {len(games):,}")
                place = {"row": game.row, "time": game.time}
                rows += [place | row for row in describe(_teams(game), game)]
        return pd.DataFrame(rows)

    def ranking(self, game: Fixture, ranks: list[float]) -> dict[str, float]:
        """Return the probability of a rank for each team, and its logarithm."""
        options: dict[str, Any] = {"time": game.time, "noise": game.noise, "log": True}
        found = self._fit.predict_ranking(_teams(game), ranks, **options)
        return {"probability": math.exp(found), "log_probability": found}

    def _field(self, tops: list[int], teams: list[list[Member]], game: Fixture) -> list[Any]:
        places = self._fit.predict_places(teams, top=tops, time=game.time, noise=game.noise)
        return list(places.assign(team=game.names).to_dict("records"))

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


def _teams(game: Fixture) -> list[list[Member]]:
    return [
        [dataclasses.replace(m, effect=m.weight < 0 or None) for m in team] for team in game.teams
    ]


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return forecasts with their score lines in one cell: ``1-0 (13.2%), 1-1 (12.0%)``."""
    if "scores" not in frame:
        return frame
    form = "{first}-{second} ({probability:.1%})"
    return frame.assign(scores=[", ".join(map(form.format_map, row)) for row in frame["scores"]])
