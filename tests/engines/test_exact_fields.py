"""Exact fields in the engines that build on EP."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.stats import norm, spearmanr

import reference
import ttt_pp as ttt
from tests.support import history_of, moments
from ttt_pp.engines.filter import forward
from ttt_pp.engines.joint import iteration
from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.gaussian.iterative import IterativeGaussian
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.internal import inside

CASES = reference.field_histories()
EP = ("factorized", "joint", "filter")


def races(count, size, *, entrants=None, levels=4, **model):
    """Return races whose points have a few levels, and the true skills."""
    rng, history = np.random.default_rng(0), ttt.History(fields="exact", **({"sigma": 1.5} | model))
    skills = rng.normal(size=entrants or size)
    for time in range(count):
        who = rng.permutation(len(skills))[:size]
        places = np.argsort(np.argsort(-rng.normal(skills[who])))
        outcome = ttt.Outcome.ranking(places * levels // size)
        history.add_events([ttt.Event(time, who.tolist(), outcome)])
    return history, skills


def ratings(fit, keys):
    return np.array([tuple(fit.current_skill(key)) for key in keys])


@pytest.mark.parametrize("name", CASES)
def test_joint_ep_is_near_the_exact_answer(name):
    exact, fit = CASES[name]["exact"], history_of(CASES[name]).converge(method="joint")
    (mean, sigma), true = moments(fit, exact["skills"]), np.array([s[2:] for s in exact["skills"]])
    # These are the bounds that the manual states.
    assert np.abs((mean - true[:, 0]) / true[:, 1]).max() < 0.02
    assert sigma == pytest.approx(true[:, 1], rel=0.03)
    assert fit.log_evidence() == pytest.approx(exact["log_evidence"], abs=0.05)
    classic = moments(history_of(CASES[name]).converge(), exact["skills"])[0]
    assert np.abs((classic - true[:, 0]) / true[:, 1]).max() < 0.03


@pytest.mark.parametrize("name", CASES)
def test_importance_sampling_is_within_monte_carlo_error(name):
    exact = reference.general_posterior(CASES[name], draws=2**15)
    fit = history_of(CASES[name]).sample(method="importance", random_seed=0)
    (mean, sigma), state = moments(fit, exact.skills), inside(fit).solution.state
    assert fit.convergence.converged
    for found, true, error, own in (
        (mean, exact.mean, exact.mean_se, state["mean_error"].max()),
        (sigma, exact.sigma, exact.sigma_se, state["sigma_error"].max()),
        (fit.log_evidence(), exact.log_evidence, exact.log_evidence_se, fit.log_evidence_error()),
    ):
        assert np.all(np.abs(found - true) <= 4 * np.hypot(error, own) + 1e-9)


@st.composite
def fields(draw):
    """Events as a time, a kind, and the result of each competitor who took part."""
    results = st.dictionaries(st.integers(0, 6), st.integers(0, 3), min_size=3)
    kinds = st.sampled_from([ttt.Outcome.ranking, ttt.Outcome.ranking, ttt.Outcome.scores])
    return draw(st.lists(st.tuples(st.integers(0, 2), kinds, results), min_size=1, max_size=4))


def fitted(events, method, name=str):
    history = ttt.History(fields="exact", mu=25, gamma=0.3)
    history.add_events(
        ttt.Event(time, list(map(name, results)), kind(results.values()))
        for time, kind, results in events
    )
    return history.fit(method, **({} if method == "filter" else {"epsilon": 1e-7}))


@pytest.mark.parametrize("method", EP)
@given(events=fields(), random=st.randoms(use_true_random=False))
def test_names_and_the_order_of_rows_change_no_rating(method, events, random):
    names, keys = random.sample("abcdefg", 7), sorted({k for e in events for k in e[2]})
    shuffled = [
        (time, kind, dict(random.sample(list(results.items()), len(results))))
        for time, kind, results in random.sample(events, len(events))
    ]
    one, other = fitted(events, method), fitted(shuffled, method, names.__getitem__)
    # The default epsilon.
    assert ratings(one, map(str, keys)) == pytest.approx(
        ratings(other, (names[key] for key in keys)), abs=1e-6
    )
    assert one.log_evidence() == pytest.approx(other.log_evidence(), abs=1e-5)


@pytest.mark.parametrize("method", EP)
@given(events=fields())
def test_the_same_results_give_the_same_rating(method, events):
    twin = next(iter(events[0][2]))
    events = [(t, kind, r | ({"twin": r[twin]} if twin in r else {})) for t, kind, r in events]
    first, second = ratings(fitted(events, method), [str(twin), "twin"])
    assert first == pytest.approx(second, abs=1e-6)


@pytest.mark.parametrize("method", EP)
def test_without_equal_ranks_it_is_the_chain_with_no_margin(method):
    exact = races(4, 7, levels=7, p_draw=0.3)[0]
    chained = exact.with_model(fields="chained", p_draw=0)
    assert ratings(exact.fit(method), range(7)) == pytest.approx(
        ratings(chained.fit(method), range(7)), abs=1e-12
    )


@pytest.mark.parametrize("method", [*EP, "importance"])
def test_a_field_that_is_all_one_rank_says_nothing(method):
    fit = races(1, 5, levels=1)[0].fit(method)
    assert ratings(fit, range(5)) == pytest.approx(np.tile([0, 1.5], (5, 1)), abs=1e-9)
    assert fit.log_evidence() == pytest.approx(0, abs=1e-9)


def test_the_winner_of_a_thousand_is_rated_as_the_greatest_of_a_thousand():
    prior = ttt.Rating(ttt.Gaussian(25, 6))
    game = ttt.Game([[prior]] * 1000, ttt.Outcome.ranking(range(1000)), p_draw=0.1, fields="exact")
    x = np.linspace(0, 7, 7001)
    greatest = np.trapezoid(x * 1000 * norm.pdf(x) * norm.cdf(x) ** 999, x)
    # The manual's bound of 0.02 sigmas of a performance.
    assert game.posteriors()[0][0].mu == pytest.approx(25 + 36 / 37**0.5 * greatest, abs=0.12)


@pytest.mark.parametrize("method", ["factorized", "filter"])
def test_a_large_field_of_few_levels_follows_the_skills(method):
    history, skills = races(3, 3_000, levels=8, sigma=6, gamma=0)
    mean = ratings(history.fit(method), range(3_000))[:, 0]
    # Three performances, seen exactly, would correlate at √(3/4) = 0.87.
    assert spearmanr(mean, skills)[0] > 0.82


def test_joint_ep_refuses_too_large_a_field():
    with pytest.raises(ttt.InvalidParameter, match=r"2,001 teams.* at most 2,000.*corrected"):
        races(1, 2_001)[0].converge(method="joint")


def test_a_long_joint_fit_takes_short_cuts_to_the_same_answer(monkeypatch):
    history = races(120, 9, entrants=20)[0]
    history.record_winner(0, 1, 60)
    quick = history.converge(method="joint")
    monkeypatch.setattr(iteration, "_MANY_BLOCKS", 10**6)
    plain = history.converge(method="joint")
    assert quick.convergence != plain.convergence
    assert ratings(quick, range(20)) == pytest.approx(ratings(plain, range(20)), abs=1e-5)


@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_a_grown_history_and_one_of_other_fields_reach_the_same_answer(method):
    whole = races(6, 8, p_draw=0.2)[0]
    events, expected = list(whole.events()), ratings(whole.fit(method), range(8))
    grown = ttt.History(fields="exact", sigma=1.5)
    grown.add_events(events[:4])
    grown.fit(method)
    grown.add_events(events[4:])
    assert ratings(grown.fit(method), range(8)) == pytest.approx(expected, abs=1e-5)
    chained = whole.with_model(fields="chained")
    for one, other in ((whole, chained), (chained, whole)):
        started = one.with_model()
        inside(started).starts = {method: inside(other.fit(method)).solution}
        cold = ratings(one.fit(method), range(8))
        assert ratings(started.fit(method), range(8)) == pytest.approx(cold, abs=1e-5)


def test_a_factorized_fit_has_joint_eps_differences_and_keeps_them_when_saved(tmp_path):
    history = races(8, 10, mu=3)[0]
    history.register(0, prior=ttt.Gaussian(5, 1))
    fit, joint = history.converge(), history.converge(method="joint")
    fit.save(tmp_path / "fit.nc")
    found, expected = (f.skill_difference(0, 1) for f in (fit, joint))
    # Both are within 0.03 sd and 3% of the truth, by the first test.
    assert tuple(found) == pytest.approx(tuple(expected), abs=0.06 * expected.sigma)
    assert ttt.load(tmp_path / "fit.nc").skill_difference(0, 1) == found

    problem, solution = inside(fit).problem, inside(fit).solution
    sites = Sites.stored(problem, solution.state)
    contrasts = csr_array(np.random.default_rng(0).normal(size=(3, len(solution.mean))))
    factored, iterative = FactoredGaussian(problem, sites), IterativeGaussian(problem, sites)
    assert factored.centre == pytest.approx(solution.mean, abs=1e-5)
    assert iterative.variance(contrasts) == pytest.approx(factored.variance(contrasts), rel=1e-6)
    draws = contrasts @ factored.draws(4_000, np.random.default_rng(0)).T
    assert draws.var(axis=1) == pytest.approx(
        factored.variance(contrasts), rel=4 * (2 / 4e3) ** 0.5
    )


def test_the_filter_sees_no_later_field():
    history = races(6, 8)[0]
    earlier = ttt.History(fields="exact", sigma=1.5)
    earlier.add_events(list(history.events())[:3])
    found, expected = (h.filter().skill_difference(0, 1, time=2) for h in (history, earlier))
    assert tuple(found) == pytest.approx(tuple(expected), abs=1e-9)


def test_the_filter_names_a_field_that_did_not_settle(monkeypatch):
    monkeypatch.setattr(forward, "_SETTLED", -1.0)
    with pytest.warns(ttt.ReliabilityWarning, match="did not settle in .* event at time 0"):
        races(1, 6)[0].filter()


@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_importance_two_is_two_recordings(method):
    (event,) = races(1, 6, levels=3)[0].events()
    once, twice = ttt.History(fields="exact"), ttt.History(fields="exact")
    once.add_events([dataclasses.replace(event, importance=2)])
    twice.add_events([event, event])
    assert ratings(once.fit(method), range(6)) == pytest.approx(
        ratings(twice.fit(method), range(6))
    )
