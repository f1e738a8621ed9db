"""The user's modules and the side files that they read. Both travel with each task."""

from __future__ import annotations

import ast
import importlib.util
import io
import os
import re
import sys
import tempfile
import tokenize
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import ModuleType

from ttt_pp.model.errors import InvalidParameter, warn

_DECLARE = "List it, by its path from the study file, under files of each model that needs it."
# Not only identifiers: a study may name the class of a file such as my-drifts.py.
_SINGLE_FILE = re.compile(r"[\w-]+")


def collect(named: Iterable[str], required: Collection[str], folder: Path) -> dict[str, str]:
    """Return the source of these single-file modules, and of those that they import from nearby.

    They are looked for in ``folder``, the working directory and on the import path. A drift or a
    likelihood from a package is left to the workers' own installation.
    """
    sources, names = {}, sorted({*required, *named})
    for name in names:
        if path := _nearby(name, folder) or _on_import_path(name):
            try:
                with tokenize.open(path) as file:
                    sources[name] = file.read()
            except (SyntaxError, UnicodeDecodeError) as error:
                raise InvalidParameter(f"{path} cannot be read: {error}. Use UTF-8.") from None
            imported = _imported_by(sources[name]) - sys.stdlib_module_names - set(names)
            names += sorted(other for other in imported if _nearby(other, folder))
        elif name in required:
            raise InvalidParameter(
                f"modules names {name!r}, but there is no such .py file. Put it beside the study."
            )
    return sources


def imports_among(sources: Mapping[str, str]) -> dict[str, list[str]]:
    """Return which of these modules each of them imports."""
    return {name: sorted(_imported_by(text) & sources.keys()) for name, text in sources.items()}


def _nodes(source: str) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # which importing it will report
        return ()


def _imported_by(source: str) -> set[str]:
    found = set()
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            found.add(node.module)
    return found


def _nearby(name: str, folder: Path) -> Path | None:
    paths = (place / f"{name}.py" for place in (folder, Path()) if _SINGLE_FILE.fullmatch(name))
    return next(filter(Path.is_file, paths), None)


def _on_import_path(name: str) -> Path | None:
    spec = importlib.util.find_spec(name) if _SINGLE_FILE.fullmatch(name) else None
    if spec and spec.submodule_search_locations is None and str(spec.origin).endswith(".py"):
        return Path(str(spec.origin))
    return None


def is_within(name: str) -> bool:
    """Whether a relative path stays inside its folder, on any system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def side_files(names: Iterable[str], *folders: Path) -> dict[str, bytes]:
    """Return the content of each side file, from the first folder that has it."""
    found = {}
    for name in sorted(set(names)):
        if not is_within(name) or PurePosixPath(name) == PurePosixPath("study.toml"):
            raise InvalidParameter(
                f"files has {name!r}, but a side file must lie in the study's folder or below it, "
                "and not be the study. Move it there, and give its path from that folder."
            )
        if not (paths := [place / name for place in folders if (place / name).is_file()]):
            raise InvalidParameter(
                f"files has {name!r}, but there is no file {folders[0] / name}. Put it there, and "
                "name each file of a folder."
            )
        found[name] = paths[0].read_bytes()
    return found


def warn_of_undeclared(sources: Mapping[str, str], declared: Collection[str], folder: Path) -> None:
    """Warn of each file that a module spells out, but that the study does not declare."""
    known = {PurePosixPath(name).name for name in declared}
    for module, source in sources.items():
        values = (node.value for node in _nodes(source) if isinstance(node, ast.Constant))
        for text in sorted({value for value in values if isinstance(value, str)}):
            is_declared = PurePosixPath(text).name in known and not os.path.isabs(text)
            if not is_declared and (os.path.isfile(text) or os.path.isfile(folder / text)):
                warn(
                    f"{module}.py names the file {text!r}, so results may go stale unnoticed when "
                    f"that changes. {_DECLARE}"
                )


def warn_of_packages(
    named: Iterable[str], sources: Mapping[str, str], declared: Collection[str], folder: Path
) -> None:
    """Warn of each package that is imported from nearby, but that the study does not declare."""
    imported = set(named).union(*map(_imported_by, sources.values()))
    known = {"", "ttt_pp", *sys.stdlib_module_names, *sources, *_importable(declared)}
    for name in sorted({name.partition(".")[0] for name in imported} - known):
        if any(any((place / name).rglob("*.py")) for place in (folder, Path())):
            warn(
                f"The package {name!r} is not part of the study, so results may go stale unnoticed "
                "when it changes. List each of its .py files, by its path from the study file, "
                "under files."
            )


def _importable(paths: Iterable[str]) -> set[str]:
    """Return the top-level modules and packages that these files make."""
    code = (path for path in map(PurePosixPath, paths) if path.suffix == ".py")
    return {path.with_suffix("").parts[0] for path in code}


def encoded(source: str) -> bytes:
    """Return a module's file, in the encoding that its own first lines declare."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
    return source.encode(encoding)


def as_files(sources: Mapping[str, str], files: Mapping[str, bytes] | None) -> dict[str, bytes]:
    """Return the content of each module and side file, by its path from the study's folder."""
    # A module that is also a side file is hashed with its own line ends, so it keeps them.
    return {**{f"{name}.py": encoded(text) for name, text in sources.items()}, **(files or {})}


@contextmanager
def installed(sources: Mapping[str, str], files: Mapping[str, bytes] | None) -> Iterator[None]:
    """Make these modules importable, and then forget them: a worker may serve other studies.

    Unless ``files`` is None, they lie beside the modules, and that is the working directory. So a
    relative path finds a declared file, and no other.
    """
    if not sources and not files:
        yield
        return
    with tempfile.TemporaryDirectory() as folder, nullcontext() if files is None else chdir(folder):
        for name, content in as_files(sources, files).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        own = {*sources, *(_importable(files or ()) - sys.stdlib_module_names)}
        hidden = _forget(own)
        sys.path.insert(0, folder)
        try:
            yield
        except FileNotFoundError as error:
            name = str(error.filename or str(error).removesuffix(" not found."))
            for place in (os.path.realpath(folder), folder):
                name = name.replace(place + os.sep, "")
            raise InvalidParameter(f"A module cannot find the file {name!r}. {_DECLARE}") from None
        finally:
            sys.path.remove(folder)
            sys.path_importer_cache.pop(folder, None)
            _forget(own)
            sys.modules.update(hidden)


def _forget(names: Collection[str]) -> dict[str, ModuleType]:
    """Take these modules and their submodules from the imported ones, and return them."""
    found = [name for name in list(sys.modules) if name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in found}
