"""The three layouts, the choice of rows, and effects."""

import datetime as dt
import io
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.tables.advice import advice
from ttt_pp.tables.frames import results_frame
from ttt_pp.tables.reader import options_of

FOOTBALL = """date,home_team,away_team,home_score,away_score,cup,neutral
2020-01-01,A,B,2,0,League,FALSE
2020-12-31,B,C,1,1,World Cup,TRUE
2021-01-01,C,A,0,3,Friendly,FALSE
2021-06-01,D,A,1,0,League,FALSE
"""
RACES = """race,time,driver,car,position
r1,1,b,red,1
r1,1,a,red,2
r1,1,c,blue,3
r2,2,c,blue,1
r2,2,a,red,2
"""


def read(text, **options):
    return ttt.read_history(io.StringIO(text), **options)


def games(history):
    return [
        ([[member.key for member in team] for team in event.teams], list(event.outcome.values))
        for event in history.events()
    ]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Date,WINNER,Loser", "x,y"),
        ("tourney_date,winner_id,winner_name,winner_rank,loser_id,loser_name", "5,x,9,6,y"),
        ("date,Winner,Loser,W1,L1", "x,y,6,3"),
        ("day,WTeamID,LTeamID", "x,y"),
        ("date,Winning Team,Losing Team", "x,y"),
        ("Date,Time,HomeTeam,AwayTeam,FTHG,FTAG,FTR", "19:30,x,y,2,1,H"),
        ("date,home_team,away_team,home_1,away_1,home goals,away goals", "x,y,0,1,2,1"),
        ("date,Player 1,Player 2,Score 1,Score 2", "x,y,21,9"),
        ("date,team_a,team_b,score_a,score_b", "x,y,10,9"),
        ("date,White,Black,Result", "x,y,1-0"),
        ("date,home,away,score", "x,y,10 : 9"),
        ("date,player1,player2,winner", "x,y,x"),
        ("date,player,opponent,result", "x,y,W"),
    ],
)
def test_usual_headers_are_recognised(header, row):
    assert games(read(f"{header}\n20200102,{row}\n")) == [([["x"], ["y"]], [0, 1])]


@pytest.mark.parametrize(
    "text",
    [
        "date,winner1,winner2,loser1,loser2\n1,a,b,c,",
        "date,w1_id,w2_id,l1_id,l2_id\n1,a,b,c,",
        "date,winner,winner_partner,loser,loser_partner\n1,a,b,c,",
        "date,team1,team1_player1,team1_player2,team2,team2_player1,score1,score2\n1,X,a,b,Y,c,2,1",
    ],
)
def test_sides_of_several_columns(text):
    assert games(read(text)) == [([["a", "b"], ["c"]], [0, 1])]


def test_members_in_one_cell_and_named_columns():
    history = read(
        "wann,wir,sie,tore,gegentore\n1,a / b,c,0,1",
        time_column="Wann",
        first_column="wir",
        second_column="sie",
        first_score_column="tore",
        second_score_column="gegentore",
        member_separator="/",
    )
    assert games(history) == [([["a", "b"], ["c"]], [1, 0])]


@pytest.mark.parametrize(
    "codes", ["H D A", "1 X 2", "1 0.5 0", "1 0 -1", "W D L", "1-0 ½-½ 0-1", "x draw y"]
)
def test_results_in_one_column(codes):
    rows = "".join(f"1,x,y,{code}\n" for code in codes.split())
    history = read("time,home,away,result\n" + rows)
    assert [ranks for _, ranks in games(history)] == [[0, 1], [0, 0], [1, 0]]


@pytest.mark.parametrize("results", ["A D H", "B draw D"])
def test_names_that_look_like_codes(results):
    rows = zip(["1,A,B,", "2,C,D,", "3,D,A,"], results.split(), strict=True)
    history = read("t,home,away,result\n" + "\n".join(map("".join, rows)))
    assert [ranks for _, ranks in games(history)] == [[1, 0], [0, 0], [0, 1]]


def test_scores_are_ranks_and_p_draw_comes_from_the_ties(caplog):
    with caplog.at_level(logging.INFO, "ttt_pp"):
        history = read(FOOTBALL, sigma=2, gamma=0.01)
    assert [ranks for _, ranks in games(history)] == [[0, 1], [0, 0], [1, 0], [0, 1]]
    assert (history.model.p_draw, history.model.sigma, history.model.drift.gamma) == (0.25, 2, 0.01)
    assert "p_draw is 0.25" in caplog.text
    assert inside(history).estimated == {"p_draw"}
    assert read(FOOTBALL, p_draw=0.1).model.p_draw == 0.1
    with pytest.raises(ttt.TieWithoutDrawProbability):
        read(FOOTBALL, p_draw=0)


