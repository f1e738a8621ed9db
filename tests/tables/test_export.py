import csv
import datetime as dt

import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp.tables.export import write_table

NAMES = ["=1+1", "+x", "-y", "@z", "'=q", 'a,"b"', "007", "NA", "Zoë"]
RESULTS = pd.DataFrame(
    {"date": pd.Timestamp("2024-01-05"), "winner": NAMES, "loser": "b", "mu": -1.5}
)


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "jsonl", "jsonl.gz", "parquet"])
def test_tables_read_back(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    write_table(RESULTS, path)
    events = list(ttt.read_history(path).events())
    assert [event.teams[0][0].key for event in events] == NAMES
    assert events[0].time == dt.date(2024, 1, 5)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("suffix", "read"),
    [
        ("csv", pd.read_csv),
        ("tsv", pd.read_table),
        ("jsonl", lambda path: pd.read_json(path, lines=True)),
        ("parquet", pd.read_parquet),
    ],
)
def test_other_readers_find_the_hours_and_the_digits(tmp_path, suffix, read):
    path, evening = tmp_path / f"out.{suffix}", pd.Timestamp("2024-01-05 18:30")
    write_table(pd.DataFrame({"time": [evening], "mu": 1 / 3}), path)
    (row,) = read(path).itertuples()
    assert (pd.Timestamp(row.time), row.mu) == (evening, pytest.approx(1 / 3, abs=1e-15))


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_table(RESULTS.astype({"winner": "category"}), tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines()))
    assert [row["winner"] for row in rows[:4]] == ["'=1+1", "'+x", "'-y", "'@z"]
    assert rows[0]["mu"] == "-1.5"


def test_keys_of_mixed_types_become_text(tmp_path):
    write_table(pd.DataFrame({"competitor": [1, "a", ("b", 2)]}), tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["competitor"].tolist() == [
        "1",
        "a",
        "('b', 2)",
    ]


@pytest.mark.parametrize(
    ("name", "message"), [("out.doc", "must end in"), ("absent/out.csv", "cannot be written")]
)
def test_bad_destinations_are_refused(tmp_path, name, message):
    with pytest.raises(ttt.InvalidParameter, match=f"{name}' {message}"):
        write_table(RESULTS, tmp_path / name)


def test_times_of_mixed_kinds_keep_their_values(tmp_path):
    times = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 18, tzinfo=dt.UTC), 45293]
    write_table(pd.DataFrame({"time": times}), tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["time"].tolist() == list(map(str, times))
