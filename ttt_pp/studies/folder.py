"""A study's folder: the manifest, a copy of the study, and one file for each finished task."""

from __future__ import annotations

import datetime as dt
import itertools
import json
import os
import platform
import re
import shutil
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite.binding import get_host_cpu_name

from ttt_pp.checks.validation import versions
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.files import PARTIAL, replacing, write_whole
from ttt_pp.studies import modules
from ttt_pp.studies.inputs import Inputs, digest, file_digest
from ttt_pp.studies.study import FORMAT, FORMATS, Study
from ttt_pp.studies.tasks import STATUSES, Result

Manifest = dict[str, Any]

_FIGURES_OF_FORMAT_1 = re.compile(r"accuracy|factors_\d+|ranks|evidence|calibration|forecasts")


@cache
def _code() -> str:
    """Return a hash of this package, since two commits of one version may round differently."""
    return digest([file_digest(path) for path in sorted(Path(__file__).parents[1].rglob("*.py"))])


def environment() -> dict[str, Any]:
    """Return this process's software, optimiser and kind of machine. Nothing names the host."""
    extra = {name: metadata.version(name) for name in ("pyarrow", "matplotlib")}
    extra["ttt-pp code"] = _code()[:12]
    machine = {
        "system": platform.system(),
        "architecture": platform.machine(),
        "processor": get_host_cpu_name(),
        "cores": os.cpu_count(),
    }
    return {"versions": versions() | extra, "machine": machine, "optimiser": "SLSQP"}


class Survey(NamedTuple):
    """What a folder holds of a study.

    Attributes
    ----------
    results : dict
        Those that belong to the study, by id.
    returning : list of Path
        The files of those among them that were once set aside.
    stale : list of Path
        The files in ``tasks/`` that do not belong.
    changed : list of str
        The inputs that differ from the manifest's.
    """

    results: dict[str, Result]
    returning: list[Path]
    stale: list[Path]
    changed: list[str]


