"""The histories that every engine is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ttt_pp as ttt

SIGMA = 1.6


@dataclass(frozen=True)
class Workload:
    """A file under the data folder, or a simulated history of ``events`` duels."""

    name: str
    gamma: float
    file: str | None = None
    tier: str | None = None
    events: int = 0

    def frame(self, data: Path) -> pd.DataFrame:
        """Return the results as a user would hold them."""
        if self.file is None:
            return _simulated(self.events, self.gamma)
        frame = pd.read_csv(data / self.file, keep_default_na=False)
        return frame[frame["tier"] == self.tier] if self.tier else frame

    def history(self, frame: pd.DataFrame, **options: Any) -> ttt.History:
        """Return a new history of those results, with nothing computed yet."""
        model: dict[str, Any] = {"sigma": SIGMA, "drift": ttt.ConstantDrift(self.gamma)}
        return ttt.read_history(frame, **(model | options))


TOUR = Workload("ATP tour tier", 0.036, "atp_singles.csv.gz", tier="tour")
ATP = Workload("ATP, all", 0.036, "atp_singles.csv.gz")
FOOTBALL = Workload("Football, with draws", 0.01, "football.csv")
DOUBLES = Workload("ATP doubles", 0.03, "atp_doubles.csv.gz")
F1 = Workload("F1 races", 0.03, "f1_finishers.csv")


def simulated(events: int) -> Workload:
    """Return the workload of that many simulated duels."""
    return Workload(f"Simulated, {events:,}", 0.03, events=events)


def ring(players: int, reach: int, games: int = 200) -> pd.DataFrame:
    """Return duels over 2,000 days between players at most ``reach`` apart on a ring."""
    rng, events = np.random.default_rng(0), players * games // 2
    first, day = rng.integers(players, size=events), np.arange(events) * 2000 // events
    second = (first + rng.integers(1, reach + 1, size=events)) % players
    return _played(rng, players, day, first, second, 0.03)


def _simulated(events: int, gamma: float) -> pd.DataFrame:
    """Duels over 2,000 days, 100 games to a player, a fifth of whom are active at a time."""
    rng = np.random.default_rng(0)
    players, days = max(events // 50, 50), 2000
    active, day = players // 5, np.arange(events) * days // events
    oldest = day * (players - active) // days
    first = rng.integers(active, size=events)
    second = (first + rng.integers(1, active, size=events)) % active
    return _played(rng, players, day, first + oldest, second + oldest, gamma)


def _played(
    rng: Any, players: int, day: Any, first: Any, second: Any, gamma: float
) -> pd.DataFrame:
    # Skills walk from one block of 50 days to the next, which is close enough to time a fit.
    steps = rng.normal(0, gamma * 50**0.5, (day[-1] // 50 + 1, players))
    steps[0] = rng.normal(0, SIGMA, players)
    skill = steps.cumsum(axis=0)
    won = skill[day // 50, first] - skill[day // 50, second] > rng.normal(0, 2**0.5, len(day))
    columns = {"winner": np.where(won, first, second), "loser": np.where(won, second, first)}
    return pd.DataFrame({"time": day, **columns}).astype(np.int32)
