"""Commands on days whose clocks repeat or skip an hour."""

import datetime as dt
import json

import pandas as pd
import pytest


def write_games(name, zone, instants):
    times = pd.to_datetime(instants, utc=True).tz_convert(zone)
    pd.DataFrame({"time": times, "winner": "a", "loser": "b"}).to_parquet(name)


def leader(run, line):
    return json.loads(run(f"rate {line} --json").out)["leaderboard"][0]


@pytest.mark.parametrize(
    ("zone", "instant", "shown"),
    [
        ("America/Sao_Paulo", "2018-11-04 14:00", "2018-11-04T12:00:00-02:00"),  # no midnight
        ("America/Havana", "2023-11-05 17:00", "2023-11-05T12:00:00-05:00"),  # two midnights
        ("America/Havana", "2023-11-05 04:00", "2023-11-05"),
    ],
)
def test_a_last_day_without_one_midnight_is_printed_and_drawn(run, zone, instant, shown):
    write_games("games.parquet", zone, [instant])
    assert leader(run, "games.parquet")["last_time"] == shown
    printed = run("rate games.parquet --plot plot.svg --out curves.csv")
    assert shown.replace("T", " ") in printed.out
    assert dt.datetime.fromisoformat(pd.read_csv("curves.csv")["time"][0]) == pd.Timestamp(
        instant, tz="UTC"
    )
    assert shown.replace("T", " ") in run("predict games.parquet --fixtures games.parquet").out


def test_a_day_ends_with_the_second_run_of_its_last_hour(run):
    # These are 23:30 on the 17th, 23:30 again, and midnight.
    instants = ["2018-02-18 01:30", "2018-02-18 02:30", "2018-02-18 03:00"]
    write_games("games.parquet", "America/Sao_Paulo", instants)
    for flags, events in {
        "--at 2018-02-17": 2,
        "--until 2018-02-17": 2,
        "--since 2018-02-18": 1,
        "--at 2018-02-17T23:45": 1,
        "--at 2018-02-17T23:45-03:00": 2,
    }.items():
        assert leader(run, f"games.parquet {flags}")["events"] == events, flags
