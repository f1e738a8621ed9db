"""From users' teams to the distribution of those teams' performances."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfinv

from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of
from ttt_pp.model.errors import ConflictingCompetitorConfig, InvalidParameter, NonFiniteResult
from ttt_pp.model.events import SETTINGS, Member, as_teams
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.problem import Problem
from ttt_pp.model.settings import Settings, collect_changes
from ttt_pp.posterior.beliefs import Beliefs
from ttt_pp.posterior.labels import unknown_key
from ttt_pp.posterior.mixture import Mixture
from ttt_pp.posterior.points import Points

MAX_CORRELATED_TEAMS = 1_000
"""The most teams in a prediction whose teams are correlated, or known through draws."""

# A performance that is certain gets this share of the widest one's variance, to stay a density.
_LEAST_VARIANCE = 1e-14


class Performances(NamedTuple):
    """What decides an event, for each component of a fit's mixture.

    Attributes
    ----------
    total : Mixture
        The teams' performances, noise included.
    noise : ndarray, shape (components, teams)
        Their variances given the skills: ``Σ (weight · beta)²``.
    reach : ndarray, shape (components, teams)
        The draw margin between two teams is the square root of their total reach.
    """

    total: Mixture
    noise: Floats
    reach: Floats

    @property
    def teams(self) -> int:
        """The number of teams."""
        return self.noise.shape[1]

    @property
    def allows_ties(self) -> bool:
        """Whether any pair of teams has a draw margin."""
        return bool(self.reach.any())

    def lead(self) -> tuple[Floats, Floats, Floats]:
        """Return the mean and variance of the first team's lead on the second, and their margin."""
        _, mean, variance, covariance = self.total
        spread = variance[:, 0] + variance[:, 1]
        if covariance is not None:
            spread = spread + max(covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1], 0.0)
        return mean[:, 0] - mean[:, 1], spread, np.sqrt(self.reach[:, 0] + self.reach[:, 1])

    def as_gaussian(self) -> Performances:
        """Return one component with this mixture's moments, and its average noise and reach."""
        weight = self.total.weight
        if len(weight) == 1:
            return self
        mean, covariance = self.total.summary()
        own = weight @ self.total.variance
        total = Mixture(np.ones(1), mean[None], own[None], covariance - np.diag(own))
        return Performances(total, (weight @ self.noise)[None], (weight @ self.reach)[None])

    def independent_variance(self) -> Floats | None:
        """Return variances of independent teams that have the same gaps, if there are any.

        Only gaps matter, so a level that all teams share drops out. Three teams nearly always
        have such variances, since their three gaps determine them.
        """
        weight, _, variance, covariance = self.total
        if len(weight) > 1:
            return None
        if covariance is None:
            return variance[0]
        own = covariance.diagonal()
        gaps, count = own[:, None] + own - 2 * covariance, self.teams
        totals = gaps.sum(axis=1)
        fitted = (totals - totals.sum() / (2 * count - 2)) / max(count - 2, 1)
        misfit = gaps - (fitted[:, None] + fitted) * (1 - np.eye(count))
        found = fitted + variance[0]
        usable = found.min() > 0 and np.abs(misfit).max() <= 1e-10 * found.min()
        return found if usable else None


def points_of(problem: Problem, members: Sequence[Member], time: Any) -> Points:
    """Return members as points, or refuse a stranger or a setting that the fit did not have."""
    table = problem.table
    who, strangers = [], []
    for member in members:
        number = table.find(member.key)
        if number is not None:
            _check_settings(problem, member, number)
        elif problem.record.model.unknown_keys == "prior":
            strangers.append(member)
        else:
            raise unknown_key(table, member.key)
        who.append(-1 if number is None else number)
    if not strangers:
        return Points.at(who, time)
    index = {key: number for number, key in enumerate(dict.fromkeys(m.key for m in strangers))}
    settings = Settings.default(0).updated(index, collect_changes(strangers))
    return Points.at(who, time, settings.take([index[member.key] for member in strangers]))


def _check_settings(problem: Problem, member: Member, number: int) -> None:
    given = {name: value for name in SETTINGS if (value := getattr(member, name)) is not None}
    if not given:
        return
    own = problem.competitors
    fitted = {
        "prior": Gaussian(own.mu[number], own.sigma[number]),
        "beta": float(own.beta[number]),
        "drift_scale": float(own.drift_scale[number]),
        "effect": bool(problem.record.settings.effect[number]),
    }
    for name, value in given.items():
        if value != fitted[name]:
            raise ConflictingCompetitorConfig(
                f"The query sets the {name} of {member.key!r} to {value!r}, but the fit has "
                f"{fitted[name]!r}. Leave the setting out, or register it and fit again."
            )


