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
from ttt_pp.tables.sheet import Sheet

_MARK = "covariate"
"""The attribute in which a covariate keeps the text that asked for it."""


def covariates_of(record: Record) -> dict[Hashable, str]:
    """Return the key of each covariate that was read from a table, and its option's text."""
    marked = record.settings.attributes.values.get(_MARK, {})
    index, effect = record.table.index, record.settings.effect
    return {key: text for key, text in marked.items() if key in index and effect[index[key]]}


def with_covariates(table: EventTable, sheet: Sheet, teams: Indices) -> tuple[EventTable, Changes]:
    """Seat each covariate, and return its settings. ``teams`` has the teams of each row."""
    changes: Changes = {}
    for text, columns in sheet.named("covariate").items():
        name = text.partition(":")[0] if len(columns) > 1 else text
        if name in map(str, table.keys):
            raise InvalidParameter(
                f"{sheet.source}: the covariate {name!r} is named like a competitor or another "
                "effect. Rename its column."
            )
        remedy = f"Mend or empty it. For categories, use {flag('effect')}."
        values = np.zeros(teams.shape)
        for side, column in enumerate(columns):
            values[:, side] = cells.numbers(column, sheet.decimal, remedy)
        weights = _differences(table, np.bincount(teams.ravel(), values.ravel()).astype(float))
        if empty := int(np.isnan(weights[table.event_start[:-1]]).sum()):
            sheet.log.notes.append(
                f"{name!r} is left out of {counted(empty, 'event')} that lack it."
            )
        lone = len(columns) < teams.shape[1]
        if lone and sheet.roles.layout == "winners" and not (weights < 0).any():
            sheet.log.warnings.append(
                f"The covariate {name!r} goes to the winner and is never negative, so it gives "
                f"the result away. Give the columns winner_{name} and loser_{name}."
            )
        elif lone:
            sheet.log.notes.append(f"The covariate {name!r} goes to the first side.")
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
        statistic=np.array(np.nan),  # Files hold none.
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
    for name, columns in sheet.named("effect").items():
        values = cells.distinct_numbers(columns[0], ".")[~columns[0].absent]
        measured = (values < 0).any() or (values % 1).any()
        many = len(values) > (2 if measured else min(12, max(4, len(sheet.rows) // 2)))
        if many and np.isfinite(values).all() and not name.casefold().endswith("id"):
            warnings.append(
                f"{name!r} holds {len(values):,} different numbers, and each gets an effect of its "
                f"own. For one slope, use {flag('covariate')} in place of {flag('effect')}."
            )
    return warnings
