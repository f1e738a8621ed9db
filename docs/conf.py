"""The manual as a site: ``sphinx-build -W docs build/site``. Any warning then fails the build."""

import sys
from pathlib import Path

import ttt_pp

sys.path.insert(0, str(Path(__file__).parent / "_sphinx"))

project = "ttt-pp"
version = release = ttt_pp.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "api_reference",
    "equations",
    "offline",
    "page_links",
]

# Only Markdown that a repository's browser shows too: $...$, a ```math fence, and its anchors.
myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_digits = myst_dmath_allow_space = False
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes_action = "D"  # dashes, but straight quotes

_SUBPACKAGES = ["likelihoods", "report", "checks", "selection", "studies", "ladder", "mcmc"]
public_packages = ["ttt_pp", *(f"ttt_pp.{name}" for name in _SUBPACKAGES)]
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_google_docstring = False
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"ttt-pp {version}"
html_static_path = ["_sphinx/manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = html_domain_indices = False
