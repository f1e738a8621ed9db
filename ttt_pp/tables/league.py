"""Made-up fixtures: competitors who meet at random."""

import datetime as dt

import numpy as np

from ttt_pp.model.arrays import Indices, starts_of
from ttt_pp.model.clock import read_time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import MAX_TEAMS
from ttt_pp.model.parameters import Model
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted
from ttt_pp.tables.columns import MAX_ROWS
from ttt_pp.tables.seats import HOME

MAX_COMPETITORS = 10_000_000
MAX_DAYS = 1_000_000
_FIRST_DAY = dt.date(2020, 1, 1)


def make_league(
    model: Model,
    rng: np.random.Generator,
    *,
    competitors: int = 20,
    events: int = 500,
    teams: int = 2,
    team_size: int = 1,
    days: int = 365,
    outcome: str = "ranks",
    total: int | None = None,
    home_advantage: bool = False,
) -> Record:
    """Return events spread evenly over the days, whose results are still to be drawn.

    ``total`` is the number of points in each game, for a likelihood that takes it as given.
    """
    if teams > 2 and outcome == "both":
        raise InvalidParameter(
            f"An event has {teams:,} teams, but only two can have both ranks and scores. Set "
            "--outcome to ranks or scores."
        )
    seats = teams * team_size
    if seats > competitors:
        raise InvalidParameter(
            f"An event seats {seats:,}, but the league has {counted(competitors, 'competitor')}. "
            "Add competitors."
        )
    sizes = (
        ("seats in all", events * seats, MAX_ROWS),
        ("teams in an event", teams, MAX_TEAMS),
        ("competitors", competitors, MAX_COMPETITORS),
        ("days", days, MAX_DAYS),
    )
    for name, size, limit in sizes:
        if size > limit:
            raise InvalidParameter(f"The league has {size:,} {name}. Keep it to {limit:,}.")
    width = len(str(competitors))
    keys = [f"player {number + 1:0{width}}" for number in range(competitors)]
    members, team_sizes = _line_ups(rng, competitors, events, seats), [team_size] * teams
    changes: Changes = {}
    if home_advantage:
        members = np.insert(members, team_size, competitors, axis=1)
        team_sizes[0] += 1
        keys.append(HOME)
        changes[HOME] = {"effect": True}
    clock, first = read_time(_FIRST_DAY)
    places = np.tile(np.arange(teams, dtype=float), events)
    table = EventTable(
        keys=tuple(keys),
        clock=clock,
        time=(np.arange(events) * days // events).astype(np.float64) + first,
        scored=np.array(outcome != "ranks"),
        event_start=np.arange(0, events * teams + 1, teams, dtype=np.int32),
        result=places * (total or 1),
        rank=places if outcome == "both" else np.array(np.nan),
        team_start=starts_of(np.tile(team_sizes, events)),
        competitor=members.ravel(),
    )
    return Record.of(table, model, changes).checked()


def _line_ups(rng: np.random.Generator, competitors: int, events: int, seats: int) -> Indices:
    """Draw distinct competitors for each event, shape ``(events, seats)``."""
    if seats * (seats - 1) > 2 * competitors:
        return np.array([rng.choice(competitors, seats, replace=False) for _ in range(events)])
    # Repeats are rare enough here to draw those events again.
    members = np.empty((events, seats), np.int32)
    pending = np.arange(events)
    while len(pending):
        members[pending] = drawn = rng.integers(competitors, size=(len(pending), seats))
        pending = pending[(np.diff(np.sort(drawn, axis=1), axis=1) == 0).any(axis=1)]
    return members
