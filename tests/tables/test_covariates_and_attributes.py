"""Slopes of numeric columns, and what tables say of competitors."""

import datetime as dt
import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.tables.frames import frame_options, results_frame

SLOPE = -0.002


def read(text, **options):
    return ttt.read_history(io.StringIO(text), **options)


def weights(history, key):
    return [
        [sum(m.weight for m in team if m.key == key) for team in event.teams]
        for event in history.events()
    ]


def attributes(history):
    return inside(history).record.settings.attributes.values


@pytest.fixture(scope="module")
def arena():
    """Battles whose answers are long on both sides, and in which the shorter one is favoured."""
    rng, count = np.random.default_rng(0), 2000
    skill, first = rng.normal(size=10), rng.integers(10, size=count)
    second = (first + rng.integers(1, 10, size=count)) % 10
    a, b = rng.normal(3000, 400, (2, count))
    won = skill[first] - skill[second] + SLOPE * (a - b) + rng.normal(0, 2**0.5, count) > 0
    columns = {"model_a": first, "model_b": second, "result": np.where(won, "W", "L")}
    return pd.DataFrame(columns | {"t": 0, "length_a": a, "length_b": b}), skill


@pytest.mark.parametrize("method", ["factorized", "joint"])
def test_a_simulation_recovers_a_signed_slope(arena, method):
    frame, skill = arena
    fit = ttt.read_history(frame, covariate=["length"], sigma=1).converge(method=method)
    slope = fit.current_skill("length")
    # Three posterior sds. A probit's information here puts the sd near a twentieth of the slope.
    assert abs(slope.mu - SLOPE) < 3 * slope.sigma < abs(SLOPE) / 4
    shorter = ttt.Member("length", weight=-500, effect=True)
    chance = fit.predict_win_probabilities([[0, shorter], [1]])[0]
    # Each skill has 400 games, so the gap's sd is about 0.15, and the chance's at most 0.04.
    assert chance == pytest.approx(ndtr((skill[0] - skill[1] - 500 * SLOPE) / 2**0.5), abs=0.12)


def test_the_unit_of_a_covariate_changes_no_rating(arena):
    frame = arena[0][:100].assign(gap=lambda rows: rows.length_a - rows.length_b)
    pair, lone, small = (
        ttt.read_history(rows, covariate=name).converge(epsilon=1e-10)
        for rows, name in (
            (frame, "length"),
            (frame, "gap"),
            (frame.eval("gap = gap / 1e3"), "gap"),
        )
    )
    for fit in (lone, small):
        assert fit.log_evidence() == pytest.approx(pair.log_evidence(), abs=1e-6)
    assert small.current_skill("gap").mu == pytest.approx(1e3 * lone.current_skill("gap").mu)


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("t,home,away,result,rest\n1,a,b,H,-2\n2,a,b,A,", "rest", [[-2, 0], [0, 0]]),
        ("t,winner,loser,loser_rest,winner_rest\n1,a,b,5,3\n2,a,b,,3", "rest", [[-2, 0], [0, 0]]),
        ("t,p1,p2,result,x,y\n1,a,b,W,3,5", "rest:x,y", [[-2, 0]]),
        ("game,player,rank,rest\n1,b,1,5\n1,a,2,3", "rest", [[-2, 0]]),
        (
            "game,player,team,rank,rest\n1,a,x,1,1\n1,b,x,1,5\n1,c,y,2,1\n1,d,z,3,2",
            "rest",
            [[3, -2, -1]],
        ),
    ],
)
def test_each_layout_gives_differences_and_is_written_back(text, option, expected):
    history = read(text, covariate=option)
    record = inside(history).record
    again = ttt.read_history(results_frame(record), **frame_options(record))
    assert weights(history, "rest") == weights(again, "rest") == expected


@pytest.mark.parametrize(
    ("row", "message"),
    [("rest,b,H,1", "'rest' is named like a competitor"), ("a,b,H,long", "row 2.*--effect")],
)
def test_bad_covariates_are_refused(row, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        read("home,away,result,rest\n" + row, covariate="rest")


def test_doubtful_uses_are_said():
    text = "t,winner,loser,x,winner_n,loser_n\n1,a,b,1,1.5,1\n2,b,a,2,2,1\n3,a,b,3,7,1"
    with pytest.warns(UserWarning, match="gives the result away"):
        read(text, covariate="x")
    with pytest.warns(UserWarning, match="3 different numbers.*--covariate"):
        read(text, effect="n")
    with pytest.warns(UserWarning, match="without birth dates"):
        read(text, drift="constant+age")


def test_ages_give_births():
    text = "date,winner,loser,winner_age,loser_age\n2020-01-01,a,b,20.0,?\n2024-01-01,c,a,8.5,24\n"
    text += "2024-01-01,a,b,77,old"
    born = {"a": dt.date(2000, 1, 1), "c": dt.date(2015, 7, 2)}
    assert attributes(read(text)) == {"born": born}
    assert attributes(read(text, age_column="")) == {}
    with pytest.raises(ttt.InvalidParameter, match="'old' is not a number"):
        read(text, age_column=["winner_age", "loser_age"])
    races = "race,year,runner,place,age\n1,2020,b,1,30\n1,2020,a,2,20"
    assert attributes(read(races)) == {"born": {"a": 1999.5, "b": 1989.5}}


def test_a_table_of_competitors(tmp_path):
    text, path = "date,winner,loser\n2020-01-01,a,b\n2020-02-01,c,a", tmp_path / "players.csv"
    path.write_text("id,Player,DOB,height,hand\n1,a,19990501,180,L\n2,b,,,R\n3,z,oops,tall,")
    expected = {"id": {"a": 1, "b": 2}, "born": {"a": dt.date(1999, 5, 1)}}
    expected |= {"height": {"a": 180}, "hand": {"a": "L", "b": "R"}}
    assert attributes(read(text, attributes=path)) == expected
    frame = pd.DataFrame({"name": ["a", "b"], "birth_year": [1990, 2000]})
    assert attributes(read(text, attributes=frame))["born"]["b"] == dt.date(2000, 7, 2)
    for names, message in (("aa", "several rows"), ("xy", "No column")):
        with pytest.raises(ttt.InvalidParameter, match=message):
            read(text, attributes=frame.assign(name=list(names)))
