"""Names in a script that DejaVu Sans lacks. The machine's own fonts are hidden."""

import io
import warnings

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

import ttt_pp as ttt
from ttt_pp import report
from ttt_pp.cli import main
from ttt_pp.report.pages import new_figure

pytestmark = pytest.mark.filterwarnings("error:Glyph|No installed font")

PLOTS = {
    "curves": report.plot_learning_curves,
    "leaderboard": report.plot_leaderboard,
    "densities": lambda fit, ax: report.plot_densities({"mine": fit}, "张", "伟", ax=ax),
    "calibration": lambda fit, ax: report.plot_calibration([0.5], [1], label="张伟", ax=ax),
}


@pytest.fixture(autouse=True)
def install(monkeypatch, tmp_path):
    """Return a function that installs a font after matplotlib has made its list of them."""
    manager, files = font_manager.fontManager, []
    own = [font for font in manager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(manager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)

    def font(family, character):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        pen.lineTo((400, 800))
        pen.lineTo((800, 0))
        pen.closePath()
        builder = FontBuilder(1000)
        builder.setupGlyphOrder([".notdef", "mark"])
        builder.setupCharacterMap({ord(character): "mark"})
        builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "mark": pen.glyph()})
        builder.setupHorizontalMetrics(dict.fromkeys([".notdef", "mark"], (1000, 0)))
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
        builder.setupOS2()
        builder.setupPost()
        files.append(str(tmp_path / f"{family}.ttf"))
        builder.save(files[-1])

    (tmp_path / "broken.ttf").write_text("no font")
    files.append(str(tmp_path / "broken.ttf"))
    return font


@pytest.fixture(scope="module")
def fit():
    history = ttt.History()
    history.record_winner("张", "伟", 0)
    return history.converge()


@pytest.mark.parametrize("plot", PLOTS)
def test_each_character_is_drawn_by_a_font_that_has_it(install, fit, plot):
    install("First", "张")
    install("Second", "伟")
    picture = io.StringIO()
    PLOTS[plot](fit, ax=new_figure().subplots()).figure.savefig(picture, format="svg")
    assert 'href="#First-' in picture.getvalue() and 'href="#Second-' in picture.getvalue()


@pytest.mark.parametrize("plot", PLOTS)
def test_a_plot_warns_once_of_what_no_font_has(install, fit, plot):
    install("First", "张")
    with pytest.warns(UserWarning, match="No installed font has '伟', so") as caught:
        ax = PLOTS[plot](fit, ax=new_figure().subplots())
    assert sum("font" in str(warning.message) for warning in caught) == 1
    if matplotlib.__version_info__ >= (3, 11):
        ax.figure.savefig(io.BytesIO())


def test_a_page_needs_no_font(fit, tmp_path):
    report.write_ratings_report(fit, tmp_path / "page.html")


def test_the_command_says_so_in_one_line(tmp_path, capsys):
    file = tmp_path / "games.csv"
    file.write_text("t,winner,loser\n1,张,伟\n", "utf-8")
    with warnings.catch_warnings(action="always"), pytest.raises(SystemExit):
        main(["rate", str(file), "--plot", str(tmp_path / "plot.png")])
    (line,) = (line for line in capsys.readouterr().err.splitlines() if "font" in line)
    assert line.startswith("Warning: No installed font has '伟', '张'")
