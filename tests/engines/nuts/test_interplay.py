"""Fits handed to PyMC and ArviZ."""

import numpy as np
import pytest
from scipy.special import ndtr

import ttt_pp as ttt
from tests.arviz_support import for_arviz
from ttt_pp.engines.compat import quiet_imports

with quiet_imports():
    import arviz as az
    import pymc as pm

FITS = {
    "factorized": lambda history: history.converge(),
    "joint": lambda history: history.converge(method="joint"),
    "filter": lambda history: history.filter(),
    "importance": lambda history: history.sample(method="importance", random_seed=0),
    "nuts": lambda history: history.sample(250, random_seed=0),
}


def ten_wins(**model):
    history = ttt.History(**{"sigma": 2} | model)
    for time in range(10):
        history.record_winner("a", "b", time)
    return history


def assert_predicts_from_the_skills(fit, model):
    tree = fit.to_datatree(draws=250)
    found = pm.sample_posterior_predictive(
        for_arviz(tree), model=model, random_seed=0, progressbar=False
    )
    outcomes, skills = found["posterior_predictive"]["outcome"], tree["posterior"]["skill"].values
    expected = 2 * ndtr((skills[..., :10] - skills[..., 10:]) / np.sqrt(2)) - 1
    # Given the skills, outcomes are independent. The limit is four standard errors.
    error = np.sqrt((1 - expected**2).sum()) / expected.size
    assert abs(float(outcomes.mean()) - expected.mean()) < 4 * error < expected.mean() / 10


@pytest.mark.long
@pytest.mark.parametrize("drift", [ttt.ConstantDrift(), ttt.ConstantDrift(0), ttt.MaternDrift()])
@pytest.mark.parametrize("method", FITS)
def test_the_posterior_predictive_is_the_posteriors(method, drift):
    history = ten_wins(drift=drift)
    assert_predicts_from_the_skills(FITS[method](history), history.to_pymc())


@pytest.mark.long
def test_so_it_is_where_a_sampled_parameter_adds_steps():
    history, priors = ten_wins(gamma=0), {"gamma": pm.HalfNormal.dist(0.1)}
    fit = history.sample(250, priors=priors, evidence=False, random_seed=0)
    assert_predicts_from_the_skills(fit, history.to_pymc(priors=priors))


def test_a_tree_keeps_its_labels_and_arviz_summarises_all_of_it():
    tree = ten_wins(mu=3, gamma=0.5).converge().to_datatree(draws=20)
    posterior = tree["posterior"]
    assert list(posterior["skill"]["competitor"].values) == ["a"] * 10 + ["b"] * 10
    assert len(az.summary(for_arviz(tree))) == 60
    skill, level, step = (posterior[name].values[..., 10:] for name in ("skill", "level", "step"))
    assert 3 + 2 * level[..., 4] == pytest.approx(skill[..., 0])
    assert 0.5 * step[..., 1:] == pytest.approx(np.diff(skill))


@pytest.mark.long
def test_pymc_samples_the_model_with_nutpie():
    options = {"chains": 1, "tune": 200, "random_seed": 0, "progressbar": False}
    found = pm.sample(200, model=ten_wins().to_pymc(), nuts_sampler="nutpie", **options)
    skills = found["posterior"]["skill"].values
    assert (skills[..., 0] > skills[..., 10]).mean() > 0.95


def field(elpd, name):
    return elpd[name] if az.__version__.startswith("0.") else getattr(elpd, name)


@pytest.mark.filterwarnings("error::ttt_pp.ReliabilityWarning")
def test_sound_scores_compare_with_arvizs_own_and_have_their_pareto_k():
    fit = ten_wins().sample(random_seed=0)
    ours, theirs = fit.to_elpd(), az.loo(for_arviz(fit.to_datatree()), pointwise=True)
    exact = ten_wins().converge(method="joint").to_elpd()
    assert len(az.compare({"ours": ours, "theirs": theirs, "joint": exact})) == 3
    assert not field(ours, "warning") and field(ours, "n_samples") == field(theirs, "n_samples")
    # The two take tails of different lengths, and k has a standard error of about 0.1.
    assert field(ours, "pareto_k").values == pytest.approx(
        field(theirs, "pareto_k").values, abs=0.3
    )


def test_unreliable_scores_say_so():
    history = ttt.History(sigma=30)
    history.event(0).team(["a"]).team(["b"]).team(["c"]).scores([9, 4, 0]).commit()
    fit = history.sample(random_seed=0)
    with pytest.warns(ttt.ReliabilityWarning, match="1 of 1 event are unreliable"):
        elpd = fit.to_elpd()
    assert field(elpd, "warning") and field(elpd, "pareto_k").item() > 0.7


def test_the_shortest_run_has_scores_that_are_in_doubt():
    fit = ten_wins().sample(20, chains=1, random_seed=0)
    with pytest.warns(ttt.ReliabilityWarning, match="gate"):
        assert field(fit.to_elpd(), "warning")
    assert np.isfinite(fit.pointwise_loo()).all()


@pytest.mark.long
def test_the_posterior_predictive_under_volatilities_is_eps():
    history = ten_wins(drift=ttt.VolatileDrift())
    assert_predicts_from_the_skills(history.converge(method="joint"), history.to_pymc())
