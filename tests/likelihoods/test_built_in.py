"""The built-in likelihoods, importance and noise in whole histories."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import eye_array

import ttt_pp as ttt
from tests.likelihoods.test_custom import league
from ttt_pp.checks import scenarios
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.target import LIKELIHOOD
from ttt_pp.gaussian.iterative import IterativeGaussian
from ttt_pp.gaussian.sites import Sites
from ttt_pp.likelihoods import Binomial, Logistic, Normal, Poisson, Probit, Skellam, StudentT
from ttt_pp.likelihoods.pointwise import log_likelihood
from ttt_pp.model.internal import inside

PAIR = [["a"], ["b"]]
NEW = ["logistic", "student_t", "poisson", "skellam", "binomial", "stakes"]
RANKS, SCORES = ttt.Outcome.ranking, ttt.Outcome.scores
KINDS = {
    "probit": ({}, PAIR, RANKS([1, 0])),
    "tie": ({}, PAIR, RANKS([0, 0])),
    "logistic": ({"rank_likelihood": Logistic()}, PAIR, RANKS([0, 1])),
    "normal": ({"score_scale": 2}, PAIR, SCORES([4, 1])),
    "poisson": ({"score_likelihood": Poisson(), "score_scale": 3}, PAIR, SCORES([0, 3])),
    "both": ({}, PAIR, SCORES([13, 14], ranks=[0, 1])),
    "field": ({}, [["a"], ["b"], ["c"]], RANKS([2, 0, 1])),
    "scored field": ({"score_scale": 2}, [["a"], ["b"], ["c"]], SCORES([2, 0, 5])),
}


def with_copies(kind, importances, **more):
    model, teams, outcome = KINDS[kind]
    history = ttt.History(sigma=1, p_draw=0.2, **model | more)
    history.record_winner("a", "c", 0)
    history.add_events(ttt.Event(1, teams, outcome, importance=power) for power in importances)
    history.record_winner("b", "c", 2)
    return history


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.long
def test_importance_three_is_three_recordings_under_nuts(kind):
    once, thrice = (
        with_copies(kind, each).sample(random_seed=n) for n, each in enumerate([[3], [1] * 3])
    )
    ours, theirs = inside(once).solution, inside(thrice).solution
    # Four Monte Carlo errors of the two runs together.
    for name, error in (("mu", "mean_error"), ("sigma", "sigma_error")):
        gap = once.to_frame()[name] - thrice.to_frame()[name]
        assert (gap.abs() < 4 * np.hypot(ours.state[error], theirs.state[error])).all()
    error = np.hypot(once.log_evidence_error(), thrice.log_evidence_error())
    assert once.log_evidence() == pytest.approx(thrice.log_evidence(), abs=4 * error)
    assert len(once.pointwise_loo()) == once.to_datatree()["log_likelihood"].sizes["event"] == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["factorized", "joint", "filter", "importance"])
def test_importance_zero_is_an_appearance_without_a_result(kind, method):
    options = {"draws": 4000, "random_seed": 0} if method == "importance" else {}
    idle, absent = (with_copies(kind, each).fit(method, **options) for each in ([0], []))
    tolerance = 4 * np.hypot(idle.log_evidence_error(), absent.log_evidence_error()) + 1e-5
    assert idle.log_evidence() == pytest.approx(absent.log_evidence(), abs=tolerance)
    assert idle.pointwise_loo()[1] == pytest.approx(0, abs=tolerance)
    assert len(idle.learning_curve("a")) == 2


@pytest.mark.parametrize("kind", ["normal", "field", "scored field"])
def test_an_important_event_is_still_one_event_played(kind):
    once, thrice = (with_copies(kind, each).fit("joint") for each in ([3], [1] * 3))
    assert once.log_evidence() == pytest.approx(thrice.log_evidence(), abs=1e-6)
    assert dict(once.leaderboard()[["competitor", "events"]].to_numpy())["a"] == 2
    assert len(ttt.backtest(with_copies(kind, [3]), [], test_from=1).events) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_noise_multiplies_every_beta_of_its_event(kind):
    model, teams, outcome = KINDS[kind]
    fits = []
    for beta, noise in ((1, 0.6), (0.6, 1)):
        history = ttt.History(beta=beta, p_draw=0.2, **model)
        history.add_events([ttt.Event(0, teams, outcome, noise=noise)])
        fits.append(history.converge())
    np.testing.assert_allclose(*(fit.to_frame()[["mu", "sigma"]] for fit in fits), atol=1e-6)
    assert fits[0].predict_outcome(teams, noise=0.6) == pytest.approx(
        dict(fits[1].predict_outcome(teams)), abs=1e-6
    )


@pytest.mark.parametrize("name", NEW)
def test_the_density_of_nuts_is_the_one_that_ep_integrates(name):
    """They share `log_density` alone. The fixed panels of NUTS are good to about 1e-5."""
    fitted = inside(scenarios()[name].history().filter())
    target, rng = fixed_target(fitted.record), np.random.default_rng(0)
    point, step = 1.5 * rng.standard_normal((2, len(target.start)))
    _, gradient, skills, *rest = target.evaluate(point)
    terms = rest[target.names.index(LIKELIHOOD) - 1]
    np.testing.assert_allclose(terms, log_likelihood(fitted.problem, skills[None])[0], atol=1e-4)
    ends = [target.evaluate(point + sign * 1e-6 * step)[0] for sign in (1, -1)]
    assert (ends[0] - ends[1]) / 2e-6 == pytest.approx(gradient @ step, rel=1e-5)


@pytest.mark.parametrize("name", NEW)
def test_events_come_back_as_they_were_recorded(name):
    history = scenarios()[name].history()
    again = ttt.History(**vars(history.model))
    again.add_events(history.events())
    assert list(again.events()) == list(history.events())


def one_game(outcome, copies=1, **model):
    history = ttt.History(sigma=1e-3, gamma=0, **model)
    history.register("a", prior=ttt.Gaussian(0.8, 1e-3))
    history.add_events([ttt.Event(0, PAIR, outcome, importance=0)] * copies)
    return history


@pytest.mark.parametrize("likelihood", [Poisson(1.3), Skellam(2), Binomial(3)], ids=repr)
@pytest.mark.long
def test_score_lines_are_what_the_simulator_draws(likelihood):
    count, model = 40_000, {"score_likelihood": likelihood, "score_scale": 3}
    fit = one_game(SCORES([4, 3]), **model).converge()
    lines = fit.predict_scores(PAIR, total=7)
    replay = ttt.simulate(one_game(SCORES([4, 3]), count, **model), random_seed=0)[0]
    drawn = inside(replay).record.table.result.reshape(-1, 2)
    for first, second, probability in lines.head(8).to_numpy():
        assert (
            stats.binomtest(
                int((drawn == [first, second]).all(axis=1).sum()), count, probability
            ).pvalue
            > 1e-4
        )
    assert lines["probability"].sum() == pytest.approx(1, abs=2e-4)
    margin, margins = fit.predict_margin(PAIR, total=7), lines["first"] - lines["second"]
    # The lines that are left out are the rarest routs.
    assert margin.mu == pytest.approx(margins @ lines["probability"], abs=0.01)
    assert margin.sigma**2 == pytest.approx(
        (margins - margin.mu) ** 2 @ lines["probability"], rel=0.02
    )


@pytest.mark.parametrize(
    ("rate", "scale", "beta"), [(1.3, 3, 1), (60, 12, 1), (0.2, 1, 0.1), (3, 1, 1e-3)]
)
def test_goals_decide_who_wins(rate, scale, beta):
    fit = one_game(
        SCORES([1, 0]), score_likelihood=Poisson(rate), score_scale=scale, beta=beta
    ).converge()
    gaps = 0.8 + (2 * beta**2 + 2e-6) ** 0.5 * np.linspace(-8, 8, 801)
    weights = stats.norm.pdf(np.linspace(-8, 8, 801)) * 0.02
    margin = stats.skellam(rate * np.exp(gaps / scale), rate * np.exp(-gaps / scale))
    expected = {(0, 1): margin.sf(0), (0, 0): margin.pmf(0), (1, 0): margin.cdf(-1)}
    found = fit.predict_outcome(PAIR)
    assert dict(found) == pytest.approx({k: weights @ v for k, v in expected.items()}, abs=1e-5)


@pytest.mark.parametrize("likelihood", [Probit(), Logistic()], ids=repr)
def test_ranks_are_drawn_as_they_are_predicted(likelihood):
    count, model = 40_000, {"rank_likelihood": likelihood, "p_draw": 0.25}
    fit = one_game(RANKS([0, 1]), **model).converge()
    replay = ttt.simulate(one_game(RANKS([0, 1]), count, **model), random_seed=0)[0]
    drawn = inside(replay).record.table.result.reshape(-1, 2)
    for ranks, probability in fit.predict_outcome(PAIR).items():
        assert (
            stats.binomtest(int((drawn == ranks).all(axis=1).sum()), count, probability).pvalue
            > 1e-4
        )
    equals = ttt.History(sigma=1e-4, unknown_keys="prior", **model).converge()
    assert equals.predict_ranking(PAIR, [0, 0]) == pytest.approx(0.25, abs=1e-6)


def test_simulated_ranks_and_scores_see_one_performance():
    replay = ttt.simulate(
        one_game(SCORES([1, 0], ranks=[0, 1]), 4000, score_sigma=0.5), random_seed=0
    )[0]
    outcomes = [event.outcome for event in replay.events()]
    agree = sum((o.ranks[0] < o.ranks[1]) == (o.values[0] > o.values[1]) for o in outcomes)
    gaps = np.linspace(-10, 10, 2001)
    expected = stats.norm.pdf(gaps, 0.8, 2**0.5) @ stats.norm.cdf(np.abs(gaps) / 0.5) * 0.01
    assert stats.binomtest(agree, 4000, expected).pvalue > 1e-4


@pytest.mark.long
def test_negative_sites_widen_covariances_and_draws_as_dense_algebra_says():
    fit = scenarios()["student_t"].history().fit("joint")
    problem, solution = inside(fit).problem, inside(fit).solution
    sites = Sites.stored(problem, solution.state)
    assert (sites.variance < 0).sum() == fit.diagnostics["negative_sites"] > 0
    everything, design = eye_array(len(solution.mean), format="csr"), problem.design.toarray()
    flat = Sites(sites.location, np.full(len(design), 1e60))
    prior = IterativeGaussian(problem, flat).covariance(everything)
    exact = np.linalg.inv(np.linalg.inv(prior) + design.T / sites.variance @ design)
    np.testing.assert_allclose(solution.variance, exact.diagonal(), rtol=1e-6)
    for gaussian in (inside(fit).beliefs.gaussian(), IterativeGaussian(problem, sites)):
        np.testing.assert_allclose(gaussian.covariance(everything), exact, atol=1e-6)
        draws = gaussian.draws(8000, np.random.default_rng(0)) @ design.T
        # Four and a half standard errors of a variance.
        np.testing.assert_allclose(
            draws.var(axis=0), np.diag(design @ exact @ design.T), rtol=0.072
        )


MODELS = [
    {"rank_likelihood": Logistic(), "p_draw": 0.2, "outcome": RANKS([0, 1])},
    {"score_likelihood": StudentT(2.5), "score_sigma": 0.5, "beta": 0.3},
    {"score_likelihood": StudentT(1)},
    {"score_likelihood": Poisson(), "score_scale": 8},
    {"score_likelihood": Binomial(), "outcome": SCORES([30, 0])},
    {"score_likelihood": Normal(), "outcome": SCORES([1, 0], ranks=[0, 1]), "p_draw": 0.1},
]


def unsettled_methods(seed):
    """Return how many EPs do not converge, which only heavy tails excuse."""
    rng = np.random.default_rng(seed)
    model = MODELS[seed % len(MODELS)] | {"sigma": float(rng.choice([0.3, 2, 6]))}
    history = league(int(rng.integers(2, 40)), int(rng.integers(2, 12)), seed=seed, **model)
    unsettled = 0
    for method in ("factorized", "joint", "filter"):
        try:
            fit = history.fit(method)
        except ttt.NotConverged:
            assert not history.model.score_likelihood.is_log_concave
            unsettled += 1
            continue
        assert np.isfinite([fit.log_evidence(), fit.loo_log_score()]).all()
        assert (fit.to_frame()["sigma"] > 0).all()
    return unsettled


@settings(max_examples=30)
@given(st.integers(0, 599))
def test_random_leagues_converge(seed):
    unsettled_methods(seed)


@pytest.mark.long
def test_many_random_leagues_converge():
    # Of the 1,800 fits under Student-t, a few have several modes. The manual says two.
    assert sum(map(unsettled_methods, range(1800))) <= 4


@pytest.mark.parametrize(
    ("model", "event", "cause"),
    [
        ({"rank_likelihood": Logistic()}, KINDS["field"][1:], r"Logistic\(\) is for two"),
        ({"score_likelihood": StudentT()}, KINDS["scored field"][1:], "StudentT.* is for two"),
        ({"rank_likelihood": Logistic()}, KINDS["both"][1:], r"needs Probit\(\)"),
        ({"score_likelihood": Poisson()}, (PAIR, SCORES([1.5, 0])), "1.5 and 0.*whole numbers"),
        ({"score_likelihood": Binomial()}, (PAIR, SCORES([-1, 0])), "whole numbers from 0"),
        ({"score_likelihood": Skellam()}, (PAIR, SCORES([0.5, 0])), "a whole margin"),
    ],
)
def test_what_a_likelihood_cannot_take_is_refused_by_name(model, event, cause):
    history, plain = ttt.History(**model), ttt.History()
    with pytest.raises(ttt.InvalidParameter, match=cause):
        history.add_events([ttt.Event(0, *event)])
    assert len(history) == 0
    plain.add_events([ttt.Event(0, *event)])
    with pytest.raises(ttt.InvalidParameter, match=cause):
        plain.with_model(**model)


def test_bad_stakes_are_refused():
    with pytest.raises(ttt.InvalidParameter, match="whole number up to 100"):
        with_copies("field", [0.5])
    with pytest.raises(ttt.InvalidParameter, match="importance is -1"):
        with_copies("probit", [-1])
    with pytest.raises(ttt.InvalidParameter, match="noise is 0"):
        ttt.Event(0, PAIR, RANKS([0, 1]), noise=0)
    with pytest.raises(ttt.InvalidParameter, match="scores of two teams"):
        SCORES([1, 2, 3], ranks=[2, 1, 0])
    with pytest.raises(ttt.TieWithoutDrawProbability):
        ttt.History().event(0).team(["a"]).team(["b"]).scores([1, 0], ranks=[0, 0]).commit()
