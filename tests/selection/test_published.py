"""The forecasts of real results that the manual publishes."""

import numpy as np
import pandas as pd
import pytest

from ttt_pp.cli import main
from validation.forecasts.atp import CANDIDATES


def tour(rng):
    """Return 12 days of 4 matches, in the columns of ``atp_details.csv.gz``."""
    winner, loser = np.concatenate([rng.permutation(8) for _ in range(12)]).reshape(-1, 2).T
    days = 40 * (np.arange(48) // 4)
    return pd.DataFrame(
        {
            "date": np.datetime64("2000-01-01") + days,
            "winner": [f"p{n}" for n in winner],
            "loser": [f"p{n}" for n in loser],
            "surface": rng.choice(["Hard", "Clay"], 48),
            "best_of": rng.choice([3, 5], 48),
            "winner_games": rng.integers(12, 19, 48).astype(float),
            "loser_games": rng.integers(0, 14, 48).astype(float),
            "winner_age": 18 + 2 * winner + days / 365.25,
            "loser_age": 18 + 2 * loser + days / 365.25,
        }
    )


@pytest.mark.long
@pytest.mark.parametrize("name", CANDIDATES)
def test_nothing_that_happens_in_a_match_informs_its_own_days_forecasts(name, tmp_path):
    def forecasts(matches):
        matches.to_csv(source := tmp_path / "tour.csv", index=False)
        words = ["backtest", source, "--no-tune", "--test-from", day, "--out", tmp_path / "out.csv"]
        with pytest.raises(SystemExit) as ended:
            main([*map(str, words), *CANDIDATES[name].split()])
        assert not ended.value.code
        return pd.read_csv(tmp_path / "out.csv")

    matches = tour(np.random.default_rng(0))
    day, changed = matches["date"][40].date(), matches.copy()
    # A rout, an unfinished match, and the other winner.
    changed.loc[[40, 41], ["winner_games", "loser_games"]] = [[18, 0], [np.nan, np.nan]]
    sides = ["winner", "winner_age", "loser", "loser_age"]
    changed.loc[42, sides] = matches.loc[42, sides[2:] + sides[:2]].to_numpy()
    before, after = forecasts(matches), forecasts(changed)
    after.loc[2, "p_first"] = after.loc[2, "p_second"]
    moved = np.abs(after["p_first"] - before["p_first"])
    assert moved[:4].max() < 1e-9  # rounding alone
    assert moved[4:].max() > 1e-3
