"""Names that the terminal's encoding lacks are spelled out."""

import io
import sys
from pathlib import Path

import pytest

ESCAPED = r"\u5f20\u4f1f"
STUDY = """
kind = "comparison"
models = [{ name = "张伟", sigma = 1 }, { name = "other" }]
histories = [{ file = "games.csv" }]
"""


@pytest.fixture
def narrow(run, monkeypatch):
    """Run a command with both streams in Windows-1252, and return all that it printed."""
    games = "t,winner,loser,cup\n1,张伟,Zoë,杯\n2,Zoë,张伟,杯\n3,张伟,Zoë,杯\n"
    Path("games.csv").write_text(games, "utf-8")

    def command(line, status=0):
        printed = io.BytesIO()
        streams = [io.TextIOWrapper(printed, "cp1252", write_through=True) for _ in range(2)]
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", streams[0])
            patch.setattr(sys, "stderr", streams[1])
            run(line, status)
        return printed.getvalue().decode("cp1252")

    return command


def test_columns_are_aligned_after_escaping(narrow):
    table = narrow("rate games.csv").splitlines()[-4:]
    assert ESCAPED in table[2] and "Zoë" in table[3]
    assert len(set(map(len, table))) == 1


def test_flags_and_errors_are_escaped(narrow):
    assert r"cup=\u676f" in narrow("backtest games.csv --no-tune --where cup=杯")
    assert ESCAPED in narrow("predict games.csv 张伟 张伟", status=2)


def test_a_ladder(narrow):
    place = "--db ladder.db --game go"
    narrow(f"ladder create-game {place}")
    narrow(f"ladder create-season {place} --season s")
    assert ESCAPED in narrow(f"ladder submit 张伟 --owner 张伟 {place} --season s")


def test_a_study(narrow):
    Path("study.toml").write_text(STUDY, "utf-8")
    assert ESCAPED in narrow("study run study.toml --out results --workers 1")
