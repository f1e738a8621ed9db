import datetime as dt
from dataclasses import dataclass

import numpy as np
import pytest

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem

TIMES = np.array([0, 0.001, 1, 2.5, 7])
LAG = np.abs(TIMES - TIMES[:, None])


def prior_of(drift, times=TIMES, **settings):
    """The mean and covariance of one competitor's skills, by multiplying the transitions out."""
    history = ttt.History(mu=1, sigma=2, drift=drift)
    history.register("a", **settings)
    for time in times:
        history.record_winner("a", "b", time)
    mean, move, noise = (part if part is None else part[: len(times)] for part in _prior(history))
    size = noise.shape[1]
    reach, rows = np.zeros((size, len(times), size)), []
    for skill in range(len(times)):
        reach = reach if move is None else np.tensordot(move[skill], reach, 1)
        reach[:, skill] = np.eye(size)
        rows.append(reach[0].copy())
    return mean, np.einsum("asi,sij,bsj->ab", rows, noise, rows)


def _prior(history):
    return Problem(inside(history).record).prior


@pytest.mark.parametrize(
    ("drift", "added"),
    [
        (ttt.ConstantDrift(2), 4 * np.diff(TIMES)),
        (ttt.SqrtDrift(2), 4 * np.sqrt(np.diff(TIMES))),
        (ttt.SaturatingDrift(2, 3), 12 * (1 - np.exp(-np.diff(TIMES) / 3))),
        (ttt.PerAppearanceDrift(2), [4, 4, 4, 4]),
        (ttt.JumpDrift([6, 1, 3, 0], 2), [0, 4, 0, 8]),
        (ttt.ConstantDrift(2) + ttt.PerAppearanceDrift(1), 4 * np.diff(TIMES) + 1),
    ],
)
def test_walks_add_their_variance_times_the_squared_scale(drift, added):
    _, covariance = prior_of(drift, drift_scale=3)
    assert np.diag(covariance) == pytest.approx(4 + 9 * np.cumsum([0, *added]))


def test_jumps_take_dates():
    days = [dt.date(2020, 6, 30), dt.date(2020, 7, 1), dt.date(2020, 7, 2)]
    _, covariance = prior_of(ttt.JumpDrift(["2020-07-01"], 1), days)
    assert np.diag(covariance).tolist() == [4, 5, 5]


def test_started_at_their_long_run_the_stationary_drifts_have_their_kernels():
    assert prior_of(ttt.MeanRevertingDrift(2, 2))[1] == pytest.approx(4 * np.exp(-LAG / 2))
    r = np.sqrt(3) * LAG / 2
    assert prior_of(ttt.MaternDrift(2, 2))[1] == pytest.approx(4 * (1 + r) * np.exp(-r), rel=1e-12)


def test_in_a_sum_the_first_skill_keeps_its_prior_and_form_counts_from_there():
    r = np.sqrt(3) * LAG / 2
    form = (1 + r) * np.exp(-r) + 0.5 * np.exp(-LAG)
    form = form - form[0] - form[0][:, None] + form[0, 0]
    drift = ttt.MaternDrift(1, 2) + ttt.ConstantDrift(0.5) + ttt.MeanRevertingDrift(1, 1)
    expected = 4 + 0.25 * np.minimum.outer(TIMES, TIMES) + form
    assert prior_of(drift)[1] == pytest.approx(expected)


def test_experience_counts_events_and_not_dates():
    history = ttt.History(drift=ttt.ExperienceDrift(2, 3))
    for time in (0, 0, 0, 50, 51):
        history.record_winner("a", "b", time)
    assert _prior(history).mean[:3] == pytest.approx(2 * (1 - np.exp(-np.array([0, 3, 4]) / 3)))


def test_a_scale_of_zero_stops_all_change():
    drift = ttt.MaternDrift(1, 2) + ttt.MeanRevertingDrift(1, 1) + ttt.ExperienceDrift()
    mean, covariance = prior_of(drift, drift_scale=0)
    assert (mean == 1).all()
    assert (covariance == 4).all()


def test_shared_names_get_their_parts_number():
    drift = ttt.ConstantDrift(1) + ttt.MeanRevertingDrift(2, 3)
    assert drift.with_parameters(gamma_2=5).parameters() == {
        "gamma_1": 1,
        "gamma_2": 5,
        "timescale": 3,
    }
    with pytest.raises(ttt.InvalidParameter, match="gamma of MeanRevertingDrift is -1"):
        drift.with_parameters(gamma_2=-1)
    with pytest.raises(ttt.InvalidParameter, match="no parameter 'gamma'"):
        drift.with_parameters(gamma=1)


@dataclass(frozen=True)
class Faulty(ttt.Drift):
    fault: object = None

    def variance(self, steps, xp):
        return self.fault(steps.elapsed)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda elapsed: 2 - elapsed, r"negative variance \(-2.5\) for 'a' from time 2.5 to 7"),
        (lambda elapsed: np.sqrt(2 - elapsed), "non-finite variance"),
        (lambda elapsed: elapsed[:2], "one value for each step"),
    ],
)
def test_a_faulty_drift_is_refused_by_name(fault, message):
    with pytest.raises(ttt.InvalidParameter, match=f"Faulty.*{message}"):
        prior_of(Faulty(fault))


def test_a_forgotten_decorator_is_named():
    class Bare(ttt.Drift):
        gamma: float = ttt.parameter(0.1, lower=0)

    with pytest.raises(ttt.InvalidParameter, match="Bare declares parameters"):
        ttt.History(drift=Bare())
