"""What spoils a fit of a file without making it fail, each with its remedy."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from ttt_pp.gaussian.pools import pools_of
from ttt_pp.model.advice import MODEL_CHECKS
from ttt_pp.model.drift import parts_of
from ttt_pp.model.drifts import AgeDrift
from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, flag, quoted
from ttt_pp.tables.drift_text import format_likelihood

_PLACEHOLDERS = {"bye", "(bye)", "draw", "tie", "tbd", "tba", "walkover", "w/o", "n/a", "-", "?"}
_IGNORED = re.compile(r"[\s\u200b\u0300-\u036f]")
_DOT = re.compile(r"\.(?!\d)")
_SEED = re.compile(r"\0\(\d+\)")


def advice(record: Record) -> list[str]:
    """Return a sentence or two for each thing that is likely to mislead."""
    return [text for check in CHECKS if len(record.table) and (text := check(record))]


def idle_warnings(changes: Mapping[str, Any], record: Record) -> list[str]:
    """Return a warning for each parameter that was set, but that nothing in the record uses."""
    needs, scores = {}, record.model.score_likelihood
    if not record.table.scored.any():
        names = ("score_scale", "score_sigma", "score_likelihood")
        needs = dict.fromkeys(names, f"{flag('outcome')} 'scores'")
    else:
        other = f"another {flag('score_likelihood')} than {format_likelihood(scores)}"
        needs = {f"score_{n}": other for n in ("scale", "sigma") if not scores.depends_on(n)}
    if not record.table.ranked.any():
        needs["rank_likelihood"] = f"{flag('outcome')} 'ranks'"
    elif not record.can_draw.any():
        needs["p_draw"] = f"ranked events of two teams, or {flag('fields')} 'chained'"
    ages = any(isinstance(part, AgeDrift) for part in parts_of(record.model.drift))
    unaged = [
        f"The drift of age changes nothing without birth dates. Give {flag('attributes')} or "
        f"{flag('age_column')}."
    ] * (ages and not record.settings.attributes.values.get("born"))
    if not record.settings.effect.any():
        needs["effect_sigma"] = f"an effect, such as {flag('home_advantage')}"
    return unaged + [
        f"{flag(name)} changes nothing in these results without {need}."
        for name, need in needs.items()
        if name in changes
    ]


def _pools(record: Record) -> str | None:
    table, effect = record.table, record.settings.effect
    pool = pools_of(table, effect)
    played = np.flatnonzero(table.layout.skills.event_count * ~effect)
    sizes = np.bincount(pool[played])
    if np.count_nonzero(sizes) < 2:
        return None
    outside = [table.keys[number] for number in played[pool[played] != sizes.argmax()]]
    return (
        f"The competitors form {np.count_nonzero(sizes):,} pools that never meet, and ratings "
        f"compare only within one. Outside the largest: {counted(len(outside), 'competitor')} "
        f"({quoted(outside[:5], 4)}). Add results that link them, or rate each pool alone."
    )


def _plain_spellings(names: list[str]) -> list[str]:
    """Return names without case, spacing, accents, dots, or a seed such as ``(3)`` before them."""
    # One long text is several times as quick as many short ones.
    text = "\0".join(["", *names])
    if text.count("\0") > len(names):
        return _plain_spellings([name.replace("\0", "\1") for name in names])
    text = unicodedata.normalize("NFKD", text).casefold().replace("’", "'")
    text = _DOT.sub("", _SEED.sub("\0", text))
    return _IGNORED.sub("", text.replace(" ", "")).split("\0")[1:]


def _near_names(record: Record) -> str | None:
    effects = [name for name in _names(record, effects=True) if " @ " not in name]
    names = _names(record) + effects
    plain = _plain_spellings(names)
    spellings: dict[str, list[str]] = {text: [] for text, n in Counter(plain).items() if n > 1}
    if not spellings:
        return None
    for name, spelling in zip(names, plain, strict=True):
        if spelling in spellings:
            spellings[spelling].append(name)
    groups = [" and ".join(map(repr, keys)) for keys in spellings.values()]
    more = f", and {len(groups) - 3:,} more" if len(groups) > 3 else ""
    return (
        f"Names that differ only in case, spacing, accents, dots or apostrophe are rated apart: "
        f"{'; '.join(groups[:3])}{more}. If they are one competitor, spell them alike."
    )


def _names(record: Record, *, effects: bool = False) -> list[str]:
    keys = compress(record.table.keys, (record.settings.effect == effects).tolist())
    return [key for key in keys if isinstance(key, str)]


def _placeholders(record: Record) -> str | None:
    names = [name for name in _names(record) if name.casefold() in _PLACEHOLDERS]
    if not names:
        return None
    return (
        f"Rated as competitors, though they look like placeholders: {quoted(names)}. If they are, "
        f"leave their rows out with --where 'COLUMN!={names[0]}' (where=)."
    )


def _joined(record: Record) -> str | None:
    text = "".join(names := _names(record))
    for separator in ("&", "+", " / ", " and "):
        teams = [name for name in names if separator in name] if separator in text else []
        members = [part.strip() for name in teams for part in name.split(separator)]
        if 2 * len(teams) > len(names) and len(set(members)) < len(members):
            return (
                f"Names such as {teams[0]!r} are each rated as one competitor. If they are teams, "
                f"rate their members with --member-separator {separator!r} (member_separator=)."
            )
    return None


CHECKS = (*MODEL_CHECKS, _pools, _near_names, _placeholders, _joined)
