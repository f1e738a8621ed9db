"""Games that are listed from both sides, as in a table of team, opponent and venue."""

import dataclasses
import difflib
from typing import Any

import numpy as np

from ttt_pp.model.arrays import Flags, owners_of
from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, flag
from ttt_pp.tables.options import Log
from ttt_pp.tables.seats import HOME


def counted_once(record: Record, venue: Any, log: Log, *, told: bool, facing: bool) -> Record:
    """Drop the second of two events with one time and result, whose sides and venue are swapped.

    Unless it is ``told``, the table must be ``facing`` or have away games, and most games between
    sides that have rows of their own must be listed so.
    """
    table, has_venues = record.table, (venue < 0).any()
    if table.is_field.any():
        return record
    lead, likely = table.result[::2] - table.result[1::2], told or facing or has_venues
    if not likely and (len(lead) < 6 or np.sign(lead).sum()):
        return record
    import pandas as pd

    players = np.where(record.settings.effect[table.competitor], len(table.keys), table.competitor)
    first, second = np.minimum.reduceat(players, table.team_start[:-1]).reshape(-1, 2).T
    games = pd.DataFrame({"time": table.time, "first": first, "second": second, "lead": lead})
    name, twins = np.arange(len(table.keys), dtype=np.int32), dict[int, int]()
    exact = paired = _pairs(games, 0)[0]
    while likely and (found := _twins(games[~paired], first, table.keys)):
        twins |= found
        name[list(found)] = list(found.values())
        paired = _pairs(games := games.assign(second=name[second]), 0)[0]
    # Two rows that both deny being at home are of a neutral venue.
    homeless = (venue < 0) & ~_pairs(games, venue)[0]
    paired, repeated = _pairs(games, venue * ~homeless)
    lone = ~paired & np.isin(name[second], first)
    alike = "; ".join(f"{table.keys[a]!r} and {table.keys[b]!r}" for a, b in [*twins.items()][:20])
    alike = alike and f" These names look like twins: {alike}."
    sure = lone.sum() * (1 if has_venues else 10) <= paired.sum() and (has_venues or exact.any())
    if not (told or (sure and likely)) or not paired.any():
        if paired.all() or (likely and 5 * paired.sum() > len(games)):
            log.warnings.append(
                f"{counted(int(repeated.sum()), 'game')} may be listed from both sides, but every "
                f"row counts.{alike} To count them once, set {flag('listed')} to 'twice'."
            )
        return record
    (log.notes if (told or has_venues) and not twins else log.warnings).append(
        f"Counted once: {counted(int(repeated.sum()), 'game')} listed from both sides.{alike}"
        f"{' Each pair is rated as one.' * bool(twins)} To count every row as it stands, set "
        f"{flag('listed')} to 'once'."
    )
    if lone.any():
        log.warnings.append(
            f"In {counted(int(lone.sum()), 'game')}, first the {table.describe(int(lone.argmax()))}"
            ", no row of the opponent has the same time, result and venue. Each row counts."
        )
    team, hosting = owners_of(table.team_start), table.competitor == table.index.get(HOME, -1)
    table = table.with_members(np.where(hosting & (homeless & paired)[team // 2], -1, team))
    table = dataclasses.replace(table, competitor=name[table.competitor]).select(~repeated)
    record = dataclasses.replace(record, table=table)
    return record.without_unplayed() if twins else record


def _pairs(games: Any, venue: Any) -> tuple[Flags, Flags]:
    """Return which games have a mirror image, and which are the later of the two."""
    ours, theirs = games["first"], games["second"]
    turn = np.sign(theirs - ours)
    seen = games.assign(first=np.minimum(ours, theirs), second=np.maximum(ours, theirs))
    seen = seen.assign(lead=games["lead"] * turn + 0.0, venue=venue * turn)
    seen["count"] = seen.groupby([*seen.columns, turn.rename("turn")], sort=False).cumcount()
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
        likeness = difflib.SequenceMatcher(None, str(keys[name]).lower(), str(keys[twin]).lower())
        if (name, twin) not in met and (2 * count > rows[name] > 1 or likeness.ratio() > 0.5):
            twins.setdefault(name, twin)
    return twins
