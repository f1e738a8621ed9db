"""The quadrature oracle against closed forms, SciPy's densities and mpmath."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from reference import exact_posterior, extreme_case, extremes, one_game

PROMISED = 1e-6  # In posterior sds and in nats: see the docstring of one_game.
LOGISTIC = {"rank_likelihood": {"logistic": {}}}


def scored(name, **parameters):
    return {"score_likelihood": {name: parameters}}


def game(event, mu=0.0, sigma=1.0, likelihood=None, **model):
    """Return a game against an opponent known to be 0, so that a's skill is the gap."""
    return {
        "model": model,
        "competitors": {"a": {"mu": mu, "sigma": sigma}, "b": {"mu": 0.0, "sigma": 0.0}},
        "events": [{"time": 0, "teams": [["a"], ["b"]], **event}],
    } | (likelihood or {})


def assert_answer(answer, mean, sigma, log_evidence):
    assert_allclose((answer.mean[0] - mean) / sigma, 0, atol=PROMISED)
    assert_allclose(answer.sigma[0], sigma, rtol=PROMISED)
    assert_allclose(answer.log_evidence, log_evidence, rtol=0, atol=PROMISED)


def by_mpmath(mu, sigma, noise_variance, likelihood, points):
    """Integrate over a's skill plus noise, between points that cover the posterior."""
    with mp.workdps(25):
        variance, points = mp.mpf(sigma) ** 2 + noise_variance, list(map(mp.mpf, points))
        sd, known = mp.sqrt(variance), {}
        # mpmath's tolerance is absolute, so scale the integrand to about 1.
        unit = max(mp.npdf(d, mu, sd) * likelihood(d) for d in points)

        def density(d):
            if d not in known:
                known[d] = mp.npdf(d, mu, sd) * likelihood(d) / unit
            return known[d]

        mass, first, second = (
            mp.quad(lambda d, k=k: d**k * density(d), points, method="gauss-legendre")
            for k in range(3)
        )
        mean, slope = first / mass, sigma**2 / variance
        posterior = sigma**2 + slope**2 * (second / mass - mean**2 - variance)
        return float(mu + slope * (mean - mu)), float(posterior**0.5), float(mp.log(mass * unit))


def around(centre, width, doublings):
    steps = width * 2.0 ** np.arange(doublings)
    return centre + np.r_[-steps[::-1], 0, steps]


def poisson(count, mean):
    return mean**count * mp.exp(-mean) / mp.factorial(count)


def student(nu, scale):
    height = mp.gamma((nu + 1) / 2) / mp.gamma(nu / 2) / mp.sqrt(nu * mp.pi) / scale
    return lambda miss: height * (1 + (miss / scale) ** 2 / nu) ** (-(nu + 1) / 2)


@pytest.mark.parametrize("name", extremes())
def test_far_tails_match_eighty_digit_answers(name):
    stored = extremes()[name]
    answer = one_game(extreme_case(stored))
    assert_answer(answer, *stored["posteriors"][0], stored["log_evidence"])


@pytest.mark.parametrize("outcome", [{"ranks": [1, 0]}, {"ranks": [0, 0]}, {"scores": [3, 10]}])
def test_teams_weights_effects_and_noise_match_the_closed_form(outcome):
    teams = {"teams": [["a", "car"], ["b", "c", "car"]], "weights": [[0.5, -1], [1, 0, 0.25]]}
    case = {
        "model": {"mu": 1.0, "sigma": 2.0, "p_draw": 0.2, "score_scale": 4.0},
        "competitors": {"car": {"effect": True, "beta": 0.5}},
        "events": [{"time": 0, "noise": 1.7, **teams, **outcome}],
    }
    answer, truth = one_game(case), exact_posterior(case)
    assert_allclose(answer.mean, truth.mean, rtol=0, atol=PROMISED)
    assert_allclose(answer.covariance, truth.covariance, rtol=0, atol=PROMISED)
    assert answer.log_evidence == pytest.approx(truth.log_evidence, abs=PROMISED)


@pytest.mark.parametrize("importance", [0.01, 1, 2.5, 40])
@pytest.mark.parametrize(
    ("mu", "sigma", "beta", "score_sigma"),
    [(0.3, 1, 1, 1), (-60, 0.01, 1, 0.01), (4e4, 1000, 0.01, 0.01), (5, 1000, 0, 0.001)],
)
def test_a_normal_score_of_any_importance_is_conjugate(mu, sigma, beta, score_sigma, importance):
    event = {"scores": [9, 3], "importance": importance, "noise": 0.5, "score_sigma": score_sigma}
    noise = 2 * (0.5 * beta) ** 2 + score_sigma**2
    variance = 1 / (1 / sigma**2 + importance / noise)
    log_evidence = (
        stats.norm.logpdf(2, mu, np.sqrt(sigma**2 + noise / importance))
        + np.log(2 * np.pi * noise / importance) / 2
        - importance * np.log(2 * np.pi * noise * 3**2) / 2
    )
    mean = variance * (mu / sigma**2 + 2 * importance / noise)
    answer = one_game(game(event, mu, sigma, beta=beta, score_scale=3))
    assert_answer(answer, mean, np.sqrt(variance), log_evidence)


