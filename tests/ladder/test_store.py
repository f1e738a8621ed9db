"""The file: its schema's version, and what happens to files that are not a ladder's."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path

import pytest

from ttt_pp.ladder import Ladder, LadderFileError, Refused, members, store

FIXTURES = Path(__file__).parent / "fixtures"


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def schema_of(path):
    with closing(sqlite3.connect(path)) as db:
        return set(db.execute("SELECT name, sql FROM sqlite_master"))


@pytest.fixture
def stored(tmp_path):
    run_sql(tmp_path / "stored.db", (FIXTURES / "schema_1.sql").read_text(encoding="utf-8"))
    return tmp_path / "stored.db"


def test_a_file_of_schema_1_is_read_exported_and_carried_on(stored, clock):
    with Ladder(stored, clock=clock) as ladder:
        season = ladder.season("go")
        assert season.to_dict() == json.loads((FIXTURES / "export_1.json").read_bytes())
        assert [row.model for row in ladder.season("go", "winter").podium()] == ["ada"]
        with members.visit(stored, "go", token="fixture") as scope:
            assert scope.row()["slug"] == "winter"
        assert season.count() == [3]


def test_the_schema_does_not_change_without_its_version(stored, tmp_path):
    Ladder(tmp_path / "new.db", create=True).close()
    assert (store.SCHEMA_VERSION, schema_of(tmp_path / "new.db")) == (1, schema_of(stored))


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "schema 2 .* upgrade ttt-pp"),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), "not a ttt-pp ladder"),
        (lambda path: path.write_text("winner,loser\n" * 20), "not a database"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "malformed"),
    ],
)
def test_other_files_are_refused_and_left_alone(stored, spoil, words, create):
    spoil(stored)
    before = stored.read_bytes()
    with pytest.raises(LadderFileError, match=words):
        Ladder(stored, create=create)
    assert stored.read_bytes() == before


def test_a_mistyped_path_creates_nothing(tmp_path):
    with pytest.raises(LadderFileError, match="no ladder"):
        Ladder(tmp_path / "typo.db")
    with pytest.raises(LadderFileError, match="folder"):
        Ladder(tmp_path / "missing" / "new.db", create=True)
    assert not list(tmp_path.iterdir())


def test_a_closed_ladder_is_one_file_of_any_name(tmp_path):
    path = tmp_path / "año #1?mode=ro%20.db"
    with Ladder(path, create=True) as ladder:
        ladder.create_game("go")
    with Ladder(path, read_only=True) as ladder:
        assert ladder.games() == ["go"]
        with pytest.raises(Refused, match="read-only"):
            ladder.create_game("chess")
    assert list(tmp_path.iterdir()) == [path]


def test_a_writer_holds_up_other_writers_and_no_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT_SECONDS", 0.0)
    with Ladder(tmp_path / "a.db", create=True) as first, Ladder(tmp_path / "a.db") as second:
        with first._store.transaction(write=True):
            assert second.games() == []
            with pytest.raises(LadderFileError, match="locked"):
                second.create_game("go")
        second.create_game("go")
        assert first.games() == ["go"]


@pytest.mark.parametrize("name", [":memory:", "shared.db"])
def test_threads_share_a_ladder_and_lose_nothing(name, tmp_path, monkeypatch):
    def play():
        claimed = []
        while match := season.start_next():
            claimed.append(season.record(match.id, [1, 2]).id)
            season.count()
            # A reader sees both seats of a match rated, or neither.
            assert len({row.season_matches for row in ladder.season("go").standings()}) == 1
        return claimed

    monkeypatch.chdir(tmp_path)
    with Ladder(name, create=True) as ladder, ThreadPoolExecutor(4) as pool:
        ladder.create_game("go")
        season = ladder.create_season("go", "s")
        for model in "ab":
            season.submit(model, owner="ann", baseline=True)
        made = [season.add_match([1, 2]).id for _ in range(100)]
        shares = [pool.submit(play) for _ in range(4)]
        assert sorted(match for share in shares for match in share.result()) == made
        assert [row.season_matches for row in season.standings()] == [100, 100]


def test_closing_waits_for_another_threads_operation_and_refuses_later_ones(tmp_path):
    def clock():  # is read inside the operation
        closing.append(pool.submit(ladder.close))
        assert not wait(closing, timeout=0.05).done
        return 0.0

    closing = []
    with ThreadPoolExecutor(1) as pool:
        ladder = Ladder(tmp_path / "a.db", create=True, clock=clock)
        ladder.create_game("go")
        season = ladder.create_season("go", "s")
        closing[0].result()
    with pytest.raises(Refused, match="closed: open it again"):
        season.standings()
    with Ladder(tmp_path / "a.db") as again:
        assert again.season("go").status().season == "s"
