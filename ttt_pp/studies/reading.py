"""Reading a study file, and finding its mistakes before anything runs."""

from __future__ import annotations

import hashlib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel

from ttt_pp.model.advice import harm_of_chaining
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.schemas import Between, checked
from ttt_pp.model.words import flag, quoted
from ttt_pp.studies import modules
from ttt_pp.studies.cases import cases_of, name_of
from ttt_pp.studies.fields import Fields, choose, choose_some, located, refuse_repeats
from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.study import DEFAULT_FIELDS, FORMAT, Candidate, Case, Study
from ttt_pp.tables.drift_text import PARTS

MAX_TASKS = 200_000
"""The most tasks of one study: histories × models × replicates."""

_OVERRIDABLE = ("seed", "replicates", "methods", "options", "histories", "models")


class _File(BaseModel):
    """The top level of a study file, after a profile's changes."""

    format: Any = FORMAT
    title: str | None = None
    description: str = ""
    kind: str = "accuracy"
    modules: list[str] = []
    profiles: dict[str, Any] = {}
    seed: Annotated[int, Between(0)] = 0
    replicates: Annotated[int, Between(1)] = 1
    methods: list[str] | None = None
    options: dict[str, Any] = {}
    histories: list[dict[str, Any]] = []
    models: list[dict[str, Any]] = []


def read_study(path: Path, *, data: Path | None = None, profile: str | None = None) -> Study:
    """Return the study in a file. Data files are in ``data``, by default beside it."""
    with located(path.name):
        try:
            text = path.read_text(encoding="utf-8-sig")
            document = tomllib.loads(text)
        except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
            raise InvalidParameter(f"It is not TOML in UTF-8: {error}.") from None
        file = _under_profile(document, profile)
        parts = _part_texts([file.options, file.histories, file.models])
        sources = modules.collect(parts, file.modules, path.parent)
        with modules.installed(sources):
            study = _study(file, text, profile, sources, data or path.parent)
            _rehearse(study)
    return study


def _under_profile(document: dict[str, Any], profile: str | None) -> _File:
    if document.get("format", FORMAT) != FORMAT:
        raise InvalidParameter(
            f"format is {document['format']!r}, but this version reads {FORMAT}. Upgrade ttt-pp."
        )
    Fields(document).only(*_File.model_fields)
    profiles = checked(dict[str, dict], document.get("profiles", {}), "profiles")
    for name, changes in profiles.items():
        with located(f"profile {name!r}"):
            checked(dict, Fields(changes).only(*_OVERRIDABLE).values.get("options", {}), "options")
    changes = {} if profile is None else profiles[choose("profile", profile, profiles)]
    options = checked(dict, document.get("options", {}), "options") | changes.get("options", {})
    return checked(_File, document | changes | {"options": options})


def _part_texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _part_texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _part_texts(item, key)
    elif isinstance(value, str) and key in PARTS:
        yield value


def _study(
    file: _File, text: str, profile: str | None, sources: dict[str, str], data: Path
) -> Study:
    kind, entries = KINDS[choose("kind", file.kind, KINDS)], file.histories
    asked = list(kind.default_methods) if file.methods is None else file.methods
    methods = choose_some("methods", asked, kind.methods)
    with located("options"):
        options = kind.options(Fields(file.options))
    candidates = _candidates(file.models, tunes=kind.tunes)
    if not entries:
        raise InvalidParameter("It has no histories. Add a [[histories]] table for each.")
    cases: list[Case] = []
    for entry in entries:
        with located(f"history {name_of(entry)!r}"):
            cases += cases_of(entry, candidates, replay=kind.simulates)
    refuse_repeats("history", [name_of(entry) for entry in entries])
    refuse_repeats("history", [case.name for case in cases])
    if (count := file.replicates * sum(len(case.models) for case in cases)) > MAX_TASKS:
        raise InvalidParameter(f"It has {count:,} tasks, and {MAX_TASKS:,} is the most. Split it.")
    paths = _paths(entries, data)
    return Study(
        text=text,
        title=f"{file.kind.capitalize()} study" if file.title is None else file.title,
        description=file.description.strip(),
        profile=profile,
        kind=file.kind,
        seed=file.seed,
        replicates=file.replicates,
        methods=methods,
        options=options,
        cases=tuple(cases),
        candidates=candidates,
        modules=sources,
        data={name: _sha256(path) for name, path in paths.items()},
        events=_events(cases, paths),
    )


def _candidates(entries: list[dict[str, Any]], *, tunes: bool) -> dict[str, Candidate]:
    found = []
    for number, entry in enumerate(entries or [{"name": "own"}], start=1):
        with located(f"model {entry.get('name', number)!r}"):
            if "name" not in entry:
                raise InvalidParameter("name is missing. Give it as a text in quotes.")
            name, tune = checked(str, entry["name"], "name"), Fields(entry).list_of("tune", str, [])
            if tune and not tunes:
                raise InvalidParameter("This kind of study fits models as they are. Remove tune.")
        settings = {key: value for key, value in entry.items() if key not in ("name", "tune")}
        found.append(Candidate(name=name, settings=settings, tune=tuple(tune)))
    refuse_repeats("model", [candidate.name for candidate in found])
    return {candidate.name: candidate for candidate in found}


def _paths(entries: list[dict[str, Any]], data: Path) -> dict[str, Path]:
    """Return the path of each data file. ``data`` is their folder, or the only one itself."""
    files = [entry for entry in entries if "file" in entry]
    paths = {entry["file"]: data / entry["file"] for entry in files}
    if data.is_file() and len(paths) == 1:
        return dict.fromkeys(paths, data)
    for entry in files:
        if not paths[entry["file"]].is_file():
            origin = f" Get it from {entry['source']}" if "source" in entry else ""
            raise InvalidParameter(
                f"There is no file {paths[entry['file']]}. Name the folder that holds "
                f"{entry['file']} with {flag('data')}.{origin}"
            )
    return paths


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _events(
    cases: list[Case], paths: Mapping[str, Path]
) -> dict[str, tuple[Record, frozenset[str]]]:
    """Read each entry's file once. Workers get these arrays, and never open the file."""
    read: dict[str, tuple[Record, frozenset[str]]] = {}
    for case in cases:
        if case.file and case.group not in read:
            from ttt_pp.tables import read_history

            with located(f"history {case.group!r}"):
                if parts := case.read.keys() & PARTS:
                    raise InvalidParameter(f"read has a {min(parts)}. Give it under model.")
                history = read_history(paths[case.file], **{"fields": DEFAULT_FIELDS, **case.read})
            read[case.group] = inside(history).record, inside(history).estimated
    return {case.name: read[case.group] for case in cases if case.file}


def _rehearse(study: Study) -> None:
    """Build the first replicate of each history under each model, and fit nothing."""
    harms: dict[str, str] = {}
    for task in study.tasks_of(0):
        with located(f"history {task.case.name!r}, model {task.candidate.name!r}"):
            history = subject_of(task).history
            Problem(inside(history).record).prior  # noqa: B018 (evaluating the drift checks it)
            for name in task.candidate.tune:
                choose("parameter to tune", name, history.model.ranges())
            KINDS[study.kind].check(task, history)
        if harm := harm_of_chaining(inside(history).record):
            harms.setdefault(task.case.name, harm)
    if harms:
        (name, harm), *others = harms.items()
        more = f" So too in {quoted([other for other, _ in others], 4)}." if others else ""
        warn(
            f"history {name!r}: {harm}{more} A study chains fields unless it says otherwise. Put "
            'fields = "exact" under model, and run it into a new folder.'
        )
