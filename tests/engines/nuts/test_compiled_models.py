"""Sampled parameters, Student-t steps and an extended model, each against an exact integral.

Each fixture compiles a model, which is most of this file's cost.
"""

import numpy as np
import pytest
from scipy import special, stats

import reference
import ttt_pp as ttt
from tests.arviz_support import for_arviz
from tests.support import history_of
from ttt_pp.engines.compat import quiet_imports

with quiet_imports():
    import arviz as az
    import pymc as pm

pytestmark = pytest.mark.long

# In standard errors: Bonferroni's limit for one false alarm in 1,000 runs of 50 comparisons.
LIMIT = stats.norm.isf(0.001 / 2 / 50)


def assert_mean(draws, expected):
    """Compare the mean of draws of shape ``(chains, draws)`` within its Monte Carlo error."""
    draws = np.asarray(draws, float)
    assert abs(draws.mean() - expected) < LIMIT * float(np.squeeze(az.mcse(draws)))


def assert_evidence(fit, exact):
    assert fit.convergence.converged, fit.diagnostics
    assert abs(fit.log_evidence() - exact) < min(0.1, LIMIT * fit.log_evidence_error())


def skill_draws(fit, key):
    return fit.to_datatree(competitors=[key])["posterior"]["skill"].values


def margins(key, values):
    """Return scored games on successive days against a known, pinned opponent."""
    teams = [[key], ["anchor"]]
    return [{"time": day, "teams": teams, "scores": [v, 0]} for day, v in enumerate(values)]


def case_of(events, gamma=0.5):
    return {
        "model": {"sigma": 1.0, "beta": 0.5, "gamma": gamma, "score_sigma": 0.5},
        "competitors": {"anchor": {"mu": 0.0, "sigma": 1e-9, "drift_scale": 0.0}},
        "events": events,
    }


WILD, CALM = (
    margins("wild", [-1, 1.5, 4, 1, -2, 0.5]),
    margins("calm", [1, 0.6, 1.3, 0.9, 1.1, 0.7]),
)
# The variance of a margin given the skills: two performances and the score's noise.
NOISE = 3 * 0.5**2


# Joint EP is exact on scores and one ranked game.
CASE = case_of([*WILD, *CALM, {"time": 2, "teams": [["calm"], ["wild"]], "ranks": [1, 0]}])
WIDTH = 0.05
GRID = np.arange(WIDTH / 2, 4, WIDTH)


@pytest.fixture(scope="module")
def sampled():
    return history_of(CASE).sample(priors={"gamma": pm.HalfNormal.dist(1)}, random_seed=0)


@pytest.fixture(scope="module")
def curve():
    """The joint fits on the grid, and each cell's log mass by the midpoint rule on tune's curve."""
    history = history_of(CASE)
    fits = [history.with_model(gamma=gamma).converge(method="joint") for gamma in GRID]
    evidence = ttt.tune(history, ["gamma"], level=None).curve("gamma", GRID)
    return fits, evidence + stats.halfnorm.logpdf(GRID) + np.log(WIDTH)


def test_the_evidence_is_the_integral_of_the_curve(sampled, curve):
    assert_evidence(sampled, special.logsumexp(curve[1]))


def test_the_posterior_is_the_curve_times_the_prior(sampled, curve):
    gamma, mass = sampled.parameters["gamma"], special.softmax(curve[1])
    assert_mean(gamma, mass @ GRID)
    for edge in (0.6, 0.9, 1.2, 1.5):
        assert_mean(gamma < edge, mass[edge > GRID].sum())


def test_skills_and_forecasts_average_over_gamma(sampled, curve):
    fits, mass = curve[0], special.softmax(curve[1])
    mu, sigma = np.array([tuple(one.skill_at("wild", 9)) for one in fits]).T
    last, later = skill_draws(sampled, "wild")[..., -1], sampled.skill_at("wild", 9)
    squares = last**2 + 4 * sampled.parameters["gamma"] ** 2
    assert_mean(last, mass @ mu)
    assert_mean(squares, mass @ (mu**2 + sigma**2))
    # A query groups the draws of gamma, which must cost less than their Monte Carlo error.
    assert later.mu == pytest.approx(last.mean())
    assert abs(later.mu**2 + later.sigma**2 - squares.mean()) < stats.sem(squares, axis=None)


