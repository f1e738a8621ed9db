"""The ``[figures]`` table of a study file: what a journal prescribes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.schemas import Between, checked
from ttt_pp.report.fonts import installed_fonts
from ttt_pp.studies.fields import Fields

_COLUMNS = {"one-column": "85mm", "two-column": "170mm"}
# TeX's point, which is what \the\columnwidth prints.
_PER_INCH = {"mm": 25.4, "cm": 2.54, "in": 1.0, "pt": 72.27}
_WIDTH = re.compile(rf"\s*(\d+\.?\d*)\s*({'|'.join(_PER_INCH)})\s*")
_LEAST_EMS, _MOST_INCHES = 18, 20
_FONT = "DejaVu Sans"
_FAMILIES = {"serif": "STIXGeneral", "sans-serif": _FONT}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Widths are in inches, and the font's size in points. ``widths`` are those of some figures."""

    width: float
    widths: Mapping[str, float]
    font: str
    font_size: float
    dpi: int

    @classmethod
    def of(cls, fields: Fields) -> Layout:
        """Return the checked table."""
        given = fields.only("width", "widths", "font", "font_size", "dpi").values
        size = checked(Annotated[float, Between(5, 24)], given.get("font_size", 9), "font_size")
        own = checked(dict[str, Any], given.get("widths", {}), "widths")
        return cls(
            width=_inches("width", given.get("width", "two-column"), size),
            widths={name: _inches(f"widths.{name}", text, size) for name, text in own.items()},
            font=checked(str, given.get("font", _FONT), "font"),
            font_size=size,
            dpi=checked(Annotated[int, Between(50, 1200)], given.get("dpi", 300), "dpi"),
        )

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Draw and save within this block. The user's own matplotlibrc plays no part."""
        from matplotlib import style

        font = _FAMILIES.get(self.font, self.font)
        if font not in _FAMILIES.values() and font not in installed_fonts():
            warn(f'The font {font!r} is not installed, so figures use {_FONT}. Or choose "serif".')
            font = _FONT
        settings: Any = {
            "font.family": list(dict.fromkeys([font, _FONT])),
            "font.size": self.font_size,
            "axes.titlesize": "medium",
            "axes.titlelocation": "left",
            "axes.titlepad": 4,
            "axes.labelpad": 2.5,
            "axes.linewidth": 0.6,
            "axes.formatter.useoffset": False,
            "lines.linewidth": 1.0,
            "lines.markersize": 0.45 * self.font_size,
            # Journals refuse Type 3 fonts.
            "pdf.fonttype": 42,
        }
        for axis in ("xtick", "ytick"):
            settings |= {f"{axis}.major.size": 2.5, f"{axis}.major.width": 0.6}
            settings |= {f"{axis}.major.pad": 2, f"{axis}.labelsize": 0.9 * self.font_size}
        with style.context(["default", settings]):
            yield


def _inches(name: str, text: Any, font_size: float) -> float:
    found = _WIDTH.fullmatch(_COLUMNS.get(text, text)) if isinstance(text, str) else None
    if found is None:
        raise InvalidParameter(
            f'{name} is {text!r}, but must be "one-column", "two-column" or a length in mm, cm, in '
            'or pt, such as "89mm".'
        )
    inches, least = float(found[1]) / _PER_INCH[found[2]], _LEAST_EMS * font_size / 72
    if not least <= inches <= _MOST_INCHES:
        raise InvalidParameter(
            f"{name} is {text!r}, but at a font_size of {font_size:g} it must be from "
            f"{25.4 * least + 0.5:.0f}mm to {25.4 * _MOST_INCHES:.0f}mm."
        )
    return inches
