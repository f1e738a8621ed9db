"""Every likelihood in the PyMC model, with its parameters fixed or sampled."""

import numpy as np
import pymc as pm
import pytest

from tests.likelihoods.test_built_in import NEW, PAIR, SCORES, one_game
from tests.likelihoods.test_custom import Laplace, league
from ttt_pp.checks import scenarios
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.model_target import model_target
from ttt_pp.likelihoods import Binomial, Poisson, Skellam, StudentT
from ttt_pp.model.internal import inside

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", [*NEW, "custom"])
def test_the_model_has_the_density_of_the_cached_kernel(name):
    """The kernel interpolates the model's own quadrature, to about 1e-6."""
    history = (
        league(9, score_likelihood=Laplace()) if name == "custom" else scenarios()[name].history()
    )
    record = inside(history).record
    kernel, model = fixed_target(record), model_target(record, history.to_pymc())
    levels = len(history.competitors)
    point = np.random.default_rng(0).standard_normal(len(kernel.start))
    ours, theirs = kernel.evaluate(point), model.evaluate(np.roll(point, -levels))
    assert theirs[0] == pytest.approx(ours[0], abs=1e-4)
    np.testing.assert_allclose(np.roll(theirs[1], levels), ours[1], atol=1e-2)


@pytest.mark.parametrize(
    ("likelihood", "name", "points"),
    [
        (Poisson(2.0), "score_rate", 1),
        (Skellam(2.0), "score_rate", 1),
        (StudentT(4), "score_nu", 1),
        (Binomial(3), "score_point_sigma", 20),
        (Laplace(2.0), "score_spread", 1),
    ],
    ids=str,
)
def test_a_sampled_parameter_has_the_posterior_that_the_evidence_implies(likelihood, name, points):
    history = league(
        14, 4, outcome=SCORES([points, 0]), score_likelihood=likelihood, score_scale=3, gamma=0
    )
    centre = np.log(history.model.values()[name])
    fit = history.sample(500, priors={name: pm.LogNormal.dist(centre, 0.5)}, random_seed=0)
    grid = centre + np.linspace(-2.5, 2.5, 61)
    evidence = [history.with_model(**{name: np.exp(x)}).fit("joint").log_evidence() for x in grid]
    weights = np.exp(np.array(evidence) - max(evidence) - 2 * (grid - centre) ** 2)
    logs = np.log(fit.parameters[name])
    error = logs.std() / fit.diagnostics["ess_bulk"] ** 0.5
    assert logs.mean() == pytest.approx(weights @ grid / weights.sum(), abs=4 * error)
    assert fit.predict_outcome([[0], [1]]).total() == pytest.approx(1, abs=1e-6)


def test_the_model_draws_the_score_lines_that_a_fit_predicts():
    history = one_game(SCORES([1, 0], ranks=[0, 1]), score_likelihood=Poisson(), score_scale=3)
    drawn = pm.draw(history.to_pymc()["decided_scores"], 4000, random_seed=0)
    fit = history.converge()
    first, second, chance = fit.predict_scores(PAIR).iloc[0]
    # Four standard errors of a share of 4,000.
    assert (drawn[:, :2] == [first, second]).all(axis=1).mean() == pytest.approx(chance, abs=0.02)
    assert (drawn[:, 2] > 0).mean() == pytest.approx(
        fit.predict_win_probabilities(PAIR)[0], abs=0.03
    )