@pytest.mark.parametrize("importance", [0.3, 1, 7])
def test_a_win_has_a_closed_form_when_the_prior_is_as_wide_as_the_noise(importance):
    # Φ(g / s) is then uniform, and the evidence is its moment.
    answer = one_game(game({"ranks": [0, 1], "importance": importance}, sigma=np.sqrt(2)))
    assert answer.log_evidence == pytest.approx(-np.log(1 + importance), abs=PROMISED)


@pytest.mark.parametrize("likelihood", [None, LOGISTIC])
@pytest.mark.parametrize("p_draw", [1e-12, 0.3])
def test_known_equals_tie_with_probability_p_draw(likelihood, p_draw):
    answer = one_game(game({"ranks": [0, 0], "noise": 3}, 0, 0, likelihood, p_draw=p_draw))
    assert answer.log_evidence == pytest.approx(np.log(p_draw), abs=PROMISED)


def test_weights_enter_logistic_noise_but_not_its_margin():
    event = {"ranks": [1, 0], "weights": [[0.5], [1]], "noise": 2}
    answer = one_game(game(event, 3, 0, LOGISTIC, p_draw=0.3))
    margin = stats.logistic.ppf(0.65, scale=np.sqrt(3 * 8) / np.pi)
    expected = stats.logistic.logcdf(-margin, 1.5, np.sqrt(3 * 5) / np.pi)
    assert answer.log_evidence == pytest.approx(expected, abs=PROMISED)


@pytest.mark.parametrize(
    ("likelihood", "density"),
    [
        (scored("student_t", nu=3), stats.t.pdf((-3 / 2 - 0.7) / 0.5, 3) / 0.5 / 2),
        (scored("poisson", rate=3), stats.poisson.pmf([2, 5], 3 * np.exp([0.35, -0.35])).prod()),
        (scored("skellam", rate=80), stats.skellam.pmf(-3, *80 * np.exp([0.35, -0.35]))),
        (scored("binomial", point_sigma=4), stats.binom.pmf(2, 7, stats.norm.cdf(0.7 / 4))),
    ],
)
def test_a_known_gap_gives_scipys_density(likelihood, density):
    case = game({"scores": [2, 5]}, 0.7, 0, likelihood, beta=0, score_scale=2, score_sigma=0.5)
    assert one_game(case).log_evidence == pytest.approx(np.log(density), abs=PROMISED)


def _logistic_loss(d):
    return 1 / (1 + mp.exp(d * mp.pi / mp.sqrt(6)))


def _goals(first, second):
    return lambda d: poisson(first, 1.3 * mp.exp(d / 2)) * poisson(second, 1.3 * mp.exp(-d / 2))


def _lead(d):
    return mp.exp(-2.6 * mp.cosh(d / 2) + 200 * d / 2) * mp.besseli(200, 2.6)


def _points(won, lost):
    return lambda d: mp.binomial(won + lost, won) * mp.ncdf(d / 3) ** won * mp.ncdf(-d / 3) ** lost


POISSON, BINOMIAL = scored("poisson", rate=1.3), scored("binomial", point_sigma=3)
STUDENT = scored("student_t", nu=3)
# The event, its prior and likelihood, that likelihood again, and points that cover the posterior.
HARD = {
    "logistic upset": ({"ranks": [1, 0]}, 300, 10, LOGISTIC, _logistic_loss, around(172, 4, 7)),
    "logistic wide": ({"ranks": [1, 0]}, 3e4, 1000, LOGISTIC, _logistic_loss, around(0, 1, 13)),
    "200 goals": ({"scores": [200, 0]}, -40, 0.01, POISSON, _goals(200, 0), around(9, 0.1, 7)),
    "no goals": ({"scores": [0, 0]}, 3e4, 1000, POISSON, _goals(0, 0), around(0, 0.5, 6)),
    "big lead": (
        {"scores": [203, 3]},
        0,
        1000,
        scored("skellam", rate=1.3),
        _lead,
        around(10, 0.1, 7),
    ),
    "whitewash": ({"scores": [200, 0]}, 0, 1000, BINOMIAL, _points(200, 0), around(8, 0.5, 16)),
    "long match": ({"scores": [90, 200]}, 60, 1, BINOMIAL, _points(90, 200), around(0, 0.2, 7)),
}


