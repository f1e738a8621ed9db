"""Writing measured tables and pictures into the manual."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image

from ttt_pp.model.files import replacing, write_whole

DOCS = Path(__file__).parents[1] / "docs"


def duration(seconds: float | None) -> str:
    """Return a time to three digits, in the unit that suits it."""
    if seconds is None:
        return ""
    size, unit = next(
        (size, unit)
        for size, unit in ((3600, "h"), (1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
        if seconds >= size or unit == "ns"
    )
    value = seconds / size
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def table(header: list[str], rows: Iterable[Iterable[Any]]) -> str:
    """Return a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def fill(page: Path, parts: Mapping[str, str]) -> None:
    """Replace what stands between each pair of ``<!-- name -->`` and ``<!-- /name -->``."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        before, _, after = re.split(f"<!-- /?{name} -->", text)
        text = f"{before}<!-- {name} -->\n{part.strip()}\n<!-- /{name} -->{after}"
    write_whole(page, text)


def shrink(picture: Path | BinaryIO, target: Path) -> None:
    """Write a picture as a PNG with a small palette."""
    with replacing(target) as file:
        Image.open(picture).convert("RGB").quantize(128).save(file, "png", optimize=True)
