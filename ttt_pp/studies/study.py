"""A study as data, and the tasks that it comes to."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ttt_pp.model.record import Record
from ttt_pp.studies.design import Design

FORMAT = 1
"""The version of the study file, of the manifest and of a task's result."""

DEFAULT_FIELDS = "chained"
"""What a study that does not name ``fields`` means, for its files too. `FORMAT` fixes it."""

# Fields that older folders' definitions lack, each with the value that it then had.
_LATER_FIELDS = {"points": None}


def canonical(value: Any) -> str:
    """Return JSON that does not depend on the order of keys."""
    return json.dumps(value, sort_keys=True, default=str)


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def _as_json(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields, without the later ones that are unused."""

    def used(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {k: v for k, v in fields if k not in _LATER_FIELDS or v != _LATER_FIELDS[k]}

    return dataclasses.asdict(value, dict_factory=used)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A model to fit: changes to a history's own model, and the parameters to tune first."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    tune: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Case:
    """One history of a study: a scenario, a file, or one cell of a simulated grid.

    Attributes
    ----------
    name, group : str
        Its own name, and that of the entry in the study file that it comes from.
    settings : mapping
        Its own model, which any simulation draws from.
    factors : mapping
        Its value of each factor that the entry's ``grid`` or ``vary`` names.
    varied : str
        The one factor of ``vary`` that is off its base value, if any.
    models : tuple of str
        The candidates that are fitted to it.
    truth : str
        The candidate that is its own model, if one is named.
    """

    name: str
    group: str
    design: Design | None = None
    scenario: str = ""
    file: str = ""
    read: Mapping[str, Any] = field(default_factory=dict)
    replay: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    factors: Mapping[str, Any] = field(default_factory=dict)
    varied: str = ""
    models: tuple[str, ...] = ()
    truth: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """One model on one replicate of one history, with all that a worker needs for it.

    ``stored_values`` has the rows of an earlier result's ``parameters``. Where a score is flat,
    searches end far apart, so those values stand unless the new ones are better.
    """

    kind: str
    root_seed: int
    case: Case
    candidate: Candidate
    replicate: int
    methods: tuple[str, ...]
    options: Mapping[str, Any]
    modules: Mapping[str, str]
    events: tuple[Record, frozenset[str]] | None
    stored_values: tuple[Mapping[Any, Any], ...] = ()

    def values_stored_for(self, method: str) -> dict[str, float]:
        """Return the stored values that a method tuned, or that all methods share."""
        rows = (row for row in self.stored_values if row.get("method", method) == method)
        return {row["parameter"]: row["value"] for row in rows}

    @cached_property
    def id(self) -> str:
        """The task's identity, which is also its result's file name."""
        return digest([self.case.name, self.candidate.name, self.replicate])[:20]

    @property
    def history_seed(self) -> int:
        """The seed of the simulation. Every model meets the same simulated history."""
        return int(digest([self.root_seed, self.case.name, self.replicate])[:12], 16)

    @property
    def seed(self) -> int:
        """The seed of the fits."""
        return int(digest([self.root_seed, self.id])[:12], 16)

    @property
    def labels(self) -> dict[str, Any]:
        """The columns that name this task in every table."""
        return {
            "history": self.case.name,
            "model": self.candidate.name,
            "replicate": self.replicate,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A checked study file, with its data read.

    Attributes
    ----------
    text : str
        The file as it was written.
    modules : mapping
        The source of each of the user's modules, by name.
    data : mapping
        The SHA-256 of each data file, by its name in the study.
    events : mapping
        For each case that is a file, its record and the parameters that were estimated from it.
    """

    text: str
    title: str
    description: str
    profile: str | None
    kind: str
    seed: int
    replicates: int
    methods: tuple[str, ...]
    options: Mapping[str, Any]
    cases: tuple[Case, ...]
    candidates: Mapping[str, Candidate]
    modules: Mapping[str, str]
    data: Mapping[str, str]
    events: Mapping[str, tuple[Record, frozenset[str]]]

    @cached_property
    def definition(self) -> dict[str, Any]:
        """All that the results depend on, as JSON. Titles and comments are not part of it."""
        parts = {
            "kind": self.kind,
            "seed": self.seed,
            "replicates": self.replicates,
            "methods": self.methods,
            "options": self.options,
            "histories": [_as_json(case) for case in self.cases],
            "models": [_as_json(model) for model in self.candidates.values()],
            "modules": {
                name: hashlib.sha256(source.encode()).hexdigest()
                for name, source in self.modules.items()
            },
            "data": self.data,
        }
        return json.loads(canonical(parts))

    @cached_property
    def tasks(self) -> list[Task]:
        """Every task, a whole replicate at a time, so that a stopped run is still balanced."""
        return [task for number in range(self.replicates) for task in self.tasks_of(number)]

    def tasks_of(self, replicate: int) -> list[Task]:
        """Return the tasks of one replicate."""
        return [
            Task(
                kind=self.kind,
                root_seed=self.seed,
                case=case,
                candidate=self.candidates[name],
                replicate=replicate,
                methods=self.methods,
                options=self.options,
                modules=self.modules,
                events=self.events.get(case.name),
            )
            for case in self.cases
            for name in case.models
        ]
