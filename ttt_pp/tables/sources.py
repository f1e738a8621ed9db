"""Opens a file, a stream or a frame, whatever its format, as a `Sheet`."""

import contextlib
import csv
import dataclasses
import glob
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import BROKEN_TEXT, has_surrogate
from ttt_pp.model.words import flag, quoted
from ttt_pp.tables.columns import MAX_LINES_ABOVE_HEADER, check_size, text_of, typed_array
from ttt_pp.tables.delimited import BLOCK, Opener, head_of, read_delimited
from ttt_pp.tables.json_files import (
    check_depth,
    read_document,
    read_json_lines,
    refuse_broken_row,
    without_collecting,
)
from ttt_pp.tables.options import starts_as_fit
from ttt_pp.tables.roles import Finder, NoLayout, find_header
from ttt_pp.tables.shapes import lengthened
from ttt_pp.tables.sheet import Sheet

MAX_FILE_BYTES = 8 * 2**30
MAX_WORKBOOK_BYTES = 200 * 2**20

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab", "txt"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson"), "jsonl"),
    "json": "json",
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "xlsx"),
}
_COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
_REMEDIES = {
    "csv": f"Check that it is whole, and its {flag('encoding')}. A row may have up to 4 MiB.",
    **dict.fromkeys(("json", "jsonl"), "It needs one object a line, each field of one type."),
    "a table": "Give it columns of text, numbers or times.",
    "parquet": "Check that it is whole, and is Parquet.",
    "xlsx": "Check that it is whole, is a workbook, and has no password.",
}


def name_of(source: Any) -> str:
    """Name a source for messages."""
    if isinstance(source, list | tuple) and source:
        return name_of(source[0]) + f" and {len(source) - 1:,} more" * (len(source) > 1)
    if isinstance(source, str | os.PathLike):
        return "Standard input" if str(source) == "-" else str(source)
    return str(getattr(source, "name", "The stream")) if _is_stream(source) else "The frame"


def sources_in(source: Any) -> list[Any]:
    """Return each source of a list, with a pattern such as ``*.csv`` as the files that match."""
    if isinstance(source, list | tuple) and source:
        return [one for part in source for one in sources_in(part)]
    if isinstance(source, str | os.PathLike) and not os.path.exists(source):
        return sorted(glob.glob(os.path.expanduser(source), recursive=True)) or [source]
    return [source]


def read_sheet(source: Any, finder: Finder) -> Sheet:
    """Find the header of a source, and read the columns that it needs."""
    is_file = isinstance(source, str | os.PathLike) or _is_stream(source)
    with _on_disk(source, finder.source) if is_file else contextlib.nullcontext(source) as path:

        def read(finder: Finder) -> Sheet:
            try:
                sheet = _read_file(path, finder) if is_file else _read_frame(source, finder)
            except pa.ArrowException as error:
                raise _unreadable(finder, "a table", error) from None
            return lengthened(sheet) if "item" in sheet else sheet

        try:
            sheet = read(finder)
        except NoLayout as fault:
            try:
                sheet = read(dataclasses.replace(finder, guess_wide=True))
            except InvalidParameter:
                raise fault from None
    pa.default_memory_pool().release_unused()  # NumPy, which goes on from here, cannot reuse it.
    return dataclasses.replace(sheet, is_file=is_file)


def _is_stream(source: Any) -> bool:
    return callable(getattr(source, "read", None))


@contextlib.contextmanager
def _on_disk(source: Any, name: str) -> Iterator[Path]:
    """Yield a path that can be read twice. A stream or pipe is copied to one."""
    with contextlib.ExitStack() as stack:
        if str(source) == "-":
            source = sys.stdin
        elif not _is_stream(source):
            path = Path(source).expanduser()
            if os.path.isfile(path):
                yield path
                return
            if os.path.isdir(path) or not os.path.exists(path):
                raise InvalidParameter(f"There is no file {name[:200]!r}. Check the path.")
            source = stack.enter_context(path.open("rb"))
        stream = getattr(source, "buffer", source) if source is sys.stdin else source
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
        with path.open("wb") as copy:
            while block := stream.read(BLOCK):
                copy.write(block.encode() if isinstance(block, str) else block)
                _check_bytes(name, copy.tell(), MAX_FILE_BYTES)
        yield path


