"""What a kind of study must say about itself."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ttt_pp.history import History
from ttt_pp.model.ranges import Range
from ttt_pp.model.record import Record
from ttt_pp.selection.tuning import Tuning
from ttt_pp.studies.fields import Fields
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.study import Task

AS_GOOD = 0.1
"""The nats by which stored tuned values may score below those of a new search, and still stand.

A search ends once a step gains under 0.001 nats, and two optimisers ended up to 0.06 nats apart.
"""


def level_of(fields: Fields) -> float | None:
    """Return the coverage of tuned parameters' intervals, or None for ``level = false``."""
    level = fields.values.get("level", 0.95)
    return None if level is False else Range(0, 1, strict=True).check("level", level)


def parameter_frame(values: Mapping[str, float], tuning: Tuning | None) -> pd.DataFrame:
    """Return a row for each value, with its interval if the tuning has intervals."""
    frame = pd.DataFrame(values.items(), columns=["parameter", "value"])
    if tuning is not None and tuning.level is not None:
        frame[["lower", "upper"]] = [tuning.intervals.get(name, (math.nan,) * 2) for name in values]
    return frame


class Measured(NamedTuple):
    """A task's tidy tables, and the reason if they are inconclusive.

    A column ``x`` that has Monte Carlo error comes with ``x_se``, which is 0 in exact rows.
    """

    tables: dict[str, pd.DataFrame]
    doubt: str = ""


@dataclass(frozen=True, kw_only=True)
class Kind:
    """One question that a study can ask of each history and model.

    Attributes
    ----------
    options : callable
        Checks the ``[options]`` table, and returns it with its defaults.
    later_options : tuple of str
        Those that a study of format 1 lacks.
    check : callable
        Refuses a task that could not be done, without fitting anything.
    measure : callable
        Does a task.
    incidental : frozenset of str
        Columns that are random but have no standard error, such as a sampler's diagnostics.
    searched : frozenset of str
        Columns that follow from a search whose end is not stored, so other libraries may move them.
    observed : callable
        Returns a record's `Outline.observed`.
    same_outcomes : bool
        Whether models must observe the same of each event, and not only agree on who won.
    simulates : bool
        Whether every history's results are replaced by simulated ones.
    tunes, integrates : bool
        Whether a model may name parameters to tune, and priors for them.
    """

    methods: tuple[str, ...]
    default_methods: tuple[str, ...]
    options: Callable[[Fields], dict[str, Any]]
    later_options: tuple[str, ...] = ()
    check: Callable[[Task, History], None] = lambda task, history: None
    measure: Callable[[Task, Subject], Measured]
    incidental: frozenset[str] = frozenset()
    searched: frozenset[str] = frozenset()
    observed: Callable[[Record], frozenset[str]] = lambda record: frozenset()
    same_outcomes: bool = False
    simulates: bool = False
    tunes: bool = False
    integrates: bool = False
