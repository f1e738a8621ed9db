"""A history that grows after a fit gives the answer of a fresh one."""

import numpy as np
import pytest

import ttt_pp as ttt
from tests.support import event_of, history_of, random_case


@pytest.mark.parametrize("method", ["factorized", "joint", "filter"])
@pytest.mark.parametrize("saved", [False, True])
def test_events_at_any_time_and_late_settings(fit_by, tmp_path, method, saved):
    case = random_case(3, events=30)
    for event, time in zip(case["events"][-3:], [-2, 4, 11], strict=True):
        event["time"] = time
    history = history_of(case | {"events": case["events"][:-3]})
    first = fit_by(history, method)
    before = first.to_frame().copy(), first.predict_margin([["a2"], ["a3"]], time=9)
    if saved:
        first.save(tmp_path / "fit.nc")
        history = ttt.History.from_posterior(ttt.load(tmp_path / "fit.nc"))
    history.add_events(map(event_of, case["events"][-3:]))
    fresh = history_of(case)
    for each in (history, fresh):
        each.record_winner("newcomer", "a2", 5)
        each.register("a3", prior=ttt.Gaussian(2, 1), beta=2, drift_scale=3)
    grown, expected = (fit_by(each, method) for each in (history, fresh))
    # Both stop within 1e-10 of a step from one fixed point.
    values = (fit.to_frame()[["time", "mu", "sigma"]].to_numpy() for fit in (grown, expected))
    assert next(values) == pytest.approx(next(values), abs=1e-7)
    assert grown.log_evidence() == pytest.approx(expected.log_evidence(), abs=1e-7)
    assert first.to_frame().equals(before[0]) and first.current_skill("newcomer") is None
    assert first.predict_margin([["a2"], ["a3"]], time=9) == before[1]


@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_a_loaded_fit_gives_a_warm_start(tmp_path, method):
    rng, history = np.random.default_rng(0), ttt.History()
    for time in range(300):
        history.record_winner(*rng.choice(20, 2, replace=False).tolist(), time // 10)
    history.converge(method=method).save(tmp_path / "fit.nc")
    resumed = ttt.History.from_posterior(ttt.load(tmp_path / "fit.nc"))
    resumed.record_winner(0, 1, 31)
    warm, cold = (each.converge(method=method) for each in (resumed, resumed.with_model()))
    assert warm.convergence.iterations < cold.convergence.iterations
