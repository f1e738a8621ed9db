"""A whole season played from known true skills, through the same operations as a real one."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ttt_pp.ladder import values
from ttt_pp.ladder.ladder import Ladder
from ttt_pp.ladder.policy import Policy, draw_margin
from ttt_pp.ladder.records import Match
from ttt_pp.ladder.rounds import DAY
from ttt_pp.ladder.season import Season

_OPENING = datetime(2025, 1, 6, tzinfo=UTC).timestamp()
_DAYS_A_WEEK = 7
_DAYS_FOR_QUOTA = 4  # the runners' capacity: everyone's quota would take this many days
_SUCCESSOR_CHANCE = 0.5
# Skills in units of the policy's sigma: the field's spread, and a successor's step.
_SPREAD, _STEP_MEAN, _STEP_SPREAD = 0.6, 0.1, 0.2


@dataclass(frozen=True)
class SimulatedVersion:
    """The truth about a version that `simulate_season` made up.

    Attributes
    ----------
    model : str
        The name of its model.
    skill : float
        It never changes.
    size : int
        As submitted.
    day : int
        When it was submitted, counting from 0.
    baseline : bool
        Whether it is the organiser's own opponent.
    """

    model: str
    skill: float
    size: int
    day: int
    baseline: bool = False


def simulate_season(
    ladder: Ladder,
    game: str,
    season: str,
    *,
    random_seed: int,
    policy: Policy | None = None,
    models: int = 12,
    weeks: int = 4,
) -> dict[int, SimulatedVersion]:
    """Create and feature a season, and play it to the end of its finals on a simulated clock.

    Parameters
    ----------
    ladder : Ladder
        Where the season is stored. The game is created if it is new.
    game, season : str
        Their names. The season must be new.
    random_seed : int
        Fixes the entrants, whatever the policy, and the luck in their matches.
    policy : Policy, optional
        The default is ``Policy(rounds=True)``.
    models : int
        Competitors, 2 to 1,000. Half enter on the first day and the rest in the season's second
        half. Each has an even chance of one successor.
    weeks : int
        Length before the finals, 1 to 520.

    Returns
    -------
    dict of int to SimulatedVersion
        The truth behind each version id.
    """
    run = Simulation(
        ladder, game, season, random_seed=random_seed, policy=policy, models=models, weeks=weeks
    )
    run.play_weeks()
    run.play_finals()
    return run.truth


class Simulation:
    """`simulate_season` in two stages, so that a study can look between them."""

    def __init__(
        self,
        ladder: Ladder,
        game: str,
        season: str,
        *,
        random_seed: int,
        policy: Policy | None,
        models: int,
        weeks: int,
    ) -> None:
        self._policy = Policy(rounds=True) if policy is None else policy
        self._days = _DAYS_A_WEEK * values.integer(weeks, "weeks", 1, 520)
        seed = values.integer(random_seed, "random_seed")
        field_rng, self._rng = np.random.default_rng(seed).spawn(2)
        count = values.integer(models, "models", 2, 1000)
        self._field = _draw_field(self._policy, count, self._days, field_rng)
        self._now = _OPENING
        self.truth: dict[int, SimulatedVersion] = {}
        timed = ladder.__replace__(clock=lambda: self._now)
        values.slug(season, "season")
        if game not in timed.games():
            timed.create_game(game)
        self.season: Season = timed.create_season(game, season, policy=self._policy)
        timed.feature(game, season)

    def play_weeks(self) -> None:
        """Play day by day, up to the last moment before the finals."""
        for day in range(self._days):
            self._now = _OPENING + day * DAY
            self.season.advance()
            self._take_entrants(day)
            seats_owed = self._policy.round_quota * len(self.season.standings())
            self._play(math.ceil(seats_owed / self._policy.seats / _DAYS_FOR_QUOTA))
            # Up to two matches are left overnight, one started, for a reset to find.
            self.season.schedule(limit=2)
            self.season.start_next()
        self._finish(self._unplayed())

    def play_finals(self) -> None:
        """Play the finals, which close the season."""
        self._now = _OPENING + self._days * DAY
        self.season.close_submissions()
        self.season.open_finals()
        while batch := self.season.schedule():
            self._finish(batch)

    def _take_entrants(self, day: int) -> None:
        for version in (each for each in self._field if each.day == day):
            entry = self.season.submit(
                version.model,
                owner="organiser" if version.baseline else f"owner-of-{version.model}",
                size=version.size,
                baseline=version.baseline,
            )
            self.truth[entry.version] = version
            if not version.baseline:
                self._finish(self.season.schedule(limit=self._policy.trial_matches))
                self.season.admit(entry.version)

    def _play(self, capacity: int) -> None:
        self._finish(self._unplayed())
        while batch := self.season.schedule(limit=capacity):
            self._finish(batch)
            capacity -= len(batch)

    def _unplayed(self) -> list[Match]:
        return self.season.matches(state="started") + self.season.matches(state="scheduled")

    def _finish(self, batch: list[Match]) -> None:
        for match in batch:
            skills = [self.truth[seat.version].skill for seat in match.seats]
            performances = self._rng.normal(skills, self._policy.beta).tolist()
            self.season.record(match.id, _ranks(performances, self._policy), scores=performances)
        self.season.count()


def _ranks(performances: list[float], policy: Policy) -> list[int]:
    """Sort the performances, and call each adjacent gap within the draw margin a tie."""
    margin = draw_margin(policy)
    ranks, rank, above = [0] * len(performances), 0, math.inf
    best_first = sorted(enumerate(performances), key=lambda seat: -seat[1])
    for place, (seat, performance) in enumerate(best_first, start=1):
        if above - performance > margin:
            rank = place
        ranks[seat], above = rank, performance
    return ranks


def _draw_field(
    policy: Policy, models: int, days: int, rng: np.random.Generator
) -> list[SimulatedVersion]:
    """Draw the entrants. Neither skill nor having a successor depends on the day of entry."""
    sizes = [limit for limit in policy.classes.values() if limit is not None]
    if None in policy.classes.values():
        sizes.append(min(2 * max(sizes, default=0) + 1, values.LARGEST_INTEGER))
    field = [
        SimulatedVersion(f"baseline-{number}", policy.mu - _SPREAD * policy.sigma, 0, 0, True)
        for number in range(1, policy.seats)
    ]
    for number in range(models):
        model = f"model-{number + 1:02}"
        day = 0 if number < models / 2 else int(rng.integers(days // 2, days - 2))
        skill = policy.mu + policy.sigma * rng.normal(0, _SPREAD)
        first_size, second_size = (sizes[int(len(sizes) * rng.random())] for _ in range(2))
        field.append(SimulatedVersion(model, skill, first_size, day))
        if rng.random() < _SUCCESSOR_CHANCE:
            skill += policy.sigma * rng.normal(_STEP_MEAN, _STEP_SPREAD)
            day = int(rng.integers(day + 1, days - 1))
            field.append(SimulatedVersion(model, skill, second_size, day))
    return field
