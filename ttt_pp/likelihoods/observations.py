"""A problem's outcomes, as observations of its gaps: all that an engine asks of the likelihoods."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.gaussian.chains import MarkovChains
from ttt_pp.gaussian.sites import FLAT, Cavities, Sites
from ttt_pp.likelihoods import normal
from ttt_pp.likelihoods.cases import LEAST_PRECISION
from ttt_pp.likelihoods.events import PairEvents, kinds_of
from ttt_pp.likelihoods.tilting import BOUND, NOISE, NOTHING, SCORE, TIE, WIN, Observed
from ttt_pp.model.arrays import Flags, Floats, Indices, compact
from ttt_pp.model.problem import Problem


class Observations:
    """One observation of each gap.

    A likelihood that is not log-concave can call for a site of negative precision, and too many of
    those leave no Gaussian. So each is limited to what is sure to be safe, until `free_sites`.

    Attributes
    ----------
    is_gaussian : ndarray of bool, shape (gaps,)
        Where the likelihood is a Gaussian site already, whatever the cavity.
    is_log_concave : bool
        Whether every likelihood is, so that the posterior has one mode.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        table = problem.table
        # Zeros that are never written take no memory.
        self._scores = np.zeros(len(table), bool)
        self.is_gaussian = np.zeros(len(problem.gaps.better), bool)
        if compact(table.scored).any():
            self._scores = table.scored & problem.has_closed_form & (table.importance > 0)
            self.is_gaussian = np.repeat(self._scores, np.diff(problem.gaps.start))
        self._kinds = kinds_of(problem, ~problem.has_closed_form)
        model = problem.record.model
        self.is_log_concave = all(
            (
                model.score_likelihood if table.scored[events[0]] else model.rank_likelihood
            ).is_log_concave
            for events in self._kinds
        )
        self._case_gaps: Indices = np.zeros(0, np.int32)

    @cached_property
    def constant(self) -> Floats:
        """What completes each event's ``log Z``, such as the Jacobian of the scores' units."""
        problem, scale = self._problem, self._problem.record.model.score_scale
        if not self._scores.any():
            return np.zeros(len(self._scores))
        constant = -math.log(scale) * (np.diff(problem.gaps.start) * self._scores)
        powered: Flags = self._scores & (problem.table.importance != 1)
        if powered.any():
            events = PairEvents.of(problem, powered)
            variance = events.sigma**2 + events.score_sigma**2
            constant[powered] = normal.log_constant(
                variance, problem.table.importance[powered], scale
            )
        return constant

    @cached_property
    def rows(self) -> Observed:
        """The observations in the problem's order."""
        rows = Observed.of(*self._closed_forms())
        return self._with_cases(rows) if self._kinds else rows

    def _closed_forms(self) -> tuple[Any, Any, Floats]:
        problem, table, scored = self._problem, self._problem.table, self.is_gaussian
        start, better, worse, tied = problem.gaps
        bound = problem.draw_margins(better, worse)
        form = np.where(tied, np.int8(TIE), np.int8(WIN))
        noise: Any = 0.0
        if scored.any():
            margins = table.result[better[scored]] - table.result[worse[scored]]
            form[scored], bound[scored] = SCORE, margins / problem.record.model.score_scale
            own = problem.margin_variance * problem.noise_share
            noise = scored * np.repeat(own, np.diff(start))
        if (exact := problem.record.is_exact_field).any():
            form[tied & np.repeat(exact, np.diff(start))] = NOTHING
        if not table.importance.all():
            form[np.repeat(table.importance == 0, np.diff(start))] = NOTHING
        return form, noise, bound

    def _with_cases(self, rows: Observed) -> Observed:
        problem, table, gaps = self._problem, self._problem.table, self._problem.gaps
        # Ties get a tape of their own, so that wins do not pay for them.
        parts = [e[gaps.tied[gaps.start[e]] == tie] for e in self._kinds for tie in (False, True)]
        parts = [events for events in parts if len(events)]
        self._case_gaps = gaps.start[np.concatenate(parts)]
        side = np.where(gaps.better[gaps.start[:-1]] == table.event_start[:-1], 1.0, -1.0)
        groups = [(PairEvents.of(problem, e), table.importance[e], side[e]) for e in parts]
        rows = rows.with_cases(self._case_gaps, groups)
        least = 0.0 if self.is_log_concave else self._safe_precision[self._case_gaps]
        rows.cases[:, LEAST_PRECISION] = least
        return rows

    @cached_property
    def _safe_precision(self) -> Floats:
        """The least precision of each gap's site under which every cavity is sure to be proper.

        Sites of precisions ``−τ`` on skills of prior variances ``V`` are safe if ``Σ τ V < 1`` for
        each competitor. Its first ``k`` events get ``1 − 1 / (1 + 9k)`` of that allowance, which
        owes nothing to later events. The Cauchy–Schwarz inequality carries this over to gaps.
        """
        problem, skills = self._problem, self._problem.skills
        count = np.bincount(skills.of_member, minlength=len(skills.time))
        before = 1 + 9.0 * skills.played
        share = 9 / (before * (before + 9 * count))
        variance = MarkovChains.of(problem).marginal_variances() / share
        of_team = problem.by_team(variance[skills.of_member] * problem.table.weight**2)
        of_team = of_team + problem.performance_noise
        return -1 / np.maximum(of_team[problem.gaps.better] + of_team[problem.gaps.worse], 1 / FLAT)

    def free_sites(self, free: Flags | bool) -> None:
        """Lift the limit on negative precisions for these gaps, and set it for all others."""
        cases, gaps = self.rows.cases, self._case_gaps
        cases[:, LEAST_PRECISION] = np.where(free, -np.inf, self._safe_precision)[gaps]

    def within_limits(self, sites: Sites, cavities: Cavities) -> Sites:
        """Return sites raised to their limits, each with the same pull at its cavity's mean."""
        if not (sites.variance < 0).any():
            return sites
        least = np.full(len(sites.variance), -np.inf)
        cases = self.rows.cases
        least[self._case_gaps] = cases[:, LEAST_PRECISION]
        with np.errstate(divide="ignore"):
            least = np.where(np.isinf(least), least, 1 / (1 / least + self.noise))
        precision, precision_mean = sites.natural
        raised = np.maximum(least - precision, 0)
        natural = precision + raised, precision_mean + raised * cavities.mean
        return Sites.from_natural(*natural)._replace(blur=sites.blur)

    def limited(self, sites: Sites) -> Flags:
        """Return which sites are negative and at their limit."""
        if not (negative := sites.variance < 0).any():
            return negative
        return negative & np.isclose((sites.variance - self.noise) * self._safe_precision, 1)

    def diagnostics(self, sites: Sites) -> dict[str, float | bool | str]:
        """Count the sites that are negative and those held at their limit, if there are any."""
        counts = {"negative_sites": sites.variance < 0, "limited_sites": self.limited(sites)}
        found = {name: int(flags.sum()) for name, flags in counts.items()}
        return dict(found) if found["negative_sites"] else {}

    @cached_property
    def noise(self) -> Floats:
        """The variance that each observation adds to its gap."""
        if not (self._kinds or self.is_gaussian.any()):
            return np.broadcast_to(0.0, len(self.is_gaussian))
        return self.rows.values[:, NOISE].copy()

    def shifted(self, gaps: Indices | slice, offset: Floats | float, noise: Any) -> Observed:
        """Return the rows of some gaps, for a caller that leaves out each gap's mean and noise."""
        if self._kinds:
            rows, own, bound = self.rows, self.noise, self.rows.values[:, BOUND]
        else:
            form, own, bound = self._closed_forms()
            rows = Observed(form, np.zeros((0, 3)))
        columns = [np.atleast_1d(column) for column in (offset, own + noise, bound)]
        if all((column == column[:1]).all() for column in columns):
            columns = [column[:1] for column in columns]
        columns = [column[gaps] if len(column) > 1 else column for column in columns]
        values = np.column_stack(np.broadcast_arrays(*columns))
        return rows._replace(form=rows.form[gaps], values=values)

    def sites(self, location: Floats, variance: Floats) -> Sites:
        """Return the sites on the gaps, given what `tilting.site` found for each."""
        variance = variance + self.noise
        variance[~((variance > 1 / FLAT) | (variance < -1 / FLAT))] = 1 / FLAT
        return Sites(location, variance)

    def match(self, cavities: Cavities) -> tuple[Sites, Floats]:
        """Return the sites that give each cavity its true moments, and each ``log Z``."""
        tilted = self.rows.at(*cavities)
        return self.sites(tilted.location, tilted.variance), tilted.log_z