def test_margins_and_their_scale():
    history = read(FOOTBALL, outcome="scores", score_scale=2)
    assert [scores for _, scores in games(history)] == [[2, 0], [1, 1], [0, 3], [1, 0]]
    assert (history.model.p_draw, history.model.score_scale) == (0, 2)
    assert {event.outcome.kind for event in history.events()} == {"scores"}


def test_a_file_is_the_same_model_as_events_by_hand():
    by_hand = ttt.History(p_draw=0.25)
    home = ttt.Member("home advantage", effect=True)
    for day, teams, ranks in [
        ("2020-01-01", [["A", home], ["B"]], [0, 1]),
        ("2020-12-31", [["B"], ["C"]], [0, 0]),
        ("2021-01-01", [["C", home], ["A"]], [1, 0]),
        ("2021-06-01", [["D", home], ["A"]], [0, 1]),
    ]:
        by_hand.add_events(
            [ttt.Event(dt.date.fromisoformat(day), teams, ttt.Outcome.ranking(ranks))]
        )
    history = read(FOOTBALL, home_advantage=True)
    assert list(history.events()) == list(by_hand.events())
    assert np.array(history.competitors)[inside(history).record.settings.effect].tolist() == [
        home.key
    ]


def test_participants_in_teams_with_weights():
    text = "game,time,player,team,score,weight\ng,1,c,y,3,\ng,1,b,x,5,0.5\ng,1,a,x,5,1\ng,1,d,,4,1"
    history = read(text)
    assert games(history) == [([["a", "b"], ["c"], ["d"]], [-5, -3, -4])]
    assert inside(history).record.table.weight.tolist() == [1, 0.5, 1, 1]


def test_a_weight_without_teams_is_not_a_share():
    history = read("race,time,runner,place,weight\nr,1,a,1st,58\nr,1,b,T2,61")
    assert inside(history).record.table.weight.tolist() == [1, 1]
    assert games(history)[0][1] == [1, 2]


def test_event_names_may_repeat_on_other_days_and_rounds():
    rows = "1,g,1,a,1\n1,g,1,b,2\n1,g,2,a,2\n1,g,2,b,1\n2,g,1,a,1\n2,g,1,b,2"
    assert len(read("time,game,round,player,rank\n" + rows)) == 3


def test_unranked_participants():
    text = RACES.replace("blue,3", "blue,DNF")
    assert games(read(text, unranked="last"))[0][1] == [2, 1, 3]
    with pytest.warns(UserWarning, match=r"1 row \(from row 4\)"):
        assert games(read(text, unranked="skip"))[0] == ([["a"], ["b"]], [2, 1])


def test_effects_of_values_and_of_competitors():
    teams, _ = games(read(RACES, effect="car"))[0]
    assert teams == [["a", "car=red"], ["b", "car=red"], ["c", "car=blue"]]
    text = "time,winner,loser,surface,winner_deck,loser_deck\n1,a,b,Clay,p,q\n2,b,a,,p,"
    history = read(text, competitor_effect="surface", effect="deck", effect_drift_scale=0.5)
    assert [teams for teams, _ in games(history)] == [
        [["a", "deck=p", "a @ surface=Clay"], ["b", "deck=q", "b @ surface=Clay"]],
        [["b", "deck=p"], ["a"]],
    ]
    assert options_of(inside(history).record) == {
        "home_advantage": False,
        "effect": ["deck"],
        "competitor_effect": ["surface"],
        "effect_drift_scale": 0.5,
        "outcome": None,
    }


def test_home_advantage_follows_a_column_where_the_winner_is_listed_first():
    history = read("t,winner,loser,home\n1,a,b,yes\n2,a,b,no\n3,a,b,", home_advantage=True)
    assert [list(map(len, teams)) for teams, _ in games(history)] == [[2, 1], [1, 2], [1, 1]]


@pytest.mark.parametrize(
    ("options", "homes"),
    [
        ({"until": "2020"}, "AB"),
        ({"since": 2021}, "CD"),
        ({"since": "2020-12-31", "until": dt.date(2021, 1, 1)}, "BC"),
        ({"where": {"cup": "League"}}, "AD"),
        ({"where": ["Cup=world cup", "cup=Friendly"]}, "BC"),
        ({"where": ["cup!=League", "neutral=false"]}, "C"),
        ({"top_competitors": 3}, "ABC"),
    ],
)
def test_rows_are_chosen(options, homes):
    assert "".join(teams[0][0] for teams, _ in games(read(FOOTBALL, **options))) == homes