@pytest.mark.parametrize("name", HARD)
def test_upsets_and_narrow_likelihoods_match_mpmath(name):
    event, mu, sigma, likelihood, density, points = HARD[name]
    noise_variance = 0 if likelihood is LOGISTIC else 2
    answer = one_game(game(event, mu, sigma, likelihood, score_scale=2))
    assert_answer(answer, *by_mpmath(mu, sigma, noise_variance, density, points))


@pytest.mark.parametrize(("mu", "sigma"), [(6000, 1000), (6.5, 1), (40, 1)])
def test_a_narrow_student_t_keeps_both_of_its_modes(mu, sigma):
    answer = one_game(game({"scores": [0, 0]}, mu, sigma, STUDENT, beta=0, score_sigma=0.01))
    points = np.unique(np.r_[around(0, 0.01, 21), mu + sigma * np.arange(-12, 13, 2)])
    assert_answer(answer, *by_mpmath(mu, sigma, 0, student(3, 0.01), points))


def test_a_win_with_the_lower_score_matches_mpmath():
    event = {"scores": [1, 41], "ranks": [0, 1], "noise": 0.5}
    answer = one_game(game(event, -3, 2, p_draw=0.25, score_scale=2))
    points = stats.norm.ppf(0.625) * np.sqrt(0.5) + np.r_[0, 2.0 ** np.arange(-8, 4)]
    assert_answer(answer, *by_mpmath(-3, 2, 0.5, lambda d: mp.npdf(-40, 2 * d, 2), points))


@pytest.mark.parametrize(
    ("event", "mu", "sigma", "likelihood"),
    [
        *(case[:4] for case in HARD.values()),
        ({"scores": [0, 0], "score_sigma": 0.01}, 6000, 1000, STUDENT),
        ({"scores": [1, 1], "ranks": [1, 0]}, 50, 1, POISSON),
        ({"ranks": [0, 0], "noise": 0.01}, 3e4, 1000, None),
    ],
)
def test_nested_quadrature_meets_the_single_one_at_an_importance_of_1(event, mu, sigma, likelihood):
    single, nested = (
        one_game(
            game(event | {"importance": power}, mu, sigma, likelihood, score_scale=2, p_draw=0.2)
        )
        for power in (1, np.nextafter(1, 2))
    )
    assert_answer(nested, single.mean[0], single.sigma[0], single.log_evidence)


def test_importance_is_a_power_on_the_likelihood_given_the_skills():
    # Both rules are plain sums, which converge exponentially for such smooth integrands.
    gap, luck = np.meshgrid(*2 * [np.arange(-14, 14, 0.05)], indexing="ij")
    means = 1.3 * np.exp((gap + luck) / 2), 1.3 * np.exp(-(gap + luck) / 2)
    goals = stats.poisson.pmf(4, means[0]) * stats.poisson.pmf(1, means[1])
    given_gap = 0.05 * (goals * stats.norm.pdf(luck, 0, np.sqrt(2))).sum(axis=1)
    gap = gap[:, 0]
    mass = 0.05 * given_gap**0.4 * stats.norm.pdf(gap, -1, 1.5)
    mean = np.average(gap, weights=mass)
    sigma = np.sqrt(np.average((gap - mean) ** 2, weights=mass))
    answer = one_game(game({"scores": [4, 1], "importance": 0.4}, -1, 1.5, POISSON, score_scale=2))
    assert_answer(answer, mean, sigma, np.log(mass.sum()))


@pytest.mark.parametrize("beta", [0, 1])
def test_an_importance_of_0_leaves_the_prior(beta):
    assert_answer(one_game(game({"ranks": [0, 1], "importance": 0}, -9, 2, beta=beta)), -9, 2, 0)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (game({"ranks": [0, 1], "scores": [1, 1]}, likelihood=LOGISTIC), "need the probit"),
        (game({"ranks": [0, 0]}, likelihood=LOGISTIC), "zero margin"),
        (game({"scores": [1.5, 1]}, likelihood=POISSON), "whole numbers"),
        (game({"scores": [-1, 1]}, likelihood=BINOMIAL), "whole numbers"),
        (game({"scores": [1, 1]}, likelihood=scored("poisson")), "not one of"),
        (game({"scores": [1, 1]}, likelihood=scored("student-t", nu=3)), "not one of"),
        (game({"ranks": [0, 1], "importance": -1}), "0 or more"),
        (game({"ranks": [0, 1]}, **LOGISTIC), "beside"),
    ],
)
def test_a_case_with_no_meaning_is_refused(case, message):
    with pytest.raises(ValueError, match=message):
        one_game(case)


def test_a_race_is_refused():
    with pytest.raises(NotImplementedError, match="two teams"):
        one_game(game({"teams": [["a"], ["b"], ["c"]], "ranks": [0, 1, 2]}))
