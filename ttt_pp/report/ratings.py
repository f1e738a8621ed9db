"""The page of a fit: who is best, and how they got there."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ttt_pp.checks.wording import name_of
from ttt_pp.model.clock import Time
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import check_count
from ttt_pp.model.reserved import is_reserved
from ttt_pp.posterior import Posterior
from ttt_pp.report.facts import history_facts
from ttt_pp.report.fonts import browser_fonts
from ttt_pp.report.pages import (
    Block,
    Bullets,
    Facts,
    Lead,
    Picture,
    Section,
    Table,
    new_figure,
    write_page,
)
from ttt_pp.report.plots import plot_leaderboard, plot_learning_curves

_PLOTTED, _CURVES, _MOST_ROWS = 20, 5, 2_000
_HEADINGS = {
    "rank": "Rank",
    "competitor": "Competitor",
    "rating": "Rating",
    "mu": "Skill (mu)",
    "sigma": "Uncertainty (sigma)",
    "events": "Events",
    "last_time": "Last played",
}
_CAVEATS = {
    "factorized": (
        "Factorized EP's sigmas are too small, because it drops the correlations between "
        "competitors. For honest intervals use --method auto, and to measure the gap on these "
        "results, ttt-pp validate."
    ),
    "filter": (
        "The filter runs forward only, so no skill here is informed by a later result. Like "
        "factorized EP, it drops the correlations between competitors."
    ),
}
_SHARED_LEVEL = (
    "Results only say how competitors differ. Each sigma includes the uncertainty of the level "
    "that all share, so a gap is better known than two overlapping intervals suggest."
)


@browser_fonts()
def write_ratings_report(
    fit: Posterior,
    path: str | Path,
    *,
    title: str = "Ratings",
    keys: Iterable[Hashable] | None = None,
    top: int = _PLOTTED,
    time: Time | str | None = None,
    active_since: Time | str | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write one offline HTML page with the leaderboard, learning curves, effects and model.

    Parameters
    ----------
    fit : Posterior
        By any method.
    path : str or Path
        The file to write.
    title : str
        The page's heading.
    keys : iterable, optional
        Whose learning curves to plot. By default, the five leaders'.
    top : int
        The leaders to list. The rest, up to 2,000 in all, are folded away below them.
    time, active_since : optional
        As in `Posterior.leaderboard`.
    notes : sequence of str
        Remarks for the foot of the page, such as how the file was read.
    """
    top = min(check_count("top", top), _MOST_ROWS)
    board = fit.leaderboard(time=time, active_since=active_since)
    sections = [Section("", [Lead("Nobody has a rating: no competitor has played.", "unsure")])]
    if len(board):
        figure = new_figure(height=1.2 + 0.26 * min(len(board), top, _PLOTTED))
        shown = min(top, _PLOTTED)
        plot_leaderboard(fit, top=shown, time=time, active_since=active_since, ax=figure.subplots())
        leaders = Picture(figure, _CAVEATS.get(fit.method, _SHARED_LEVEL))
        sections = [
            Section("", [Lead(_leader(board), "" if fit.convergence.converged else "unsure")]),
            Section("Leaderboard", [leaders, *_listing(board, top)]),
            _curves(fit, list(board["competitor"][:_CURVES]) if keys is None else keys),
        ]
    sections += [*_effects(fit, time), _about(fit, notes)]
    subtitle = f"TrueSkill Through Time, by {name_of(fit.method)}"
    write_page(path, title, sections, subtitle=subtitle + (f", at {time}" * (time is not None)))


def _leader(board: pd.DataFrame) -> str:
    first = board.iloc[0]
    return (
        f"{first['competitor']} is first of {len(board):,}, with a skill of "
        f"{first['mu']:z.2f} ± {first['sigma']:.2f}."
    )


def _table(rows: pd.DataFrame, caption: str = "", *, key: str = "Competitor") -> Table:
    formats = {_HEADINGS[name]: "z.2f" for name in ("rating", "mu", "sigma")} | {"Events": ","}
    rows = rows.assign(competitor=rows["competitor"].map(str)).rename(
        columns=_HEADINGS | {"competitor": key}
    )
    return Table(rows, caption, formats=formats)


def _listing(board: pd.DataFrame, top: int) -> list[Block]:
    caption = "The rating is mu − 3 sigma, so a high place takes both skill and proof of it."
    blocks: list[Block] = [_table(board[:top], caption)]
    if len(rest := board[top:_MOST_ROWS]):
        span = f"Places {top + 1:,} to" if len(rest) > 1 else "Place"
        heading = f"{span} {top + len(rest):,} of {len(board):,}"
        blocks.append(Section(heading, [_table(rest)], folded=True))
    return blocks


def _curves(fit: Posterior, keys: Iterable[Hashable]) -> Section:
    figure = new_figure(height=4.4)
    plot_learning_curves(fit, keys, ax=figure.subplots())
    source = (
        "earlier results only" if inside(fit).engine.causal else "all results, earlier and later"
    )
    return Section("Learning curves", [Picture(figure, f"Each skill is inferred from {source}.")])


def _effects(fit: Posterior, time: Time | str | None) -> list[Section]:
    record = inside(fit).record
    effects = {record.table.keys[number] for number in np.flatnonzero(record.settings.effect)}
    effects = {key for key in effects if not (record.model.extensions and is_reserved(key))}
    if not effects:
        return []
    rows = fit.leaderboard(time=time, effects=True)
    rows = rows[[key in effects for key in rows["competitor"]]].sort_values("mu", ascending=False)
    rows = rows.drop(columns=["rank", "rating"])
    caption = "What each adds to the performance of a team that has it."
    if len(rows) > _MOST_ROWS:
        caption += f" These are the largest {_MOST_ROWS:,} of {len(rows):,}."
    table = _table(rows[:_MOST_ROWS], caption, key="Effect")
    return [Section("Effects", [table], folded=len(rows) > _PLOTTED)]


def _about(fit: Posterior, notes: Sequence[str]) -> Section:
    ending = {"Converged": "yes" if fit.convergence.converged else "no"}
    facts = Facts({"Log evidence": f"{fit.log_evidence():,.1f}"} | ending)
    warnings = [str(fit.diagnostics["warning"])] if "warning" in fit.diagnostics else []
    return Section(
        "The model", [history_facts(inside(fit).record), facts, Bullets([*warnings, *notes])]
    )
