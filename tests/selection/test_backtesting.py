import datetime as dt
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ttt_pp as ttt
from tests.support import history_of, random_case
from ttt_pp.model.internal import inside
from ttt_pp.selection.elo import Elo
from ttt_pp.selection.pairs import MAX_PAIRS, Pairs
from validation.forecasts.recovery import league

CHANCES = ["p_first", "p_draw", "p_second"]
ALL_CHANCES = [*CHANCES, *(f"elo_{name}" for name in CHANCES)]


def rebuilt(history, events):
    other = ttt.History(**vars(history.model))
    other.add_events(events)
    return other


@pytest.mark.parametrize("method", ["filter", "smoother"])
def test_a_forecast_is_the_prediction_of_a_fit_to_the_past(method):
    history = league(0, rounds=12, p_draw=0.25)
    result = ttt.backtest(history, [], test_from=9, method=method, iterations=400)
    for time, rows in result.forecasts.groupby("time"):
        past = rebuilt(history, [event for event in history.events() if event.time < time])
        fit = past.filter() if method == "filter" else past.converge()
        for row in rows.itertuples():
            one, other = (fit.current_skill(key).forget(0.2) for key in (row.first, row.second))
            lead = one - other + ttt.Gaussian(0, math.sqrt(2))
            margin = stats.norm.ppf(0.625) * math.sqrt(2)
            assert row.p_first == pytest.approx(lead.probability_above(margin), abs=1e-5)
            assert row.p_second == pytest.approx(lead.probability_below(-margin), abs=1e-5)


@pytest.mark.parametrize("method", ["filter", "smoother"])
@settings(max_examples=5)
@given(seed=st.integers(0, 10_000))
@pytest.mark.long
def test_later_results_change_no_earlier_forecast(method, seed):
    case = random_case(seed, events=40)
    before = ttt.backtest(history_of(case), test_from=4, method=method)
    for event in case["events"]:
        if event["time"] >= 6:
            kind = "scores" if "scores" in event else "ranks"
            event[kind] = [-value for value in event[kind]]
    after = ttt.backtest(history_of(case), test_from=4, method=method)
    assert (after.values, after.elo) == (before.values, before.elo)
    early = before.forecasts["time"] <= 6
    one, other = before.forecasts[ALL_CHANCES], after.forecasts[ALL_CHANCES]
    np.testing.assert_allclose(one[early], other[early], rtol=0, atol=1e-12)
    assert early.all() or not np.allclose(one[~early], other[~early], rtol=0, atol=1e-12)


@pytest.mark.parametrize("parameters", [None, [], ["gamma"]])
@pytest.mark.parametrize("early_draws", [0, 0.3])
def test_a_draw_rate_read_from_the_file_does_not_leak(parameters, early_draws):
    rows = [
        (e.time, e.teams[0][0].key, e.teams[1][0].key, *(1 - v for v in e.outcome.values))
        for e in league(0, p_draw=early_draws).events()
    ]
    frame = pd.DataFrame(rows, columns=["time", "home", "away", "home_score", "away_score"])
    changed = frame.copy()
    changed.loc[changed["time"] >= 25, ["home_score", "away_score"]] = 0
    histories = [ttt.read_history(table) for table in (frame, changed)]
    assert histories[0].model.p_draw < histories[1].model.p_draw
    one, other = (ttt.backtest(h, parameters).forecasts.query("time <= 25") for h in histories)
    np.testing.assert_allclose(one[ALL_CHANCES], other[ALL_CHANCES], rtol=0, atol=1e-12)


@pytest.mark.parametrize("size", [2, 4])
def test_listing_the_winner_first_changes_no_score(size):
    history = league(1, size=size)
    ranking = ttt.Outcome.ranking(list(range(size)))
    events = [
        ttt.Event(e.time, [e.teams[i] for i in np.argsort(e.outcome.values)], ranking)
        for e in history.events()
    ]
    one, other = (ttt.backtest(h, [], test_from=1) for h in (history, rebuilt(history, events)))
    assert set(other.forecasts["outcome"]) == {"first"}
    pd.testing.assert_frame_equal(one.scores, other.scores, atol=1e-6)
    assert other.calibration()[1].mean() == 0.5


