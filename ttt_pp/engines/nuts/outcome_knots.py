"""The likelihood between knots in its own parameters, so that the cached kernel serves any values.

The kernel's terms take far longer to prepare than to use. So they are prepared at evenly spaced
knots, as sampling reaches them, and the log likelihood is the cubic through the nearest four.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ttt_pp.likelihoods.fields.kernel import Terms, add_terms
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import Range

# A cubic errs by about gaps · spacing⁴ / 3 nats in all. Over the fourth root of the gaps, this
# spacing holds that to a thousandth of a nat.
_SPACING = 0.2
_STENCIL = (-1, 0, 1, 2)
_MOST_BYTES = 5e8

Knot = tuple[int, ...]


class OutcomeKnots:
    """The outcomes of a problem, under any values of the parameters ``names``."""

    def __init__(self, problem: Problem, names: Sequence[str]) -> None:
        self._record, ranges = problem.record, problem.record.model.ranges()
        self._ranges = {name: ranges[name] for name in names}
        self.terms = Terms.of(problem)
        self._spacing = _SPACING / len(self.terms.places) ** 0.25
        self._room = _MOST_BYTES / sum(array.nbytes for array in self.terms)
        self._prepared: dict[Knot, Terms] = {}

    def at(
        self, values: Sequence[Mapping[str, float]], gaps: Floats, free: Floats
    ) -> tuple[Any, Floats, Floats, Floats]:
        """Return the log likelihood under each of some sets of values, which must be close.

        For the first set, it also returns each event's term, and the slopes by gaps and by free.
        """
        if not self._ranges:
            return _evaluated(self.terms, gaps, free)
        places = [self._places(each) for each in values]
        cell = [math.floor(place) for place in places[0]]
        knots = itertools.product(*([low + step for step in _STENCIL] for low in cell))
        found = zip(*(_evaluated(self._terms_at(knot), gaps, free) for knot in knots), strict=True)
        totals, of_events, by_gaps, by_free = map(np.array, found)
        weights = np.array([_weights(each, cell) for each in places])
        return weights @ totals, weights[0] @ of_events, weights[0] @ by_gaps, weights[0] @ by_free

    def slopes(self, gaps: Floats, free: Floats) -> Floats:
        """Return the slopes by the gaps under the problem's own parameters."""
        return _evaluated(self.terms, gaps, free)[2]

    def _places(self, values: Mapping[str, float]) -> list[float]:
        ranges = self._ranges.items()
        return [_unbounded(values[name], allowed) / self._spacing for name, allowed in ranges]

    def _terms_at(self, knot: Knot) -> Terms:
        if (terms := self._prepared.get(knot)) is None:
            if len(self._prepared) > max(self._room, 2 * len(_STENCIL) ** len(knot)):
                self._prepared = {}
            pairs = zip(self._ranges.items(), knot, strict=True)
            values = {name: _bounded(self._spacing * k, allowed) for (name, allowed), k in pairs}
            record = dataclasses.replace(self._record, model=self._record.model.updated(**values))
            terms = self._prepared[knot] = Terms.of(Problem(record))
        return terms


def _evaluated(terms: Terms, gaps: Floats, free: Floats) -> tuple[float, Floats, Floats, Floats]:
    by_gaps, by_free = np.zeros(len(gaps)), np.zeros(len(free))
    of_events, total = add_terms(terms, gaps, free, by_gaps, by_free, 0.0)
    return total, of_events, by_gaps, by_free


def _weights(places: list[float], cell: list[int]) -> list[float]:
    """Lagrange's, for each knot of `_STENCIL` around a cell."""
    weights = [1.0]
    for place, low in zip(places, cell, strict=True):
        a, t, b, c = (place - low - step for step in _STENCIL)
        cubic = -t * b * c / 6, a * b * c / 2, -a * t * c / 2, a * t * b / 6
        weights = [weight * factor for weight in weights for factor in cubic]
    return weights


def _unbounded(value: float, allowed: Range) -> float:
    above, below = value - allowed.lower, allowed.upper - value
    if math.isinf(above):
        return math.asinh(value) if math.isinf(below) else -math.log(below)
    return math.log(above) if math.isinf(below) else float(logit(above / (above + below)))


def _bounded(place: float, allowed: Range) -> float:
    lower, upper = allowed.lower, allowed.upper
    if math.isinf(lower):
        return math.sinh(place) if math.isinf(upper) else upper - math.exp(-place)
    return lower + (math.exp(place) if math.isinf(upper) else (upper - lower) * float(expit(place)))
