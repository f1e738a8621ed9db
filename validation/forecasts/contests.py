"""Rate Codeforces and Formula 1 beside Elo-MMR, by its measure: the share of pairs in order.

Models are tuned and chosen on the first tenth of the contests, and scored on the rest.
"""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import elo_mmr_py
import numpy as np
import pandas as pd

import ttt_pp as ttt
from ttt_pp.selection import mean_share, pairs_right
from ttt_pp.selection.ordering import MIN_EARLIER_EVENTS
from validation.forecasts import protocol
from validation.pages import table

TRAIN_SHARE = 0.1
FILES = {
    "Codeforces": ("codeforces.parquet", {}),
    "Formula 1": ("f1_finishers.csv", {"race": "event", "driver": "player", "position": "rank"}),
}


@dataclass(frozen=True)
class PracticeDrift(ttt.Drift):
    """Skill grows with the logarithm of contests entered, and with practice between them.

    A gap of half a year or more is worth about ``practice``, which falls as the power ``fade`` of
    the contests entered. It adds no variance.
    """

    growth: float = ttt.parameter(0.3)
    games: float = ttt.parameter(2.0, lower=0, strict=True)
    practice: float = ttt.parameter(0.5)
    fade: float = ttt.parameter(0.1)

    def gain(self, steps: ttt.Steps, xp: Any) -> Any:
        before, after = (xp.log1p(n / self.games) for n in (steps.played_at_start, steps.played))
        between = -np.expm1(-steps.elapsed / 180) * np.maximum(steps.played, 1) ** -self.fade
        return self.growth * (after - before) + self.practice * between


WALK = ttt.ConstantDrift(0.025)
CAREER = ttt.CareerDrift(growth=0.6, games=3, bend=0, wear=0, rust=0)
CANDIDATES = {
    "walk": WALK,
    "walk, experience": WALK + ttt.ExperienceDrift(1.9, 11),
    "walk, practice": WALK + PracticeDrift(),
    "walk, appearances, career": WALK + ttt.PerAppearanceDrift(0.05) + CAREER,
}
# These two would be carried far past the short careers that they are tuned on.
UNTUNED = ("wear", "bend")


def main() -> None:
    """Run the protocol on both files of a folder."""
    folder = protocol.data_path(__doc__)
    results = {name: measure(folder / file, names) for name, (file, names) in FILES.items()}
    header = ["Pairs right", *(f"{n}: {part}" for n in results for part in ("training", "test"))]
    rows = [
        [model, *(cell for found in results.values() for cell in _cells(found, model))]
        for model in results["Codeforces"]["models"]
    ]
    ours, theirs = results["Codeforces"]["seconds"].values()
    speed = (
        f"In the same run, the default filter took {ours:.1f} s on Codeforces and `mmr-fast` "
        f"{theirs:.1f} s, a ratio of {ours / theirs:.2f}. Reading the file counts in neither."
    )
    protocol.publish("contests", results, f"{table(header, rows)}\n\n{speed}")


def _cells(found: dict[str, Any], model: str) -> list[str]:
    bold = "**" * (model == found["chosen"])
    return [f"{bold}{found['models'][model][part]:.2%}{bold}" for part in ("training", "test")]


def measure(path: Path, names: dict[str, str]) -> dict[str, Any]:
    """Return every model's scores on one file, the model chosen, and both systems' times."""
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    frame = frame.rename(columns=names)[["date", "event", "player", "rank"]]
    frame = frame.assign(date=pd.to_datetime(frame["date"])).sort_values(["date", "event"])
    dates = frame.groupby("event", sort=False)["date"].first()
    test_from = dates.iloc[int(TRAIN_SHARE * len(dates))]
    scored_from = dates.iloc[int(protocol.WARM_UP * TRAIN_SHARE * len(dates))]
    whole, training = ttt.read_history(frame), ttt.read_history(frame[frame["date"] < test_from])

    training.filter()  # Compiling is not timed.
    start = time.perf_counter()
    whole.filter()
    seconds = {"filter": time.perf_counter() - start}
    before, seconds["mmr-fast"] = elo_mmr_ratings(frame)
    print(seconds, flush=True)

    values: dict[str, dict[str, Any]] = {"default": {}}
    for name, drift in CANDIDATES.items():
        tuned = ["sigma", *(p for p in drift.ranges() if p not in UNTUNED)]
        first = training.with_model(drift=drift, sigma=1.4)
        found = ttt.tune(first, tuned, method="filter", level=None)
        values[name] = {"drift": found.history.model.drift, "sigma": found.values["sigma"]}

    def score(history: ttt.History, name: str, first: Any) -> float:
        return ttt.backtest(history.with_model(**values[name]), [], test_from=first).pairs_right

    trained = {name: score(training, name, scored_from) for name in values}
    chosen = max(trained, key=trained.__getitem__)
    models = {
        name: {
            "training": trained[name],
            "test": score(whole, name, test_from),
            "model": repr(values[name]),
        }
        for name in values
    }
    later = frame["date"] >= test_from
    models["Elo-MMR, `mmr-fast`"] = {
        "training": share_right(frame, before, ~later & (frame["date"] >= scored_from)),
        "test": share_right(frame, before, later),
    }
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"data_sha256": digest, "chosen": chosen, "models": models, "seconds": seconds}


def elo_mmr_ratings(frame: pd.DataFrame) -> tuple[Any, float]:
    """Return each entrant's Elo-MMR rating before the contest, and the seconds that rating took."""
    frame = frame.assign(contest=pd.factorize(frame["event"])[0])
    contests = []
    for _, entries in frame.sort_values(["contest", "rank"]).groupby("contest"):
        places = ((entries["rank"].rank(method=end) - 1).astype(int) for end in ("min", "max"))
        standings = list(zip(entries["player"], *places, strict=True))
        contests.append(elo_mmr_py.Contest(standings=standings))
    start = time.perf_counter()
    players = elo_mmr_py.rate(contests, system="mmr-fast")
    seconds = time.perf_counter() - start
    after = pd.DataFrame(
        [(n, e.contest_index, e.rating_mu) for n, player in players.items() for e in player.events],
        columns=["player", "contest", "rating"],
    )
    ratings = frame.merge(after, how="left", on=["player", "contest"]).groupby("player")["rating"]
    # A contest in which all tie gives no rating, and a newcomer has 1500.
    return ratings.ffill().groupby(frame["player"].to_numpy()).shift().fillna(1500), seconds


def share_right(frame: pd.DataFrame, ratings: Any, scored: Any) -> float:
    """Return the measure of ratings, with one for each row, over the scored rows."""
    known = frame.groupby("player").cumcount() >= MIN_EARLIER_EVENTS
    starts = np.append(0, frame.groupby("event", sort=False).size().cumsum())
    return mean_share(*pairs_right(starts, frame["rank"], ratings, known & scored))


if __name__ == "__main__":
    main()
