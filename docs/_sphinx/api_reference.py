"""Fits autodoc to our docstrings, links public names, and warns of a name that has no entry."""

import re
from importlib import import_module
from typing import Any

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.nodes import make_refnode

_LOG = logging.getLogger(__name__)


def _link(app: Sphinx, page: str, name: str, text: nodes.Element) -> nodes.reference | None:
    """Return a link to what a public package exports under this name, or else to such a class."""
    entries = app.env.domains.python_domain.objects
    exported = [f"{package}.{name}" for package in app.config.public_packages]
    classes = [k for k, v in entries.items() if v.objtype == "class" and k.endswith(f".{name}")]
    for full in exported + classes:
        if entry := entries.get(full):
            return make_refnode(app.builder, page, entry.docname, entry.node_id, text)
    return None


def _in_docstring(
    app: Sphinx, env: BuildEnvironment, node: pending_xref, text: nodes.Element
) -> nodes.reference | None:
    """Let a docstring name anything public without its package."""
    if node.get("refdomain") != "py":
        return None
    link = _link(app, node.get("refdoc", ""), node["reftarget"], text)
    # A type may be another library's, but a name between single backticks must be ours.
    if link is None and node.rawsource.startswith("`"):
        _LOG.warning(f"`{node['reftarget']}` is not in the API reference.", location=node)
    return link


def _in_overview(app: Sphinx, tree: nodes.document, page: str) -> None:
    """Link the names in the tables of ``api.md``. Under a class's heading, they are its own."""
    if page != "api":
        return
    heading = ""
    for node in list(tree.findall(lambda node: isinstance(node, nodes.title | nodes.literal))):
        name = node.astext()
        if isinstance(node, nodes.title):
            heading = name
        elif isinstance(node.parent.parent, nodes.entry):
            own = _link(app, page, f"{heading}.{name}", node.deepcopy())
            if link := own or _link(app, page, name, node.deepcopy()):
                node.replace_self(link)


def _plain_summary(
    app: Sphinx, kind: str, name: str, thing: Any, options: Any, lines: list[str]
) -> None:
    """Put a comment first, or Napoleon takes what stands before a colon for a property's type."""
    if kind == "property":
        lines[:0] = ["..", ""]


def _no_constructor(
    app: Sphinx, kind: str, name: str, thing: Any, *rest: Any
) -> tuple[str, None] | None:
    """Leave out the arguments of a result, which documents attributes and is not made by hand."""
    sections = re.findall(r"(\w+)\n *---", thing.__doc__ or "") if kind == "class" else []
    return ("", None) if "Attributes" in sections and "Parameters" not in sections else None


def _check_complete(app: Sphinx, env: BuildEnvironment) -> None:
    for package in app.config.public_packages:
        for name in import_module(package).__all__:
            if _link(app, "api", name, nodes.literal()) is None:
                _LOG.warning(f"{package}.{name} is public, but no page of docs/api/ has it.")


def setup(app: Sphinx) -> None:
    app.add_config_value("public_packages", [], "env")
    app.connect("autodoc-process-docstring", _plain_summary, priority=400)
    app.connect("autodoc-process-signature", _no_constructor)
    app.connect("missing-reference", _in_docstring)
    app.connect("doctree-resolved", _in_overview)
    app.connect("env-check-consistency", _check_complete)
