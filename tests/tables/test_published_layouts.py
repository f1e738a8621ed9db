"""Files in the layouts that sources publish. Rows are parted by ``|`` here."""

import datetime as dt
import gc
import io
import json

import pandas as pd
import pytest

import ttt_pp as ttt
from tests.tables.spelling import read, said, spelt
from ttt_pp.tables.json_files import MAX_DEPTH

HOME, LAST, SKIP = {"home_advantage": True}, {"unranked": "last"}, {"skip_bad_rows": True}
SIDES = {"first_column": "winner", "second_column": "loser"}
BOTH_SIDES = "date,venue,result,gf,ga,opponent,team|2031-08-02,Home,W,2,0,Brook,Alder|"


VENUES = [
    ("WTeamID,LTeamID,WLoc|a,b,H|a,b,A|a,b,N", HOME, "a*>b a>b* a>b"),
    ("WTeamID,LTeamID,WLoc|a,b,N|a,b,N", HOME | {"home_column": "WLoc"}, "a>b a>b"),
    ("WTeamID,LTeamID,WLoc|a,b,h|a,b,a|a,b,n", HOME | {"neutral_column": "WLoc"}, "a*>b a>b* a>b"),
    ("winner,loser,Location|a,b,HOME|a,b,road|a,b,Neutral|a,b,", HOME, "a*>b a>b* a>b a>b"),
    ("winner,loser,home|a,b,H|a,b,N", HOME, "a*>b a>b"),
    ("winner,loser,home|a,b,Y|a,b,N", HOME, "a*>b a>b*"),
    ("t,winner,loser,home|1,a,b,Y|2,a,b,N", HOME | {"since": 2}, "a>b*"),
    ("winner,loser,site|a,b,|a,b,@|a,b,N", HOME, "a*>b a>b* a>b"),
    ("home,away,result,neutral|a,b,H,N|a,b,H,N", HOME, "a*>b a*>b"),
    ("home,away,result,neutral|a,b,H,N|a,b,H,Y", HOME, "a*>b a>b"),
    ("home,away,result,location|a,b,H,Home|a,b,A,Neutral", HOME, "a*>b b>a"),
    ("home,away,result,venue|a,b,H,The Oval|a,b,A,N", HOME, "a*>b b>a*"),
    ("home,away,result,venue|a,b,H,A|a,b,H,A|a,b,H,B", HOME, "a*>b a*>b a*>b"),
    ("team,opponent,result,is_home|a,b,W,1|a,c,L,0", HOME, "a*>b c*>a"),
    ("game,team,score,H/A|1,a,2,A|1,b,1,H|2,a,1,N|2,b,0,N", HOME, "a>b* a>b"),
    ("home,away,home_score,away_score,neutral|a,b,2,0,true|b,a,0,1,true", HOME, "a>b a>b"),
    ("team,opponent,result,VH|a,b,W,V|a,c,W,H|a,d,W,N", HOME, "a>b* a*>c a>d"),
    ("team,opponent,result,is_away|a,b,W,1|a,c,W,0", HOME, "a>b* a*>c"),
    ("team1,team2,result,venue|x,y,W,y|x,y,W,neutral|x,y,W,x", HOME, "x>y* x>y x*>y"),
    (
        "team1,team2,result,venue|York,Hull,W,Hull|York,Hull,W,Wembley",
        HOME,
        "York*>Hull York*>Hull",
    ),
    ("winner,loser,home_team|x,y,y|x,y,x", HOME, "x>y* x*>y"),
    (",home,away,result|0,a,b,H|1,a,b,H", HOME, "a*>b a*>b"),
    ("Team,,Opp,W/L|x,@,y,W|Team,,Opp,W/L|x,,z,L", HOME, "x>y* z>x*"),
]
MIRRORS = [
    ("t,team1,team2,result,home|1,a,b,W,1|1,b,a,L,0", HOME, "a*>b"),
    ("t,team,opponent,result,home|1,a,b,W,0|1,b,a,L,0|2,a,c,W,0|2,c,a,L,1", HOME, "a>b a>c*"),
    ("team,opponent,result,venue|a,b,W,H|b,a,L,H", HOME, "a*>b a>b*"),
    ("home,away,result,location|a,b,H,Home|b,a,A,Home", HOME, "a*>b a>b*"),
    (BOTH_SIDES + "2031-08-02,Away,L,0,2,Alder,Brook", HOME, "Alder*>Brook"),
    (BOTH_SIDES + "2031-08-02,Away,L,0,2,Alder FC,Brook", HOME, "Alder*>Brook"),
    ("t,Team,Opp,Pts,Opp Pts,loc|1,b,a,1,3,A|1,a,b,3,1,H|2,a,c,0,0,N", HOME, "a*>b a=c"),
    ("t,player,opponent,result|1,a,b,W|1,a,b,W|1,b,a,L|1,b,a,L", {}, "a>b a>b"),
    ("t,player,opponent,result|1,a,b,W|1,b,a,L", {"listed": "once"}, "a>b a>b"),
    ("t,player,opponent,result|1,a,b,W|1,b,a,L|1,a,b,W|1,b,a,W", {}, "a>b a>b a>b b>a"),
    ("t,player,opponent,result|1,p1,p2,W|1,p2,p3,L", {}, "p1>p2 p3>p2"),
    ("t,home,away,result|1,a,b,H|1,b,a,A", {}, "a>b a>b"),
    ("t,team1,team2,result|1,a,b,W|1,b,a,L", {"listed": "twice"}, "a>b"),
]
PLACES = [
    *(
        (f"race,runner,place|1,u,1|1,v,{place}|1,w,2|1,x,4|1,y,DSQ", LAST, "u>v=w>x>y")
        for place in ("2 (tie)", "2=", "=2", "T2", "T-2", "2T", "2nd", "2ND=", "=2nd", "2 DH", "2*")
    ),
    *(
        (f"race,runner,place|1,u,1st|1,v,{place}|1,w,2", {}, "u>v=w")
        for place in ("2.", "2-3", "2nd–3rd", "2/12", "2º", "joint 2nd", "P2", "2 of 3", "2e")
    ),
    *(
        (f"raceId,driverId,position|1,a,1|1,b,{null}|1,c,2|2,a,{null}|2,b,{null}", LAST, "a>c>b")
        for null in ("\\N", "", "NULL", "NA", "-")
    ),
    ("race,driver,position|1,a,1|1,b,\\N|1,c,2", {}, "a>c"),
    ("race,driver,position|1,a,1|1,b,1 lap|1,c,2", LAST, "a>c>b"),
    ("race,driver,points|1,a,-5|1,b,DNF|1,c,-2|1,d,", LAST, "c>a>b=d"),
    ("event,name,rank|1,a,1|1,b,2|1,c,0|2,a,1|2,b,2|2,c,3", {}, "a>b a>b>c"),
    ("event,name,rank|1,a,1|1,b,2|1,c,0|1,d,0", LAST, "a>b>c=d"),
    ("event,name,rank|1,a,1|1,b,0|2,a,0|2,b,1", {}, "b>a a>b"),
    ("event,name,rank|1,a,1|1,b,0", LAST | {"zero_rank": "unranked"}, "a>b"),
    ("event,name,rank|1,a,1|1,b,0|2,a,1|2,b,2", {"zero_rank": "first"}, "b>a a>b"),
    ("event,name,points|1,a,1|1,b,2|1,c,0|1,d,2|2,a,2|2,b,2|2,c,0", {}, "b=d>a>c a=b>c"),
    ("race,name,place|1,a,1|1,b,2|1,c,-1|2,a,1|2,b,2", LAST, "a>b>c a>b"),
    ("round,event,name,par|1,x,a,1|1,x,b,-1|2,x,a,1|2,x,b,2", {"rank_column": "par"}, "b>a a>b"),
    ("event,name,points|1,a,0|1,b,5|1,c,9", {"outcome": "scores"}, "c>b>a"),
]
LOOKALIKES = [
    ("Winner,Loser,WPts,LPts,Wsets,Lsets|a,b,600,5200,2,0", {"outcome": "scores"}, "a>b"),
    ("p1,p2,p1_points,p2_points,winner|a,b,10,900,a|a,b,10,900,b", {}, "a>b b>a"),
    ("home,away,home_points,away_points,home_score,away_score|a,b,3,40,2,1", {}, "a>b"),
    ("raceId,driverId,position,time|1,a,1,1:20:05.100|1,b,2,+3.200", {}, "a>b"),
    ("Heat,Athlete,Place,Time|1,a,1,9.81|1,b,2,9.9|1,c,3,10", {}, "a>b>c"),
    ("team1,team2,result,winner|a,b,normal,a|a,b,tie,b|a,b,no result,|a,b,tie,", {}, "a>b b>a a=b"),
    ("white,black,outcome,Winner|a,b,mate,black|a,b,resign,white", {}, "b>a a>b"),
    ("p1,p2,score1,score2,winner|x,y,70,72,x|x,y,75,71,y", {}, "x>y y>x"),
    ("team,opponent,W/L,score|x,y,L,3-1|x,z,W,2-0", {}, "y>x x>z"),
    ("home,away,home_score,away_score,result|x,y,0,1,W|y,x,0,2,W", {}, "y>x x>y"),
    ("match,player,rank,result|1,a,1,L|1,b,30,W", {}, "b>a"),
    ("match,player,rank,result|1,a,1,L|1,b,30,W", {"rank_column": "rank"}, "a>b"),
    ("game,player,score,winner|1,a,30,0|1,b,10,1", {}, "b>a"),
    ("t,game,player,place,won|1,1,a,1,1|1,1,b,2,0|1,1,c,3,0|2,1,a,2,1|2,1,b,3,0", {}, "a>b>c a>b"),
    (",winner,loser|0,a,b", {}, "a>b"),
    ("5,1,2|6,2,3", {"no_header": True, "winner_column": 3, "loser_column": "2"}, "2>1 3>2"),
]
BAD_ROWS = [
    ("model_a,model_b,winner|a,b,model_a|b,b,tie|c,a,model_b", SKIP, "a>b a>c"),
    ("Date,home,visitor,FT|2030-11-02,a,b,2-0|NA,b,c,1-0|2031-11-01,c,a,0-1", SKIP, "a>b a>c"),
    ("race,name,place|1,a,1|1,,2|1,b,3|1,a,4|,c,1", SKIP, "a>b"),
    ("winner1,winner2,loser1,loser2|a,a,b,b|a,c,b,d", {}, "a>b a+c>b+d"),
]
SHAPES = [
    ("judge,a,b,c,d|j1,1,2,3,0|j2,0,1,3,2", {}, "a>b>c b>d>c"),
    ("Date,Voter,a,b,c|2031-01-01,7,2,1,|2031-01-02,8,1,1,3", {}, "b>a a=b>c"),
    ("date,game,a,b,c|2031-01-01,Go,20,31,|2031-01-02,Go,5,0,7", {"wide": "scores"}, "b>a c>a>b"),
    ("time,a,b|19:30,2,1", {"wide": "ranks"}, "b>a"),
    ("map,a,b|7,2,1", {"wide": "ranks", "competitor_effect": "map"}, "b+b @ map=7>a+a @ map=7"),
    ("game,player,won|1,a,1|1,b,0|1,c,0", {}, "a>b=c"),
    ("Match,Name,Team,Result|1,a,x,L|1,b,y,Win|1,c,y,w|2,a,x,D|2,b,y,D", {}, "b+c>a a=b"),
    ("game,player,is_winner|1,a,|1,b,x|2,a,TRUE|2,b,false", {}, "b>a a>b"),
    ("team1,team2,team1_win|a,b,1|a,b,0", {}, "a>b b>a"),
    ("team,opponent,won|a,b,true|a,c,false", {}, "a>b c>a"),
    ("player1,player2,player1_wins,player2_wins|a,b,2,1", {}, "a>b a>b b>a"),
    ("player1,player2,player1_wins,player2_wins|a,b,2,1", {"outcome": "ranks"}, "a>b"),
    (
        "p1,p2,x,y|a,b,0,2",
        {"first_score_column": "x", "second_score_column": "y", "outcome": "wins"},
        "b>a b>a",
    ),
    *(
        (f"winner,loser,{one},{two}|a,b,3,1|a,b,2,2", SIDES | named, "a>b a=b")
        for one, two, named in (
            ("winner_score", "loser_score", {}),
            ("winner_pts", "loser_pts", {}),
            (
                "winner_sets",
                "lost",
                {"first_score_column": "winner_sets", "second_score_column": "lost"},
            ),
        )
    ),
    (
        "Edwin,Ada,Edwin score,Ada score|a,b,3,1",
        {"first_column": "Edwin", "second_column": "Ada"},
        "a>b",
    ),
    ("Player,Opponent,Wins,Draws,Losses|a,b,1,1,0|b,a,0,1,1", {}, "a>b a=b"),
    ("model_a,model_b,winner_model_a,winner_model_b,winner_tie|a,b,0,1,0|a,b,0,0,1", {}, "b>a a=b"),
    ("left,right,winner|x,y,left|x,y,RIGHT|x,y,tie", {}, "x>y y>x x=y"),
    ("model_a,model_b,winner|x,y,A|x,y,b|x,y,both_bad|x,y,Tie (both good)", {}, "x>y y>x x=y x=y"),
    ([{"model_a": "a", "model_b": "b", "winner": "tie (bothbad)", "turn": [{"n": 1}]}], {}, "a=b"),
    (
        [
            {"winner": ["a", "b"], "loser": ["c"], "n": 1},
            {"winner": ["c"], "loser": ["a"], "n": "x"},
        ],
        {},
        "a+b>c c>a",
    ),
    (
        {"name": "Cup", "matches": [{"team1": "a", "team2": "b", "score": {"ft": [0, 3]}}]},
        {},
        "b>a",
    ),
    (
        {
            "data": {
                "games": [{"home": {"name": "a", "score": 1}, "away": {"name": "b", "score": 1}}]
            }
        },
        {},
        "a=b",
    ),
    (
        {"rounds": [{"name": n, "matches": [{"winner": n, "loser": "c"}]} for n in "ab"]},
        {},
        "a>c b>c",
    ),
    ([{"race": 1, "results": [{"name": "a", "place": 2}, {"name": "b", "place": 1}]}], {}, "b>a"),
    (
        {"men": [{"winner": "a", "loser": "b"}], "women": [{"winner": "c", "loser": "d"}]},
        {"sheet": "women"},
        "c>d",
    ),
    ({"winner": "a", "loser": "b"}, {}, "a>b"),
    (
        [{"players": [{"name": n, "score": ord(n)} for n in two]} for two in ("ab", "cd")],
        {},
        "b>a d>c",
    ),
    ("Team,Opp,W/L,Opp|x,y,L,2", {"second_column": 2}, "y>x"),
]


