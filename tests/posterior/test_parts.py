"""The parts of a skill. Scores make EP exact, up to its epsilon of 1e-6."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import ttt_pp as ttt
from tests import careers

ALL = ["career", "periodic", "walk", "matern", "age", "mean-reverting"]
# With one opponent, whose skill is known, there is no correlation for any method to lose.
SOLO = [(day, "a", "c", margin) for day, *_, margin in careers.GAMES]


def parts_of(fit, key):
    groups = fit.skill_parts(key).groupby("part", sort=False)
    return {name: part[["mu", "sigma"]].to_numpy().T for name, part in groups}


def expected_of(exact, key):
    return {name: np.array(v) for (who, name), v in exact.items() if who == key and name != "skill"}


@pytest.mark.parametrize(
    ("names", "method"),
    [
        (ALL, "joint"),
        pytest.param(ALL, "corrected", marks=pytest.mark.long),
        (["walk", "age"], "joint"),
        (["periodic"], "joint"),
        (["periodic", "mean-reverting"], "joint"),
        (["mean-reverting", "periodic", "career"], "joint"),
    ],
)
def test_parts_are_those_of_dense_algebra(names, method):
    fit, exact = careers.history_of(names).fit(method), careers.exact(names)[0]
    for key in careers.BORN:
        found, expected = parts_of(fit, key), expected_of(exact, key)
        assert found.keys() == expected.keys()
        for name in found:
            assert_allclose(found[name], expected[name], atol=1e-5)


def solo(names, monkeypatch, games=SOLO, drift=None):
    """Return a history of "a" against a fixed opponent, and let the oracle know of it."""
    history, prior = careers.history_of(names, games, drift), careers._prior
    history.register("c", prior=ttt.Gaussian(0, 1e-9), drift_scale=0)

    def fixed(names, key, days, steps):
        parts, covariance = prior(names, key, days, steps)
        own = key == "a"
        return {n: (own * mean, loads) for n, (mean, loads) in parts.items()}, own * covariance

    monkeypatch.setattr(careers, "_prior", fixed)
    return history


def test_factorized_parts_and_the_filters_use_all_results_and_those_so_far(monkeypatch):
    names = [name for name in ALL if name != "career"]
    history = solo(names, monkeypatch)
    smoothed, filtered = parts_of(history.converge(), "a"), parts_of(history.filter(), "a")
    for name, expected in expected_of(careers.exact(names, SOLO)[0], "a").items():
        assert_allclose(smoothed[name], expected, atol=1e-5)
    for place, day in enumerate(careers.days_of("a", SOLO)):
        exact = careers.exact(names, [game for game in SOLO if game[0] <= day])[0]
        for name, expected in expected_of(exact, "a").items():
            assert_allclose(filtered[name][:, place], expected[:, -1], atol=1e-5)


def mixed(cases, log_priors):
    """Return the parts of "a" under a mixture of the oracle's models."""
    weights = softmax(np.array([evidence for _, evidence in cases]) + log_priors)
    found = {}
    for name in expected_of(cases[0][0], "a"):
        mu, sigma = np.array([exact["a", name] for exact, _ in cases]).swapaxes(0, 1)
        mean = weights @ mu
        found[name] = np.array([mean, np.sqrt(weights @ (sigma**2 + (mu - mean) ** 2))])
    return found


def test_a_shock_goes_to_the_level(monkeypatch):
    """The oracle sums over which steps have a shock. EP is held to 0.1 sd, and sigmas to 15%."""
    games = [(day, "a", "c", 9.0 * (day > 25)) for day in range(0, 60, 10) for _ in range(4)]
    names = ["walk", "mean-reverting"]
    drift = careers.PARTS["walk"] + ttt.ShockDrift(0.002, 6) + careers.PARTS["mean-reverting"]
    found = parts_of(solo(names, monkeypatch, games, drift).fit("joint"), "a")
    counts = np.array(list(itertools.product([0, 1], repeat=5)))
    cases = [careers.exact(names, games, {"a": 0.009 + 36 * shocks}) for shocks in counts]
    for name, (mu, sigma) in mixed(cases, counts.sum(axis=1) * np.log(0.02)).items():
        assert (np.abs(found[name][0] - mu) < 0.1 * sigma).all()
        assert_allclose(found[name][1], sigma, rtol=0.15)


def assert_close_to_sampling(found, expected):
    """Four Monte Carlo errors of 400 effective draws: 0.2 sd in a mean, and 14% in a sigma."""
    assert found.keys() == expected.keys()
    for name, (mu, sigma) in expected.items():
        assert (np.abs(found[name][0] - mu) <= 0.2 * sigma + 1e-9).all()
        assert_allclose(found[name][1], sigma, rtol=0.14, atol=1e-6)


@pytest.mark.long
@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_samplers_agree(method):
    fit = careers.history_of(ALL).sample(method=method, random_seed=0)
    assert_close_to_sampling(parts_of(fit, "a"), expected_of(careers.exact(ALL)[0], "a"))


@pytest.mark.long
def test_sampled_parameters_widen_their_parts(monkeypatch):
    """The oracle integrates over a factor on the age curve, and the amplitude, on a grid."""
    import pymc as pm

    names = ["walk", "periodic", "age"]
    history = careers.history_of(names).with_model(peak=60)
    priors = {"rise": pm.Uniform.dist(-0.5, 0.5), "amplitude": pm.Uniform.dist(0, 3)}
    fit, cases, middles = (
        history.sample(priors=priors, random_seed=0),
        [],
        np.arange(0.025, 1, 0.05),
    )
    for rise, amplitude in itertools.product(middles - 0.5, 3 * middles):

        def gains(key, days, rise=rise):
            born = careers.BORN[key]
            short = (60 - ((careers.START - born).days + days) / 365.25) if born else 0 * days
            return rise * (short[0] ** 2 - short**2) / 100

        monkeypatch.setitem(careers.GAINS, "age", gains)
        monkeypatch.setitem(
            careers.KERNELS, "periodic", lambda lag, a=amplitude: a**2 * np.cos(np.pi * lag / 155)
        )
        cases.append(careers.exact(names))
    assert_close_to_sampling(parts_of(fit, "a"), mixed(cases, 0))


def test_names_times_and_totals():
    form = careers.PARTS["mean-reverting"]
    drift = ttt.ConstantDrift() + form + ttt.ExperienceDrift() + form
    fit = careers.history_of([], drift=drift).converge()
    frame, (times, skills) = fit.skill_parts("b"), zip(*fit.learning_curve("b"), strict=True)
    names = ["level", "mean-reverting_2", "mean-reverting_4", "experience"]
    assert list(frame["part"].unique()) == names
    totals = frame.groupby("time")["mu"].sum()
    assert tuple(totals.index) == times
    assert_allclose(totals, [skill.mu for skill in skills], atol=1e-12)


def test_refusals():
    history = careers.history_of(["walk"])
    history.register("new")
    with pytest.raises(ttt.UnknownKey):
        history.converge().skill_parts("nobody")
    with pytest.raises(ttt.InvalidParameter, match="'new' has not played"):
        history.converge().skill_parts("new")


@pytest.mark.long
def test_nuts_cannot_share_a_heavy_step_among_parts():
    drift = ttt.StudentTDrift(0.03) + careers.PARTS["mean-reverting"]
    fit = careers.history_of([], careers.GAMES[:4], drift).sample(draws=50, random_seed=0)
    with pytest.raises(ttt.InvalidParameter, match=r"level and mean-reverting\. Use converge"):
        fit.skill_parts(careers.GAMES[0][1])
