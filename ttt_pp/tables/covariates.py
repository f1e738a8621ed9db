"""Covariates: effects whose weights are numbers from a column, and whose skills are slopes.

Only differences within an event matter, so only those are kept. Factorized EP would take one slope
on two teams, with nearly equal weights, for two sources of doubt that do not cancel.
"""

import dataclasses
from collections.abc import Hashable

import numpy as np

from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.record import Record
from ttt_pp.model.settings import ATTRIBUTE, Changes
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted, flag
from ttt_pp.tables import cells
from ttt_pp.tables.options import Log
from ttt_pp.tables.sheet import Sheet

_MARK = "covariate"
"""The attribute in which a covariate keeps the text that asked for it."""


def covariates_of(record: Record) -> dict[Hashable, str]:
    """Return the key of each covariate that was read from a table, and its option's text."""
    marked = record.settings.attributes.values.get(_MARK, {})
    index, effect = record.table.index, record.settings.effect
    return {key: text for key, text in marked.items() if key in index and effect[index[key]]}


def with_covariates(
    table: EventTable, sheet: Sheet, teams: Indices, log: Log
) -> tuple[EventTable, Changes]:
    """Seat each covariate, and return its settings. ``teams`` has the teams of each row."""
    changes: Changes = {}
    for text, places in sheet.roles.covariates.items():
        name = text.partition(":")[0] if len(places) > 1 else text
        if name in map(str, table.keys):
            raise InvalidParameter(
                f"{sheet.source}: the covariate {name!r} is named like a competitor or another "
                "effect. Rename its column."
            )
        remedy = f"Mend or empty it. For categories, use {flag('effect')}."
        values = np.zeros(teams.shape)
        for side, place in enumerate(places):
            values[:, side] = cells.numbers(sheet.columns[place], sheet.decimal, remedy)
        weights = _differences(table, np.bincount(teams.ravel(), values.ravel()))
        if empty := int(np.isnan(weights[table.event_start[:-1]]).sum()):
            log.notes.append(f"{name!r} is left out of {counted(empty, 'event')} that lack it.")
        lone = len(places) < teams.shape[1]
        if lone and sheet.roles.layout == "winners" and not (weights < 0).any():
            log.warnings.append(
                f"The covariate {name!r} goes to the winner and is never negative, so it gives "
                f"the result away. Give the columns winner_{name} and loser_{name}."
            )
        elif lone:
            log.notes.append(f"The covariate {name!r} goes to the first side.")
        table = _seated(table, name, np.nan_to_num(weights))
        changes[name] = {"effect": True, ATTRIBUTE + _MARK: text}
    return table, changes


def _differences(table: EventTable, values: Floats) -> Floats:
    """Return each team's value less the second's of two, or the mean of more. NaN if one lacks."""
    first, sizes = table.event_start[:-1], np.diff(table.event_start)
    mean = np.add.reduceat(values, first) / sizes if len(first) else values
    base = np.where((sizes == 2) & ~np.isnan(mean), values[first + 1], mean)
    return values - base[owners_of(table.event_start)]


def _seated(table: EventTable, key: str, weights: Floats) -> EventTable:
    seated = weights != 0
    ends = table.team_start[1:][seated]
    return dataclasses.replace(
        table,
        keys=(*table.keys, key),
        team_start=starts_of(np.diff(table.team_start) + seated),
        competitor=np.insert(table.competitor, ends, len(table.keys)),
        weight=np.insert(table.weight, ends, weights[seated]),
    )


def with_scaled_priors(record: Record) -> Record:
    """Give each new slope the prior under which its usual value is worth one effect."""
    table, changes = record.table, {}
    for key in covariates_of(record):
        weights = table.weight[table.competitor == table.index[key]]
        if len(weights) and np.isnan(record.settings.sigma[table.index[key]]):
            usual = np.hypot.reduce(weights, initial=0.0) / len(weights) ** 0.5
            changes[key] = {"prior": Gaussian(0, record.model.values()["effect_sigma"] / usual)}
    return dataclasses.replace(record, settings=record.settings.updated(table.index, changes))


def numeric_effects(sheet: Sheet) -> list[str]:
    """Return a warning for each column of effects that looks like a measure."""
    warnings = []
    for name, places in sheet.roles.effects.items():
        texts = sheet.columns[places[0]].values.cast("string")
        values = cells.parse_numbers(texts.filter(~cells.is_missing(texts)), ".")
        measured = (values < 0).any() or (values % 1).any()
        many = len(values) > (2 if measured else min(12, max(4, len(sheet.rows) // 2)))
        if many and np.isfinite(values).all() and not name.casefold().endswith("id"):
            warnings.append(
                f"{name!r} holds {len(values):,} different numbers, and each gets an effect of its "
                f"own. For one slope, use {flag('covariate')} in place of {flag('effect')}."
            )
    return warnings
