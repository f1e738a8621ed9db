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
from ttt_pp.model.compiled import Unrolled, allocation_free, assume, inlined, unsigned


class Places(NamedTuple):
    """``P``: each site is shifted by its share of what lies between two knots, in each layer.

    Attributes
    ----------
    place : ndarray, shape (layers, sites)
        The knot, and in the lowest ``bits`` how far it is to the next, in steps of ``unit``.
    share : ndarray, shape (rows, sites)
        That of the first layers. In the others it is 1.
    layers : tuple
        As long as ``place``.
    """

    place: NDArray[np.uint32]
    share: Floats
    bits: int
    unit: float
    layers: Unrolled


@inlined
def share_at(places: Places, layer: int, site: int) -> float:
    """Return how much of a shift a site takes."""
    return places.share[layer, site] if layer < len(places.share) else 1.0


@inlined
def locate(places: Places, place: int) -> tuple[int, float]:
    """Return a place's knot, and how far it is to the next."""
    return unsigned(place >> places.bits), np.int32(place & ((1 << places.bits) - 1)) * places.unit


@inlined
def _add_pull(places: Places, place: int, pull: float, force: Floats) -> None:
    knot, far = locate(places, place)
    force[knot] += pull - far * pull
    force[unsigned(knot + 1)] += far * pull


@allocation_free
def _add_forces(
    sites: Floats, marginals: Floats, places: Places, first: int, stop: int, force: Floats
) -> float:
    """Add the forces of a run of sites, and return their total precision.

    In the last layer a site mostly has the place of the last but one, so there two totals take
    turns in registers.
    """
    assume((sites.shape[1] == 2) & (marginals.shape[1] == 2))
    last, place, waiting = len(places.layers) - 1, unsigned(0), unsigned(0)
    pull, waiting_pull, precision = 0.0, 0.0, 0.0
    for site in range(unsigned(first), unsigned(stop)):
        if places.place[last, site] != place:
            _add_pull(places, place, pull, force)
            place, pull = places.place[last, site], 0.0
        own = sites[site, 1] - sites[site, 0] * marginals[site, 0]
        for layer in range(last):
            _add_pull(places, places.place[layer, site], own * share_at(places, layer, site), force)
        pull, waiting_pull = waiting_pull, pull + own * share_at(places, last, site)
        place, waiting, precision = waiting, place, precision + sites[site, 0]
    _add_pull(places, place, pull, force)
    _add_pull(places, waiting, waiting_pull, force)
    return precision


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
            share = space.share
            if len(layers) > 1:
                share = np.divide(1.0 if share is None else share, len(layers))
            shares += [share] * len(layers)
            self.size += space.size
        place = np.empty((len(places), len(passes.sites)), np.uint32)
        rows = max((row + 1 for row, own in enumerate(shares) if own is not None), default=0)
        share = np.empty((rows, len(passes.sites)))
        tables: list[tuple[Any, Any]] = [(place, places), (share, shares)]
        for table, given in tables:
            for row, own in zip(table, given, strict=False):
                row[:members] = 1.0 if own is None else own
                if passes.seams is not None:
                    row[members:] = row[passes.seams.member]
        self.places = Places(place, share, bits, 0.5**bits, (0,) * len(place))

    def force(self, marginals: Floats, run: tuple[int, int]) -> tuple[Floats, float]:
        """Return a run of sites' total force at each knot, and their total precision."""
        force = np.zeros(self.size)
        return force, _add_forces(self._passes.sites, marginals, self.places, *run, force)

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
