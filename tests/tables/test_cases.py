"""The made-up files in ``cases/``, each with its right result, as it is and respelt."""

import json
import re
from pathlib import Path

import pytest

import ttt_pp as ttt
from tests.tables.spelling import said, spelt
from ttt_pp.cli import main
from ttt_pp.tables.reader import read_results

FOLDER = Path(__file__).with_name("cases")
HOME, LAST, SKIP = {"home_advantage": True}, {"unranked": "last"}, {"skip_bad_rows": True}
SCORES = {"outcome": "scores"}
COUNTS = {"first_score_column": "player1_wins", "second_score_column": "player2_wins"}

# A file's options, its events, who leads, and other spellings of its headings and codes.
CASES = {
    "tied_field_wrong_leader.csv": (
        {},
        "Bea=Dot=Eve=Fay>Abe>Cal=Gus Abe=Bea=Cal>Dot=Eve=Fay=Gus",
        "Bea",
        "event:Game name:Player points:Score",
    ),
    "scores_large_field.csv": (
        SCORES,
        "Eve>Dot>Cal>Gus>Bea>Fay>Abe Abe>Dot>Gus>Fay>Bea>Cal>Eve",
        "Dot",
        "event:match_id points:pts",
    ),
    "both_sides_venue.csv": (
        HOME,
        "Alder*>Brackwater Brackwater*=Corfield Alder>Corfield* Corfield*>Brackwater",
        "Alder",
        "venue:H/A Home:H Away:A gf:PF ga:PA opponent:Opp",
    ),
    "wloc_mixed.csv": (
        HOME | {"time_column": "Season", "home_column": "WLoc"},
        "Otters*>Herons Otters>Badgers* Herons>Badgers Otters*>Badgers "
        "Herons>Badgers* Otters>Herons",
        "Otters",
        "H:home A:Away N:NEUTRAL WTeamID:Wteam LTeamID:Lteam",
    ),
    "dnf_null_marker.csv": (
        LAST,
        "ash>birch>cedar cedar>ash>birch ash>birch>cedar ash>birch>cedar",
        "ash",
        r"\N:NULL driverId:Rider position:Pos",
    ),
    "ranking_points.csv": (
        SCORES,
        "Noor A.>Pike B. Noor A.>Reyes C. Reyes C.>Pike B. Noor A.>Pike B.",
        "Noor A.",
        "WPts:winner_points LPts:loser_points Wsets:winner_sets Lsets:loser_sets",
    ),
    "all_neutral.csv": (HOME, "Elm>Fir " * 6 + "Fir>Elm Elm>Fir", "Elm", "neutral:venue true:N"),
    "numeric_covariate.csv": (
        {"effect": "length_diff"},
        "wren+length_diff=120>tern tern+length_diff=85>rook wren>rook+length_diff=-40 "
        "tern+length_diff=300>wren wren+length_diff=-15>rook tern>rook+length_diff=-210",
        "wren",
        "model_a:left model_b:right",
    ),
    "game_importance.csv": (
        {},
        "uma>val uma>val val>uma",
        "val",
        "winner:winner_name loser:loser_name",
    ),
    "win_counts.csv": (
        COUNTS,
        ("uma>val " * 6 + "val>uma " * 5) * 2 + "val>uma " * 11,
        "val",
        "player1:Player_1 player2:Player_2",
    ),
    "battles.json": (
        {},
        "wren>tern rook=tern wren>rook tern=wren",
        "wren",
        "model_a:left model_b:right bothbad:inconsistent tstamp:unix_time",
    ),
    "self_battle.csv": (
        SKIP,
        "wren>tern wren>rook tern>rook",
        "wren",
        "model_a:team1 model_b:team2",
    ),
    "nested_matches.json": (
        {},
        "Elm>Fir Fir=Gum Elm>Gum",
        "Elm",
        "matches:fixtures team1:home team2:away ft:fullTime",
    ),
    "rank_matrix.csv": (
        {},
        "plum>quince>sloe plum>sloe>medlar quince>medlar>sloe plum>medlar>quince",
        "plum",
        "judge:Ballot 0:",
    ),
    "rank_zero_unranked.csv": (
        {},
        "plum>quince plum>quince plum>quince>medlar",
        "plum",
        "event:contest rank:Place 0:-1",
    ),
    "winner_flag.csv": ({}, "uma>val=wes uma>val=xan val>wes=xan", "uma", "won:is_winner 0:FALSE"),
    "race_time_column.csv": (
        {},
        "ash>birch>cedar ash>cedar>birch",
        "ash",
        "raceId:Heat position:Place",
    ),
    "result_and_winner.csv": (
        {},
        "Kites>Lynxes Lynxes>Moths Kites>Moths",
        "Kites",
        "result:Outcome normal:runs",
    ),
    "undated_rows.csv": (SKIP, "Elm>Fir Elm>Gum", "Elm", r"NA:\N visitor:Away FT:Score"),
    "shared_place.csv": (
        LAST | {"competitor_column": "runner"},
        "Una>Vic=Wes>Xan>Yul",
        "Una",
        "tie:DH DSQ:DNF place:Finish",
    ),
}


