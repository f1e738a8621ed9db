"""Right sigmas from the commands."""

import json

import pytest


def sigmas(printed):
    return [row["sigma"] for row in json.loads(printed.out)["leaderboard"]]


def test_rate_says_how_to_get_right_sigmas_and_that_gives_them(run):
    plain, auto = run("rate all.csv --json"), run("rate all.csv --json --method auto")
    assert "add --method auto" in plain.err
    assert "add --method auto" not in auto.err
    assert json.loads(auto.out)["method"] == "joint"
    corrected = run("rate all.csv --json --method corrected --probes 128 --save fit.nc")
    assert json.loads(corrected.out)["diagnostics"]["probes"] == 128
    # Sites are left alone once they would move a sigma by under 4%.
    assert sigmas(corrected) == pytest.approx(sigmas(auto), rel=0.04)
    assert min(sigmas(plain)) < min(sigmas(auto)) / 2
    assert sigmas(run("rate fit.nc --json")) == sigmas(corrected)
    assert run("predict fit.nc Ada Bo --json").out


def test_probes_need_a_method_that_has_them(run):
    assert "set --method to corrected" in run("rate all.csv --probes 64", status=2).err
