"""A study's folder: the manifest, a copy of the study, and one file for each finished task."""

from __future__ import annotations

import datetime as dt
import json
import os
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from llvmlite.binding import get_host_cpu_name

from ttt_pp.checks.validation import versions
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.files import PARTIAL, write_whole
from ttt_pp.studies.modules import encoded
from ttt_pp.studies.study import FORMAT, Study, Task
from ttt_pp.studies.tasks import STATUSES, Result


def environment() -> dict[str, Any]:
    """Return this process's libraries, optimiser and kind of machine. Nothing names the host."""
    extra = {name: metadata.version(name) for name in ("pyarrow", "matplotlib")}
    machine = {
        "system": platform.system(),
        "architecture": platform.machine(),
        "processor": get_host_cpu_name(),
        "cores": os.cpu_count(),
    }
    return {"versions": versions() | extra, "machine": machine, "optimiser": "SLSQP"}


@dataclass(frozen=True)
class Folder:
    """The files of one study's run."""

    path: Path

    @property
    def study_file(self) -> Path:
        """The copy of the study file. Its modules lie beside it."""
        return self.path / "study" / "study.toml"

    @property
    def _manifest_file(self) -> Path:
        return self.path / "manifest.json"

    def manifest(self) -> dict[str, Any]:
        """Return the manifest, or refuse a folder that has none that this version reads."""
        try:
            manifest = json.loads(self._manifest_file.read_text(encoding="utf-8"))
            version = manifest["format"]
            if version == FORMAT:
                _ = manifest["definition"].items(), manifest["runs"][:], manifest["profile"]
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            raise InvalidParameter(
                f"{self.path} has no manifest.json of a study. Name a folder that `ttt-pp study "
                "run` wrote, or for a new run an empty one."
            ) from None
        if version != FORMAT:
            raise InvalidParameter(
                f"{self.path} has format {version!r}, but this version reads {FORMAT}. "
                "Upgrade ttt-pp."
            )
        return manifest

    def check(self, study: Study) -> list[dict[str, Any]]:
        """Return the earlier runs, or refuse a folder that holds anything but this study."""
        if not self.path.exists() or all(p.suffix == PARTIAL for p in self.path.iterdir()):
            return []
        manifest = self.manifest()
        theirs = manifest["definition"]
        if changed := [key for key, ours in study.definition.items() if theirs.get(key) != ours]:
            raise InvalidParameter(
                f"{self.path} holds a different study: it differs in {' and '.join(changed)}. "
                "Use the study and data that it was made with, or another folder."
            )
        return manifest["runs"]

    def prepare(self, study: Study, run: dict[str, Any] | None) -> None:
        """Write the manifest, with one more run if given, and the copy of the study."""
        runs = self.check(study)
        if run is not None:
            runs.append({"started": dt.datetime.now(dt.UTC).isoformat(timespec="seconds")} | run)
        manifest = {
            "format": FORMAT,
            "title": study.title,
            "profile": study.profile,
            "definition": study.definition,
            "runs": runs,
            "tasks": [
                {"id": task.id, **task.labels, "history_seed": task.history_seed, "seed": task.seed}
                for task in study.tasks
            ],
        }
        self.path.mkdir(parents=True, exist_ok=True)
        write_whole(self._manifest_file, json.dumps(manifest, indent=1) + "\n")
        for name in ("study", "tasks"):
            (self.path / name).mkdir(exist_ok=True)
        write_whole(self.study_file, study.text)
        for name, source in study.modules.items():
            write_whole(self.study_file.with_name(f"{name}.py"), encoded(source))

    def store(self, result: Result) -> None:
        """Keep one task's result."""
        text = json.dumps(result, allow_nan=False, separators=(",", ":"))
        write_whole(self.path / "tasks" / f"{result['id']}.json", text + "\n")

    def results(self, tasks: Iterable[Task]) -> dict[str, Result]:
        """Return the stored results by id. A file that was damaged since counts as missing."""
        found = {}
        for task in tasks:
            try:
                result = json.loads((self.path / "tasks" / f"{task.id}.json").read_bytes())
                ours = (result["format"], result["id"]) == (FORMAT, task.id)
                if ours and result["status"] in STATUSES and isinstance(result["tables"], dict):
                    found[task.id] = result
            except (FileNotFoundError, ValueError, KeyError, TypeError):
                continue
        return found
