"""Writes tables. A name that a spreadsheet would run as a formula stays text."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.files import replacing
from ttt_pp.model.words import flag
from ttt_pp.tables.columns import typed_array
from ttt_pp.tables.options import Log

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".csv.gz", ".tsv.gz", ".jsonl.gz", ".parquet")
# Text that already starts with the guard gets another, so that reading can always drop one.
_FORMULA = r"^('*[-=+@]|[\t\r])"


def check_destination(path: str | os.PathLike[str], suffixes: tuple[str, ...] = _SUFFIXES) -> None:
    """Refuse a path that cannot be written, before any work is done.

    With ``()``, any suffix will do but a table's.
    """
    path = Path(path)
    if suffixes and not path.name.lower().endswith(suffixes):
        raise InvalidParameter(f"{str(path)!r} must end in one of {', '.join(suffixes)}.")
    if not suffixes and path.name.lower().endswith((*_SUFFIXES, ".xlsx")):
        raise InvalidParameter(
            f"{str(path)!r} is named as a table, but would not be one. Rename it."
        )
    fixed = path.exists() and not (path.is_file() and os.access(path, os.W_OK))
    if fixed or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InvalidParameter(
            f"{str(path)!r} cannot be written. Name a writable file in a folder that exists."
        )


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV, TSV, JSON Lines (each also with ``.gz``) or Parquet, by the path's suffix.

    An earlier file stays whole until the new one is. In CSV and TSV, text that starts with ``=``,
    ``+``, ``-`` or ``@`` gets a leading apostrophe, which `read_history` drops again.
    """
    path = Path(path)
    check_destination(path)
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    compression = "gzip" if name.endswith(".gz") else None
    with replacing(path) as file, pa.output_stream(file, compression) as stream:
        if suffix == ".parquet":
            from pyarrow import parquet

            parquet.write_table(_arrow(frame), stream)
        elif suffix == ".jsonl":
            _write_json_lines(_arrow(frame), stream)
        else:
            write_delimited(frame, stream, "\t" if suffix == ".tsv" else ",")


def write_skipped(log: Log, path: str | os.PathLike[str], inputs: list[Any]) -> None:
    """Write each row that was left out: its source, number and reason, and the cells read."""
    files = (Path(p).resolve() for p in inputs if isinstance(p, str | os.PathLike))
    if Path(path).resolve() in files:
        raise InvalidParameter(f"{flag('skipped')} would overwrite {path}. Choose another name.")
    frames = []
    for reason, sheet in log.skipped:
        cells = {"source": sheet.source, "row": sheet.rows, "skipped": reason}
        for column in sheet.columns.values():
            cells.setdefault(column.name, pd.Series(column.texts())[column.codes].tolist())
        frames.append(pd.DataFrame(cells))
    empty = pd.DataFrame(columns=["source", "row", "skipped"])
    write_table(pd.concat(frames or [empty], ignore_index=True), path)


def write_delimited(frame: pd.DataFrame, stream: pa.NativeFile, delimiter: str = ",") -> None:
    """Write a frame as UTF-8 to a binary stream."""
    table = _arrow(frame)
    columns = [_guarded(c) if pa.types.is_string(c.type) else c for c in table.columns]
    names = _guarded(pa.array(table.column_names, pa.string())).to_pylist()
    options = pyarrow.csv.WriteOptions(delimiter=delimiter)
    pyarrow.csv.write_csv(pa.table(columns, names), stream, options)


def _guarded(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, _FORMULA, r"'\1")


def _write_json_lines(table: pa.Table, stream: pa.NativeFile) -> None:
    columns = [c.cast(pa.string()) if pa.types.is_temporal(c.type) else c for c in table.columns]
    for batch in pa.table(columns, table.column_names).to_batches(100_000):
        frame = batch.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        stream.write(frame.to_json(orient="records", lines=True, double_precision=15).encode())


def _arrow(frame: pd.DataFrame) -> pa.Table:
    return pa.table([_column(values) for _, values in frame.items()], list(map(str, frame.columns)))


def _column(values: pd.Series) -> pa.Array:
    """Return plain values: midnights as dates, and keys of mixed or nested types as text."""
    array = typed_array(values)
    if array is None or pa.types.is_nested(array.type):
        return pa.array(values.astype(object).map(str, na_action="ignore"), pa.string())
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_large_string(array.type):
        return array.cast(pa.string())
    naive = pa.types.is_timestamp(array.type) and array.type.tz is None
    if naive and values.dt.normalize().equals(values):
        return array.cast(pa.date32())
    return array
