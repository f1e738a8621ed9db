"""Compiled kernels on disk, under names that change whenever any kernel's source does.

A compiled kernel holds copies of the kernels that it calls and of the constants that it reads.
numba's own cache looks only at the file that defines a function, so after an upgrade it would go on
running old copies.
"""

import hashlib
import pickle
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from ttt_pp.model.errors import LOG
from ttt_pp.model.files import write_whole

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from ttt_pp\.([\w.]+) import", re.MULTILINE)


@cache
def source_digest() -> str:
    """Return a hash of every module that defines kernels, and of the modules that those import."""
    sources, depth, used = {}, len(_PACKAGE.parts), set()
    for path in _PACKAGE.rglob("*.py"):
        name = ".".join(path.parts[depth:]).removesuffix(".py").encode()
        text = sources[name] = path.read_bytes()
        if b"\nfrom ttt_pp.model.compiled import" in b"\n" + text:
            used.update([name, *_IMPORT.findall(text)])
    return _digest(numba.__version__.encode(), *(sources.get(name, b"") for name in sorted(used)))


@cache
def _announce() -> None:
    LOG.info("Compiling kernels, which later runs will reuse.")


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


class _Files:
    """A file for each signature. With no index to share, processes can compile side by side."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._name}.{source_digest()}.{_digest(repr(key).encode())}.nbc"

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            saved_key, code = pickle.loads(self._path(key).read_bytes())
            return code if saved_key == key else None
        return None

    def save(self, key: Any, code: Any) -> None:
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            if source_digest() not in path.name:
                path.unlink(missing_ok=True)
        write_whole(self._path(key), dumps((key, code)))


class KernelCache(FunctionCache):
    """One kernel's cache, in the folder that numba chooses. A full disk only costs compiling."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # The name has no line number, so that new code replaces old however it has moved.
        self._cache_file = _Files(self.cache_path, re.sub(r"-\d+", "", self._impl.filename_base))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, and SciPy for that. Code that is
        # compiled already needs only the runtime, and the compiler does its own importing.
        rtsys.initialize(context)
        if (found := self._load_overload(signature, context)) is None:
            _announce()
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
