"""One game on its own: ratings in, ratings out."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ttt_pp.engines.factorized.one_event import solve_single
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.clock import Clock
from ttt_pp.model.drift import Drift, Steps, check_drift, is_walk
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.dynamics import evaluate
from ttt_pp.model.errors import InvalidParameter, NonFiniteResult
from ttt_pp.model.events import Event, Member, Outcome, as_ordered
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.parameters import Fields
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import NON_NEGATIVE, POSITIVE
from ttt_pp.model.record import Record
from ttt_pp.model.settings import collect_changes
from ttt_pp.model.table import EventTable


@dataclass(frozen=True)
class Rating:
    """What is known of a competitor before a game.

    Parameters
    ----------
    prior : Gaussian
        Its skill.
    beta : float
        The standard deviation of its performances around that.
    drift : Drift
        What `after` applies. A game itself takes no time.
    """

    prior: Gaussian = field(default_factory=Gaussian)
    beta: float = 1.0
    drift: Drift = field(default_factory=ConstantDrift)

    def __post_init__(self) -> None:
        if not isinstance(self.prior, Gaussian):
            raise InvalidParameter(f"prior is {self.prior!r}, but must be a Gaussian.")
        POSITIVE.check("The prior's sigma", self.prior.sigma)
        NON_NEGATIVE.check("beta", self.beta)
        check_drift(self.drift)

    def after(self, elapsed: float) -> Rating:
        """Return this rating once it has drifted, without games, from time 0 to ``elapsed``."""
        if not is_walk(self.drift):
            raise InvalidParameter(
                f"{self.drift} depends on more than one rating holds. Use a History for it."
            )
        end, none = np.array([NON_NEGATIVE.check("elapsed", elapsed)]), np.zeros(1, int)
        steps = Steps(np.zeros(1), end, none, none, none, ["the rating"], Clock("float"))
        step = evaluate(self.drift, steps, np.ones(1))
        change = Gaussian(0.0 if step.gain is None else step.gain.item(), step.noise.item() ** 0.5)
        return dataclasses.replace(self, prior=self.prior + change)


class Game:
    """The update of some ratings by one outcome.

    With two teams the means, sigmas and evidence are exact. With more they are EP's.

    Parameters
    ----------
    teams : list of lists of Rating
        Two or more teams.
    outcome : Outcome
        With one value for each team.
    p_draw, score_sigma, fields
        As for `History`.
    weights : list of lists of float, optional
        Each member's share in its team's performance, nested like ``teams``.
    """

    def __init__(
        self,
        teams: Iterable[Iterable[Rating]],
        outcome: Outcome,
        *,
        p_draw: float = 0.0,
        score_sigma: float = 1.0,
        fields: Fields = "chained",
        weights: Iterable[Iterable[float]] | None = None,
    ) -> None:
        seats = _seats(teams, weights)
        record = Record.of(
            EventTable.from_events([Event(0, seats, outcome)]),
            DEFAULT_MODEL.updated(p_draw=p_draw, score_sigma=score_sigma, fields=fields),
            collect_changes(member for team in seats for member in team),
        )
        self._sizes = [len(team) for team in seats]
        self._mean, self._sigma, self._log_evidence = solve_single(Problem(record.checked()))
        if not np.isfinite([self._mean, self._sigma]).all():
            raise NonFiniteResult("The game's update overflowed. Rescale its ratings or scores.")

    def posteriors(self) -> list[list[Gaussian]]:
        """Return each member's skill given the outcome, nested like the teams."""
        skills = map(Gaussian, self._mean, self._sigma)
        return [[next(skills) for _ in range(size)] for size in self._sizes]

    def log_evidence(self) -> float:
        """Return the log probability of the outcome, or the log density of scores."""
        return self._log_evidence


def _seats(
    teams: Iterable[Iterable[Rating]], weights: Iterable[Iterable[float]] | None
) -> list[list[Member]]:
    """Return the ratings as members, each keyed by its team's index and its own."""
    ratings = [as_ordered(team, "A team") for team in as_ordered(teams, "teams")]
    shares = [[1.0] * len(team) for team in ratings]
    if weights is not None:
        shares = [as_ordered(team, "A team's weights") for team in as_ordered(weights, "weights")]
    if list(map(len, shares)) != list(map(len, ratings)):
        raise InvalidParameter(
            f"The teams have {list(map(len, ratings))} members but {list(map(len, shares))} "
            "weights. Give one for each member."
        )
    for rating in (rating for team in ratings for rating in team):
        if not isinstance(rating, Rating):
            raise InvalidParameter(f"A game's member is {rating!r}, but must be a Rating.")
    return [
        [
            Member((i, j), weight=shares[i][j], prior=r.prior, beta=r.beta)
            for j, r in enumerate(team)
        ]
        for i, team in enumerate(ratings)
    ]