@pytest.fixture(scope="module")
def extended():
    """``gamma = tau · ratio`` for each competitor. The anchor leaves the two independent."""
    history = history_of(case_of([*WILD, *CALM]))
    with pm.Model(coords={"competitor": history.competitors}) as model:
        tau = pm.LogNormal("tau", -0.5, 0.5)
        ratio = pm.LogNormal("ratio", 0, 0.5, dims="competitor")
        assert history.to_pymc(priors={"gamma": tau * ratio}) is model
        pm.Normal("survey", pm.math.log(tau), 1, observed=-1.0)
    return history.sample(model=model, random_seed=0)


@pytest.fixture(scope="module")
def exact():
    """The evidence and some means, by the trapezoid rule over log tau and each log gamma."""
    logs, width = np.linspace(-5, 3.5, 69, retstep=True)
    given_tau = stats.norm.pdf(logs, logs[:, None], 0.5) * width
    of_tau = stats.norm.pdf(logs, -0.5, 0.5) * stats.norm.pdf(-1.0, logs) * width
    answers = {
        key: [reference.exact_posterior(case_of(events, np.exp(log))) for log in logs]
        for key, events in (("wild", WILD), ("calm", CALM))
    }
    curves = {key: np.exp([a.log_evidence for a in row]) for key, row in answers.items()}
    mass = of_tau * (given_tau @ curves["wild"]) * (given_tau @ curves["calm"])
    found = {"evidence": np.log(mass.sum()), "tau": mass @ np.exp(logs) / mass.sum()}
    for key, curve in curves.items():
        of_gamma = (mass / (given_tau @ curve)) @ given_tau * curve / mass.sum()
        found[key, "gamma"] = of_gamma @ np.exp(logs)
        found[key, "last"] = of_gamma @ [answer.at(key, 5)[0] for answer in answers[key]]
    return found


def test_the_evidence_includes_the_extension(extended, exact):
    assert_evidence(extended, exact["evidence"])


def test_an_extensions_variables_are_in_the_tree_and_arviz_reads_them(extended, exact):
    tree = extended.to_datatree()
    assert_mean(tree["posterior"]["tau"], exact["tau"])
    for key in ("wild", "calm"):
        assert_mean(tree["posterior"]["gamma"].sel(competitor=key), exact[key, "gamma"])
    data = for_arviz(tree)
    assert {"tau", "gamma[wild]", "skill[0]"} <= set(az.summary(data, kind="stats").index)


@pytest.mark.parametrize("key", ["wild", "calm"])
def test_queries_use_each_competitors_own_drift(extended, exact, key):
    last = skill_draws(extended, key)[..., -1]
    assert_mean(last, exact[key, "last"])
    assert extended.current_skill(key).mu == pytest.approx(last.mean())
    added = 4 * extended.to_datatree()["posterior"]["gamma"].sel(competitor=key).values ** 2
    found = extended.skill_at(key, 9).sigma ** 2 - extended.current_skill(key).sigma ** 2
    # A query groups the draws of gamma, which must cost less than their Monte Carlo error.
    assert abs(found - added.mean()) < LIMIT * stats.sem(added, axis=None)


def test_an_extended_fit_survives_saving(extended, tmp_path):
    extended.save(tmp_path / "fit.nc")
    teams, loaded = ["wild", "calm"], ttt.load(tmp_path / "fit.nc")
    expected = extended.predict_win_probabilities(teams, time=9)
    assert loaded.predict_win_probabilities(teams, time=9) == expected


def test_student_t_steps_allow_a_leap():
    values, gamma, nu = np.array([0.0, 6.0]), 0.7, 3
    history = history_of(case_of(margins("a", values)), drift=ttt.StudentTDrift(gamma, nu))
    fit = history.sample(random_seed=0)

    # Given the one step, the first skill integrates out in closed form.
    step, width = np.linspace(-20, 20, 2_001, retstep=True)
    margin = stats.multivariate_normal(cov=1 + NOISE * np.eye(2))
    mass = margin.pdf(values - step[:, None] * [0, 1]) * width
    mass *= stats.t.pdf(step, nu, scale=gamma * np.sqrt((nu - 2) / nu))
    assert_evidence(fit, np.log(mass.sum()))
    leap = np.diff(skill_draws(fit, "a"))[..., 0]
    for power in (1, 2):
        assert_mean(leap**power, mass @ step**power / mass.sum())
    # The Gaussian of equal variance is far from passing.
    gaussian = history.with_model(drift=ttt.ConstantDrift(gamma)).converge(method="joint")
    assert gaussian.log_evidence() < fit.log_evidence() - 1
