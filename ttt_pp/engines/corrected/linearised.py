"""Some sites, their joint Gaussian, and what its probes say of the cavities and the evidence."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Cavities, Sites
from ttt_pp.gaussian.solver.probes import Tally
from ttt_pp.gaussian.solver.white import White
from ttt_pp.model.arrays import Flags, Floats, sum_runs
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution

# A cavity's variance leaves factorized EP's by half once they differ by this many standard errors.
_SIGNIFICANT = 2.0
_ROUGHLY = 1e-3


@dataclass(frozen=True, eq=False)
class Linearised:
    """The prior times some sites.

    Attributes
    ----------
    problem, sites
    mean, pull : ndarray, shape (skills,)
        The posterior means, and ``K⁻¹`` times their distance from the prior's.
    doubt : ndarray, shape (teams,)
        The variance of each team's skills under factorized EP's cavities.
    """

    problem: Problem
    sites: Sites
    mean: Floats
    pull: Floats
    doubt: Floats

    @classmethod
    def of(cls, problem: Problem, factorized: Solution) -> Linearised:
        """Take the sites of a factorized fit, whose means are already the joint Gaussian's."""
        skill, state = problem.skills.of_member, factorized.state
        precision, variance = state["member_precision"], factorized.variance[skill]
        pulls = state["member_precision_mean"] - precision * factorized.mean[skill]
        cavity = variance / np.maximum(1 - precision * variance, 1e-15)
        return cls(
            problem,
            Sites.stored(problem, state),
            factorized.mean,
            np.bincount(skill, pulls, len(factorized.mean)).astype(float),
            problem.by_team(cavity * problem.table.weight**2),
        )

    @cached_property
    def noise(self) -> GapNoise:
        """The locations' covariance given the skills."""
        return GapNoise(self.problem, self.sites)

    @cached_property
    def _independent(self) -> GapNoise:
        return GapNoise(self.problem, self.sites, self.doubt)

    @cached_property
    def is_pair(self) -> Flags:
        """Whether each gap is that of an event of two teams."""
        return ~np.repeat(self.problem.table.is_field, np.diff(self.problem.gaps.start))

    @cached_property
    def gaps(self) -> Floats:
        """The mean of each gap in skills."""
        return self.problem.design @ self.mean

    @cached_property
    def forces(self) -> Floats:
        """How hard each site pulls on its gap."""
        return self.noise.weigh(self.sites.location - self.gaps)

    @cached_property
    def _team_forces(self) -> Floats:
        forces = np.zeros(len(self.doubt))
        forces[self.problem.gaps.better] = self.forces
        forces[self.problem.gaps.worse] -= self.forces
        return forces

    def cavities(self, known: Floats, remainder: Tally, *, cautious: bool = True) -> Cavities:
        """Return the joint Gaussian's cavities between two teams, and factorized EP's in fields.

        ``remainder`` estimates each gap's variance, less what is ``known``. It is noisy, so if
        ``cautious`` it counts only as far as it is shown to differ from factorized EP's.
        That suits one gap, but biases a sum over all.
        """
        problem, precision = self.problem, self.is_pair / self.noise.pivots
        _, better, worse, _ = problem.gaps
        doubt = self.doubt[better] + self.doubt[worse]
        usual = doubt / (1 + precision * doubt)
        found = known + remainder.mean
        change = found.clip(0) - usual
        if cautious:
            change *= change**2 / (change**2 + (_SIGNIFICANT * remainder.error) ** 2).clip(1e-300)
        # Taken from factorized EP's, the share that is left stays accurate where it is small.
        left = 1 / (1 + precision * doubt)
        left = np.maximum(left - precision * change, left / 10)
        variance = np.where(
            self.is_pair,
            problem.pair_noise + (usual + change) / left,
            self._independent.cavity_variances,
        ).clip(1e-40)
        luck = (problem.team_noise + self.sites.blur) * self._team_forces
        return Cavities(self.gaps + luck[better] - luck[worse] - variance * self.forces, variance)

    def site_log_densities(self, cavities: Cavities) -> Floats:
        """Return the log density of each event's locations, under its cavities."""
        problem, sites, start = self.problem, self.sites, self.problem.gaps.start
        total = cavities.variance + sites.variance
        of_pairs = (np.log(2 * math.pi * np.abs(total)) + self.forces**2 * total)[start[:-1]]
        of_teams = (problem.team_noise + sites.blur + self.doubt) * self._team_forces**2
        misfit = sum_runs(of_teams, problem.table.event_start) + sum_runs(
            self.forces**2 * sites.variance, start
        )
        of_fields = self._independent.log_normalisers() - misfit / 2
        return np.where(problem.table.is_field, of_fields, -of_pairs / 2)

    @property
    def log_density_at_mean(self) -> float:
        """The log density of all the locations, but for ``−½ log det(K H)``."""
        misfit = (self.sites.location - self.gaps) @ self.forces
        misfit += (self.mean - self.problem.prior.mean) @ self.pull
        return float(self.noise.log_normalisers().sum() - misfit / 2)

    def move_to(self, matched: Sites, white: White, gap_variances: Floats) -> float:
        """Return about how far other sites would move a mean or a sigma, in sigmas."""
        precision = 1 / (self.problem.pair_noise + matched.variance)
        changed = matched.variance != self.sites.variance
        changed |= matched.location != self.sites.location
        if not changed.any():
            return 0.0
        forces = changed * (precision * (matched.location - self.gaps) - self.forces)
        stiffer, design = changed * (precision - 1 / self.noise.pivots), white.variables.design
        pulls = white.whitened(np.column_stack([design.T @ forces, design.power(2).T @ stiffer]))
        of_blocks = white.coloured(pulls)[:, 1] / 2
        pulls[:, 1] = 0.0
        shifts = white.coloured(white.solve(pulls, relative=_ROUGHLY)[0])[:, 0]
        variance = white.root.variances() + white.slow_variances()
        moves = shifts / np.sqrt(variance).clip(1e-300), of_blocks, stiffer * gap_variances / 2
        return float(np.abs(np.concatenate(moves)).max())

    def with_sites(self, sites: Sites, white: White) -> Linearised:
        """Return the Gaussian of other sites, whose matrix ``white`` is."""
        design = self.problem.design
        weigh = white.split.noise.weigh
        unbalanced = design.T @ weigh(sites.location - self.gaps) - self.pull
        mean = self.mean + white.multiply(unbalanced[:, None])[:, 0]
        pull = design.T @ weigh(sites.location - design @ mean)
        return Linearised(self.problem, sites, mean, pull, self.doubt)
