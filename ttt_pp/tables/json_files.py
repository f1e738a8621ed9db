"""JSON documents and JSON Lines. Arrow reads the lines, which are searched only after a failure."""

import collections
import functools
import gc
import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import BROKEN_TEXT, has_surrogate
from ttt_pp.model.words import flag, quoted
from ttt_pp.tables.columns import check_size
from ttt_pp.tables.delimited import BLOCK, Opener
from ttt_pp.tables.roles import Finder, NoLayout

MAX_DEPTH = 64

_NO_MARKS = bytes(set(range(256)) - set(b'"[]{}'))
# An object is loaded as a tuple of its pairs, so that a repeated field shows.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float)
_KINDS = {str: "text", float: "a number", bool: "true or false", list: "a list", tuple: "an object"}


def check_depth(opener: Opener, encoding: str, source: str) -> None:
    """Refuse nesting past the limit, before any parser descends into it."""
    depth = quotes = 0
    with io.TextIOWrapper(opener(), encoding, "replace") as file:
        while block := file.read(2**16):
            block = re.sub(r"\\.", "", block)
            file.read(block.endswith("\\"))  # the character that it escapes
            marks = np.frombuffer(b" " + block.encode().translate(None, _NO_MARKS), np.uint8)
            counts = quotes + np.cumsum(marks == ord('"'))
            steps = np.isin(marks, list(b"[{")) * 1 - np.isin(marks, list(b"]}"))
            depths = depth + np.cumsum(steps * (counts % 2 == 0))
            if depths.max() > MAX_DEPTH:
                raise InvalidParameter(
                    f"{source} nests more than {MAX_DEPTH} levels deep, the most that is read. "
                    "Save the list of matches alone."
                )
            depth, quotes = depths[-1], counts[-1]


@contextmanager
def without_collecting() -> Iterator[None]:
    """A document has no cycles, and searching it for them as it grows costs a third of the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def read_document(opener: Opener, encoding: str, finder: Finder) -> tuple[list[str], Any] | None:
    """Return the fields and objects of the outermost list that fits a layout. None for lines."""
    try:
        with io.TextIOWrapper(opener(), encoding) as file:
            head = file.read(BLOCK).lstrip("\ufeff")
            if re.match(r"\s*\{.*\}\s*\n\s*\{", head):
                return None
            document = json.loads(head + file.read(), object_hook=_flat)
    except ValueError as error:
        raise InvalidParameter(
            f"{finder.source} cannot be read as JSON: {error}. Mend it, or if it has one object a "
            f"line, set {flag('format')} to jsonl."
        ) from None
    level = {"": _objects(document) or _objects([document])}
    # An object of nothing but lists or objects may hold whole columns, and is no match.
    outer = document.items() if isinstance(document, dict) else [("", None)]
    skipped = "" if all(isinstance(value, list) or "." in name for name, value in outer) else None
    faults = {0: NoLayout(f"{finder.source} needs a list with an object for each match.")}
    chosen, inherited = finder.options.sheet, isinstance(document, list)
    while level := {path: rows for path, rows in level.items() if rows}:
        fitting, below = {}, collections.defaultdict[str, list[Any]](list)
        for path, rows in (item for item in level.items() if item[0] != skipped):
            header = list(dict.fromkeys(name for row in rows for name in row))
            check_size(finder.source, columns=len(header))
            try:
                fitting[path] = list(finder(header).header)
            except NoLayout as fault:
                faults[len(rows)] = fault
        if len(found := [path for path in fitting if chosen in (None, path)]) == 1:
            return fitting[found[0]], level[found[0]]
        if found or (fitting and "" not in fitting):
            raise InvalidParameter(
                f"{finder.source} has results under {quoted(fitting)}. Choose with {flag('sheet')}."
            )
        for number, row in enumerate(row for rows in level.values() for row in rows):
            shared = {k: v for k, v in row.items() if inherited and not isinstance(v, list)}
            # An object's number tells its participants from those of the next.
            shared = {k: v for k, v in shared.items() if k != "name"} | {"table no.": number}
            for name, value in row.items():
                below[name] += [shared | inner for inner in _objects(value)]
        level, inherited = below, True
    raise faults[max(faults)]


def _objects(value: Any) -> list[Any]:
    return value if isinstance(value, list) and all(isinstance(v, dict) for v in value) else []


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """Return an object with the fields of those inside it named as ``team1.name``."""
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= {_shortened(f"{name}.{field}"): inner for field, inner in value.items()}
        else:
            flat[name] = value
    return flat


@functools.lru_cache(2**12)
def _shortened(path: str) -> str:
    """Drop what says nothing from paths such as ``Driver.driverId`` and ``score.ft``."""
    return re.sub(r"(?i)^(\w+)\.(?=\1)|(?<=score)\.(ft|fulltime)\b", "", path)


def read_json_lines(opener: Opener, encoding: str) -> pa.Table:
    """Return all the rows."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=BLOCK)
    with pa.transcoding_input_stream(opener(), encoding, "utf-8") as stream:
        table = pyarrow.json.read_json(stream, reading)
    # Arrow turns text that looks like a time into one, and drops its zone. Ask for the text.
    timed = [field.name for field in table.schema if pa.types.is_timestamp(field.type)]
    if timed:
        del table
        schema = pa.schema([(name, pa.string()) for name in timed])
        with pa.transcoding_input_stream(opener(), encoding, "utf-8") as stream:
            table = pyarrow.json.read_json(stream, reading, pyarrow.json.ParseOptions(schema))
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table.rename_columns(list(map(_shortened, table.column_names)))


