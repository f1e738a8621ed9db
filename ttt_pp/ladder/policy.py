"""The numbers behind a season's rules."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any, Literal

from ttt_pp.ladder import values
from ttt_pp.ladder.errors import Refused
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.schemas import Between, checked

OPEN = "open"
LARGEST_QUOTA = 1_000_000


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

    mu: Annotated[float, Between(-1e6, 1e6)] = 25.0
    sigma: Annotated[float, Between(1e-6, 1e6)] = 25 / 3
    beta: Annotated[float, Between(1e-6, 1e6)] = 25 / 6
    gamma: Annotated[float, Between(0, 1e6)] = 25 / 300
    p_draw: Annotated[float, Between(0, 0.999)] = 0.1
    rating_sigmas: Annotated[float, Between(0, 100)] = 3.0
    provisional_sigma: Annotated[float, Between(1e-6, 1e6)] = 3.0
    successor_factor: Annotated[float, Between(1, 1e6)] = 2.0
    classes: Mapping[str, int | None] = field(
        default_factory=lambda: {"small": 10**6, "medium": 10**8, "large": None}, hash=False
    )
    seats: Annotated[int, Between(2, values.MOST_SEATS)] = 2
    trial_matches: Annotated[int, Between(0, 1000)] = 1
    placement_matches: Annotated[int, Between(0, LARGEST_QUOTA)] = 8
    max_open_matches: Annotated[int, Between(1, 1000)] = 2
    matchmaking: Literal["quality", "information", "random"] = "quality"
    random_seed: Annotated[int, Between(0, values.LARGEST_INTEGER)] = 0
    rounds: bool = False
    round_days: Annotated[float, Between(1e-4, 3660)] = 7.0
    notice_hours: Annotated[float, Between(0, 1e5)] = 24.0
    round_quota: Annotated[int, Between(1, LARGEST_QUOTA)] = 12
    finals_quota: Annotated[int, Between(1, LARGEST_QUOTA)] = 24
    sigma_floor: Annotated[float, Between(0, 1e6)] = 2.5
    shrink: Annotated[float, Between(0, 1)] = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", _ordered_classes(self.classes))
        for each in fields(Policy):
            value = checked(each.type, getattr(self, each.name), each.name)
            object.__setattr__(self, each.name, value)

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
