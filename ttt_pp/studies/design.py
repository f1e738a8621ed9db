"""Simulated leagues: who plays whom and when, and results drawn from a model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.model.clock import read_time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.likelihood import ScoreFixture
from ttt_pp.model.parameters import Model
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import POSITIVE, Range, check_count
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import counted
from ttt_pp.simulation import draw_skills, played_with
from ttt_pp.studies.fields import choose

MAX_APPEARANCES = 10_000_000
"""The most ``competitors × games``, and the most ``periods``, of a simulated history."""


@dataclass(frozen=True, kw_only=True)
class Design:
    """The shape of a simulated history. Opponents and team-mates are drawn at random.

    Attributes
    ----------
    competitors : int
    games : int
        The events of each competitor, on average.
    periods : int
        The distinct times that the events are spread over. They are 1 apart on average.
    irregularity : float
        The standard deviation of the log of the gap between two periods.
    teams, team_size : int
        The teams in an event, and the members of a team.
    lopsidedness : float
        True skills lie this many times as far from the prior mean as the model expects.
    outcome : {"ranks", "scores", "both"}
    points : int, optional
        The two scores' total in each event, for a likelihood that takes this as given.
    """

    competitors: int = 8
    games: int = 10
    periods: int = 1
    irregularity: float = 0.0
    teams: int = 2
    team_size: int = 1
    lopsidedness: float = 1.0
    outcome: str = "ranks"
    points: int | None = None

    def __post_init__(self) -> None:
        for name in ("competitors", "games", "periods", "teams", "team_size"):
            check_count(name, getattr(self, name), least=2 if name == "teams" else 1)
        Range(0, 5).check("irregularity", self.irregularity)
        POSITIVE.check("lopsidedness", self.lopsidedness)
        choose("outcome", self.outcome, ("ranks", "scores", "both"))
        if self.points is not None:
            check_count("points", self.points)
        if self.outcome == "both" and self.teams > 2:
            raise InvalidParameter(
                f'teams is {self.teams}, but the outcome "both" is for two. Choose "ranks" or '
                '"scores".'
            )
        if self.teams * self.team_size > self.competitors:
            raise InvalidParameter(
                f"{self.teams} teams of {self.team_size} need more than "
                f"{counted(self.competitors, 'competitor')}. Raise competitors."
            )
        if max(self.competitors * self.games, self.periods) > MAX_APPEARANCES:
            raise InvalidParameter(
                f"competitors × games is {self.competitors * self.games:,} and periods is "
                f"{self.periods:,}, but each must be at most {MAX_APPEARANCES:,}."
            )

    def fixtures(self, model: Model, rng: np.random.Generator) -> Record:
        """Return a schedule. Its results are to be replaced."""
        seats = self.teams * self.team_size
        events = -(-self.competitors * self.games // seats)
        players = [rng.choice(self.competitors, seats, replace=False) for _ in range(events)]
        spread = self.irregularity
        times = np.cumsum(rng.lognormal(-(spread**2) / 2, spread, self.periods))
        table = EventTable(
            keys=tuple(f"p{number + 1}" for number in range(self.competitors)),
            clock=read_time(0.5)[0],
            time=times[np.arange(events) * self.periods // events],
            scored=np.array(self.outcome != "ranks"),
            event_start=np.arange(events + 1, dtype=np.int32) * self.teams,
            result=np.tile(self._result(model), events),
            rank=np.tile([0.0, 1.0], events) if self.outcome == "both" else np.array(np.nan),
            team_start=np.arange(events * self.teams + 1, dtype=np.int32) * self.team_size,
            competitor=np.concatenate(players),
        )
        return Record.of(table, model).checked()

    def _result(self, model: Model) -> Floats:
        """Return a result that the model allows. Two scores carry the number of points."""
        likelihood = model.score_likelihood
        if self.outcome == "ranks" or self.teams > 2 or likelihood.is_gaussian:
            return np.arange(self.teams, dtype=float)

        def drawn(total: int) -> Floats:
            sigma, totals = np.array([model.score_sigma]), np.array([float(total)])
            fixture = ScoreFixture(model.score_scale, sigma, totals)
            return np.ravel(likelihood.sample(fixture, np.zeros(1), np.random.default_rng(0)))

        if self.points is None and not np.array_equal(drawn(1), drawn(100)):
            raise InvalidParameter(
                f"{likelihood} needs the number of points in each game. Give it under simulate, "
                "such as points = 21."
            )
        return drawn(self.points or 1)


def played(
    record: Record, rng: np.random.Generator, lopsidedness: float = 1.0
) -> tuple[Record, np.ndarray]:
    """Return a record's fixtures with results drawn from its model, and the true skills."""
    problem = Problem(record)
    centre = problem.prior.mean
    skills = centre + lopsidedness * (draw_skills(problem, rng) - centre)
    return played_with(record, skills, rng), skills
