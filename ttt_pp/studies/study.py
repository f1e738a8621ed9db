"""A study as data, and the tasks that it comes to."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ttt_pp.model.record import Record
from ttt_pp.studies.design import Design
from ttt_pp.studies.figures.layout import Layout
from ttt_pp.studies.inputs import Inputs, canonical, digest
from ttt_pp.studies.modules import imports_among

FORMAT = 2
"""The version of the study file, of the manifest and of a task's result."""

FORMATS = (1, FORMAT)
"""The versions that are read. A file's version also decides how much its tasks measure."""

DEFAULT_FIELDS = "chained"
"""What a study that does not name ``fields`` means, for its files too. `FORMAT` fixes it."""

# Fields that older folders' definitions lack, each with the value that it then had.
_LATER_FIELDS: dict[str, Any] = {"points": None, "files": (), "true_read": {}, "priors": {}}


def _as_json(value: Any) -> dict[str, Any]:
    """Return a dataclass's fields, without the later ones that are unused."""

    def used(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {k: v for k, v in fields if k not in _LATER_FIELDS or v != _LATER_FIELDS[k]}

    found = dataclasses.asdict(value, dict_factory=used)
    if isinstance(value, Candidate) and not value.read:
        del found["read"]
    return found


class Events(NamedTuple):
    """A file as it was read, and the parameters that were estimated from it."""

    record: Record
    estimated: frozenset[str]


class Outline(NamedTuple):
    """What is known of a history under a model without fitting it.

    Attributes
    ----------
    size : mapping
        Counts of its events and competitors, and its span of time.
    fixed : mapping
        The value of each parameter that is not tuned.
    observed : frozenset of str
        How it makes the scores another quantity than those of a model without these phrases.
    """

    size: Mapping[str, Any]
    fixed: Mapping[str, float]
    observed: frozenset[str]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A model to fit: changes to a history's own model and to how its file is read.

    The parameters in ``tune`` are learned first, and have the ``priors`` in an integral.
    """

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    read: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    tune: tuple[str, ...] = ()
    priors: Mapping[str, str] = field(default_factory=dict)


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
    true_read : mapping
        That candidate's changes to ``read``, under which a file is replayed.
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
    true_read: Mapping[str, Any] = field(default_factory=dict)
    files: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    """One model on one replicate of one history, with all that a worker needs for it.

    Attributes
    ----------
    key : str
        The hash of all that its result depends on.
    files : mapping or None
        The content of its side files, or None in a study that declares none.
    events : tuple of Events
        For a file, as its model reads it and then, if it is replayed, as the simulator does.
    stored_values : tuple of mappings
        The rows of an earlier result's ``parameters``. Where a score is flat, searches end far
        apart, so those values stand unless the new ones are better.
    """

    key: str
    format: int
    kind: str
    root_seed: int
    case: Case
    candidate: Candidate
    replicate: int
    methods: tuple[str, ...]
    options: Mapping[str, Any]
    modules: Mapping[str, str]
    files: Mapping[str, bytes] | None
    events: tuple[Events, ...]
    stored_values: tuple[Mapping[Any, Any], ...] = ()

    def values_stored_for(self, method: str) -> dict[str, float]:
        """Return the stored values that a method tuned, or that all methods share."""
        rows = (row for row in self.stored_values if row.get("method", method) == method)
        return {row["parameter"]: row["value"] for row in rows}

    @cached_property
    def id(self) -> str:
        """The hash of its names, which seeds it and names its result's file."""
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
    name : str
        What its LaTeX macros start with.
    label : str
        What its tables' LaTeX labels start with.
    columns : mapping
        Those that the file chooses for some of its tables.
    modules, files : mapping
        The source of each of the user's modules, and the content of each side file, by name.
    shared_modules, shared_files : tuple of str
        Those that the top level declares.
    data : mapping
        The SHA-256 of each data file, by its name in the study.
    beside : mapping
        The paths of those that lie in the study's own folder.
    events, outlines : mapping
        By the names of a history and a model.
    """

    text: str
    format: int
    name: str
    label: str
    layout: Layout
    columns: Mapping[str, list[str]]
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
    files: Mapping[str, bytes]
    shared_modules: tuple[str, ...]
    shared_files: tuple[str, ...]
    data: Mapping[str, str]
    beside: Mapping[str, Path]
    events: Mapping[tuple[str, str], tuple[Events, ...]]
    outlines: Mapping[tuple[str, str], Outline] = field(default_factory=dict)

    @cached_property
    def definition(self) -> dict[str, Any]:
        """All that the results depend on, as JSON. Titles and comments are not part of it."""
        parts = {
            "format": self.format,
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
            "imports": imports_among(self.modules),
            "files": {name: hashlib.sha256(file).hexdigest() for name, file in self.files.items()},
            "shared_modules": self.shared_modules,
            "shared_files": self.shared_files,
            "data": self.data,
        }
        return json.loads(canonical(parts))

    @cached_property
    def inputs(self) -> Inputs:
        """What each task depends on."""
        return Inputs(self.definition)

    @cached_property
    def tasks(self) -> list[Task]:
        """Every task, a whole replicate at a time, so that a stopped run is still balanced."""
        return [task for number in range(self.replicates) for task in self.tasks_of(number)]

    def tasks_of(self, replicate: int) -> list[Task]:
        """Return the tasks of one replicate."""
        return [self._task(case, name, replicate) for case in self.cases for name in case.models]

    def _task(self, case: Case, model: str, replicate: int) -> Task:
        pair, inputs = (case.name, model), self.inputs
        return Task(
            key=inputs.key(*pair, replicate),
            format=self.format,
            kind=self.kind,
            root_seed=self.seed,
            case=case,
            candidate=self.candidates[model],
            replicate=replicate,
            methods=self.methods,
            options=self.options,
            modules={name: self.modules[name] for name in inputs.modules(*pair)},
            files={name: self.files[name] for name in inputs.files(*pair)} if self.files else None,
            events=self.events[pair],
        )
