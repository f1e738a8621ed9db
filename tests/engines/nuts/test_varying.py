"""Priors on scalar parameters, which NUTS samples with kernels that are compiled once for all."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import optimize, special, stats

import ttt_pp as ttt
from tests.engines.nuts.test_large import SHORT, assert_same, scored
from tests.engines.nuts.test_model import DRIFTS, Fading, every_feature, pm, three_days
from ttt_pp import likelihoods
from ttt_pp.engines.nuts import limits
from ttt_pp.engines.nuts.choice import target_of
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.large.with_priors import density_with
from ttt_pp.engines.nuts.options import Options
from ttt_pp.model.internal import inside

pytestmark = pytest.mark.long

SUM = DRIFTS["matern"] + Fading() + DRIFTS["experience"]


@pytest.mark.parametrize(
    ("history", "names"),
    [
        (every_feature(), ["mu", "sigma", "gamma", "effect_sigma"]),
        (every_feature(), ["beta", "p_draw", "gamma"]),
        (every_feature(), ["score_sigma", "score_scale"]),
        (three_days(SUM), list(SUM.ranges())),
    ],
)
def test_at_each_value_of_the_parameters_it_is_the_fixed_density(history, names):
    """That one is held to the PyMC model's. Given the parameters, they differ by a linear map."""
    centres = np.log([history.model.values()[name] for name in names])
    priors = {name: pm.LogNormal.dist(at, 0.1) for name, at in zip(names, centres, strict=True)}
    target, count = target_of(inside(history).record, Options(priors=priors)), len(names)
    point = target.start + np.random.default_rng(0).standard_normal(len(target.start))
    point[:count] = centres + 0.1 * (point[:count] - centres)
    density, gradient, skills, of_events, free, *values = target.evaluate(point)
    assert values == pytest.approx(np.exp(point[:count]))
    assert gradient == pytest.approx(
        optimize.approx_fprime(point, lambda at: target.evaluate(at)[0], 1e-7), abs=1e-3
    )

    fixed = fixed_target(inside(history.with_model(**dict(zip(names, values, strict=True)))).record)
    size, white = len(fixed.start) - len(free), np.arange(count, len(point) - len(free))
    mean = fixed.evaluate(fixed.start)[2]
    root = np.array([fixed.evaluate(unit)[2] - mean for unit in np.eye(len(fixed.start))[:size]]).T
    standard = np.append(np.linalg.lstsq(root, skills - mean)[0], free)
    # The knots' spacing is set for a thousandth of a nat.
    assert of_events == pytest.approx(fixed.evaluate(standard)[3], abs=1e-3)

    def log_prior(step):
        found = target.evaluate(point + step)
        return found[0] - found[3].sum()

    # Less the events, it must be the parameters' prior times the skills' own, normalised.
    units, level = np.eye(len(point))[white], density - of_events.sum()
    up, down = (np.array([log_prior(sign * unit) for unit in units]) for sign in (1, -1))
    pairs = np.array([[log_prior(a + b) for b in units] for a in units])
    covariance, slope = np.linalg.inv(up[:, None] + up - pairs - level), (up - down) / 2
    mass = level + (slope @ covariance @ slope + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    others = stats.norm.logpdf(point[:count], centres, 0.1).sum() + stats.norm.logpdf(free).sum()
    assert mass == pytest.approx(others, abs=1e-6)
    ours = np.array([target.evaluate(point + unit)[2] - skills for unit in units]).T
    assert ours @ covariance @ ours.T == pytest.approx(root @ root.T, abs=1e-6)
    assert skills + ours @ covariance @ slope == pytest.approx(mean, abs=1e-6)


def by_quadrature(history, name, centre, sd):
    """The evidence, and the mean of the parameter's log. On scores, joint EP is exact."""
    logs = centre + sd * np.linspace(-5, 5, 101)
    fits = (history.with_model(**{name: np.exp(at)}).converge(method="joint") for at in logs)
    weights = [fit.log_evidence() for fit in fits] + stats.norm.logpdf(logs, centre, sd)
    return special.logsumexp(weights) + np.log(logs[1] - logs[0]), special.softmax(weights) @ logs


@pytest.mark.parametrize("name", ["gamma", "score_sigma"])
@pytest.mark.parametrize("most", [3_000, 5], ids=["small", "large"])
def test_a_parameter_and_the_evidence_match_quadrature(name, most, monkeypatch):
    monkeypatch.setattr(limits, "MAX_NUTS_SIZE", most)
    history = scored(120, 8, gamma=0.4)
    evidence, mean = by_quadrature(history, name, -0.5, 0.5)
    fit = history.sample(priors={name: pm.LogNormal.dist(-0.5, 0.5)}, random_seed=0)
    assert fit.convergence.converged
    logs = np.log(fit.parameters[name])
    # Both gates ask for 400 effective draws at least.
    assert logs.mean() == pytest.approx(mean, abs=4 * logs.std() / 400**0.5)
    assert fit.log_evidence() == pytest.approx(evidence, abs=4 * fit.log_evidence_error())


def test_at_size_it_takes_own_effects_and_any_likelihood():
    rng = np.random.default_rng(0)
    history = ttt.History(sigma=1, effect_sigma=0.5, rank_likelihood=likelihoods.Logistic())
    for day in range(12):
        pair = rng.choice(4, 2, replace=False).tolist()
        teams = [[key, ttt.Member(f"{key} on {day % 2}", effect=True)] for key in pair]
        history.add_events([ttt.Event(day, teams, ttt.Outcome.ranking([0, 1]))])
    priors = {name: pm.LogNormal.dist(0, 0.3) for name in ("effect_sigma", "beta")}
    density = density_with(inside(history).record, priors)
    points = rng.standard_normal((4_000, density.size))
    slopes = optimize.approx_fprime(points[0], lambda at: density.at(at)[0], 1e-7)
    assert density.at(points[0])[1] == pytest.approx(slopes, abs=1e-3)
    # The coordinates are near enough to white for importance sampling to give the evidence.
    weights = np.exp([density.at(at)[0] for at in points] - stats.norm.logpdf(points).sum(axis=1))
    drawn = np.exp(0.3 * stats.norm.ppf(stats.qmc.Sobol(2, seed=0).random(64)))
    fits = (history.with_model(effect_sigma=a, beta=b).converge(method="joint") for a, b in drawn)
    evidence = np.mean([np.exp(fit.log_evidence()) for fit in fits])
    # Joint EP's evidence is within 0.03 nats on histories this small.
    assert weights.mean() == pytest.approx(evidence, abs=4 * stats.sem(weights) + 0.03 * evidence)


def test_a_second_history_compiles_nothing(caplog):
    with caplog.at_level(logging.INFO, "ttt_pp"):
        scored(9, 4).sample(priors={"gamma": pm.HalfNormal.dist(0.123)}, **SHORT)
        assert "Compiling the priors." in caplog.messages
        caplog.clear()
        scored(14, 5).sample(priors={"gamma": pm.HalfNormal.dist(0.123)}, **SHORT)
    assert not caplog.messages


def test_at_size_other_processes_give_the_same_bits_and_vectors_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NUTS_SIZE", 5)
    history, options = scored(40, 6), SHORT | {"priors": {"gamma": pm.HalfNormal.dist(0.123)}}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(history.sample(executor=pool, **options), history.sample(**options))
    with pytest.raises(ttt.InvalidParameter, match="only on scalar parameters"):
        history.sample(priors={"gamma": pm.HalfNormal.dist(1, shape=6)})
