"""The user's modules of drifts and likelihoods, which travel with each task as source text."""

from __future__ import annotations

import importlib.util
import io
import re
import sys
import tempfile
import tokenize
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ttt_pp.model.errors import InvalidParameter

_NAMED_MODULE = re.compile(r"(?:^|\+)\s*([A-Za-z_]\w*)(?:\.py)?:")


def collect(parts: Iterable[str], extra: Iterable[str], folder: Path) -> dict[str, str]:
    """Return the source of each single-file module that a part names, and of the ``extra`` ones.

    They are looked for in ``folder``, the working directory and on the import path. A drift or a
    likelihood from a package is left to the workers' own installation.
    """
    required = [name.removesuffix(".py") for name in extra]
    named = [name for text in parts for name in _NAMED_MODULE.findall(text)]
    sources = {}
    for name in sorted({*required, *named}):
        if path := _find(name, folder):
            try:
                with tokenize.open(path) as file:
                    sources[name] = file.read()
            except (SyntaxError, UnicodeDecodeError) as error:
                raise InvalidParameter(f"{path} cannot be read: {error}. Use UTF-8.") from None
        elif name in required:
            raise InvalidParameter(
                f"modules names {name!r}, but there is no such .py file. Put it beside the study."
            )
    return sources


def _find(name: str, folder: Path) -> Path | None:
    if not name.isidentifier():
        return None
    for place in (folder, Path()):
        if (place / f"{name}.py").is_file():
            return place / f"{name}.py"
    spec = importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations is None and str(spec.origin).endswith(".py"):
        return Path(str(spec.origin))
    return None


def encoded(source: str) -> bytes:
    """Return a module's file, in the encoding that its own first lines declare."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode()).readline)
    return source.encode(encoding)


@contextmanager
def installed(sources: Mapping[str, str]) -> Iterator[None]:
    """Make these modules importable, and then forget them: a worker may serve other studies."""
    if not sources:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            Path(folder, f"{name}.py").write_bytes(encoded(source))
        hidden = {name: sys.modules.pop(name) for name in sources if name in sys.modules}
        sys.path.insert(0, folder)
        try:
            yield
        finally:
            sys.path.remove(folder)
            sys.path_importer_cache.pop(folder, None)
            for name in sources:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)
