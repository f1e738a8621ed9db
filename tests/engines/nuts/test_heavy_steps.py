"""NUTS under steps that are not Gaussian: its two densities, and its draws."""

import itertools

import numpy as np
import pytest
from scipy import optimize, stats

import ttt_pp as ttt
from tests.engines.nuts.test_model import evaluated, general, interpret, places_of
from tests.engines.test_step_sites import Slumps, curve, enumerated, measured
from ttt_pp.engines.nuts.choice import target_of
from ttt_pp.engines.nuts.options import Options
from ttt_pp.model.internal import inside

__all__ = ["interpret"]
pytestmark = pytest.mark.long


def rivals(drift, scales=(1, 2)):
    history = ttt.History(sigma=2, drift=drift)
    for key, scale in zip("ab", scales, strict=True):
        history.register(key, drift_scale=scale)
    for day, teams in ((0, "ab"), (1, "ba"), (4, "ab")):
        history.record_winner(*teams, day)
    return history


def density_of_skills(target, point, free):
    """Return the skills at a point and their log density, which no choice of coordinates moves."""

    def skills(values):
        return evaluated(target, np.where(free, values, point))["skill"]

    jacobian = optimize.approx_fprime(point, skills, 1e-7)[:, free]
    return skills(point), evaluated(target, point)["density"] - np.linalg.slogdet(jacobian)[1]


def kernel_density(history, skills):
    kernel = target_of(inside(history).record, Options())
    point = optimize.root(lambda at: evaluated(kernel, at)["skill"] - skills, kernel.start).x
    slopes = optimize.approx_fprime(point, lambda at: evaluated(kernel, at)["density"], 1e-7)
    assert evaluated(kernel, point)["gradient"] == pytest.approx(slopes, abs=1e-4)
    return density_of_skills(kernel, point, np.ones(len(point), bool))[1]


@pytest.mark.parametrize(
    "drift",
    [ttt.StudentTDrift(0.4, 3), ttt.ConstantDrift(0.1) + ttt.ShockDrift(0.2, 1.5), Slumps()],
    ids=repr,
)
def test_the_kernel_has_the_density_of_the_pymc_model(drift):
    history = rivals(drift)
    target = general.model_target(inside(history).record, history.to_pymc())
    for point in 1.5 * np.random.default_rng(0).standard_normal((3, len(target.start))):
        skills, density = density_of_skills(target, point, np.ones(len(point), bool))
        # The error of the Jacobians' differences.
        assert kernel_density(history, skills) == pytest.approx(density, abs=1e-4)


def test_given_its_volatility_each_competitor_has_a_plain_walk():
    history = rivals(ttt.VolatileDrift(0.3, 0.6))
    model = history.to_pymc()
    target, own = general.model_target(inside(history).record, model), places_of(model)
    point = np.random.default_rng(0).standard_normal(len(target.start))
    z, free = point[own["volatility"]], ~np.isin(np.arange(len(point)), own["volatility"])
    skills, density = density_of_skills(target, point, free)
    walks = rivals(ttt.ConstantDrift(0.3), np.exp(0.6 * z) * [1, 2])
    expected = kernel_density(walks, skills) + stats.norm.logpdf(z).sum()
    assert density == pytest.approx(expected, abs=1e-4)


def test_draws_under_a_mixture_have_the_exact_posterior():
    history = measured([0.1, -0.2, 1.4, 2.9], Slumps())
    picks = np.array(list(itertools.product([0, 1], repeat=3)))
    evidence, _, mean, sigma = enumerated(
        history, np.where(picks, 4, 0.04), np.log(np.where(picks, 0.1, 0.9)).sum(axis=1)
    )
    fit = history.sample(random_seed=0)
    own = (fit.to_frame()["competitor"] == "a").to_numpy()
    errors = [inside(fit).solution.state[name][own] for name in ("mean_error", "sigma_error")]
    assert fit.convergence.converged
    assert (np.abs(curve(fit) - [mean, sigma]) < 4 * np.array(errors)).all()
    assert fit.log_evidence() == pytest.approx(evidence, abs=4 * fit.log_evidence_error())
