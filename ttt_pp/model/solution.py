"""What every engine returns: plain data, with no labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ttt_pp.model.arrays import Floats, freeze
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.methods import Method
from ttt_pp.model.words import counted

if TYPE_CHECKING:
    from xarray import DataTree

    from ttt_pp.model.problem import Problem


@dataclass(frozen=True)
class Convergence:
    """How a fit ended.

    Attributes
    ----------
    converged : bool
        EP reached its fixed point, or a sampler passed its diagnostics.
    iterations : int
        EP's iterations, or a sampler's draws in each chain.
    step : float
        The largest move of a mean or sigma in EP's last iteration, or a sampler's largest Monte
        Carlo error of a mean, in skill units.
    """

    converged: bool
    iterations: int
    step: float


Progress = Callable[[Convergence], None]
"""Called after each iteration of a fit."""

Held = Callable[["Problem"], float]
"""A function of the same events under other parameters, which has the slope of a fit's evidence."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """One engine's answer to a `Problem`. Skills and events are in the problem's order.

    Attributes
    ----------
    method : str
        The engine's name.
    mean, variance : ndarray, shape (skills,)
    convergence : Convergence
    log_evidence, log_evidence_error : float
        The estimate, and its standard error, which is 0 for a deterministic method.
    loo : ndarray, shape (events,)
        Each event's log probability given all the others.
    state : mapping of ndarray
        What the engine needs to carry on or to give covariances, such as EP's sites.
    draws : ndarray, shape (chains, draws, skills), optional
        A sampler's draws. If ``state`` has ``drawn_skills``, they are of those skills alone.
    log_weights : ndarray, shape (chains, draws), optional
        Their normalised log weights, where they are not equal.
    parameters : mapping of ndarray, each of shape (chains, draws)
        The draws of sampled parameters, under the names of `Model.values`.
    diagnostics : mapping
        Named numbers, flags and sentences about how far the answer can be trusted.
    trace : DataTree, optional
        A sampler's other groups for ArviZ.
    """

    method: Method
    mean: Floats
    variance: Floats
    convergence: Convergence
    log_evidence: float
    loo: Floats
    log_evidence_error: float = 0.0
    state: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    draws: Floats | None = None
    log_weights: Floats | None = None
    parameters: Mapping[str, Floats] = field(default_factory=dict)
    diagnostics: Mapping[str, float | bool | str] = field(default_factory=dict)
    trace: DataTree | None = None

    def __post_init__(self) -> None:
        freeze(*vars(self).values(), *self.state.values(), *self.parameters.values())

    @property
    def is_finite(self) -> bool:
        """Whether every mean and variance is a number."""
        return bool(np.isfinite(self.mean).all() and np.isfinite(self.variance).all())

    @property
    def drawn_skills(self) -> Any:
        """The skills that the columns of `draws` are of."""
        return self.state.get("drawn_skills", np.arange(len(self.mean)))

    def draws_of(self, skills: Any) -> Floats:
        """Return some skills' draws, shape ``(chains, draws, skills)``, if they were kept."""
        assert self.draws is not None
        return self.draws[..., self.draw_columns(skills)]

    def draw_columns(self, skills: Any) -> Any:
        """Return where some skills are in `draws`, or refuse those that were not kept."""
        if (drawn := self.state.get("drawn_skills")) is None:
            return skills
        if (missing := ~np.isin(skills, drawn)).any():
            raise InvalidParameter(
                f"This needs the draws of {counted(int(missing.sum()), 'skill')} for which so "
                "large a run kept only means and sigmas. Name their competitors in "
                "sample(keep=[...]), or ask a fit by converge(method='auto')."
            )
        return drawn.searchsorted(skills)
