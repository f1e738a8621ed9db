"""Turns TeX into MathML while building, so that a page needs no script or font to show it."""

from docutils import nodes
from math_core import LatexError, LatexToMathML
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

_CONVERTER = LatexToMathML(annotation=True, fancy_error=False)


def _write(page: HTML5Translator, node: nodes.Element) -> None:
    is_block = isinstance(node, nodes.math_block)
    try:
        mathml = _CONVERTER.convert_with_local_state(node.astext(), displaystyle=is_block)
    except LatexError as error:
        logging.getLogger(__name__).warning(f"Bad equation: {error}", location=node)
    else:
        page.body.append(f'<div class="equation">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (_write, None), (_write, None))
    app.config.html_math_renderer = "mathml"
