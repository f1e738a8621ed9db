"""A cheap function of the model that has the corrected evidence's slope.

Given the sites, the slope of ``log det(K H)`` is that of the blocks' own, which is exact, plus
terms in ``dK`` and in the noise that are means over the probes. No solve is needed.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ttt_pp.engines.corrected.linearised import Linearised
from ttt_pp.engines.joint.held import Outcomes
from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Cavities, noise_bands
from ttt_pp.gaussian.solver.probes import Probes
from ttt_pp.gaussian.solver.root import Root
from ttt_pp.gaussian.solver.split import Split
from ttt_pp.model.arrays import Floats
from ttt_pp.model.lanes import WIDTH
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Held


class Reading(NamedTuple):
    """One batch's `Probes.prior_pulls`, and its weights on the `noise_bands`."""

    left: Floats
    right: Floats
    bands: Floats


def read(probes: Probes, gaps: list[Floats], noise: GapNoise) -> Reading:
    """Keep what the slope needs of a batch, given its `Probes.gaps`."""
    left, right, plain = map(noise.weigh, gaps)
    bands = np.zeros((2, len(left)))
    for sign, one, other in ((1, left, right), (-1, plain, plain)):
        bands[0] += sign * np.einsum("gq,gq->g", one, other)
        if noise.has_fields:
            bands[1, :-1] += sign * (one[:-1] * other[1:] + one[1:] * other[:-1]).sum(axis=1)
    left, right = probes.prior_pulls()
    return Reading(left, right, bands)


def held_evidence(
    fit: Linearised, cavities: Cavities, split: Split, readings: list[Reading]
) -> Held:
    """Return the function, which is right only in its first derivatives at the fit's model."""
    count, variables, within = WIDTH * len(readings), split.variables, split.within
    pull = np.bincount(variables.of_skill, fit.pull, len(variables))
    left = np.column_stack([pull, *(reading.left / count for reading in readings)])
    right = np.column_stack([pull, *(reading.right for reading in readings)])
    bands = np.sum([reading.bands for reading in readings], axis=0) / count
    sites, gaps, pulls, own = fit.sites, fit.gaps, fit.pull, fit.noise
    outcomes = Outcomes(sites, cavities, fit.problem.pair_noise)

    def evidence(problem: Problem) -> float:
        measured, total = outcomes.under(problem)
        noise, prior = GapNoise(problem, measured), MarkovChains.of(problem, variables.skill)
        same = np.array_equal(noise.pivots, own.pivots)
        root = Root(variables, prior, within if same else Split(variables, noise).within)
        misfit = measured.location - gaps
        variance, beside = noise_bands(problem, problem.team_noise)
        variance = variance + (measured.variance - sites.variance)
        twice = np.vdot(left, prior.multiply(right)) - root.log_narrowing
        twice += bands[0] @ variance + bands[1] @ beside - misfit @ noise.weigh(misfit)
        return float(total + noise.log_normalisers().sum() + pulls @ problem.prior.mean + twice / 2)

    return evidence