def refuse_broken_row(opener: Opener, encoding: str, source: str) -> None:
    """Raise for the first row that cannot be read. Arrow names none, or counts within a block."""
    firsts: dict[str, tuple[int, Any]] = {}
    with io.TextIOWrapper(opener(), encoding, "surrogateescape") as file:
        lines = filter(None, (line.strip("\ufeff \t\n") for line in file))
        for row, line in enumerate(lines, 1):
            try:
                record = _DECODER.decode(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, tuple):
                shown = line if len(line) <= 80 else f"{line[:40]}…{line[-40:]}"
                raise InvalidParameter(
                    f"{source}, row {row}: {shown!r} is not a whole JSON object. Mend or remove "
                    "it: the file needs one object a line."
                )
            for path, what, fault in _faults(record, "", row, firsts):
                raise InvalidParameter(f"{source}, row {row}, column {path[1:]!r}: {what} {fault}")


def _faults(value: Any, path: str, row: int, firsts: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """Yield where, what and why of each fault. ``firsts`` has each field's first row and value."""
    if value is None:
        return
    first_row, first = firsts.setdefault(path, (row, value))
    if type(first) is not type(value):
        rival = f"row {first_row} has {_KINDS[type(first)]} there, {_shown(first)}"
        fault = f"is {_KINDS[type(value)]}, but {rival}. Give the field one type throughout."
        yield path, _shown(value), fault
    elif isinstance(value, str) and has_surrogate(value):
        yield path, _shown(value), BROKEN_TEXT
    elif isinstance(value, float) and not math.isfinite(value):
        yield path, _shown(value), "is not a number that JSON allows. Write null for no value."
    elif isinstance(value, list):
        for item in value:
            yield from _faults(item, f"{path}[]", row, firsts)
    elif isinstance(value, tuple):
        for name, count in collections.Counter(name for name, _ in value).items():
            if count > 1 or has_surrogate(name):
                fault = "is given twice. Remove one." if count > 1 else BROKEN_TEXT
                yield f"{path}.{name}", "the name", fault
        for name, item in value:
            yield from _faults(item, f"{path}.{name}", row, firsts)


def _shown(value: Any) -> str:
    return repr(dict(value) if isinstance(value, tuple) else value).removesuffix(".0")[:80]
