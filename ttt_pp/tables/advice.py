"""Warnings of what spoils a fit without making it fail, each with its remedy."""

import re
import unicodedata
from collections import defaultdict

import numpy as np

from ttt_pp.model.arrays import owners_of
from ttt_pp.model.drift import Steps
from ttt_pp.model.dynamics import evaluate
from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, quoted

# The middle of the gaps between appearances is found from at most this many skills.
_SAMPLE = 100_000
# Unix time in seconds, from 1973 on.
_UNIX_SECONDS = 1e8
_PLACEHOLDERS = ("bye", "(bye)", "draw", "tie", "tbd", "tba", "walkover", "w/o", "n/a", "-", "?")


def advice(record: Record) -> list[str]:
    """Return a sentence or two for each thing that is likely to mislead."""
    if not len(record.table):
        return []
    checks = (_drift_for_the_unit, _pools, _near_names, _placeholders, _joined, _uneven_teams)
    return [text for check in checks if (text := check(record))]


def _drift_for_the_unit(record: Record) -> str | None:
    table, model = record.table, record.model
    skills = table.layout.skills
    later = np.arange(1, len(skills.time), len(skills.time) // _SAMPLE + 1)
    who = skills.competitor[later]
    later = later[(who == skills.competitor[later - 1]) & ~record.settings.effect[who]]
    if not len(later):
        return None
    steps = Steps(
        start=skills.time[later - 1],
        end=skills.time[later],
        competitor=skills.competitor[later],
        played=skills.played[later],
        played_at_start=skills.played[later - 1],
        keys=table.keys,
        clock=table.clock,
    )
    noise = evaluate(model.drift, steps, np.ones(len(later))).noise[:, 0, 0]
    drift, gap = float(np.sqrt(np.median(noise))), float(np.median(steps.elapsed))
    unix = not table.clock.is_calendar and table.time.min() > _UNIX_SECONDS
    if drift <= (model.beta or model.sigma) * (1 if unix else 3):
        return None
    remedy = f"Lower --gamma (to about {0.1 / gap**0.5:.1g}), or count time in a larger unit."
    if unix:
        form = "unix-ms" if table.time.min() > 1000 * _UNIX_SECONDS else "unix"
        remedy = f"The times look like Unix time: pass --time-format {form} to count in days."
    return (
        f"Over the usual gap between two appearances ({gap:,.6g}), a skill drifts by {drift:.3g}, "
        f"against a beta of {model.beta:g}, so a result is forgotten by the next. {remedy}"
    )


def _pools(record: Record) -> str | None:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    table, count = record.table, len(record.table.keys)
    player = ~record.settings.effect[table.competitor]
    event = owners_of(table.team_start[table.event_start])[player]
    who = table.competitor[player]
    met = event[1:] == event[:-1]
    links = coo_array((np.ones(met.sum(), bool), (who[:-1][met], who[1:][met])), (count, count))
    pool = connected_components(links, directed=False)[1]
    played = np.flatnonzero(np.bincount(who, minlength=count))
    sizes = np.bincount(pool[played])
    if np.count_nonzero(sizes) < 2:
        return None
    outside = [table.keys[number] for number in played[pool[played] != sizes.argmax()]]
    return (
        f"The competitors form {np.count_nonzero(sizes):,} pools that never meet, and ratings "
        f"compare only within one. Outside the largest: {counted(len(outside), 'competitor')} "
        f"({quoted(outside[:5], 4)}). Add results that link them, or rate each pool alone."
    )


def _near_names(record: Record) -> str | None:
    spellings = defaultdict(list)
    for key, effect in zip(record.table.keys, record.settings.effect.tolist(), strict=True):
        if isinstance(key, str) and not (effect and " @ " in key):
            plain = unicodedata.normalize("NFKD", key).casefold().replace("’", "'")
            spellings[re.sub(r"[\s\u200b\u0300-\u036f]|\.(?!\d)", "", plain)].append(key)
    groups = [" and ".join(map(repr, keys)) for keys in spellings.values() if len(keys) > 1]
    if not groups:
        return None
    more = f", and {len(groups) - 3:,} more" if len(groups) > 3 else ""
    return (
        f"Names that differ only in case, spacing, accents, dots or apostrophe are rated apart: "
        f"{'; '.join(groups[:3])}{more}. If they are one competitor, spell them alike."
    )


def _players(record: Record) -> list[str]:
    keys = zip(record.table.keys, record.settings.effect.tolist(), strict=True)
    return [key for key, effect in keys if isinstance(key, str) and not effect]


def _placeholders(record: Record) -> str | None:
    names = [name for name in _players(record) if name.casefold() in _PLACEHOLDERS]
    if not names:
        return None
    return (
        f"Rated as competitors, though they look like placeholders: {quoted(names)}. If they are, "
        f"leave their rows out with --where 'COLUMN!={names[0]}'."
    )


def _joined(record: Record) -> str | None:
    names = _players(record)
    for separator in ("&", "+", " / ", " and "):
        teams = [name for name in names if separator in name]
        members = [part.strip() for name in teams for part in name.split(separator)]
        if 2 * len(teams) > len(names) and len(set(members)) < len(members):
            return (
                f"Names such as {teams[0]!r} are each rated as one competitor. If they are teams, "
                f"rate their members with --member-separator {separator!r}."
            )
    return None


def _uneven_teams(record: Record) -> str | None:
    table = record.table
    if len(table.competitor) == len(table.result) and (table.weight == 1).all():
        return None
    share = table.weight * ~record.settings.effect[table.competitor]
    sizes, starts = np.add.reduceat(share, table.team_start[:-1]), table.event_start[:-1]
    uneven = ~np.isclose(np.maximum.reduceat(sizes, starts), np.minimum.reduceat(sizes, starts))
    if not uneven.any():
        return None
    return (
        f"Teams differ in size or total weight in {counted(int(uneven.sum()), 'event')}, first in "
        f"the {table.describe(int(uneven.argmax()))}. A team is the sum of its members, "
        f"so the prior mean ({record.model.mu:g}) says what an extra member is worth. Set --mu to "
        "that, or give weights."
    )
