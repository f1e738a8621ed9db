"""Fonts for names in scripts that matplotlib's own font lacks."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ttt_pp.model.words import quoted

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.font_manager import FontEntry
    from matplotlib.text import Text

# Comes with matplotlib 3.11, and has a box for every character.
_BOXES = "Last Resort High-Efficiency"
_NO_FONT = "No installed font has"
GLYPH_WARNINGS = "Glyph .* missing from font|Matplotlib currently does not support"
"""What matplotlib says, for each character that it cannot draw."""


def add_fallback_fonts(artist: Artist) -> None:
    """Add installed fonts to each text that needs them. Warn once of characters that none has."""
    from matplotlib.text import Text

    lacking = {text: _lacking(text) for text in artist.findobj(Text) if text.get_text()}
    wanted = set().union(*lacking.values())
    if not wanted:
        return
    files, fallbacks = installed_fonts(), []
    boxes = [_BOXES] if files.pop(_BOXES, None) else []
    found = {family: _drawn_by(file, wanted) for family, file in files.items()}
    while any(characters & wanted for characters in found.values()):
        fallbacks.append(max(found, key=lambda family: len(found[family] & wanted)))
        wanted -= found[fallbacks[-1]]
    if wanted:
        # Named outright, the boxes are drawn without a warning for each.
        fallbacks += boxes
        warnings.warn(
            f"{_NO_FONT} {quoted(sorted(wanted), 8)}, so the plot shows boxes. Install one that "
            "does, such as Noto Sans for that script, or write the HTML report.",
            stacklevel=4,
        )
    for text, characters in lacking.items():
        if characters:
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))


@contextlib.contextmanager
def browser_fonts() -> Iterator[None]:
    """Keep quiet about missing fonts while drawing for a page, whose text the browser sets."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f"{_NO_FONT}|{GLYPH_WARNINGS}")
        yield


def _lacking(text: Text) -> set[str]:
    """Return the characters of a text that none of its fonts has."""
    from matplotlib.font_manager import findfont

    characters = set(filter(str.isprintable, text.get_text()))
    font = text.get_fontproperties().copy()
    for family in text.get_fontfamily():
        font.set_family(family)
        characters -= _drawn_by(findfont(font), characters)
    return characters


def _drawn_by(file: str, characters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(file)
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def installed_fonts() -> dict[str, str]:
    """Return the file of each family's plainest face, with sans-serif families first."""
    from matplotlib.font_manager import findSystemFonts, fontManager, weight_dict

    # matplotlib lists the fonts when it first runs, and so misses those installed since.
    for file in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with contextlib.suppress(OSError, RuntimeError):  # such as a font of bitmaps
            fontManager.addfont(file)

    def oddness(font: FontEntry) -> tuple[object, ...]:
        weight = int(weight_dict.get(str(font.weight), font.weight))
        plain = font.style == font.stretch == "normal"
        return not plain, abs(weight - 400), "Sans" not in font.name, font.name, font.fname

    files: dict[str, str] = {}
    for font in sorted(fontManager.ttflist, key=oddness):
        files.setdefault(font.name, font.fname)
    return files
