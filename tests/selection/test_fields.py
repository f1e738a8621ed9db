"""Tuning and backtests where events have three or more teams."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.selection import mean_share, pairs_right
from ttt_pp.selection.elo import Elo
from ttt_pp.selection.pairs import MAX_PAIRS, Pairs


def history_of(results, outcome=ttt.Outcome.ranking, **model):
    """One event a time, between the first so many players."""
    history = ttt.History(**{"fields": "exact", "sigma": 1, "gamma": 0} | model)
    history.add_events(
        ttt.Event(time, [[f"p{who}"] for who in range(len(values))], outcome(list(values)))
        for time, values in enumerate(results)
    )
    return history


def tied_ranks(sizes, levels=3):
    rng = np.random.default_rng(0)
    return [
        np.sort(rng.integers(levels, size=n))[np.argsort(np.arange(n) + rng.normal(0, n / 3, n))]
        for n in sizes
    ]


def by_brute_force(ranks, means):
    right = [
        a == b or (x > y if a < b else y > x)
        for (a, x), (b, y) in itertools.combinations(zip(ranks, means, strict=True), 2)
    ]
    return np.mean(right) if right else math.nan


@given(st.lists(st.lists(st.tuples(st.integers(0, 4), st.integers(-9, 9), st.booleans()))))
def test_right_pairs_are_those_of_brute_force(events):
    starts = np.cumsum([0, *map(len, events)])
    ranks, means, counted = np.array([row for event in events for row in event]).reshape(-1, 3).T
    share, entrants = pairs_right(starts, ranks, means, counted)
    kept = [[row for row in event if row[2]] for event in events]
    expected = [by_brute_force([r[0] for r in rows], [r[1] for r in rows]) for rows in kept]
    np.testing.assert_allclose(share, expected)
    weights = [len(rows) * (len(rows) > 1) for rows in kept]
    assert entrants.tolist() == weights
    mean = np.average(np.nan_to_num(expected), weights=weights) if any(weights) else math.nan
    np.testing.assert_allclose(mean_share(share, entrants), mean)


@pytest.mark.parametrize(("means", "fault"), [([1, 2], "shapes"), ([1, 2, math.nan], "NaN")])
def test_unusable_means_are_refused(means, fault):
    with pytest.raises(ttt.InvalidParameter, match=fault):
        pairs_right([0, 3], [1, 2, 3], means, [True] * 3)


def textbook_elo(results, k):
    """Yield the ratings before each event, in log odds."""
    ratings = np.zeros(max(map(len, results)))
    for ranks in map(np.array, results):
        own = ratings[: len(ranks)]
        yield own.copy()
        surprise = (ranks[:, None] < ranks) - special.expit(own[:, None] - own)
        own += (
            k * math.log(10) / 400 * (surprise * (ranks[:, None] != ranks)).sum(1) / (len(own) - 1)
        )


@pytest.mark.parametrize(
    "outcome", [ttt.Outcome.ranking, lambda r: ttt.Outcome.scores([-x for x in r])]
)
def test_a_backtest_scores_what_fits_of_the_past_predict(outcome):
    # Players 6 and 7 join late, and event 8 is all one tie.
    results = tied_ranks([6] * 4 + [8] * 8)
    results[8] = np.zeros(8)
    result = ttt.backtest(history_of(results, outcome, p_draw=0.3), [], test_from=7)
    elo = list(textbook_elo(results, result.elo["k"]))
    noise = 2 + (outcome != ttt.Outcome.ranking)
    rows = []
    for time, ranks in list(enumerate(results))[7:]:
        fit = history_of(results[:time], outcome).filter()
        skills = [fit.current_skill(f"p{who}") for who in range(8)]
        won = [(i, j) for i in range(8) for j in range(8) if ranks[i] < ranks[j]]
        leads = [skills[i] - skills[j] for i, j in won]
        ours = stats.norm.cdf([lead.mu / math.sqrt(lead.sigma**2 + noise) for lead in leads])
        theirs = special.expit([elo[time][i] - elo[time][j] for i, j in won])
        row = {"entrants": (n := 8 if time >= 9 else 6)}
        for prefix, p, means in (("", ours, [s.mu for s in skills]), ("elo_", theirs, elo[time])):
            row[prefix + "log_loss"] = -np.log(p).mean() if won else math.nan
            row[prefix + "brier"] = ((1 - p) ** 2).mean() if won else math.nan
            row[prefix + "pairs_right"] = by_brute_force(ranks[:n], means[:n])
        rows.append(row)
    expected = pd.DataFrame(rows)
    # The filter iterates each event to 1e-6.
    np.testing.assert_allclose(result.events[expected.columns], expected, atol=1e-5)
    assert result.log_loss == pytest.approx(expected["log_loss"].mean(), abs=1e-5)
    assert result.pairs_right == pytest.approx(
        np.average(expected["pairs_right"], weights=expected["entrants"])
    )
    assert np.isfinite(result.scores.to_numpy()).all()
    assert not result.forecasts[["p_draw", "elo_p_draw"]].to_numpy().any()
    assert "draw" not in set(result.forecasts["outcome"])
    assert result.elo["draw_margin"] == 0
    whole, past = (history_of(r, outcome).filter().log_evidence() for r in (results, results[:7]))
    assert result.log_score == pytest.approx(whole - past, abs=1e-4)
    tuning = ttt.tune(history_of(results, outcome), ["sigma"], objective="log-loss", level=None)
    tuned = ttt.backtest(tuning.history, [], test_from=1).events["log_loss"]
    assert -tuning.score == pytest.approx(math.log(2) + tuned.sum())


def test_duels_keep_their_draws_beside_exact_fields():
    results = [[0, 0], [0, 1, 1, 1], [0, 1], [1, 0, 0]] * 3
    result = ttt.backtest(history_of(results, p_draw=0.3), [], test_from=8)
    rows = result.forecasts
    assert rows["event"].tolist() == [8, 9, 9, 9, 10, 11, 11]
    for prefix in ("p_", "elo_p_"):
        assert (rows[prefix + "draw"] > 0).tolist() == rows["event"].isin([8, 10]).tolist()
        np.testing.assert_allclose(rows.filter(regex=f"^{prefix}").sum(axis=1), 1)
    assert len(result.calibration()[0]) == 2 * 3 + 5 * 2
    assert math.isnan(result.events["pairs_right"][0])


def test_duels_alone_have_no_share_of_pairs():
    result = ttt.backtest(history_of([[0, 1]] * 9), [])
    assert "pairs_right" not in result.scores
    assert math.isnan(result.pairs_right)


@pytest.mark.parametrize(("size", "placed"), [(2000, 1), (30_000, 1), (5000, 3), (70_000, 70_000)])
def test_a_sample_of_pairs_is_uniform_among_the_ordered_ones(size, placed):
    places = np.minimum(np.random.default_rng(0).permutation(size), placed)
    frame = pd.DataFrame({"time": 0, "event": 0, "player": range(size), "rank": places + 1})
    pairs = Pairs.of(inside(ttt.read_history(frame)).record)
    better, worse = np.sort(pairs.table.result[[pairs.first, pairs.second]] - 1, axis=0)
    behind = size - 1 - np.arange(placed)
    assert len(better) == min(behind.sum(), MAX_PAIRS)
    assert (better < worse).all()
    assert (pairs.first < pairs.second).all()
    # Each stretch of the pairs gives one, so a count is off by less than two.
    edges = np.linspace(0, placed, 4)
    share = np.histogram(np.arange(placed), edges, weights=behind)[0] / behind.sum()
    np.testing.assert_allclose(np.histogram(better, edges)[0], share * len(better), atol=2)


def test_elo_meets_every_opponent_in_a_large_field():
    results = tied_ranks([400] * 4, levels=5)
    record = inside(history_of(results)).record
    found = Elo(k=200).strengths(record, Pairs.of(record))
    expected = np.concatenate(list(textbook_elo(results, 200)))
    # Two linear interpolations of the logistic, each off by at most step² / 80, in each of the two
    # sums of three updates at a rate of 1.15.
    step = np.ptp(expected) / 254
    np.testing.assert_allclose(found, expected, rtol=0, atol=14 * step**2 / 80)


def test_a_file_of_fields_is_given_no_draw_rate():
    rows = [
        (t, t, f"p{i}", r + 1)
        for t, ranks in enumerate(tied_ranks([5] * 8))
        for i, r in enumerate(ranks)
    ]
    history = ttt.read_history(pd.DataFrame(rows, columns=["time", "event", "player", "rank"]))
    assert ttt.backtest(history).values.keys() == {"sigma", "gamma"}
    assert "p_draw" in ttt.backtest(history.with_model(fields="chained"), []).values


@pytest.mark.parametrize(
    ("results", "message"),
    [([[0, 1, 2], [0, 0, 0]], "nothing to score"), ([[0, 0, 0], [0, 1, 2]], "would be tuned on")],
)
def test_a_side_with_no_ordered_pair_is_refused(results, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.backtest(history_of(results), test_from=1)


def test_compare_takes_exact_fields_but_not_beside_chained_ties():
    history = history_of([*tied_ranks([5] * 5), [0, 0, 0]], p_draw=0.2)
    table = ttt.compare({"a": history, "b": history.with_model(sigma=2)}, [], method="filter").table
    assert table.loc["a", "evidence"] == pytest.approx(history.filter().log_evidence(), abs=1e-4)
    assert np.isfinite(table["forecast_se"]).all()
    with pytest.raises(ttt.InvalidParameter, match="differ in fields"):
        ttt.compare({"a": history, "b": history.with_model(fields="chained")})
