"""A filter's relative curves in one pass, against a solve of the history for each time."""

from dataclasses import dataclass

import numpy as np
import pytest

import ttt_pp as ttt
from tests.support import history_of, random_case
from ttt_pp.engines.beliefs import filter_curves
from ttt_pp.gaussian import field_filter
from ttt_pp.likelihoods import StudentT
from ttt_pp.model.internal import inside
from ttt_pp.posterior import standings

# The two routes are the same algebra. The remains drop 1e-11 of a sum at each of some departures.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Forgetting(ttt.Drift):
    """Two steps do not make one, so that the remains need many directions."""

    def transition(self, steps, xp):
        return [[1 / (1 + steps.elapsed**2 / (9 + steps.competitor))]], [[0.1 * steps.elapsed]]


def case_with_turnover(seed):
    """Every feature, among players who come and go."""
    case = random_case(seed, events=30)
    for number, event in enumerate(case["events"]):
        event["time"] = number // 2 + 0.25 * (number % 3 == 0)
        event["teams"] = [
            [key if key[1] in "o01" else f"{key}.{number // 8}" for key in team]
            for team in event["teams"]
        ]
    return case


def check(fit, monkeypatch, keys=None, field=None):
    with monkeypatch.context() as patch:
        patch.setattr(filter_curves, "_SOLVING_A_SKILL", np.inf)
        patch.delattr(standings, "relative_skills")
        found = fit.relative_curves(keys, field=field)
    with monkeypatch.context() as patch:
        patch.setattr(filter_curves, "_SOLVING_A_SKILL", 0)
        patch.delattr(field_filter.FieldFilter, "variances")
        solved = fit.relative_curves(keys, field=field)
    assert list(found) == list(solved)
    found, solved = (
        np.array([(time, *skill) for curve in curves.values() for time, skill in curve])
        for curves in (found, solved)
    )
    assert len(found) and found == pytest.approx(solved, rel=0, abs=TOLERANCE)


@pytest.mark.parametrize("seed", range(3))
def test_any_keys_against_any_field(monkeypatch, seed):
    monkeypatch.setattr(field_filter, "_WIDTH", [2, 128, 128][seed])
    history = history_of(case_with_turnover(seed), drift=ttt.SqrtDrift(0.3))
    history.register("rookie", prior=ttt.Gaussian(1, 2))
    fit = history.filter()
    check(fit, monkeypatch)
    keys = list(fit.leaderboard().competitor)
    check(fit, monkeypatch, [*keys[2:4], "home"], ["rookie", *keys[::3]])


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        {"drift": ttt.MeanRevertingDrift(0.3, 4) + ttt.CareerDrift()},
        {"drift": ttt.ConstantDrift(0.1) + ttt.MaternDrift(1, 3) + ttt.PeriodicDrift(0.5, 7)},
        {"drift": ttt.StudentTDrift(0.3) + ttt.MeanRevertingDrift(0.3, 4)},
        {"drift": ttt.VolatileDrift(0.3)},
        {"drift": Forgetting()},
        {"fields": "exact"},
        {"fields": "exact", "margin_sigma": 0.3},
    ],
    ids=str,
)
def test_every_kind_of_model(monkeypatch, model):
    check(history_of(case_with_turnover(3), **model).filter(), monkeypatch)


@pytest.mark.long
def test_negative_sites(monkeypatch):
    history = ttt.History(sigma=1, beta=0.3, score_sigma=0.3, score_likelihood=StudentT(3))
    for time, margin in enumerate([0, 0.2, -0.1, 0.1, 5, 0, -4, 0.3, 0.1, 0]):
        teams = [["abc"[time % 3]], ["abc"[time % 3 - 1]]]
        history.add_events([ttt.Event(time // 2, teams, ttt.Outcome.scores([margin, 0]))])
    fit = history.filter()
    assert inside(fit).solution.state["difference_precision"].min() < 0
    check(fit, monkeypatch)


@pytest.mark.long
def test_the_state_does_not_grow_with_those_who_have_left(monkeypatch):
    history = ttt.History(drift=ttt.MeanRevertingDrift(0.1, 20))
    for time in range(60):
        history.record_winner("stays", time // 2, time)
    sizes, read = [], field_filter._Front.read
    monkeypatch.setattr(
        field_filter._Front, "read", lambda *a: sizes.append(len(a[0]._covariance)) or read(*a)
    )
    history.filter().relative_curves(["stays"])
    assert (len(sizes), max(sizes)) == (60, 3)  # two slots, and one direction of remains
