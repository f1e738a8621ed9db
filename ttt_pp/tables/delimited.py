"""CSV and TSV. The libraries find the encoding and the dialect, and split the cells."""

import codecs
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import counted, flag
from ttt_pp.tables.columns import MAX_LINES_ABOVE_HEADER, check_size, mask
from ttt_pp.tables.roles import Finder, Roles, find_header
from ttt_pp.tables.sheet import Sheet

Opener = Callable[[], pa.NativeFile]

BLOCK = 2**22
"""The bytes that are parsed at a time, and so the longest row."""

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_MAX_HEADER_LENGTH = 2**17 - 1


def head_of(opener: Opener, finder: Finder) -> tuple[str, str]:
    """Return a text file's encoding, and its first block as text."""
    with opener() as stream:
        head = stream.read(BLOCK)
    if len(head) == BLOCK:
        # End on a whole character: at a multiple of four bytes, the last of which is ASCII.
        head = head[: BLOCK - 4 * int((np.frombuffer(head, np.uint8)[::-4] < 128).argmax())]
    encoding = finder.options.encoding
    if encoding is None:
        # Lists of names are not prose, so how much they look like a language must not count.
        matches = charset_normalizer.from_bytes(
            head, cp_isolation=_ENCODINGS, threshold=np.inf, preemptive_behaviour=False
        )
        match = min(matches, key=lambda found: _ENCODINGS.index(found.encoding), default=None)
        if match is None:
            raise InvalidParameter(
                f"{finder.source} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding "
                f"with {flag('encoding')}, or its format with {flag('format')}."
            )
        encoding = match.encoding
        if encoding == "cp1252":
            finder.log.notes.append(
                f"The text is read as Windows-1252. If names look wrong, set {flag('encoding')}."
            )
    try:
        text = head.decode(encoding)
    except LookupError:
        raise InvalidParameter(
            f"{flag('encoding')} is {encoding!r}, but must be an encoding such as cp1250."
        ) from None
    if 10 * text.count("\0", 0, 1000) > len(text[:1000]):
        raise InvalidParameter(
            f"{finder.source} is not text in {encoding}. Name its format with {flag('format')}, "
            f"or its encoding, such as utf-16-le, with {flag('encoding')}."
        )
    return codecs.lookup(encoding).name, text.lstrip("\ufeff")


def read_delimited(opener: Opener, finder: Finder) -> Sheet:
    """Read the columns that the header's layout needs, a block at a time."""
    encoding, head = head_of(opener, finder)
    if re.match(r'(\s*[%;].*\n)*\s*\[[A-Z]\w* "[^\n]*"\]', head[:1000]):
        raise InvalidParameter(
            f"{finder.source} is PGN, which is not read. Save its tags Date, White, Black and "
            "Result as the columns of a CSV file, such as with python-chess's read_headers."
        )
    top = itertools.islice(io.StringIO(head, newline=None), MAX_LINES_ABOVE_HEADER + 1)
    lines = [line.rstrip("\n")[:_MAX_HEADER_LENGTH] for line in top]
    given = finder.options.delimiter
    above, roles = find_header((_split(line, _delimiter(line, given)) for line in lines), finder)
    check_size(finder.source, columns=len(roles.header))
    body = _Body(finder, roles, _delimiter(lines[above], given), above + 1)
    with opener() as stream:
        sheet = body.read(stream, encoding)
    # Where cells are not parted by commas, 1.234 may well be a thousand and more.
    return (
        dataclasses.replace(sheet, decimal=finder.options.decimal)
        if body.delimiter == ";"
        else sheet
    )


def _delimiter(line: str, given: str | None) -> str:
    if given is not None:
        given = "\t" if given in ("\\t", "tab") else given
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise InvalidParameter(
                f"{flag('delimiter')} is {given!r}, but must be one character, or 'tab'."
            )
        return given
    try:
        return csv.Sniffer().sniff(line[:1000].replace('"', ""), ",;\t|").delimiter
    except csv.Error:  # a line of one cell
        return ","


def _split(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " ")
    return next(rows, [])


