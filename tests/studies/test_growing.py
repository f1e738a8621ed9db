"""A folder follows its study: only new and changed tasks run, and no result is lost."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.studies.test_running import cluster, files
from ttt_pp import InvalidParameter, ReliabilityWarning
from ttt_pp.studies import run_study, verify_study
from ttt_pp.studies.folder import Folder
from ttt_pp.studies.reading import read_study

pytestmark = pytest.mark.usefixtures("no_figures")
HERE = Path(__file__).parent

AGES = """
from dataclasses import dataclass
from pathlib import Path
import ttt_pp as ttt
from rates import RATE

@dataclass(frozen=True)
class Beside(ttt.Drift):
    def variance(self, steps, xp):
        return RATE * float(Path(__file__).with_name("births.csv").read_text()) * steps.elapsed

@dataclass(frozen=True)
class Relative(ttt.Drift):
    def variance(self, steps, xp):
        return RATE * float(Path("side", "heights.csv").read_text()) * steps.elapsed
"""

STUDY = """
kind = "comparison"
options = { scores = ["loo"] }
models = [
    { name = "walk" },
    { name = "mine", drift = "my_drifts:Mine" },
    { name = "births", drift = "ages:Beside", files = ["births.csv"] },
    { name = "heights", drift = "ages:Relative", files = ["side/heights.csv"] },
]

