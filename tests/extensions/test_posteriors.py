"""Every method against an oracle in which each performance and margin is a variable of its own."""

from functools import cache

import numpy as np
import pytest

import reference
import ttt_pp as ttt
from tests.extensions.cases import KINDS, case_of
from tests.support import history_of, moments
from validation.extensions import drawish_league, fixed_teams, margin_errors, skill_errors


@cache
def exact(kind):
    return reference.extended_posterior(case_of(kind), draws=20_000)


def errors(fit, answer):
    mean, sigma = moments(fit, answer.skills)
    return np.abs(mean - answer.mean) / answer.sigma, np.abs(sigma / answer.sigma - 1)


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["joint", "corrected", "factorized"])
def test_ep_is_near_the_truth(kind, method):
    fit, answer = history_of(case_of(kind)).fit(method), exact(kind)
    of_means, of_sigmas = errors(fit, answer)
    # These are the cross-check's tolerances. Factorized EP's sigmas and evidence have none.
    assert of_means.max() < 0.1
    if method != "factorized":
        assert of_sigmas.max() < 0.1
        # The manual states an excess of about 0.05 for each draw under own margins. There are two.
        excess = 0.1 * (kind != "statistics")
        assert fit.log_evidence() - answer.log_evidence == pytest.approx(excess, abs=0.04)


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["importance", "nuts"])
def test_samplers_are_exact(kind, method):
    options = {"cores": 1, "progressbar": False} if method == "nuts" else {}
    fit = history_of(case_of(kind)).sample(method=method, random_seed=0, **options)
    answer, found = exact(kind), fit.diagnostics
    assert "warning" not in found
    # Four standard errors of the two answers.
    draws = found.get("ess") or min(found["ess_bulk"], found["ess_tail"])
    assert np.max(errors(fit, answer)) < 4 * (1 / draws + 1 / answer.effective_draws) ** 0.5
    error = np.hypot(fit.log_evidence_error(), answer.log_evidence_se)
    assert abs(fit.log_evidence() - answer.log_evidence) < 4 * error


@pytest.mark.long
def test_the_pymc_model_has_the_density_that_nuts_samples():
    history = history_of(case_of("both", events=2))
    model, answer = history.to_pymc(), reference.extended_posterior(case_of("both", events=2))
    assert {variable.name for variable in model.observed_RVs} == {"ranks", "score_margin"}
    fit = history.sample(model=model, random_seed=0, cores=1, progressbar=False)
    draws = min(fit.diagnostics["ess_bulk"], fit.diagnostics["ess_tail"])
    assert np.max(errors(fit, answer)) < 4 * (1 / draws + 1 / answer.effective_draws) ** 0.5
    error = np.hypot(fit.log_evidence_error(), answer.log_evidence_se)
    assert abs(fit.log_evidence() - answer.log_evidence) < 4 * error


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_an_importance_of_two_is_the_event_recorded_twice(kind):
    case = case_of(kind)
    first, second, *rest = case["events"]
    heavy = history_of(case | {"events": [first, second | {"importance": 2}, *rest]})
    twice = history_of(case | {"events": [first, second, second, *rest]})
    one, other = (history.converge(method="joint") for history in (heavy, twice))
    # Between two plain teams EP has one site for a power and two for a repeat, which differ little.
    tolerance = 0.01 if kind == "statistics" else 1e-5
    np.testing.assert_allclose(one.to_frame()["mu"], other.to_frame()["mu"], atol=tolerance)
    assert one.log_evidence() == pytest.approx(other.log_evidence(), abs=tolerance)
    assert len(one.pointwise_loo()) == len(case["events"])


@pytest.mark.long
def test_simulated_margins_are_recovered():
    leagues = [drawish_league(seed, 400) for seed in range(3)]
    true, mu, _ = np.hstack([margin_errors(h.converge(method="joint"), t) for h, t in leagues])
    # A player's 110 draws fix half of a sum of two margins to 9%, so its own to about 0.18. Against
    # a spread of 0.3 that is a correlation of 0.86, with a standard error of 0.035 in 60 players.
    assert np.corrcoef(true, mu)[0, 1] > 0.86 - 4 * 0.035
    assert np.mean((mu - true) ** 2) < 0.5 * np.mean((1 - true) ** 2)


def test_a_margin_follows_a_change_of_style():
    history = ttt.History(sigma=1, gamma=0.1, p_draw=0.3, margin_sigma=0.25, margin_drift_scale=0.5)
    for day in range(60):
        for other in "abcd":
            ranks = [0, 0] if day >= 30 and day % 4 else [day % 2, 1 - day % 2]
            history.add_events([ttt.Event(day, [["x"], [other]], ttt.Outcome.ranking(ranks))])
    fit = history.converge()
    early, late = (fit.skill_at(("draw margin", "x"), day) for day in (5, 55))
    assert late.mu - early.mu > 3 * np.hypot(early.sigma, late.sigma)


def test_statistics_tell_apart_the_members_of_fixed_teams():
    leagues = [fixed_teams(seed, 1) for seed in range(3)]
    squares = {}
    for sigma in (None, 1):
        fits = [
            (h.with_model(statistic_sigma=sigma).converge(method="joint"), t) for h, t in leagues
        ]
        true, mu, sd = np.hstack([skill_errors(*each) for each in fits])
        squares[sigma] = np.mean((mu - true) ** 2)
        # The mean of 90 squared normals has a standard error of 0.15.
        assert np.mean(((mu - true) / sd) ** 2) == pytest.approx(1, abs=0.6)
    # Results leave over 4/5 of a unit variance, and 40 statistics of variance 2 leave about 1/20.
    assert squares[1] < squares[None] / 5
