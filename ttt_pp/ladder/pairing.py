"""Which opponents suit a version: match quality, information gain, or chance."""

from collections.abc import Callable

import numpy as np

from ttt_pp.ladder.policy import Policy, draw_margin
from ttt_pp.ladder.workload import Player
from ttt_pp.likelihoods.pairs import Lead
from ttt_pp.model.arrays import Floats


def log_quality(gap: Floats, variance: Floats, policy: Policy) -> Floats:
    """Return the log of TrueSkill's match quality for skill gaps ``N(gap, variance)``."""
    noise = 2 * policy.beta**2
    return 0.5 * (np.log(noise / (noise + variance)) - gap**2 / (noise + variance))


def information_gain(gap: Floats, variance: Floats, policy: Policy) -> Floats:
    """Return the expected information gain, in nats, of duels with gaps ``N(gap, variance)``."""
    noise = np.full(len(gap), 2 * policy.beta**2)
    return Lead(gap, variance + noise, noise, np.full(len(gap), draw_margin(policy))).information()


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
