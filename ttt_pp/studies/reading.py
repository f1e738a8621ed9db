"""Reading a study file, and finding its mistakes before anything runs."""

from __future__ import annotations

import dataclasses
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.schemas import Between, checked
from ttt_pp.studies import data_files, modules
from ttt_pp.studies.cases import cases_of, name_of
from ttt_pp.studies.fields import Fields, choose, choose_some, located, refuse_repeats
from ttt_pp.studies.figures.layout import Layout
from ttt_pp.studies.inputs import file_digest, modules_named
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.kinds.kind import Kind
from ttt_pp.studies.macros import slug
from ttt_pp.studies.rehearsal import rehearse
from ttt_pp.studies.study import FORMAT, FORMATS, Candidate, Case, Study

MAX_TASKS = 200_000
"""The most tasks of one study: histories × models × replicates."""

_MERGED = ("options", "figures")
_OVERRIDABLE = ("seed", "replicates", "methods", "options", "histories", "models", "figures")


class _File(BaseModel):
    """The top level of a study file, after a profile's changes."""

    format: Any
    name: str = ""
    title: str | None = None
    description: str = ""
    kind: str = "accuracy"
    modules: list[str] = []
    files: list[str] = []
    figures: dict[str, Any] = {}
    tables: dict[str, list[str]] = {}
    profiles: dict[str, Any] = {}
    seed: Annotated[int, Between(0)] = 0
    replicates: Annotated[int, Between(1)] = 1
    methods: list[str] | None = None
    options: dict[str, Any] = {}
    histories: list[dict[str, Any]] = []
    models: list[dict[str, Any]] = []


class _Model(BaseModel):
    """What a ``[[models]]`` table has besides changes to the model."""

    name: str
    read: dict[str, Any] = {}
    files: list[str] = []
    tune: list[str] = []
    priors: dict[str, str] = {}


def read_study(
    path: Path,
    *,
    data: Path | None = None,
    profile: str | None = None,
    default_format: int = FORMAT,
    kept: Collection[str] = (),
) -> Study:
    """Return the study in a file.

    Data files are in ``data``, by default beside it. Those ``kept`` are beside it in any case.
    """
    with located(path.name):
        try:
            text = path.read_text(encoding="utf-8-sig")
            document = tomllib.loads(text)
        except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
            raise InvalidParameter(f"It is not TOML in UTF-8: {error}.") from None
        file = _under_profile({"format": default_format} | document, profile)
        study = _study(file, text, profile, path, data or path.parent, kept)
        outlines = rehearse(study)
    modules.warn_of_undeclared(study.modules, study.files, path.parent)
    return dataclasses.replace(study, outlines=outlines)


def _under_profile(document: dict[str, Any], profile: str | None) -> _File:
    if type(document["format"]) is not int or document["format"] not in FORMATS:
        raise InvalidParameter(
            f"format is {document['format']!r}, but this version reads the whole numbers up to "
            f"{FORMAT}. Upgrade ttt-pp."
        )
    Fields(document).only(*_File.model_fields)
    profiles = checked(dict[str, dict], document.get("profiles", {}), "profiles")
    for name, changes in profiles.items():
        with located(f"profile {name!r}"):
            for key in _MERGED:
                checked(dict, Fields(changes).only(*_OVERRIDABLE).values.get(key, {}), key)
    changes = {} if profile is None else profiles[choose("profile", profile, profiles)]
    merged = {k: checked(dict, document.get(k, {}), k) | changes.get(k, {}) for k in _MERGED}
    return checked(_File, document | changes | merged)


