"""JSON Lines. Arrow reads them, and only after a failure are the rows searched for its cause."""

import io
import json
import math
from typing import Any

import pyarrow as pa
import pyarrow.json

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import BROKEN_TEXT, has_surrogate
from ttt_pp.tables.delimited import BLOCK, Opener

# An object is loaded as a tuple of its pairs, so that a repeated field shows.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=float)
_KINDS = {str: "text", float: "a number", bool: "true or false", list: "a list", tuple: "an object"}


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
    return table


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
            if fault := _fault(record, "", row, firsts):
                raise InvalidParameter(f"{source}, row {row}, {fault}")


def _fault(value: Any, path: str, row: int, firsts: dict[str, tuple[int, Any]]) -> str | None:
    """Say what is wrong with a value. ``firsts`` gathers each field's first row and value."""
    if value is None:
        return None
    first_row, first = firsts.setdefault(path, (row, value))
    parts = []
    if type(first) is not type(value):
        return (
            f"{_place(path, value)} is {_KINDS[type(value)]}, but row {first_row} has "
            f"{_KINDS[type(first)]} there, {_shown(first)}. Give the field one type throughout."
        )
    if isinstance(value, str) and has_surrogate(value):
        return f"{_place(path, value)} {BROKEN_TEXT}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{_place(path, value)} is not a number that JSON allows. Write null for no value."
    if isinstance(value, list):
        parts = [(f"{path}[]", item) for item in value]
    if isinstance(value, tuple):
        names = set()
        for name, item in value:
            if name in names or has_surrogate(name):
                problem = "is given twice. Remove one." if name in names else BROKEN_TEXT
                return f"column {name!r}: the name {problem}"
            names.add(name)
            parts.append((f"{path}.{name}", item))
    for inner, item in parts:
        if fault := _fault(item, inner, row, firsts):
            return fault
    return None


def _place(path: str, value: Any) -> str:
    return f"column {path[1:]!r}: {_shown(value)}"


def _shown(value: Any) -> str:
    return repr(dict(value) if isinstance(value, tuple) else value).removesuffix(".0")[:80]