@pytest.mark.parametrize("respelt", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_events(name, respelt, tmp_path):
    options, expected, _, spellings = CASES[name]
    text = (FOLDER / name).read_text()
    if respelt:
        for old, new in (pair.split(":") for pair in spellings.split()):
            text, count = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", new.replace("\\", r"\\"), text)
            assert count, old
        if name.endswith(".csv"):
            header, rows = text.split("\n", 1)
            header = header if "matrix" in name else header.upper()
            text = f"{header}\n{rows}".replace(",", ";")
    (tmp_path / name).write_text(text)
    assert spelt(read_results(tmp_path / name, options, {}).history) == expected.strip()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("club_games.pgn", "is PGN, which is not read"),
        ("header_misreported.csv", "'played_on', 'white_handle', 'black_handle', 'how_it_ended'"),
        ("self_battle.csv", "row 3.*plays twice.*--skip-bad-rows"),
        ("undated_rows.csv", "row 3.*'NA' is no time.*--skip-bad-rows"),
    ],
)
def test_refusals(name, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.read_history(FOLDER / name)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("numeric_covariate.csv", "For one slope, use --covariate"),
        ("battles.json", "from 2031-02-27 23:06:40.500000"),
        ("self_battle.csv", "Skipped 1 row (from row 3)"),
        ("result_and_winner.csv", "Skipped 1 row (from row 5)"),
        ("undated_rows.csv", "Skipped 1 row (from row 3)"),
        ("rank_zero_unranked.csv", "--zero-rank"),
    ],
)
def test_what_is_said(name, words):
    assert words in said(read_results(FOLDER / name, CASES[name][0], {}))


@pytest.fixture
def run(capsys):
    def command(verb, name, *more):
        options = CASES[name][0].items()
        flags = [f"--{k.replace('_', '-')}{'' if v is True else f'={v}'}" for k, v in options]
        with pytest.raises(SystemExit) as stop:
            main([verb, str(FOLDER / name), *more, *flags, "--json"])
        printed = capsys.readouterr()
        assert stop.value.code == 0, printed.err
        return json.loads(printed.out), printed.err

    return command


@pytest.mark.long
@pytest.mark.parametrize("name", CASES)
def test_who_leads(name, run):
    board = run("rate", name)[0]["leaderboard"]
    mu = {row["competitor"]: row["mu"] for row in board}
    assert max(mu, key=mu.get) == CASES[name][2]
    # Two games leave these leaders so unsure that only their means are on top.
    if name not in ("battles.json", "nested_matches.json", "winner_flag.csv"):
        assert board[0]["competitor"] == CASES[name][2]
    alike = {
        "tied_field_wrong_leader.csv": ["Dot", "Eve", "Fay"],
        "shared_place.csv": ["Vic", "Wes"],
    }
    for key in alike.get(name, []):
        assert mu[key] == pytest.approx(mu[alike[name][0]], abs=1e-5)  # EP stops at 1e-6.


@pytest.mark.long
def test_a_home_advantage_that_no_result_informs_is_warned_of(run):
    assert (
        "home advantage" in run("predict", "all_neutral.csv", "Elm", "Fir")[1].split("Warning")[1]
    )
