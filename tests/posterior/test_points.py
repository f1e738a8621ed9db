"""Skills away from appearances, against histories that really have an appearance there."""

import math

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import ttt_pp as ttt
from ttt_pp.model.internal import inside

# Both sides of each comparison are converged to 1e-10.
CLOSE = {"abs": 1e-7}
GAMES = [
    (1, "a", "b", 2), (3, "b", "c", 1), (4, "a", "c", -1), (4, "a", "b", 3),
    (9, "c", "a", 2), (12, "b", "a", 1), (13, "a", "c", 4),
]  # fmt: skip
ADDITIVE = [
    ttt.ConstantDrift(0.4),
    ttt.ConstantDrift(0.0),
    ttt.JumpDrift((5, 8, 15), 0.7),
    ttt.MeanRevertingDrift(0.5, 4),
    ttt.MaternDrift(1.5, 6),
    ttt.ConstantDrift(0.2) + ttt.MeanRevertingDrift(0.6, 3),
    ttt.ConstantDrift(0.2) + ttt.MaternDrift(1, 3) + ttt.MeanRevertingDrift(0.0, 3),
]
NON_ADDITIVE = [ttt.SqrtDrift(0.5), ttt.SaturatingDrift(0.5, 2), ttt.PerAppearanceDrift(0.5)]


def history_under(drift, *, visits=(), until=math.inf, scale=1.5):
    history = ttt.History(mu=1, sigma=2, drift=drift)
    history.register("a", prior=ttt.Gaussian(3, 1), drift_scale=scale)
    for time, first, second, margin in GAMES:
        if time <= until:
            outcome = ttt.Outcome.scores([margin, 0]) if time % 2 else ttt.Outcome.ranking([0, 1])
            history.add_events([ttt.Event(time, [[first], [second]], outcome)])
    for number, (key, time) in enumerate(visits):
        teams = [[ttt.Member(key, weight=0), f"x{number}"], [f"y{number}"]]
        history.add_events([ttt.Event(time, teams, ttt.Outcome.ranking([0, 1]))])
    return history


@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
@pytest.mark.parametrize("drift", ADDITIVE, ids=repr)
def test_skill_at_equals_a_zero_weight_appearance(fit_by, drift, method):
    fit = fit_by(history_under(drift), method)
    times = [2, 4, 6.5, 12.25, 20]
    visited = fit_by(history_under(drift, visits=[("a", time) for time in times]), method)
    curve = dict(visited.learning_curve("a"))
    for time in times:
        assert tuple(fit.skill_at("a", time)) == pytest.approx(tuple(curve[time]), **CLOSE)


@pytest.mark.parametrize("drift", ADDITIVE, ids=repr)
@given(
    other=st.sampled_from("ab"),
    times=st.tuples(*[st.sampled_from([3, 4, 5.5, 7, 8.5, 10, 14, 17])] * 2),
    scale=st.sampled_from([0, 1.5]),
)
def test_differences_across_eras_equal_those_of_appearances(fit_by, drift, other, times, scale):
    fit = fit_by(history_under(drift, scale=scale), "joint")
    visits = list(zip(("a", other), times, strict=True))
    visited = fit_by(history_under(drift, visits=visits, scale=scale), "joint")
    solution, table = inside(visited).solution, inside(visited).record.table
    skills = table.layout.skills
    first, second = ((skills.competitor == table.index[k]) & (skills.time == t) for k, t in visits)
    contrast = 1.0 * first - second
    found = fit.skill_difference("a", other, time=times[0], other_time=times[1])
    assert found.mu == pytest.approx(contrast @ solution.mean, **CLOSE)
    expected = inside(visited).beliefs.covariance(csr_array(contrast[None])).item()
    assert found.variance == pytest.approx(expected, **CLOSE)


@pytest.mark.parametrize("drift", NON_ADDITIVE, ids=repr)
def test_a_drift_that_does_not_add_up_leaves_the_appearances_alone(fit_by, drift):
    fit = fit_by(history_under(drift), "joint")
    for time, skill in fit.learning_curve("a"):
        assert fit.skill_at("a", time).isclose(skill, abs_tol=1e-12)
    # Halfway, both steps are alike: the neighbours' average, and half of one step's variance.
    step = {0: 0.25 * math.sqrt(2.5), 1: 0.5 * -math.expm1(-1.25), 2: 0.25}
    average = csr_array(([0.5, 0.5], ([0, 0], [1, 2])), (1, len(fit.to_frame())))
    variance = (
        inside(fit).beliefs.covariance(average).item()
        + 1.5**2 * step[NON_ADDITIVE.index(drift)] / 2
    )
    halfway = fit.skill_at("a", 6.5)
    assert halfway.mu == pytest.approx((average @ inside(fit).solution.mean).item())
    assert halfway.variance == pytest.approx(variance)


def test_before_the_first_appearance(fit_by):
    history = history_under(ttt.ConstantDrift(0.4))
    smoothed = fit_by(history, "factorized")
    assert smoothed.skill_at("a", -50) == smoothed.learning_curve("a")[0][1]
    assert history.filter().skill_at("a", 0.5) == ttt.Gaussian(3, 1)


