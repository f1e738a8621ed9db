"""Who the errors are of: the kinds of skill on which approximations tend to fail."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ttt_pp.gaussian.pools import pools_of
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.record import Record

_FEW_EVENTS, _SMALL_POOL = 5, 0.05
KINDS = {
    "effect": "effects",
    "isolated": "the isolated",
    "unbeaten": "the unbeaten",
    "winless": "the winless",
    "newcomer": "newcomers",
    "established": "the established",
}
"""Each kind, and its plural. A skill is of the first that fits."""


def kinds_of(record: Record) -> pd.Categorical:
    """Return the kind of each skill.

    The isolated are in a pool under a twentieth the size of the largest. The unbeaten came first in
    all their events, and the winless last. A newcomer has played fewer than five before that time.
    """
    table, effect = record.table, record.settings.effect
    skills, (_, better, worse, _) = table.layout.skills, table.layout.gaps
    event, team = owners_of(table.event_start), owners_of(table.team_start)
    first = table.layout.gaps.start
    always = []
    for end in (better[first[:-1]], worse[first[1:] - 1]):
        is_level = table.result == table.result[end][event]
        is_alone = is_level & (np.bincount(event, is_level) == 1)[event]
        always.append(np.bincount(table.competitor, ~is_alone[team], len(effect)) == 0)
    pool = pools_of(table, effect)
    size = np.bincount(pool)[pool]
    own = [each[skills.competitor] for each in (effect, size < _SMALL_POOL * size.max(), *always)]
    code = np.select([*own, skills.played < _FEW_EVENTS], range(len(KINDS) - 1), len(KINDS) - 1)
    return pd.Categorical.from_codes(code, list(KINDS))


def case_of(row: pd.Series) -> str:
    """Name a row of a check's skills or differences. The evidence has no name."""
    if "other" in row:
        return f"{row['competitor']} less {row['other']}"
    return f"{row['competitor']} at {row['time']} ({row['kind']})" if "kind" in row else ""


def net_rms(errors: Floats, standard_errors: Floats) -> float:
    """Return the root mean square of errors, less what their Monte Carlo noise adds."""
    return float(np.sqrt(np.maximum(np.mean(errors**2 - standard_errors**2), 0)))


def by_kind(skills: pd.DataFrame) -> pd.DataFrame:
    """Return the errors of each method against each reference, for each kind of skill."""
    labels, rows = ["method", "reference", "kind"], []
    for values, group in skills.groupby(labels, sort=False, observed=True):
        row = dict(zip(labels, values, strict=True)) | {"skills": len(group)}
        for column, ideal in (("mean_error", 0), ("sigma_ratio", 1)):
            errors = group[column] - ideal
            row[f"{column}_rms"] = net_rms(errors, group[f"{column}_se"])
            row[f"{column}_worst"] = group[column].iloc[errors.abs().fillna(0).argmax()]
        rows.append(row)
    return pd.DataFrame(rows)