def performances_of(beliefs: Beliefs, teams: Any, time: float) -> Performances:
    """Return the performances of a line-up at a position on the clock."""
    lineup = as_teams(teams)
    seats = [member for team in lineup for member in team]
    starts = starts_of([len(team) for team in lineup])
    members, place = distinct(seats)
    points = points_of(beliefs.problem, members, time)
    effect, beta = effects_and_betas(beliefs, points)
    shared = np.bincount(place) > 1
    if shared.any():
        _check_seats(members, place, owners_of(starts), effect)
    if len(lineup) > MAX_CORRELATED_TEAMS and (shared.any() or not beliefs.is_independent):
        raise InvalidParameter(
            f"The number of teams is {len(lineup):,}, but may be {MAX_CORRELATED_TEAMS:,} at most "
            "where they are correlated. Predict from a factorized fit, with no shared effect."
        )
    weight, skills = np.array([member.weight for member in seats], float), beliefs.jointly(points)

    def by_team(of_seat: Floats) -> Floats:
        return np.add.reduceat(of_seat, starts[:-1], axis=1)

    with np.errstate(all="ignore"):
        noise = by_team((beta[:, place] * weight) ** 2)
        mean = by_team(skills.mean[:, place] * weight)
        variance, covariance = skills.variance, None
        if skills.covariance is not None or (shared.any() and variance[:, shared].any()):
            loads = np.zeros((len(lineup), len(members)))
            loads[owners_of(starts), place] = weight
            mean, variance, covariance = _couple(skills, loads, shared, mean)
        variance = noise + by_team(variance[:, place] * weight**2)
    if not all(
        np.isfinite(part).all() for part in (mean, variance, covariance) if part is not None
    ):
        raise NonFiniteResult("The teams' performances overflow. Rescale the weights or the time.")
    widest = variance.max() + (0.0 if covariance is None else covariance.max())
    added = (_LEAST_VARIANCE * (widest or 1.0) - variance).clip(0)
    variance, noise = variance + added, noise + added
    reach = 2 * erfinv(beliefs.parameter("p_draw")) ** 2 * by_team(beta[:, place] ** 2)
    return Performances(Mixture(skills.weight, mean, variance, covariance), noise, reach)


def _couple(
    skills: Mixture, loads: Floats, shared: Any, mean: Floats
) -> tuple[Floats, Floats, Floats | None]:
    """Return the teams' means, the variance left in each member, and the teams' covariance."""
    variance = np.where(shared, 0.0, skills.variance)
    if len(skills.weight) > 1:
        # A draw has no covariance, so each gets its own value of what the teams share.
        shocks = np.random.default_rng(0).standard_normal((len(mean), shared.sum()))
        return (
            mean + (shocks * np.sqrt(skills.variance[:, shared])) @ loads.T[shared],
            variance,
            None,
        )
    covariance = (loads * np.where(shared, skills.variance[0], 0.0)) @ loads.T
    if skills.covariance is not None:
        covariance += loads @ skills.covariance @ loads.T
    return mean, variance, covariance


def distinct(seats: Sequence[Member]) -> tuple[list[Member], Indices]:
    """Return one member for each key, with the settings of all its seats, and each seat's."""
    index: dict[Hashable, int] = {}
    place = np.array([index.setdefault(member.key, len(index)) for member in seats], np.int32)
    if len(index) == len(seats):
        return list(seats), place
    changes = collect_changes(seats)
    return [Member(key, **changes.get(key, {})) for key in index], place


def effects_and_betas(beliefs: Beliefs, points: Points) -> tuple[Any, Floats]:
    """Return which points are effects, and their betas, shape ``(components, points)``."""
    settings, known = beliefs.problem.record.settings, points.competitor >= 0
    effect, own = np.zeros(len(known), bool), np.zeros(len(known))
    who = points.competitor[known]
    effect[known], own[known] = settings.effect[who], settings.beta[who]
    if points.strangers is not None:
        effect[~known], own[~known] = points.strangers.effect, points.strangers.beta
    usual = beliefs.parameter("beta", points.competitor) * ~effect
    return effect, np.where(np.isnan(own), usual, own)


def _check_seats(members: Sequence[Member], place: Indices, team: Indices, effect: Any) -> None:
    taken = set()
    for number, side in zip(place.tolist(), team.tolist(), strict=True):
        seat = (number, side if effect[number] else None)
        if seat in taken:
            raise InvalidParameter(
                f"{members[number].key!r} appears twice in the teams. A key plays once in an "
                "event; only an effect, such as a car maker, may sit on several teams."
            )
        taken.add(seat)
