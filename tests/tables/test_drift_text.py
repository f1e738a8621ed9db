import sys

import pytest

import ttt_pp as ttt
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.tables.drift_text import format_drift, parse_drift


@pytest.mark.parametrize(
    ("text", "drift"),
    [
        ("SqrtDrift(0.1)", ttt.SqrtDrift(0.1)),
        ("constant(gamma=1e+1) + experience", ttt.ConstantDrift(10) + ttt.ExperienceDrift()),
        ("jump(times=[2024-07-01], jump=1)", ttt.JumpDrift(("2024-07-01",), 1)),
        *((name, kind()) for name, kind in BUILT_IN.items() if name != "jump"),
    ],
)
def test_drifts_are_read_and_written(text, drift):
    assert parse_drift(text) == drift == parse_drift(format_drift(drift))


def test_a_drift_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "my_own_drifts.py").write_text(
        "import ttt_pp\nclass Mine(ttt_pp.ConstantDrift):\n    pass\n"
    )
    monkeypatch.chdir(tmp_path)
    before = list(sys.path)
    assert format_drift(parse_drift("my_own_drifts:Mine(0.5)")) == "my_own_drifts:Mine(gamma=0.5)"
    assert sys.path == before


@pytest.mark.parametrize(
    "text",
    ["", "walk", "sqrt+", "sqrt(", "sqrt(g=1)", "sqrt(-1)", "sqrt(abs(1))", "math:pi", "absent:X"],
)
def test_bad_drifts_are_refused(text):
    with pytest.raises(ttt.InvalidParameter):
        parse_drift(text)
