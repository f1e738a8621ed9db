"""Predictions against simulations of the generative rule, and against closed forms."""

import dataclasses
import math
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import eye_array

import ttt_pp as ttt
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.model.internal import inside

TEAMS = [
    ["a1", "home"],
    ["a2", ttt.Member("a3", weight=0.5)],
    ["a4", "home"],
    ["a5"],
    ["a6"],
    ["a7"],
]
APART = [TEAMS[0], TEAMS[1], ["a4"], *TEAMS[3:]]
GAMES = 200_000


def from_priors(priors, **model):
    history = ttt.History(**model)
    for key, (mu, sigma, beta) in enumerate(priors):
        history.register(key, prior=ttt.Gaussian(mu, sigma), beta=beta)
    return history.filter(), [[key] for key in range(len(priors))]


def current_draws(fit, rng):
    """Draw each played competitor's last skill, as the method believes it."""
    frame, solution = fit.to_frame(), inside(fit).solution
    if solution.draws is not None:
        weight = np.exp(solution.log_weights[0])
        draws = solution.draws[0][rng.choice(len(weight), GAMES, p=weight)]
        return {key: draws[:, row] for row, key in enumerate(frame.competitor)}
    last = frame.drop_duplicates("competitor", keep="last")
    covariance = np.diag(last.sigma**2)
    if fit.method == "joint":
        covariance = inside(fit).beliefs.covariance(eye_array(len(frame), format="csr")[last.index])
    return dict(
        zip(last.competitor, rng.multivariate_normal(last.mu, covariance, GAMES).T, strict=True)
    )


def play(skills, teams, betas, p_draw, rng):
    """Return the performances and ranks of simulated games, each of shape (games, teams)."""
    seats = [[m if isinstance(m, ttt.Member) else ttt.Member(m) for m in team] for team in teams]
    noisy = lambda key: skills[key] + betas(key) * rng.normal(size=GAMES)  # noqa: E731
    values = np.transpose([sum(m.weight * noisy(m.key) for m in team) for team in seats])
    spread = np.array([sum(betas(m.key) ** 2 for m in team) for team in seats])
    order = np.argsort(-values, axis=1)
    margin = NormalDist().inv_cdf((1 + p_draw) / 2) * np.sqrt(
        spread[order][:, 1:] + spread[order][:, :-1]
    )
    wins = -np.diff(np.take_along_axis(values, order, axis=1)) > margin
    ranks = np.zeros_like(order)
    np.put_along_axis(ranks, order[:, 1:], wins.cumsum(axis=1), axis=1)
    return values, ranks


def assert_frequency(probability, count, counted=math.inf):
    """Within five binomial standard errors, and a few games for the rarest outcomes.

    A probability that was itself ``counted`` in so many games makes it a test of two samples.
    """
    share = GAMES / counted
    pooled = (GAMES * probability + share * count) / (1 + share)
    assert abs(count - GAMES * probability) < 5 * math.sqrt(pooled * (1 + share)) + 3


@pytest.fixture(scope="module")
def later_skills(fit):
    rng = np.random.default_rng(0)
    skills, scale = current_draws(fit, rng), {"home": 0, "a0": 0, "a1": 2}
    for key in skills:
        elapsed = 400 - fit.learning_curve(key)[-1][0]
        step = fit.model.drift.gamma * scale.get(key, 1) * math.sqrt(elapsed)
        skills[key] = skills[key] + step * rng.normal(size=GAMES)
    return skills


@pytest.mark.parametrize(
    "teams", [TEAMS[:2], TEAMS[::2][:2], TEAMS[:3], TEAMS[:4], APART[:5]], ids=len
)
@pytest.mark.long
def test_every_prediction_agrees_with_a_simulation(fit, later_skills, teams):
    rng, model = np.random.default_rng(1), fit.model
    betas = lambda key: {"home": 0, "a1": 2}.get(key, model.beta)  # noqa: E731
    values, ranks = play(later_skills, teams, betas, model.p_draw, rng)
    digits = 10 ** np.arange(len(teams))
    counts, outcomes = Counter((ranks @ digits).tolist()), fit.predict_outcome(teams, time=400)
    assert counts.keys() <= {digits @ outcome for outcome in outcomes}
    counted = 2**18 if fit.method == "importance" and len(teams) > 2 else math.inf
    for outcome, probability in outcomes.items():
        assert_frequency(probability, counts[digits @ outcome], counted)
    tied = next(outcome for outcome in outcomes if len(set(outcome)) < len(teams))
    for outcome in (outcomes.most_likely(), tied):
        assert_frequency(fit.predict_ranking(teams, outcome, time=400), counts[digits @ outcome])
    alone = (ranks == 0) & ((ranks == 0).sum(axis=1, keepdims=True) == 1)
    for team, probability in enumerate(fit.predict_win_probabilities(teams, time=400)):
        assert_frequency(probability, alone[:, team].sum())
    margins = values[:, 0] - values[:, 1] + model.score_sigma * rng.normal(size=GAMES)
    error = 5 * margins.std() / math.sqrt(GAMES)
    expected = pytest.approx((margins.mean(), margins.std()), abs=error)
    assert tuple(fit.predict_margin(teams[:2], time=400)) == expected


