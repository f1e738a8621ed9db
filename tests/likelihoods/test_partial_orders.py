"""One partial order of independent teams, against closed forms, quadrature and simulation."""

import math

import mpmath
import numba
import numpy as np
import pytest
from scipy.special import gammaln, log_ndtr, logsumexp
from scipy.stats import norm

from ttt_pp.likelihoods.fields import cuts, groups
from ttt_pp.likelihoods.fields.partial_orders import EVIDENCE, PartialOrders


def settled(mean, sigma, sizes):
    """Return log Z, each performance's posterior mean and sigma, and the teams' array."""
    ranks = np.repeat(np.arange(len(sizes)), sizes)
    orders = PartialOrders(np.array([0, len(ranks)], np.int32), np.diff(ranks, prepend=-1) == 0)
    log_z, teams = orders.settle(mean, sigma**2, 1e-10, EVIDENCE)[0], orders.teams
    moved = mean + sigma**2 * teams[:, groups.PULL]
    return log_z, moved, sigma * np.sqrt(teams[:, groups.REMAINING]), teams


def log_chance_among_equals(sizes):
    return gammaln(np.add(sizes, 1)).sum() - gammaln(sum(sizes) + 1)


@pytest.mark.long
def test_a_window_has_the_mass_and_densities_of_high_precision():
    between = numba.njit(lambda a, b: groups.between(a, b, b - a))
    for centre in (-300, -9, -2, -0.3, 0, 1, 7.5, 40):
        for width in (1e-7, 0.004, 0.09, 0.11, 1, 5, 30):
            lower, upper = centre - width / 2, centre + width / 2
            at_lower, at_upper, mass, exponent = between(lower, upper)
            with mpmath.workdps(60):
                near, far = (lower, upper) if centre < 0 else (-upper, -lower)
                true = mpmath.ncdf(far) - mpmath.ncdf(near)
                expected = [float(mpmath.npdf(z) / true) for z in (lower, upper)]
                log_mass = float(mpmath.log(true))
            # The table of hazards is good to 1e-9.
            assert [at_lower, at_upper] == pytest.approx(expected, rel=3e-9, abs=1e-300)
            assert math.log(mass) + exponent == pytest.approx(log_mass, rel=1e-12, abs=3e-9)


@pytest.mark.parametrize(
    "sizes",
    [
        [1, 99],
        [50, 50],
        [1, 100, 1],
        [25] * 8,
        [2] * 100,
        [3, 1, 500, 2, 7, 900, 3],
        [1, 2, 3] * 500,
    ],
    ids=lambda sizes: f"{sum(sizes)} in {len(sizes)}",
)
def test_equal_teams_have_the_chance_and_the_means_of_a_shuffle(sizes):
    count = sum(sizes)
    log_z, mean, _, _ = settled(np.zeros(count), np.ones(count), sizes)
    x = np.linspace(-7, 7, 4001)[:, None]
    place = np.arange(count)
    density = place * log_ndtr(-x) + (count - 1 - place) * log_ndtr(x) - x**2 / 2
    order_means = (x * np.exp(density - logsumexp(density, axis=0))).sum(axis=0)
    expected = np.add.reduceat(order_means, np.cumsum([0, *sizes[:-1]])) / sizes
    # These are the bounds that the manual states.
    assert log_z == pytest.approx(log_chance_among_equals(sizes), abs=0.03)
    assert mean == pytest.approx(np.repeat(expected, sizes), abs=0.02)


@pytest.mark.parametrize("sigma", [1.0, 6.0, 100.0, 1000.0])
@pytest.mark.parametrize("lead", [-4.0, -1.0, 0.3, 2.0])
def test_a_lone_winner_of_any_sigma_has_the_moments_of_plain_quadrature(sigma, lead):
    x = np.union1d(np.linspace(-10, 12, 4001), np.linspace(-10, 12 * sigma, 8001))
    density = np.exp(50 * log_ndtr(x)) * norm.pdf(x, lead * sigma, sigma)
    mass, first, second = (np.trapezoid(density * x**power, x) for power in range(3))
    spread = math.sqrt(second / mass - (first / mass) ** 2)
    means, sigmas = np.append(lead * sigma, np.zeros(50)), np.append(sigma, np.ones(50))
    log_z, mean, found, _ = settled(means, sigmas, [1, 50])
    # With one cut EP is exact, so this is the error of two quadratures.
    assert (log_z, found[0] / spread) == pytest.approx((math.log(mass), 1), abs=2e-3)
    assert mean[0] == pytest.approx(first / mass, abs=2e-3 * spread)


