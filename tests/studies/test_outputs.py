import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp.studies import run_study, typeset
from ttt_pp.studies.histories import subject_of
from ttt_pp.studies.reading import read_study
from ttt_pp.studies.summaries.summary import Column, PaperTable

OWN = Path(__file__).parents[2] / "validation" / "studies"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def compile_latex(folder):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout


def test_the_tidy_data_holds_the_fits_of_the_users_file_and_drift(accuracy, monkeypatch):
    monkeypatch.syspath_prepend(accuracy.folder.parent)
    drift = __import__("my_drifts").Mine(0.3)
    fit = ttt.read_history(accuracy.folder.parent / "games.csv", sigma=2, drift=drift).converge()
    skills = pd.read_parquet(accuracy.folder / "data" / "skills.parquet")
    rows = skills[(skills["history"] == "games.csv") & (skills["method"] == "factorized")]
    assert list(rows["mu"]) == list(fit.to_frame()["mu"])
    assert list(rows["competitor"]) == list(fit.to_frame()["competitor"])
    assert "'=z" in (accuracy.folder / "data" / "skills.csv").read_text("utf-8")


def test_the_summaries_follow_from_the_tidy_data(accuracy):
    keys = ["history", "method"]
    skills = accuracy.data["skills"].query("method != 'nuts'")
    errors = skills["mean_error"].abs().groupby([skills[key] for key in keys]).max()
    shown = accuracy.tables["accuracy"].set_index(keys)["max_mean_error"]
    assert shown.to_dict() == errors.to_dict()
    for row in accuracy.tables["worst_skills"].itertuples():
        assert max(abs(row.mean_error), abs(row.sigma_ratio - 1)) >= errors[row.history, row.method]


@pytest.mark.usefixtures("no_figures")
def test_the_findings_say_where_a_method_fails(study_of, tmp_path):
    # With many games, factorized EP's sigmas leave out the level that all skills share.
    study = study_of(
        "[[histories]]\nsimulate = { competitors = 3, games = 20, outcome = 'scores' }"
    )
    _, factorized, joint = run_study(study, tmp_path / "out").findings
    assert "Its sigmas fail everywhere" in factorized
    assert "Its sigmas fail" not in joint


def test_every_output_is_written_and_names_stay_text(accuracy):
    folder = accuracy.folder
    assert {path.name for path in folder.glob("figures/*")} == {
        f"{name}.{suffix}"
        for name in ("accuracy", "factors_1", "skills")
        for suffix in ("pdf", "png")
    }
    page = (folder / "report.html").read_text("utf-8")
    assert "&lt;b&gt;Accuracy" in page and "A_&amp;_B%" in page and "://" not in page
    assert r"\*league\*" in (folder / "tables" / "accuracy.md").read_text("utf-8")
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    assert len(manifest["definition"]["data"]["games.csv"]) == 64
    assert "pymc" in manifest["runs"][0]["environments"][0]["versions"]
    assert str(folder.parent) not in json.dumps(manifest)


def test_no_output_is_overwritten_in_place(small, tmp_path):
    """A second link to each earlier file shows any write that a failure could have cut short."""
    out = run_study(small, tmp_path / "out", workers=1).folder
    outputs = [path for path in out.glob("*/*") if path.parent.name != "study"]
    assert {path.suffix for path in outputs} >= {".json", ".csv", ".md", ".tex", ".png", ".pdf"}
    links = {path: tmp_path / f"link{number}" for number, path in enumerate(outputs)}
    for path, link in links.items():
        path.write_bytes(b"earlier")
        link.hardlink_to(path)
    run_study(small, out, workers=1)
    assert [path for path, link in links.items() if link.read_bytes() != b"earlier"] == []
    assert all(path.read_bytes() != b"earlier" for path in outputs)


