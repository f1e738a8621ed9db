"""Chances to win, top places and expected ranks, against exact values and simulations."""

import math
import warnings

import numpy as np
import pytest
from scipy.special import ndtr

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.engines.beliefs.points import Points
from ttt_pp.model.internal import inside

long = pytest.mark.long
SIZES = [3, 20, 200, pytest.param(2_000, marks=long), pytest.param(10_000, marks=long)]


def assert_totals(places, tops):
    teams = len(places)
    totals = [1, *(min(top, teams) for top in tops), teams * (teams + 1) / 2]
    assert places.iloc[:, 1:].sum().tolist() == pytest.approx(totals, rel=1e-8)  # As stated.


def uneven(teams):
    rng = np.random.default_rng(teams)
    return rng.normal(0, 2, teams), rng.choice([0.3, 1, 6], teams)


def top_by_recursion(mu, sigma, team, top):
    """Count the rivals above each level one at a time, under a trapezoid that is exact here."""
    z = np.linspace(-8, 8, 2001)
    counts = np.eye(top, 1) * np.ones(len(z))
    for rival in np.delete(np.arange(len(mu)), team):
        above = ndtr((mu[rival] - mu[team] - sigma[team] * z) / sigma[rival])
        counts = counts * (1 - above) + np.vstack([0 * z, counts[:-1]]) * above
    return counts.sum(axis=0) @ np.exp(-z * z / 2) * (z[1] - z[0]) / math.sqrt(2 * math.pi)


