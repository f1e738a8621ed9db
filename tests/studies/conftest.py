import textwrap

import pytest

NAME = "A_&_B%"

GAMES = "time,winner,loser\n" + "".join(
    f"{day},{NAME},{other}\n" for day in range(3) for other in ("[x]", "$y^", "=z")
)

DRIFT = """
from dataclasses import dataclass
import os, pathlib, time
import ttt_pp as ttt

@dataclass(frozen=True)
class Mine(ttt.Drift):
    gamma: float = ttt.parameter(0.2, lower=0)

    def variance(self, steps, xp):
        return self.gamma**2 * steps.elapsed**0.75

@dataclass(frozen=True)
class Gated(Mine):
    '''In a process that is given a GATE, says so and waits for as long as that file is there.'''

    def variance(self, steps, xp):
        gate = pathlib.Path(os.environ.get("GATE", "/no/gate"))
        if gate.exists() and self.gamma != 0.2:
            gate.with_suffix(".reached").touch()
            while gate.exists():
                time.sleep(0.05)
        return super().variance(steps, xp)

@dataclass(frozen=True)
class Brittle(Mine):
    '''Works at its starting value, which is all that is tried before a run.'''

    def variance(self, steps, xp):
        if self.gamma != 0.2 and os.environ.get("BRITTLE") == "raise":
            raise RuntimeError("broken on purpose")
        if self.gamma != 0.2 and os.environ.get("BRITTLE") == "exit":
            os._exit(3)
        return super().variance(steps, xp)
"""

COMPARISON = """
kind = "comparison"
seed = 3
replicates = 3
options = {{ scores = [], level = false }}
figures = {{ dpi = 50 }}

[[models]]
name = "walk"
drift = "constant(gamma=0.5)"

[[models]]
name = "mine"
drift = "my_drifts:{drift}"
tune = ["gamma"]

[[histories]]
name = "league"
simulate = {{ competitors = 4, games = 12, periods = 6, outcome = "scores" }}
truth = "walk"

[[histories]]
file = "games.csv"
replay = true
"""

ACCURACY = """
title = "<b>Accuracy</b> of 100% & more"
figures = { dpi = 50 }

[[histories]]
file = "games.csv"
model = { sigma = 2, drift = "my_drifts:Mine(gamma=0.3)" }

[[histories]]
name = "*league*"
simulate = { competitors = 3, games = 4 }
model = { sigma = 1 }
vary = { sigma = [0.5] }
"""


def write(folder, text):
    (folder / "games.csv").write_text(GAMES)
    (folder / "my_drifts.py").write_text(DRIFT)
    (folder / "study.toml").write_text(textwrap.dedent(text), encoding="utf-8")
    return folder / "study.toml"


@pytest.fixture
def no_figures(monkeypatch):
    """Leaves the figures out, which take most of a small study's time."""
    monkeypatch.setattr("ttt_pp.studies.outputs._write_figure", lambda *arguments: "")


@pytest.fixture
def study_of(tmp_path):
    """Writes a study file, with a file of games and a module of drifts beside it."""
    return lambda text: write(tmp_path, text)


@pytest.fixture
def comparison(study_of):
    return lambda drift="Mine": study_of(COMPARISON.format(drift=drift))


@pytest.fixture
def small(study_of):
    """A study of one quick task."""
    return study_of("kind = 'comparison'\nfigures.dpi = 150\nhistories = [{ file = 'games.csv' }]")


@pytest.fixture(scope="session")
def accuracy(tmp_path_factory):
    """A finished study with NUTS in it."""
    from ttt_pp.studies import run_study

    folder = tmp_path_factory.mktemp("accuracy")
    return run_study(write(folder, ACCURACY), folder / "out", workers=1)
