"""From `study new` to a paper: figures at a journal's size, and macros that compile."""

import itertools
import re
import runpy
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ttt_pp import InvalidParameter, ReliabilityWarning
from ttt_pp.checks.calibration import METHODS
from ttt_pp.cli import main
from ttt_pp.report.style import series_of
from ttt_pp.studies import new_study, outputs, run_study
from ttt_pp.studies.fields import Fields
from ttt_pp.studies.figures.canvas import Canvas
from ttt_pp.studies.figures.dots import Panel, draw_dots
from ttt_pp.studies.figures.layout import Layout
from ttt_pp.studies.kinds import KINDS
from ttt_pp.studies.macros import macros, slugs
from ttt_pp.studies.numbers import in_prose
from ttt_pp.studies.reading import read_study
from ttt_pp.studies.summaries.summary import Column, PaperTable, Summary

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no pdflatex or pdftotext"
)
ODD = [r"\input{x}", "100% #1 & $y^~", "}{", "São Tomé", "a b", "a/b", "a-b", "张伟", "!", "x=-1"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_study_is_valid_and_replaces_nothing(kind, tmp_path):
    study = read_study(path := new_study(tmp_path / "my paper", kind=kind))
    assert (study.kind, study.name, list(study.files)) == (kind, "my-paper", ["veterans.txt"])
    path.write_text("mine")
    with pytest.raises(InvalidParameter, match="already there"):
        new_study(path.parent)
    assert path.read_text() == "mine"


def assert_legible(figure):
    """All text is on the figure, and no two neighbouring labels of a panel overlap."""
    box, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
    assert page.contains(*box.p0) and page.contains(*box.p1)
    # A row's name stands above the next panel's letter, so only titles of equal height can collide.
    titles = [ax._left_title for ax in figure.axes]
    groups = [
        list(same) for _, same in itertools.groupby(titles, lambda t: t.get_text().count("\n"))
    ]
    groups += [axis.get_ticklabels() for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
    for texts in groups:
        boxes = [(t.get_window_extent().padded(-1), t.get_text()) for t in texts if t.get_text()]
        assert [(a[1], b[1]) for a, b in itertools.pairwise(boxes) if a[0].overlaps(b[0])] == []


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_two_commands_give_a_report_with_legible_figures(kind, tmp_path, capsys, monkeypatch):
    def write(*arguments):
        assert_legible((picture := original(*arguments)).figure)
        return picture

    original = outputs._write_figure
    monkeypatch.setattr(outputs, "_write_figure", write)
    with pytest.raises(SystemExit, match="0"):
        main(["study", "new", str(tmp_path), "--kind", kind])
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().replace('width = "two-column"', 'width = "one-column"'))
    with pytest.raises(SystemExit, match="0"):
        main([*shlex.split(capsys.readouterr().out)[1:], "--workers=1", "--profile=quick"])
    assert "<img" in (tmp_path / "results" / "report.html").read_text("utf-8")


def test_a_figure_has_the_width_font_and_dpi_that_were_chosen(study_of, tmp_path):
    study = study_of("""
        kind = "comparison"
        figures = { width = "9in", widths.evidence = "76.2mm", font = "serif", dpi = 120 }
        histories = [{ file = "games.csv" }]
    """)
    figures = run_study(study, tmp_path / "out").folder / "figures"
    with Image.open(figures / "evidence.png") as image:
        assert image.width == 360
    pdf = (figures / "evidence.pdf").read_bytes()
    assert re.search(rb"MediaBox \[ 0 0 216 ", pdf) and b"STIXGeneral" in pdf
    assert b"/Type3" not in pdf


def test_a_missing_font_is_named():
    layout = Layout.of(Fields({"font": "No Such Font"}))
    with (
        pytest.warns(ReliabilityWarning, match="'No Such Font' is not installed"),
        layout.applied(),
    ):
        pass


def test_methods_differ_in_marker_and_dashes_as_well_as_colour():
    looks = [series_of(method) for method in {*METHODS, "auto"}]
    assert [len(set(part)) for part in zip(*looks, strict=True)] == [len(looks)] * 3
    looks = [series_of(method) for method in ("filter", "smoother", "elo")]
    assert [len(set(part)) for part in zip(*looks, strict=True)] == [3] * 3


def test_panels_are_lettered_and_equal_series_do_not_hide_each_other():
    rows = [f"{name}, and then a name that goes on and on" for name in ODD[:3]]
    points = pd.DataFrame(itertools.product(rows, ["joint", "filter"]), columns=["row", "method"])
    panel = Panel("$x$", "Nats", points.assign(x=[0, 0, 2, 2, 5300, 5300], x_se=40.0), "x")
    with Layout.of(Fields({})).applied():
        draw_dots(canvas := Canvas(85 / 25.4, 9), [panel, panel])
        canvas.finish()
        canvas.figure.draw_without_rendering()
        assert_legible(canvas.figure)
    assert [ax.get_title("left") for ax in canvas.figure.axes] == [r"(a) \$x\$", r"(b) \$x\$"]
    ax = canvas.figure.axes[0]
    joint, causal = (ax.transData.transform(line.get_xydata()) for line in ax.lines[1:])
    diameter = ax.lines[1].get_markersize() * canvas.figure.dpi / 72
    assert np.linalg.norm(joint - causal, axis=1).min() > diameter
    assert ax.get_xscale() == "linear"


@pytest.mark.long
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=4))
def test_ticks_reach_the_data(values):
    canvas = Canvas(3, 9)
    canvas.span_x(ax := canvas.figure.subplots(), values)
    ticks, (low, high) = ax.get_xticks(), ax.get_xlim()
    assert low <= min(values) and max(values) <= high
    reach = 0.04 * np.ptp(ticks)
    assert ticks[0] - reach <= min(values) and max(values) <= ticks[-1] + reach


