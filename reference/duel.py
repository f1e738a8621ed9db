"""The likelihood of an event of two teams, as a function of the gap in their skills.

The gap ``g`` is the first team's weighted sum of skills less the second's, and ``d`` is the gap in
their performances.
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import logistic

from reference.answer import Array, Skill
from reference.lineup import lineup_of, over_skills
from reference.outcomes import Interval, probit_margin, ranked_interval
from reference.quadrature import ANYWHERE, LogFunction, tilt
from reference.raw import Case, importance_of, likelihood_of, model_of
from reference.scores import score_density


@dataclass(frozen=True, eq=False)
class Duel:
    """An event whose likelihood is ``(∫ N(d; g, sd²) · density(d) dd) ** importance``.

    Attributes
    ----------
    design : ndarray, shape (skills,)
        ``g = design @ x``.
    sd : float
        Of the normal noise in ``d``. Logistic noise is part of the density, and leaves this 0.
    log_density : callable
    support : Interval
        Where the ranks confine ``d``.
    landmarks : list of float
        Where the density is high, and then where it changes fast.
    importance : float
    """

    design: Array
    sd: float
    log_density: LogFunction
    support: Interval
    landmarks: list[float]
    importance: float

    def log_likelihood(self, gap: Array) -> Array:
        """Return the log likelihood at skill gaps of any shape, importance included."""
        if self.importance == 0:
            return np.zeros_like(gap)
        log_mass, _, _ = tilt(gap.ravel(), self.sd, self.log_density, self.landmarks, self.support)
        return self.importance * log_mass.reshape(gap.shape)


def duel_of(case: Case, event: Case, skills: list[Skill]) -> Duel:
    """Return the likelihood of an event of two teams."""
    lineup, importance = lineup_of(case, event, skills), importance_of(event)
    design = over_skills(lineup.weights[0] - lineup.weights[1], lineup.seats, len(skills))
    variance, spread = lineup.variance.sum(), lineup.spread.sum()
    p_draw = model_of(case)["p_draw"]

    support = ANYWHERE
    if "ranks" in event:
        first, second = event["ranks"]
        if likelihood_of(case, "rank_likelihood")[0] == "probit":
            support = ranked_interval(first, second, probit_margin(p_draw, spread))
        elif "scores" in event:
            raise ValueError(f"Ranks together with scores need the probit likelihood: {event}.")
        else:
            # Standard logistic noise is within ±m with probability tanh(m / 2).
            margin = 2 * np.arctanh(p_draw) * _logistic_scale(spread)
            support = ranked_interval(first, second, margin)
            if variance > 0:
                chance = _logistic_chance(support, _logistic_scale(variance))
                return Duel(design, 0.0, chance, ANYWHERE, _ends(support), importance)

    log_density, high = score_density(case, event) if "scores" in event else (np.zeros_like, 0.0)
    landmarks = [min(max(high, support.lower), support.upper), *_ends(support)]
    return Duel(design, np.sqrt(variance), log_density, support, landmarks, importance)


def _ends(interval: Interval) -> list[float]:
    return [end for end in (interval.lower, interval.upper) if np.isfinite(end)]


def _logistic_scale(variance: float) -> float:
    return np.sqrt(variance / logistic.var())


def _logistic_chance(interval: Interval, scale: float) -> LogFunction:
    """Return the log probability that a gap plus logistic noise falls in the interval."""
    # F(b) − F(a) = F(b) (1 − F(a)) (1 − exp(a − b)), in which nothing cancels.
    log_width = np.log(-np.expm1((interval.lower - interval.upper) / scale))
    return lambda gap: (
        logistic.logcdf(interval.upper, gap, scale)
        + logistic.logsf(interval.lower, gap, scale)
        + log_width
    )
