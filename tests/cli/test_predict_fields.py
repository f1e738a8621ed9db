"""``ttt-pp predict`` on fields, as a user runs it."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

import ttt_pp as ttt

NAMES = ["Ada", "Bo", "Cy", "Di", "Éva", "Fay", "Gus", "Hal"]


@pytest.fixture
def fit(run):
    history = ttt.History(fields="exact", sigma=2)
    for time, names in enumerate([["Old", *NAMES], NAMES, NAMES[::-1][:3]]):
        teams = [[names[0], ttt.Member("pole", effect=True)], *([name] for name in names[1:])]
        history.add_events([ttt.Event(time, teams, ttt.Outcome.ranking(range(len(names))))])
    found = history.converge()
    found.save("races.nc")
    return found


def test_a_field_by_date_has_its_places_and_a_partial_order(run, fit):
    line = "predict races.nc bo ada --active-since 1 --top 2 --top 5 --ranks 1,2"
    found, teams = json.loads(run(f"{line} --json").out), ["Bo", "Ada", *NAMES[2:]]
    expected = fit.predict_places(teams, top=[2, 5])
    pd.testing.assert_frame_equal(pd.DataFrame(found["forecasts"])[expected.columns], expected)
    chance = fit.predict_ranking(teams, [0, 1, *[2] * 6])
    assert found["ranking"] == pytest.approx(
        {"probability": chance, "log_probability": math.log(chance)}
    )
    printed = run(line).out.splitlines()
    assert printed[0].split() == ["team", "wins", "top_2", "top_5", "expected_rank"]
    assert f"probability {chance:.3g}" in printed[-1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_field_from_a_list(run, fit, encoding):
    Path("list.txt").write_bytes("éva\r\n\r\n Bo + Cy\r\nNew\r\n".encode(encoding))
    rows = json.loads(run("predict races.nc Ada --entrants list.txt --newcomers --json").out)
    frame = pd.DataFrame(rows["forecasts"])
    assert frame.team.tolist() == ["Ada", "Éva", "Bo + Cy", "New"]
    assert frame[["wins", "top_3", "expected_rank"]].sum().tolist() == pytest.approx([1, 3, 10])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--active-since 9", "leaves 0 teams"),
        ("--active-since 1 --fixtures all.csv", "not both"),
        ("--entrants absent.txt", "absent.txt"),
        ("--entrants empty.txt", "is empty"),
        ("--entrants races.nc", "not UTF-8"),
        ("Ada Bo Cy --ranks 1,x", "numbers and commas"),
        ("Ada Bo Cy --ranks 1,2,3,4", "4 ranks for 3 teams"),
        ("--fixtures all.csv --ranks 1,2", "one match-up"),
    ],
)
def test_a_bad_field_is_one_message(run, fit, line, message):
    Path("empty.txt").write_text("\n")
    assert message in run(f"predict races.nc {line}", status=2).err
