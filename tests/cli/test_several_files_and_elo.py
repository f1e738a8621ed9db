"""Several files, skipped rows, each event's ratings and the Elo scale, through ``rate``."""

import json
from pathlib import Path

import pandas as pd
import pytest


def board(run, line):
    return pd.DataFrame(json.loads(run(f"rate {line} --json").out)["leaderboard"])


def test_several_files_rate_as_one(run):
    whole = board(run, "all.csv")
    for files in ("early.csv late.csv", "[el]*.csv"):
        assert board(run, files).mu.tolist() == pytest.approx(whole.mu.tolist())
    assert "overwritten" in run("rate [el]*.csv --out late.csv", 2).err
    assert "overwritten" in run("predict [el]*.csv Ada Bo --out late.csv", 2).err
    assert run("predict [el]*.csv Ada Bo").out == run("predict all.csv Ada Bo").out


@pytest.mark.long
def test_events_and_the_leaderboard_on_the_elo_scale(run):
    plain = board(run, "all.csv --method filter").set_index("competitor")
    elo = board(run, "all.csv --method filter --elo --events events.csv").set_index("competitor")
    assert elo.mu.tolist() == pytest.approx((1500 + 196.02 * plain.mu).tolist(), abs=0.05)
    rows = pd.read_csv("events.csv")
    assert len(rows) == 12 and rows.mu_before[0] == 1500
    assert rows.groupby("competitor").mu_after.last().to_dict() == pytest.approx(elo.mu.to_dict())
    assert "1500 + 196.0 * (mu - 0)" in run("rate all.csv --elo").err


def test_the_flag_that_a_refusal_names_skips_the_rows(run):
    Path("bad.csv").write_text("t,winner,loser\n1,a,b\n2,a,a\n")
    assert "--skip-bad-rows" in run("rate bad.csv", 2).err
    assert "Skipped 1 row" in run("rate bad.csv --skip-bad-rows --skipped left.csv").err
    assert pd.read_csv("left.csv").row.tolist() == [3]
