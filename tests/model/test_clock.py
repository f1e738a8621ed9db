import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import ttt_pp as ttt
from ttt_pp.model.clock import Clock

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
    assert one == other != duels(days, drift=ttt.JumpDrift([])).filter().current_skills()


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_a_duration_is_no_time(unit):
    with pytest.raises(ttt.InvalidParameter, match="a duration"):
        duels([np.timedelta64(3, unit)])


def test_a_backtest_gives_dates_back():
    days = [time.date() for time in MOMENTS]
    result = ttt.backtest(duels(days), [], test_from=days[-2])
    assert result.events["time"].tolist() == result.forecasts["time"].tolist() == days[-2:]


@pytest.fixture(params=["zoneinfo", "pytz", "dateutil"])
def zone_named(request):
    if request.param == "pytz":
        return pytest.importorskip("pytz").timezone
    return ZoneInfo if request.param == "zoneinfo" else tz.gettz


def utc(text):
    return dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("Europe/Berlin", "2024-03-31 02:00"),
        ("Europe/Berlin", "2024-10-27 02:00"),
        ("America/Sao_Paulo", "2018-11-04 00:00"),
        ("Australia/Lord_Howe", "2024-04-07 02:00"),  # by half an hour
        ("Pacific/Apia", "2011-12-30 12:00"),  # by a whole day
    ],
)
def test_local_times_around_a_change_follow_the_standard_library(zone_named, name, change):
    clock = Clock("datetime", zone_named(name))
    for quarter in range(-120, 121):
        for fold in (0, 1):
            wall = dt.datetime.fromisoformat(change) + dt.timedelta(minutes=15 * quarter)
            wall = wall.replace(fold=fold)
            assert clock.position(wall) == clock.position(wall.replace(tzinfo=ZoneInfo(name)))


@pytest.mark.parametrize(
    ("wall", "instant"),
    [("2024-10-27 02:30", "2024-10-27 00:30"), ("2024-03-31 02:30", "2024-03-31 01:30")],
)
def test_a_repeated_or_skipped_time_is_one_instant_everywhere(zone_named, wall, instant, tmp_path):
    instants = [utc(instant) + dt.timedelta(hours=hours) for hours in (-1, 0, 1)]
    times = [time.astimezone(zone_named("Europe/Berlin")) for time in instants]
    history = duels(times, drift=ttt.JumpDrift([wall], 2))
    expected = duels(instants, drift=ttt.JumpDrift([instants[1]], 2)).filter()
    history.filter().save(tmp_path / "fit.nc")
    for fit in (history.filter(), ttt.load(tmp_path / "fit.nc")):
        assert fit.skill_at("a", wall) == expected.learning_curve("a")[1][1]
        assert fit.leaderboard(time=wall)["last_time"][0].timestamp() == instants[1].timestamp()
    frame = pd.DataFrame({"time": pd.Series(times, dtype=object), "winner": "a", "loser": "b"})
    for limit, kept in (({"since": wall}, instants[1:]), ({"until": wall}, instants[:2])):
        part = ttt.read_history(frame, **limit)
        assert [event.time.astimezone(dt.UTC) for event in part.events()] == kept


def test_fold_chooses_the_second_of_a_repeated_time(zone_named):
    instants = utc("2024-10-27 00:30"), utc("2024-10-27 01:30")
    times = [time.astimezone(zone_named("Europe/Berlin")) for time in instants]
    frame = pd.DataFrame({"time": pd.Series(times, dtype=object), "winner": "a", "loser": "b"})
    assert len(ttt.read_history(frame, until=dt.datetime(2024, 10, 27, 2, 30, fold=1))) == 2
    assert len(ttt.read_history(frame, since="0001", until="9999")) == 2


def test_a_date_in_a_history_of_numbers_is_told_so():
    with pytest.raises(ttt.InvalidParameter, match="'2024-07-01', but this history's times are n"):
        duels([1, 2], drift=ttt.JumpDrift(["2024-07-01"])).filter()
