"""The worked paper: it types no number, compiles as committed, and rebuilds from other data."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAPER = Path(__file__).parents[2] / "validation" / "paper"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

_NAMES = r"Formula[~ ]1\b|F1DB|CC0|CC BY(-NC-SA)?[~ ]4\.0"
_NO_PROSE = (
    r"(?<!\\)%[^\n]*|\\(finding[a-z]*|cite[pt]|ref|label|input|includegraphics|url)\{[^}]*\}"
    r"|\\begin\{(?P<block>equation|thebibliography)\}.*?\\end\{(?P=block)\}"
    r"|\\begin\{minipage\}\{[^}]*\}"
)
# Counts up to four are of the paper's own parts, such as its three questions.
_NUMBERS = (
    r"\d+|\b(?:five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|thirty|forty|fifty|sixty"
    r"|seventy|eighty|ninety|dozen|hundred|thousand|million|twice|half|quarter|tenth)s?\b"
)


def typed_numbers(source):
    body = source.split(r"\begin{document}")[1]
    prose = re.sub(f"{_NO_PROSE}|{_NAMES}", "", body, flags=re.DOTALL)
    return re.findall(_NUMBERS, prose, flags=re.IGNORECASE)


def test_the_prose_types_no_number():
    assert typed_numbers((PAPER / "paper.tex").read_text(encoding="utf-8")) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (r"By 31\% or $2$ nats, twice in Formula~1", ["31", "2", "twice"]),
        (r"A 5\% gain on ten % 7", ["5", "ten"]),
        (r"\finding{a/Formula-1/b} \citep{minka2001}", []),
    ],
)
def test_a_typed_number_is_found(text, found):
    assert typed_numbers(r"\begin{document}" + text) == found


@needs_latex
def test_it_compiles_without_the_data(tmp_path):
    copy = shutil.copytree(PAPER, tmp_path / "paper")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=copy, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
    assert "Overfull" not in run.stdout


@needs_latex
@pytest.mark.long
def test_it_rebuilds_from_simulated_data(tmp_path):
    made = shutil.ignore_patterns("generated", "paper.pdf", "paper.aux", "paper.log")
    copy = shutil.copytree(PAPER, tmp_path / "paper", ignore=made)
    for script, *arguments in (
        ["simulate.py", tmp_path / "data"],
        ["build.py", "--data", tmp_path / "data", "--out", tmp_path / "runs", "--workers", "1"],
    ):
        subprocess.run([sys.executable, copy / script, *arguments], check=True)
    assert (copy / "paper.pdf").read_bytes().startswith(b"%PDF")
    assert "undefined" not in (copy / "paper.log").read_text(errors="replace")
    macros = (copy / "generated" / "careers" / "macros.tex").read_text()
    assert r"{careers/histories/tour/events}{\ensuremath{{350}}}" in macros
