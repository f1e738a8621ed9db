"""Writing a fit whole or not at all, and reading it with a clear error for anything else."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
import xarray as xr

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.files import write_whole
from ttt_pp.model.parametrised import Parametrised
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution
from ttt_pp.storage.tree import FORMAT, FORMAT_VERSION, PARTS, from_tree, to_tree

# What h5py, xarray, json and the decoders raise about bytes that make no sense.
_FAULTS = (
    OSError,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
)


def write(path: str | os.PathLike[str], record: Record, solution: Solution) -> None:
    """Save a fit to a new file beside ``path``, and only then give that file the name."""
    tree = to_tree(record, solution)
    try:
        # HDF5 builds the file in memory, so that a full disk is an ordinary error.
        write_whole(_name_of(path), tree.to_netcdf(engine="h5netcdf", encoding=_encoding(tree)))
    except OSError as error:
        raise InvalidParameter(
            f"The fit cannot be saved to {os.fspath(path)!r}: {error.strerror}. Name a file in a "
            "folder that exists, can be written to and has room."
        ) from error


def _name_of(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InvalidParameter(f"path is a {type(path).__name__}, but must be a file's name.")
    return os.fspath(path)


def _encoding(tree: xr.DataTree) -> dict[str, dict[Any, Any]]:
    """Give every numeric array a checksum, and compress the events, which repeat themselves."""
    checked, compressed = {"fletcher32": True}, {"fletcher32": True, "zlib": True, "complevel": 1}
    return {
        node.path: {
            name: compressed if node.name == "events" else checked
            for name, variable in node.data_vars.items()
            if variable.size and variable.ndim and variable.dtype.kind in "biuf"
        }
        for node in tree.subtree
    }


def read(path: str | os.PathLike[str], **parts: Parametrised | None) -> tuple[Record, Solution]:
    """Return a saved fit's record and solution, with any of the model's `PARTS` supplied."""
    name = _name_of(path)
    try:
        with Path(path).open("rb") as file:
            _check_format(name, file)
            file.seek(0)
            with _as_damage(name), xr.open_datatree(file, engine="h5netcdf") as tree:
                record, solution = from_tree(tree.load())
    except OSError as error:
        raise InvalidParameter(
            f"The saved fit {name!r} cannot be opened: {error.strerror}. Check the path."
        ) from error
    for argument, given in parts.items():
        if given is not None:
            record = PARTS[argument].supplied(record, given)
    return record, solution


def _check_format(name: str, file: BinaryIO) -> None:
    with _as_damage(name), h5py.File(file, "r") as root:
        kind, version = str(root.attrs.get("format")), root.attrs.get("format_version", 0)
        version = int(np.ravel(version)[0])
    if kind != FORMAT:
        raise InvalidParameter(
            f"{name!r} is a netCDF file, but not a saved fit. Give one that Posterior.save() wrote."
        )
    if version > FORMAT_VERSION:
        raise InvalidParameter(
            f"{name!r} has the newer format {version}, and this ttt-pp reads formats up to "
            f"{FORMAT_VERSION}. Upgrade ttt-pp."
        )


@contextmanager
def _as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise InvalidParameter(
            f"{name!r} is not a saved fit, or is truncated or damaged ({error!r}). Give a file "
            "that Posterior.save() wrote, restore it from a backup, or fit and save again."
        ) from error
