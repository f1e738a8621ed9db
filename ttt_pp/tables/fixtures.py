"""Line-ups to predict: from a file, or one match-up."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter, UnknownKey
from ttt_pp.model.events import Member
from ttt_pp.model.record import Record
from ttt_pp.model.words import flag, quoted
from ttt_pp.tables.batches import read_batch
from ttt_pp.tables.covariates import covariates_of
from ttt_pp.tables.options import Log, Options, stakes_of, suggestion
from ttt_pp.tables.reader import options_of
from ttt_pp.tables.roles import squeezed
from ttt_pp.tables.seats import HOME, effect_key, effect_options
from ttt_pp.tables.sources import name_of


@dataclass(frozen=True)
class Fixture:
    """Teams, with their effects, and when they meet. ``row`` is its place in a file."""

    teams: list[list[Member]]
    time: Time | None = None
    row: int | None = None
    noise: float = 1.0

    @property
    def names(self) -> list[str]:
        """Each team's players, as text."""
        return [" + ".join(str(m.key) for m in team if not m.effect) for team in self.teams]


def read_fixtures(
    source: Any, given: Mapping[str, Any], record: Record, log: Log, *, unplayed: bool = False
) -> list[Fixture]:
    """Read each row's line-up, with the kinds of effect that ``record`` has.

    Importance is ignored. So are results, unless only the ``unplayed`` rows are wanted.
    """
    given = {name: value for name, value in given.items() if not name.startswith("importance")}
    options = Options.of({**options_of(record), **given})
    batch = read_batch(source, options, log, like=record, rows="unplayed" if unplayed else "all")
    if "noise" in stakes_of(record.table) and "noise" not in options.columns:
        log.warnings.append(
            "The noise of the results varies, but that of the fixtures is 1. Give theirs with "
            f"{flag('noise')}."
        )
    table, dated = batch.table, ~np.isnan(batch.table.time)
    if dated.any() and table.clock.is_calendar != record.table.clock.is_calendar:
        raise InvalidParameter(
            f"{name_of(source)} has {table.clock} for times, but the results have "
            f"{record.table.clock}. Use the same kind, or ignore them with --time-column ''."
        )
    times = iter(table.clock.decode(table.time[dated]))
    members = [
        Member(table.keys[who], weight=weight, effect=table.keys[who] in batch.changes or None)
        for who, weight in zip(table.competitor.tolist(), table.weight.tolist(), strict=True)
    ]
    teams = [members[a:b] for a, b in zip(table.team_start, table.team_start[1:], strict=False)]
    spans = zip(table.event_start, table.event_start[1:], dated, batch.rows.tolist(), strict=False)
    return [
        Fixture(teams[a:b], next(times) if known else None, row, noise)
        for (a, b, known, row), noise in zip(spans, table.noise.tolist(), strict=True)
    ]


def match_up(
    record: Record,
    players: Sequence[Sequence[Hashable]],
    *,
    time: Time | None,
    neutral: bool,
    conditions: Sequence[str],
) -> Fixture:
    """Seat players, with home advantage for the first team, and their own effects.

    Each condition is ``column=value``, for a column of competitors' effects or a covariate.
    """
    kinds = effect_options(record)
    teams = [[Member(key) for key in team] for team in players]
    if kinds["home_advantage"] and not neutral:
        teams[0].append(Member(HOME, effect=True))
    slopes = {
        squeezed(str(record.table.keys[k])): k for k in np.flatnonzero(record.settings.effect)
    }
    for text in conditions:
        if (number := slopes.get(squeezed(text.partition("=")[0]))) is not None:
            for team, weight in zip(teams, _weights(text, len(teams)), strict=False):
                team.append(Member(record.table.keys[number], weight=weight, effect=True))
            continue
        column, value = _condition(record, text, kinds["competitor_effect"])
        for team, keys in zip(teams, players, strict=True):
            team += [Member(effect_key(column, value, key), effect=True) for key in keys]
    return Fixture(teams, time)


def _weights(text: str, teams: int) -> list[float]:
    try:
        weights = [float(part) for part in text.partition("=")[2].split(",")]
    except ValueError:
        weights = []
    if len(weights) not in (1, teams) or not np.isfinite(weights).all():
        raise InvalidParameter(
            f"--given is {text!r}, but a covariate takes one number, for the first team, or one "
            f"for each of the {teams} teams, with commas between."
        )
    return weights


def _condition(record: Record, text: str, columns: list[str]) -> tuple[str, str]:
    name, _, value = text.partition("=")
    column = next((c for c in columns if squeezed(c) == squeezed(name)), None)
    if column is None:
        raise InvalidParameter(
            f"--given is {text!r}, but must be COLUMN=VALUE for a column of --competitor-effect "
            f"or --covariate. The fit has {quoted([*columns, *covariates_of(record)]) or 'none'}."
        )
    parts = (str(key).partition(effect_key(column, "", "")) for key in record.table.keys)
    values = sorted({after for _, found, after in parts if found})
    alike = [known for known in values if known.casefold() == value.strip().casefold()]
    if not alike:
        raise InvalidParameter(f"--given is {text!r}, but {column} is one of {quoted(values)}.")
    return column, value if value in alike else alike[0]


def strangers(
    record: Record, fixtures: Sequence[Fixture], *, newcomers: bool
) -> dict[Hashable, Member]:
    """Return the members that a record lacks. Players among them are refused unless allowed."""
    found: dict[Hashable, Member] = {}
    for fixture in fixtures:
        for member in (m for team in fixture.teams for m in team):
            if member.key in record.table.index:
                continue
            if not (member.effect or newcomers):
                hint = suggestion(str(member.key), map(str, record.table.keys))
                raise UnknownKey(
                    f"Row {fixture.row} of the fixtures has {member.key!r}, who has no results."
                    f"{hint} To answer for newcomers from the prior, pass --newcomers."
                )
            found[member.key] = member
    return found