def test_until_includes_the_whole_day():
    text = "date,winner,loser\n2020-01-01 23:59,a,b\n2020-01-02 00:00,b,a"
    assert len(read(text, until="2020-01-01")) == 1


def test_the_most_active_keep_their_places_in_larger_events():
    part = read(RACES, top_competitors=2)
    assert games(part) == [([["a"], ["c"]], [2, 3]), ([["a"], ["c"]], [2, 1])]
    assert part.competitors == ("a", "c")


@pytest.mark.parametrize(
    ("text", "warning", "count"),
    [
        (
            FOOTBALL + "2022-01-01,A,Z,NA,NA,League,\n,,Z,,,,",
            r"2 rows \(from row 6\) with no re",
            4,
        ),
        (RACES + "r3,3,a,red,1", r"1 row \(from row 7\) with no opponent", 2),
        ("winner,loser\na,b", "No column of times", 1),
        ("t,winner,loser,winner_score,loser_score\n1,a,b,1,1", "scores are equal", 1),
        ("date,winner,loser\n45296,a,b", "spreadsheet's days", 1),
        ("time,winner,loser\n45296.6,a,b", "spreadsheet's days", 1),
    ],
)
def test_what_is_skipped_or_doubtful_is_said(text, warning, count):
    with pytest.warns(UserWarning, match=warning):
        assert len(read(text)) == count


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("t,winner,loser\n1,a,b\n\n2,a,a", {}, "row 4, column 'loser': 'a' plays twice"),
        ("t,winner,loser\n1,a,", {}, "row 2, column 'loser': the empty cell names nobody"),
        ("t,winner,loser\n,a,b\n1,a,b", {}, "row 2, column 't': the empty cell is no time"),
        (FOOTBALL.replace("0,3", "0,x"), {}, "row 4, column 'away_score': 'x' is not a number"),
        (FOOTBALL.replace("0,3", "0,1e999"), {}, "'1e999' is not a number"),
        (FOOTBALL.replace("0,3", ",3"), {}, "row 4, column 'home_score'.*Give both"),
        (FOOTBALL.replace("TRUE", "maybe"), {"home_advantage": True}, "neither true nor false"),
        (FOOTBALL, {"where": "cup=Leage"}, "^The stream: no row.*Did you mean 'League'"),
        (FOOTBALL, {"time_column": ["date", "cup"]}, "a season and a count"),
        (FOOTBALL, {"result_column": ["date", "cup"]}, "takes one column"),
        (FOOTBALL, {"time_format": "iso"}, "'iso', but must be number"),
        (FOOTBALL, {"time_format": "%Y-%d-%m"}, "row 3.*'2020-12-31' does not match"),
        ("t,winner,loser\n1e12,a,b", {"time_format": "unix"}, "row 2.*beyond the calendar"),
        ("t,home,away,result\n1,a,b,H", {"outcome": "scores"}, "row 2.*'H' is not a score"),
        (RACES.replace("1,c", "1,"), {}, "row 4, column 'driver': the empty cell names nobody"),
        ("game,t,player,team,rank,weight\ng,1,a,x,1,-1\ng,1,b,y,2,1", {}, "row 2.*is negative"),
        (FOOTBALL, {"where": "cup"}, "COLUMN=VALUE"),
        (FOOTBALL, {"since": "2030"}, "no results in the rows chosen"),
        (FOOTBALL, {"since": "spring"}, "not a date"),
        (FOOTBALL, {"time_column": "dat"}, "Did you mean 'date'"),
        (FOOTBALL, {"outcome": "margins"}, "--outcome"),
        (FOOTBALL, {"sigmas": 1}, "Did you mean 'sigma'"),
        (RACES.replace("blue,3", "blue,DNF"), {}, "row 4.*'DNF'.*--unranked"),
        (RACES.replace("1,c", "1,a"), {}, "row 4.*'a' is in this event already"),
        (RACES.replace("r2,2,a", ",2,a"), {}, "row 6.*names no event"),
        (RACES.replace("car", "team").replace("r2,2,c,blue", "r2,2,c,x"), {}, "--team-column"),
        (RACES, {"outcome": "scores"}, "has no scores"),
        (RACES, {"home_advantage": True}, "--home-column"),
        ("t,winner,loser,map\n1,a,b,m", {"effect": "map"}, "whose effect"),
        ("t,home,away,result\n1,home advantage,b,H", {"home_advantage": True}, "both a comp"),
        ("t,p1,p2,winner\n1,a,b,0\n1,a,b,1", {}, "'0' is not a result"),
        ("t,p1,p2,result\n1,a,b,0\n1,a,b,1\n1,a,b,2", {}, "'0' is not a result"),
        ("t,team_a,team_b,winner\n1,x,y,A", {}, "'A' is not a result"),
        ("t,p1,p2,winner\n1,1,2,2\n1,3,4,2", {}, "neither side's name"),
        ("t,player1,player2,player3,player4,score1,score2\n1,a,b,c,d,1,0", {}, "no layout"),
        ("team,W,L\nx,3,1", {}, "no layout"),
        ("t,winner,winner,loser\n1,a,b,c", {}, "several columns named 'winner'"),
        ("t,winner,loser\n", {}, "no results"),
        ("race,t,driver,rank\n", {}, "no results"),
        ("", {}, "is empty"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(text, options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        read(text, **options)


def test_too_large_a_field_is_refused(monkeypatch):
    monkeypatch.setattr("ttt_pp.tables.layouts.MAX_TEAMS", 2)
    with pytest.raises(ttt.InvalidParameter, match=r"row 2.*over 2 teams"):
        read(RACES)


def test_an_effect_is_not_written_over_a_column_of_results():
    history = read(RACES.replace("car", "event"), effect="event", event_column="race")
    with pytest.raises(ttt.InvalidParameter, match="'event' has the name of a column"):
        results_frame(inside(history).record)


def test_an_effect_named_team_is_not_a_team():
    assert len(games(read(RACES.replace("car", "team"), effect="team"))[0][0]) == 3
    assert len(games(read(RACES.replace("car", "team"), team_column=""))[0][0]) == 3


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("t,winner,loser\n1700000000,a,b\n1700086400,a,b", {}, "--time-format unix "),
        ("t,winner,loser\n1700000000000,a,b\n1700086400000,a,b", {}, "--time-format unix-ms"),
        ("t,winner,loser\n0,a,b\n1000000,a,b", {}, "--gamma (gamma=) to about 0.0001"),
        ("t,home,away,result\n1,a,b,H\n1,c,d,H", {"home_advantage": True}, "2 pools"),
        ("t,winner,loser\n1,Ann Lee,b\n2,ann  lee,b", {}, "'Ann Lee' and 'ann  lee'"),
        ("t,winner,loser\n1,O'Neil,b\n2,O’Neil,b", {}, "apostrophe"),
        ("t,winner1,winner2,loser1\n1,a,b,c", {}, "--mu"),
    ],
)
def test_advice_names_the_remedy(text, options, expected):
    (warning,) = advice(inside(read(text, **options)).record)
    assert expected in warning