def test_a_failed_write_is_named_and_leaves_the_folder_as_it_was(small, tmp_path):
    resource = pytest.importorskip("resource")
    out = run_study(small, tmp_path / "out", workers=1).folder
    before = {path: path.is_file() and path.read_bytes() for path in out.rglob("*")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for name in ("manifest.json", "figures/evidence.png"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[out / name]) - 1, limits[1]))
        try:
            with pytest.raises(OSError, match=f"too large.*{name}"):
                run_study(small, out, workers=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert {path: path.is_file() and path.read_bytes() for path in out.rglob("*")} == before


@needs_latex
def test_the_latex_tables_compile(accuracy, tmp_path):
    folder = shutil.copytree(accuracy.folder / "tables", tmp_path / "tables")
    assert r"A\_\&\_B\%" in (folder / "worst_skills.tex").read_text("utf-8")
    compile_latex(folder)


@needs_latex
@pytest.mark.parametrize("repeats", [1, 4])
def test_any_name_compiles_in_a_short_and_a_long_table(tmp_path, repeats):
    names = [r"\input{x}", "[1]", "*a", "a\nb", "#~^<>|`$", "}{", "São Tomé", "a--b"] * repeats
    frame = pd.DataFrame({"name": names, "x": -1.5, "x_se": 0.25})
    table = PaperTable(frame, "100% of #1", {"name": Column("a_b"), "x": Column("x", ".2f")})
    (tmp_path / "one.tex").write_text(text := typeset.latex(table, "one"), encoding="utf-8")
    assert r"$-$1.50 $\pm$ 0.25" in text and ("longtable" in text) == (repeats > 1)
    (tmp_path / "all.tex").write_text(typeset.latex_document("&", ["one"]), encoding="utf-8")
    compile_latex(tmp_path)


def test_markdown_keeps_names_as_text():
    assert (
        typeset.markdown_text("a|b <i> [x](y) _z_ p_draw\n") == r"a\|b \<i\> \[x\](y) \_z\_ p_draw "
    )


def test_a_sampler_that_fails_its_gate_is_counted_and_judges_nothing(study_of, tmp_path):
    study = study_of("options = { draws = 20 }\n[[histories]]\nscenario = 'cycle'")
    result = run_study(study, tmp_path / "out")
    assert result.counts == {"done": 0, "inconclusive": 1, "failed": 0}
    assert "accuracy" not in result.tables
    assert "ESS" in result.data["tasks"]["message"][0]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("test_from", [30, 58])
def test_a_forecast_study_is_the_backtest(study_of, tmp_path, test_from):
    rng = np.random.default_rng(0)
    rows = [(day, *rng.choice(list("abcde"), 2, False)) for day in range(60) for _ in range(3)]
    pd.DataFrame(rows, columns=["time", "winner", "loser"]).to_csv(tmp_path / "f.csv", index=False)
    text = f"kind = 'forecast'\n[options]\ntest_from = {test_from}\n[[histories]]\nfile = 'f.csv'"
    result = run_study(study_of(text), tmp_path / "out")
    expected = ttt.backtest(ttt.read_history(tmp_path / "f.csv"), [], test_from=test_from).scores
    scores = result.tables["scores"].set_index("method")
    assert scores["log_loss"].to_numpy() == pytest.approx(expected["log_loss"].to_numpy())
    assert scores["gain_se"]["filter"] == pytest.approx(expected["gain_se"]["model"])
    assert ("forecasts" in result.tables) == (test_from == 58)


@pytest.mark.usefixtures("no_figures")
def test_a_comparison_rules_out_the_wrong_drift(study_of, tmp_path):
    study = study_of("""
        kind = "comparison"
        replicates = 3
        models = [{ name = "still", gamma = 0 }, { name = "walk", gamma = 1 }]
        [[histories]]
        truth = "walk"
        simulate = { competitors = 6, games = 30, periods = 30, outcome = "scores" }
    """)
    table = run_study(study, tmp_path / "out", workers=1).tables["evidence"].set_index("model")
    assert table[["best", "beaten"]].to_numpy().tolist() == [[0, 1], [1, 0]]


@pytest.mark.usefixtures("no_figures")
def test_a_comparison_measures_tuned_evidence_against_the_named_truth(study_of, tmp_path):
    study = study_of("""
        kind = "comparison"
        replicates = 3
        options = { scores = [], level = false }
        models = [{ name = "true", gamma = 1 }, { name = "tuned", gamma = 1, tune = ["gamma"] }]
        [[histories]]
        truth = "true"
        simulate = { competitors = 4, games = 10, periods = 10, outcome = "scores" }
    """)
    result = run_study(study, tmp_path / "out", workers=1)
    evidence = result.data["evidence"].pivot(index="replicate", columns="model")["log_evidence"]
    gaps = evidence["true"] - evidence["tuned"]
    # On the same history, twice the gain of tuning one parameter is chi-squared: 11 is its 99.9%.
    assert gaps.between(-11 / 2, 0).all()
    row = result.tables["evidence"].set_index("model").loc["tuned"]
    assert (row["behind"], row["behind_se"]) == pytest.approx((gaps.mean(), gaps.std() / 3**0.5))


@pytest.mark.usefixtures("no_figures")
def test_among_scores_only_the_events_between_those_named(study_of, tmp_path):
    study = study_of("""
        kind = "forecast"
        options = { test_from = 2, among = ["A_&_B%", "=z"] }
        histories = [{ file = "games.csv" }]
    """)
    assert list(run_study(study, tmp_path / "out").tables["scores"]["count"]) == [1, 1]


def test_a_league_is_as_lopsided_and_as_irregular_as_asked(study_of):
    league = "competitors = 400, games = 2, periods = 400, lopsidedness = 3, irregularity = 0.5"
    text = f"[[histories]]\nsimulate = {{ {league} }}\nmodel = {{ sigma = 1, gamma = 0 }}"
    history, truth = subject_of(read_study(study_of(text)).tasks[0])
    gaps = np.diff(np.unique([event.time for event in history.events()]))
    # The sd of 300 or more normal draws has a relative standard error of 4% at most.
    assert (truth.std(), np.log(gaps).std()) == pytest.approx((3, 0.5), rel=0.16)


@pytest.mark.long
@pytest.mark.parametrize("name", ["atlas", "calibration", "drifts"])
def test_the_quick_profile_of_the_projects_study(name, tmp_path):
    assert len(read_study(OWN / f"{name}.toml").tasks) >= 400
    result = run_study(OWN / f"{name}.toml", tmp_path, profile="quick", workers=1)
    assert result.counts["failed"] == 0
    assert any(tmp_path.glob("figures/*.pdf"))
