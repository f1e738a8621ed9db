"""The effects that own draw margins and members' statistics add to a record, and what both refuse.

Each such effect has a seat of weight 0 in the events that need it. So a record has every skill
that the engines solve for, and `model.rewriting` only changes what is observed of them.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from ttt_pp.model.arrays import Flags, owners_of, sum_runs
from ttt_pp.model.drift import has_trend, parts_of
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parameters import Model
from ttt_pp.model.reserved import MARGIN, UNIT, UNIT_SIGMA, is_margin, is_reserved
from ttt_pp.model.settings import Changes, Settings
from ttt_pp.model.table import MAX_FIELD_IMPORTANCE, EventTable

MARGIN_BETA = 0.2
"""The standard deviation of a draw margin in one event, around the competitor's own."""


def margins_of(table: EventTable) -> Flags:
    """Return which keys are draw margins."""
    return np.array([is_margin(key) for key in table.keys], bool)


def with_own_margins(table: EventTable, model: Model) -> Flags:
    """Return the events that the competitors' own draw margins decide."""
    return ~table.scored & ~table.is_field & (model.margin_sigma is not None)


def unseated(table: EventTable) -> EventTable:
    """Return the events without the seats that `seated` added. All keys stay."""
    kept = ~np.array([is_reserved(key) for key in table.keys], bool)[table.competitor]
    if kept.all():
        return table
    return table.with_members(np.where(kept, owners_of(table.team_start), -1))


def seated(table: EventTable, settings: Settings, model: Model) -> tuple[EventTable, Settings]:
    """Return the events and settings with the effects that the model needs, seated anew."""
    if not model.extensions:
        return table, settings
    table = unseated(table)
    team = owners_of(table.team_start)
    event, index = table.event_of_member, dict(table.index)
    players = with_own_margins(table, model)[event] & ~settings.effect[table.competitor]
    who, place = np.unique(table.competitor[players], return_inverse=True)
    keys: list[Hashable] = [(MARGIN, table.keys[number]) for number in who]
    if len(measured := np.unique(team[~np.isnan(table.statistic)])):
        keys.append(UNIT)
    numbers = np.array([index.setdefault(key, len(index)) for key in keys], np.int32)
    added = numbers[np.append(place, np.full(len(measured), -1))]
    table = dataclasses.replace(table, keys=tuple(index)).with_members(
        np.concatenate([team, team[players], measured]),
        competitor=np.append(table.competitor, added),
        weight=np.append(table.weight, np.zeros(len(added))),
        statistic=np.append(table.statistic, np.full(len(added), np.nan)),
    )
    return table, with_priors(table, settings, model)


def with_priors(table: EventTable, settings: Settings, model: Model) -> Settings:
    """Return the settings with those that the model gives the added effects."""
    margin = {"prior": (1.0, model.margin_sigma), "beta": MARGIN_BETA, "effect": True}
    unit = {"prior": (1.0, UNIT_SIGMA), "effect": True}
    changes: Changes = {
        key: dict(unit if key == UNIT else margin) for key in table.keys if is_reserved(key)
    }
    return dataclasses.replace(settings.updated(table.index, changes), margin=margins_of(table))


def without_effects(table: EventTable, settings: Settings) -> tuple[EventTable, Settings]:
    """Return the events and settings as they were before `seated`."""
    kept = np.array([not is_reserved(key) for key in table.keys], bool)
    table, number = unseated(table), np.cumsum(kept) - 1
    keys = tuple(key for key, stays in zip(table.keys, kept, strict=True) if stays)
    table = dataclasses.replace(table, keys=keys, competitor=number[table.competitor])
    return table, dataclasses.replace(settings.take(kept), margin=None)


def check_unreserved(keys: Iterable[Hashable]) -> None:
    """Refuse a user's own use of a key that the model keeps for its effects."""
    for key in filter(is_reserved, keys):
        raise InvalidParameter(
            f"The key {key!r} is the model's own under margin_sigma or statistic_sigma, and can "
            "only be queried. Rename the competitor, or set the margins by margin_sigma and "
            "margin_drift_scale."
        )


def faults(table: EventTable, settings: Settings, model: Model) -> Iterator[tuple[Flags, str]]:
    """Yield events that the extensions cannot take, each kind with its fault and the remedy."""
    if table.is_rewritten:
        return
    if table.has_statistics:
        event = table.event_of_member
        measured = np.bincount(event, ~np.isnan(table.statistic)) > 0
        yield (
            np.bincount(event, np.isinf(table.statistic)) > 0,
            "a statistic that is not finite. Mend or drop it.",
        )
        yield (
            measured & (model.statistic_sigma is None),
            "a member's statistic, but the model has no statistic_sigma. Give History that, with "
            "statistic_mu and statistic_scale.",
        )
        for likelihood, usual in (
            (model.rank_likelihood, "Probit"),
            (model.score_likelihood, "Normal"),
        ):
            yield (
                measured & (not likelihood.is_gaussian),
                f"a member's statistic, which needs {usual}() and not {likelihood}. Use that, or "
                "drop the statistics by with_model(statistic_sigma=None).",
            )
    if model.margin_sigma is None or not len(table):
        return
    own, remedy = with_own_margins(table, model), "or leave margin_sigma out."
    noisy = (settings.resolve(model).beta > 0) & ~settings.effect
    has_player = sum_runs(1.0 * noisy[table.competitor], table.team_start) > 0
    for broken, fault, instead in (
        (
            table.is_field & ~table.scored & (model.fields == "chained"),
            "three or more chained teams",
            "Use fields='exact', where they have no margin",
        ),
        (table.has_both, "both ranks and scores", "Drop one of the two"),
        (own & (not model.rank_likelihood.is_gaussian), f"{model.rank_likelihood}", "Use Probit()"),
        (
            own & ((table.importance % 1 > 0) | (table.importance > MAX_FIELD_IMPORTANCE)),
            f"an importance that is not a whole number up to {MAX_FIELD_IMPORTANCE}",
            "Change its noise instead",
        ),
        (
            own & ~np.logical_and.reduceat(has_player, table.event_start[:-1]),
            "a team with no player of a positive beta",
            "Give it one",
        ),
    ):
        yield broken, f"{fault}, which own draw margins cannot take. {instead}, {remedy}"


def check_margin_model(model: Model) -> None:
    """Refuse a model under which own draw margins would have no meaning."""
    if not model.p_draw:
        raise InvalidParameter(
            "margin_sigma gives each competitor a multiple of the usual draw margin, but p_draw "
            "is 0. Set p_draw to about the share of games that are drawn."
        )
    for part in parts_of(model.drift):
        if model.margin_drift_scale and has_trend(part):
            raise InvalidParameter(
                f"Draw margins move by the skills' drift, but the trend of {part} is not meant for "
                "them. Set margin_drift_scale=0, or use a drift with no trend."
            )


def fixed_parameters(table: EventTable, model: Model) -> dict[str, str]:
    """Map each parameter that `model.rewriting` needs as a number to the extension that does."""
    fixed: dict[str, str] = {}
    if model.margin_sigma is not None:
        fixed |= dict.fromkeys(("beta", "p_draw", "margin_drift_scale"), "own draw margins")
    if model.statistic_sigma is not None:
        names = ["statistic_mu", "statistic_scale", "statistic_sigma"]
        names += ["beta", "score_scale"] * table.has_statistics
        fixed |= dict.fromkeys(names, "members' statistics")
    return fixed
