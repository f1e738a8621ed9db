"""Many chains' moments taken together, and the gate that they must pass."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from ttt_pp.engines.diagnostics import MIN_CHAINS, mixing
from ttt_pp.engines.nuts.large.chains import BATCHES, Chain
from ttt_pp.model.arrays import Floats

MIN_ESS = 400
"""Of every level and sampled parameter, and of 99% of the kept skills."""

_SHARE, _RISK = 0.01, 0.01


class LargeGate(NamedTuple):
    """A run's diagnostics.

    The worst of many R-hats is partly chance. Its limit is what 1% of runs would pass by chance, if
    every skill and level had just `MIN_ESS` effective draws.
    """

    chains: int
    r_hat: float
    r_hat_limit: float
    ess_bulk: float
    ess_tail: float
    ess_levels: float
    divergences: int

    def faults(self) -> list[str]:
        """Return a phrase for each rule that the run breaks."""
        sizes = {
            "bulk ESS": self.ess_bulk,
            "tail ESS": self.ess_tail,
            "the ESS of a level or parameter": self.ess_levels,
        }
        rules = [
            (self.chains >= MIN_CHAINS, f"it has fewer than {MIN_CHAINS} chains"),
            (
                self.r_hat < self.r_hat_limit,
                f"R-hat is {self.r_hat:.3f}, not below {self.r_hat_limit:.3f}",
            ),
            *((v >= MIN_ESS, f"{name} is {v:.0f}, below {MIN_ESS}") for name, v in sizes.items()),
            (self.divergences == 0, f"{self.divergences:,} of the draws diverged"),
        ]
        return [fault for holds, fault in rules if not holds]


class Pool:
    """Sums over chains of equal length. ``kept`` of their watched quantities are skills."""

    def __init__(self, skills: int, kept: int) -> None:
        self._kept = kept
        # Over the half chains: the mean, the mean square, and the square of the mean.
        self._halves, self._batches = np.zeros((2, 3, skills))
        self.chains: list[Chain] = []

    def add(self, chain: Chain) -> None:
        """Take in a chain, and keep only what does not grow with the skills."""
        self._halves[:2] += chain.halves.mean(axis=0)
        self._halves[2] += (chain.halves[:, 0] ** 2).mean(axis=0)
        self._batches += chain.batches
        self.chains.append(chain._replace(halves=np.zeros(0), batches=np.zeros(0)))

    @property
    def watched(self) -> Floats:
        """The draws of all watched quantities, shape ``(chains, draws, quantities)``."""
        return np.array([chain.watched for chain in self.chains])

    def moments(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return each skill's mean less its mode, its variance, and the errors of mu and sigma."""
        count = len(self.chains)
        (first, second, _), (firsts, seconds, both) = self._halves / count, self._batches / count
        variance, batches = (second - first**2).clip(0), count * BATCHES - 1
        of_mean = (firsts - first**2).clip(0)
        # A batch's square about the mean is its square about the mode, less 2 · mean · its mean.
        of_square = (
            seconds - second**2 - 4 * first * (both - first * second) + 4 * first**2 * of_mean
        )
        of_sigma = of_square.clip(0) / (4 * variance).clip(1e-300)
        return (
            first,
            variance + of_mean / batches,
            *np.sqrt(np.array([of_mean, of_sigma]) / batches),
        )

    def gate(self) -> LargeGate:
        """Judge the chains so far."""
        count, watched = len(self.chains), self.watched
        first, second, squares = self._halves / count
        halves, length = 2 * count, watched.shape[1] // 2
        between = (squares - first**2) * halves / (halves - 1)
        within = (second - squares).clip(1e-300) * length / (length - 1)
        of_all = np.sqrt((length - 1) / length + between / within)
        r_hat, bulk, tail = mixing(watched)
        chance = chdtri(halves - 1, _RISK / (len(first) + len(r_hat))) / (halves - 1)
        kept = slice(self._kept)
        return LargeGate(
            count,
            float(max(of_all.max(), r_hat.max())),
            float(np.sqrt(1 + chance * halves / MIN_ESS)),
            float(np.quantile(bulk[kept], _SHARE)),
            float(np.quantile(tail[kept], _SHARE)),
            float(bulk[self._kept :].min(initial=count * 2 * length)),
            int(sum(chain.diverging.sum() for chain in self.chains)),
        )
