"""Warns of any page or style sheet that would make a browser load something from the network."""

import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util import logging

# A link that a reader may follow loads nothing, so <a> is left alone.
_REMOTE = re.compile(
    r"""(?: <(?!a\s)\w+\s[^<>]*?\b(?:src|srcset|href|data|poster)= | url\( | @import\s* )
        ["']? ((?:https?:)?//[^\s"')>]+)""",
    re.VERBOSE,
)


def _check(app: Sphinx, error: Exception | None) -> None:
    site = Path(app.outdir)
    for file in [*site.rglob("*.html"), *site.rglob("*.css")]:
        for address in _REMOTE.findall(file.read_text(encoding="utf-8")):
            logging.getLogger(__name__).warning(
                f"{file.relative_to(site)} loads {address} from the network. Keep a copy in docs/."
            )


def setup(app: Sphinx) -> None:
    app.connect("build-finished", _check)
