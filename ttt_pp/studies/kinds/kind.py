"""What a kind of study must say about itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from ttt_pp.history import History
from ttt_pp.studies.fields import Fields
from ttt_pp.studies.histories import Subject
from ttt_pp.studies.study import Task

AS_GOOD = 0.1
"""The nats by which stored tuned values may score below those of a new search, and still stand.

A search ends once a step gains under 0.001 nats, and two optimisers ended up to 0.06 nats apart.
"""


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
    check : callable
        Refuses a task that could not be done, without fitting anything.
    measure : callable
        Does a task.
    incidental : frozenset of str
        Columns that are random but have no standard error, such as a sampler's diagnostics.
    simulates : bool
        Whether every history's results are replaced by simulated ones.
    tunes : bool
        Whether a model may name parameters to tune.
    """

    methods: tuple[str, ...]
    default_methods: tuple[str, ...]
    options: Callable[[Fields], dict[str, Any]]
    check: Callable[[Task, History], None] = lambda task, history: None
    measure: Callable[[Task, Subject], Measured]
    incidental: frozenset[str] = frozenset()
    simulates: bool = False
    tunes: bool = False
