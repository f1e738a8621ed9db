"""Predictions, forecasts and the simulator, against the rules of the manual played out by hand."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import norm

import ttt_pp as ttt
from tests.extensions.cases import KINDS, MARGINS, STATISTICS, case_of
from tests.support import history_of
from ttt_pp.selection import evidence_gradient
from validation.extensions import drawish_league, fixed_teams

OUTCOMES = [0, 1], [0, 0], [1, 0]
GAMES = 200_000


def played(gap, ours, theirs):
    """Return the shares of wins, draws and losses."""
    halfway = gap - (theirs - ours) / 2
    win = np.where(ours + theirs > 0, gap > theirs, halfway > 0)
    loss = np.where(ours + theirs > 0, gap < -ours, halfway < 0)
    return [win.mean(), (~win & ~loss).mean(), loss.mean()]


@pytest.mark.parametrize("method", ["joint", "factorized"])
def test_predictions_are_those_of_games_between_draws_of_the_fit(method):
    fit, rng = history_of(case_of("both")).fit(method), np.random.default_rng(0)
    keys = ["a", "b", "home", "c", *(("draw margin", key) for key in "abc")]
    own = [fit.skill_at(key, 4) for key in keys]
    variance = np.square([skill.sigma for skill in own])
    gaps = [[fit.skill_difference(i, j, time=4).sigma if i != j else 0 for i in keys] for j in keys]
    covariance = (variance[:, None] + variance - np.square(gaps)) / 2
    skills = rng.multivariate_normal(
        [skill.mu for skill in own], covariance if method == "joint" else np.diag(variance), GAMES
    )
    betas = 1.3 * np.array([1.5, 0.8, 0, 0.8, 0.2, 0.2, 0.2])
    a, b, home, c, of_a, of_b, of_c = rng.normal(skills, betas).T
    usual = norm.ppf((1 + 0.35) / 2) * np.linalg.norm(betas[:4])
    shares = played(a + 0.5 * b + home - c, usual * (of_a + of_b) / 2, usual * of_c)
    teams = [["a", ttt.Member("b", weight=0.5), "home"], ["c"]]
    found = [fit.predict_ranking(teams, ranks, time=4, noise=1.3) for ranks in OUTCOMES]
    assert found == pytest.approx(shares, abs=4 * 0.5 / GAMES**0.5)
    assert fit.predict_win_probabilities(teams, time=4, noise=1.3) == pytest.approx(found[::2])


def test_strangers_have_the_priors_margin_and_a_negative_sum_allows_no_draw():
    history = ttt.History(sigma=0.5, p_draw=0.5, margin_sigma=0.5, unknown_keys="prior")
    rng, usual = np.random.default_rng(0), norm.ppf(0.75) * 3 * 2**0.5
    margins = usual * rng.normal(1, np.hypot(0.5, 3 * 0.2), (2, GAMES))
    shares = played(rng.normal(0, (2 * 0.25 + 2 * 9) ** 0.5, GAMES), *margins)
    found = [history.converge().predict_ranking(["x", "y"], r, noise=3) for r in OUTCOMES]
    assert found == pytest.approx(shares, abs=4 * 0.5 / GAMES**0.5)


@pytest.mark.long
def test_the_simulator_plays_by_the_margins_that_it_returns():
    history = ttt.History(sigma=0.5, p_draw=0.4, margin_sigma=0.5)
    history.add_events(20_000 * [ttt.Event(0, [["a"], ["b"]], ttt.Outcome.ranking([0, 1]))])
    replay, truth = ttt.simulate(history, random_seed=0)
    a, b, of_a, of_b = (truth[k][0][1] for k in ["a", "b", *(("draw margin", k) for k in "ab")])
    rng, usual = np.random.default_rng(1), norm.ppf(0.7) * 2**0.5
    margins = usual * rng.normal([[of_a], [of_b]], 0.2, (2, GAMES))
    shares = played(rng.normal(a - b, 2**0.5, GAMES), *margins)
    signs = np.sign([np.subtract(*event.outcome.values) for event in replay.events()])
    found = [np.mean(signs == sign) for sign in (-1, 0, 1)]
    assert found == pytest.approx(shares, abs=4 * 0.5 / len(history) ** 0.5)


@pytest.mark.long
def test_a_simulated_statistic_observes_the_performance_that_decides():
    history, count = ttt.History(sigma=0.5, **STATISTICS), 10_000
    teams = [[ttt.Member("a", statistic=0)], ["b"]]
    history.add_events(count * [ttt.Event(0, teams, ttt.Outcome.ranking([0, 1]))])
    replay, truth = ttt.simulate(history, random_seed=0)
    events, (a, b) = list(replay.events()), (truth[key][0][1] for key in "ab")
    assert {event.teams[1][0].statistic for event in events} == {None}
    luck = np.array([(event.teams[0][0].statistic - 12) / 3 - a for event in events])
    won = np.array([event.outcome.values[0] == 0 for event in events])
    sigma = np.hypot(1, 0.8)
    # Stein's lemma gives the covariance of a's luck with its winning.
    expected = [0, sigma, norm.pdf(a - b, scale=2**0.5)]
    found = [luck.mean(), luck.std(), np.mean(luck * won)]
    assert found == pytest.approx(expected, abs=4 * sigma / count**0.5)


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("method", "engine"), [("filter", "filter"), ("smoother", "factorized")])
def test_a_backtest_forecasts_as_a_fit_of_the_earlier_events_does(kind, method, engine):
    case = case_of(kind, events=12)
    # A score among the results has no margin, and must not shift the others' rows.
    case["events"].insert(10, {"time": 5, "teams": [["a"], ["b"]], "scores": [2, 1]})
    history = history_of(case)
    test = ttt.backtest(history, [], test_from=5, method=method)
    past = history_of(case | {"events": case["events"][:10]}).fit(engine)
    for number, event in list(enumerate(history.events()))[11:]:
        if len(event.teams) > 2:
            continue
        teams = [[dataclasses.replace(m, statistic=None) for m in team] for team in event.teams]
        chances = [past.predict_ranking(teams, r, time=5, noise=event.noise) for r in OUTCOMES]
        row = test.forecasts.set_index("event").loc[number]
        assert list(row[["p_first", "p_draw", "p_second"]]) == pytest.approx(chances, abs=1e-5)
        happened = chances[OUTCOMES.index(list(event.outcome.values))]
        score = test.events.set_index("event").loc[number, "log_score"]
        assert score == pytest.approx(np.log(happened), abs=1e-4)


@pytest.mark.long
def test_the_evidences_slopes_are_those_of_whole_fits():
    history = history_of(case_of("both"))
    names = [*MARGINS, *STATISTICS, "beta", "p_draw", "gamma"]
    values = history.model.values()
    for name, slope in evidence_gradient(history, names, method="joint").items():
        above, below = (
            history.with_model(**{name: values[name] + step})
            .converge(method="joint", epsilon=1e-9)
            .log_evidence()
            for step in (1e-4, -1e-4)
        )
        assert slope == pytest.approx((above - below) / 2e-4, rel=1e-3, abs=1e-4), name


@pytest.mark.long
def test_tuning_takes_the_extensions_parameters_and_says_where_the_evidence_is_biased():
    start = {"statistic_mu": 10, "statistic_scale": 2, "statistic_sigma": 2}
    history = fixed_teams(0, 1)[0]
    tuning = ttt.tune(history.with_model(**start), list(start), level=None)
    # Twice the gain on the true values is a chi-square of 3 degrees, under 16.3 but once in 1,000.
    assert 0 <= 2 * (tuning.score - history.converge(method="joint").log_evidence()) < 16.3
    for objective in ("evidence", "log-loss"):
        tuning = ttt.tune(drawish_league(0, 20)[0], "margin_sigma", objective=objective, level=None)
        assert ("too high for each draw" in "".join(tuning.warnings)) == (objective == "evidence")
