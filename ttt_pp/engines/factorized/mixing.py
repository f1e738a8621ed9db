"""Anderson mixing: extrapolate from the last few iterations to where they are heading.

An iteration's *residual* is the change in each site's force at the present mean. That does not
depend on where the zero of skill lies, and it lets the precisions, which mostly settle quickly by
themselves, go unmixed. The history holds only changes, so single precision is
enough for it. Residuals serve only to choose the weights, so only a *sketch* of each is kept: its
entries, with random signs, summed into a few thousand, which keeps inner products to about 2%.

References
----------
Walker and Ni (2011), Anderson acceleration for fixed-point iterations.
Charikar, Chen and Farach-Colton (2002), Finding frequent items in data streams, for the sketch.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import iadd
from random import Random

import numpy as np

from ttt_pp.engines.factorized.coarse_correction import Places, locate, share_at
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.model.arrays import Floats, Singles, working_empty
from ttt_pp.model.compiled import allocation_free, assume, inlined, unsigned

# The iterations remembered, up to so many sites. Each takes 4 bytes a site.
_DEPTHS = (2**18, 24), (2**23, 8), (2**24, 4), (np.inf, 2)
_SKETCH = 4096
_SIGNS = np.where(np.frombuffer(Random(0).randbytes(16 * _SKETCH), np.int8) < 0, -1, 1).astype("f")


@inlined
def _fold(run: Singles, start: int, signs: Singles, sketch: Floats) -> None:
    """Add to the sketch the entries from ``start`` on, which end by its next multiple."""
    place = start % _SKETCH
    own, out = signs[start // _SKETCH * 4099 % (len(signs) - _SKETCH) + place :], sketch[place:]
    for i in range(len(run)):
        out[i] += run[i] * own[i]


@allocation_free
def _shift(
    sites: Floats,
    places: Places,
    shifts: Floats,
    moved: Singles,
    signs: Singles,
    first: int,
    stop: int,
    sketch: Floats,
) -> None:
    """Apply the coarse correction, add it to ``moved``, and sketch that."""
    assume(sites.shape[1] == 2)
    while first < stop:
        end = min(first - first % _SKETCH + _SKETCH, stop)
        for site in range(unsigned(first), unsigned(end)):
            total = -0.0
            for layer in range(len(places.layers)):
                knot, far = locate(places, places.place[layer, site])
                shift = shifts[knot] + far * (shifts[unsigned(knot + 1)] - shifts[knot])
                total += share_at(places, layer, site) * shift
            change = sites[site, 0] * total
            sites[site, 1] += change
            moved[site] += change
        _fold(moved[first:end], first, signs, sketch)
        first = end


@allocation_free
def _extrapolate(
    sites: Floats,
    history: Singles,
    weights: Singles,
    row: int,
    signs: Singles,
    first: int,
    stop: int,
    sketch: Floats,
) -> None:
    """Replace a row of the history by a sum of them, add that to the sites, and sketch it."""
    while first < stop:
        end = min(first - first % _SKETCH + _SKETCH, stop)
        total = history[row][first:end]
        for i in range(end - first):
            total[i] = total[i] * weights[row] if row < len(weights) else np.float32(0)
        for other in range(len(weights)):
            change, weight = history[other][first:end], weights[other]
            for i in range((end - first) * (other != row)):
                total[i] += weight * change[i]
        for i in range(end - first):
            sites[unsigned(first + i), 1] += total[i]
        _fold(total, first, signs, sketch)
        first = end


class AndersonMixer:
    """Accelerates the iterations of one `Passes`, whose sweeps write into its history.

    A row of the history is the change in the sites from the end of one iteration to the end of the
    next. It begins as the extrapolation, and the sweeps and the coarse correction add their own.
    """

    def __init__(self, passes: Passes) -> None:
        self._passes, rows = passes, len(passes.sites)
        depth = next(depth for most, depth in _DEPTHS if rows <= most)
        # The threads that first write a later row then share the cost of getting its memory.
        self._history = working_empty((depth, rows), np.float32)
        self._history[0] = 0
        self._changes = np.zeros((depth, min(rows, _SKETCH)))
        self._residual: Floats = np.zeros(self._changes.shape[1])
        self._extrapolated: Floats = self._residual
        self._gram = np.zeros((depth, depth))
        self._of_precisions: tuple[Singles, Floats, Floats] | None = None
        passes.chains = passes.chains._replace(moved=self._history[0])
        self.forget()

    def forget(self) -> None:
        """Drop the history. This iteration only leaves a residual to compare with."""
        self._count = 0

    def include_precisions(self, marginals: Floats) -> None:
        """Mix the precisions too from now on, which doubles the history.

        Under a wide prior, the sites of a long run of losses are slow to share theirs out.
        """
        if self._of_precisions is None:
            latest = self._passes.sites[:, 0].copy()
            self._of_precisions = np.zeros_like(self._history), latest, marginals[:, 0]

    def _extrapolate_precisions(self, weights: Singles, row: int, run: slice) -> None:
        """Change each by half at most, so that it stays positive, and leave its force as it is."""
        assert self._of_precisions is not None
        history, latest, mean = (array[..., run] for array in self._of_precisions)
        precision, precision_mean = self._passes.sites[run].T
        history[row], latest[:] = precision - latest, precision
        change = np.einsum("i,ij->j", weights, history[: len(weights)])
        change = np.clip(change, -0.5 * latest, 0.5 * latest)
        precision += change
        precision_mean += change * mean

    def close(self) -> None:
        """Stop following the sweeps."""
        self._passes.chains = self._passes.chains._replace(moved=np.zeros(0, np.float32))

    def _sketched(self, kernel: Callable[..., None], *arrays: object) -> Floats:
        def of_run(run: tuple[int, int]) -> Floats:
            sketch = np.zeros(len(self._residual))
            kernel(self._passes.sites, *arrays, _SIGNS, *run, sketch)
            return sketch

        return reduce(iadd, self._passes.each(of_run, self._passes.runs))

    def step(self, places: Places, shifts: Floats) -> None:
        """Shift the sites by the coarse correction, and extrapolate them."""
        passes, depth = self._passes, len(self._history)
        residual = self._sketched(_shift, places, shifts, passes.chains.moved) - self._extrapolated
        row, changes = (self._count - 1) % depth, self._changes[: self._count]
        self._changes[row], self._residual = residual - self._residual, residual
        # BLAS might split these sums among threads, and so change their rounding.
        targets, dots = (np.einsum("ij,j->i", changes, v) for v in (residual, self._changes[row]))
        self._gram[row, : len(dots)] = self._gram[: len(dots), row] = dots
        weights = -_least_squares(self._gram[: len(dots), : len(dots)], targets).astype(np.float32)
        if self._of_precisions is not None:
            runs = [slice(*run) for run in passes.runs]
            passes.each(partial(self._extrapolate_precisions, weights, row), runs)
        row, self._count = self._count % depth, self._count + 1
        self._extrapolated = self._sketched(_extrapolate, self._history, weights, row)
        passes.chains = passes.chains._replace(moved=self._history[row])


def _least_squares(gram: Floats, target: Floats) -> Floats:
    """Solve the normal equations, damped at the level of single-precision rounding."""
    if not np.isfinite(gram).all():
        return np.zeros(len(target))
    norms = np.sqrt(np.diag(gram)) + np.finfo(float).tiny
    scaled = gram / norms / norms[:, None] + 1e-11 * np.eye(len(target))
    return np.linalg.solve(scaled, target / norms) / norms
