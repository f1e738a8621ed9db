"""Groups of events of one form, each of which is one observed variable."""

from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Indices, owners_of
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
