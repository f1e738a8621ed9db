"""The sites that joint EP must find: one on a gap, or in a partial order one on each team.

A partial order is matched as a whole. Its cavity is taken as independent teams that give the gaps
nearly the same covariance, with the means that keep the posterior's.

References
----------
Opper and Winther (2005), Expectation consistent approximate inference.
"""

import math

import numpy as np

from ttt_pp.gaussian.sites import FLAT, Cavities, Sites
from ttt_pp.gaussian.smoothed import Smoothed
from ttt_pp.likelihoods.fields.groups import BLUR, LOCATION
from ttt_pp.likelihoods.fields.partial_orders import EVIDENCE, PartialOrders
from ttt_pp.likelihoods.observations import Observations
from ttt_pp.model.arrays import Floats, owners_of
from ttt_pp.model.chains import running_totals
from ttt_pp.model.problem import Problem

_ACCURACY = 1e-10


class FreeSites:
    """Moves between all gaps' sites and one flat list of those that are free.

    Attributes
    ----------
    gaps : ndarray
        The gaps whose own site depends on its cavity.
    events, grouped_gaps, teams : ndarray
        The partial orders, with their gaps and their teams, best first.
    """

    def __init__(self, problem: Problem, observations: Observations) -> None:
        self._problem, self._observations = problem, observations
        self.events = np.flatnonzero(problem.has_groups)
        self.grouped_gaps, self.teams, self._start, follows = problem.gaps.teams_of(self.events)
        is_fixed = observations.is_gaussian.copy()
        is_fixed[self.grouped_gaps] = True
        self.gaps, self._event = np.flatnonzero(~is_fixed), owners_of(self._start)
        self._orders = PartialOrders(self._start, follows)
        self._worse = np.delete(np.arange(len(self.teams)), self._start[:-1])
        noise = self._noise = problem.team_noise[self.teams]
        # A team's site is mixed as one on its skills, which keeps its precision finite.
        self._floor = np.where(noise > 0, noise, problem.record.model.sigma**2)

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self._event, values, len(self.events)).astype(float)

    def _centred(self, values: Floats, precision: Floats) -> Floats:
        return values - (self._totals(values * precision) / self._totals(precision))[self._event]

    def _of_teams(self, sites: Sites) -> tuple[Floats, Floats]:
        """Return the teams' locations, each event's about 0, and their blurs."""
        steps, blur = np.zeros(len(self.teams)), sites.blur[self.teams]
        steps[self._worse] = -sites.location[self.grouped_gaps]
        return self._centred(running_totals(steps, self._start), 1 / (blur + self._floor)), blur

    def _with_teams(self, sites: Sites, location: Floats, blur: Floats) -> Sites:
        sites = Sites(sites.location.copy(), sites.variance.copy(), 0 * self._problem.team_noise)
        sites.location[self.grouped_gaps] = location[self._worse - 1] - location[self._worse]
        sites.variance[self.grouped_gaps], sites.blur[self.teams] = 1 / FLAT, blur
        return sites

    def listed(self, sites: Sites) -> Sites:
        """Return the free sites."""
        location, variance = sites.location[self.gaps], sites.variance[self.gaps]
        if not len(self.events):
            return Sites(location, variance)
        of_teams, blur = self._of_teams(sites)
        return Sites(np.append(location, of_teams), np.append(variance, blur + self._floor))

    def placed(self, listed: Sites, others: Sites) -> Sites:
        """Return all gaps' sites, with a list in place of the free ones."""
        count, sites = len(self.gaps), Sites(others.location.copy(), others.variance.copy())
        sites.location[self.gaps] = listed.location[:count]
        sites.variance[self.gaps] = listed.variance[:count]
        if not len(self.events):
            return sites
        blur = np.maximum(listed.variance[count:] - self._floor, 0)
        return self._with_teams(sites, listed.location[count:], blur)

    def cavities(self, fitted: Smoothed) -> Cavities:
        """Return those of the free sites."""
        mean, variance = (values[self.gaps] for values in fitted.cavities)
        if not len(self.events):
            return Cavities(mean, variance)
        location, blur = self._of_teams(fitted.sites)
        total, pull = np.empty(len(blur)), np.zeros(len(blur))
        for event, precision in fitted.partial_orders:
            first = self._start[self.events.searchsorted(event)]
            own = slice(first, first + len(precision) + 1)
            total[own] = _independent_variances(precision, blur[own] + self._floor[own])
        total = np.maximum(total, blur + self._noise)
        pull[self._worse - 1] = fitted.gradient[self.grouped_gaps]
        pull[self._worse] -= fitted.gradient[self.grouped_gaps]
        return Cavities(np.append(mean, location - total * pull), np.append(variance, total - blur))

    def match(self, of_gaps: Cavities, listed: Cavities) -> tuple[Sites, Floats, Floats]:
        """Return the matched sites, each gap's ``log Z``, and each partial order's."""
        sites, log_z = self._observations.match(of_gaps)
        if not len(self.events):
            return sites, log_z, np.zeros(0)
        mean, variance = (values[len(self.gaps) :] for values in listed)
        of_orders, teams = (
            self._orders.settle(mean, variance, _ACCURACY, EVIDENCE),
            self._orders.teams,
        )
        return self._with_teams(sites, teams[:, LOCATION], teams[:, BLUR]), log_z, of_orders

    def log_densities(self, sites: Sites, listed: Cavities) -> Floats:
        """Return the log density of each partial order's locations, under its cavity."""
        if not len(self.events):
            return np.zeros(0)
        mean, variance = (values[len(self.gaps) :] for values in listed)
        location, blur = self._of_teams(sites)
        precision = 1 / np.maximum(variance + blur, 1 / FLAT)
        misfit = self._centred(location - mean, precision)
        terms = np.log(precision / (2 * math.pi)) - precision * misfit**2
        return (self._totals(terms) - np.log(self._totals(precision) / (2 * math.pi))) / 2


def _independent_variances(precision: Floats, noise: Floats) -> Floats:
    """Fit teams' variances to those of their distances from the field's average.

    ``precision`` is that of adjacent gaps. Teams with far more ``noise`` than the third least count
    for little in the average, since rounding spoils their covariances.
    """
    count, scale = len(noise), precision.diagonal() ** -0.5
    share = 1 / (1 + noise / (100 * np.partition(noise, 2)[2]))
    share /= share.sum()
    # A team is below the first by the sum of the gaps above it.
    below = np.tri(count, count - 1, -1)
    distances = ((below - share @ below) * scale).T
    found = (distances * np.linalg.solve(precision * scale * scale[:, None], distances)).sum(axis=0)
    own = 1 - 2 * share
    of_average = (share**2 / own) @ found / (1 + np.sum(share**2 / own))
    return (found - of_average) / own
