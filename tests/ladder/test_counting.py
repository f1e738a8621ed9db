"""Counting in real processes that are killed, or that run at once."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ttt_pp.ladder import Ladder

MATCHES = 120
ROOT = Path(__file__).parents[2]

# It says when it holds the write lock with `pause` statements begun, and then waits to be killed.
VICTIM = """
import sys
from ttt_pp.ladder import Ladder
ladder, (pause, left) = Ladder(sys.argv[1]), (sys.argv[2], [int(sys.argv[3])])
def trace(statement):
    left[0] -= statement.startswith(pause)
    if not left[0]:
        print("paused", flush=True)
        sys.stdin.read()
ladder._store._db.set_trace_callback(trace)
ladder.season("go").count()
"""
# It lets go of the lock between matches for long enough that its rival gets turns.
RIVAL = """
import sys, time
from ttt_pp.ladder import Ladder
season = Ladder(sys.argv[1]).season("go")
counted = season.count(limit=1)
print("ready", flush=True)
sys.stdin.readline()
while batch := season.count(limit=3):
    counted += batch
    time.sleep(0.01)
print(counted)
"""


def launch(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, text=True, cwd=ROOT, **pipes)


@pytest.fixture(scope="module")
def backlog(tmp_path_factory):
    """A file of uncounted results, stored out of order, and the season one counter makes of it."""
    folder, rng = tmp_path_factory.mktemp("backlog"), np.random.default_rng(0)
    with Ladder(folder / "backlog.db", create=True) as ladder:
        ladder.create_game("go")
        season = ladder.create_season("go", "s")
        for number in range(6):
            season.submit(f"m{number}", owner="ann", baseline=True)
        made = [season.add_match(1 + rng.permutation(6)[:3]).id for _ in range(MATCHES)]
        order = rng.permutation(made).tolist()
        for match in order:
            season.record(match, rng.integers(3, size=3))
    with Ladder(shutil.copy(folder / "backlog.db", folder / "expected.db")) as ladder:
        assert ladder.season("go").count() == order
        return folder / "backlog.db", order, ladder.season("go").to_dict()


@pytest.mark.long
def test_a_killed_counter_loses_nothing_and_repeats_nothing(backlog, tmp_path):
    source, order, expected = backlog
    path = shutil.copy(source, tmp_path)
    # Killed with one seat of the third match rated, then with all of one done but the commit.
    for statement, number, done in [("INSERT INTO rating_changes", 8, 2), ("COMMIT", 5, 5)]:
        with launch(VICTIM, path, statement, number) as victim:
            try:
                assert victim.stdout.readline() == "paused\n"
            finally:
                victim.kill()
        assert victim.returncode == -signal.SIGKILL
        with Ladder(path, read_only=True) as ladder:
            season = ladder.season("go")
            rated = {m.id for m in season.matches() if any(s.rating_change for s in m.seats)}
            assert rated == {m.id for m in season.matches(state="counted")} == set(order[:done])
            assert sum(row.season_matches for row in season.standings()) == 3 * done
    with Ladder(path) as ladder:
        assert ladder.season("go").count() == order[5:]
        assert ladder.season("go").to_dict() == expected


@pytest.mark.long
def test_two_counters_at_once_share_the_work(backlog, tmp_path):
    source, order, expected = backlog
    path = shutil.copy(source, tmp_path)
    with launch(RIVAL, path) as first, launch(RIVAL, path) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        first.stdin.close()
        second.stdin.close()
        shares = [json.loads(rival.stdout.read()) for rival in (first, second)]
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == sorted(order)
    with Ladder(path) as ladder:
        assert ladder.season("go").to_dict() == expected
