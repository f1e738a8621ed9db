import hashlib
import json
import math
import shutil
from pathlib import Path

import pytest

from ttt_pp import InvalidParameter
from ttt_pp.cli import main
from ttt_pp.selection import tuning
from ttt_pp.selection.search import maximise
from ttt_pp.studies import run_study, verify_study
from ttt_pp.studies.study import Task

pytestmark = pytest.mark.usefixtures("no_figures")
STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def copy(accuracy, tmp_path):
    return shutil.copytree(accuracy.folder, tmp_path / "out")


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def test_a_sample_is_identical_when_run_again(accuracy):
    found = verify_study(accuracy.folder, sample=1, workers=1)
    assert (found.passed, found.tasks, found.identical) == (True, 1, 1)


@pytest.mark.long
def test_other_draws_agree_within_monte_carlo_error(accuracy, monkeypatch):
    monkeypatch.setattr(Task, "seed", property(lambda task: task.history_seed + 1))
    found = verify_study(accuracy.folder, workers=1)
    assert (found.passed, found.tasks, found.identical) == (True, 3, 0)


def test_ep_must_be_exact_and_nuts_within_its_error(copy, capsys):
    def tamper(result):
        skills = result["tables"]["skills"]
        nuts = skills["method"].index("nuts")
        skills["mu"][0] += 1e-12
        skills["mu"][nuts] += 12 * skills["mu_se"][nuts]
        skills["mu"][nuts + 1] += skills["mu_se"][nuts + 1]

    for path in copy.glob("tasks/*.json"):
        edit(path, tamper)
    with pytest.raises(SystemExit, match="1"):
        main(["study", "verify", str(copy), "--sample", "1", "--workers", "1", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert not found["passed"]
    assert [(row["table"], row["column"]) for row in found["differences"]] == [("skills", "mu")] * 2


@pytest.mark.parametrize(("error", "passed"), [(1e-7, True), (1e-5, False)])
def test_other_libraries_may_change_only_the_rounding(small, tmp_path, error, passed):
    def tamper(result):
        result["tables"]["evidence"]["log_evidence"][0] *= 1 + error

    out = run_study(small, tmp_path / "out").folder
    edit(next(out.glob("tasks/*.json")), tamper)
    edit(out / "manifest.json", lambda m: m["runs"][0]["environments"][0]["versions"].clear())
    found = verify_study(out)
    assert (found.same_environment, found.passed) == (False, passed)


@pytest.mark.parametrize("kind", ["comparison", "forecast"])
@pytest.mark.parametrize(("factor", "passed"), [(1.02, True), (20, False)])
@pytest.mark.long
def test_another_optimisers_values_stand_if_they_are_as_good(
    study_of, tmp_path, monkeypatch, kind, factor, passed
):
    study = study_of(f"""
        kind = "{kind}"
        models = [{{ name = "m", tune = ["sigma"] }}]
        histories = [{{ simulate = {{ competitors = 4, games = 20, periods = 8 }} }}]
    """)
    with monkeypatch.context() as patch:
        # The search ends at a multiple of the best sigma.
        patch.setattr(
            tuning,
            "maximise",
            lambda *a: (p := maximise(*a))._replace(point=p.point - math.log(factor)),
        )
        out = run_study(study, tmp_path / "out", workers=1).folder
    assert not verify_study(out, workers=1).passed
    edit(out / "manifest.json", lambda m: m["runs"][0]["environments"][0].pop("optimiser"))
    assert verify_study(out, workers=1).passed == passed


def test_other_code_of_the_same_version_is_another_environment(small, tmp_path, monkeypatch):
    out = run_study(small, tmp_path / "out").folder
    assert verify_study(out).same_environment
    monkeypatch.setattr("ttt_pp.studies.folder._code", lambda: "another commit")
    assert not verify_study(out).same_environment


def test_a_task_that_fails_only_when_run_again_differs(small, tmp_path, monkeypatch):
    out = run_study(small, tmp_path / "out").folder
    monkeypatch.setattr("ttt_pp.studies.tasks.subject_of", lambda task: 1 / 0)
    found = verify_study(out)
    assert found.differences[["stored", "again"]].to_numpy().tolist() == [["done", "failed"]]
    assert repr(found).startswith("1 value differs")


def test_the_seed_chooses_the_sample(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    edit(next(out.glob("tasks/*.json")), lambda result: result.update(status="failed"))
    verdicts = {verify_study(out, sample=1, random_seed=seed).passed for seed in range(5)}
    assert verdicts == {True, False}


def test_an_unfinished_folder_and_changed_data_are_refused(copy):
    next(copy.glob("tasks/*.json")).unlink()
    with pytest.raises(InvalidParameter, match="lacks 1 of its 3"):
        verify_study(copy)
    with (copy / "study" / "games.csv").open("a") as file:
        file.write("5,new,=z\n")
    with pytest.raises(InvalidParameter, match=r"differ in the data file games\.csv"):
        verify_study(copy)


@pytest.mark.parametrize(
    ("first_lines", "encoding"),
    [("# coding: latin-1", "latin-1"), ("#!python\n# coding=gbk", "gbk"), ("", "utf-8-sig")],
)
def test_a_module_keeps_its_encoding_and_its_hash(study_of, tmp_path, first_lines, encoding):
    source = f"{first_lines}\nfrom ttt_pp import ConstantDrift\nassert 'é' == chr(0xE9)\n"
    (tmp_path / "old.py").write_text(source, encoding=encoding)
    study = study_of("""
        kind = "comparison"
        histories = [{ file = "games.csv", model = { drift = "old:ConstantDrift(gamma=0.1)" } }]
    """)
    out = run_study(study, tmp_path / "out", workers=1).folder
    assert verify_study(out, workers=1).passed
    # Format 1 hashes the text as UTF-8, however the file holds it.
    hashes = json.loads((out / "manifest.json").read_bytes())["definition"]["modules"]
    assert hashes == {"old": hashlib.sha256(source.encode()).hexdigest()}


def test_a_folder_of_format_1_verifies_and_resumes(tmp_path):
    out = shutil.copytree(STORED, tmp_path / "out")
    assert verify_study(out, workers=1).passed
    result = run_study(out / "study" / "study.toml", out)
    assert (result.ran, result.counts["done"]) == (0, 2)
    edit(out / "manifest.json", lambda manifest: manifest.update(format=3))
    with pytest.raises(InvalidParameter, match=r"format 3.*Upgrade"):
        verify_study(out)


@pytest.mark.long
def test_a_half_finished_folder_of_format_1_resumes_and_verifies(tmp_path):
    out = shutil.copytree(STORED.with_name("format_1_unfinished"), tmp_path / "out")
    kept = {path: path.read_bytes() for path in out.glob("tasks/*.json")}
    result = run_study(out / "study" / "study.toml", out, workers=1)
    assert (len(kept), result.ran, result.counts["done"]) == (2, 2, 4)
    assert all(path.read_bytes() == content for path, content in kept.items())
    assert verify_study(out, workers=1).passed
