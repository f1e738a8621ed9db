"""Which opponents suit a version: match quality, information gain, or chance."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr, ndtr, ndtri

from ttt_pp.ladder.policy import Policy
from ttt_pp.ladder.workload import Player
from ttt_pp.model.arrays import Floats

# The entropy left at a known gap in skill is negligible beyond 8 deviations of the noise, so a
# grid on that scale integrates it however wide the belief about the gap is.
_GRID = np.linspace(-1, 1, 65)
_REACH = 8.0


def log_quality(gap: Floats, variance: Floats, policy: Policy) -> Floats:
    """Return the log of TrueSkill's match quality for skill gaps ``N(gap, variance)``."""
    noise = 2 * policy.beta**2
    return 0.5 * (np.log(noise / (noise + variance)) - gap**2 / (noise + variance))


def information_gain(gap: Floats, variance: Floats, policy: Policy) -> Floats:
    """Return the nats that a duel tells of its skill gap: H(result) - E[H(result | gap)]."""
    noise = np.sqrt(2) * policy.beta
    margin = ndtri((1 + policy.p_draw) / 2)
    mean, spread = gap / noise, np.sqrt(variance) / noise
    low = np.maximum(mean - _REACH * spread, -margin - _REACH)
    high = np.maximum(low, np.minimum(mean + _REACH * spread, margin + _REACH))
    nodes = ((high + low) / 2)[:, None] + ((high - low) / 2)[:, None] * _GRID
    density = np.exp(-0.5 * ((nodes - mean[:, None]) / spread[:, None]) ** 2)
    step = (high - low) / (len(_GRID) - 1) / (spread * np.sqrt(2 * np.pi))
    left = step * (density * _entropy(nodes, margin)).sum(axis=1)
    total = np.hypot(1, spread)
    return _entropy(mean / total, margin / total) - left


def _entropy(mean: Floats, margin: Floats) -> Floats:
    """Return the entropy of win, tie or loss when the performance gap is ``N(mean, 1)``."""
    win, loss = ndtr(mean - margin), ndtr(-mean - margin)
    return entr(win) + entr(loss) + entr(np.maximum(1 - win - loss, 0))


def choose(
    seated: list[Player],
    candidates: list[Player],
    count: int,
    *,
    tier: Callable[[Player], int],
    policy: Policy,
    rng: np.random.Generator,
) -> list[Player]:
    """Add ``count`` candidates to ``seated``, one by one: lowest tier first, then best suited."""
    seated, remaining = list(seated), list(candidates)
    for _ in range(count):
        lowest = min(map(tier, remaining))
        pool = [player for player in remaining if tier(player) == lowest]
        chosen = pool[int(np.argmax(_appeal(seated, pool, policy, rng)))]
        seated.append(chosen)
        remaining.remove(chosen)
    return seated


def _appeal(
    seated: list[Player], pool: list[Player], policy: Policy, rng: np.random.Generator
) -> Floats:
    """Score each candidate by its duels with those already seated."""
    # The largest of log weights plus Gumbel noise is a draw in proportion to the weights.
    chance = rng.gumbel(size=len(pool))
    if policy.matchmaking == "random":
        return chance
    mu, sigma = np.array([(player.mu, player.sigma) for player in pool]).T
    score = information_gain if policy.matchmaking == "information" else log_quality
    total = np.zeros(len(pool))
    for other in seated:
        total += score(mu - other.mu, sigma**2 + other.sigma**2 + 2 * policy.gamma**2, policy)
    # For information, chance only breaks ties, as between newcomers.
    return total + chance * (1e-12 if policy.matchmaking == "information" else 1)
