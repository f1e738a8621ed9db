"""Finishing orders of independent teams, by nested integration on one grid of performances.

The density that the teams so far finished as asked, with the last of them at ``x``, is the next
team's density times an integral of the same function for the teams before it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre
from scipy.sparse import csr_array
from scipy.special import erfcx, log_ndtr, ndtr

from ttt_pp.model.arrays import Flags, Floats, Indices

_NODES, _WEIGHTS = legendre.leggauss(12)
_ORDER = len(_NODES)
# Column k: the polynomial that is 1 at node k and 0 at the others, integrated from x up to 1.
_INTEGRALS = -legendre.legint(np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1)), lbnd=1)
_SIGMAS = 9.0
# Further from a team's mean than this, its density underflows.
_TAIL_SIGMAS = 39.0


class Grid:
    """Gauss–Legendre panels, about a sigma wide near each team and wider far from all.

    Functions on it have shape ``(nodes, columns)``. ``margin_share`` is that of `Performances`.
    With ``tails``, it is fine enough to give a huge upset's probability to several digits.
    """

    def __init__(
        self, mean: Floats, variance: Floats, margin_share: Floats, *, tails: bool
    ) -> None:
        self.mean, self.sigma, self.margin_share = (
            mean - np.median(mean),
            np.sqrt(variance),
            margin_share,
        )
        self._edges = self._place_edges(tails)
        self._half = np.diff(self._edges) / 2
        self.nodes = (self._edges[:-1, None] + self._half[:, None] * (1 + _NODES)).ravel()
        self.weights = (self._half[:, None] * _WEIGHTS).ravel()
        self._parts: dict[float, tuple[Indices, csr_array]] = {}

    def _place_edges(self, tails: bool) -> Floats:
        count, widest = len(self.mean), math.sqrt(2 * self.margin_share.max())
        centre, scale = self.mean, self.sigma
        # A team that is sharper than a margin also makes a step one margin away from itself.
        sharp = np.flatnonzero(self.sigma < widest / 4)
        if len(sharp):
            kinds = np.quantile(
                self.margin_share, np.linspace(0, 1, min(count, 16)), method="nearest"
            )
            margins = np.sqrt(self.margin_share[sharp, None] + np.unique(kinds))
            centre = np.append(centre, self.mean[sharp, None] + np.hstack([margins, -margins]))
            scale = np.append(scale, np.repeat(self.sigma[sharp], 2 * margins.shape[1]))
        # The more teams, the narrower the range that each has in a given order.
        share = min(0.5 if tails else 1.0, max(12 / count, 0.06))
        fine = _TAIL_SIGMAS if tails else _SIGMAS
        spare = min(count * widest / 2, 30 * self.sigma.max()) + widest
        edges = [(self.mean - _SIGMAS * self.sigma).min() - spare]
        end = (self.mean + _SIGMAS * self.sigma).max() + spare
        while edges[-1] < end:
            width = share * np.maximum(scale, np.abs(centre - edges[-1]) / fine).min()
            edges.append(edges[-1] + max(width, 4 * math.ulp(edges[-1])))
        return np.array(edges)

    def margin(self, first: int, second: int) -> float:
        """Return the draw margin between two teams."""
        return math.sqrt(self.margin_share[first] + self.margin_share[second])

    def density(self, team: int) -> Floats:
        """Return a team's density, shape ``(nodes, 1)``."""
        z = (self.nodes[:, None] - self.mean[team]) / self.sigma[team]
        return np.exp(-z * z / 2) / (math.sqrt(2 * math.pi) * self.sigma[team])

    def _part(self, shift: float) -> tuple[Indices, csr_array]:
        """Return the panel of each ``node + shift``, and integrals from there to its end."""
        if shift not in self._parts:
            if len(self._parts) > 32:
                self._parts.clear()
            x, size = self.nodes + shift, len(self.nodes)
            panel = (self._edges.searchsorted(x) - 1).clip(0, len(self._half) - 1)
            local = ((x - self._edges[panel]) / self._half[panel] - 1).clip(-1, 1)
            values = legendre.legvander(local, _ORDER) @ _INTEGRALS * self._half[panel, None]
            values[local == 1] = 0.0
            columns = panel[:, None] * _ORDER + np.arange(_ORDER)
            entries = (values.ravel(), columns.ravel(), np.arange(size + 1) * _ORDER)
            self._parts[shift] = panel.astype(np.int32), csr_array(entries, (size, size))
        return self._parts[shift]

    def _totals(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the integrals up to each panel's end, and beyond it."""
        totals = _WEIGHTS @ values.reshape(len(self._half), _ORDER, -1) * self._half[:, None]
        beyond = np.zeros_like(totals)
        beyond[:-1] = totals[:0:-1].cumsum(axis=0)[::-1]
        return totals.cumsum(axis=0), beyond

    def beaten(self, values: Floats, margin: float) -> Floats:
        """Return, at each node, the integral of ``values`` from a margin above it upward."""
        panel, part = self._part(margin)
        return (self._totals(values)[1][panel] + part @ values).clip(0)

    def tied(self, values: Floats, margin: float) -> Floats:
        """Return, at each node, the integral of ``values`` over the margin above it."""
        (low, low_part), (high, high_part) = self._part(0.0), self._part(margin)
        below, beyond = self._totals(values)
        # Subtract on the side with less mass, so that both tails keep their relative accuracy.
        whole = np.where(
            below[high] < beyond[low], below[high] - below[low], beyond[low] - beyond[high]
        )
        return (whole + (low_part - high_part) @ values).clip(0)


def ranking_probability(grid: Grid, groups: Sequence[Sequence[int]]) -> float:
    """Return the probability that groups of tied teams finish in the given order."""
    ends: dict[int, Floats] = {}
    for group in groups:
        states = {}
        for team in group:
            above = sum(grid.beaten(ends[last], grid.margin(last, team)) for last in ends)
            states[frozenset([team]), team] = grid.density(team) * (above if ends else 1.0)
        for _ in group[1:]:
            longer: dict[tuple[frozenset[int], int], Floats] = {}
            for (placed, last), values in states.items():
                for team in set(group) - placed:
                    term = grid.density(team) * grid.tied(values, grid.margin(last, team))
                    state = (placed | {team}, team)
                    longer[state] = longer.get(state, 0.0) + term
            states = longer
        ends = {last: values for (_, last), values in states.items()}
        if not any(values.any() for values in ends.values()):
            return 0.0
    return float(sum(grid.weights @ values[:, 0] for values in ends.values()))


def path_probabilities(grid: Grid, order: Indices, tied: Flags) -> Floats:
    """Return the probability of each path: an order of three or more teams, and its tied gaps.

    ``order`` has shape ``(paths, teams)`` and ``tied`` has ``(paths, teams - 1)``. Paths that begin
    alike share their integrals, and the last team is integrated in closed form.
    """
    count = order.shape[1]
    values, state = np.hstack([grid.density(team) for team in range(count)]), order[:, 0]
    for gap in range(count - 2):
        codes = (state * count + order[:, gap + 1]) * 2 + tied[:, gap]
        _, examples, longer = np.unique(codes, return_index=True, return_inverse=True)
        extended = np.empty((len(grid.nodes), len(examples)))
        for last, team, tie, rows in _by_step(order[examples], tied[examples], gap):
            integral = grid.tied if tie else grid.beaten
            earlier = values.take(state[examples[rows]], axis=1)
            extended[:, rows] = grid.density(team) * integral(earlier, grid.margin(last, team))
        values, state = extended, longer.astype(np.int32)
    found = np.empty(len(order))
    for last, team, tie, rows in _by_step(order, tied, count - 2):
        top = (grid.nodes - grid.mean[team]) / grid.sigma[team]
        bottom = top - grid.margin(last, team) / grid.sigma[team]
        within = np.where(bottom > 0, ndtr(-bottom) - ndtr(-top), ndtr(top) - ndtr(bottom))
        found[rows] = (grid.weights * (within if tie else ndtr(bottom))) @ values[:, state[rows]]
    return found


def _by_step(order: Indices, tied: Flags, gap: int) -> list[tuple[int, int, bool, Indices]]:
    """Group paths by the two teams around a gap and by whether it is tied."""
    codes = (order[:, gap] * order.shape[1] + order[:, gap + 1]) * 2 + tied[:, gap]
    groups = [np.flatnonzero(codes == code).astype(np.int32) for code in np.unique(codes)]
    return [(order[g[0], gap], order[g[0], gap + 1], tied[g[0], gap], g) for g in groups]


def win_probabilities(grid: Grid) -> Floats:
    """Return each team's probability of beating the runner-up by more than their margin.

    That is ``Σ_j ∫ f_j(x) (1 − F_i(x + margin_ij)) Π_{k≠i,j} F_k(x) dx``.
    """
    mean, sigma = grid.mean[:, None], grid.sigma[:, None]
    kinds, kind = np.unique(grid.margin_share, return_inverse=True)
    found = np.zeros(len(mean))
    for nodes in np.array_split(
        np.arange(len(grid.nodes)), 1 + len(mean) * len(grid.nodes) // 2**20
    ):
        z = (grid.nodes[nodes] - mean) / sigma
        below = np.exp(_total_of_others(log_ndtr(z))) * grid.weights[nodes]
        hazard = math.sqrt(2 / math.pi) / erfcx(-z / math.sqrt(2)) / sigma  # f / F
        for number, margin_share in enumerate(kinds):
            runner_up = _total_of_others(hazard * (kind == number)[:, None])
            ahead = ndtr(-z - np.sqrt(grid.margin_share[:, None] + margin_share) / sigma)
            found += (runner_up * below * ahead).sum(axis=1)
    return found


def _total_of_others(values: Floats) -> Floats:
    """Return the sum of all rows but each one. Subtracting it from the total would cancel."""
    others = np.zeros_like(values)
    others[1:] = values[:-1].cumsum(axis=0)
    others[:-1] += values[:0:-1].cumsum(axis=0)[::-1]
    return others
