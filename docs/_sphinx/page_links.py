"""Lets the pages stay plain Markdown, with no directive in them.

The site's navigation is read from ``index.md``: each heading there, with the pages that its table
lists first in a row. A page that no table lists gets Sphinx's warning.
"""

import re
from pathlib import Path

from sphinx.application import Sphinx

_LISTED = re.compile(r"^\| \[([^]]+)\]\(([\w/]+)\.md\)", re.MULTILINE)
_OUTSIDE = re.compile(r"(?<!!)\[([^]]+)\]\(\.\./([^)#]+)[^)]*\)")


def _tree(options: str, pages: list[str]) -> str:
    return "\n".join(["", "```{toctree}", ":hidden:", options, "", *pages, "```", ""])


def _navigation(app: Sphinx, page: str, source: list[str]) -> None:
    if page == "api":
        source[0] += _tree(":glob:", ["api/history", "api/posterior", "api/*"])
    elif page == "index":
        for section in re.split("^## ", source[0], flags=re.MULTILINE)[1:]:
            if pages := [f"{title} <{name}>" for title, name in _LISTED.findall(section)]:
                source[0] += _tree(f":caption: {section.splitlines()[0]}", pages)


def _outside(app: Sphinx, page: str, source: list[str]) -> None:
    """Give the path of a folder or a page outside ``docs/``. Sphinx copies any other file."""

    def replaced(link: re.Match[str]) -> str:
        target = Path(app.srcdir).parent / link[2]
        if target.is_dir() or (target.is_file() and target.suffix == ".md"):
            path = f"`{link[2]}`"
            return path if link[1].strip("`") == link[2] else f"{link[1]} ({path})"
        return link[0]

    source[0] = _OUTSIDE.sub(replaced, source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", _navigation)
    app.connect("source-read", _outside)
