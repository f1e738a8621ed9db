"""Tables as Markdown and LaTeX. Whatever a name holds, it stays text."""

from __future__ import annotations

import re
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
}
_ROWS_ON_A_PAGE = 30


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


def latex(table: PaperTable, label: str) -> str:
    """Return a ``table``, or a ``longtable`` if it would overrun a page. Both use booktabs."""
    shown, numeric = table.shown(), table.numeric()

    def line(cells: Iterable[str]) -> str:
        signed = (c.replace("-", "−") if n else c for c, n in zip(cells, numeric, strict=True))
        return " & ".join(map(latex_text, signed)) + r" \\"

    spec = "".join("r" if number else "l" for number in numeric)
    caption = rf"\caption{{{latex_text(table.caption)}}}\label{{tab:{label}}}"
    head = [r"\toprule", " & ".join(map(latex_text, shown.columns)) + r" \\", r"\midrule"]
    body = [*map(line, shown.to_numpy()), r"\bottomrule"]
    if len(shown) > _ROWS_ON_A_PAGE:
        lines = [rf"\begin{{longtable}}{{{spec}}}", caption + r" \\", *head, r"\endfirsthead"]
        lines += [*head, r"\endhead", *body, r"\end{longtable}"]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering", caption, rf"\begin{{tabular}}{{{spec}}}"]
        lines += [*head, *body, r"\end{tabular}", r"\end{table}"]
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
