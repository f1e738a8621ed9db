"""This code beside the first release, which is taken from the repository's history."""

import os
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path
from statistics import median

from validation.benchmark.measuring import timed

RELEASE = "a98255f"
_ROOT = Path(__file__).parents[2]

# Each line that it reads names a workload and a method. It answers with a new fit's seconds.
_WORKER = """
import sys, warnings
from pathlib import Path
from validation.benchmark import workloads
from validation.benchmark.measuring import timed
warnings.simplefilter("ignore")
for line in sys.stdin:
    name, method = line.split()
    workload = getattr(workloads, name)
    frame = frame if line == globals().get("last") else workload.frame(Path(sys.argv[1]))
    last = line
    print(timed(workload.history(frame).converge, method=method)[0], flush=True)
"""
# The workload, the method and the turns, whose median ratio counts. Football compiles joint EP.
_FITS = {
    "Tour tier: the fit ÷ the first release's": ("TOUR", "factorized", 61),
    "Football: joint EP ÷ the first release's": ("FOOTBALL", "joint", 3),
    "Tour tier: joint EP ÷ the first release's": ("TOUR", "joint", 1),
}


def rows(data: Path) -> dict[str, float]:
    """Return ratios of times, for which the two take turns."""
    archive = ["git", "-C", str(_ROOT), "archive", RELEASE, "ttt_pp"]
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=BytesIO(subprocess.check_output(archive))) as files:
            files.extractall(folder, filter="data")
        sides = _ROOT, Path(folder)
        label = "A first `ttt-pp rate --example`: time, with compiling, ÷ the first release's"
        found = {label: median(_first_run(sides[0]) / _first_run(sides[1]) for _ in range(5))}
        command, pipe = [sys.executable, "-c", _WORKER, str(data.resolve())], subprocess.PIPE
        environment = os.environ | {"PYTHONPATH": str(_ROOT)}
        one, other = (
            subprocess.Popen(command, cwd=side, env=environment, stdin=pipe, stdout=pipe, text=True)
            for side in sides
        )
        with one, other:
            for label, (name, method, count) in _FITS.items():
                turns = [[_ask(w, f"{name} {method}") for w in (one, other)] for _ in range(count)]
                found[label] = median(ours / theirs for ours, theirs in turns)
    return found


def _ask(worker: "subprocess.Popen[str]", line: str) -> float:
    assert worker.stdout is not None
    print(line, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def _first_run(side: Path) -> float:
    """Return the seconds of a run with no cached kernels."""
    command = [sys.executable, "-m", "ttt_pp", "rate", "--example"]
    with tempfile.TemporaryDirectory() as cache:
        options = {"cwd": side, "env": os.environ | {"NUMBA_CACHE_DIR": cache}, "check": True}
        return timed(subprocess.run, command, capture_output=True, **options)[0]
