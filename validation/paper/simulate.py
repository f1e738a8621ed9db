"""Write small simulated stand-ins for the four data files, under the same names."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def football(rng: np.random.Generator) -> pd.DataFrame:
    """Return friendlies of 2017, and a World Cup in 2018."""
    skill = rng.normal(0, 0.3, 6)
    home, away = np.transpose([rng.choice(len(skill), 2, replace=False) for _ in range(40)])
    matches = pd.DataFrame(
        {
            "date": np.repeat(["2017-06-01", "2018-06-14"], 20),
            "home_team": [f"team {number}" for number in home],
            "away_team": [f"team {number}" for number in away],
            "home_score": rng.poisson(np.exp(skill[home] - skill[away])),
            "away_score": rng.poisson(np.exp(skill[away] - skill[home])),
            "tournament": np.repeat(["Friendly", "FIFA World Cup"], 20),
        }
    )
    # The paper reports on teams that lost every match, so there must be one.
    matches.loc[0, ["away_team", "home_score", "away_score"]] = ["minnows", 1, 0]
    return matches


def contests(rng: np.random.Generator, *, ties: bool) -> pd.DataFrame:
    """Return monthly contests from 2011 on. Whole points make ties."""
    skill, rows = pd.Series(rng.normal(0, 1, 10)), []
    for event, date in enumerate(pd.date_range("2011-01-01", periods=24, freq="MS")):
        points = skill + rng.normal(0, 1, len(skill))
        ranks = (points.round() if ties else points).rank(method="min", ascending=False)
        rows += [(date, event, f"player {number}", int(rank)) for number, rank in ranks.items()]
    return pd.DataFrame(rows, columns=["date", "event", "player", "rank"])


def tennis(rng: np.random.Generator) -> pd.DataFrame:
    """Return weekly matches from 2010 on, among players whose skills walk."""
    skill, ages, rows = rng.normal(0, 1, 12), rng.uniform(17, 30, 12), []
    for week, date in enumerate(pd.date_range("2010-01-04", periods=350, freq="7D")):
        skill += rng.normal(0, 0.1, len(skill))
        pair = rng.choice(len(skill), 2, replace=False)
        pair = pair[np.argsort(-rng.normal(skill[pair]))]
        rows.append((date, *(f"player {n}" for n in pair), *(ages[pair] + week / 52), "tour"))
    return pd.DataFrame(
        rows, columns=["date", "winner", "loser", "winner_age", "loser_age", "tier"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    folder, rng = parser.parse_args().folder, np.random.default_rng(0)
    if folder.exists():
        parser.error(f"{folder} exists, and may hold real data. Name a new folder.")
    folder.mkdir(parents=True)
    football(rng).to_csv(folder / "football.csv", index=False)
    contests(rng, ties=False).to_csv(folder / "f1_finishers.csv", index=False)
    contests(rng, ties=True).to_parquet(folder / "codeforces.parquet")
    tennis(rng).to_csv(folder / "atp_details.csv.gz", index=False)


if __name__ == "__main__":
    main()
