import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
import ttt_pp as ttt
from tests.engines import hard_histories
from tests.support import history_of, moments, random_case, ring
from ttt_pp.engines.filter import forward as filtering
from ttt_pp.engines.filter import rolling
from ttt_pp.engines.filter.rolling import rolling_forecasts
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem

# Each time settles to 1e-9, and plain sweeps leave up to 100 times their last step.
CONVERGED = 1e-7


def assert_filters_like_the_textbook(case):
    fit, answer = history_of(case).filter(), reference.forward_filter(case)
    mean, sigma = moments(fit, answer.skills)
    assert mean == pytest.approx(answer.mean, abs=CONVERGED)
    assert sigma == pytest.approx(answer.sigma, abs=CONVERGED)
    assert fit.log_evidence() == pytest.approx(answer.log_evidence, abs=CONVERGED)


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_equals_the_textbook(seed):
    assert_filters_like_the_textbook(random_case(seed))


def test_a_slow_time_among_others_goes_to_the_accelerated_solver(monkeypatch):
    case, adopted = random_case(0), []
    monkeypatch.setattr(filtering, "_MAX_SWEEPS", 2)
    case["events"] += [{"time": 3, "teams": [["x"], ["a0"]], "ranks": [0, 1]}]
    case["events"] += [{"time": 4, "teams": [["x"], ["y"]], "ranks": [0, 0]}] * 3
    case["events"] += [{"time": 5, "teams": [["y"], ["a1"]], "ranks": [0, 1]}]
    adopt = filtering.Filter.adopt
    monkeypatch.setattr(filtering.Filter, "adopt", lambda *args: adopted.append(adopt(*args)))
    assert_filters_like_the_textbook(case)
    assert adopted


def test_with_one_time_the_filter_is_the_smoother():
    history = hard_histories.one_time(np.random.default_rng(0))
    smoothed = history.converge(epsilon=1e-9)
    assert inside(history.filter()).solution.mean == pytest.approx(
        inside(smoothed).solution.mean, abs=CONVERGED
    )


def test_equals_sequential_trueskill_where_nobody_plays_twice_at_one_time():
    trueskill = pytest.importorskip("trueskill")
    peer = trueskill.TrueSkill(0, 6, 1, tau=0, draw_probability=0.2, backend="scipy")
    history, rng = ttt.History(p_draw=0.2, drift=ttt.ConstantDrift(0)), np.random.default_rng(0)
    ratings = {key: peer.create_rating() for key in range(6)}
    for time in range(40):
        keys, ranks = (
            rng.permutation(6)[:4].reshape(2, 2).tolist(),
            rng.integers(3, size=2).tolist(),
        )
        history.add_events([ttt.Event(time, keys, ttt.Outcome.ranking(ranks))])
        for team in peer.rate([{key: ratings[key] for key in team} for team in keys], ranks):
            ratings.update(team)
    for key, skill in history.filter().current_skills().items():
        assert tuple(skill) == pytest.approx(tuple(ratings[key]), abs=1e-8)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("drift", [ttt.ConstantDrift(0.3), ttt.MaternDrift(1, 3)], ids=repr)
def test_revising_any_latest_events_of_a_converged_history_moves_nothing(seed, drift):
    problem = Problem(
        inside(history_of(random_case(seed, events=30)).with_model(drift=drift)).record
    )
    forward = filtering.Filter(problem, 1e-10)
    passes, events = forward.passes, forward.passes.plan.event
    forward.adopt(problem.record.select(events), problem.table.members_of(events))
    passes.carry(inward=True)
    sites, front = passes.chains.sites.copy(), passes.parts[0].front.copy()
    for start in (29, 17, 3):
        rolling._revise(passes, rolling._earlier_members(passes.chains.owner), start, len(events))
        # Within an event, means settle to 1e-6.
        assert passes.chains.sites == pytest.approx(sites, abs=1e-5)
        assert passes.parts[0].front == pytest.approx(front, abs=1e-5)


def test_the_events_revised_grow_hardly_faster_than_the_history():
    def revised(count):
        return sum(n + 200 - rolling._first_due(n, n + 200) for n in range(0, count, 200))

    assert revised(400_000) < 6 * revised(100_000)
    assert any(rolling._first_due(n, n + 200) == 0 for n in range(350_000, 400_000, 200))


def test_rolling_forecasts_are_those_of_a_fit_on_earlier_times():
    history = history_of(random_case(4, events=30))
    problem = Problem(inside(history).record)
    mean, variance = rolling_forecasts(problem, first_time=4, iterations=300)
    skills = problem.skills
    assert np.isnan(mean[skills.time < 4]).all()
    for time in range(4, 8):
        past = ttt.history.history_of(inside(history).record.select(problem.table.time < time))
        fit = past.converge(epsilon=1e-9)
        for skill in np.flatnonzero(skills.time == time):
            expected = fit.skill_at(problem.table.keys[skills.competitor[skill]], time)
            # The rolling smoother settles to 1e-6.
            assert ttt.Gaussian(mean[skill], variance[skill] ** 0.5).isclose(expected, abs_tol=1e-5)


@pytest.mark.long
def test_heavy_steps_revised_in_a_window_forecast_as_whole_sweeps_do(monkeypatch):
    history = ring(20, games=200, reach=19, drift=ttt.ShockDrift(rate=0.005, size=1.5))
    problem = Problem(inside(ttt.simulate(history, random_seed=0)[0]).record)
    whole = rolling_forecasts(problem, first_time=500)[0]
    monkeypatch.setattr(rolling, "_LEAST_EVENTS", 200)
    windowed = rolling_forecasts(problem, first_time=500)[0]
    monkeypatch.setattr(rolling, "_match_steps", lambda *_: None)
    unmatched = rolling_forecasts(problem, first_time=500)[0]
    # Forecasts do not depend on the shared level, so its error is left out.
    assert 0 < 3 * np.nanstd(windowed - whole) < np.nanstd(unmatched - whole)


@pytest.mark.parametrize("iterations", [0, 1])
@pytest.mark.parametrize("drift", [ttt.StudentTDrift(0.1), ttt.VolatileDrift(0.1)], ids=str)
def test_later_events_change_no_rolling_forecast_under_heavy_tails(drift, iterations, monkeypatch):
    monkeypatch.setattr(rolling, "_LEAST_EVENTS", 20)
    record = inside(ring(12, games=50, reach=11, drift=drift)).record
    whole, part = Problem(record), Problem(record.select(record.table.time < 700))
    long, short = (
        rolling_forecasts(p, first_time=10, iterations=iterations) for p in (whole, part)
    )
    # The same arithmetic runs on both, in another order of skills.
    expected = np.array(long)[:, whole.skills.time < 700]
    assert np.array(short) == pytest.approx(expected, abs=1e-9, nan_ok=True)
