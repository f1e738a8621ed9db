"""Made-up results under the headers of well-known sources. None needs a column flag."""

import io
import json

import pytest

import ttt_pp as ttt
from tests.tables.spelling import read, spelt

HOME, LAST = {"home_advantage": True}, {"unranked": "last"}
SOURCES = {
    "March Madness": (
        "Season,DayNum,WTeamID,WScore,LTeamID,LScore,WLoc,NumOT,WFGM,WPF,LFGM,LPF|"
        "2031,10,11,68,12,62,N,0,27,22,22,20|2032,3,12,70,11,63,A,0,25,19,21,17",
        HOME,
        "11>12 12>11* on 2032-01-04",
    ),
    "Ergast": (
        "resultId,raceId,driverId,grid,position,positionText,positionOrder,points,time,rank|"
        r'1,8,1,1,1,"1",1,10,"1:30:00.1",2|2,8,2,5,2,"2",2,8,"+5.4",1|3,8,3,7,\N,"R",3,0,\N,\N',
        LAST,
        "1>2>3 on 0",
    ),
    "F1DB": (
        "raceId,year,round,positionDisplayOrder,positionNumber,positionText,driverId,time,points|"
        "1,2031,1,1,1,1,x,2:13:23.6,0|1,2031,1,2,2,2,y,2:13:26.2,0|1,2031,1,3,,DNF,z,,",
        LAST,
        "x>y>z on 2031",
    ),
    "Tennis Abstract": (
        "tourney_date,match_num,winner_id,winner_name,loser_id,loser_name,score,w_ace,l_ace,"
        "winner_rank_points,loser_rank_points|20310106,300,1,x,2,y,7-6(5) 6-4,8,9,2570,3660",
        {},
        "x>y on 2031-01-06",
    ),
    "tennis, in no order": (
        "Date,Player_1,Player_2,Winner,Pts_1,Pts_2,Score|2031-01-03,x,y,x,500,800,6-4 6-2|"
        "2031-01-04,z,y,y,-1,-1,3-6 3-6",
        {},
        "x>y y>z on 2031-01-04",
    ),
    "FBref schedule": (
        "Wk,Day,Date,Time,Home,xG,Score,xG,Away,Venue|1,Fri,2031-08-11,20:00,x,0.3,0–3,1.9,y,Moor|"
        ",,,,,,,,,|2,Sat,2031-08-19,15:00,y,1,(4) 1–1 (3),1,z,Park",
        HOME,
        "y>x* y*=z on 2031-08-19",
    ),
    "FBref match logs": (
        ",date,time,day,venue,result,gf,ga,opponent,team|"
        "1,2031-08-15,16:30,Sun,Away,L,0.0,1.0,Elm,Gum|2,2031-08-21,15:00,Sat,Home,W,5,0,Fir,Gum|"
        "1,2031-08-15,16:30,Sun,Home,W,1,0,Gum,Elm FC|2,2031-08-28,15:00,Sat,Away,W,1,0,Fir,Elm FC|"
        "1,2031-08-21,15:00,Sat,Away,L,0,5,Gum,Fir Town|"
        "2,2031-08-28,15:00,Sat,Home,L,0,1,Elm,Fir Town",
        HOME,
        "Elm FC*>Gum Gum*>Fir Town Elm FC>Fir Town* on 2031-08-28",
    ),
    "Basketball Reference": (
        "Date,Start (ET),Visitor/Neutral,PTS,Home/Neutral,PTS,,,Arena|"
        "Fri Oct 24 2031,7:30p,x,107,y,119,Box Score,OT,Hall",
        HOME,
        "y*>x on 2031-10-24",
    ),
    "Pro Football Reference": (
        "Week,Day,Date,Time,Winner/tie,,Loser/tie,,PtsW,PtsL|1,Mon,2031-09-08,8:20PM,x,@,y,box,31,10|"
        "1,Thu,2031-09-11,1:00PM,y,,z,box,20,20|Final,Thu,2032-02-12,6:30PM,z,N,x,box,38,35",
        HOME,
        "x>y* y*=z z>x on 2032-02-12",
    ),
    "game logs": (
        "Rk,Team,Date,Unnamed: 3,Opp,Result|1,x,2031-10-25,@,y,W 108-104|"
        "2,x,2031-10-27,,z,L 111-100 (OT)|3,y,2031-10-25,,x,L 104-108",
        HOME,
        "x>y* z>x* on 2031-10-27",
    ),
    "FiveThirtyEight": (
        "game_id,_iscopy,date_game,team_id,pts,opp_id,opp_pts,game_location,game_result|"
        "g,0,11/21/2031,x,66,y,68,N,L|g,1,11/21/2031,y,68,x,66,N,W",
        HOME,
        "y>x on 2031-11-21",
    ),
    "nflverse": (
        "game_id,season,week,gameday,away_team,away_score,home_team,home_score,location,result|"
        "g,2031,1,2031-09-12,x,17,y,14,Home,-3|h,2031,21,2032-01-30,x,16,z,23,Neutral,7",
        HOME,
        "x>y* z>x on 2032-01-30",
    ),
    "Lichess": (
        "id,created_at,victory_status,winner,white_id,white_rating,black_id,black_rating|"
        "g,1.9440864E+12,resign,black,x,1500,y,1191|h,1.9440864E+12,draw,draw,y,1322,z,1261",
        {},
        "y>x y=z on 2031-08-10",
    ),
    "UFC": (
        "R_fighter,B_fighter,date,location,Winner|x,y,2031-03-20,Reno,Red|x,z,2031-03-21,Reno,Blue",
        {},
        "x>y z>x on 2031-03-21",
    ),
    "Oracle's Elixir": (
        "gameid,date,game,side,position,playername,result|g,2031-01-10,1,Blue,top,w,0|"
        "g,2031-01-10,1,Blue,mid,x,0|g,2031-01-10,1,Red,top,y,1|g,2031-01-10,1,Red,mid,z,1",
        LAST,
        "y+z>w+x on 2031-01-10",
    ),
    "hockey": ("game_id,team_id,HoA,won,goals|1,4,away,FALSE,3|1,1,home,TRUE,3", HOME, "1*>4 on 0"),
    "openfootball": (
        {
            "name": "Cup",
            "matches": [
                {"date": "2031-09-12", "team1": "x", "team2": "y", "score": {"ft": [0, 3]}},
                {"date": "2031-09-13", "team1": "x", "team2": "z", "score": [0, 0]},
                {"date": "2031-09-14", "team1": "y", "team2": "z", "score": {}},
            ],
        },
        HOME,
        "y>x* x*=z on 2031-09-13",
    ),
    "Ergast as JSON": (
        {
            "Races": [
                {
                    "date": "2031-03-16",
                    "Results": [{"position": n, "Driver": {"driverId": f"d{n}"}} for n in "21"],
                }
            ]
        },
        {},
        "d1>d2 on 2031-03-16",
    ),
}


@pytest.mark.parametrize("source", SOURCES)
def test_events_and_the_last_time(source):
    text, options, expected = SOURCES[source]
    history = read(text, **options).history
    assert f"{spelt(history)} on {list(history.events())[-1].time}" == expected


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_objects_inside_a_match_are_columns(form):
    sides = {"homeTeam": {"id": 3, "name": "x"}, "awayTeam": {"id": 6, "name": "y"}}
    score = {"fullTime": {"home": 0, "away": 3}, "halfTime": {"home": 1, "away": 0}}
    match = sides | {"utcDate": "2031-08-11T19:00:00Z", "score": score}
    text = json.dumps([match] if form == "json" else match)
    assert spelt(ttt.read_history(io.StringIO(text), format=form, **HOME)) == "y>x*"
