"""Check that tuning recovers a known curve of age, from wins and losses alone."""

from collections import Counter

import numpy as np

import ttt_pp as ttt
from ttt_pp.selection import age_curve
from validation.forecasts import protocol
from validation.pages import table

TRUTH = ttt.AgeDrift(peak=28, rise=2.5, decline=1.5)
AGES = (19, 37)
LEAGUES = 100


def league(seed: int, players: int = 40, years: int = 12, games: int = 6) -> ttt.History:
    """Return a league of ages 17 to 39 under `TRUTH`. Its own model is `AgeDrift`'s default."""
    rng, walk = np.random.default_rng(seed), ttt.ConstantDrift(0.1)
    history, won = ttt.History(sigma=1, drift=walk + TRUTH), ttt.Outcome.ranking([0, 1])
    for key in range(players):
        history.register(key, attributes={"born": -rng.uniform(17, 40 - years)})
    history.add_events(
        ttt.Event(year, [[one], [other]], won)
        for year in np.repeat(range(years), games).tolist()
        for one, other in rng.permutation(players).reshape(-1, 2).tolist()
    )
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
