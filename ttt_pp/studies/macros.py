r"""Every cell of every table as a LaTeX macro: ``\finding{study/table/row/column}``."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from ttt_pp.studies.inputs import digest
from ttt_pp.studies.numbers import for_prose, is_error, number, with_error
from ttt_pp.studies.summaries.summary import Summary
from ttt_pp.studies.typeset import latex_text

# Plain TeX, so that it needs no package, and expandable, so that it works in headings and captions.
_PREAMBLE = r"""% Written by ttt-pp. \input it in the preamble, beside those of any other studies.
%   \finding{NAME}       the number with its standard error, or a text
%   \findingvalue{NAME}  the number alone
%   \findingerror{NAME}  its standard error
%   \findingsize{NAME}   the number without its sign, with its standard error
% The lines below give each NAME, and then those four.
\ifdefined\DeclareFinding\else
\newcommand\DeclareFinding[5]{\ifcsname finding:\detokenize{#1}\endcsname
  \PackageError{ttt-pp}{The finding \detokenize{#1} is defined twice}{Give each study a name.}\fi
  \expandafter\def\csname finding:\detokenize{#1}\endcsname##1{##1{#1}{#2}{#3}{#4}{#5}}}
\protected\def\FindingFault#1#2{\PackageError{ttt-pp}{#2 \detokenize{#1}}{See macros.tex.}??}
\newcommand\FindingPart[2]{\ifcsname finding:\detokenize{#1}\endcsname
  \csname finding:\detokenize{#1}\endcsname#2\else\FindingFault{#1}{There is no finding}\fi}
\newcommand\FindingWhole[5]{#2}
\newcommand\FindingValue[5]{\if\relax\detokenize{#3}\relax#2\else#3\fi}
\newcommand\FindingError[5]{\if\relax\detokenize{#4}\relax
  \FindingFault{#1}{There is no standard error of}\else#4\fi}
\newcommand\FindingSize[5]{\if\relax\detokenize{#5}\relax#2\else#5\fi}
\newcommand\finding[1]{\FindingPart{#1}\FindingWhole}
\newcommand\findingvalue[1]{\FindingPart{#1}\FindingValue}
\newcommand\findingerror[1]{\FindingPart{#1}\FindingError}
\newcommand\findingsize[1]{\FindingPart{#1}\FindingSize}
\fi
"""
_MATH = {",": "{,}", "%": r"\%", "±": r"\pm", "∞": r"\infty"}


def slug(name: object) -> str:
    """Return a name in characters that mean nothing to TeX. Other scripts become code points."""
    letters = (c for c in unicodedata.normalize("NFKD", str(name)) if not unicodedata.combining(c))
    text = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in letters)
    return "-".join(re.findall(r"[A-Za-z0-9_.=+-]+", text)) or digest(str(name))[:6]


def slugs(names: Iterable[Any]) -> dict[Any, str]:
    """Return each name's slug. Names that would share one all get a suffix, so none is mistaken."""
    found = {name: slug(name) for name in dict.fromkeys(names)}
    uses = Counter(found.values())
    return {name: s if uses[s] == 1 else f"{s}-{digest(name)[:4]}" for name, s in found.items()}


def macros(study: str, summary: Summary, names: Mapping[str, Iterable[Any]]) -> str:
    """Return a file of macros. ``names`` has all the study's values of some naming columns."""
    known = {key: slugs(values) for key, values in names.items()}
    known["other"] = known["model"]
    lines = [
        r"\DeclareFinding{" + "}{".join([f"{study}/{path}", *_forms(value, error, style)]) + "}"
        for path, value, error, style in _entries(summary, known)
    ]
    return _PREAMBLE + "\n".join(lines) + "\n"


def _entries(
    summary: Summary, known: Mapping[str, Mapping[Any, str]]
) -> Iterator[tuple[str, Any, float | None, str]]:
    """Yield each path, value, standard error and format."""
    for name, value in summary.numbers.items():
        yield (
            name,
            value,
            None,
            "" if isinstance(value, str) else ",d" if isinstance(value, int) else ".6g",
        )
    for name, drawing in summary.figures.items():
        yield f"figures/{name}/caption", drawing.caption, None, ""
    for name, table in summary.tables.items():
        yield f"{name}/caption", table.caption, None, ""
        parts = {key: known.get(key) or slugs(table.frame[key]) for key in table.keys}
        columns = {**table.unshown, **table.columns} if table.keys else {}
        for row in table.frame.to_dict("records"):
            path = "/".join([name, *(parts[key][row[key]] for key in table.keys)])
            for column, (_, style) in columns.items():
                if column not in table.keys and not pd.isna(row[column]):
                    yield f"{path}/{slug(column)}", row[column], row.get(f"{column}_se"), style


def _forms(value: Any, error: float | None, style: str) -> list[str]:
    """Return the whole, the value, the error and the size. Those equal to the whole are empty."""
    if not style:
        return [latex_text(str(value)), "", "", ""]
    style = for_prose(style, error)
    whole, size = (with_error(one, error, style) for one in (value, abs(value)))
    alone, noise = number(value, style), number(error or 0, style) if is_error(error) else ""
    forms = [whole, alone * (alone != whole), noise, size * (size != whole)]
    return [_math(form) if form else "" for form in forms]


def _math(text: str) -> str:
    text = "".join(_MATH.get(character, character) for character in text)
    text = re.sub(r"e([+-]\d+)", lambda found: rf"\times10^{{{int(found[1])}}}", text)
    # The inner braces keep a line from breaking before the error.
    return r"\ensuremath{{" + text + "}}"
