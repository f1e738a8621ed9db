"""The coarse correction's knots, where one recorded event is solved as several."""

import pytest

import ttt_pp as ttt
from ttt_pp.engines.factorized import coarse_spaces
from ttt_pp.engines.factorized.coarse_correction import CoarseCorrection
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem


@pytest.mark.parametrize(("importance", "statistic"), [(5, None), (1, 2.0)])
def test_knots_stay_within_their_arrays_and_span_the_history(monkeypatch, importance, statistic):
    # Interpreted, an index past the end raises.
    monkeypatch.setattr(coarse_spaces, "_place_members", coarse_spaces._place_members.py_func)
    history, ranks = ttt.History(statistic_sigma=statistic), ttt.Outcome.ranking([0, 1, 2])
    teams = [[ttt.Member(key, statistic=statistic)] for key in "abc"]
    history.add_events(ttt.Event(day, teams, ranks, importance=importance) for day in range(300))
    plan = SweepPlan.of(Problem(inside(history).record))
    places = CoarseCorrection(Passes(plan)).places
    knots = (places.place[0] >> places.bits)[~plan.problem.record.settings.effect[plan.competitor]]
    assert knots.max() + 1 in (16, 64)
    assert 0 < (knots == knots.max()).mean() <= 1 / 300
