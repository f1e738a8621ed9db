"""What spoils a fit without making it fail, each with its remedy."""

import dataclasses
from collections.abc import Callable

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices, owners_of
from ttt_pp.model.drift import Steps
from ttt_pp.model.dynamics import evaluate
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag, quoted

Check = Callable[[Record], str | None]
"""Returns a sentence or two if a record with events is likely to mislead."""

# The usual step between appearances is found from at most this many skills.
_SAMPLE = 2_000
# Unix time in seconds, from 1973 on.
_UNIX_SECONDS = 1e8
_DAY = 86_400.0
# In simulated leagues, chaining moves ratings by about half a sigma (rms) from these numbers of
# teams on, and by more in larger fields. A margin does so once teams × p_draw is large too.
_HARMED_BY_TIES = 7
_HARMED_BY_SCORES = 5
_HARMED_BY_MARGINS, _MARGINS = 5, 1.3
# Own draw margins start around 1, so this margin_sigma puts 0 two sigmas away.
_WIDE_MARGINS = 0.5


def _usual_steps(record: Record) -> Steps | None:
    table, skills = record.table, record.table.layout.skills
    later = np.arange(1, len(skills.time), len(skills.time) // _SAMPLE + 1)
    who = skills.competitor[later]
    later = later[(who == skills.competitor[later - 1]) & ~record.settings.effect[who]]
    times = skills.time[later - 1], skills.time[later]
    counts = skills.competitor[later], skills.played[later], skills.played[later - 1]
    return (
        Steps(*times, *counts, table.keys, table.clock, record.settings.attributes)
        if len(later)
        else None
    )


def _change(record: Record, steps: Steps, elapsed: Floats | float) -> float:
    """Return the usual standard deviation that a skill gains in this time."""
    steps = dataclasses.replace(steps, end=steps.start + elapsed)
    noise = evaluate(record.model.drift, steps, np.ones(len(steps.end))).noise
    return float(np.sqrt(np.median(noise[:, 0, 0])))


def drift_for_the_unit(record: Record) -> str | None:
    """Whether the drift was meant for another unit of time."""
    if (steps := _usual_steps(record)) is None:
        return None
    table, unit = record.table, record.model.beta or record.model.sigma
    gap, first = float(np.median(steps.elapsed)), table.time.min()
    if not table.clock.is_calendar and first > _UNIX_SECONDS:
        form, day = ("unix-ms", 1000 * _DAY) if first > 1000 * _UNIX_SECONDS else ("unix", _DAY)
        # A drift that suits this unit changes a skill little in a day, and more in a month.
        daily, monthly = (_change(record, steps, days * day) for days in (1, 30))
        if daily < 0.1 * unit and monthly > 1.5 * daily:
            return None
        return (
            f"The times look like Unix time, in which the usual gap between two appearances is "
            f"{gap:,.0f}, but the drift {record.model.drift} is not scaled for it. To count in "
            f"days, pass --time-format {form} (time_format={form!r}), or give datetimes."
        )
    if (change := _change(record, steps, steps.elapsed)) <= 3 * unit:
        return None
    return (
        f"Over the usual gap between two appearances ({gap:,.6g}), a skill drifts by {change:.3g}, "
        f"against a beta of {record.model.beta:g}, so a result is forgotten by the next. Lower "
        f"{flag('gamma')} to about {0.1 * unit / gap**0.5:.1g}, or count time in a larger unit."
    )


def uneven_teams(record: Record) -> str | None:
    """Whether the prior mean acts as the worth of an extra member."""
    table = record.table
    if len(table.competitor) == len(table.result) and table.is_unweighted:
        return None
    sizes, starts = table.team_totals(~record.settings.effect), table.event_start[:-1]
    if (sizes == sizes[0]).all():
        return None
    uneven = ~np.isclose(np.maximum.reduceat(sizes, starts), np.minimum.reduceat(sizes, starts))
    if not uneven.any():
        return None
    return (
        f"Teams differ in size or total weight in {counted(int(uneven.sum()), 'event')}, first in "
        f"the {table.describe(int(uneven.argmax()))}. A team is the sum of its members, so the "
        f"prior mean ({record.model.mu:g}) says what an extra member is worth. Set {flag('mu')} to "
        "that, or give weights."
    )


def uninformed_effects(record: Record) -> str | None:
    """Whether an effect with the default prior is on no team, or always on all teams alike."""
    table, idle = record.table, record.settings.effect & np.isnan(record.settings.sigma)
    if not idle.any():
        return None
    # One event clears nearly every effect, and only the others' events need a look.
    starts, latest = table.team_start[table.event_start], np.zeros(len(idle), np.int32)
    latest[table.competitor] = np.arange(len(table.competitor), dtype=np.int32)
    idle &= ~_informed(record, np.unique(starts.searchsorted(latest[idle], "right") - 1))
    if idle.any():
        members = np.flatnonzero(idle[table.competitor])
        idle &= ~_informed(record, np.unique(starts.searchsorted(members, "right") - 1))
    if not idle.any():
        return None
    return (
        f"No result says anything of {counted(int(idle.sum()), 'effect')} "
        f"({quoted([table.keys[number] for number in np.flatnonzero(idle)[:5]], 4)}), which no "
        "team ever has more of than its opponents. A prediction with such an effect is blurred by "
        f"its whole prior. Leave it out, or narrow {flag('effect_sigma')}."
    )


def _informed(record: Record, events: Indices) -> Flags:
    """Return which competitors weigh more on one team of some event than on another."""
    table, count = record.table.select(events), len(record.table.keys)
    team = owners_of(table.team_start)
    event = owners_of(table.event_start)[team].astype(np.int64)
    pairs, first, pair, members = np.unique(
        event * count + table.competitor, return_index=True, return_inverse=True, return_counts=True
    )
    usual = np.where(members == np.diff(table.event_start)[pairs // count], table.weight[first], 0)
    return np.bincount(table.competitor, table.weight != usual[pair], count) > 0


def tied_or_scored_fields(table: EventTable) -> Flags:
    """Return whether each event has three or more teams, and either a tie or scores."""
    if not table.is_field.any():
        return table.is_field
    gaps = table.layout.gaps
    return table.is_field & (table.scored | np.logical_or.reduceat(gaps.tied, gaps.start[:-1]))


def harm_of_chaining(record: Record) -> str | None:
    """Say which fields are too large to be chained, if any are, without a remedy."""
    table, model = record.table, record.model
    if model.fields != "chained" or not table.is_field.any():
        return None
    teams = np.diff(table.event_start) * (table.importance > 0)
    has_margins = ~table.scored & (teams * model.p_draw >= _MARGINS)
    faults = {
        "ties": ~table.scored & tied_or_scored_fields(table) & (teams >= _HARMED_BY_TIES),
        "scores": table.scored & (teams >= _HARMED_BY_SCORES),
        f"draw margins (p_draw is {model.p_draw:.2g})": has_margins & (teams >= _HARMED_BY_MARGINS),
    }
    harmed = np.any(list(faults.values()), axis=0)
    if not harmed.any():
        return None
    return (
        f"Chained fields distort the ratings, because of "
        f"{' and '.join(name for name, found in faults.items() if found.any())} in "
        f"{counted(int(harmed.sum()), 'event')} of up to {teams[harmed].max():,} teams."
    )


def chained_fields(record: Record) -> str | None:
    """Whether chained fields are large enough for their ties, scores or margins to do harm."""
    harm = harm_of_chaining(record)
    return harm and f"{harm} Use --fields exact (fields='exact')."


def wide_margins(record: Record) -> str | None:
    """Whether two competitors' own draw margins may well have a negative sum."""
    sigma = record.model.margin_sigma
    if sigma is None or sigma <= _WIDE_MARGINS:
        return None
    return (
        f"margin_sigma is {sigma:g}, but a competitor's draw margin is a multiple of the usual one "
        "and starts around 1. So wide a prior gives many negative margins, which a fit rules out "
        f"and predictions do not. Keep it at {_WIDE_MARGINS} or less."
    )


MODEL_CHECKS: tuple[Check, ...] = (
    wide_margins,
    drift_for_the_unit,
    uneven_teams,
    uninformed_effects,
    chained_fields,
)