class _Body:
    """The rows below the header. Those with too few or too many cells are set aside as met."""

    def __init__(self, finder: Finder, roles: Roles, delimiter: str, skipped: int) -> None:
        self.finder, self.roles, self.delimiter, self.skipped = finder, roles, delimiter, skipped
        self.source, self.width = finder.source, len(roles.header)
        self.ragged: dict[int, str] = {}

    def read(self, stream: pa.NativeFile, encoding: str) -> Sheet:
        chunks: dict[int, list[pa.Array]] = {place: [] for place in self.roles.used}
        count = 0
        for batch in self._batches(stream, encoding):
            self._check_quotes(batch, count)
            count += len(batch)
            check_size(self.source, rows=count + len(self.ragged))
            for place, parts in chunks.items():
                parts.append(batch[place].dictionary_encode())
        rows = self._rows(count)
        padded = self._padded()
        cells = {}
        for place in list(chunks):
            last = pa.array([row[place] for row in padded], pa.string()).dictionary_encode()
            cells[place] = _unquoted(pa.chunked_array([*chunks.pop(place), last]))
        if self.ragged:
            rows = np.append(rows, list(self.ragged))
            order = np.argsort(rows, kind="stable")
            rows, cells = rows[order], {place: c.take(order) for place, c in cells.items()}
        top = -1 if self.finder.options.no_header else self.skipped
        return Sheet.of(self.finder, self.roles, cells, rows, top)

    def _batches(self, stream: pa.NativeFile, encoding: str) -> Iterator[pa.RecordBatch]:
        names = [str(place) for place in range(self.width)]
        reading = pyarrow.csv.ReadOptions(
            use_threads=False,
            block_size=BLOCK,
            skip_rows=self.skipped - 1,
            column_names=names,
            encoding=encoding,
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=self._set_aside,
        )
        converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        with pyarrow.csv.open_csv(stream, reading, parsing, converting) as batches:
            yield from batches

    def _set_aside(self, row: Any) -> str:
        self.ragged[row.number] = row.text
        return "skip"

    def _rows(self, count: int) -> np.ndarray:
        """Return the numbers of the first regular rows. The header is the first of them."""
        rows = np.arange(self.skipped, self.skipped + count + len(self.ragged), dtype=np.int32)
        return np.delete(rows, np.array(list(self.ragged), int) - self.skipped)[:count]

    def _check_quotes(self, batch: pa.RecordBatch, before: int) -> None:
        """Refuse a cell that holds whole rows, which is what a quote left open makes."""
        pattern = rf"[\r\n]([^\r\n]*\x{ord(self.delimiter):02x}){{{min(self.width - 1, 500)}}}"
        for cells in batch.columns:
            text = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
            if ((text == 10) | (text == 13)).any():
                for place in mask(pc.match_substring_regex(cells, pattern)).nonzero()[0].tolist():
                    self._refuse_quote(self._rows(before + place + 1)[-1], cells[place].as_py())

    def _refuse_quote(self, row: int, text: str) -> None:
        raise InvalidParameter(
            f"{self.source}, row {row}: a quotation mark is not closed, so {text[:80]!r} runs on "
            "into the rows below. Close or remove it."
        )

    def _padded(self) -> list[list[str]]:
        """Return the rows that were set aside, at the header's width."""
        padded, short = [], []
        for number, text in self.ragged.items():
            if text.count('"') % 2 and len(text.splitlines()) > 1:
                self._refuse_quote(number, text)
            cells = _split(text, self.delimiter)
            if any(cell.strip() for cell in cells[self.width :]):
                raise InvalidParameter(
                    f"{self.source}, row {number}: {text[:80]!r} has {len(cells)} cells, but the "
                    f"header has {self.width}. Put quotation marks around a cell that holds "
                    f"{self.delimiter!r}."
                )
            if any(self.roles.header[len(cells) :]) and text.strip(f" \t\x1a{self.delimiter}"):
                short.append(number)
            padded.append([cell.strip("\x1a") for cell in cells] + [""] * (self.width - len(cells)))
        if short:
            self.finder.log.warnings.append(
                f"{counted(len(short), 'row')} (from row {short[0]}) had fewer cells than the "
                "header. The last columns were taken as empty: check that this is right."
            )
        return padded


def _unquoted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Drop quotes that a leading space hid from the parser, and the guard of `write_table`."""
    whole = cells.combine_chunks()
    values = pc.replace_substring_regex(whole.dictionary, r'^\s+"([^"]*)"\s*$', r"\1")
    values = pc.replace_substring_regex(values, r"^'('*[-=+@])", r"\1")
    return pa.chunked_array([pa.DictionaryArray.from_arrays(whole.indices, values, safe=False)])
