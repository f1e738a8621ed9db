"""What a run says and does when Dask is not where, or what, it was said to be."""

import socket
import subprocess
import sys
from types import SimpleNamespace

import distributed
import pytest

from ttt_pp import InferenceError, InvalidParameter
from ttt_pp.cli import main
from ttt_pp.studies import cluster, pools, run_study


@pytest.fixture
def dask():
    """A scheduler with no worker yet, in this process and on loopback."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=0, processes=False, **local) as started:
        yield started


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("tcp://127.0.0.1:{dashboard}", "not its dashboard's"),
        ("tcp://127.0.0.1:{closed}", "nothing within"),
        ("http://127.0.0.1:{dashboard}", "as tcp://HOST:8786"),
        ("tls://127.0.0.1:{scheduler}", "certificates"),
        ("tcp://127.0.0.1", "missing port"),
    ],
)
def test_a_wrong_address_is_one_message(dask, small, tmp_path, capsys, monkeypatch, address, words):
    if address.startswith("tcp") and address.endswith("}"):
        monkeypatch.setattr(cluster, "_SCHEDULER_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = address.format(
            closed=closed.getsockname()[1],
            dashboard=dask.scheduler.http_server.port,
            scheduler=dask.scheduler.port,
        )
        with pytest.raises(SystemExit, match="2"):
            main(["study", "run", str(small), f"--out={tmp_path / 'out'}", "--scheduler", address])
    waiting, *_, error = capsys.readouterr().err.splitlines()
    assert waiting.startswith("Waiting") and address in waiting
    assert error.startswith(f"Error: No Dask scheduler answers at {address!r}") and words in error
    assert not (tmp_path / "out").exists()


@pytest.mark.long
def test_the_process_ends_with_that_message(dask, small, tmp_path):
    address = f"http://127.0.0.1:{dask.scheduler.http_server.port}"
    command = ["study", "run", small, "--out", tmp_path / "out", "--scheduler", address]
    run = subprocess.run([sys.executable, "-m", "ttt_pp", *command], capture_output=True, text=True)
    assert [line.split()[0] for line in run.stderr.splitlines()] == ["Waiting", "Error:"]


def test_a_scheduler_without_workers_is_announced_and_given_up(dask, small, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 0.1)
    said = []
    with pytest.raises(InvalidParameter, match="no worker for"):
        run_study(small, tmp_path / "out", scheduler=dask.scheduler_address, announce=said.append)
    assert "first worker" in said[1]


def test_losing_the_last_worker_is_announced_once(dask, small, tmp_path, monkeypatch):
    def progress(done, total):
        if not done:
            dask.scale(0)
            dask.sync(dask._correct_state)

    def announce(text):
        said.append(text)
        if "Waiting for one" in text or "first worker" in text:
            dask.scale(1)

    monkeypatch.setattr(cluster, "_LOOK_SECONDS", 0)
    said, options = [], {"progress": progress, "announce": announce}
    result = run_study(small, tmp_path / "out", scheduler=dask.scheduler_address, **options)
    assert result.counts["done"] == 1
    assert ["no worker left" in text for text in said] == [False, False, True]


@pytest.mark.parametrize("call", ["nthreads", "run", "submit"])
def test_losing_the_scheduler_is_named_at_any_step(dask, small, tmp_path, monkeypatch, call):
    def gone(*arguments, **options):
        raise distributed.comm.CommClosedError

    dask.scale(1)
    monkeypatch.setattr(distributed.Client, call, gone)
    with pytest.raises(InferenceError, match="went away"):
        run_study(small, tmp_path / "out", scheduler=dask.scheduler_address)


def test_the_default_workers_keep_within_a_quota(monkeypatch):
    monkeypatch.setattr(pools, "usable_cores", lambda: 37)
    with pools.started([SimpleNamespace()] * 50, None, None, None) as work:
        assert work.facts["workers"] == 37
