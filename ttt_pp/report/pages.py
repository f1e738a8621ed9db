"""Self-contained HTML pages: one file, one stylesheet, no script and no request.

A page is a list of sections, and a section a list of blocks. A block is a `Lead`, `Bullets`,
`Facts`, `Table`, `Picture`, a nested `Section`, or a string, which is a paragraph. All text is
escaped.
"""

from __future__ import annotations

import base64
import datetime as dt
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import pandas as pd

from ttt_pp.model.files import replacing, write_whole
from ttt_pp.report.fonts import GLYPH_WARNINGS, add_fallback_fonts, browser_fonts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = str | Callable[[Any], str]


class Cell(NamedTuple):
    """A table's value with a tone ("good", "bad" or "unsure") and a smaller second line."""

    text: str
    tone: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Lead:
    """The page's finding, set large, in a tone as for `Cell`."""

    text: str
    tone: str = ""


@dataclass(frozen=True)
class Bullets:
    """A list of sentences."""

    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Short named values."""

    named: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, without its index. ``formats`` maps a column to a format spec or a function."""

    frame: pd.DataFrame
    caption: str = ""
    _: KW_ONLY
    formats: Mapping[str, Format] = field(default_factory=dict)

    def numeric(self) -> list[bool]:
        """Return whether each column holds numbers, which are set flush right."""
        return [dtype.kind in "iuf" for dtype in self.frame.dtypes]

    def rows(self) -> list[list[Cell]]:
        """Return the formatted cells."""
        formats = [self.formats.get(name) for name in self.frame.columns]
        return [
            [_cell(value, style) for value, style in zip(row, formats, strict=True)]
            for row in self.frame.itertuples(index=False, name=None)
        ]


def _cell(value: Any, style: Format | None) -> Cell:
    if isinstance(value, Cell):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return Cell("–")
    if style is not None:
        return Cell(style(value) if callable(style) else format(value, style))
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        value = value.date()
    if isinstance(value, float):
        return Cell(f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}")
    return Cell(str(value))


@dataclass(frozen=True, eq=False)
class Picture:
    """A matplotlib figure. The caption is also what a screen reader says."""

    figure: Figure
    caption: str = ""

    @cached_property
    def source(self) -> str:
        """The figure as a data URI of SVG, whose text the browser sets in any script."""
        import matplotlib

        image = io.BytesIO()
        style: Any = {"svg.fonttype": "none", "svg.hashsalt": "ttt-pp"}
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        with matplotlib.rc_context(style), browser_fonts():
            self.figure.savefig(image, format="svg", dpi=170, metadata=blank)
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True, eq=False)
class Section:
    """Blocks under a heading, which may be empty. A folded section opens on a click."""

    heading: str
    blocks: Sequence[Block]
    _: KW_ONLY
    folded: bool = False


Block = str | Lead | Bullets | Facts | Table | Picture | Section


def new_figure(*, width: float = 9.5, height: float = 4.0) -> Figure:
    """Return a figure for a `Picture`, sized in inches. It needs no display and no closing."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: Figure, path: str | Path, *, dpi: int = 150, **options: Any) -> None:
    """Write a figure in the format that the path's suffix names, whole or not at all."""
    add_fallback_fonts(figure)
    with replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", GLYPH_WARNINGS)
        figure.savefig(file, format=Path(path).name.rpartition(".")[2], dpi=dpi, **options)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ttt_pp.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment.get_template("page.html")


def render_page(title: str, sections: Sequence[Section], *, subtitle: str = "") -> str:
    """Return a whole HTML page."""
    return _template().render(title=title, subtitle=subtitle, sections=sections)


def write_page(
    path: str | Path, title: str, sections: Sequence[Section], *, subtitle: str = ""
) -> None:
    """Write `render_page` to a file, whole or not at all."""
    # A title or a note may quote a file's name, whose bytes need not be text.
    page = render_page(title, sections, subtitle=subtitle)
    write_whole(path, page.encode(errors="backslashreplace"))
