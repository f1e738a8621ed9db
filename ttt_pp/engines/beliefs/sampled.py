"""The beliefs of a sampler: its weighted draws themselves, so that skew and tails are kept."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array, eye_array

from ttt_pp.engines.beliefs.base import Beliefs, batches
from ttt_pp.engines.beliefs.points import Linear, Points, difference_of, linear_of, skills_until
from ttt_pp.gaussian.mixture import Mixture, resample
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.clock import LATEST
from ttt_pp.model.drifts import volatile_part
from ttt_pp.model.parameters import drift_names, outcome_parameters
from ttt_pp.model.problem import Problem

Groups = list[tuple[Indices, Problem]]

# Draws are halved so many times: into 128 groups, or 32 for each competitor.
_SPLITS, _SPLITS_EACH = 7, 5


@dataclasses.dataclass(eq=False)
class SampledBeliefs(Beliefs):
    """Each draw is one component, with its own values of any sampled parameters."""

    def __post_init__(self) -> None:
        problem, solution = self.problem, self.solution
        assert solution.draws is not None
        count = solution.draws.shape[0] * solution.draws.shape[1]
        self._draws = solution.draws.reshape(count, solution.draws.shape[2])
        self._all = np.arange(count, dtype=np.int32)
        logs = np.zeros(count) if solution.log_weights is None else solution.log_weights.ravel()
        weight = np.exp(logs - logs.max())
        self.weight = weight / weight.sum()
        found = dict(solution.parameters)
        if solution.trace is not None and "posterior" in solution.trace.children:
            traced = solution.trace["posterior"].data_vars.items()
            found |= {
                str(name): values.to_numpy()
                for name, values in traced
                if values.dims[2:] == ("competitor",) or name == "volatility"
            }
        names = problem.record.model.ranges()
        self._sampled = {k: v.reshape(count, -1) for k, v in found.items() if k in names}
        self._record = problem.record
        if "volatility" in found and volatile_part(problem.record.model.drift):
            self._give_own_gammas(found["volatility"].reshape(count, -1))
        others = "beta", *outcome_parameters(problem.record.model)
        self._of_prior = [name for name in self._sampled if name not in others]

    def _give_own_gammas(self, of_entrants: Floats) -> None:
        """Given its volatility, a competitor has a plain walk: a gamma of its own and no spread."""
        model, played = self._record.model, np.diff(self.problem.skills.chain_start) > 0
        volatility = of_entrants[:, (played.cumsum() - 1).clip(0)]
        drift, names = model.drift, dict[str, str]()
        for full, own in drift_names(model).items():
            marked = volatile_part(drift.with_arrays(**{own: None}))
            names |= {name: full for name in ("gamma", "spread") if getattr(marked, name) is None}
        gamma, spread = (self.parameter(names[name]) for name in ("gamma", "spread"))
        self._sampled.pop(names["spread"], None)
        self._sampled[names["gamma"]] = gamma * np.exp(spread * volatility)
        self._record = dataclasses.replace(
            self._record, model=model.updated(**{names["spread"]: 0})
        )

    def parameter(self, name: str, competitors: Indices | None = None) -> Floats:
        if name not in self._sampled:
            return super().parameter(name)
        values = self._sampled[name]
        if competitors is None or values.shape[1] == 1:
            return values
        # A stranger has no value of its own, and takes each competitor's in turn.
        rows = self._all[:, None]
        return values[rows, np.where(competitors < 0, rows % values.shape[1], competitors)]

    def _groups(self, competitor: int, splits: int) -> Groups:
        """Return draws with nearly equal parameters of the prior, and a problem for each group.

        Evaluating a drift once for each draw would take seconds for every query.
        """
        if not self._of_prior:
            return [(self._all, self.problem)]
        record, who = self._record, np.array([competitor], np.int32)
        sampled = {name: self.parameter(name, who)[:, 0] for name in self._of_prior}
        groups = [self._all]
        for split in range(min(splits, int(np.log2(len(self._all))))):
            values = sampled[self._of_prior[split % len(sampled)]]
            groups = [half for g in groups for half in np.array_split(g[values[g].argsort()], 2)]
        averages = ({name: float(v[g].mean()) for name, v in sampled.items()} for g in groups)
        records = (dataclasses.replace(record, model=record.model.updated(**a)) for a in averages)
        return list(zip(groups, map(Problem, records), strict=True))

    @cached_property
    def _shared_groups(self) -> Groups | None:
        """The groups that serve all competitors, unless each has parameters of its own."""
        if any(self._sampled[name].shape[1] > 1 for name in self._of_prior):
            return None
        return self._groups(0, _SPLITS)

    def _apply(self, matrix: csr_array, rows: Indices) -> Floats:
        """Return ``matrix @ skills`` for some draws, reading only the skills that it uses."""
        used, columns = np.unique(matrix.indices, return_inverse=True)
        narrow = csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], len(used)))
        return (narrow @ self._draws[rows[:, None], self.solution.draw_columns(used)].T).T

    def _evaluate(self, query: Callable[[Problem], Linear], competitor: int, size: int) -> Floats:
        """Return a query's mean and noise at each draw, shape ``(2, draws, size)``."""
        found = np.empty((2, len(self._all), size))
        for rows, problem in self._shared_groups or self._groups(competitor, _SPLITS_EACH):
            matrix, offset, noise, _ = query(problem)
            found[0, rows], found[1, rows] = self._apply(matrix, rows) + offset, noise
        return found

    def _sums(self, points: Points, mix: csr_array) -> Mixture:
        def part(rows: Indices | slice, problem: Problem) -> Linear:
            return linear_of(problem, points.take(rows)).mixed(mix[:, rows])

        size = mix.shape[0]
        if self._shared_groups:
            return Mixture(self.weight, *self._evaluate(partial(part, slice(None)), 0, size))
        total = np.zeros((2, len(self._all), size))
        for who in np.unique(points.competitor):
            rows = np.flatnonzero(points.competitor == who).astype(np.int32)
            total += self._evaluate(partial(part, rows), who, size)
        return Mixture(self.weight, *total)

    def _appearances(self, points: Points) -> Indices:
        """Return the skill that each point is, or -1 if it is at no appearance."""
        skills, who = self.problem.skills, points.competitor
        found = np.full(len(who), -1, np.int32)
        known = np.flatnonzero(who >= 0)
        last = skills_until(skills, who[known], points.time[known]) - 1
        played = last >= skills.chain_start[who[known]]
        known, last = known[played], last[played]
        time = points.time[known]
        found[known] = np.where((time == LATEST) | (time == skills.time[last]), last, -1)
        return found

    def marginals(self, points: Points) -> tuple[Floats, Floats]:
        linear = linear_of(self.problem, points)
        mean, variance = linear.moments(self.solution.mean, self.solution.variance)
        rest = self._appearances(points) < 0 if self._of_prior else ~linear.simple
        if rest.any():
            mean[rest], variance[rest] = self.jointly(points.take(rest)).marginals()
        return mean, variance

    def jointly(self, points: Points) -> Mixture:
        skill = self._appearances(points)
        if (skill < 0).any():
            return self._sums(points, eye_array(len(skill), format="csr"))
        mean = self._draws[:, self.solution.draw_columns(skill)]
        return Mixture(self.weight, mean, np.zeros(mean.shape))

    def sums(self, points: Points, mix: csr_array) -> tuple[Floats, Floats]:
        return self._sums(points, mix).marginals()

    def difference(self, pair: Points) -> tuple[float, float]:
        first, second = pair.competitor
        if first == second:
            query = partial(difference_of, pair=pair)
            mean, variance = Mixture(self.weight, *self._evaluate(query, first, 1)).marginals()
        else:
            mean, variance = self.sums(pair, csr_array([[1.0, -1.0]]))
        return float(mean[0]), float(variance[0])

    def draws(
        self, points: Points, count: int, rng: np.random.Generator, *, correlated: bool
    ) -> Iterator[Floats]:
        skills = self.jointly(points)
        chosen = resample(self.weight, count, rng.random())
        for rows in np.array_split(chosen, len(batches(count, len(points.time)))):
            mean = skills.mean[rows]
            yield mean + np.sqrt(skills.variance[rows]) * rng.standard_normal(mean.shape)

    def covariance(self, contrasts: csr_array, *, correlated: bool = False) -> Floats:
        values = self._apply(contrasts, self._all)
        return Mixture(self.weight, values, np.zeros(values.shape)).summary()[1]