@pytest.mark.parametrize(
    ("text", "options", "expected"), VENUES + MIRRORS + PLACES + LOOKALIKES + BAD_ROWS + SHAPES
)
def test_events(text, options, expected):
    assert spelt(read(text, **options).history) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("winner,loser,home|a,b,N", HOME, "column 'home': 'N'.*--home-column"),
        ("winner,loser,venue|a,b,yes|a,b,no", HOME, "column 'venue'.*--neutral-column"),
        ("winner,loser,loc|a,b,H|a,b,A|a,b,Semi", HOME, "row 4, column 'loc'"),
        ("winner,loser,loc|a,b,H|a,b,yes", HOME, "row 3, column 'loc'"),
        ("race,name,place|1,a,1|1,b,3 DSQ", {}, "'3 DSQ' is not a rank.*--unranked"),
        ("Winner,Loser,WPts,LPts|a,b,600,5200", {"outcome": "scores"}, "ranking.*--first-score-c"),
        ("team1,team2,result|a,b,normal", {}, "'normal' is not a result.*--result-column"),
        ("when,winner,loser|noon,a,b", {}, "--time-column"),
        ('"","played_on","white_handle","how"|"1","2031.02.14","una","mate"', {}, "'played_on'"),
        ("2031-01-01,a,b", {"winner_column": "2", "loser_column": "3"}, "--no-header"),
        ("model_a,model_b,winner|a,b,model_a|b,b,tie", {}, "plays twice.*--skip-bad-rows"),
        ("Date,home,visitor,FT|2030-11-02,a,b,2-0|NA,b,c,1-0", {}, "row 3.*--skip-bad-rows"),
        ("date,winner,loser|01/02/2024,a,b", SKIP, "--date-order"),
        ("date,a1,b1,c1|2031-01-01,20,31,7", {}, "--wide"),
        ("game,player,result|1,a,3|1,b,2", {}, "--rank-column"),
        ("p1,p2,p1_wins,p2_wins|a,b,1e9,0", {}, "past 20,000,000.*binomial"),
        ("p1,p2,p1_wins,p2_wins|a,b,1.5,0", {}, "no count of games"),
        ('[Event "Club"]|[White "Osk, Una"]||1. e4 1-0', {}, "is PGN"),
        ({k: [{"winner": "a", "loser": "b"}] for k in "xy"}, {}, "'x', 'y'.*--sheet"),
        ({"name": "Cup", "matches": [{"us": "a", "them": "b"}]}, {}, "'us', 'them' fit no"),
        ([1, 2], {}, "an object for each match"),
        ({"winner": ["a", "b"], "loser": ["c", "d"]}, {}, "an object for each match"),
        ("race,first,second,third|1,1,2,3|2,3,1,2", {}, "fit no layout"),
        ("date,team,versus,points|2031-01-01,a,b,3|2031-01-01,c,d,1", {}, "--event-column"),
        ("game,player,position|1,a,guard|1,b,centre", LAST, "'guard' is no result.*--rank-column"),
        ("game,player,score|1,a,1|1,b,2", {"outcome": "both"}, "--rank-column"),
        ("p1,p2,winner,score|x,y,y,3-1", {"outcome": "scores"}, "follow the winner.*--first-score"),
        ("team,opponent,result|x,y,W 1-1", {}, "'W 1-1' is not a result"),
        ("Team,Opp,W/L,Opp|x,y,L,2", {}, "several columns named 'Opp'.*positions"),
    ],
)
def test_refusals_name_the_cause_and_the_flag(text, options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (BOTH_SIDES + "2031-08-02,Away,L,0,2,Alder FC,Brook", {}, "twins: 'Alder FC' and 'Alder'"),
        ("race,name,place|1,a,1|1,b,2=|1,c,2=", {}, "2 rows (from row 3) with '2=' in 'place'"),
        ("race,name,place|1,a,1|1,b,\\N", LAST, "Put last: 1 row (from row 3) with '\\\\N'"),
        ("race,name,place|1,a,1|1,b,2|1,c,\\N", {}, "no rank in a finished event"),
        ("race,name,place|1,a,1|1,b,1:02:03", LAST, "start with a number: 1 row"),
        ("event,name,rank|1,a,1|1,b,0|2,a,1|2,b,2", {}, "--zero-rank"),
        ("winner,loser,score|a,b,6-1 6-2|a,b,W/O", {}, "'score!=W/O'"),
        ("winner,loser,Comment|a,b,Walkover", {}, "Walkovers: 1 row"),
        ("winner,loser,count|a,b,3", {}, "'count' is ignored"),
        ("team,opponent,result|a,b,W", HOME, "name the venues with --home-column"),
        ("t,p1,p2,result" + "".join(f"|{t},a,b,W|{t},b,a,L" for t in "123"), {}, "--listed"),
        ("judge,a,b,c|1,1,2,3", {}, "--wide"),
        ("winner,loser,weight|a,b,70", {}, "'weight' is ignored"),
        ("model_a,model_b,winner,n|a,b,a,120|a,b,a,-40|b,a,a,85", {"effect": "n"}, "--covariate"),
    ],
)
def test_what_each_rule_touched_is_said(text, options, words):
    assert words in said(read(text, **options))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Season,DayNum,winner,loser|2031,140,a,b|2032,12,a,b", {}, ["2031-05-21", "2032-01-13"]),
        ("season,week,winner,loser|2023-24,9,a,b|2024-25,1,a,b", {}, ["2023-03-05", "2024-01-08"]),
        (
            "season,round,winner,loser|2031,2,a,b",
            {"time_column": ["season", "round"]},
            ["2031-01-15"],
        ),
        ("season,day,winner,loser|1,9,a,b|2,1,a,b", {}, ["374.0", "731.0"]),
        (
            "day,month,year,winner,loser|20,1,2023,a,b|5,9,2023,a,b",
            {},
            ["2023-01-20", "2023-09-05"],
        ),
        (
            "year,month,winner,loser|2023,11,a,b|2024,2,a,b",
            {"time_column": ["year", "month"]},
            ["2023-11-01", "2024-02-01"],
        ),
        (
            "date,time,winner,loser|2023-01-20,19:30,a,b",
            {"time_column": ["date", "time"]},
            ["2023-01-20 19:30:00"],
        ),
        ("year,race,name,place,time|2020,r,a,1,1:02|2020,r,b,2,1:09", {}, ["2020"]),
        ("left,right,winner,tstamp|a,b,left,1930000000.5", {}, ["2031-02-27 23:06:40.500000"]),
        ("left,right,winner,tstamp|a,b,left,1930000000", {"time_column": "tstamp"}, ["1930000000"]),
    ],
)
def test_times(text, options, expected):
    assert [str(event.time) for event in read(text, **options).history.events()] == expected


