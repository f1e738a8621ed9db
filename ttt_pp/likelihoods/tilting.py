"""What one observation says about a Gaussian gap ``N(mean, variance)``, whatever its likelihood.

With ``Z`` the observation's probability, its *moments* are

- ``gradient``, which is ``∂ log Z / ∂ mean``;
- ``curvature``, which is ``−∂² log Z / ∂ mean²``;
- ``remaining``, which is ``1 − variance · curvature``, computed without cancellation.

The gap's mean then moves by ``variance · gradient`` and its variance shrinks by the factor
``remaining``. The variance is the gap's plus the row's own noise.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.gaussian.sites import FLAT
from ttt_pp.gaussian.tails import Moments
from ttt_pp.likelihoods import cases, normal, probit
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import allocation_free, assume, call_at, inlined, signed, usually, wide

WIN, TIE, SCORE, NOTHING, CASE = range(5)
"""A gap is above its margin, within it, seen through noise, unobserved, or left to `cases`."""
OFFSET, NOISE, BOUND = 0, 1, 2
"""The columns of `Observed.values`."""


class Observed(NamedTuple):
    """Observations of gaps, one in each row, as the kernels read them.

    Attributes
    ----------
    form : ndarray, shape (rows,)
    values : ndarray, shape (rows, 3), or in a sweep (1, 3) if all rows are alike
        What is added to the gap's mean, what is added to its variance, and the draw margin or the
        margin of the scores in skill units, or the number of the case.
    tapes, cases : ndarray
        What `cases.tabulate` made.
    address : int
        That of the kernel for cases, which holds in this process only.
    """

    form: NDArray[np.int8]
    values: Floats
    tapes: Indices = np.zeros((0, 4), np.int32)
    cases: Floats = np.zeros((0, 0))
    address: int = 0

    @classmethod
    def of(cls, form: Any, noise: Any, bound: Any) -> Observed:
        """Return rows without offsets."""
        values = np.zeros((len(form), 3))
        values[:, NOISE], values[:, BOUND] = noise, bound
        return cls(np.array(form, np.int8), values)

    def with_cases(self, rows: Any, groups: Any) -> Observed:
        """Overwrite some rows by the events of groups as `cases.tabulate` takes them, in turn."""
        tapes, table, noise = cases.tabulate(groups)
        self.form[rows] = CASE
        self.values[rows, NOISE], self.values[rows, BOUND] = noise, np.arange(len(noise))
        return self._replace(tapes=tapes, cases=table, address=cases.kernel_address())

    def take(self, rows: Any) -> Observed:
        """Return a copy of the chosen rows."""
        return self._replace(form=self.form.take(rows), values=self.values.take(rows, axis=0))

    def limits(self) -> tuple[Floats, Floats]:
        """Return the range to which each win or tie confines its gap."""
        tied, margin = self.form == TIE, self.values[:, BOUND]
        lower = np.where(self.form == NOTHING, -np.inf, np.where(tied, -margin, margin))
        return lower, np.where(tied, margin, np.inf)

    def at(self, mean: Any, variance: Any) -> Tilted:
        """Observe gaps of shape ``(rows,)`` or ``(rows, columns)``."""
        gaps = np.array(np.broadcast_arrays(mean, variance), float)
        out = np.empty((6, *gaps.shape[1:]))
        columns = gaps[0].size // max(len(self.form), 1)
        _tilt_all(self, columns, gaps.reshape(2, -1), out.reshape(6, -1))
        return Tilted(*out)


class Tilted(NamedTuple):
    """``log Z``, the moments, and the location and variance that `site` gives."""

    log_z: Floats
    gradient: Floats
    curvature: Floats
    remaining: Floats
    location: Floats
    variance: Floats


@inlined
def value(observed: Observed, row: int, column: int) -> float:
    """Return one of a row's values."""
    assume(observed.values.shape[1] == 3)
    return observed.values[wide(signed(row) if len(observed.values) > 1 else 0), column]


@inlined
def _of_case(observed: Observed, row: int, mean: float, variance: float) -> tuple[float, Moments]:
    case, address = observed.cases[int(value(observed, row, BOUND))], observed.address
    found = call_at(address, address, observed.tapes, case, mean, variance)
    return found[0], (found[1], found[2], found[3])


@inlined
def tilt(observed: Observed, row: int, mean: float, variance: float) -> Moments:
    """Return the moments of one row."""
    form = observed.form[row]
    mean, variance = mean + value(observed, row, OFFSET), variance + value(observed, row, NOISE)
    if usually(form == WIN):
        return probit.tilt_win(mean, variance, value(observed, row, BOUND))
    if form == TIE:
        return probit.tilt_tie(mean, variance, value(observed, row, BOUND))
    if form == SCORE:
        return normal.tilt(mean, variance, value(observed, row, BOUND))
    if form == NOTHING:
        return 0.0, 0.0, 1.0
    return _of_case(observed, row, mean, variance)[1]


@inlined
def assess(observed: Observed, row: int, mean: float, variance: float) -> tuple[float, Moments]:
    """Return ``log Z`` and the moments of one row."""
    form = observed.form[row]
    if form == CASE:
        return _of_case(
            observed,
            row,
            mean + value(observed, row, OFFSET),
            variance + value(observed, row, NOISE),
        )
    moments = tilt(observed, row, mean, variance)
    mean, variance = mean + value(observed, row, OFFSET), variance + value(observed, row, NOISE)
    if form == NOTHING:
        return 0.0, moments
    if form == SCORE:
        return normal.log_z(mean, variance, value(observed, row, BOUND)), moments
    return probit.log_z(form == TIE, mean, variance, value(observed, row, BOUND)), moments


@inlined
def site(observed: Observed, row: int, mean: float, moments: Moments) -> tuple[float, float]:
    """Return the location of the site with these moments, and its variance less the noise."""
    if observed.form[row] == SCORE:
        return value(observed, row, BOUND), 0.0
    # The floor leaves the site of a foregone conclusion flat, at its cavity's mean.
    curvature = moments[1] if abs(moments[1]) > 1 / FLAT else 1 / FLAT
    return mean + value(observed, row, OFFSET) + moments[0] / curvature, moments[2] / curvature


@allocation_free
def _tilt_all(observed: Observed, columns: int, gaps: Floats, out: Floats) -> None:
    for i in range(gaps.shape[1]):
        out[0, i], moments = assess(observed, i // columns, gaps[0, i], gaps[1, i])
        out[1, i], out[2, i], out[3, i] = moments
        out[4, i], out[5, i] = site(observed, i // columns, gaps[0, i], moments)
