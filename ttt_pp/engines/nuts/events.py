"""Groups of events of one form, each of which is one observed variable."""

from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, Indices, owners_of
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable

FORMS = {
    "outcome": "pair_event",
    "score_margin": "margin_event",
    "ranks": "ranked_team",
    "scores": "scored_team",
    "pair_scores": "pair_score",
    "decided_scores": "decided_value",
}
"""Each observed variable and its dimension.

First come ranks and Gaussian scores of two teams, then of more. The last two hold, event after
event, both scores under any other likelihood or importance, and both scores and the ranks' sign.
"""


def forms_of(record: Record) -> dict[str, Flags]:
    """Return which events each observed variable holds, for those that hold any."""
    table = record.table
    pair, scored, both = ~table.is_field, table.scored, table.has_both
    plain = (table.importance == 1) & record.model.score_likelihood.is_gaussian
    alone = pair & scored & ~both
    masks = (pair & ~scored, alone & plain, ~pair & ~scored, ~pair & scored, alone & ~plain, both)
    return {name: mask for name, mask in zip(FORMS, masks, strict=True) if mask.any()}


def observations(table: EventTable, name: str, events: Flags) -> tuple[Any, Indices]:
    """Return an observed variable's values, and the event that each belongs to."""
    part, numbers = table.select(events), np.flatnonzero(events)
    result, event = part.result, owners_of(part.event_start)
    if name == "outcome":
        return np.sign(result[1::2] - result[::2]).astype(np.int64), numbers
    if name == "score_margin":
        return result[::2] - result[1::2], numbers
    if name == "pair_scores":
        return result.copy(), numbers[event]
    if name == "decided_scores":
        values = result[::2], result[1::2], np.sign(part.rank[1::2] - part.rank[::2])
        return np.column_stack(values).ravel(), np.repeat(numbers, 3)
    runs = np.split(result, part.event_start[1:-1])
    if name == "ranks":
        dense = [np.unique(run, return_inverse=True)[1] for run in runs]
        return np.concatenate(dense).astype(np.int64), numbers[event]
    return np.concatenate([run - run.min() for run in runs]), numbers[event]
