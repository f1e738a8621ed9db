"""A season run from the command line alone."""

import json
import shlex
from pathlib import Path

import pytest
import typer

import ttt_pp as ttt
from ttt_pp.cli import app, main
from ttt_pp.cli.commands.ladder import register
from ttt_pp.ladder import Ladder


@pytest.fixture(scope="module")
def command():
    """The ladder's commands, built once: building them costs more than running one."""
    root = typer.Typer()
    register(root)
    return typer.main.get_command(root)


@pytest.fixture
def run(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(app, "build_app", lambda wanted: command)
    monkeypatch.setenv("TTT_PP_DB", "ladder.db")
    monkeypatch.setenv("TTT_PP_GAME", "go")
    monkeypatch.delenv("TTT_PP_SEASON", raising=False)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(["ladder", *shlex.split(line)])
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return err if status else json.loads(out) if "--json" in line else out

    run("create-game")
    return run


def test_a_whole_season(run):
    Path("policy.json").write_text('{"rounds": true, "round_quota": 5}', encoding="utf-8-sig")
    run(
        "create-season --season s --policy policy.json --set round_quota=2 --set matchmaking=random"
    )
    policy = json.loads(run("policy"))
    assert (policy["rounds"], policy["round_quota"], policy["matchmaking"]) == (True, 2, "random")
    assert "place" in run("standings")
    run("submit rand --owner host --baseline")
    assert run("submit 'ada [bold]' --owner ann --size 2000000 --json")["class"] == "medium"
    assert run("schedule").startswith("Trial 1, scheduled")
    assert run("start --json")["id"] == 1
    assert run("start --json") is None
    run("record 1 1 2")
    assert run("admit 2") == "Version 2 of ada [bold] (medium): active\n"
    for model in ("bob", "cy"):
        run(f"submit {model} --owner bo")
    run("admit 3 --skip-trial")
    run("withdraw 4")
    assert "rejected" in run("entries")
    run("add-match 2 3")
    run("record 2 1 2 --scores=-1,2.5")
    assert "mu_after" not in run("match 2")
    assert run("count --json") == {"counted": [1, 2], "state": "running"}
    assert "29.396" in run("match 2")  # the trueskill package's figure for a first win
    assert "ada [bold]" in run("standings --ladder medium")
    assert len(run("schedule --limit 2 --json")) == 2
    run("void 3 --reason crashed")
    assert run("advance --json")["round"] == 1
    assert "round: 2" in run("open-round")
    voided = run("matches --state void --json")
    assert [match["void_reason"] for match in voided] == ["crashed", "ROUND_ENDED"]
    run("close-submissions")
    assert run("open-submissions --json")["submissions_open"]
    assert "close them first" in run("open-finals", status=2)
    run("close-submissions")
    run("open-finals --quota 9")
    run("set-finals-quota 1")
    (final,) = run("schedule --json")
    run(f"record {final['id']} 1 1")
    assert "closed" in run("count")
    assert [row["model"] for row in run("podium --json")] == ["ada [bold]", "bob"]
    run("export season.json")
    assert json.loads(Path("season.json").read_text())["status"] == run("status --json")


def test_seasons_and_members(run):
    run("create-season --season first")
    run("submit ada --owner ann")
    run("create-season --season club --private")
    assert run("enter 1 --season club --json")["state"] == "pending"
    assert len(run("add-member ann --season club").strip()) == 64
    assert run("members --season club --json") == [{"name": "ann"}]
    run("remove-member ann --season club")
    assert "ann" not in run("members --season club")
    run("close")
    run("create-season --season second")
    run("feature --season second")
    found = [(row["state"], row["featured"]) for row in run("seasons --json")]
    assert found == [("closed", False), ("running", False), ("running", True)]


def test_a_failed_export_keeps_the_earlier_file(run):
    resource = pytest.importorskip("resource")
    run("create-season --season s")
    Path("season.json").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Ladder("ladder.db"):  # holds SQLite's side files, which the limit would not let it make
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            message = run("export season.json", status=2)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("season.json").read_text() == "earlier"
    assert "season.json: File too large" in message


def results_of(history):
    return {
        (event.time, member.key): rank
        for event in history.events()
        for (member,), rank in zip(event.teams, event.outcome.values, strict=True)
    }


def test_a_simulated_season_exports_as_a_table_that_rate_reads(run):
    rows = run("simulate --season sim --seed 1 --models 4 --weeks 1 --set seats=3 --json")
    assert len({row["true_skill"] for row in rows if not row["baseline"]}) == 4
    assert "already has a season" in run("simulate --season sim", status=2)
    run("export season.csv")
    with Ladder("ladder.db") as ladder:
        history = ladder.season("go").to_history()
    assert results_of(ttt.read_history("season.csv", p_draw=0.1)) == results_of(history)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("standings --db typo.db", "no ladder at 'typo.db'"),
        ("standings --game chess", "no game 'chess'"),
        ("standings --season none", "no season 'none'"),
        ("create-game", "already exists"),
        ("create-season --season a/b", "'a/b'"),
        ("create-season --season t --set rounds", "--set 'rounds'"),
        ("create-season --season t --set quota=1", "round_quota"),
        ("create-season --season t --policy ladder.db", "not understood"),
        ("record 1 1 2 --scores a,b", "--scores"),
        ("export ladder.db", "the ladder itself"),
        ("serve --port 70000", "70000"),
        ("simulate --season t --models 1", "models"),
    ],
)
def test_bad_input_is_one_message(run, line, words):
    run("create-season --season s")
    message = run(line, status=2)
    assert words in message
    assert message.count("\n") == 1