@pytest.mark.parametrize("p_draw", [0, 0.25])
@pytest.mark.parametrize("count", range(2, 7))
def test_the_outcomes_of_uneven_teams_total_one(p_draw, count):
    priors = [(key % 5 - 2, 0.05 * 1.3**key, 0.5 + key % 3) for key in range(21)]
    fit, _ = from_priors(priors, p_draw=p_draw)
    teams = [range(size * (size - 1) // 2, size * (size + 1) // 2) for size in range(1, count + 1)]
    outcomes = fit.predict_outcome(teams)
    assert len(outcomes) == ([3, 13, 75, 541, 4683][count - 2] if p_draw else math.factorial(count))
    assert outcomes.total() == pytest.approx(1, abs=1e-10)


PRIOR = st.tuples(st.floats(-30, 30), st.floats(1e-3, 10), st.sampled_from([0, 0.01, 1, 3]))


@given(st.lists(PRIOR, min_size=3, max_size=4), st.sampled_from([0, 1e-6, 0.3, 0.9]))
def test_the_three_predictions_agree_at_any_scales(priors, p_draw):
    fit, teams = from_priors(priors, p_draw=p_draw)
    outcomes = fit.predict_outcome(teams)
    assert outcomes.total() == pytest.approx(1, abs=1e-6)
    for ranks in list(outcomes)[:4]:
        assert fit.predict_ranking(teams, ranks) == pytest.approx(outcomes[ranks], abs=1e-6)
    for team, probability in enumerate(fit.predict_win_probabilities(teams)):
        wins = (p for ranks, p in outcomes.items() if ranks[team] == 0 and ranks.count(0) == 1)
        assert probability == pytest.approx(sum(wins), abs=1e-6)


@pytest.mark.parametrize("count", [4, 6])
def test_correlated_teams_are_within_their_stated_bound(league, monkeypatch, count):
    fit, teams = league.converge(), APART[:count]
    exact, wins = fit.predict_outcome(teams), fit.predict_win_probabilities(teams)
    monkeypatch.setattr(Performances, "independent_variance", lambda self: None)
    found = fit.predict_outcome(teams)
    assert found.total() == pytest.approx(1, abs=1e-3)
    assert dict(found) == pytest.approx(dict(exact), abs=1e-3)
    assert fit.predict_win_probabilities(teams) == pytest.approx(wins, abs=1e-3)
    rarest = list(exact)[-1]
    assert fit.predict_ranking(teams, rarest) == pytest.approx(exact[rarest], rel=1e-2, abs=0)


@pytest.mark.parametrize("on_grid, error", [(True, 1e-6), (False, 0.02)])
def test_large_fields_and_far_tails_keep_their_relative_accuracy(monkeypatch, on_grid, error):
    if not on_grid:
        monkeypatch.setattr(Performances, "independent_variance", lambda self: None)
    for count in (20, 100):
        fit, teams = from_priors([(0, 1, 1)] * count)
        assert fit.predict_ranking(teams, range(count)) * math.factorial(count) == pytest.approx(
            1, abs=error
        )
    # The third team is surely last, which leaves an upset of 12 sigmas between the other two.
    fit, teams = from_priors([(0, 1, 1), (24, 1, 1), (-40, 1, 1)], p_draw=0.2)
    for ranks in ([0, 1], [0, 0]):
        expected = fit.predict_ranking(teams[:2], ranks)
        assert 0 < expected < 1e-30
        assert fit.predict_ranking(teams, [*ranks, 2]) / expected == pytest.approx(1, abs=error)


@pytest.mark.filterwarnings("error")
def test_teams_far_apart_overflow_nothing():
    fit, teams = from_priors([(mu, 1, 1) for mu in range(0, 120, 3)])
    assert sum(fit.predict_win_probabilities(teams)) == pytest.approx(1)


def test_a_thousand_teams():
    fit, teams = from_priors([(0, 1, 1)] * 1000)
    assert fit.predict_win_probabilities(teams) == pytest.approx([1e-3] * 1000, rel=1e-8)


def test_predictions_use_a_samplers_draws_and_its_parameters(from_draws):
    history = ttt.History(p_draw=0.1)
    history.event(1).team(["a"]).team(["b"]).team(["c"]).ranking([0, 1, 2]).commit()
    # No Gaussian describes these: in a quarter of the draws "a" is far ahead, else just behind.
    draws = np.array([[60.0, 0, -99], [-1, 0, -99], [-1, 0, -99], [-1, 0, -99]])
    sampled = {"beta": np.array([[1, 0.01, 0.01, 0.01]]), "p_draw": np.array([[0.1, 0.2, 0, 0]])}
    fit = from_draws(history, draws, parameters=sampled)
    for teams in (["a", "b"], ["a", "b", "c"]):
        ranks = range(len(teams))
        assert fit.predict_win_probabilities(teams)[:2] == pytest.approx([0.25, 0.75])
        assert fit.predict_outcome(teams).probability_of(ranks) == pytest.approx(0.25)
        assert fit.predict_ranking(teams, ranks) == pytest.approx(0.25)


def test_outcomes_are_ranks_that_a_history_takes(fit):
    outcomes = fit.predict_outcome(APART[:3])
    assert dict(outcomes) == dict(fit.predict_outcome(APART[:3]))
    assert outcomes[outcomes.most_likely()] == max(outcomes.values())
    assert outcomes.probability_of([7, 2.5, 7]) == outcomes[1, 0, 1]
    assert outcomes.probability_of(ttt.Outcome.winner(1, 3)) == outcomes[1, 0, 1]


def test_ties_without_a_margin_have_no_probability():
    fit, teams = from_priors([(0, 1, 1)] * 8)
    assert fit.predict_outcome(teams[:3]).probability_of([0, 0, 1]) == 0
    assert fit.predict_ranking(teams[:2], [0, 0]) == fit.predict_ranking(teams, [0] * 8) == 0


def test_a_margin_is_in_the_scores_units():
    fit, teams = from_priors([(2, 1, 1), (0, 2, 1)], score_scale=10, score_sigma=3)
    assert fit.predict_margin(teams).isclose(ttt.Gaussian(20, 40))
    assert fit.predict_margin(teams, score_sigma=math.sqrt(2)).isclose(ttt.Gaussian(20, 30))


def test_strangers():
    history = ttt.History(mu=1, sigma=3)
    history.record_winner("Djokovic", "Nadal", 1)
    with pytest.raises(ttt.UnknownKey, match=r"'djokovich'.*Did you mean 'Djokovic'"):
        history.converge().predict_outcome([["Nadal", "djokovich"], ["Djokovic"]])
    fit = history.with_model(unknown_keys="prior").converge()
    alone = fit.predict_margin([["Nadal"], ["Djokovic"]])
    for stranger, adds in (
        ("new", ttt.Gaussian(1, math.sqrt(10))),
        (ttt.Member("new", prior=ttt.Gaussian(5, 3), beta=4, weight=2), ttt.Gaussian(10, 10)),
        (ttt.Member("new", effect=True), ttt.Gaussian(0, 3)),
    ):
        assert fit.predict_margin([["Nadal", stranger], ["Djokovic"]]).isclose(alone + adds)
    shared = ttt.Member("car", effect=True)
    assert fit.predict_margin([["Nadal", shared], ["Djokovic", "car"]]).isclose(alone)


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda fit: fit.predict_outcome([[f"a{n}"] for n in range(7)]), "predict_win_prob"),
        (lambda fit: fit.expected_information_gain([f"a{n}" for n in range(7)]), "quality"),
        (lambda fit: fit.predict_ranking([f"a{n}" for n in range(7)], [0] * 7), "tie 7 teams"),
        (lambda fit: fit.predict_ranking(["a1", "a2"], [0]), "2 teams but 1 rank"),
        (lambda fit: fit.predict_ranking(["a1", "a2"], [0, math.nan]), "nan"),
        (lambda fit: fit.quality([["a1"]]), "number of teams is 1"),
        (lambda fit: fit.quality([["a1"], []]), "empty"),
        (lambda fit: fit.quality([["a1"], ["a2", "a1"]]), "'a1' appears twice"),
        (lambda fit: fit.quality([["a1"], ["home", "home"]]), "'home' appears twice"),
        (lambda fit: fit.quality([ttt.Member("a1", beta=5), "a2"]), "beta of 'a1' to 5"),
        (lambda fit: fit.quality(["a1", "a2"], time=math.inf), "finite"),
        (lambda fit: fit.predict_margin(["a1", "a2", "a3"]), "two teams"),
        (lambda fit: fit.quality([ttt.Member("a1", weight=1e200), "a2"]), "overflow"),
    ],
)
def test_bad_questions_are_refused_by_name(league, ask, message):
    with pytest.raises(ttt.InferenceError, match=message):
        ask(league.filter())


def test_every_prediction_refuses_a_non_finite_fit(league):
    solution = inside(league.filter()).solution
    broken = dataclasses.replace(solution, mean=np.append(solution.mean[1:], np.nan))
    fit, teams = ttt.Posterior(inside(league).record, broken), TEAMS[:2]
    for ask in (
        fit.predict_outcome,
        fit.predict_win_probabilities,
        fit.predict_margin,
        fit.quality,
        fit.expected_information_gain,
        lambda teams: fit.predict_ranking(teams, [0, 1]),
        lambda teams: fit.best_pairings(candidates=[teams]),
    ):
        with pytest.raises(ttt.NonFiniteResult):
            ask(teams)
