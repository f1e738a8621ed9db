"""The numbers behind a season's rules."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ttt_pp.ladder import values
from ttt_pp.ladder.errors import Refused
from ttt_pp.model.errors import InvalidParameter

OPEN = "open"
MATCHMAKING = ("quality", "information", "random")
LARGEST_QUOTA = 1_000_000

_NUMBERS = {
    "mu": (-1e6, 1e6),
    "sigma": (1e-6, 1e6),
    "beta": (1e-6, 1e6),
    "gamma": (0, 1e6),
    "p_draw": (0, 0.999),
    "rating_sigmas": (0, 100),
    "provisional_sigma": (1e-6, 1e6),
    "successor_factor": (1, 1e6),
    "round_days": (1e-4, 3660),
    "notice_hours": (0, 1e5),
    "sigma_floor": (0, 1e6),
    "shrink": (0, 1),
}
_INTEGERS = {
    "seats": (2, values.MOST_SEATS),
    "trial_matches": (0, 1000),
    "placement_matches": (0, LARGEST_QUOTA),
    "max_open_matches": (1, 1000),
    "random_seed": (0, values.LARGEST_INTEGER),
    "round_quota": (1, LARGEST_QUOTA),
    "finals_quota": (1, LARGEST_QUOTA),
}


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The rules of one season, fixed when it is created.

    Parameters
    ----------
    mu, sigma : float
        The prior of a model's first version, in skill units.
    beta : float
        Standard deviation of a performance about the skill.
    gamma : float
        Variance ``gamma**2`` is added to each seat just before each update.
    p_draw : float
        Chance that two equal seats tie. At 0, ties are refused.
    rating_sigmas : float
        ``rating = mu - rating_sigmas * sigma``.
    provisional_sigma : float
        A version is provisional while its sigma is above this.
    successor_factor : float
        A successor starts with ``min(successor_factor * its predecessor's sigma, sigma)``.
    classes : mapping of str to int or None
        Each class's largest size, inclusive, in a unit of the organiser's. None is no limit.
    seats : int
        Seats in a scheduled match.
    trial_matches : int
        Unrated matches that a version finishes before it may be admitted.
    placement_matches : int
        Rated matches that a version needs to be settled.
    max_open_matches : int
        The scheduler passes over a version with this many matches that await a result.
    matchmaking : {"quality", "information", "random"}
        Opponents are drawn in proportion to match quality, chosen for the largest expected
        information gain, or drawn uniformly.
    random_seed : int
        Seeds the draw of opponents and of the seat order.
    rounds : bool
        Whether the season is played in rounds.
    round_days : float
        Days from one reset to the next.
    notice_hours : float
        Hours before a reset at which its notice is raised.
    round_quota, finals_quota : int
        Matches owed by each version in a round, and by each finalist.
    sigma_floor : float
        Opening a round, the finals included, raises each active sigma to at least this.
    shrink : float
        Opening a round moves each active mean this fraction of the way to their average.
    """

    mu: float = 25.0
    sigma: float = 25 / 3
    beta: float = 25 / 6
    gamma: float = 25 / 300
    p_draw: float = 0.1
    rating_sigmas: float = 3.0
    provisional_sigma: float = 3.0
    successor_factor: float = 2.0
    classes: Mapping[str, int | None] = field(
        default_factory=lambda: {"small": 10**6, "medium": 10**8, "large": None}, hash=False
    )
    seats: int = 2
    trial_matches: int = 1
    placement_matches: int = 8
    max_open_matches: int = 2
    matchmaking: str = "quality"
    random_seed: int = 0
    rounds: bool = False
    round_days: float = 7.0
    notice_hours: float = 24.0
    round_quota: int = 12
    finals_quota: int = 24
    sigma_floor: float = 2.5
    shrink: float = 0.0

    def __post_init__(self) -> None:
        for key, limits in _NUMBERS.items():
            object.__setattr__(self, key, values.number(getattr(self, key), key, *limits))
        for key, bounds in _INTEGERS.items():
            object.__setattr__(self, key, values.integer(getattr(self, key), key, *bounds))
        object.__setattr__(self, "classes", _ordered_classes(self.classes))
        values.flag(self.rounds, "rounds")
        if self.matchmaking not in MATCHMAKING:
            raise InvalidParameter(
                f"matchmaking is {self.matchmaking!r}: choose one of {', '.join(MATCHMAKING)}."
            )

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> "Policy":
        """Build a policy from settings by name; those left out keep their defaults."""
        known = [each.name for each in fields(cls)]
        for key in settings:
            if key not in known:
                raise InvalidParameter(
                    f"A policy has no setting {key!r}: choose from {', '.join(known)}."
                )
        return cls(**settings)

    def to_dict(self) -> dict[str, Any]:
        """Return every setting by name, ready for JSON."""
        return asdict(self)


def class_of(policy: Policy, size: int) -> str:
    """Return the smallest class that holds ``size``."""
    for label, limit in policy.classes.items():
        if limit is None or size <= limit:
            return label
    raise Refused(f"Size {size} is over the season's largest limit, {limit}: submit a smaller one.")


def draw_margin(policy: Policy) -> float:
    """Return the gap in performance within which two seats tie."""
    from ttt_pp.likelihoods.probit import Probit

    return float(Probit().margin_factor(policy.p_draw)) * math.sqrt(2) * policy.beta


def _ordered_classes(classes: object) -> dict[str, int | None]:
    example = '{"small": 1000, "large": null}'
    if not isinstance(classes, Mapping) or not classes:
        raise InvalidParameter(f"classes is {classes!r}: map names to limits, as in {example}.")
    limits = {
        values.slug(label, "A class's name"): (
            None if limit is None else values.integer(limit, f"The limit of class {label!r}")
        )
        for label, limit in classes.items()
    }
    if OPEN in limits:
        raise InvalidParameter(f"{OPEN!r} names the whole ladder: give the class another name.")
    if len(set(limits.values())) < len(limits):
        raise InvalidParameter(f"Two classes in {limits} share a limit: give each its own.")
    return dict(sorted(limits.items(), key=lambda item: (item[1] is None, item[1])))
