"""A record in numbers: a Gaussian prior over the skills, and what is observed of differences."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Floats, Indices, owners_of, sum_runs
from ttt_pp.model.chains import running_totals
from ttt_pp.model.drift import Steps
from ttt_pp.model.dynamics import evaluate, first_covariance, stack
from ttt_pp.model.layout import SCORE, Differences, Skills
from ttt_pp.model.record import Record
from ttt_pp.model.settings import Resolved
from ttt_pp.model.table import EventTable

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Prior(NamedTuple):
    """Along each chain, ``state = move @ previous state + N(0, noise)``.

    A skill is its ``mean`` plus the first entry of its state. At a chain's first skill the
    previous state is zero, so ``noise`` there is the competitor's prior covariance.

    Attributes
    ----------
    mean : ndarray, shape (skills,)
    move : ndarray, shape (skills, state, state), or None
        None for a walk, whose state is the skill alone and whose move is 1.
    noise : ndarray, shape (skills, state, state)
        It may be singular, or zero, at any skill but a chain's first.
    """

    mean: Floats
    move: Floats | None
    noise: Floats


def draw_margin_factor(p_draw: float) -> float:
    """Return ``Φ⁻¹((1 + p_draw) / 2)``, accurate for a tiny ``p_draw`` too."""
    if p_draw == 0:
        return 0.0
    from scipy.special import erfinv

    return math.sqrt(2) * float(erfinv(p_draw))


def later_steps(table: EventTable) -> tuple[Indices, Steps]:
    """Return every skill that is not its chain's first, and the steps that lead to them."""
    skills = table.layout.skills
    follows = skills.competitor[1:] == skills.competitor[:-1]
    steps = Steps(
        start=skills.time[:-1][follows],
        end=skills.time[1:][follows],
        competitor=skills.competitor[1:][follows],
        played=skills.played[1:][follows],
        played_at_start=skills.played[:-1][follows],
        keys=table.keys,
        clock=table.clock,
    )
    return np.arange(1, len(follows) + 1, dtype=np.int32)[follows], steps


@dataclass(frozen=True, eq=False)
class Problem:
    """What the engines solve. Each array is made on first use.

    A team performs at ``team_design @ skills + N(0, team_noise)``. A difference ``d`` is the better
    team's performance less the worse one's. A win observes ``d > bound``, a tie ``|d| ≤ bound``,
    and a score ``bound ~ N(d, score_variance)``.
    """

    record: Record

    @property
    def table(self) -> EventTable:
        """The events."""
        return self.record.table

    @property
    def skills(self) -> Skills:
        """The skills' labels and chains."""
        return self.table.layout.skills

    @property
    def differences(self) -> Differences:
        """The differences' teams and kinds."""
        return self.table.layout.differences

    @cached_property
    def competitors(self) -> Resolved:
        """Each competitor's prior, beta and drift scale."""
        return self.record.settings.resolve(self.record.model)

    @cached_property
    def prior(self) -> Prior:
        """The prior over all skills."""
        skills, own, drift = self.skills, self.competitors, self.record.model.drift
        later, steps = later_steps(self.table)
        dynamics = evaluate(drift, steps, own.drift_scale[steps.competitor])
        del steps
        count, size = len(skills.time), dynamics.noise.shape[1]
        first = first_covariance(drift, size, own.sigma, own.drift_scale, np)
        noise = stack(drift, first, len(own.sigma))[skills.competitor]
        noise[later] = dynamics.noise
        move = None
        if dynamics.move is not None:
            move = np.zeros((count, size, size))
            move[later] = dynamics.move
        # Zeros that are never written take no memory.
        mean = own.mu[skills.competitor] if own.mu.any() else np.zeros(count)
        if dynamics.gain is not None:
            gain = np.zeros(count)
            gain[later] = dynamics.gain
            mean += self.walk(gain)
        return Prior(mean, move, noise)

    def walk(self, increments: Floats) -> Floats:
        """Return running totals along each chain of ``increments``, shape ``(skills,)``."""
        return running_totals(increments, self.skills.chain_start)

    def by_team(self, of_member: Any) -> Floats:
        """Return each team's total of a value that each member has."""
        return sum_runs(of_member, self.table.team_start)

    @cached_property
    def team_noise(self) -> Floats:
        """The variance of each team's performance given the skills: ``Σ (weight · beta)²``."""
        table = self.table
        return self.by_team((self.competitors.beta[table.competitor] * table.weight) ** 2)

    def draw_margins(self, first: Indices, second: Indices) -> Floats:
        """Return the draw margin between each pair of teams. Weights do not enter it."""
        factor = draw_margin_factor(self.record.model.p_draw)
        if factor == 0:
            return np.zeros(len(first))
        spread = self.by_team((self.competitors.beta**2)[self.table.competitor])
        return factor * np.sqrt(spread[first] + spread[second])

    @cached_property
    def bound(self) -> Floats:
        """Each difference's draw margin, or its observed score margin in skill units."""
        _, better, worse, kind = self.differences
        bound, scored = self.draw_margins(better, worse), kind == SCORE
        margins = self.table.result[better[scored]] - self.table.result[worse[scored]]
        bound[scored] = margins / self.record.model.score_scale
        return bound

    @cached_property
    def score_variance(self) -> Floats:
        """The noise of each observed score margin in skill units, and 0 for ranks."""
        table = self.table
        if not table.scored.any():
            return np.zeros(len(self.differences.kind))
        sigma = np.nan_to_num(table.score_sigma, nan=self.record.model.score_sigma)
        return (table.scored * sigma**2)[owners_of(self.differences.start)]

    @property
    def log_jacobian(self) -> Floats:
        """What turns each event's log density in skill units into one in the scores' own."""
        margins = np.diff(self.differences.start) * self.table.scored
        return -math.log(self.record.model.score_scale) * margins

    @cached_property
    def team_design(self) -> csr_array:
        """The weight of each skill in each team, shape ``(teams, skills)``."""
        from scipy.sparse import csr_array

        table = self.table
        entries = (table.weight, self.skills.of_member, table.team_start)
        return csr_array(entries, shape=(len(table.result), len(self.skills.time)), copy=True)

    @cached_property
    def design(self) -> csr_array:
        """The weight of each skill in each difference, shape ``(differences, skills)``."""
        return self.team_design[self.differences.better] - self.team_design[self.differences.worse]
