from pathlib import Path

import pytest

from ttt_pp.cli import main

HEADER = "date,home,away,home_score,away_score,neutral,pitch\n"
EARLY = """2024-01-06,Ada,Bo,2,0,no,wet
2024-01-13,Bo,Cy,1,1,no,dry
2024-01-20,Cy,Ada,0,1,yes,wet
2024-02-03,Ada,Cy,0,2,no,dry
"""
LATE = "2024-03-02,Bo,Ada,3,1,no,dry\n2024-03-09,Di,Bo,0,1,no,wet\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"early": EARLY, "late": LATE, "all": EARLY + LATE}.items():
        Path(f"{name}.csv").write_text(HEADER + rows)

    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return command