@pytest.mark.parametrize(
    ("value", "error", "style", "text"),
    [
        (-1234.56, 41.0, ",.1f", "-1,235 ± 41"),
        (0.53441, 0.00093, ".3f", "0.5344 ± 0.0009"),
        (91.63, 1.649, "+z.1f", "91.6 ± 1.6"),
        (0.78431, 0.0031, ".1%", "78.4% ± 0.3%"),
        (-0.001, 0.5, "+z.1f", "0.0 ± 0.5"),
        (4471.2, None, ".3g", "4,470"),
        (0.031, np.nan, ".3g", "0.031"),
        (np.inf, None, ".3g", "∞"),
    ],
)
def test_a_number_ends_where_its_error_begins(value, error, style, text):
    assert in_prose(value, error, style) == text


@settings(max_examples=50, derandomize=True)
@given(st.lists(st.text(max_size=4) | st.sampled_from(ODD), unique=True))
def test_names_keep_apart_in_characters_that_tex_takes(names):
    found = slugs(names).values()
    assert len(set(found)) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_.=+-]+", one) for one in found)


def typeset(folder, body, *inputs):
    """Return a document's text, or the log if it does not compile."""
    preamble = "".join(rf"\input{{{name}}}" for name in inputs)
    document = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(document, encoding="utf-8")
    options = {"cwd": folder, "capture_output": True, "text": True, "errors": "replace"}
    run = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], input="", **options)
    if not run.returncode:
        run = subprocess.run(["pdftotext", "paper.pdf", "-"], **options)
    return "".join(run.stdout.split())


@needs_latex
@pytest.mark.long
def test_the_macros_of_two_studies_compile_and_a_wrong_name_does_not(tmp_path):
    frame = pd.DataFrame({"model": ODD, "name": ODD, "x": -1234.5 - np.arange(10), "x_se": 0.4})
    columns = {"name": Column(""), "x": Column("", ".1f"), "tiny": Column("", ".3g")}
    table = PaperTable.of(frame.assign(tiny=2e-7), ["model"], "100%", columns)
    for study in ("one", "two"):
        text = macros(study, Summary([], {"t": table}, {}, {"n": 1000}), {"model": ODD})
        (tmp_path / f"{study}.tex").write_text(text, encoding="utf-8")
    names = slugs(ODD)
    body = " ".join(rf"\finding{{two/t/{name}/x}}" for name in names.values())
    body += " ".join(rf"\finding{{one/t/{names[name]}/name}}" for name in ODD if name != "张伟")
    forms = "".join(rf"(\finding{f}{{one/t/Sao-Tome/x}})" for f in ("value", "error", "size"))
    body += (
        rf"\section{{\MakeUppercase{{\finding{{one/n}}}}}} ${forms}$ \finding{{one/t/x=-1/tiny}}"
    )
    text = typeset(tmp_path, body, "one", "two")
    assert all(f"−1,{234.5 + place}±0.4" in text for place in range(10))
    assert "100%#1&$y" in text and "1,000(−1,237.5)(0.4)(1,237.5±0.4)2×10−7" in text
    assert "Thereisnofindingone/nope" in typeset(tmp_path, r"\finding{one/nope}", "one")
    assert "nostandarderrorofone/n" in typeset(tmp_path, r"\findingerror{one/n}", "one")
    assert "definedtwice" in typeset(tmp_path, "x", "one", "one")


def test_the_macros_have_the_findings_numbers_and_keep_their_names_as_a_study_grows(
    study_of, tmp_path, no_figures
):
    def run(models):
        text = "tables.evidence = ['loo', 'behind']\n"
        text += f"name = 'g'\nkind = 'comparison'\nmodels = [{models}]\n"
        result = run_study(
            study_of(text + "[[histories]]\nfile = 'games.csv'"), tmp_path / "out", workers=1
        )
        lines = (result.folder / "macros.tex").read_text("utf-8")
        return result, dict(
            re.findall(r"DeclareFinding\{g/(.*?)\}\{\\ensuremath\{\{(.*?)\}\}\}", lines)
        )

    _, before = run("{ name = 'wide' }")
    result, after = run("{ name = 'wide' }, { name = 'narrow', sigma = 1 }")
    assert before.keys() < after.keys()
    gap = after["evidence/games.csv/narrow/joint/integrated_behind"].replace(r"\pm", "±")
    assert "±" in gap and f"narrow by {gap}." in result.findings[0]
    counts = [after[f"histories/games.csv/{name}"] for name in ("events", "competitors", "skills")]
    assert counts == ["9", "4", "12"]
    head = (result.folder / "tables" / "evidence.md").read_text("utf-8").splitlines()[0]
    assert head == "| Model | Leave-one-out | Log evidence: behind |"
    assert r"\label{tab:g:evidence}" in (result.folder / "tables" / "evidence.tex").read_text()


def test_a_year_to_test_from_has_no_comma(study_of, tmp_path, no_figures):
    (tmp_path / "years.csv").write_text("time,winner,loser\n2018,a,b\n2019,a,b\n2020,b,a\n")
    study = study_of(
        "kind = 'forecast'\noptions.test_from = 2020\nhistories = [{file='years.csv'}]"
    )
    macros = run_study(study, tmp_path / "out", workers=1).folder / "macros.tex"
    assert "{study/options/test_from}{2020}" in macros.read_text()


def test_a_new_study_reads_a_side_file_that_starts_with_a_byte_order_mark(tmp_path):
    new_study(tmp_path)
    (tmp_path / "veterans.txt").write_text("p1\np2\n", encoding="utf-8-sig", newline="\r\n")
    assert runpy.run_path(str(tmp_path / "my_drifts.py"))["VETERANS"] == ["p1", "p2"]
