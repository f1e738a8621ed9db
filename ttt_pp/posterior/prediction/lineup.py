"""From users' teams to the distribution of those teams' performances."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from ttt_pp.engines.beliefs.base import Beliefs
from ttt_pp.engines.beliefs.points import Points
from ttt_pp.gaussian.mixture import Mixture, resample
from ttt_pp.likelihoods.fields.performances import Performances
from ttt_pp.likelihoods.fields.simulated import games_for, latin_hypercube
from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of
from ttt_pp.model.errors import ConflictingCompetitorConfig, InvalidParameter, NonFiniteResult
from ttt_pp.model.events import SETTINGS, Member, Teams, as_teams
from ttt_pp.model.extensions import MARGIN_BETA
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.problem import Problem
from ttt_pp.model.reserved import MARGIN, is_margin
from ttt_pp.model.settings import ATTRIBUTE, Settings, collect_changes
from ttt_pp.posterior.labels import unknown_key
from ttt_pp.posterior.prediction.margins import chances_between

MAX_CORRELATED_TEAMS = 2_000
"""The most teams in a prediction whose teams are correlated, or known through draws."""

MAX_PLACED_TEAMS = 20_000
"""The same for a prediction of places, which needs only draws of the teams and no covariance."""

MAX_CHAINED_TEAMS = 1_000
"""The same for one order of a chained field."""

# A performance that is certain gets this share of the widest one's variance, to stay a density.
_LEAST_VARIANCE = 1e-14
_LINEUPS_A_QUERY = 128


def points_of(problem: Problem, members: Sequence[Member], time: Any) -> Points:
    """Return members as points, or refuse a stranger or a setting that the fit did not have."""
    table, model = problem.table, problem.record.model
    who, strangers, margins = [], [], []
    for member in members:
        if member.statistic is not None:
            raise InvalidParameter(
                f"The query gives {member.key!r} a statistic, which is known only once the event "
                "is over. Leave it out, or record the event and fit again."
            )
        number, key = table.find(member.key), member.key
        # One who has not met a single opponent in a ranked event has the prior's margin.
        owner = key[1] if model.margin_sigma is not None and is_margin(key) else None
        if number is not None:
            _check_settings(problem, member, number)
        elif model.unknown_keys == "prior" or owner in table.index:
            strangers.append(member if owner is None else Member(key, effect=True))
            margins.append(owner is not None)
        else:
            raise unknown_key(table, member.key)
        who.append(-1 if number is None else number)
    if not strangers:
        return Points.at(who, time)
    index = {key: number for number, key in enumerate(dict.fromkeys(m.key for m in strangers))}
    settings = Settings.default(0).updated(index, collect_changes(strangers))
    settings = settings.take([index[member.key] for member in strangers])
    if any(margins):
        mu = np.where(margins, 1.0, settings.mu)
        settings = dataclasses.replace(settings, mu=mu, margin=np.array(margins))
    return Points.at(who, time, settings)


def _check_settings(problem: Problem, member: Member, number: int) -> None:
    given = {name: value for name in SETTINGS if (value := getattr(member, name)) is not None}
    given |= {ATTRIBUTE + name: value for name, value in (member.attributes or {}).items()}
    if not given:
        return
    own = problem.competitors
    fitted: dict[str, Any] = {
        "prior": Gaussian(own.mu[number], own.sigma[number]),
        "beta": float(own.beta[number]),
        "drift_scale": float(own.drift_scale[number]),
        "effect": bool(problem.record.settings.effect[number]),
    }
    for name, values in problem.record.settings.attributes.values.items():
        fitted[ATTRIBUTE + name] = values.get(member.key)
    for name, value in given.items():
        if value != fitted.get(name):
            raise ConflictingCompetitorConfig(
                f"The query sets the {name} of {member.key!r} to {value!r}, but the fit has "
                f"{fitted.get(name)!r}. Leave the setting out, or register it and fit again."
            )


def performances_of(
    beliefs: Beliefs,
    teams: Any,
    time: float,
    stretch: float = 1.0,
    most: int = MAX_CORRELATED_TEAMS,
    skills: Mixture | None = None,
) -> Performances:
    """Return the performances of a line-up at a position on the clock, with an event's noise.

    More than ``most`` correlated teams are refused. ``skills`` saves a query, where those of the
    `distinct` members are already known.
    """
    lineup = as_teams(teams)
    seats = [member for team in lineup for member in team]
    starts = starts_of([len(team) for team in lineup])
    members, place = distinct(seats)
    points = points_of(beliefs.problem, members, time)
    effect, beta = effects_and_betas(beliefs, points)
    beta, likelihood = stretch * beta, beliefs.likelihood("rank")
    if len(lineup) > 2 and not likelihood.is_gaussian:
        raise InvalidParameter(
            f"The number of teams is {len(lineup):,}, but {type(likelihood).__name__} is for two. "
            "Ask for one pair at a time, or fit with Probit()."
        )
    model, decided = beliefs.problem.record.model, None
    if model.margin_sigma is not None and len(lineup) == 2:
        decided = partial(
            _by_own_margins, beliefs, lineup, time, effect[place], beta[0, place], stretch
        )
    elif model.margin_sigma is not None and model.fields == "chained":
        raise InvalidParameter(
            f"The number of teams is {len(lineup):,}, but own draw margins (margin_sigma) are for "
            "two. Ask for one pair at a time, or fit with fields='exact'."
        )
    shared = np.bincount(place) > 1
    if shared.any():
        _check_seats(members, place, owners_of(starts), effect)
    correlated = shared.any() or beliefs.correlated
    if correlated and len(lineup) > most:
        raise InvalidParameter(
            f"The number of teams is {len(lineup):,}, but may be {most:,} at most "
            "where they are correlated. Predict from a factorized fit, with no shared effect."
        )
    exact = len(lineup) > 2 and model.fields == "exact"
    weight, factor = (
        np.array([m.weight for m in seats], float),
        margin_factors(beliefs) * (not exact),
    )
    if correlated and len(lineup) > MAX_CORRELATED_TEAMS:
        skills, component = _drawn(beliefs, points, shared, games_for(len(lineup)))
        beta, factor = beta[component], factor[component]
    elif skills is None:
        skills = beliefs.jointly(points)

    def by_team(of_seat: Floats) -> Floats:
        return np.add.reduceat(of_seat, starts[:-1], axis=1)

    with np.errstate(all="ignore"):
        noise = by_team((beta[:, place] * weight) ** 2)
        mean = by_team(skills.mean[:, place] * weight)
        variance, covariance = skills.variance, None
        if skills.covariance is not None or (shared.any() and variance[:, shared].any()):
            loads = csr_array((weight, (owners_of(starts), place)))
            mean, variance, covariance = _couple(skills, loads, shared, mean)
        variance = noise + by_team(variance[:, place] * weight**2)
    if not all(
        np.isfinite(part).all() for part in (mean, variance, covariance) if part is not None
    ):
        raise NonFiniteResult("The teams' performances overflow. Rescale the weights or the time.")
    widest = variance.max() + (0.0 if covariance is None else covariance.max())
    added = (_LEAST_VARIANCE * (widest or 1.0) - variance).clip(0)
    variance, noise = variance + added, noise + added
    margin_share = factor**2 * by_team(beta[:, place] ** 2)
    counts = None
    if len(beliefs.problem.table) and not beliefs.problem.table.ranked.any():
        counts = partial(
            beliefs.likelihood("score").log_chances, beliefs.parameter("score_scale")[:, 0]
        )
    total = Mixture(skills.weight, mean, variance, covariance)
    return Performances(total, noise, margin_share, likelihood, counts, exact, decided)


def _by_own_margins(
    beliefs: Beliefs, lineup: Teams, time: float, effect: Any, beta: Floats, stretch: float
) -> Floats:
    """Return `Performances.pair_chances`, given each seat's ``effect`` and stretched ``beta``."""
    seats, side = [*lineup[0], *lineup[1]], np.repeat([0, 1], [len(team) for team in lineup])
    if not np.bincount(side, beta * ~effect).all():
        raise InvalidParameter(
            "A team has no player of a positive beta, which own draw margins cannot take. Give it "
            "one, or leave margin_sigma out."
        )
    margins = [Member((MARGIN, seats[seat].key)) for seat in np.flatnonzero(~effect)]
    members, place = distinct([*seats, *margins])
    usual = beliefs.problem.record.model.margin_factor * np.linalg.norm(beta)
    owned = np.equal.outer([0, 1], side[~effect])
    loads = np.zeros((3, len(place)))
    loads[0, : len(seats)] = (1 - 2 * side) * [member.weight for member in seats]
    loads[1:, len(seats) :] = usual * owned / owned.sum(axis=1, keepdims=True)
    luck = np.append(beta, np.full(len(margins), stretch * MARGIN_BETA)) ** 2
    skills = beliefs.jointly(points_of(beliefs.problem, members, time))
    return chances_between(skills, place, loads, luck)


