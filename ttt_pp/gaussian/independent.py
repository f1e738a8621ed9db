"""A Gaussian with no correlation between competitors: a Markov chain for each competitor."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.queries import SkillGaussian, batches
from ttt_pp.model.arrays import Floats, Indices, take_runs
from ttt_pp.model.problem import Problem


class IndependentChains(SkillGaussian):
    """Each competitor's prior times a site on each skill. A query costs only its own chains."""

    def __init__(
        self, problem: Problem, precision: Floats, precision_mean: Floats, centre: Floats | None
    ) -> None:
        super().__init__(problem, centre)
        self._precision, self._pull = precision, precision_mean - precision * problem.prior.mean

    def _chains(self, skills: Any) -> MarkovChains:
        return MarkovChains.of(self._problem, skills).conditioned(self._precision[skills])

    @cached_property
    def _all_chains(self) -> MarkovChains:
        return self._chains(slice(None))

    def _whole_chains(self, contrasts: csr_array) -> Indices:
        skills = self._problem.skills
        return take_runs(skills.chain_start, np.unique(skills.competitor[contrasts.indices]))[0]

    def _narrowed(self, contrasts: Any) -> tuple[MarkovChains, csr_array]:
        """Return the chains of just the skills that are named, and the contrasts on those."""
        contrasts = csr_array(contrasts, dtype=float, copy=True)
        contrasts.sum_duplicates()
        whole = self._whole_chains(contrasts)
        named, column = np.unique(contrasts.indices, return_inverse=True)
        entries = (contrasts.data, column, contrasts.indptr)
        narrow = csr_array(entries, shape=(contrasts.shape[0], len(named)))
        return self._chains(whole).thinned(whole.searchsorted(named)), narrow

    def _shift(self) -> Floats:
        return self.multiply(self._pull[:, None])[:, 0]

    def multiply(self, vectors: Floats) -> Floats:
        return self._all_chains.multiply(vectors)

    def _deviations(self, count: int, rng: np.random.Generator) -> Floats:
        return self._all_chains.draws(count, rng)

    def mean(self, contrasts: Any) -> Floats:
        if self._known_centre is not None:
            return super().mean(contrasts)
        contrasts = csr_array(contrasts)
        whole = self._whole_chains(contrasts)
        shift = self._chains(whole).multiply(self._pull[whole, None])[:, 0]
        return contrasts[:, whole] @ (self._problem.prior.mean[whole] + shift)

    def covariance(self, contrasts: Any) -> Floats:
        chains, narrow = self._narrowed(contrasts)
        covariance = np.empty((narrow.shape[0],) * 2)
        for rows in batches(*narrow.shape):
            covariance[:, rows] = narrow @ chains.multiply(narrow[rows].T.toarray(order="C"))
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
