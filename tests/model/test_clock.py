import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt

START = dt.datetime(2024, 3, 1)
MOMENTS = [START + n * dt.timedelta(days=1, hours=7, microseconds=123_457) for n in range(20)]


def duels(times, **model):
    history = ttt.History(**model)
    for time in times:
        history.record_winner("a", "b", time)
    return history


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
@pytest.mark.parametrize("form", [str, np.datetime64, pd.Timestamp])
def test_a_local_time_finds_the_event_at_that_time(zone, form):
    fit = duels(time.replace(tzinfo=ZoneInfo(zone)) for time in MOMENTS).filter()
    for count, time in enumerate(map(form, MOMENTS), 1):
        assert fit.leaderboard(time=time, active_since=time)["events"].tolist() == [count] * 2


def test_one_instant_is_one_time_in_any_unit():
    fine = [pd.Timestamp(time).as_unit("ns") for time in MOMENTS]
    curve = duels([*MOMENTS, *fine]).filter().learning_curve("a")
    assert [time for time, _ in curve] == MOMENTS


def test_jumps_may_be_an_array_of_nanoseconds():
    days = [dt.date(2024, 1, 1), dt.date(2024, 1, 9)]
    drifts = ttt.JumpDrift(np.array(days, "datetime64[ns]")), ttt.JumpDrift(days)
    one, other = (duels(days, drift=drift).filter().current_skills() for drift in drifts)
    assert one == other


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_duration_is_no_time(unit):
    with pytest.raises(ttt.InvalidParameter, match="a duration"):
        duels([np.timedelta64(3, unit)])


def test_a_backtest_gives_dates_back():
    days = [time.date() for time in MOMENTS]
    result = ttt.backtest(duels(days), [], test_from=days[-2])
    assert result.events["time"].tolist() == result.forecasts["time"].tolist() == days[-2:]
