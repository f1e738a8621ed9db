"""Tables as Markdown and LaTeX. Whatever a name holds, it stays text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable

from ttt_pp.studies.summaries.summary import PaperTable

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "∞": r"$\infty$",
}
_ROWS_ON_A_PAGE, _HEADING_WIDTH = 30, 13


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(text: str) -> str:
    """Escape what Markdown would read as markup, a link, HTML or mathematics."""
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _one_line(text))


def latex_text(text: str) -> str:
    """Escape what LaTeX would read as a command, and keep hyphens from joining into dashes."""
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(c, c) for c in _one_line(text)))


def markdown(table: PaperTable) -> str:
    """Return a pipe table, and its caption below it."""
    shown = table.shown()
    lines = [[markdown_text(cell) for cell in row] for row in [shown.columns, *shown.to_numpy()]]
    lines.insert(1, ["---:" if numeric else "---" for numeric in table.numeric()])
    return (
        "".join(f"| {' | '.join(row)} |\n" for row in lines) + f"\n{markdown_text(table.caption)}\n"
    )


def _parts(table: PaperTable) -> tuple[str, list[str], list[str]]:
    """Return a table's alignments, the lines of its head, and those of its body."""
    shown, numeric = table.shown(), table.numeric()

    def line(cells: Iterable[str]) -> str:
        signed = (c.replace("-", "−") if n else c for c, n in zip(cells, numeric, strict=True))
        return " & ".join(map(latex_text, signed)) + r" \\"

    spec = "".join("r" if number else "l" for number in numeric)
    head = " & ".join(map(_heading, shown.columns, spec)) + r" \\"
    return spec, [r"\toprule", head, r"\midrule"], [*map(line, shown.to_numpy()), r"\bottomrule"]


def _heading(text: str, align: str) -> str:
    """Break a long heading into lines, so that it does not widen its column."""
    lines = textwrap.wrap(text, _HEADING_WIDTH, break_long_words=False)
    stacked = r"\\".join(map(latex_text, lines))
    return (
        rf"\begin{{tabular}}[b]{{@{{}}{align}@{{}}}}{stacked}\end{{tabular}}"
        if lines[1:]
        else stacked
    )


def latex_tabular(table: PaperTable) -> str:
    """Return a ``tabular`` alone, for a float and a caption of the author's own."""
    spec, head, body = _parts(table)
    return "\n".join([rf"\begin{{tabular}}{{{spec}}}", *head, *body, "\\end{tabular}%\n"])


def latex(table: PaperTable, label: str) -> str:
    """Return a ``table``, or a ``longtable`` if it would overrun a page. Both use booktabs."""
    caption = rf"\caption{{{latex_text(table.caption)}}}\label{{{label}}}"
    if len(table.frame) > _ROWS_ON_A_PAGE:
        spec, head, body = _parts(table)
        lines = [rf"\begin{{longtable}}{{{spec}}}", caption + r" \\", *head, r"\endfirsthead"]
        lines += [*head, r"\endhead", *body, r"\end{longtable}"]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering", caption]
        lines += [latex_tabular(table).rstrip(), r"\end{table}"]
    return "\n".join(lines) + "\n"


def latex_document(title: str, names: Iterable[str]) -> str:
    """Return a document that inputs each table's file."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[paperwidth=36cm,paperheight=24cm,margin=1.5cm]{geometry}",
        r"\usepackage{booktabs,longtable}",
        r"\setlength{\LTcapwidth}{\textwidth}",
        r"\begin{document}",
        rf"\section*{{{latex_text(title)}}}",
        *(rf"\input{{{name}}}\clearpage" for name in names),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
