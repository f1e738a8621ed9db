"""The parameters to be tuned, as unconstrained coordinates."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.parameters import EXTENSIONS, Model
from ttt_pp.model.ranges import Range
from ttt_pp.model.record import Record

# How far the search goes from the start, in log units. A drift's parameters depend on the unit of
# time, which may be anything from milliseconds to years, and score_scale on that of the scores.
_RADIUS = math.log(1e3)
_LONG_RADIUS = math.log(1e6)
_OFF_THE_EDGE = 0.01


@dataclass(frozen=True)
class Axis:
    """One parameter. Its coordinate is a log, a logit or, without limits, an inverse sinh."""

    name: str
    allowed: Range
    radius: float = _RADIUS

    @property
    def _limits(self) -> tuple[float, float, bool, bool]:
        lower, upper = self.allowed.lower, self.allowed.upper
        return lower, upper, math.isfinite(lower), math.isfinite(upper)

    def value(self, coordinate: float) -> float:
        """Return the parameter at a coordinate. An infinite one gives the range's limit."""
        lower, upper, has_lower, has_upper = self._limits
        if has_lower and has_upper:
            return lower + (upper - lower) * float(expit(coordinate))
        if has_lower or has_upper:
            return lower + math.exp(coordinate) if has_lower else upper - math.exp(-coordinate)
        return math.sinh(coordinate)

    def coordinate(self, value: float) -> float:
        """Return the coordinate of a value. One on the lower limit is moved inside."""
        lower, upper, has_lower, has_upper = self._limits
        if has_lower and has_upper:
            return float(logit((value - lower) / (upper - lower) or _OFF_THE_EDGE))
        if has_lower or has_upper:
            return (
                math.log(value - lower or _OFF_THE_EDGE) if has_lower else -math.log(upper - value)
            )
        return math.asinh(value)

    def log_slope(self, coordinate: float) -> float:
        """Return ``log(d value / d coordinate)``."""
        lower, upper, has_lower, has_upper = self._limits
        if has_lower and has_upper:
            return math.log((upper - lower) * expit(coordinate) * expit(-coordinate))
        if has_lower or has_upper:
            return coordinate if has_lower else -coordinate
        return math.log(math.cosh(coordinate))


@dataclass(frozen=True)
class Space:
    """Some parameters of a model, whose own values are where a search starts."""

    base: Model
    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, record: Record, parameters: str | Iterable[str] | None) -> Space:
        """Return the space of the named parameters, or with None of `default_parameters`."""
        model, ranges = record.model, record.model.ranges()
        names = default_parameters(record) if parameters is None else as_names(parameters)
        for name in names:
            if name not in ranges:
                raise InvalidParameter(
                    f"The model has no parameter {name!r} to tune. It has {', '.join(ranges)}."
                )
        general = DEFAULT_MODEL.ranges().keys() - {"gamma", "score_scale"}
        radius = {name: _RADIUS if name in general else _LONG_RADIUS for name in names}
        return cls(model, tuple(Axis(name, ranges[name], radius[name]) for name in names))

    @property
    def start(self) -> Floats:
        """The coordinates of the model's own values."""
        values = self.base.values()
        return np.array([axis.coordinate(values[axis.name]) for axis in self.axes])

    @property
    def box(self) -> tuple[Floats, Floats]:
        """The lowest and highest coordinates that a search visits."""
        radius = np.array([axis.radius for axis in self.axes])
        return self.start - radius, self.start + radius

    def values(self, point: Floats) -> dict[str, float]:
        """Return the parameters at a point, by name."""
        return {axis.name: axis.value(x) for axis, x in zip(self.axes, point, strict=True)}

    def model(self, point: Floats) -> Model:
        """Return the model at a point."""
        return self.base.updated(**self.values(point))


def as_names(parameters: str | Iterable[str]) -> list[str]:
    """Return one name or several as a list without repeats."""
    if isinstance(parameters, str):
        return [parameters]
    if isinstance(parameters, Iterable):
        names = list(parameters)
        if all(isinstance(name, str) for name in names):
            return list(dict.fromkeys(names))
    raise InvalidParameter(
        f"parameters is {parameters!r}, but must be a list of names, such as ['sigma', 'gamma']."
    )


def default_parameters(record: Record) -> list[str]:
    """Return the parameters that a history can tell apart, with ``beta`` fixing the unit.

    With Gaussian scores alone, ``score_sigma`` trades exactly against ``score_scale``, so it is
    left out.
    """
    table, settings, model = record.table, record.settings, record.model
    default_prior = (table.layout.skills.event_count > 0) & np.isnan(settings.sigma)
    any_scored, any_ranked, scores = table.scored.any(), table.ranked.any(), model.score_likelihood
    wanted = {
        "score_scale": any_scored and scores.depends_on("scale"),
        "sigma": (default_prior & ~settings.effect).any(),
        "p_draw": record.draws.any(),
        "score_sigma": any_scored
        and (any_ranked or not scores.is_gaussian)
        and scores.depends_on("sigma"),
        # A spread is not learned from a home advantage alone.
        "effect_sigma": (default_prior & settings.effect).sum() >= 3,
        "mu": False,
        "beta": False,
    }
    seen = {"margin_sigma": wanted["p_draw"], "statistic_sigma": table.has_statistics}
    wanted |= {name: seen[switch] for switch in model.extensions for name in EXTENSIONS[switch]}
    wanted |= {f"rank_{name}": any_ranked for name in model.rank_likelihood.ranges()}
    wanted |= {f"score_{name}": any_scored for name in scores.ranges()}
    return [name for name in wanted if wanted[name]] + [
        name for name in model.ranges() if name not in wanted
    ]
