"""The coarse correction: moving at once what no result holds in place.

Results only say how competitors differ, so the level of a pool, and its wander over the years, is
held by the priors alone, and sweeps take hundreds of iterations to find it. It is found directly.

A site pulls on its skill with the force ``precision_mean − precision · mean``. At the fixed point
the forces of an event's sites cancel along any shift of them that moves none of its gaps. So take a
few such shifts ``P``, and solve ``stiffness @ shift = −Pᵀ force``. For prior covariance ``K`` and
site precisions ``Λ`` the stiffness is ``Pᵀ (K + Λ⁻¹)⁻¹ P``. The correction vanishes at the fixed
point, so it cannot change the answer.

References
----------
Brandt (1977), Multi-level adaptive solutions to boundary-value problems.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttt_pp.engines.factorized.coarse_spaces import (
    Layers,
    Space,
    fraction_bits,
    level_space,
    own_effect_space,
    shares_of,
)
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.gaussian.pools import effect_owners, pools_of
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, assume, inlined, unsigned


class Places(NamedTuple):
    """``P``: each site is shifted by its share of what lies between two knots, in each layer.

    Attributes
    ----------
    place : ndarray, shape (layers, sites)
        The knot, and in the lowest ``bits`` how far it is to the next, in steps of ``unit``.
    share : ndarray, shape (layers, sites), or empty if all are 1
    """

    place: NDArray[np.uint32]
    share: Floats
    bits: int
    unit: float


@inlined
def locate(places: Places, layer: int, site: int) -> tuple[int, float, float]:
    """Return a site's knot, and its weights on that and on the next."""
    place = places.place[layer, site]
    share = places.share[layer, site] if len(places.share) else 1.0
    fraction = np.int32(place & ((1 << places.bits) - 1)) * places.unit * share
    return unsigned(place >> places.bits), share - fraction, fraction


@allocation_free
def _add_forces(
    sites: Floats, marginals: Floats, places: Places, first: int, stop: int, force: Floats
) -> None:
    """Even and odd sites add to their own halves of ``force``, so that neither waits."""
    assume((sites.shape[1] == 2) & (marginals.shape[1] == 2))
    for layer in range(len(places.place)):
        for site in range(unsigned(first), unsigned(stop)):
            pull = sites[site, 1] - sites[site, 0] * marginals[site, 0]
            knot, near, far = locate(places, layer, site)
            force[unsigned(2 * knot + (site & 1))] += near * pull
            force[unsigned(2 * knot + (site & 1) + 2)] += far * pull


class CoarseCorrection:
    """The spaces of shifts for one fit, each of which is solved for by itself.

    Attributes
    ----------
    places : Places
    size : int
        The length of a vector of forces or shifts, spare knots included.
    """

    def __init__(self, passes: Passes, *, over_graph: bool = False) -> None:
        self._passes, self.size = passes, 0
        self._spaces: list[tuple[Space, slice, int]] = []
        bits, members = fraction_bits(passes.plan), len(passes.plan.skill)
        places: list[NDArray[np.uint32]] = []
        shares: list[Floats | None] = []
        for space, layers in _spaces_of(passes.plan, over_graph):
            self._spaces.append((space, slice(self.size, self.size + space.size), len(places)))
            for layer in layers:
                layer += np.uint32(self.size << bits)
            places += layers
            is_whole = space.share is None and len(layers) == 1
            share = 1.0 if space.share is None else space.share
            shares += [None if is_whole else np.divide(share, len(layers))] * len(layers)
            self.size += space.size
        place = np.empty((len(places), len(passes.sites)), np.uint32)
        share = np.empty(place.shape if any(s is not None for s in shares) else (0, 0))
        tables: list[tuple[Any, Any]] = [(place, places), (share, shares)]
        for table, rows in tables:
            for row, own in zip(table, rows, strict=False):
                row[:members] = 1.0 if own is None else own
                if passes.seams is not None:
                    row[members:] = row[passes.seams.member]
        self.places = Places(place, share, bits, 0.5**bits)

    def force(self, marginals: Floats) -> Floats:
        """Return the sites' total force at each knot, given their marginals."""

        def of_run(run: tuple[int, int]) -> Floats:
            force = np.zeros(2 * self.size)
            _add_forces(self._passes.sites, marginals, self.places, *run, force)
            return force[::2] + force[1::2]

        return np.sum(self._passes.each(of_run, self._passes.runs), axis=0)

    def measure_stiffness(self) -> None:
        """Compute the stiffness at the present sites. A stale one only slows convergence.

        It spoils the messages that passes have left.
        """
        for space, _, layer in self._spaces:
            space.measure_stiffness(self._passes, self.places.place[layer])

    def shifts(self, force: Floats) -> Floats:
        """Return the shift at each knot that balances ``force``."""
        return -np.concatenate([space.solve(force[knots]) for space, knots, _ in self._spaces])


def _spaces_of(plan: SweepPlan, over_graph: bool) -> Iterator[tuple[Space, Layers]]:
    """Yield each space, and its members' places. A shift is the mean of its layers'."""
    problem, effect = plan.problem, plan.problem.record.settings.effect
    is_anchor = (problem.competitors.beta == 0) & (problem.competitors.drift_scale == 0)
    moves = ~(effect | is_anchor)
    owner, seat = effect_owners(problem.table, effect, effect)
    is_own = owner != np.arange(len(owner))
    # Effects that face each other, as skills on clay do, have levels of their own.
    levels = [
        (np.where(kind, pools_of(problem.table, ~kind), -1), shares_of(plan, kind))
        for kind in ([moves, is_own] if is_own.any() else [moves])
    ]
    if is_own.any():
        yield own_effect_space(plan, owner, is_own, seat)
    if over_graph and moves.any():
        from ttt_pp.engines.factorized.coarse_graph import graph_space

        yield from (graph_space(plan, *level) for level in levels if level[0].max() >= 0)
        return
    pool, share = levels[0]
    if is_own.any():
        pool, shares = np.maximum(pool, levels[1][0]), [1.0 if s is None else s for _, s in levels]
        share = (
            np.where(is_own[plan.competitor], *shares[::-1]) if any(map(np.ndim, shares)) else None
        )
    yield level_space(plan, pool, share)
