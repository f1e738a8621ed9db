"""One game under each likelihood, against plain quadrature in `reference`."""

import numpy as np
import pytest

import reference
from tests.support import history_of

SCORES = {
    "normal": ({}, [(0, 0), (2.5, 0), (0, 200)]),
    "student_t": ({"nu": 4}, [(0, 0), (2.5, 0), (0, 9), (0, 200)]),
    "poisson": ({"rate": 1.3}, [(0, 0), (3, 1), (0, 9), (200, 0), (200, 190)]),
    "skellam": ({"rate": 1.3}, [(0, 0), (3, 1), (0, 9), (200, 0)]),
    "binomial": ({"point_sigma": 2}, [(0, 0), (1, 0), (13, 14), (0, 200), (120, 80)]),
}
# The first player's prior mean and both sigmas: even, known, wide, and upsets of up to 25 sds.
PRIORS = [(0, 1), (0.5, 0.01), (0, 1000), (4, 6), (-8, 0.5), (50, 1), (-30, 3), (300, 100)]


def game(outcome, mu, sigma, *, beta=1.0, model=None, **more):
    return {
        "model": {"p_draw": 0.2, "beta": beta, "score_scale": 1.7, **(model or {})},
        "competitors": {"a": {"mu": mu, "sigma": sigma}, "b": {"mu": 0, "sigma": 0.7 * sigma}},
        "events": [{"time": 0, "teams": [["a"], ["b"]], **outcome}],
        **more,
    }


def outcomes():
    for name in ("probit", "logistic"):
        for ranks in ([0, 1], [1, 0], [0, 0]):
            yield pytest.param(
                {"ranks": ranks}, {"rank_likelihood": {name: {}}}, id=f"{name}{ranks}"
            )
    for name, (values, lines) in SCORES.items():
        chosen = {"score_likelihood": {name: values}}
        for line in lines:
            yield pytest.param({"scores": line}, chosen, id=f"{name}{line}")
        for ranks in ([1, 0], [0, 0]):
            both = {"scores": lines[1], "ranks": ranks}
            yield pytest.param(both, chosen, id=f"{name}{lines[1]}{ranks}")


def assert_exact(case, method="joint"):
    """Both sides integrate to 1e-6 or better, and EP stops within 1e-6 of its fixed point."""
    fit, exact = history_of(case).fit(method), reference.one_game(case)
    found = fit.to_frame()
    np.testing.assert_allclose((found["mu"] - exact.mean) / exact.sigma, 0, atol=1e-4)
    np.testing.assert_allclose(found["sigma"], exact.sigma, rtol=1e-4)
    assert fit.log_evidence() == pytest.approx(exact.log_evidence, abs=1e-4)
    assert fit.loo_log_score() == pytest.approx(exact.log_evidence, abs=1e-4)
    return fit


@pytest.mark.parametrize(("outcome", "chosen"), list(outcomes()))
def test_joint_ep_is_exact_over_upsets_wide_priors_and_large_counts(outcome, chosen):
    for mu, sigma in PRIORS:
        assert_exact(game(outcome, mu, sigma, **chosen))
    assert_exact(game(outcome, 1, 30, beta=0.01, model={"score_sigma": 0.01}, **chosen))


@pytest.mark.parametrize(("outcome", "chosen"), list(outcomes()))
@pytest.mark.parametrize("method", ["factorized", "filter"])
def test_the_other_eps_are_exact_too(outcome, chosen, method):
    for mu, sigma in [(0, 1), (4, 6), (-8, 0.5)]:
        assert_exact(game(outcome | {"noise": 0.8}, mu, sigma, **chosen), method)


@pytest.mark.parametrize(("outcome", "chosen"), list(outcomes())[::3])
def test_an_importance_is_a_power_on_the_likelihood_given_the_skills(outcome, chosen):
    assert_exact(game(outcome | {"importance": 0.4, "noise": 1.3}, -3, 2, **chosen))


@pytest.mark.long
@pytest.mark.parametrize(("outcome", "chosen"), list(outcomes()))
def test_so_it_is_over_upsets_and_wide_priors(outcome, chosen):
    for (mu, sigma), power in zip(PRIORS[1::2], [2.5, 0.4] * 2, strict=True):
        assert_exact(game(outcome | {"importance": power}, mu, sigma, **chosen))


@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
def test_an_outlier_leaves_a_player_less_certain_and_the_fit_says_so(method):
    case = game({"scores": [0, 14]}, 0, 1, score_likelihood={"student_t": {"nu": 4}})
    fit = assert_exact(case, method)
    assert fit.current_skill("a").sigma > 1
    assert fit.diagnostics == {"negative_sites": 1, "limited_sites": 0}