@pytest.mark.parametrize("count", SIZES)
def test_independent_teams_have_their_exact_places(known, count):
    mu, sigma = uneven(count)
    fit, teams = known(mu, sigma, p_draw=0.3)
    tops = [1, 2, min(count // 2 + 2, 50)]
    places, spread = fit.predict_places(teams, top=tops), np.hypot(sigma, 1)
    assert_totals(places, tops)
    assert places.wins.tolist() == places.top_1.tolist() == fit.predict_win_probabilities(teams)
    for top in tops:
        team = (places[f"top_{top}"] - 0.5).abs().argmin()
        exact = top_by_recursion(mu, spread, team, top)
        assert places[f"top_{top}"][team] == pytest.approx(exact, abs=1e-9)
    some = np.arange(min(count, 200))[:, None]
    ranks = 0.5 + ndtr((mu - mu[some]) / np.hypot(spread, spread[some])).sum(axis=1)
    assert places.expected_rank[:200].tolist() == pytest.approx(ranks, abs=1e-8)


@pytest.mark.parametrize("count", SIZES)
def test_equals_share_every_place(known, count):
    fit, teams = known([25] * count, [2] * count)
    tops = [2, count // 2, count - 1]
    places = fit.predict_places(teams, top=tops)
    for top in tops:
        assert places[f"top_{top}"].to_numpy() == pytest.approx(top / count, abs=1e-9)


def simulate(batches, tops):
    """Return the mean and variance of the columns of `predict_places`, and the games played."""
    sums, games = 0.0, 0
    for performances in batches:
        rank = 1.0 + (-performances).argsort(axis=1).argsort(axis=1)
        values = [*(rank <= top for top in (1, *tops)), rank]
        sums += np.array([[v.sum(axis=0), (v * v).sum(axis=0)] for v in values]).T
        games += len(rank)
    return sums[:, 0] / games, sums[:, 1] / games - (sums[:, 0] / games) ** 2, games


def assert_simulated(places, tops, batches, played):
    """Within six standard errors of two samples, the prediction counting as ``played`` games."""
    assert_totals(places, tops)
    mean, variance, games = simulate(batches, tops)
    share = 1 / games + 1 / played
    error = np.abs(places.iloc[:, 1:].to_numpy() - mean)
    assert (error < 6 * np.sqrt(variance * share) + 8 * share).all()


def ring(count):
    """Return a history in which each competitor meets its two neighbours."""
    history, rng = ttt.History(fields="exact", sigma=1.5, p_draw=0.2), np.random.default_rng(0)
    pairs = ([[key], [key + 1]] for key in range(count - 1))
    history.add_events(
        ttt.Event(key, pair, ttt.Outcome.winner(rng.integers(2), 2))
        for key, pair in enumerate(pairs)
    )
    return history


@pytest.mark.parametrize("method", ["factorized", "filter", "joint", "importance"])
@pytest.mark.parametrize("count", SIZES)
@pytest.mark.long
def test_every_fit_agrees_with_a_simulation(fit_by, method, count):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ttt.ReliabilityWarning)
        fit = fit_by(ring(count), method)
    tops, time, rng = [2, count // 2 + 2], count // 2, np.random.default_rng(1)
    places = fit.predict_places(range(count), top=tops, time=time, noise=0.8)
    assert places.team.tolist() == list(range(count))
    points, games = Points.at(np.arange(count), time), max(2**21 // count, 4_000)
    skills = inside(fit).beliefs.draws(points, games, rng, correlated=False)
    batches = (batch + 0.8 * rng.normal(size=batch.shape) for batch in skills)
    played = {"joint": 1024, "importance": 1024}.get(method, math.inf)
    assert_simulated(places, tops, batches, played if count > 200 else 16 * played)


@pytest.mark.parametrize("count", SIZES[1:])
def test_shared_effects_agree_with_a_simulation(known, count):
    (mu, sigma), rng = uneven(count), np.random.default_rng(1)
    fit, teams = known(mu, sigma, cars=(7, 2))
    tops, shape = [3, count // 2], (max(2**18 // count, 400), count)
    batches = (
        rng.normal(mu, np.hypot(sigma, 1), shape)
        + rng.normal(0, 2, (shape[0], 7))[:, np.arange(count) % 7]
        for _ in range(10)
    )
    places = fit.predict_places(teams, top=tops)
    assert_simulated(places, tops, batches, 2**14 if count <= 200 else 2**11)


def test_places_follow_from_the_listed_outcomes(fit, league):
    exact = ttt.Posterior(inside(league.with_model(fields="exact")).record, inside(fit).solution)
    teams = [["a1", "home"], ["a2", "home"], ["a4"], ["a5"]]
    outcomes, places = exact.predict_outcome(teams), exact.predict_places(teams, top=2)
    assert len(outcomes) == 24
    ranks, chances = np.array(list(outcomes)), np.array(list(outcomes.values()))
    expected = np.transpose([chances @ (ranks < 1), chances @ (ranks < 2), chances @ ranks + 1])
    # Each is stated to be within 0.001.
    assert places.iloc[:, 1:].to_numpy() == pytest.approx(expected, abs=2e-3)
    assert places.team.tolist() == [("a1", "home"), ("a2", "home"), "a4", "a5"]
    # A chained field has the same order of performances, and wins only by the margin.
    chained = fit.predict_places(teams, top=2)
    assert chained.drop(columns="wins").equals(places.drop(columns="wins"))
    assert chained.wins.tolist() == fit.predict_win_probabilities(teams)
    assert (chained.wins < places.wins).all()


def test_p_draw_plays_no_part_in_an_exact_field(known):
    (exact, teams), (plain, _) = (
        known([0, 1, 2], [1, 2, 1], **model) for model in ({"p_draw": 0.4}, {"fields": "chained"})
    )
    assert dict(exact.predict_outcome(teams)) == dict(plain.predict_outcome(teams))
    assert exact.expected_information_gain(teams) == plain.expected_information_gain(teams)
    assert exact.predict_outcome(teams[:2])[0, 0] > 0.1
    assert exact.predict_margin(teams[:2]).variance == pytest.approx(1 + 4 + 2 + 1)


@pytest.mark.parametrize("likelihood", [likelihoods.Probit(), likelihoods.Logistic()], ids=str)
def test_two_teams_are_placed_as_if_they_could_not_draw(known, likelihood):
    fit, teams = known([0, 1], [1, 2], p_draw=0.3, rank_likelihood=likelihood)
    ahead = known([0, 1], [1, 2], rank_likelihood=likelihood)[0].predict_win_probabilities(teams)
    places = fit.predict_places(teams, top=[1, 5])
    assert places.top_1.tolist() == pytest.approx(ahead)
    assert places.expected_rank.tolist() == pytest.approx([2 - p for p in ahead])
    assert places.top_5.tolist() == [1, 1] and places.wins.sum() < 0.9


@pytest.mark.parametrize("count", [5, pytest.param(100, marks=long)])
def test_teams_that_are_all_but_certain_finish_in_order(known, count):
    fit, teams = known(-np.arange(count), [1e-7] * count, beta=0)
    places = fit.predict_places(teams)
    assert places.expected_rank.tolist() == pytest.approx(range(1, count + 1))
    assert places.top_3.tolist() == pytest.approx(1.0 * (np.arange(count) < 3), abs=1e-6)


def test_answers_do_not_depend_on_earlier_calls(known):
    fit, teams = known(*uneven(40), cars=(7, 2))
    first = fit.predict_places(teams)
    fit.predict_places(teams[:9], top=5)
    assert first.equals(fit.predict_places(teams, top=[7, 3]).drop(columns="top_7"))


@pytest.mark.parametrize("top", [0, 1.5, "3", None, [3, -1]])
def test_a_bad_top_is_refused(known, top):
    fit, teams = known([0] * 3, [1] * 3)
    with pytest.raises(ttt.InvalidParameter, match="top"):
        fit.predict_places(teams, top=top)


def test_too_many_correlated_teams_are_refused(known):
    fit, teams = known([0] * 20_001, [1] * 20_001, cars=(2, 1))
    with pytest.raises(ttt.InvalidParameter, match="20,000 at most"):
        fit.predict_places(teams)
    with pytest.raises(ttt.InvalidParameter, match="2,000 at most"):
        fit.predict_ranking(teams[:2001], range(2001))
    with pytest.raises(ttt.InvalidParameter, match="1,000 at most"):
        known([], [], fields="chained")[0].predict_ranking(teams[:1001], range(1001))
