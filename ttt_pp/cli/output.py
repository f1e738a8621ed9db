"""Results go to standard output; notes, warnings and progress to standard error.

Users' text is never read as markup, and its control characters never reach the terminal.
"""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that would move the cursor or restyle a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def note(text: str) -> None:
    """Say something about the run on standard error."""
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr)


def warn(text: str) -> None:
    """Warn on standard error."""
    note(f"Warning: {text}")


def print_table(frame: pd.DataFrame, *, title: str | None = None, digits: int = 3) -> None:
    """Print a frame's columns, aligned and never cut, with ``digits`` decimals."""
    from rich.cells import cell_len

    columns, encoding = [], sys.stdout.encoding or "utf-8"
    for name, values in frame.items():
        cells = [printable(str(name)), *(_cell(value, digits) for value in _listed(values))]
        # Escaped here, and not by the stream, so that the escapes are measured.
        cells = [cell.encode(encoding, "backslashreplace").decode(encoding) for cell in cells]
        width = max(map(cell_len, cells))
        cells.insert(1, "-" * width)
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = (gaps, cells) if values.dtype.kind in "iuf" else (cells, gaps)
        columns.append([left + right for left, right in zip(*pairs, strict=True)])
    lines = [printable(title)] if title else []
    lines += ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    print("\n".join(lines))


def print_json(document: Any) -> None:
    """Print strict JSON. Frames become lists of objects, times ISO 8601 text, and NaN null."""
    print(json.dumps(_plain(document), indent=2, allow_nan=False))


@contextmanager
def progress(label: str) -> Iterator[Callable[[Any], None]]:
    """Show a spinner while the block runs, if standard error is a terminal.

    Yields a function that puts a text, or the `Convergence` of a running fit, beside the label.
    """
    if not sys.stderr.isatty():
        yield lambda state: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    parts = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*parts, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(printable(label), total=None)

        def update(state: Any) -> None:
            if hasattr(state, "iterations"):
                state = f"iteration {state.iterations}, step {state.step:.1e}"
            display.update(task, description=printable(f"{label}: {state}"))

        yield update


def _listed(values: pd.Series) -> list[Any]:
    """Return a column's values, None where missing, and as dates if none has a time of day."""
    if values.dtype.kind == "M":
        wall = values.dt.tz_localize(None)  # In a zone, a day may have no midnight, or two.
        values = wall.dt.date if wall.dt.normalize().equals(wall) else values
    return values.astype(object).where(values.notna(), None).tolist()


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, float):
        return f"{value:z.{digits}f}"
    return "" if value is None else printable(str(value))


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "columns"):
        rows = zip(*(_listed(column) for _, column in value.items()), strict=True)
        return [_plain(dict(zip(value.columns, row, strict=True))) for row in rows]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
