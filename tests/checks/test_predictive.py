"""Posterior predictive checks flag a wrong model, and pass the right one."""

import numpy as np
import pytest

import ttt_pp as ttt
from ttt_pp import likelihoods
from ttt_pp.checks import predictive_check
from ttt_pp.checks.predictive import misfit


def simulated(outcome, seed=0, games=400, **model):
    rng, history = np.random.default_rng(seed), ttt.History(sigma=1, **model)
    teams = (
        rng.choice(12, len(outcome.values), replace=False)[:, None].tolist() for _ in range(games)
    )
    history.add_events(ttt.Event(day // 10, each, outcome) for day, each in enumerate(teams))
    return ttt.simulate(history, random_seed=rng)[0]


def flagged(history, method="joint"):
    table = predictive_check(history.fit(method), draws=300).set_index("statistic")
    return table.loc[table["verdict"] != "pass", "verdict"].to_dict()


@pytest.mark.long
def test_gaussian_margins_on_heavy_tailed_scores_are_flagged():
    heavy = simulated(
        ttt.Outcome.scores([1, 0]), score_likelihood=likelihoods.StudentT(3), beta=0.3
    )
    assert flagged(heavy) == {}
    # With the same variance, so that only the tails are wrong.
    wrong = heavy.with_model(score_likelihood=likelihoods.Normal(), score_sigma=3**0.5)
    assert flagged(wrong)["margins' tails"] == "too high"
    assert "margins' tails" in misfit(predictive_check(wrong.converge(), draws=300))


@pytest.mark.parametrize(
    ("change", "statistic", "verdict"),
    [({"p_draw": 0.05}, "draws", "too high"), ({"p_draw": 0.6}, "draws", "too low")],
)
def test_a_wrong_rate_of_draws_is_flagged(change, statistic, verdict):
    history = simulated(ttt.Outcome.ranking([0, 1]), p_draw=0.25)
    assert flagged(history.with_model(**change))[statistic] == verdict


def test_too_few_upsets_for_a_narrow_prior_are_flagged():
    history = simulated(ttt.Outcome.ranking([0, 1]), beta=0.2)
    assert flagged(history.with_model(beta=1, sigma=0.2, gamma=0))["upsets"] == "too low"


RIGHT = {
    "ranks": (ttt.Outcome.ranking([0, 1]), {"p_draw": 0.2}),
    "margins": (ttt.Outcome.scores([1, 0]), {"score_scale": 3}),
    "goals": (
        ttt.Outcome.scores([1, 0]),
        {"score_likelihood": likelihoods.Poisson(), "score_scale": 4},
    ),
    "tied fields": (ttt.Outcome.ranking([0, 1, 1, 2, 2]), {"fields": "exact"}),
    "scored fields": (ttt.Outcome.scores([3, 2, 1, 0]), {"fields": "exact"}),
}


def test_right_models_pass():
    found = [flagged(simulated(outcome, games=100, **model)) for outcome, model in RIGHT.values()]
    # Some 18 statistics are each flagged 1% of the time at most, so two events are that rare.
    assert sum(map(bool, found)) <= 1


@pytest.mark.long
def test_right_models_are_seldom_flagged():
    histories = [
        simulated(outcome, seed, 100, **model)
        for outcome, model in RIGHT.values()
        for seed in range(1, 11)
    ]
    # Each of up to five statistics is flagged 1% of the time at most: 2.5 of 50, give or take 1.5.
    assert sum(bool(flagged(history)) for history in histories) <= 6


def test_a_filter_is_refused():
    with pytest.raises(ttt.InvalidParameter, match="a filter"):
        predictive_check(simulated(ttt.Outcome.ranking([0, 1]), games=5).filter())