def test_sound_histories_get_no_advice():
    assert advice(inside(read(FOOTBALL, home_advantage=True)).record) == []
    assert advice(inside(read(RACES, effect="car")).record) == []
    unix = "t,winner,loser\n1700000000,a,b\n1700086400,a,b"
    assert advice(inside(read(unix, time_format="unix")).record) == []


@st.composite
def participant_rows(draw):
    rows = []
    for event in range(draw(st.integers(1, 4))):
        players = draw(st.permutations("abcdefgh"))
        for team in range(draw(st.integers(2, 4))):
            rank, home = draw(st.integers(1, 3)), draw(st.booleans())
            for _ in range(draw(st.integers(1, 2))):
                car, road = draw(st.sampled_from("xy")), draw(st.sampled_from(["wet", "dry", ""]))
                rows.append((event, event // 2, players.pop(), team, rank, car, road, home))
    return pd.DataFrame(
        rows, columns=["game", "time", "player", "team", "rank", "car", "road", "home"]
    )


def line_ups(history):
    """Each event's teams, with their places counted from 0."""
    return sorted(
        [(sorted(team), sorted(set(ranks)).index(r)) for team, r in zip(teams, ranks, strict=True)]
        for teams, ranks in games(history)
    )


@given(participant_rows(), st.integers(0, 100))
def test_rows_in_any_order_and_written_again_give_the_same_events(frame, seed):
    options = {"effect": "car", "competitor_effect": "road", "home_advantage": True}
    history = ttt.read_history(frame, **options)
    shuffled = ttt.read_history(frame.sample(frac=1, random_state=seed), **options)
    assert sorted(games(shuffled)) == sorted(games(history))
    assert sum(len(teams) for teams, _ in games(history)) == len(frame.groupby(["game", "team"]))
    again = ttt.read_history(
        results_frame(inside(history).record), **options_of(inside(history).record)
    )
    assert line_ups(again) == line_ups(history)
