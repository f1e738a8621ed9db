import datetime as dt
import math
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp import Event, Gaussian, InvalidParameter, Member, Outcome

WIN, TIE = Outcome.ranking([0, 1]), Outcome.ranking([0, 0])


def duel(first, second, time=2, outcome=WIN):
    return Event(time, [[first], [second]], outcome)


BAD = {
    "a tie, but p_draw is 0": (ttt.TieWithoutDrawProbability, lambda: [duel("c", "d", 2, TIE)]),
    "has a tie": (
        ttt.TieWithoutDrawProbability,
        lambda: [Event(2, [["c"], ["d"], ["e"]], Outcome.winner(0, 3))],
    ),
    "to both 1 and 2": (
        ttt.ConflictingCompetitorConfig,
        lambda: [duel(Member("a", beta=1), "c"), duel(Member("a", beta=2), "d")],
    ),
    "time is nan": (InvalidParameter, lambda: [duel("c", "d", math.nan)]),
    "time is NaT": (InvalidParameter, lambda: [duel("c", "d", pd.NaT)]),
    "time is '2020-01-01'": (InvalidParameter, lambda: [duel("c", "d", "2020-01-01")]),
    "beyond 2": (InvalidParameter, lambda: [duel("c", "d", 2**60)]),
    "another kind": (InvalidParameter, lambda: [duel("c", "d", dt.date(2020, 1, 1))]),
    "score is nan": (InvalidParameter, lambda: [duel("c", "d", 2, Outcome.scores([1, math.nan]))]),
    "score_sigma is 0": (InvalidParameter, lambda: [Outcome.scores([1, 2], score_sigma=0)]),
    "sigma is -1": (InvalidParameter, lambda: [duel(Member("c", prior=Gaussian(0, -1)), "d")]),
    "sigma is inf": (InvalidParameter, lambda: [Member("c", prior=Gaussian(0, math.inf))]),
    "drift_scale is -1": (InvalidParameter, lambda: [duel(Member("c", drift_scale=-1), "d")]),
    "weight is nan": (InvalidParameter, lambda: [duel(Member("c", weight=math.nan), "d")]),
    "all 0": (InvalidParameter, lambda: [duel(Member("c", weight=0), Member("d", weight=0))]),
    "Team 1 is empty": (InvalidParameter, lambda: [Event(2, [["c"], []], WIN)]),
    "number of teams is 1": (InvalidParameter, lambda: [Event(2, [["c"]], Outcome.ranking([0]))]),
    "3 teams but 2 ranks": (InvalidParameter, lambda: [Event(2, [["c"], ["d"], ["e"]], WIN)]),
    "'c' appears twice": (InvalidParameter, lambda: [duel("c", "c")]),
    "'car' appears twice": (
        InvalidParameter,
        lambda: [Event(2, [["c", Member("car", effect=True), "car"], ["d"]], WIN)],
    ),
    "not hashable": (InvalidParameter, lambda: [duel(["c"], "d")]),
    "key is nan": (InvalidParameter, lambda: [duel(math.nan, "d")]),
    "key is <NA>": (InvalidParameter, lambda: [duel(pd.NA, "d")]),
    "must be an Event": (InvalidParameter, lambda: [("c", "d", 2)]),
    "Outcome.ranking": (InvalidParameter, lambda: [duel("c", "d", 2, [0, 1])]),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_batch_is_named_and_leaves_the_history_as_it_was(message):
    error, batch = BAD[message]
    history = ttt.History()
    history.record_winner("a", "b", 1)
    before = history.converge().to_frame()
    with pytest.raises(error, match=message) as caught:
        history.add_events([duel(Member("b", prior=Gaussian(3, 1)), "new", 1.5), *batch()])
    assert isinstance(caught.value, ValueError)
    assert isinstance(caught.value, ttt.InferenceError)
    assert (len(history), history.competitors) == (1, ("a", "b"))
    assert history.converge().to_frame().equals(before)


@pytest.mark.parametrize(
    "arguments",
    [
        {"sigma": 0},
        {"mu": math.nan},
        {"beta": -1},
        {"p_draw": 1},
        {"score_sigma": "1"},
        {"drift": 0.03},
        {"unknown_keys": "skip"},
    ],
)
def test_a_bad_model_is_named(arguments):
    for make in (ttt.History, ttt.History().with_model):
        with pytest.raises(InvalidParameter, match=next(iter(arguments))):
            make(**arguments)


def test_late_changes_cannot_make_the_past_impossible():
    history = ttt.History(p_draw=0.1)
    car = Member("car", effect=True)
    history.record_draw(Member("a", beta=0), "b", 1)
    history.event(2).team(["c", car]).team(["d", "car"]).winner(1).commit()
    with pytest.raises(ttt.TieWithoutDrawProbability, match="beta 0"):
        history.register("b", beta=0)
    with pytest.raises(ttt.TieWithoutDrawProbability, match="p_draw is 0"):
        history.with_model(p_draw=0)
    with pytest.raises(InvalidParameter, match="'car' appears twice"):
        history.register("car", effect=False)
    assert history.converge().convergence.converged


def test_a_later_setting_replaces_an_earlier_one_for_the_whole_history():
    late, early = ttt.History(), ttt.History()
    late.record_winner(Member("a", prior=Gaussian(9, 9), beta=3), "b", 1)
    late.record_winner("b", Member("a", prior=Gaussian(1, 2)), 2)
    early.register("a", prior=Gaussian(1, 2), beta=3)
    early.add_events([duel("a", "b", 1), duel("b", "a", 2)])
    assert late.converge().to_frame().equals(early.converge().to_frame())


def test_the_builder_records_once_and_only_on_commit():
    history = ttt.History()
    builder = history.event(3).team(["a", "b"], weights=[1, 0.5]).members([Member("c")])
    with pytest.raises(InvalidParameter, match="no outcome"):
        builder.commit()
    builder.scores([1, 2], score_sigma=3)
    assert "a" not in history
    builder.commit()
    with pytest.raises(InvalidParameter, match="already recorded"):
        builder.commit()
    with pytest.raises(InvalidParameter, match="1 member but 2 weights"):
        history.event(4).team(["a"], weights=[1, 1])
    teams = [["a", Member("b", weight=0.5)], ["c"]]
    assert list(history.events()) == [Event(3, teams, Outcome.scores([1, 2], score_sigma=3))]


def test_another_model_shares_no_future_with_the_first():
    history = ttt.History()
    history.record_winner("a", "b", 1)
    other = history.with_model(gamma=0.5, sigma=2)
    other.record_winner("c", "a", 2)
    assert (other.model.drift, other.model.sigma) == (ttt.ConstantDrift(0.5), 2)
    assert (len(history), len(other), history.model.sigma) == (1, 2, 6)
    with pytest.raises(InvalidParameter, match="no parameter 'tau'"):
        history.with_model(tau=1)


@pytest.mark.parametrize(
    "time",
    [
        7,
        2.5,
        dt.date(1872, 11, 30),
        dt.datetime(2024, 5, 6, 7, 8, 9, 123457),
        dt.datetime(1500, 5, 6, 7, 8, 9),
        dt.datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Paris")),
    ],
)
def test_times_come_back_in_the_kind_they_came_in(time):
    history = ttt.History()
    history.record_winner(("a", 1), frozenset("b"), time)
    ((found, _),) = history.converge().learning_curve(("a", 1))
    assert (repr(found), type(found)) == (repr(time), type(time))


def test_numpy_and_pandas_times_are_taken():
    history = ttt.History()
    history.record_winner("a", "b", pd.Timestamp("2020-01-01 12:00"))
    history.record_winner("a", "b", np.datetime64("2020-01-02T06:00", "ns"))
    times = [event.time for event in history.events()]
    assert times == [dt.datetime(2020, 1, 1, 12), dt.datetime(2020, 1, 2, 6)]
    for other in (dt.date(2020, 1, 3), dt.datetime(2020, 1, 3, tzinfo=dt.UTC)):
        with pytest.raises(InvalidParameter, match="datetimes without a time zone"):
            history.record_winner("a", "b", other)


def test_an_ep_fit_loads_neither_pymc_nor_matplotlib():
    script = (
        "import sys, ttt_pp as ttt\n"
        "assert 'numba' not in sys.modules\n"
        "history = ttt.History(); history.record_winner('a', 'b', 1)\n"
        "history.converge().leaderboard()\n"
        "assert not {'pymc', 'pytensor', 'matplotlib', 'pydantic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_loads():
    assert set(ttt._HOMES) <= set(ttt.__all__)
    assert all(getattr(ttt, name) is not None for name in ttt.__all__)


def test_the_drifts_parameters_go_by_name_as_in_with_model():
    assert ttt.History(gamma=0.1).model == ttt.History().with_model(gamma=0.1).model
    assert ttt.History(drift=ttt.MaternDrift(), timescale=9).model.drift == ttt.MaternDrift(1, 9)
    with pytest.raises(ttt.InvalidParameter, match="no parameter 'gama'"):
        ttt.History(gama=0.1)


def test_an_unhashable_key_is_named():
    with pytest.raises(ttt.InvalidParameter, match=r"\[\] is not hashable"):
        assert [] in ttt.History()


def test_one_event_is_singular():
    history = ttt.History()
    history.record_winner("a", "b", 0)
    assert "1 event and 2 competitors" in repr(history)
    assert "1 event and 2 competitors" in repr(history.converge())
