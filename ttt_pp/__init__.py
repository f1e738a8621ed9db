"""TrueSkill Through Time: skills that drift, inferred over a whole history of matches.

Names load on first use, so importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ttt_pp.model.version import VERSION as _VERSION

if TYPE_CHECKING:
    from ttt_pp.checks import cross_check
    from ttt_pp.game import Game, Rating
    from ttt_pp.history import History, simulate
    from ttt_pp.model.drift import Drift, Steps
    from ttt_pp.model.drifts import (
        AgeDrift,
        CareerDrift,
        ConstantDrift,
        ExperienceDrift,
        JumpDrift,
        MaternDrift,
        MeanRevertingDrift,
        PerAppearanceDrift,
        PeriodicDrift,
        SaturatingDrift,
        ShockDrift,
        SqrtDrift,
        StudentTDrift,
        VolatileDrift,
    )
    from ttt_pp.model.errors import (
        ConflictingCompetitorConfig,
        InferenceError,
        InvalidParameter,
        NonFiniteResult,
        NotConverged,
        ReliabilityWarning,
        TieWithoutDrawProbability,
        UnknownKey,
    )
    from ttt_pp.model.events import Event, Member, Outcome
    from ttt_pp.model.gaussian import Gaussian
    from ttt_pp.model.parametrised import parameter
    from ttt_pp.posterior import MAX_PREDICTED_TEAMS, Posterior, load
    from ttt_pp.posterior.elo_scale import on_elo_scale
    from ttt_pp.selection import backtest, compare, tune
    from ttt_pp.selection.event_ratings import event_ratings
    from ttt_pp.tables import read_history

__version__ = _VERSION

_NAMES = {
    "checks": ["cross_check"],
    "game": ["Game", "Rating"],
    "history": ["History", "simulate"],
    "model.drift": ["Drift", "Steps"],
    "model.parametrised": ["parameter"],
    "model.events": ["Event", "Member", "Outcome"],
    "model.gaussian": ["Gaussian"],
    "posterior": ["MAX_PREDICTED_TEAMS", "Posterior", "load"],
    "posterior.elo_scale": ["on_elo_scale"],
    "selection.event_ratings": ["event_ratings"],
    "selection": ["backtest", "compare", "tune"],
    "tables": ["read_history"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}

__all__ = [
    "MAX_PREDICTED_TEAMS",
    "AgeDrift",
    "CareerDrift",
    "ConflictingCompetitorConfig",
    "ConstantDrift",
    "Drift",
    "Event",
    "ExperienceDrift",
    "Game",
    "Gaussian",
    "History",
    "InferenceError",
    "InvalidParameter",
    "JumpDrift",
    "MaternDrift",
    "MeanRevertingDrift",
    "Member",
    "NonFiniteResult",
    "NotConverged",
    "Outcome",
    "PerAppearanceDrift",
    "PeriodicDrift",
    "Posterior",
    "Rating",
    "ReliabilityWarning",
    "SaturatingDrift",
    "ShockDrift",
    "SqrtDrift",
    "Steps",
    "StudentTDrift",
    "TieWithoutDrawProbability",
    "UnknownKey",
    "VolatileDrift",
    "backtest",
    "compare",
    "cross_check",
    "event_ratings",
    "load",
    "on_elo_scale",
    "parameter",
    "read_history",
    "simulate",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name == "likelihoods":
        return import_module("ttt_pp.likelihoods")
    if name not in __all__:
        raise AttributeError(f"module 'ttt_pp' has no attribute {name!r}")
    home = _HOMES.get(name, "model.drifts" if name.endswith("Drift") else "model.errors")
    value = globals()[name] = getattr(import_module(f"ttt_pp.{home}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
