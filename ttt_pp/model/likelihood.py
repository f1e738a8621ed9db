"""The protocols that likelihoods follow."""

from dataclasses import dataclass
from typing import Any

from ttt_pp.model.parametrised import Parametrised


@dataclass(frozen=True)
class RankLikelihood(Parametrised):
    """How a win, a tie or a loss depends on the gap in skill."""

    def margin_factor(self, p_draw: Any) -> Any:
        """Return the draw margin, in standard deviations of noise, that gives equals ``p_draw``."""
        raise NotImplementedError


@dataclass(frozen=True)
class ScoreLikelihood(Parametrised):
    """How scores depend on the gap in performance."""
