"""A problem's outcomes, as observations of its gaps: all that an engine asks of the likelihoods."""

import math
from functools import cached_property

import numpy as np

from ttt_pp.gaussian.sites import FLAT, Cavities, Sites
from ttt_pp.likelihoods.tilting import NOISE, OFFSET, SCORE, TIE, WIN, Observed
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.problem import Problem


class Observations:
    """One observation of each gap.

    Attributes
    ----------
    is_gaussian : ndarray of bool, shape (gaps,)
        Where the likelihood is a Gaussian site already, whatever the cavity.
    noise : ndarray, shape (gaps,)
        The variance that an observation adds to its gap.
    constant : ndarray, shape (events,)
        What completes each event's ``log Z``, such as the Jacobian of the scores' units.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        scored, counts = problem.table.scored, np.diff(problem.gaps.start)
        self.is_gaussian = np.repeat(scored, counts)
        self.noise = np.repeat(problem.score_variance, counts)
        self.constant = -math.log(problem.record.model.score_scale) * (counts * scored)

    @cached_property
    def rows(self) -> Observed:
        """The observations in the problem's order."""
        problem, scored = self._problem, self.is_gaussian
        _, better, worse, tied = problem.gaps
        bound, result = problem.draw_margins(better, worse), problem.table.result
        margins = result[better[scored]] - result[worse[scored]]
        bound[scored] = margins / problem.record.model.score_scale
        return Observed.of(np.where(scored, SCORE, np.where(tied, TIE, WIN)), self.noise, bound)

    def shifted(self, gaps: Indices, offset: Floats | float, *noises: Floats) -> Observed:
        """Return the rows of some gaps, for a caller that leaves out a mean and some noises."""
        rows = self.rows.take(gaps)
        del self.rows  # A large fit would hold them twice.
        rows.values[:, OFFSET] = offset
        for noise in noises:
            rows.values[:, NOISE] += noise
        return rows

    def sites(self, location: Floats, variance: Floats) -> Sites:
        """Return the sites on the gaps, given what `tilting.site` found for each."""
        return Sites(location, np.maximum(variance + self.noise, 1 / FLAT))

    def match(self, cavities: Cavities) -> tuple[Sites, Floats]:
        """Return the sites that give each cavity its true moments, and each ``log Z``."""
        tilted = self.rows.at(*cavities)
        return self.sites(tilted.location, tilted.variance), tilted.log_z