def _study(
    file: _File, text: str, profile: str | None, path: Path, data: Path, kept: Collection[str]
) -> Study:
    kind, entries, folder = KINDS[choose("kind", file.kind, KINDS)], file.histories, path.parent
    asked = list(kind.default_methods) if file.methods is None else file.methods
    methods = choose_some("methods", asked, kind.methods)
    if file.name and file.name != slug(file.name):
        raise InvalidParameter(
            f"name is {file.name!r}, but LaTeX needs one such as {slug(file.name)!r}. Use that."
        )
    with located("options"):
        options = _options(kind, file)
    with located("figures"):
        layout = Layout.of(Fields(file.figures))
    candidates = _candidates(file.models, kind)
    shared = sorted(name.removesuffix(".py") for name in file.modules)
    named = set(modules_named([entries, file.models]))
    sources = modules.collect(named, shared, folder)
    own = [name for e in (*entries, *file.models) for name in Fields(e).list_of("files", str, [])]
    files = modules.side_files([*file.files, *own], folder, data)
    modules.warn_of_packages(named, sources, files, folder)
    with modules.installed(sources, files or None):
        cases = _cases(file, candidates, kind)
    origins = {entry["file"]: entry["source"] for entry in entries if "source" in entry}
    paths = data_files.locate(cases, candidates, origins, data=data, folder=folder, kept=kept)
    return Study(
        text=text,
        format=file.format,
        name=file.name or slug(path.stem),
        label=f"tab:{file.name}:" if file.name else "tab:",
        layout=layout,
        columns=file.tables,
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
        files=files,
        shared_modules=tuple(shared),
        shared_files=tuple(sorted(file.files)),
        data={name: file_digest(found) for name, found in paths.items()},
        beside={
            name: found
            for name, found in paths.items()
            if modules.is_within(name) and found.resolve() == (folder / name).resolve()
        },
        events=data_files.read_events(cases, candidates, paths, same_outcomes=kind.same_outcomes),
    )


def _options(kind: Kind, file: _File) -> dict[str, Any]:
    options = kind.options(Fields(file.options))
    if file.format > 1:
        return options
    if later := file.options.keys() & kind.later_options:
        raise InvalidParameter(
            f"The study has format 1, which has no {min(later)}. Put format = {FORMAT} at its top."
        )
    return {name: value for name, value in options.items() if name not in kind.later_options}


def _candidates(entries: list[dict[str, Any]], kind: Kind) -> dict[str, Candidate]:
    found = []
    for number, entry in enumerate(entries or [{"name": "own"}], start=1):
        with located(f"model {entry.get('name', number)!r}"):
            if "name" not in entry:
                raise InvalidParameter("name is missing. Give it as a text in quotes.")
            table = checked(_Model, entry)
            if table.tune and not kind.tunes:
                raise InvalidParameter("This kind of study fits models as they are. Remove tune.")
            if table.read and kind.simulates:
                raise InvalidParameter(
                    "This kind of study ranks the simulated skills, so each model needs the same "
                    "ones. Move read to the history."
                )
            if table.priors and not kind.integrates:
                raise InvalidParameter("Only a comparison integrates over priors. Remove them.")
        candidate = Candidate(
            name=table.name,
            settings={key: entry[key] for key in entry if key not in _Model.model_fields},
            read=table.read,
            files=tuple(sorted(table.files)),
            tune=tuple(table.tune),
            priors=table.priors,
        )
        found.append(candidate)
    refuse_repeats("model", [candidate.name for candidate in found])
    return {candidate.name: candidate for candidate in found}


def _cases(file: _File, candidates: dict[str, Candidate], kind: Kind) -> list[Case]:
    if not file.histories:
        raise InvalidParameter("It has no histories. Add a [[histories]] table for each.")
    cases: list[Case] = []
    for entry in file.histories:
        with located(f"history {name_of(entry)!r}"):
            cases += cases_of(entry, candidates, replay=kind.simulates)
    refuse_repeats("history", [name_of(entry) for entry in file.histories])
    refuse_repeats("history", [case.name for case in cases])
    if (count := file.replicates * sum(len(case.models) for case in cases)) > MAX_TASKS:
        raise InvalidParameter(f"It has {count:,} tasks, and {MAX_TASKS:,} is the most. Split it.")
    return cases
