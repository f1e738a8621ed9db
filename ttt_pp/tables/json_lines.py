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
    kinds: dict[str, type] = {}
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
            if fault := _fault(record, "", kinds):
                raise InvalidParameter(f"{source}, row {row}, {fault}")


def _fault(value: Any, path: str, kinds: dict[str, type]) -> str | None:
    """Say what is wrong with a value. ``kinds`` gathers the type that each field had first."""
    if value is None:
        return None
    if kinds.setdefault(path, type(value)) is not type(value):
        problem = (
            f"is {_KINDS[type(value)]}, but the first value there is {_KINDS[kinds[path]]}. "
            "Give the field one type throughout."
        )
    elif isinstance(value, str) and has_surrogate(value):
        problem = BROKEN_TEXT
    elif isinstance(value, float) and not math.isfinite(value):
        problem = "is not a number that JSON allows. Write null for no value."
    elif isinstance(value, list):
        return next(filter(None, (_fault(item, f"{path}[]", kinds) for item in value)), None)
    elif isinstance(value, tuple):
        names = set()
        for name, item in value:
            if name in names or has_surrogate(name):
                problem = "is given twice. Remove one." if name in names else BROKEN_TEXT
                return f"column {name!r}: the name {problem}"
            names.add(name)
            if fault := _fault(item, f"{path}.{name}", kinds):
                return fault
        return None
    else:
        return None
    shown = repr(dict(value) if isinstance(value, tuple) else value).removesuffix(".0")
    return f"column {path[1:]!r}: {shown[:80]} {problem}"