[[histories]]
file = "games.csv"
"""
LEAGUE = "[[histories]]\nname = 'league'\nsimulate = { competitors = 3, games = 4, periods = 2 }\n"


@pytest.fixture
def study(study_of, tmp_path):
    (tmp_path / "side").mkdir()
    texts = {"ages.py": AGES, "rates.py": "RATE = 0.5", "births.csv": "1", "side/heights.csv": "2"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return study_of(STUDY)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def stamps(folder):
    return {p.name: (p.stat().st_ino, p.read_bytes()) for p in folder.glob("tasks/*.json")}


def evidences(result):
    return result.data["evidence"].set_index("model")["log_evidence"]


@pytest.mark.parametrize(
    ("name", "old", "new", "models"),
    [
        ("births.csv", "1", "3", ["births"]),
        ("side/heights.csv", "2", "3", ["heights"]),
        ("rates.py", "0.5", "0.7", ["births", "heights"]),
        ("my_drifts.py", "0.75", "0.5", ["mine"]),
        ("games.csv", "\n2,", "\n3,", ["walk", "mine", "births", "heights"]),
        ("study.toml", '"walk" }', '"walk", sigma = 1 }', ["walk"]),
        ("study.toml", '["loo"] }', '["loo"], margin = 5 }  # a comment', []),
    ],
)
def test_a_change_gives_new_keys_to_exactly_the_tasks_that_depend_on_it(
    study, name, old, new, models
):
    before = read_study(study).tasks
    edit(study.parent / name, old, new)
    pairs = zip(before, read_study(study).tasks, strict=True)
    assert [one.candidate.name for one, other in pairs if one.key != other.key] == models


def test_a_file_of_the_whole_study_goes_to_each_task_that_runs_a_module(study):
    edit(study, ', files = ["births.csv"]', "")
    edit(study, "options", 'files = ["births.csv"]\noptions')
    assert ["births.csv" in task.files for task in read_study(study).tasks] == [0, 1, 1, 1]


def test_a_changed_side_file_reruns_its_tasks_and_their_results_can_return(study, tmp_path):
    out, said = tmp_path / "out", []
    first, kept = run_study(study, out, workers=1), stamps(out)
    (tmp_path / "births.csv").write_text("3")
    second = run_study(study, out, workers=1, announce=said.append)
    assert (second.ran, second.set_aside, second.changed) == (1, 1, ["the side file births.csv"])
    assert "births.csv" in said[0] and "Set aside 1 result" in said[0]
    assert list(evidences(first) != evidences(second)) == [False, False, True, False]
    assert len(kept.items() & stamps(out).items()) == 3
    (aside,) = out.glob("set_aside/*")
    assert stamps(aside).items() == kept.items() - stamps(out).items()
    assert (aside / "study" / "births.csv").read_text() == "1"

    (tmp_path / "births.csv").write_text("1")
    assert run_study(study, out, workers=1).ran == 0
    assert stamps(out) == kept


def test_a_copied_folder_verifies_alone_and_names_the_file_that_differs(study, tmp_path_factory):
    out = run_study(study, study.parent / "out", workers=1).folder
    copy = shutil.copytree(out, tmp_path_factory.mktemp("elsewhere") / "copy")
    shutil.rmtree(study.parent)
    assert verify_study(copy, workers=1).identical == 4
    (copy / "study" / "side" / "heights.csv").write_text("5")
    with pytest.raises(InvalidParameter, match=r"differ in the side file side/heights\.csv\."):
        verify_study(copy, workers=1)


def test_data_from_another_folder_is_not_copied(small, tmp_path):
    (data := tmp_path / "data").mkdir()
    (tmp_path / "games.csv").rename(data / "games.csv")
    out = run_study(small, tmp_path / "out", data=data).folder
    assert not list(out.rglob("games.csv"))
    assert verify_study(out, data=data).passed


def test_an_undeclared_file_is_named(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("side/heights.csv", "births.csv"):
        study.write_text(STUDY.replace(f', files = ["{name}"]', ""))
        with pytest.raises(InvalidParameter, match=f"cannot find the file '{name}'. List it"):
            read_study(study)
    # A study that declares nothing still reads from the working directory, but not in silence.
    edit(tmp_path / "my_drifts.py", "import os,", "open('births.csv').close()\nimport os,")
    study.write_text("kind = 'comparison'\n" + LEAGUE + "model.drift = 'my_drifts:Mine'")
    with pytest.warns(ReliabilityWarning, match=r"my_drifts\.py names the file 'births\.csv'"):
        read_study(study)


def drifting(study_of, drift, top=""):
    history = f"histories = [{{ file = 'games.csv', model.drift = '{drift}' }}]"
    return study_of(f"kind = 'comparison'\noptions.scores = []\n{top}\n{history}")


@pytest.mark.parametrize("name", ["my-drifts", "2024_drifts"])
def test_a_module_whose_name_is_no_identifier_is_an_input(study_of, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    study = drifting(study_of, f"{name}:Mine")
    module = (tmp_path / "my_drifts.py").rename(f"{name}.py")
    (before,) = read_study(study).tasks
    edit(module, "0.75", "0.5")
    assert read_study(study).tasks[0].key != before.key


@pytest.fixture
def package(tmp_path):
    (tmp_path / "careers").mkdir()
    (tmp_path / "careers" / "__init__.py").touch()
    (tmp_path / "careers" / "ages.py").write_text(
        AGES.replace("from rates import RATE", "RATE = 1")
    )
    (tmp_path / "births.csv").write_text("1")
    return "files = ['careers/__init__.py', 'careers/ages.py', 'births.csv']"


def test_a_declared_package_is_imported_anew_when_it_changes(study_of, package, tmp_path):
    study = drifting(study_of, "careers.ages:Beside", package)
    edit(tmp_path / "careers" / "ages.py", '(__file__).with_name("births.csv")', '("births.csv")')
    first = run_study(study, tmp_path / "out", workers=1)
    edit(tmp_path / "careers" / "ages.py", "RATE = 1", "RATE = 9")
    second = run_study(study, tmp_path / "out", workers=1)
    assert second.changed == ["the side file careers/ages.py"]
    assert evidences(first)["own"] != evidences(second)["own"]


@pytest.mark.parametrize("drift", ["careers.ages:Beside", "my_drifts:Mine"])
def test_an_undeclared_package_is_named(study_of, package, tmp_path, drift):
    study = drifting(study_of, drift)
    edit(tmp_path / "my_drifts.py", "import os,", "import careers.ages\nimport os,")
    warning = pytest.warns(ReliabilityWarning, match="'careers' is not part of the study")
    with warning, pytest.raises(InvalidParameter, match="No module named 'careers'"):
        read_study(study)


def test_a_module_from_windows_that_is_also_a_side_file_verifies(study_of, tmp_path):
    study = drifting(study_of, "my_drifts:Mine", "files = ['my_drifts.py']")
    module = tmp_path / "my_drifts.py"
    module.write_text(module.read_text(), newline="\r\n")
    assert verify_study(run_study(study, tmp_path / "out", workers=1).folder, workers=1).passed


def test_verify_reads_the_data_file_that_it_is_given_and_not_its_copy(study_of, tmp_path):
    out = run_study(drifting(study_of, "constant"), tmp_path / "out", workers=1).folder
    edit(tmp_path / "games.csv", "\n2,", "\n3,")
    with pytest.raises(InvalidParameter, match=r"differ in the data file games\.csv"):
        verify_study(out, data=tmp_path / "games.csv", workers=1)


def test_a_table_of_attributes_is_an_input(study_of, tmp_path):
    study = study_of("""
        kind = "comparison"
        models = [{ name = "a" }, { name = "b", read = { attributes = "people.csv" } }]
        histories = [{ file = "games.csv" }]
    """)
    keys = []
    for height in (1, 2):
        (tmp_path / "people.csv").write_text(f"name,height\n[x],{height}\n$y^,3\n")
        keys.append([task.key for task in read_study(study).tasks])
    assert [one == other for one, other in zip(*keys, strict=True)] == [True, False]


def test_a_grown_study_has_the_tables_of_one_run_afresh(study_of, tmp_path):
    first = "kind = 'comparison'\nreplicates = 1\nmodels = [{ name = 'a' }]\n" + LEAGUE
    out = run_study(study_of(first), tmp_path / "out", workers=1).folder
    kept = stamps(out)
    more = first.replace("= 1", "= 2").replace("}]", "}, { name = 'b', sigma = 1 }]")
    more += "[[histories]]\nfile = 'games.csv'"
    grown = run_study(study_of(more), out, workers=1)
    assert (grown.ran, grown.set_aside) == (7, 0)
    assert kept.items() < stamps(out).items()
    afresh = run_study(study_of(more), tmp_path / "afresh", workers=1).folder
    assert files(out) == files(afresh)
    assert (out / "macros.tex").read_bytes() == (afresh / "macros.tex").read_bytes()

    (out / "tables" / "mine.tex").write_text("the author's own")
    shrunk = run_study(study_of(first), out, workers=1)
    assert (shrunk.ran, shrunk.set_aside, stamps(out)) == (0, 7, kept)
    assert [p.parts[-3] for p in out.rglob("differences.md")] == ["outputs"]
    assert (out / "tables" / "mine.tex").exists()


@pytest.mark.long
def test_a_run_that_is_killed_while_it_sets_results_aside_mixes_none_in(tmp_path, monkeypatch):
    out = shutil.copytree(HERE / "format_1", tmp_path / "out")
    study = Path(shutil.copy(out / "study" / "study.toml", tmp_path))
    edit(study, "gamma=0.2", "gamma=0.4")
    write = Folder._write_manifest
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            Folder, "_write_manifest", lambda f, m: 1 / 0 if f.path == out else write(f, m)
        )
        run_study(study, out, workers=1)
    assert run_study(study, out, workers=1).ran == 1
    edit(study, "gamma=0.4", "gamma=0.2")
    assert run_study(study, out, workers=1).ran == 0
    stored = {path.name: path.read_bytes() for path in HERE.glob("format_1/tasks/*")}
    assert {name: content for name, (_, content) in stamps(out).items()} == stored


@pytest.mark.parametrize("first_line", ["format = 1", ""])
def test_a_folder_of_format_1_grows(tmp_path, first_line):
    out = shutil.copytree(HERE / "format_1", tmp_path / "out")
    study, kept = Path(shutil.copy(out / "study" / "study.toml", tmp_path)), stamps(out)
    edit(study, '"walk" },', '"walk" }, { name = "still", gamma = 0 },')
    afresh = run_study(study, tmp_path / "afresh", workers=1)
    edit(study, "format = 1", first_line)
    grown = run_study(study, out, workers=1)
    assert (grown.ran, grown.set_aside) == (1, 0)
    assert kept.items() < stamps(out).items()
    for name, table in afresh.tables.items():
        # The fixture is from another processor: EP's epsilon.
        pd.testing.assert_frame_equal(grown.tables[name], table, atol=1e-6)
    assert verify_study(out, workers=1).passed


def test_a_folder_of_format_2_verifies_and_resumes(tmp_path):
    out = shutil.copytree(HERE / "format_2", tmp_path / "out")
    assert verify_study(out, workers=1).passed
    result = run_study(out / "study" / "study.toml", out)
    assert (result.ran, result.set_aside, result.counts["done"]) == (0, 0, 2)
    assert json.loads((out / "manifest.json").read_bytes())["format"] == 2


@pytest.mark.long
def test_side_files_give_the_same_numbers_on_a_cluster(study, tmp_path):
    local = run_study(study, tmp_path / "local", workers=1)
    with cluster(tmp_path / "elsewhere", {}) as (address, _):
        remote = run_study(study, tmp_path / "dask", scheduler=address)
    assert remote.counts["done"] == 4
    assert files(remote.folder) == files(local.folder)