@pytest.mark.parametrize("sizes", [[4, 1], [2, 2, 2], [1, 4, 1], [2, 1, 2], [1, 1, 1, 3]], ids=str)
def test_newcomers_among_veterans_have_the_moments_of_simulation(sizes):
    rng, ends = np.random.default_rng(1), np.cumsum([0, *sizes])
    mean, sigma = np.linspace(1.5, -1.5, ends[-1]), np.resize([6, 1.1, 1.1], ends[-1])
    draws = rng.normal(mean, sigma, (400_000, ends[-1]))
    least, most = (f.reduceat(draws, ends[:-1], axis=1) for f in (np.minimum, np.maximum))
    kept = draws[(least[:, :-1] > most[:, 1:]).all(axis=1)]
    log_z, found_mean, found_sigma, _ = settled(mean, sigma, sizes)
    error = 4 / math.sqrt(len(kept))
    assert log_z == pytest.approx(math.log(len(kept) / len(draws)), abs=0.03 + error)
    assert np.abs((found_mean - kept.mean(axis=0)) / kept.std(axis=0)).max() < 0.02 + error
    assert found_sigma == pytest.approx(kept.std(axis=0), rel=0.04 + error)

    ranks, uniform = np.repeat(range(len(sizes)), sizes), rng.random((20_000, len(sizes) - 1))
    estimates = np.exp(cuts.log_probabilities(mean[None], sigma**2, ranks, uniform))
    error += 4 * estimates.std() / estimates.mean() / math.sqrt(len(estimates))
    assert estimates.mean() == pytest.approx(len(kept) / len(draws), rel=error)


@pytest.mark.parametrize("sizes", [[20, 20], [3, 40, 2], [1, 1, 30]], ids=str)
def test_a_foregone_order_is_certain_and_its_reverse_is_finite(sizes):
    mean, sigma = -200.0 * np.repeat(range(len(sizes)), sizes), np.ones(sum(sizes))
    log_z, moved, _, _ = settled(mean, sigma, sizes)
    # Laplace's method errs by 0.08 nats on the least of many.
    assert log_z == pytest.approx(0, abs=0.1)
    assert moved == pytest.approx(mean, abs=0.02)
    log_z, moved, _, _ = settled(-mean, sigma, sizes)
    assert moved == pytest.approx(np.full(len(mean), -mean.mean()), abs=0.5)
    assert log_z == pytest.approx(-len(mean) * mean.var() / 2, rel=0.01)


def test_the_scores_that_stand_in_give_each_team_the_same_moments():
    mean, sigma = np.linspace(1, -1, 9), np.resize([1.2, 2.0], 9)
    _, moved, spread, teams = settled(mean, sigma, [2, 3, 4])
    gaps = np.diff(np.eye(9), axis=0)
    seen = gaps @ np.diag(sigma**2 + teams[:, groups.BLUR]) @ gaps.T
    gain = sigma[:, None] ** 2 * gaps.T @ np.linalg.inv(seen)
    assert mean + gain @ gaps @ (teams[:, groups.LOCATION] - mean) == pytest.approx(moved)
    assert sigma**2 * (1 - np.diag(gain @ gaps)) == pytest.approx(spread**2)


def test_drawn_cuts_give_the_chance_of_a_large_order_without_bias():
    sizes = [1, 1, 5, 40, 2, 100, 1, 50]
    rng, ranks = np.random.default_rng(0), np.repeat(range(8), sizes)
    found = cuts.log_probabilities(
        np.zeros((2_000, 200)), np.ones(200), rng.permutation(ranks), rng.random((2_000, 7))
    )
    ratios = np.exp(found - log_chance_among_equals(sizes))
    # Four standard errors, from the weights' standard deviation of 0.7 over 8,000 other draws.
    assert ratios.mean() == pytest.approx(1, abs=4 * 0.7 / math.sqrt(len(ratios)))
