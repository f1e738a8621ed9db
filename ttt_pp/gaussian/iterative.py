"""The prior times the sites on the gaps, queried through `gaussian.solver`."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.queries import MeasuredGaussian
from ttt_pp.gaussian.solver.hats import Hats
from ttt_pp.gaussian.solver.probes import Probes
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.gaussian.solver.white import White
from ttt_pp.model.arrays import Floats
from ttt_pp.model.lanes import WIDTH
from ttt_pp.model.threads import one_thread

# A variance's relative error is about this, since conjugate gradients minimise just that error.
_FOR_VARIANCES = 1e-9


class IterativeGaussian(MeasuredGaussian):
    """Its memory is linear in the skills. Eight contrasts cost some tens of passes over them."""

    @cached_property
    def _white(self) -> White:
        variables = Variables(self._problem)
        return White(variables, Hats.of(variables), GapNoise(self._problem, self.sites))

    def explained(self, misfit: Floats) -> Floats:
        return self.multiply(self._problem.design.T @ self._white.split.noise.weigh(misfit))

    def multiply(self, vectors: Floats) -> Floats:
        return self._white.multiply(vectors)

    def _variances(self, vectors: Floats) -> Floats:
        return (vectors * self._white.multiply(vectors, _FOR_VARIANCES)).sum(axis=0)

    @one_thread()
    def probed_variances(self, contrasts: Any, probes: int, seed: int) -> Floats:
        """Estimate the variances of many contrasts at once, each on one competitor's skills."""
        white = self._white
        rows, total = white.variables.rows_of(contrasts), None
        for tally in white.each(
            lambda number: Probes(white, seed, number).remainders(rows), range(probes // WIDTH)
        ):
            total = tally.plus(total)
        assert total is not None
        return total.variances(white, rows)
