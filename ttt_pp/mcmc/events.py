"""Groups of events of one form, and their teams' performances given the skills."""

from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt

from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of
from ttt_pp.model.problem import draw_margin_factor
from ttt_pp.model.ranges import is_symbolic, namespace
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable

FORMS = {
    "outcome": "pair_event",
    "score_margin": "margin_event",
    "ranks": "ranked_team",
    "scores": "scored_team",
}
"""Each observed variable and its dimension: ranks and scores of two teams, then of more."""


def forms_of(table: EventTable) -> dict[str, Flags]:
    """Return which events each observed variable holds, for those that hold any."""
    pair, scored = np.diff(table.event_start) == 2, table.scored
    masks = (pair & ~scored, pair & scored, ~pair & ~scored, ~pair & scored)
    return {name: mask for name, mask in zip(FORMS, masks, strict=True) if mask.any()}


def observations(table: EventTable, name: str, events: Flags) -> tuple[Any, Indices]:
    """Return an observed variable's values, and the event that each belongs to."""
    part, numbers = table.select(events), np.flatnonzero(events)
    result, event = part.result, owners_of(part.event_start)
    if name == "outcome":
        return np.sign(result[1::2] - result[::2]).astype(np.int64), numbers
    if name == "score_margin":
        return result[::2] - result[1::2], numbers
    runs = np.split(result, part.event_start[1:-1])
    if name == "ranks":
        dense = [np.unique(run, return_inverse=True)[1] for run in runs]
        return np.concatenate(dense).astype(np.int64), numbers[event]
    return np.concatenate([run - run.min() for run in runs]), numbers[event]


def totals(values: Any, owners: Any, count: Any) -> Any:
    """Return the sum of the values of each of ``count`` owners."""
    if namespace(values) is np:
        return np.bincount(owners, values, count).astype(float)
    return pt.zeros(count)[owners].inc(values)


class Teams(NamedTuple):
    """The teams of some events, in their listed order. Sampled parameters make entries symbolic.

    Attributes
    ----------
    table : EventTable
        Those events alone.
    skill, team : ndarray, shape (members,)
        Each member's skill in the whole history, and its team here.
    noise : shape (teams,)
        The variance of the performance given the skills.
    reach : shape (teams,)
        The team's share of a squared draw margin: ``margin² = reach + other team's reach``.
    score_variance : shape (teams,)
        The noise of the event's score margins in skill units, and 0 for ranks.
    """

    table: EventTable
    skill: Indices
    team: Indices
    noise: Any
    reach: Any
    score_variance: Any

    def means(self, skills: Any) -> Any:
        """Return each team's expected performance, shape ``(teams,)``."""
        weight: Floats = np.array(self.table.weight)
        return totals(skills[self.skill] * weight, self.team, len(self.table.result))


def teams_of(record: Record, events: Flags) -> Teams:
    """Return the teams of the chosen events."""
    model, part = record.model, record.table.select(events)
    team, count = owners_of(part.team_start), len(part.result)
    beta = record.settings.resolve(model).beta[part.competitor]
    p_draw = model.p_draw
    factor = np.sqrt(2) * pt.erfinv(p_draw) if is_symbolic(p_draw) else draw_margin_factor(p_draw)
    own = part.score_sigma
    score_sigma = model.score_sigma * (1.0 * np.isnan(own)) + np.nan_to_num(own)
    return Teams(
        part,
        record.table.layout.skills.of_member[record.table.members_of(events)],
        team,
        totals((beta * np.array(part.weight)) ** 2, team, count),
        factor**2 * totals(beta**2, team, count),
        (score_sigma**2 * (1.0 * part.scored))[owners_of(part.event_start)],
    )