def _check_bytes(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InvalidParameter(
            f"{name} is larger than {limit / 2**20:,.0f} MiB, the most that is read in its format. "
            "Save the rows and columns that you need as CSV or Parquet."
        )


def _format_of(finder: Finder) -> tuple[str, str | None]:
    """Return the format and compression that the option, or else the name's ending, says."""
    given = finder.options.format
    parts = (given or finder.source).lower().split(".")
    compression = _COMPRESSIONS[parts.pop()] if parts[-1] in _COMPRESSIONS else None
    ending = parts[-1] if parts else "csv"
    if given and ending not in _FORMATS:
        raise InvalidParameter(
            f"{flag('format')} is {given!r}, but must be csv, tsv, json, jsonl (each also with "
            ".gz), parquet or xlsx."
        )
    return _FORMATS.get(ending, "csv"), compression


def _read_file(path: Path, finder: Finder) -> Sheet:
    form, compression = _format_of(finder)
    if finder.options.no_header and form not in ("csv", "xlsx"):
        raise InvalidParameter(f"{finder.source} names its columns. Leave out {flag('no_header')}.")
    if finder.options.sheet is not None and form not in ("xlsx", "json"):
        raise InvalidParameter(f"{finder.source} is no workbook. Leave out {flag('sheet')}.")
    limit = MAX_WORKBOOK_BYTES if form == "xlsx" else MAX_FILE_BYTES
    _check_bytes(finder.source, path.stat().st_size, limit)

    if starts_as_fit(path):
        raise InvalidParameter(
            f"{finder.source} looks like a saved fit, but a table is needed here. Give the file "
            "of results or fixtures."
        )

    def opener() -> pa.NativeFile:
        return pa.input_stream(str(path), compression=compression)

    try:
        if form == "csv":
            return read_delimited(opener, finder)
        if form in ("json", "jsonl"):
            return _read_json(opener, finder, form)
        return _read_workbook(path, finder) if form == "xlsx" else _read_parquet(path, finder)
    except (pa.ArrowException, OSError, UnicodeError, csv.Error) as error:
        raise _unreadable(finder, form, error) from None


def _unreadable(finder: Finder, form: str, error: Exception) -> InvalidParameter:
    cause = str(error).strip().split("\n")[0][:200].rstrip(".")
    return InvalidParameter(f"{finder.source} cannot be read as {form}: {cause}. {_REMEDIES[form]}")


@without_collecting()
def _read_json(opener: Opener, finder: Finder, form: str) -> Sheet:
    encoding, _ = head_of(opener, finder)
    check_depth(opener, encoding, finder.source)
    if form == "json" and (found := read_document(opener, encoding, finder)):
        names, rows = found
        return _read_typed(names, lambda i: [row.get(names[i]) for row in rows], finder)
    try:
        table = read_json_lines(opener, encoding)
        return _read_typed(table.column_names, table.column, finder)
    except (pa.ArrowException, UnicodeError):
        refuse_broken_row(opener, encoding, finder.source)
        raise


def _read_parquet(path: Path, finder: Finder) -> Sheet:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(finder.source, rows=file.metadata.num_rows)
        header = file.schema_arrow.names

        def column_at(place: int) -> pa.ChunkedArray:
            return file.read([header[place]])[header[:place].count(header[place])]

        return _read_typed(header, column_at, finder)


def _read_workbook(path: Path, finder: Finder) -> Sheet:
    """Read the chosen sheet, or the first visible one that has a header."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    chosen, faults = finder.options.sheet, []
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if chosen is not None and chosen not in book.sheet_names:
            raise InvalidParameter(
                f"{finder.source} has no sheet {chosen!r}. It has {quoted(book.sheet_names)}."
            )
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        for name in visible if chosen is None else [chosen]:
            try:
                grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                sheet = _read_grid(grid, finder)
            except NoLayout as fault:
                faults.append(fault)
                continue
            if chosen is None and len(book.sheet_names) > 1:
                finder.log.notes.append(
                    f"Of the sheets {quoted(book.sheet_names)}, only {name!r} is read. "
                    f"Choose another with {flag('sheet')}."
                )
            return sheet
    except CalamineError as error:
        raise _unreadable(finder, "xlsx", error) from None
    cause = str(faults[0]) if faults else f"{finder.source} has no sheet of cells."
    if chosen is None and (hidden := [name for name in book.sheet_names if name not in visible]):
        cause += f" To read a hidden sheet ({quoted(hidden)}), name it with {flag('sheet')}."
    raise NoLayout(cause)


def _read_grid(grid: list[list[Any]], finder: Finder) -> Sheet:
    top = [list(map(text_of, row)) for row in grid[: MAX_LINES_ABOVE_HEADER + 1]]
    above, roles = find_header(top, finder)
    above -= finder.options.no_header
    body = grid[above + 1 :]
    cells = {place: _as_text([row[place] for row in body]) for place in roles.used}
    return Sheet.of(finder, roles, cells, np.arange(len(body)) + above + 2)


def _as_text(values: list[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(list(map(text_of, values)), pa.string())])


def _read_frame(frame: Any, finder: Finder) -> Sheet:
    """Read a pandas frame, or anything that Arrow takes as a table, such as a Polars frame."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        return _read_typed(list(map(str, frame.columns)), lambda i: frame.iloc[:, i], finder, 0)
    try:
        if "Object" in map(str, getattr(frame, "dtypes", ())):
            frame = frame.to_dict(as_series=False)  # Polars gives Arrow objects' addresses.
        if isinstance(frame, Mapping):
            frame = {name: _as_arrow(cells, name, finder) for name, cells in frame.items()}
        table = pa.table(frame)
    except InvalidParameter:
        raise
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InvalidParameter(
            f"The source is a {type(frame).__name__} ({str(error)[:100]}), but must be a path, "
            "an open file, or a pandas or Polars frame."
        ) from None
    return _read_typed(table.column_names, table.column, finder, 0)


def _as_arrow(cells: Any, name: str, finder: Finder) -> Any:
    """Return a pandas column or Python's objects as Arrow's. Objects of mixed types become text."""
    if isinstance(cells, list | tuple) or getattr(cells, "dtype", None) == np.dtype(object):
        import pandas as pd

        cells = pd.Series(cells, dtype=object)
    if not hasattr(cells, "iloc"):
        return cells
    if str(cells.dtype).startswith("period"):
        cells = cells.dt.start_time
    if (array := typed_array(cells)) is not None:
        return array
    values = cells.astype(object).where(cells.notna(), None).tolist()
    for row, value in enumerate(values):
        if has_surrogate(value):
            raise InvalidParameter(
                f"{finder.source}, row {row}, column {name!r}: {value!r} {BROKEN_TEXT}"
            )
    return _as_text(values)


def _read_typed(
    names: list[str], column_at: Callable[[int], Any], finder: Finder, first_row: int = 1
) -> Sheet:
    """Read the columns in use, as Arrow's. A list is a team, and becomes a column a member."""
    check_size(finder.source, columns=len(names))
    _, roles = find_header([names], finder)
    header, cells = list(roles.header), {}
    witnesses = {p for places in roles.witnesses.values() for p in places}
    for place in roles.used:
        column = _plain(pa.table([_as_arrow(column_at(place), header[place], finder)], [""])[0])
        check_size(finder.source, rows=(count := len(column)))
        side = next((r for r, places in roles.columns.items() if place in places), "")
        if hasattr(column.type, "value_field") and side == "result":  # such as [2, 0]
            column = pc.binary_join(column.cast(pa.list_(pa.string())), "-")
        if pa.types.is_nested(column.type) and not side and place in witnesses:
            column = pa.chunked_array([pa.nulls(count)])
        if hasattr(column.type, "value_field") and side in roles.sides:
            column, *others = _members(column)
            for other in others:
                roles.columns[side].append(len(header))
                cells[len(header)] = other
                header.append(f"{header[place]}[{len(roles.columns[side])}]")
        if pa.types.is_nested(column.type):
            raise InvalidParameter(
                f"{finder.source}: the column {header[place]!r} holds {column.type}, but must "
                "hold one plain value a row."
            )
        cells[place] = column
    roles.header = header
    return Sheet.of(finder, roles, cells, np.arange(count) + first_row)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column in a type that all of Arrow's functions take."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_string_view(kind) or pa.types.is_binary(kind):
        if pa.types.is_dictionary(column.type):
            column = column.cast(pa.dictionary(pa.int32(), pa.string()))
        return column.cast(pa.string())
    if isinstance(kind, pa.BaseExtensionType):  # such as UUIDs
        return _as_text(column.to_pylist())
    if pa.types.is_decimal(kind) or pa.types.is_floating(kind):
        return column.cast(kind).cast(pa.float64())
    return column.cast(kind)


def _members(teams: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    lists = teams.combine_chunks()
    sizes = pc.fill_null(pc.list_value_length(lists), 0).to_numpy()
    flat, first = _plain(pa.chunked_array([lists.flatten()])), np.cumsum(sizes) - sizes
    seats = range(max(int(sizes.max(initial=0)), 1))
    return [flat.take(pa.array(first + seat, mask=sizes <= seat)) for seat in seats]
