"""Covariates, attributes and the drifts of careers, through the commands."""

import json
from pathlib import Path

import pytest

import ttt_pp as ttt
from ttt_pp.model.internal import inside

HEADER = "date,home,away,result,home_rest,away_rest\n"
GAMES = "2024-01-06,Ada,Bo,H,7,3\n2024-01-13,Bo,Ada,A,2,6\n2024-01-20,Ada,Bo,A,3,9\n"


def test_a_slope_is_shown_saved_resumed_and_predicted_with(run):
    Path("rest.csv").write_text(HEADER + GAMES)
    Path("next.csv").write_text(HEADER + "2024-02-01,Ada,Bo,H,3,5\n")
    assert "The slope of 'rest' is" in run("rate rest.csv --covariate rest --save fit.nc").out
    fit, rest = ttt.load("fit.nc"), ttt.Member("rest", weight=-2, effect=True)
    (slope,) = json.loads(run("rate fit.nc --json").out)["slopes"]
    assert slope["mu"] == fit.current_skill("rest").mu > 0
    chance = fit.predict_win_probabilities([["Ada", rest], ["Bo"]], time="2024-02-01")[0]
    for flags in ("Ada Bo --given rest=-2", "Ada Bo --given rest=3,5", "--fixtures next.csv"):
        (row,) = json.loads(run(f"predict fit.nc {flags} --at 2024-02-01 --json").out)["forecasts"]
        assert row["first_wins"] == pytest.approx(chance)
    assert "--given 'rest=NUMBER'" in run("predict fit.nc Ada Bo").err
    assert "one number" in run("predict fit.nc Ada Bo --given rest=1,2,3", 2).err
    (later,) = json.loads(run("rate next.csv --resume fit.nc --json").out)["slopes"]
    assert later["mu"] < slope["mu"]


@pytest.mark.long
@pytest.mark.parametrize("drift", ["shock", "volatile", "career", "age(peak=30)", "periodic"])
def test_the_drifts_of_careers_have_names(run, drift):
    Path("players.csv").write_text("name,born\nAda,2004-01-01\nBo,1984-01-01\n")
    line = "rate all.csv --json --attributes players.csv --drift constant"
    plain, found = (json.loads(run(text).out) for text in (line, f"{line}+{drift}"))
    assert drift.partition("(")[0] in found["model"]["drift"]
    assert found["log_evidence"] != plain["log_evidence"]


def test_resuming_takes_the_ages_that_the_fit_lacks_and_keeps_those_that_it_has(run):
    header = "time,winner,loser,winner_age,loser_age\n"
    Path("old.csv").write_text(header + "30,Ada,Bo,20.25,\n")
    Path("new.csv").write_text(header + "31,Ada,Bo,25.25,28.25\n")
    run("rate old.csv --drift constant+age --save old.nc")
    run("rate new.csv --resume old.nc --save new.nc")
    born = inside(ttt.load("new.nc")).record.settings.attributes.values["born"]
    assert born == {"Ada": 9.75, "Bo": 2.75}


@pytest.mark.long
def test_resuming_keeps_own_draw_margins(run):
    later = "2024-02-01,Ada,Bo,D,3,5\n"
    for name, rows in (("old", GAMES), ("new", later), ("both", GAMES + later)):
        Path(f"{name}.csv").write_text(HEADER + rows)
    old, both = (
        ttt.read_history(f"{name}.csv", p_draw=0.3).with_model(margin_sigma=0.25).converge()
        for name in ("old", "both")
    )
    old.save("old.nc")
    run("rate new.csv --resume old.nc --save new.nc")
    assert ttt.load("new.nc").log_evidence() == pytest.approx(both.log_evidence(), abs=1e-4)