@dataclass(frozen=True)
class Folder:
    """The files of one study's run. Each folder within ``set_aside/`` is one too."""

    path: Path

    @property
    def study_file(self) -> Path:
        """The copy of the study file. Its modules and side files lie beside it."""
        return self.path / "study" / "study.toml"

    @property
    def _manifest_file(self) -> Path:
        return self.path / "manifest.json"

    def manifest(self) -> Manifest:
        """Return the manifest as the present format has it, or refuse a folder without one."""
        try:
            manifest = json.loads(self._manifest_file.read_text(encoding="utf-8"))
            if (version := manifest["format"]) in FORMATS:
                manifest = self._from_format_1(manifest) if version == 1 else manifest
                Inputs(manifest["definition"]).pairs()
                _ = manifest["runs"][:], manifest["profile"], manifest["copies"][:]
                _ = manifest["outputs"][:], manifest["definition"]["format"], keys_in(manifest)
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            raise InvalidParameter(
                f"{self.path} has no manifest.json of a study. Name a folder that `ttt-pp study "
                "run` wrote, or for a new run an empty one."
            ) from None
        if version not in FORMATS:
            raise InvalidParameter(
                f"{self.path} has format {version!r}, but this version reads up to {FORMAT}. "
                "Upgrade ttt-pp."
            )
        return manifest

    def _from_format_1(self, manifest: Manifest) -> Manifest:
        """Add each task's key, for which the copy of the study says who needs which module."""
        sources, shared = dict.fromkeys(manifest["definition"]["modules"], ""), []
        with suppress(OSError, ValueError):
            shared = tomllib.loads(self.study_file.read_text("utf-8-sig")).get("modules", [])
            copies = modules.collect(sources, (), self.study_file.parent)
            sources = {name: copies.get(name, "") for name in sources}
        definition = manifest["definition"] | {
            "format": 1,
            "imports": modules.imports_among(sources),
            "shared_modules": sorted(name.removesuffix(".py") for name in shared),
            "shared_files": [],
            "files": {},
        }
        key = Inputs(definition).key
        tasks = [
            t | {"key": key(t["history"], t["model"], t["replicate"])} for t in manifest["tasks"]
        ]
        figures = [p for p in self.path.glob("figures/*") if _FIGURES_OF_FORMAT_1.fullmatch(p.stem)]
        # Each table and each frame of data was written as CSV, among other forms of the same name.
        tables = [
            path
            for table in (*self.path.glob("tables/*.csv"), *self.path.glob("data/*.csv"))
            if len(forms := list(table.parent.glob(f"{table.stem}.*"))) > 1
            for path in forms
        ]
        outputs = sorted(path.relative_to(self.path).as_posix() for path in figures + tables)
        added = {"definition": definition, "tasks": tasks, "copies": [], "outputs": outputs}
        return manifest | added | {"format": FORMAT}

    def earlier(self) -> Manifest | None:
        """Return the manifest, or None for a new or empty folder."""
        if not self.path.exists() or all(p.suffix == PARTIAL for p in self.path.iterdir()):
            return None
        return self.manifest()

    def survey(self, study: Study, earlier: Manifest | None) -> Survey:
        """Find the study's results, here or set aside. It changes nothing."""
        if earlier is None:
            return Survey({}, [], [], [])
        wanted = {task.id: task.key for task in study.tasks}
        results = self.results(wanted, earlier)
        returning: list[Path] = []
        stale = [
            path for path in sorted(self.path.glob("tasks/*.json")) if path.stem not in results
        ]
        for path in sorted(self.path.glob("set_aside/*/manifest.json")):
            aside = Folder(path.parent)
            missing = {name: key for name, key in wanted.items() if name not in results}
            with suppress(InvalidParameter):
                found = aside.results(missing, aside.manifest()) if missing else {}
                returning += map(aside._result_file, found)
                results |= found
        changed = Inputs(earlier["definition"]).changes_in(study.inputs)
        return Survey(results, returning, stale, changed)

    def prepare(
        self, study: Study, earlier: Manifest | None, survey: Survey, run: dict[str, Any] | None
    ) -> None:
        """Make the folder this study's, with one more run if given.

        A result of format 1 has its key only in the manifest. So stale results leave before that
        is replaced, and others return after it.
        """
        if earlier and survey.stale:
            self._set_aside(earlier, survey.stale, study)
        runs = earlier["runs"] if earlier else []
        if run is not None:
            runs = [*runs, {"started": dt.datetime.now(dt.UTC).isoformat(timespec="seconds")} | run]
        seeds = ("key", "history_seed", "seed")
        manifest = {
            "format": FORMAT,
            "title": study.title,
            "profile": study.profile,
            "definition": study.definition,
            "copies": sorted(study.beside),
            "outputs": earlier["outputs"] if earlier else [],
            "runs": runs,
            "tasks": [
                {"id": task.id, **task.labels, **{name: getattr(task, name) for name in seeds}}
                for task in study.tasks
            ],
        }
        self._write_manifest(manifest)
        (self.path / "tasks").mkdir(exist_ok=True)
        files = modules.as_files(study.modules, study.files) | {"study.toml": study.text.encode()}
        for name, content in files.items():
            write_whole(_with_folder(self.path / "study" / name), content)
        for name, path in study.beside.items():
            copy = _with_folder(self.path / "study" / name)
            if not (copy.is_file() and file_digest(copy) == study.data[name]):
                with path.open("rb") as source, replacing(copy) as target:
                    shutil.copyfileobj(source, target)
        for path in survey.returning:
            path.replace(self._result_file(path.stem))

    def _set_aside(self, earlier: Manifest, paths: list[Path], study: Study) -> None:
        """Move results to a folder that has the manifest and the study that they came from."""
        aside = Folder(self.path / "set_aside" / digest(earlier["definition"])[:12])
        hashes = earlier["definition"]["data"]
        # Data that has not changed may be large, and stays in study/.
        same = {self.path / "study" / n for n in hashes if hashes[n] == study.data.get(n)}
        for path in self.path.glob("study/**/*"):
            copy = aside.path / path.relative_to(self.path)
            if path.is_file() and path not in same and not copy.exists():
                write_whole(_with_folder(copy), path.read_bytes())
        aside._write_manifest(earlier | {"outputs": []})
        for path in paths:
            _move(path, aside.path / "tasks" / path.name)

    def record_outputs(self, written: Collection[str]) -> None:
        """Note the files that a run wrote, and set aside those of earlier runs that it did not."""
        manifest, names = self.manifest(), sorted(written)
        for name in set(manifest["outputs"]) - set(names):
            if modules.is_within(name) and (self.path / name).is_file():
                _move(self.path / name, self.path / "set_aside" / "outputs" / name)
        if names != manifest["outputs"]:
            self._write_manifest(manifest | {"outputs": names})

    def _write_manifest(self, manifest: Manifest) -> None:
        write_whole(_with_folder(self._manifest_file), json.dumps(manifest, indent=1) + "\n")

    def _result_file(self, name: str) -> Path:
        return self.path / "tasks" / f"{name}.json"

    def store(self, result: Result) -> None:
        """Keep one task's result."""
        text = json.dumps(result, allow_nan=False, separators=(",", ":"))
        write_whole(self._result_file(result["id"]), text + "\n")

    def results(self, keys: Mapping[str, str], manifest: Manifest) -> dict[str, Result]:
        """Return the stored results that have these ids and keys. A damaged one is missing."""
        found, listed = {}, keys_in(manifest)
        for name, key in keys.items():
            with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
                result = json.loads(self._result_file(name).read_bytes())
                own = listed[name] if result["format"] == 1 else result["key"]
                ours = result["format"] in FORMATS and (result["id"], own) == (name, key)
                if ours and result["status"] in STATUSES and isinstance(result["tables"], dict):
                    found[name] = result
        return found


def keys_in(manifest: Manifest) -> dict[str, str]:
    """Return the key of each of a manifest's tasks, by id."""
    return {task["id"]: task["key"] for task in manifest["tasks"]}


def _with_folder(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _move(path: Path, target: Path) -> None:
    """Move a file, under a numbered name if another has the target's."""
    numbered = (target.with_stem(f"{target.stem}.{number}") for number in itertools.count(2))
    free = next(name for name in itertools.chain([target], numbered) if not name.exists())
    path.replace(_with_folder(free))
