"""Games that are listed from both sides, as in a table of team, opponent and venue."""

import dataclasses
import difflib
from typing import Any

import numpy as np

from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, flag
from ttt_pp.tables.options import Log


def counted_once(record: Record, log: Log, *, told: bool, has_venues: bool) -> Record:
    """Drop the second of two events with one time and one result, whose sides are swapped.

    Unless it is ``told``, most games between sides that have rows of their own must be listed so.
    """
    import pandas as pd

    table = record.table
    if table.is_field.any():
        return record
    players = np.where(record.settings.effect[table.competitor], len(table.keys), table.competitor)
    first, second = np.minimum.reduceat(players, table.team_start[:-1]).reshape(-1, 2).T
    lead = table.result[::2] - table.result[1::2]
    games = pd.DataFrame({"time": table.time, "first": first, "second": second, "lead": lead})
    exact = _pairs(games)[0]
    twins = _twins(games[~exact], first, table.keys)
    name = np.arange(len(table.keys), dtype=np.int32)
    name[list(twins)] = list(twins.values())
    paired, repeated = _pairs(games.assign(second=name[second]))
    lone = ~paired & np.isin(name[second], first)
    alike = "; ".join(f"{table.keys[a]!r} and {table.keys[b]!r}" for a, b in [*twins.items()][:20])
    alike = alike and f" These names look like twins: {alike}."
    sure = lone.sum() * (1 if has_venues else 10) <= paired.sum() and (has_venues or exact.any())
    if not (told or sure) or not paired.any():
        if 5 * paired.sum() > len(games):
            log.warnings.append(
                f"{counted(int(repeated.sum()), 'game')} may be listed from both sides, but every "
                f"row counts.{alike} To count them once, set {flag('listed')} to 'twice'."
            )
        return record
    (log.notes if (told or has_venues) and not twins else log.warnings).append(
        f"{counted(int(repeated.sum()), 'game')} listed from both sides count once.{alike}"
        f"{' Each pair is rated as one.' * bool(twins)} To count every row as it stands, set "
        f"{flag('listed')} to 'once'."
    )
    if lone.any():
        log.warnings.append(
            f"In {counted(int(lone.sum()), 'game')}, first the {table.describe(int(lone.argmax()))}"
            ", no row of the opponent has the same time and result. Each row counts."
        )
    table = dataclasses.replace(table, competitor=name[table.competitor]).select(~repeated)
    record = dataclasses.replace(record, table=table)
    return record.without_unplayed() if twins else record


def _pairs(games: Any) -> tuple[Any, Any]:
    """Return which games have a mirror image, and which are the later of the two."""
    ours, theirs = games["first"], games["second"]
    turn = np.sign(theirs - ours)
    seen = games.assign(first=np.minimum(ours, theirs), second=np.maximum(ours, theirs))
    seen["lead"] = games["lead"] * turn + 0.0
    seen["count"] = seen.groupby([*games.columns, turn.rename("turn")], sort=False).cumcount()
    return seen.duplicated(keep=False).to_numpy(), seen.duplicated().to_numpy()


def _twins(lone: Any, listed: np.ndarray, keys: tuple[Any, ...]) -> dict[int, int]:
    """Map opponents that have no rows to the sides whose lone rows mirror theirs."""
    ours = lone[~lone["second"].isin(listed)].set_axis(["time", "other", "name", "lead"], axis=1)
    theirs = lone.set_axis(["time", "twin", "other", "lead"], axis=1).assign(lead=-lone["lead"])
    on = ["time", "other", "lead"]
    found = ours.drop_duplicates(on, keep=False).merge(theirs.drop_duplicates(on, keep=False))
    rows, twins = ours["name"].value_counts(), dict[int, int]()
    met = set(zip(lone["second"], lone["first"], strict=True))
    for (name, twin), count in found[["name", "twin"]].value_counts().items():
        likeness = difflib.SequenceMatcher(None, *(str(keys[k]).lower() for k in (name, twin)))
        if (name, twin) not in met and (2 * count > rows[name] > 1 or likeness.ratio() > 0.5):
            twins.setdefault(name, twin)
    return twins
