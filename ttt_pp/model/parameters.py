"""The model's parameters, kept apart from a history's arrays so that tuning reuses those."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from ttt_pp.model.drift import Drift, check_drift
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import RankLikelihood, ScoreLikelihood, check_likelihood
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
EXTENSIONS = {
    "margin_sigma": {"margin_sigma": POSITIVE, "margin_drift_scale": NON_NEGATIVE},
    "statistic_sigma": {
        "statistic_mu": FINITE,
        "statistic_scale": POSITIVE,
        "statistic_sigma": POSITIVE,
    },
}
"""The parameter that turns each extension on, and all of its parameters."""
_ALL_RANGES = _RANGES | EXTENSIONS["margin_sigma"] | EXTENSIONS["statistic_sigma"]
Fields = Literal["chained", "exact"]
"""The two models of an event of three or more teams."""

_CHOICES = {"unknown_keys": ("reject", "prior"), "fields": get_args(Fields)}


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
    margin_sigma: float | None = None
    margin_drift_scale: float = 0.1
    statistic_mu: float = 0.0
    statistic_scale: float = 1.0
    statistic_sigma: float | None = None
    unknown_keys: Literal["reject", "prior"] = "reject"
    fields: Fields = "chained"
    rank_likelihood: RankLikelihood
    score_likelihood: ScoreLikelihood

    def __post_init__(self) -> None:
        for name, allowed in _ALL_RANGES.items():
            value = getattr(self, name)
            if not (
                is_symbolic(value) or (value is None and name in ("effect_sigma", *EXTENSIONS))
            ):
                object.__setattr__(self, name, allowed.check(name, value))
        check_drift(self.drift)
        check_likelihood("rank_likelihood", self.rank_likelihood, RankLikelihood, "Logistic()")
        check_likelihood("score_likelihood", self.score_likelihood, ScoreLikelihood, "Poisson(1.3)")
        if taken := _likelihood_names(self).keys() & _RANGES:
            raise InvalidParameter(
                f"A likelihood's parameter would be named {min(taken)}, as one of the model's is. "
                "Rename it, or read the model's own from the outcome."
            )
        for name, (one, other) in _CHOICES.items():
            if not (isinstance(choice := getattr(self, name), str) and choice in (one, other)):
                raise InvalidParameter(f"{name} is {choice!r}, but must be {one!r} or {other!r}.")

    @property
    def margin_factor(self) -> Any:
        """The draw margin, in standard deviations of the two teams' performance noise."""
        drawless = not (is_symbolic(self.p_draw) or self.p_draw)
        return 0.0 if drawless else self.rank_likelihood.margin_factor(self.p_draw)

    @property
    def extensions(self) -> list[str]:
        """Which of ``margin_sigma`` and ``statistic_sigma`` are set."""
        return [name for name in EXTENSIONS if getattr(self, name) is not None]

    def _own_ranges(self) -> dict[str, Range]:
        return _RANGES | {k: v for name in self.extensions for k, v in EXTENSIONS[name].items()}

    def ranges(self) -> dict[str, Range]:
        """Return the range of every numeric parameter, its parts' included, by name."""
        own, parts = self._own_ranges(), _part_names(self).items()
        return own | {full: getattr(self, part).ranges()[name] for full, (part, name) in parts}

    def values(self) -> dict[str, Any]:
        """Return the value of every numeric parameter, named as in `ranges`."""
        values = {name: getattr(self, name) for name in self._own_ranges()}
        if self.effect_sigma is None:
            values["effect_sigma"] = self.sigma
        for full, (part, name) in _part_names(self).items():
            values[full] = getattr(self, part).parameters()[name]
        return values

    def updated(self, **changes: Any) -> Model:
        """Return this model with other fields, or other parameters of its parts, by name."""
        fields = [f.name for f in dataclasses.fields(self)]
        model = dataclasses.replace(self, **{k: v for k, v in changes.items() if k in fields})
        rest = {k: v for k, v in changes.items() if k not in fields}
        if not rest:
            return model
        names = _part_names(model)
        if unknown := rest.keys() - names.keys():
            raise InvalidParameter(
                f"The model has no parameter {min(unknown)!r}. "
                f"It has {', '.join([*fields, *names])}."
            )
        by_part: dict[str, dict[str, Any]] = {}
        for full, value in rest.items():
            by_part.setdefault(names[full][0], {})[names[full][1]] = value
        parts = {part: getattr(model, part).with_parameters(**own) for part, own in by_part.items()}
        return dataclasses.replace(model, **parts)


def outcome_parameters(model: Model) -> list[str]:
    """Return the parameters that only the likelihoods read, and that all competitors share."""
    return ["p_draw", "score_sigma", "score_scale", *_likelihood_names(model)]


def drift_names(model: Model) -> dict[str, str]:
    """Map the model's name of each parameter of the drift to the drift's own."""
    return {full: name for full, (part, name) in _part_names(model).items() if part == "drift"}


def _likelihood_names(model: Model) -> dict[str, tuple[str, str]]:
    """Map each parameter of the likelihoods, with its prefix, to its field and its name there."""
    return {
        f"{kind}_{name}": (f"{kind}_likelihood", name)
        for kind in ("rank", "score")
        for name in getattr(model, f"{kind}_likelihood").ranges()
    }


def _part_names(model: Model) -> dict[str, tuple[str, str]]:
    """Add the drift's parameters, which are prefixed only where their own name is taken."""
    others = _likelihood_names(model)
    return {
        f"drift_{name}" if name in _ALL_RANGES or name in others else name: ("drift", name)
        for name in model.drift.ranges()
    } | others
