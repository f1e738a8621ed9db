"""Check that tuning recovers a known curve of age."""

from collections import Counter

import numpy as np

import ttt_pp as ttt
from ttt_pp.selection import age_curve
from validation.forecasts import protocol
from validation.pages import table

TRUTH = ttt.AgeDrift(peak=28, rise=2.5, decline=1.5)
AGES = (19, 37)
LEAGUES = 40


def league(seed: int, seats: int = 20, years: int = 16, games: int = 5) -> ttt.History:
    """Return a league under `TRUTH`, whose own model is `AgeDrift`'s default.

    A career starts at an age from 17 to 32 and lasts 8 years. A newcomer then takes the seat.
    """
    rng, walk = np.random.default_rng(seed), ttt.ConstantDrift(0.1)
    history, scored = ttt.History(sigma=1, drift=walk + TRUTH), ttt.Outcome.scores([1, 0])
    players = [""] * seats
    for year in range(years):
        for seat in range(seats):
            if not year or (year + seat) % 8 == 0:
                players[seat] = f"{seat} from {year}"
                history.register(players[seat], attributes={"born": year - rng.uniform(17, 32)})
        pairs = np.reshape([rng.permutation(players) for _ in range(games)], (-1, 2, 1))
        history.add_events(ttt.Event(year, pair, scored) for pair in pairs.tolist())
    return ttt.simulate(history, random_seed=rng)[0].with_model(drift=walk + ttt.AgeDrift())


def covered(leagues: int) -> dict[str, int]:
    """Count the leagues in which each 95% interval, and the band at `AGES`, holds the truth."""
    counts: Counter[str] = Counter()
    for seed in range(leagues):
        tuning = ttt.tune(league(seed), list(TRUTH.ranges()))
        for name, (low, high) in tuning.intervals.items():
            counts[f"`{name}`"] += bool(low <= TRUTH.parameters()[name] <= high)
        for age, _, low, high in age_curve(tuning, AGES).to_numpy():
            counts[f"The band at {age:g}"] += bool(low <= TRUTH.curve(age) <= high)
    return dict(counts)


def main() -> None:
    """Measure the coverage."""
    counts = covered(LEAGUES)
    row = [f"{count} of {LEAGUES}" for count in counts.values()]
    protocol.publish("ages", counts, table(list(counts), [row]), page="careers.md")


if __name__ == "__main__":
    main()
