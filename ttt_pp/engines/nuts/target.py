"""A posterior as the sampler sees it: one compiled function of one unconstrained vector."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ttt_pp.model.arrays import Flags, Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """A normalised joint density of unknowns and outcomes.

    Attributes
    ----------
    evaluate : callable
        Maps a point to the log density, its gradient, and then the arrays of ``names``.
    start : ndarray, shape (unknowns,)
    conditional : ndarray of bool, shape (unknowns,)
        The unknowns that are close to Gaussian given the others. Only these are optimised: the
        joint mode of a hierarchical model may be far from its mass, or not exist.
    names : tuple of str
        "skill"; `LIKELIHOOD` and "gap" where there are any; then the model's other variables.
    dims, coords : mapping
        The labels of the other variables.
    proper : bool
        Whether all priors integrate to 1, without which there is no evidence.
    needs_pilot : bool
        Whether the curvature at the mode is a poor guide even to the conditional unknowns.
    explain : callable
        Called after divergences, to raise an error if it knows their cause.
    """

    evaluate: Callable[[Floats], tuple[Any, ...]]
    start: Floats
    conditional: Flags
    names: tuple[str, ...]
    dims: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    coords: Mapping[str, Any] = field(default_factory=dict)
    proper: bool = True
    needs_pilot: bool = False
    explain: Callable[[], None] = lambda: None


LIKELIHOOD = "/log_likelihood"
"""The name of each event's log density. No variable of PyMC can have it."""

NO_EVIDENCE = "The model has a flat prior, so it has no evidence."