def test_experience_counts_the_events_already_played(fit_by):
    fit = fit_by(history_under(ttt.ConstantDrift(0.4) + ttt.ExperienceDrift(2, 3)), "joint")
    last, later = fit.current_skill("a"), fit.skill_at("a", 17)
    assert later.mu - last.mu == pytest.approx(2 * (math.exp(-5 / 3) - math.exp(-6 / 3)))
    assert later.variance - last.variance == pytest.approx(0.16 * 1.5**2 * 4)
    # The two events at time 4 pay off at once, and the walk then leads on to time 9.
    curve, gain = dict(fit.learning_curve("a")), 2 * (math.exp(-1 / 3) - math.exp(-3 / 3))
    assert fit.skill_at("a", 5).mu == pytest.approx(0.8 * (curve[4].mu + gain) + 0.2 * curve[9].mu)


@pytest.mark.parametrize("drift", [ADDITIVE[0], ADDITIVE[5], NON_ADDITIVE[0]], ids=repr)
@pytest.mark.parametrize("time", [4, 6.5])
def test_no_query_on_a_filter_sees_a_later_result(drift, time):
    def answers(fit):
        teams = [["a"], ["b"], ["c"]]
        return [
            *fit.skill_at("a", time),
            *fit.skill_difference("a", "b", time=time),
            *fit.skill_difference("a", "a", time=2, other_time=time),
            *fit.relative_skills(time=time)["b"],
            *fit.relative_curves()["b"][1][1],
            *fit.leaderboard(time=time)[["rating", "events", "last_time"]].to_numpy().ravel(),
            *fit.predict_win_probabilities(teams, time=time),
            fit.quality(teams, time=time),
            *fit.best_pairings(time=time).gain,
        ]

    whole, so_far = (history_under(drift, until=until).filter() for until in (math.inf, time))
    # The correlations come from an iterative solve.
    assert answers(whole) == pytest.approx(answers(so_far), abs=1e-6)
    places = (fit.rank_probabilities(time=time).to_numpy() for fit in (whole, so_far))
    assert next(places) == pytest.approx(next(places), abs=4 * math.sqrt(2 * 0.25 / 10_000))


@pytest.mark.parametrize("drift", [ADDITIVE[0], ADDITIVE[5]], ids=repr)
def test_draws_answer_as_the_gaussian_that_they_came_from(fit_by, from_draws, drift):
    history, count = history_under(drift), 20_000
    joint = fit_by(history, "joint")
    draws = inside(joint).beliefs.gaussian().draws(count, np.random.default_rng(0))
    for ask in (
        lambda fit: fit.skill_at("a", 6.5),
        lambda fit: fit.skill_difference("a", "b", time=7, other_time=20),
        lambda fit: fit.skill_difference("a", "a", time=5, other_time=6),
        lambda fit: fit.relative_skills(time=6.5)["c"],
    ):
        exact = ask(joint)
        error = 4 * exact.sigma / math.sqrt(count)
        assert tuple(ask(from_draws(history, draws))) == pytest.approx(tuple(exact), abs=error)


def test_each_draw_drifts_by_its_own_sampled_parameters(from_draws):
    history, rng = history_under(ttt.StudentTDrift(9.0), scale=1), np.random.default_rng(0)
    history.register("unplayed")
    gamma, mu = rng.uniform(0.1, 1, (2, 1, 2048))
    draws = rng.normal(size=(2048, 13))
    fit = from_draws(history, draws, parameters={"gamma": gamma})
    added = fit.skill_at("a", 23).variance - fit.current_skill("a").variance
    # Averaging within 128 groups loses 1 / 128² of gamma's variance.
    assert added == pytest.approx(10 * np.mean(gamma**2), rel=1e-4)
    prior = from_draws(history, draws, parameters={"mu": mu}).current_skill("unplayed")
    assert (prior.mu, prior.variance) == pytest.approx((mu.mean(), 4 + mu.var()), rel=1e-4)


def test_a_parameter_may_be_sampled_for_each_competitor(from_draws):
    history, rng = history_under(ttt.ConstantDrift(9.0), scale=1), np.random.default_rng(0)
    gamma = rng.uniform(0.5, 1, (1, 256, 3)) * [1, 2, 3]
    own = xr.Dataset({"gamma": (("chain", "draw", "competitor"), gamma)})
    trace = xr.DataTree.from_dict({"posterior": own.assign_coords(competitor=list("abc"))})
    draws = rng.normal(size=(256, 13))
    fit = from_draws(history, draws, parameters={"gamma": gamma.mean(axis=2)}, trace=trace)
    now, later = (fit.skill_difference("a", "c", time=time) for time in (13, 14))
    expected = np.mean(gamma[0, :, 0] ** 2 + gamma[0, :, 2] ** 2)
    assert later.variance - now.variance == pytest.approx(expected, rel=1e-3)
    assert fit.to_datatree()["posterior"]["gamma"].shape == (1, 256, 3)
