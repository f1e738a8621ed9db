"""The Gaussian that factorized EP itself holds: a Markov chain for each competitor."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.ep.joint.markov import Chains
from ttt_pp.ep.joint.queries import SkillGaussian, batches
from ttt_pp.model.arrays import Floats, Indices, take_runs
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution


class IndependentChains(SkillGaussian):
    """Each competitor's prior times its members' sites. A query costs only its own chains."""

    def __init__(self, problem: Problem, solution: Solution, until: float | None) -> None:
        super().__init__(problem)
        self._solution, self._until = solution, until
        self._is_smoothed = until is None and solution.method != "filter"

    @cached_property
    def _precision(self) -> Floats:
        return self._by_skill("member_precision")

    @cached_property
    def _pull(self) -> Floats:
        """The sites' gradient at the prior's mean."""
        return self._by_skill("member_precision_mean") - self._precision * self._problem.prior.mean

    def _by_skill(self, name: str) -> Floats:
        skills = self._problem.skills
        totals = np.bincount(skills.of_member, self._solution.state[name], self._count).astype(
            float
        )
        return totals if self._until is None else totals * (skills.time <= self._until)

    def _chains(self, skills: Any) -> Chains:
        return Chains.of(self._problem, skills).conditioned(self._precision[skills])

    @cached_property
    def _all_chains(self) -> Chains:
        return self._chains(slice(None))

    def _whole_chains(self, contrasts: csr_array) -> Indices:
        skills = self._problem.skills
        return take_runs(skills.chain_start, np.unique(skills.competitor[contrasts.indices]))[0]

    def _narrowed(self, contrasts: Any) -> tuple[Chains, csr_array]:
        """Return the chains of just the skills that are named, and the contrasts on those."""
        contrasts = csr_array(contrasts, dtype=float, copy=True)
        contrasts.sum_duplicates()
        whole = self._whole_chains(contrasts)
        named, column = np.unique(contrasts.indices, return_inverse=True)
        entries = (contrasts.data, column, contrasts.indptr)
        narrow = csr_array(entries, shape=(contrasts.shape[0], len(named)))
        return self._chains(whole).thinned(whole.searchsorted(named)), narrow

    @cached_property
    def centre(self) -> Floats:
        """The mean of every skill, shape ``(skills,)``."""
        if self._is_smoothed:
            return self._solution.mean
        return self._problem.prior.mean + self._times(self._pull[:, None])[:, 0]

    def _times(self, vectors: Floats) -> Floats:
        return self._all_chains.times(vectors)

    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        return self._all_chains.draws(count, rng)

    def mean(self, contrasts: Any) -> Floats:
        if self._is_smoothed:
            return super().mean(contrasts)
        contrasts = csr_array(contrasts)
        whole = self._whole_chains(contrasts)
        shift = self._chains(whole).times(self._pull[whole, None])[:, 0]
        return contrasts[:, whole] @ (self._problem.prior.mean[whole] + shift)

    def covariance(self, contrasts: Any) -> Floats:
        chains, narrow = self._narrowed(contrasts)
        covariance = np.empty((narrow.shape[0],) * 2)
        for rows in batches(*narrow.shape):
            covariance[:, rows] = narrow @ chains.times(narrow[rows].T.toarray(order="C"))
        covariance = (covariance + covariance.T) / 2
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
        return covariance

    def variance(self, contrasts: Any) -> Floats:
        chains, narrow = self._narrowed(contrasts)
        return np.maximum(chains.variances(narrow), 0)

    def draws(self, count: int, rng: np.random.Generator, contrasts: Any = None) -> Floats:
        if contrasts is None:
            return super().draws(count, rng)
        chains, narrow = self._narrowed(contrasts)
        out = np.empty((count, narrow.shape[0]))
        for rows in batches(count, max(narrow.shape)):
            out[rows] = (narrow @ chains.draws(rows.stop - rows.start, rng)).T
        return out + self.mean(contrasts)
