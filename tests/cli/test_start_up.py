"""What a command loads, which is most of its time on a small file."""

import gc
import subprocess
import sys
from pathlib import Path

import pytest

import ttt_pp as ttt

SCRIPT = """
import sys
from ttt_pp.cli import main
try:
    main()
finally:
    print(*sys.modules)
"""


@pytest.fixture(scope="module")
def loaded():
    """The modules of ``rate --example``, once its kernels are on disk."""
    command = [sys.executable, "-c", SCRIPT, "rate", "--example"]
    root = Path(ttt.__file__).parents[1]
    for _ in range(2):
        done = subprocess.run(command, capture_output=True, cwd=root, text=True, check=True)
    assert "Ada" in done.stdout
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.long
def test_rating_loads_no_other_command_engine_or_library(loaded):
    assert {"numba", "pandas", "pyarrow", "ttt_pp.cli.commands.rate"} <= loaded
    libraries = {"arviz", "h5py", "jinja2", "matplotlib", "pymc", "pytensor", "sqlite3", "xarray"}
    own = {"cli.commands.ladder", "engines.beliefs.gaussian", "engines.joint", "selection"}
    assert not loaded & {*libraries, *(f"ttt_pp.{name}" for name in own)}


@pytest.mark.long
def test_cached_kernels_load_without_numbas_compiler_or_scipys_algebra(loaded):
    assert not loaded & {"numba.np.arraymath", "numba.np.linalg", "scipy.linalg", "scipy.sparse"}


@pytest.mark.long
def test_rating_needs_no_special_function_of_scipy(loaded):
    assert "scipy.special" not in loaded


def test_a_calling_program_keeps_its_garbage_collector_and_sees_every_command(run):
    before = gc.get_threshold()
    listed = run("--help").out
    assert gc.get_threshold() == before
    for name in ("backtest", "ladder", "predict", "rate", "simulate", "study", "tune", "validate"):
        assert f" {name} " in listed
    assert "No such command" in run("ladder_play", status=2).err
