"""What is set for single competitors: prior, beta, drift scale and whether it is an effect."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, freeze
from ttt_pp.model.attributes import Attributes
from ttt_pp.model.errors import ConflictingCompetitorConfig
from ttt_pp.model.events import SETTINGS, Member
from ttt_pp.model.parameters import Model

Changes = dict[Hashable, dict[str, Any]]
"""For each key, the settings to replace, under the names that `Member` gives them.

An attribute's name follows `ATTRIBUTE`.
"""
ATTRIBUTE = "attribute "
ARRAYS = ("mu", "sigma", "beta", "drift_scale", "effect")


class Resolved(NamedTuple):
    """Each competitor's values, with the model's defaults filled in. Shape ``(competitors,)``."""

    mu: Any
    sigma: Any
    beta: Any
    drift_scale: Floats


@dataclass(frozen=True, eq=False)
class Settings:
    """Arrays of shape ``(competitors,)``, NaN wherever the default applies, and attributes.

    ``margin`` marks the effects whose defaults are ``margin_sigma`` and ``margin_drift_scale``.
    """

    mu: Floats
    sigma: Floats
    beta: Floats
    drift_scale: Floats
    effect: Flags
    attributes: Attributes = field(default_factory=Attributes)
    margin: Flags | None = None

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    @classmethod
    def default(cls, count: int) -> Settings:
        """Return the settings of ``count`` competitors that have none of their own."""
        unset = np.full(count, np.nan)
        return cls(unset, unset, unset, unset, np.zeros(count, bool))

    def updated(self, index: Mapping[Hashable, int], changes: Changes) -> Settings:
        """Return these settings, grown to all keys of ``index``, with ``changes`` made."""
        added = vars(self.default(len(index) - len(self.mu)))
        arrays = {name: np.append(getattr(self, name), added[name]) for name in ARRAYS}
        attributes: Changes = {}
        for key, values in changes.items():
            for name, value in values.items():
                if name == "prior":
                    arrays["mu"][index[key]], arrays["sigma"][index[key]] = value
                elif name.startswith(ATTRIBUTE):
                    attributes.setdefault(key, {})[name.removeprefix(ATTRIBUTE)] = value
                else:
                    arrays[name][index[key]] = value
        margin = None if self.margin is None else np.append(self.margin, added["effect"])
        return Settings(**arrays, attributes=self.attributes.updated(attributes), margin=margin)

    def take(self, competitors: Any) -> Settings:
        """Return the settings of the chosen competitors."""
        arrays = {name: getattr(self, name)[competitors] for name in ARRAYS}
        margin = None if self.margin is None else self.margin[competitors]
        return Settings(**arrays, attributes=self.attributes, margin=margin)

    def resolve(self, model: Model) -> Resolved:
        """Fill in the defaults, which may be PyTensor variables."""

        def filled(own: Floats, for_players: Any, for_effects: Any) -> Any:
            unset = np.isnan(own)
            players, effects = 1.0 * (unset & ~self.effect), 1.0 * (unset & self.effect)
            return for_players * players + for_effects * effects + np.nan_to_num(own)

        effect_sigma = model.values()["effect_sigma"]
        effect_drift_scale: Floats | float = 0.0
        if self.margin is not None and model.margin_sigma is not None:
            margins = 1.0 * self.margin
            effect_sigma = effect_sigma * (1 - margins) + margins * model.margin_sigma
            effect_drift_scale = margins * model.margin_drift_scale
        return Resolved(
            filled(self.mu, model.mu, 0.0),
            filled(self.sigma, model.sigma, effect_sigma),
            filled(self.beta, model.beta, 0.0),
            filled(self.drift_scale, 1.0, effect_drift_scale),
        )


def collect_changes(members: Iterable[Member]) -> Changes:
    """Gather the settings of one batch, and refuse it if it disagrees with itself."""
    changes: Changes = {}
    for member in members:
        given = [(name, value) for name in SETTINGS if (value := getattr(member, name)) is not None]
        if member.attributes:
            given += [(ATTRIBUTE + name, value) for name, value in member.attributes.items()]
        for name, value in given:
            earlier = changes.setdefault(member.key, {}).setdefault(name, value)
            if earlier != value:
                raise ConflictingCompetitorConfig(
                    f"One batch sets the {name} of {member.key!r} to both {earlier!r} and "
                    f"{value!r}. A setting holds for a competitor's whole history: give one."
                )
    return changes