@pytest.mark.parametrize(
    ("name", "cells", "options", "expected"),
    [
        ("Weight", (1, 5), {}, [1, 5]),
        ("weight", (1, 5), {"weight_column": ""}, [1, 1]),
        ("weight", (60, 75), {}, [1, 1]),
        ("k", (20, 60), {"weight_column": "k"}, [20, 60]),
    ],
)
def test_a_games_weight_is_its_importance(name, cells, options, expected):
    history = read("winner,loser,{}|a,b,{}|b,a,{}".format(name, *cells), **options).history
    assert [event.importance for event in history.events()] == expected


def test_skipped_rows_are_counted_by_reason_and_written(tmp_path):
    text = "t,home,away,result|1,a,b,H|2,a,a,H|3,,b,A|,a,b,H|5,b,b,D|6,a,b,|7,a,b,oops"
    results = read(text, skipped=tmp_path / "skipped.csv", **SKIP)
    assert "Skipped 2 rows (from row 3) with a name on both sides." in results.log.warnings
    table = pd.read_csv(tmp_path / "skipped.csv").set_index("row")
    assert table.skipped.to_dict() == {
        **dict.fromkeys((3, 6), "with a name on both sides"),
        4: "with a name missing",
        5: "with no time",
        7: "with no result yet",
        8: "with no known result",
    }
    assert table.result[8] == "oops" and spelt(results.history) == "a>b"


