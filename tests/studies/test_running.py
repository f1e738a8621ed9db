"""Workers, interruptions and failures change no result, and lose none."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from ttt_pp import InvalidParameter
from ttt_pp.cli import main
from ttt_pp.studies import run_study


def files(folder):
    found = [*folder.glob("data/*.csv"), *folder.glob("tables/*")]
    assert found
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(*arguments, cwd=None, **variables):
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd, env=os.environ | variables) as running:
        try:
            yield running
        finally:
            running.kill()


@pytest.fixture
def gated(comparison, tmp_path):
    """A study whose tuning tasks wait at the gate, and its files from an undisturbed run."""
    study, gate = comparison("Gated"), tmp_path / "gate"
    gate.touch()
    return study, gate, files(run_study(study, tmp_path / "plain", workers=1).folder)


@contextmanager
def cluster(home, *environments):
    """Start a scheduler and workers on loopback, in a folder that holds nothing of the study."""
    home.mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    local += ("--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:
        stack.enter_context(process("dask", "scheduler", "--port", port, *local, cwd=home))
        worker = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", *local)
        workers = [stack.enter_context(process(*worker, cwd=home, **e)) for e in environments]
        wait_until(lambda: is_listening(port))
        yield address, workers


@pytest.mark.long
def test_two_workers_and_a_cluster_give_what_one_worker_gives_with_nuts(accuracy, tmp_path):
    study = accuracy.folder.parent / "study.toml"
    assert files(run_study(study, tmp_path / "two", workers=2).folder) == files(accuracy.folder)
    with cluster(tmp_path / "elsewhere", {}) as (address, _):
        remote = run_study(study, tmp_path / "dask", scheduler=address)
    assert files(remote.folder) == files(accuracy.folder)


@pytest.mark.long
def test_a_dask_worker_is_killed_in_the_middle_of_a_task(gated, tmp_path):
    study, gate, expected = gated
    with cluster(tmp_path / "elsewhere", {"GATE": str(gate)}) as (address, [victim]):
        run = ("ttt_pp", "study", "run", study, "--out", tmp_path / "out", "--scheduler", address)
        with process(*run) as client:
            wait_until(gate.with_suffix(".reached").exists)
            victim.kill()
            worker = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", "--no-dashboard")
            with process(*worker, "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"):
                assert client.wait(300) == 0
    assert files(tmp_path / "out") == expected


@pytest.mark.long
def test_a_killed_run_resumes_with_only_what_is_missing(gated, tmp_path):
    study, gate, expected = gated
    out = tmp_path / "out"
    with process("ttt_pp", "study", "run", study, "--out", out, "--workers", 2, GATE=str(gate)):
        wait_until(lambda: gate.with_suffix(".reached").exists() and any(out.glob("tasks/*.json")))
    kept = {path: path.stat().st_mtime_ns for path in out.glob("tasks/*.json")}
    assert 0 < len(kept) < 12
    assert run_study(study, out, workers=1).ran == 12 - len(kept)
    assert files(out) == expected
    assert kept == {path: path.stat().st_mtime_ns for path in kept}

    damaged = next(iter(kept))
    damaged.write_bytes(damaged.read_bytes()[:40])
    assert run_study(study, out, workers=1).ran == 1
    assert files(out) == expected


@pytest.mark.usefixtures("no_figures")
def test_failed_tasks_are_counted_and_can_be_retried(comparison, tmp_path, monkeypatch, capsys):
    study, out = comparison("Brittle"), tmp_path / "out"
    monkeypatch.setenv("BRITTLE", "raise")
    with pytest.raises(SystemExit, match="1"):
        main(["study", "run", str(study), "--out", str(out), "--workers", "1"])
    printed = capsys.readouterr()
    assert "6 done, 0 inconclusive, 6 failed" in printed.out
    assert "broken on purpose" in printed.err
    assert "broken on purpose" in (out / "report.html").read_text("utf-8")
    monkeypatch.delenv("BRITTLE")
    assert run_study(study, out, workers=1).counts["failed"] == 6
    again = run_study(study, out, workers=1, retry_failed=True)
    assert (again.ran, again.counts["failed"]) == (6, 0)


def test_one_of_a_thing_is_singular(small, tmp_path, capsys):
    out = str(tmp_path / "out")
    for command in (["run", str(small), "--out", out], ["verify", out]):
        with pytest.raises(SystemExit, match="0"):
            main(["study", *command])
    printed = "".join(capsys.readouterr())
    assert all(words in printed for words in ("Ran 1 task.", "1 task run again"))


def test_workers_and_a_scheduler_are_refused_in_the_words_of_both_callers(small, tmp_path):
    with pytest.raises(InvalidParameter, match=r"--workers \(workers=\) is 2"):
        run_study(small, tmp_path / "out", workers=2, scheduler="unused")


@pytest.mark.long
def test_a_task_that_kills_its_process_fails_alone(study_of, tmp_path, monkeypatch):
    study = study_of("""
        kind = "comparison"
        options = { scores = [], level = false }
        models = [{ name = "a" }, { name = "b", drift = "my_drifts:Brittle", tune = ["gamma"] }]
        histories = [{ file = "games.csv" }]
    """)
    monkeypatch.setenv("BRITTLE", "exit")
    tasks = run_study(study, tmp_path / "out", workers=2).data["tasks"]
    assert list(tasks["status"]) == ["done", "failed"]
    assert "process died" in tasks["message"][1]


def test_a_folder_with_other_files_is_refused(comparison, tmp_path):
    with pytest.raises(InvalidParameter, match=r"no manifest\.json"):
        run_study(comparison(), tmp_path)


def test_a_missing_extra_is_named(comparison, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "ttt_pp.studies.cluster", raising=False)
    monkeypatch.delattr("ttt_pp.studies.cluster", raising=False)
    with pytest.raises(InvalidParameter, match=r'pip install "\.\[cluster\]"'):
        run_study(comparison(), tmp_path / "out", scheduler="tcp://127.0.0.1:1")