def test_strangers_are_a_coin_toss_whoever_is_listed_first():
    history = ttt.History()
    for day in range(10):
        history.record_winner(f"w{day}", f"l{day}", dt.datetime(2024, 1, 1 + day, tzinfo=dt.UTC))
    result = ttt.backtest(history, [])
    for row in ("model", "elo"):
        assert result.scores.loc[row].tolist()[:3] == pytest.approx([math.log(2), 0.25, 0.5])
    assert result.test_from == result.forecasts["time"][0] == dt.datetime(2024, 1, 8, tzinfo=dt.UTC)


@pytest.mark.parametrize("design", [{"size": 4, "p_draw": 0.2}, {"scored": True, "score_scale": 3}])
def test_log_scores_add_up_to_the_filters_evidence(design):
    history = league(2, **design)
    past = rebuilt(history, [event for event in history.events() if event.time < 10])
    expected = history.filter().log_evidence() - past.filter().log_evidence()
    assert ttt.backtest(history, [], test_from=10).log_score == pytest.approx(expected, abs=1e-5)


def test_a_margin_model_gives_calibrated_wins_draws_and_losses():
    exact = league(3, players=20, rounds=150, scored=True, gamma=0.1)
    goals = [
        ttt.Event(e.time, e.teams, ttt.Outcome.scores(np.round(e.outcome.values).tolist()))
        for e in exact.events()
    ]
    rows = ttt.backtest(rebuilt(exact, goals), train_share=0.5).forecasts
    np.testing.assert_allclose(rows[CHANCES].sum(axis=1), 1)
    for name in ("first", "draw", "second"):
        chance = rows[f"p_{name}"]
        # Binomial noise, once in the test events and once in the training events.
        error = math.sqrt(2 * (chance * (1 - chance)).sum())
        assert abs((rows["outcome"] == name).sum() - chance.sum()) < 3 * error
    z = (rows["margin"] - rows["margin_mu"]) / rows["margin_sigma"]
    assert z.std() == pytest.approx(1, abs=3 / math.sqrt(len(z)))


def test_an_effect_on_both_sides_cancels_and_teams_are_named_by_their_players():
    results = []
    for extra in ([], [ttt.Member("car", effect=True)]):
        history = ttt.History()
        for time in range(4):
            history.event(time).team(["a", "b", *extra]).team(["c", *extra]).winner(0).commit()
        results.append(ttt.backtest(history, []).forecasts)
    np.testing.assert_allclose(results[0][CHANCES], results[1][CHANCES], atol=1e-9)
    assert results[1].loc[0, ["first", "second"]].tolist() == ["a + b", "c"]


def test_elo_is_the_textbook_one_and_waits_for_the_day_to_end():
    history = ttt.History(p_draw=0.1)
    history.record_winner("a", "b", 1)
    history.record_draw("a", "c", 1)
    history.record_winner("b", "a", 2)
    record = inside(history).record
    pairs = Pairs.of(record)
    strengths = Elo(k=32).strengths(record, pairs)
    chances = np.exp(Elo(k=32).log_probabilities(strengths, pairs))
    a = 16 + 32 * (0.5 - 1 / (1 + 10 ** (-16 / 400)))
    np.testing.assert_allclose(chances[:, 0], [0.5, 0.5, 1 / (1 + 10 ** ((a + 16) / 400))])
    drawn = np.exp(Elo(k=32, draw_margin=90).log_probabilities(strengths, pairs))
    np.testing.assert_allclose(drawn.sum(axis=1), 1)


def test_a_huge_event_is_scored_on_a_sample_of_pairs():
    pairs = Pairs.of(inside(league(0, players=300, size=300, rounds=1)).record)
    assert len(pairs.first) == MAX_PAIRS
    assert (pairs.first < pairs.second).all()
    # Uniform pairs lie a third of the field apart, with an sd of a quarter.
    assert (pairs.second - pairs.first).mean() == pytest.approx(100, abs=3 * 75 / MAX_PAIRS**0.5)


@pytest.mark.parametrize(
    ("rounds", "options", "message"),
    [
        (1, {}, "Every event is at time 0"),
        (3, {"train_share": 1}, "train_share is 1"),
        (3, {"test_from": 0}, "must be after 0"),
        (3, {"method": "joint"}, "method is 'joint'"),
        (3, {"iterations": 0}, "iterations is 0"),
    ],
)
def test_bad_options_are_refused(rounds, options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.backtest(league(0, rounds=rounds), **options)
