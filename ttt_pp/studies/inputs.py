"""What each task's result depends on, read from a study's definition.

A definition is JSON, which a manifest keeps. So the tasks of a folder and those of a study file
get their keys in one way, and what differs between them can be named.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ttt_pp.tables.drift_text import PARTS

# These change how results are summarised or how fast they come, but no bit of them.
_NOT_INPUTS = {
    "options": ("margin", "risk", "cores"),
    "history": ("group", "factors", "varied", "models", "truth"),
}
_NAMED_MODULE = re.compile(r"(?:^|\+)\s*([\w.-]+?)(?:\.py)?:(?=[^\W\d])")


def canonical(value: Any) -> str:
    """Return JSON that does not depend on the order of keys."""
    return json.dumps(value, sort_keys=True, default=str)


def digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def modules_named(value: Any, key: str = "") -> Iterator[str]:
    """Yield the module of each ``module:Class`` among nested tables and lists."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from modules_named(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from modules_named(item, key)
    elif isinstance(value, str) and key in PARTS:
        yield from _NAMED_MODULE.findall(value)


def readings(history: Mapping[str, Any], model: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return how a model reads a history's file and, if it is replayed, how the simulator does."""
    changes = [model.get("read", {}), *[history.get("true_read", {})] * history["replay"]]
    return [history["read"] | change for change in changes] if history["file"] else []


class Inputs:
    """The inputs of one definition's tasks, by the names of their history and model."""

    def __init__(self, definition: Mapping[str, Any]) -> None:
        self._definition = definition
        self._histories = {entry["name"]: entry for entry in definition["histories"]}
        self._models = {entry["name"]: entry for entry in definition["models"]}
        self._digests: dict[tuple[str, str], str] = {}

    def pairs(self) -> list[tuple[str, str]]:
        """Return each history with each of its models."""
        return [(name, model) for name, one in self._histories.items() for model in one["models"]]

    def modules(self, history: str, model: str) -> list[str]:
        """Return the modules that a task names, those that all share, and what they import."""
        imports = self._definition["imports"]
        entries = [self._histories[history]["settings"], self._models[model]["settings"]]
        found = list(modules_named(entries))
        found += self._definition["shared_modules"] * bool(found)
        for name in found:
            found += [other for other in imports.get(name, ()) if other not in found]
        return sorted(imports.keys() & found)

    def files(self, history: str, model: str) -> list[str]:
        """Return a task's side files. Those of the whole study go to any task that runs a class."""
        entries = [self._histories[history], self._models[model]]
        runs_code = any(modules_named([entry["settings"] for entry in entries]))
        own = [name for entry in entries for name in entry.get("files", ())]
        return sorted({*own, *self._definition["shared_files"] * runs_code})

    def of(self, history: str, model: str) -> dict[str, Any]:
        """Return all but the replicate that decides a task's result, under names for a message.

        A file that the definition has no hash of has None.
        """
        whole, case, candidate = self._definition, self._histories[history], self._models[model]
        data = [case["file"], *(read.get("attributes") for read in readings(case, candidate))]
        return {
            **{f"the {key}": whole[key] for key in ("format", "kind", "seed", "methods")},
            "the options": _without(whole["options"], _NOT_INPUTS["options"]),
            f"the history {history!r}": _without(case, _NOT_INPUTS["history"]),
            f"the model {model!r}": candidate,
            **{f"the module {n}.py": whole["modules"][n] for n in self.modules(history, model)},
            **{f"the side file {n}": whole["files"][n] for n in self.files(history, model)},
            **{f"the data file {n}": whole["data"].get(n) for n in data if n},
        }

    def key(self, history: str, model: str, replicate: int) -> str:
        """Return the hash of a task's inputs."""
        if (history, model) not in self._digests:
            self._digests[history, model] = digest(self.of(history, model))
        return digest([self._digests[history, model], replicate])[:20]

    def changes_in(self, later: Inputs, *, only_known: bool = False) -> list[str]:
        """Name what differs in the tasks that both have, or only what of that these recorded."""
        theirs, found = set(later.pairs()), []
        for pair in filter(theirs.__contains__, self.pairs()):
            old, new = self.of(*pair), later.of(*pair)
            names = [name for name in old if old[name] is not None] if only_known else old | new
            found += [name for name in names if old.get(name) != new.get(name)]
        return list(dict.fromkeys(found))


def _without(table: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in keys}
