"""The teams and ranks that ``ttt-pp predict`` is given: typed, in a file, or chosen by date."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from ttt_pp.cli.fitting import key_named
from ttt_pp.history import History
from ttt_pp.model.arrays import owners_of
from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter, UnknownKey
from ttt_pp.model.internal import inside
from ttt_pp.model.words import counted
from ttt_pp.tables.columns import text_of
from ttt_pp.tables.slices import time_of

Teams = list[list[Hashable]]


def lines_of(path: Path) -> list[str]:
    """Return the lines of a text file that are not blank."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidParameter(f"{path} is not UTF-8 text. Save it as that.") from None
    if not text.strip():
        raise InvalidParameter(f"{path} is empty. It needs a team on each line.")
    return [line for line in text.splitlines() if line.strip()]


def named(history: History, names: list[str], newcomers: bool) -> Teams:
    """Return the keys of typed teams, whose members are joined by ``+``."""
    alike = defaultdict(list)
    for key in history.competitors:
        alike[str(key).casefold()].append(key)

    def find(name: str) -> list[Hashable]:
        name = text_of(name.strip())
        keys: list[Hashable] = [name] if name in history else alike.get(name.casefold(), [])
        return keys if len(keys) == 1 else []

    def member(name: str) -> Hashable:
        if found := find(name) or (newcomers and name.strip() and [name.strip()]):
            return found[0]
        try:
            return key_named(history, name)
        except UnknownKey as error:
            raise UnknownKey(f"{error} For a newcomer, pass --newcomers.") from None

    return [find(team) or list(map(member, team.split("+"))) for team in names]


def with_active(history: History, teams: Teams, since: str, until: Time | None) -> Teams:
    """Return the teams, and then each other competitor who has played between two times."""
    record = inside(history).record
    table, clock = record.table, record.table.clock
    last = math.inf if until is None else clock.position(until)
    recent = (table.time >= clock.position(time_of(since, clock))) & (table.time <= last)
    who = np.unique(
        table.competitor[recent[owners_of(table.event_start)][owners_of(table.team_start)]]
    )
    taken = {key for team in teams for key in team}
    keys = (table.keys[number] for number in who[~record.settings.effect[who]])
    field = teams + [[key] for key in keys if key not in taken]
    if len(field) < 2:
        raise InvalidParameter(
            f"--active-since {since} leaves {counted(len(field), 'team')}, but a field has two or "
            "more. Give an earlier time."
        )
    return field


def ranks_of(text: str, teams: int) -> list[float]:
    """Return a rank for each team. Those past the typed ranks share the one after them all."""
    try:
        ranks = [float(part) for part in text.split(",")]
    except ValueError:
        ranks = [math.nan]
    if not all(map(math.isfinite, ranks)):
        raise InvalidParameter(f"--ranks is {text!r}, but must be numbers and commas, as 1,2,2.")
    if len(ranks) > teams:
        raise InvalidParameter(
            f"--ranks has {len(ranks)} ranks for {teams} teams. Give one for each team at most."
        )
    return ranks + [math.nextafter(max(ranks), math.inf)] * (teams - len(ranks))