def test_several_files_are_one_history(tmp_path):
    (tmp_path / "a.csv").write_text("date,team,opponent,result\n2031-01-01,a,b,W\n")
    (tmp_path / "b.csv").write_text("date;opponent;team;result\n2031-01-01;a;b;L\n")
    (tmp_path / "c.csv").write_text("date,winner,loser\n")
    (tmp_path / "d.json").write_text('[{"date": "2031-01-02 12:00", "winner": "c", "loser": "a"}]')
    history = ttt.read_history([tmp_path / "*.csv", tmp_path / "d.json"], listed="twice")
    assert spelt(history) == "a>b c>a"
    assert next(iter(history.events())).time == dt.datetime(2031, 1, 1)
    with pytest.raises(ttt.InvalidParameter, match="would overwrite"):
        ttt.read_history(tmp_path / "*.csv", skipped=tmp_path / "b.csv")
    with pytest.raises(ttt.InvalidParameter, match=r"no file.*\*\.tsv"):
        ttt.read_history(tmp_path / "*.tsv")
    (tmp_path / "c.csv").write_text("date,winner,loser\n2031-01-01,a,a\n")
    with pytest.raises(ttt.InvalidParameter, match=r"c\.csv, row 2"):
        ttt.read_history(tmp_path / "*.csv")


def test_a_file_for_each_season_keeps_the_seasons_apart(tmp_path):
    for season in (2031, 2032):
        (tmp_path / f"{season}.csv").write_text(f"season,week,winner,loser\n{season},1,a,b\n")
    times = [event.time for event in ttt.read_history(tmp_path / "*.csv").events()]
    assert times == [dt.date(2031, 1, 8), dt.date(2032, 1, 8)]


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_json_is_read_to_its_stated_depth(form):
    def nested(depth):
        note = json.dumps('[{"\\' * 20_000)
        inside = "[" * (depth - 1) + "]" * (depth - 1)
        text = f'{{"winner": "a", "loser": "b", "note": {note}, "deep": {inside}}}\n'
        return ttt.read_history(io.StringIO(text * (1 + (form == "jsonl"))), format=form)

    assert "a" in nested(MAX_DEPTH) and gc.isenabled()
    for depth in (MAX_DEPTH + 1, 10**6):
        with pytest.raises(ttt.InvalidParameter, match=f"more than {MAX_DEPTH} levels"):
            nested(depth)
