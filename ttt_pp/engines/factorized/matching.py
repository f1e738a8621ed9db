"""A member's new site, from the matched moments of a sum that it is part of."""

from ttt_pp.engines.factorized.messages import Pair
from ttt_pp.gaussian.tails import Moments
from ttt_pp.model.compiled import inlined


@inlined
def site_from(matched: Moments, weight: float, mean: float, other_variance: float) -> Pair:
    """Return the site on ``x``, of this cavity mean, from moments of ``weight · x + others``."""
    gradient, curvature, remaining = matched
    scale = weight / (remaining + other_variance * curvature)
    precision = weight * curvature * scale
    return precision, gradient * scale + precision * mean


@inlined
def site_and_mean(
    matched: Moments, weight: float, cavity: Pair, others: float
) -> tuple[Pair, float]:
    """Return a member's site and new mean, given the variance that all else adds to the match."""
    found = site_from(matched, weight, cavity[0], others) if weight else (0.0, 0.0)
    return found, cavity[0] + weight * cavity[1] * matched[0]
