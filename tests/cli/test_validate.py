import json
from pathlib import Path

import pytest

from ttt_pp.checks import scenarios, sense
from ttt_pp.cli import main
from ttt_pp.mcmc import MAX_NUTS_SIZE

FIXTURE = Path(__file__).with_name("validation-v1.json")
NAMES = ["<b>Ann</b>", "$x^$", "_cy"]


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["validate", *map(str, arguments)])
    return stop.value.code


def write_games(path, count):
    rows = [f"{t},{NAMES[t % 3]},{NAMES[(t + 1) % 3]}" for t in range(count)]
    path.write_text("\n".join(["time,winner,loser", *rows]))
    return path


def known_part(new, old):
    """Return a shape without the names that have been added since an older one."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: known_part(item, old[name]) for name, item in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list):
        return [known_part(*pair) for pair in zip(new, old, strict=True)]
    return new


def shape(value):
    """Return a document's names and types, without its values."""
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    if isinstance(value, list):
        return [shape(item) for item in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__


@pytest.mark.long
def test_scenarios_give_a_verdict_a_page_and_results_in_the_stored_format(tmp_path, capsys):
    assert run("--scenario", "one_game", "--scenario", "rivalry", "--out", tmp_path) == 0
    printed = capsys.readouterr()
    assert "Trust joint EP, importance sampling or corrected EP" in printed.out
    assert "[2/2] rivalry" in printed.err
    results, stored = (
        json.loads(path.read_text("utf-8")) for path in (tmp_path / "results.json", FIXTURE)
    )
    assert (results["format"], results["version"]) == (stored["format"], stored["version"])
    assert known_part(shape(results), shape(stored)) == shape(stored)
    verdicts = {
        (row["method"], row["reference"], row["aspect"]): row
        for row in results["checks"][1]["verdicts"]
    }
    assert verdicts["factorized", "nuts", "sigmas"]["verdict"] == "disagree"
    assert verdicts["factorized", "exact", "sigmas"]["worst"] == pytest.approx(0.10, abs=0.005)
    assert verdicts["nuts", "exact", "sigmas"]["verdict"] == "agree"
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.index(results["headline"]) < page.index("<table")
    assert "://" not in page


@pytest.mark.long
def test_a_slice_of_a_file_is_checked_and_names_stay_text(tmp_path, capsys):
    file = write_games(tmp_path / "games.csv", 60)
    assert run(file, "--until", 8, "--sigma", 2, "--seed", 7, "--json", "--out", tmp_path) == 0
    results = json.loads(capsys.readouterr().out)
    assert results == json.loads((tmp_path / "results.json").read_text("utf-8"))
    (check,) = results["checks"]
    assert (check["events"], check["random_seed"], check["model"]["sigma"]) == (9, 7, 2)
    assert check["conclusive"]
    assert {row["competitor"] for row in check["skills"]} == set(NAMES)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;Ann" in page and "<b>" not in page


@pytest.mark.long
def test_a_file_of_one_event_says_so(tmp_path):
    file = write_games(tmp_path / "games.csv", 1)
    assert run(file, "--method", "joint", "--draws", 50, "--out", tmp_path) == 0
    assert "games.csv: 1 event<" in (tmp_path / "report.html").read_text("utf-8")


def test_a_failed_gate_is_reported_as_inconclusive(tmp_path, capsys):
    assert run("--scenario", "chain", "--method", "joint", "--draws", 50, "--out", tmp_path) == 0
    assert "Inconclusive: NUTS failed its gate" in capsys.readouterr().out


@pytest.mark.long
def test_nuts_against_a_wrong_exact_answer_fails_the_command(tmp_path, capsys, monkeypatch):
    known = scenarios()
    known["one_game"]._stored["exact"]["log_evidence"] += 1
    monkeypatch.setattr("ttt_pp.checks.scenarios", lambda: known)
    assert run("--scenario", "one_game", "--method", "joint", "--out", tmp_path) == 1
    assert "Do not trust this installation" in capsys.readouterr().err
    assert (tmp_path / "report.html").exists()


@pytest.mark.long
@pytest.mark.parametrize("sign", [1, -1])
def test_the_whole_run_shows_whether_ratings_make_sense(tmp_path, capsys, monkeypatch, sign):
    known, correlations = {"one_game": scenarios()["one_game"]}, sense._correlations
    monkeypatch.setattr("ttt_pp.checks.scenarios", lambda: known)
    # With the sign turned, the better of the two looks the worse.
    monkeypatch.setattr(sense, "_correlations", lambda *given: sign * correlations(*given))
    assert run("--method", "joint", "--out", tmp_path) == (sign < 0)
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert len(results["sense"]) == 16
    assert any(row["verdict"] == "fail" for row in results["sense"]) == (sign < 0)
    assert ("worse than an average place" in results["headline"]) == (sign < 0)
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")):
        assert "make sense" in text and f"{results['sense'][0]['ratings']:.4f}" in text


def test_a_file_too_large_is_refused_with_advice(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ttt_pp.engines.nuts.limits.MAX_LARGE_NUTS_SIZE", MAX_NUTS_SIZE)
    assert run(write_games(tmp_path / "all.csv", MAX_NUTS_SIZE), "--out", tmp_path / "out") == 2
    assert "--top-competitors" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scenario", "nope"], "one_game"),
        (["--sigma", 2], "--sigma needs a FILE"),
        (["games.csv", "--scenario", "chain"], "not both"),
        (["--method", "best"], "'best'"),
    ],
)
def test_bad_flags_get_one_message(tmp_path, capsys, arguments, message):
    assert run(*arguments, "--out", tmp_path) == 2
    assert message in capsys.readouterr().err