def performances_of_each(
    beliefs: Beliefs, lineups: Sequence[Any], time: float
) -> list[Performances]:
    """Like `performances_of`, for many small line-ups, whose skills are asked for together."""
    found = []
    for first in range(0, len(lineups), _LINEUPS_A_QUERY):
        batch = [as_teams(lineup) for lineup in lineups[first : first + _LINEUPS_A_QUERY]]
        own = [distinct([member for team in lineup for member in team])[0] for lineup in batch]
        members, place = distinct([member for each in own for member in each])
        skills = beliefs.jointly(points_of(beliefs.problem, members, time))
        places = np.split(place, np.cumsum([len(each) for each in own])[:-1])
        found += [
            performances_of(beliefs, lineup, time, skills=skills.take(chosen))
            for lineup, chosen in zip(batch, places, strict=True)
        ]
    return found


def _drawn(beliefs: Beliefs, points: Points, shared: Any, count: int) -> tuple[Mixture, Indices]:
    """Return skills as ``count`` draws at most of all that is correlated, and their components."""
    component = resample(beliefs.weight, count)
    even = np.full(count, 1 / count)
    if len(beliefs.weight) > 1:
        skills = beliefs.jointly(points)
        if len(skills.weight) <= count:
            return skills, np.arange(len(skills.weight), dtype=np.int32)
        return Mixture(even, skills.mean[component], skills.variance[component]), component
    if beliefs.correlated:
        rng = np.random.default_rng(0)
        draws = np.vstack(list(beliefs.draws(points, count // 2, rng, correlated=True)))
        # Each draw has its mirror image, which makes their mean exact.
        mean = np.vstack([draws, 2 * beliefs.marginals(points)[0] - draws])
        return Mixture(even, mean, np.zeros(mean.shape)), component
    mean, variance = beliefs.marginals(points)
    mean = np.tile(mean, (count, 1))
    mean[:, shared] += np.sqrt(variance[shared]) * ndtri(latin_hypercube(count, shared.sum()))
    return Mixture(even, mean, np.broadcast_to(variance * ~shared, mean.shape)), component


def margin_factors(beliefs: Beliefs) -> Floats:
    """Return the draw margin in standard deviations of the noise, shape ``(components, 1)``."""
    return beliefs.likelihood("rank").margin_factor(beliefs.parameter("p_draw")[:, 0])[:, None]


def _couple(
    skills: Mixture, sparse: csr_array, shared: Any, mean: Floats
) -> tuple[Floats, Floats, Floats | None]:
    """Return the teams' means, the variance left in each member, and the teams' covariance."""
    variance = np.where(shared, 0.0, skills.variance)
    if len(skills.weight) > 1:
        # A draw has no covariance, so each gets its own value of what the teams share.
        shocks = np.random.default_rng(0).standard_normal((len(mean), shared.sum()))
        return (
            mean + (shocks * np.sqrt(skills.variance[:, shared])) @ sparse[:, shared].T,
            variance,
            None,
        )
    loads = sparse.toarray()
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
