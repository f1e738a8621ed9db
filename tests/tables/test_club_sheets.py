"""Sheets whose columns could be taken in more than one way."""

import io

import pandas as pd
import pytest

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.tables.advice import advice

AWAY_FIRST = {"first_column": "away_team", "second_column": "home_team"}


def read(text, **options):
    return ttt.read_history(io.StringIO(text), **options)


def winners(history):
    return [e.teams[e.outcome.values.index(0)][0].key for e in history.events()]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("home_score,away_score", "0,3"),
        ("FTHG,FTAG", "0,3"),
        ("score1,score2", "3,0"),
        ("result", "3-0"),
        ("result", "W"),
        ("result", "away"),
        ("winner", "Away Team"),
    ],
)
def test_results_follow_an_away_side_that_is_named_first(columns, cells):
    assert winners(read(f"t,away_team,home_team,{columns}\n1,x,y,{cells}", **AWAY_FIRST)) == ["x"]


def test_effects_follow_an_away_side_that_is_named_first():
    text = "t,away_team,home_team,result,home_deck,away_deck\n1,x,y,H,p,q"
    with pytest.warns(UserWarning, match="first side, which is 'away_team'"):
        history = read(text, effect="deck", home_advantage=True, **AWAY_FIRST)
    (event,) = history.events()
    assert [member.key for member in event.teams[1]] == ["y", "deck=p"]
    assert winners(history) == ["y"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("t,away,home,result\n1,x,y,H\n2,x,y,A", {}, "yx"),
        ("t,black,white,result\n1,x,y,1-0", {}, "y"),
        (
            "t,black,white,winner\n1,x,y,black",
            {"first_column": "black", "second_column": "white"},
            "x",
        ),
        ("t,model_a,model_b,winner\n1,x,y,model_b\n2,x,y,model_a", {}, "yx"),
        ("t,p1,p2,score1,score2,winner\n1,x,y,1,1,y", {"result_column": "winner"}, "y"),
        ("t,p1,p2,score1,score2,winner\n1,x,y,2,1,x", {}, "x"),
        ("season,week,winner,loser\n1,9,x,y\n2,10,y,x", {"time_column": "week"}, "xy"),
        ("season,week,winner,loser\n1,1,x,y\n1,2,y,x", {}, "xy"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_clear_sheets_are_read_without_a_warning(text, options, expected):
    assert winners(read(text, **options)) == list(expected)


def test_a_nested_column_that_is_only_checked_is_ignored():
    frame = pd.DataFrame({"t": [1], "winner": ["x"], "loser": ["y"], "score": [[3, 1]]})
    assert winners(ttt.read_history(frame)) == ["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,away,home,score\n1,x,y,3-0", "row 2.*'home' or of 'away'"),
        ("t,blue,red,result\n1,x,y,1", "--first-column"),
        ("season,month,day,winner,loser\n2023,9,20,x,y\n2023,1,5,x,y", "each 'month'"),
        ("date,winner,loser\n30.01,x,y\n02.02,x,y", "'30.01' could be a date"),
        ("t,player a,player b,player c,player d,result\n1,w,x,y,z,3-1", "fit no layout"),
    ],
)
def test_doubtful_sheets_are_refused(text, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,p1,p2,score1,score2,winner\n1,x,y,1,1,y\n2,x,y,9,5,y", {}, "2 rows.*--result-column"),
        ("t,winner,loser,result\n1,x,y,win\n2,x,y,Draw", {}, r"row 3\) 'result' shows a draw"),
        ("t,winner,loser,score\n1,x,y,1-1", {}, "'score' shows a draw"),
        ("t,winner,loser,winner_score,loser_score\n1,x,y,1,3", {"outcome": "scores"}, "lower"),
        ("t,player,opponent,result\n1,x,y,W\n1,y,x,L", {}, "both sides"),
        ("t,winner,loser\n1,x,y", {"score_scale": 3}, "--score-scale.*changes nothing"),
    ],
)
def test_what_the_reading_goes_against_is_said(text, options, message):
    with pytest.warns(UserWarning, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,José,b\n2,Jose,b", "'Jose' and 'José'"),
        ("1,Al B.,b\n2,Ａl B,b", "'Al B.' and 'Ａl B'"),
        ("1,a,BYE", "'COLUMN!=BYE'"),
        ("1,a & b,c & d\n2,a & b,c & e", "--member-separator '&'"),
        ("1,bot 1.1,bot 11\n2,bot 11,Trinidad & Tobago", None),
    ],
)
def test_advice_on_names(rows, expected):
    found = advice(inside(read("t,winner,loser\n" + rows)).record)
    assert [expected in text for text in found] == ([True] if expected else [])
