"""Each test runs kernels of its own in a copy of the package, as an installed one would."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ttt_pp

IMPORT = "from ttt_pp.model.compiled import compiled\n"
RUN = "from ttt_pp.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "ttt_pp"
    shutil.copytree(Path(ttt_pp.__file__).parent, copy, ignore=lambda *_: ["__pycache__"])
    (copy / "constants.py").write_text("STEP = 10\n")
    (copy / "callee.py").write_text(
        f"{IMPORT}from ttt_pp.constants import STEP\n@compiled\ndef inner():\n    return STEP + 1\n"
    )
    (copy / "caller.py").write_text(
        f"{IMPORT}from ttt_pp.callee import inner\n@compiled\ndef outer():\n    return inner()\n"
    )
    return copy


def run(package, before="", **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", before + RUN]
    done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True)
    assert not done.returncode, done.stderr.decode()
    return tuple(map(int, done.stdout.split()))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.long
def test_an_upgrade_of_a_callee_or_a_constant_reaches_a_cached_caller(package):
    assert [run(package), run(package)] == [(11, 0), (11, 1)]
    edit(package / "callee.py", "+ 1", "+ 2")
    assert run(package) == (12, 0)
    edit(package / "constants.py", "10", "20")
    assert run(package) == (22, 0)
    assert len(list(package.glob("__pycache__/caller.*.nbc"))) == 1


@pytest.mark.long
def test_with_nowhere_to_write_kernels_compile_without_a_cache(package):
    # A file in a folder's place stops even the superuser.
    (blocked := package / "__pycache__").touch()
    assert run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (11, 0)


@pytest.mark.long
def test_a_full_disk_costs_only_the_cache(package):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); "
    assert run(package, full) == (11, 0)
