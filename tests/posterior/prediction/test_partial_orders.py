"""The probability of a partial order. Tolerances are the bounds in docs/prediction.md."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import gammaln, log_ndtr, logsumexp
from scipy.stats import norm

import ttt_pp as ttt
from ttt_pp.model.internal import inside

long = pytest.mark.long
SHAPES = {
    "winner": lambda places: places.clip(max=1),
    "podium": lambda places: places.clip(max=3),
    "halves": lambda places: places * 2 // len(places),
    "eighths": lambda places: places * 8 // len(places),
    "pairs": lambda places: places // 2,
    "strict": lambda places: places,
}


def of_equals(ranks):
    return gammaln(np.bincount(ranks) + 1).sum() - gammaln(len(ranks) + 1)


@pytest.mark.parametrize(
    "sizes",
    [
        (1, 3),
        (3, 1),
        (2, 2),
        (4,),
        *(pytest.param(s, marks=long) for s in [(1, 2, 1), (2, 1, 1), (1, 1, 2), (1, 1, 1, 1)]),
    ],
)
def test_partial_orders_are_sums_of_outcomes_and_total_one(fit, league, sizes):
    exact = ttt.Posterior(inside(league.with_model(fields="exact")).record, inside(fit).solution)
    teams, shape = ["a1", "a2", "a4", "a5"], np.repeat(range(len(sizes)), sizes)
    outcomes, total = exact.predict_outcome(teams), 0.0
    for ranks in set(itertools.permutations(shape)):
        found = exact.predict_ranking(teams, ranks)
        within = (p for order, p in outcomes.items() if tuple(shape[list(order)]) == ranks)
        assert found == pytest.approx(sum(within), abs=1e-3)
        total += found
    assert total == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [3, 20, 200, 2_000, 10_000])
def test_equals_make_every_order_as_likely(known, count, shape):
    fit, teams = known([25] * count, [2] * count, p_draw=0.3)
    ranks = SHAPES[shape](np.random.default_rng(0).permutation(count))
    found = fit.predict_ranking(teams, ranks, log=True)
    assert found == pytest.approx(of_equals(ranks), abs=0.03 + 1e-5 * count)
    if count <= 200:
        assert fit.predict_ranking(teams, ranks) == pytest.approx(math.exp(found), rel=1e-12, abs=0)


@pytest.mark.parametrize("count", [20, 200, 2_000])
@pytest.mark.parametrize("ahead", [1, 3, 10])
def test_uneven_teams_in_two_groups_match_an_integral(known, count, ahead):
    rng = np.random.default_rng(count)
    mu, sigma = rng.normal(0, 2, count), rng.choice([0.3, 1, 6], count)
    fit, teams = known(mu, sigma)
    # Over the lowest performance of the first group, by a trapezoid that is exact here.
    spread = np.hypot(sigma, 1)
    z = (np.linspace(-10, 40, 1001)[:, None] - mu) / spread
    above = log_ndtr(-z[:, :ahead])
    hazard = logsumexp(norm.logpdf(z[:, :ahead]) - np.log(spread[:ahead]) - above, axis=1)
    exact = logsumexp(hazard + above.sum(axis=1) + log_ndtr(z[:, ahead:]).sum(axis=1), b=0.05)
    ranks = 1 * (np.arange(count) >= ahead)
    assert fit.predict_ranking(teams, ranks, log=True) == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("count", [6, *(pytest.param(n, marks=long) for n in (20, 200, 2_000))])
@pytest.mark.parametrize("shape", ["podium", "eighths", "strict"])
def test_two_makes_of_car_match_an_integral_over_their_gap(known, count, shape):
    rng = np.random.default_rng(count)
    mu, sigma, side = rng.normal(0, 1, count), np.ones(count), np.arange(count) % 2
    ranks = SHAPES[shape]((-rng.normal(mu + side, 1.4)).argsort().argsort())

    def given(gap):
        fit, teams = known(mu + side * gap, sigma)
        return fit.predict_ranking(teams, ranks, log=True) + norm.logpdf(gap, 0, math.sqrt(2))

    reach = 7 if shape == "podium" else min(7, 22 / math.sqrt(count))
    gaps, step = np.linspace(1 - reach, 1 + reach, 21, retstep=True)
    fit, teams = known(mu, sigma, cars=(2, 1))
    exact = logsumexp(list(map(given, gaps)), b=step)
    assert fit.predict_ranking(teams, ranks, log=True) == pytest.approx(exact, abs=0.03)


def sampled_equals(from_draws, count, sigma):
    history = ttt.History(fields="exact")
    history.add_events(
        [ttt.Event(1, [[k] for k in range(count)], ttt.Outcome.ranking(range(count)))]
    )
    return from_draws(history, np.random.default_rng(0).normal(0, sigma, (4000, count)))


def test_an_order_that_no_draw_explains_comes_from_the_draws_gaussian(from_draws):
    found = sampled_equals(from_draws, 20, 6).predict_ranking(range(20), range(20), log=True)
    # Estimating the moments from 4,000 draws leaves an sd of sqrt(20² / 2 / 4000), or 0.22.
    assert found == pytest.approx(-gammaln(21), abs=4 * 0.22)


def test_too_few_draws_for_a_large_field_are_reported(from_draws):
    with pytest.warns(ttt.ReliabilityWarning, match="draws are too few"):
        sampled_equals(from_draws, 200, 3).predict_ranking(range(200), np.arange(200) // 100)


def test_the_logarithm_of_a_chained_order(known):
    fit, teams = known([0] * 300, [1] * 300, fields="chained")
    assert fit.predict_ranking(teams, range(300), log=True) == pytest.approx(
        -gammaln(301), abs=0.03
    )
    assert fit.predict_ranking(teams[:3], [0, 1, 2], log=True) == pytest.approx(-math.log(6))
    assert fit.predict_ranking(teams[:3], [0, 1, 1], log=True) == -math.inf


def test_an_upset_too_rare_for_a_float_keeps_its_logarithm(known):
    fit, teams = known([0, 120, -400], [1, 1, 1])
    assert fit.predict_ranking(teams, [0, 1, 2], log=True) == pytest.approx(log_ndtr(-60), abs=0.03)
