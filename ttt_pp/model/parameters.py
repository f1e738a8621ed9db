"""The model's parameters, kept apart from a history's arrays so that tuning reuses those."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from ttt_pp.model.drift import Drift, check_drift
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import RankLikelihood, ScoreLikelihood
from ttt_pp.model.ranges import FINITE, NON_NEGATIVE, POSITIVE, PROBABILITY, Range, is_symbolic

_RANGES = {
    "mu": FINITE,
    "sigma": POSITIVE,
    "beta": NON_NEGATIVE,
    "p_draw": PROBABILITY,
    "score_sigma": POSITIVE,
    "score_scale": POSITIVE,
    "effect_sigma": POSITIVE,
}


@dataclass(frozen=True, kw_only=True)
class Model:
    """The parameters of the generative model. `History` documents each.

    A number may be a PyTensor variable while a PyMC model is being built.
    """

    mu: float = 0.0
    sigma: float = 6.0
    beta: float = 1.0
    drift: Drift = field(default_factory=ConstantDrift)
    p_draw: float = 0.0
    score_sigma: float = 1.0
    score_scale: float = 1.0
    effect_sigma: float | None = None
    unknown_keys: Literal["reject", "prior"] = "reject"
    rank_likelihood: RankLikelihood
    score_likelihood: ScoreLikelihood

    def __post_init__(self) -> None:
        for name, allowed in _RANGES.items():
            value = getattr(self, name)
            if not (is_symbolic(value) or (name == "effect_sigma" and value is None)):
                object.__setattr__(self, name, allowed.check(name, value))
        check_drift(self.drift)
        if self.unknown_keys not in ("reject", "prior"):
            raise InvalidParameter(
                f"unknown_keys is {self.unknown_keys!r}, but must be 'reject' or 'prior'."
            )

    @property
    def margin_factor(self) -> Any:
        """The draw margin, in standard deviations of the two teams' performance noise."""
        drawless = not (is_symbolic(self.p_draw) or self.p_draw)
        return 0.0 if drawless else self.rank_likelihood.margin_factor(self.p_draw)

    def ranges(self) -> dict[str, Range]:
        """Return the range of every numeric parameter, the drift's included, by name."""
        own = self.drift.ranges()
        return _RANGES | {full: own[name] for full, name in _drift_names(self.drift).items()}

    def values(self) -> dict[str, Any]:
        """Return the value of every numeric parameter, the drift's included, by name."""
        own = self.drift.parameters()
        values = {name: getattr(self, name) for name in _RANGES}
        if self.effect_sigma is None:
            values["effect_sigma"] = self.sigma
        return values | {full: own[name] for full, name in _drift_names(self.drift).items()}

    def updated(self, **changes: Any) -> Model:
        """Return this model with other fields, or other parameters of its drift, by name."""
        fields = [f.name for f in dataclasses.fields(self)]
        model = dataclasses.replace(self, **{k: v for k, v in changes.items() if k in fields})
        rest = {k: v for k, v in changes.items() if k not in fields}
        if not rest:
            return model
        names = _drift_names(model.drift)
        if unknown := rest.keys() - names.keys():
            raise InvalidParameter(
                f"The model has no parameter {min(unknown)!r}. "
                f"It has {', '.join([*fields, *names])}."
            )
        drift = model.drift.with_parameters(**{names[k]: v for k, v in rest.items()})
        return dataclasses.replace(model, drift=drift)


def _drift_names(drift: Drift) -> dict[str, str]:
    """Map the drift's parameters, prefixed where the model has the name too, to their own."""
    return {f"drift_{name}" if name in _RANGES else name: name for name in drift.ranges()}
