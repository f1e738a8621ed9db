"""R-hat, effective sample sizes and Monte Carlo errors, and the gate that NUTS must pass.

The definitions are ArviZ's (Vehtari et al., 2021), and the tests hold them to it. ArviZ takes one
variable at a time, which costs more than sampling a small history does; these take all at once.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special

from ttt_pp.model.arrays import Floats
from ttt_pp.model.words import flag

MIN_CHAINS = 4
MAX_R_HAT = 1.01
MIN_ESS = 1_000

_BLOCK = 64


class Gate(NamedTuple):
    """A run's worst diagnostics over all of its variables."""

    chains: int
    r_hat: float
    ess_bulk: float
    ess_tail: float
    divergences: int

    def faults(self) -> list[str]:
        """Return a phrase for each rule that the run breaks."""
        chains = "1 chain is" if self.chains == 1 else f"{self.chains} chains are"
        rules = (
            (self.chains >= MIN_CHAINS, f"{chains} fewer than {MIN_CHAINS}"),
            (self.r_hat < MAX_R_HAT, f"R-hat is {self.r_hat:.3f}, not below {MAX_R_HAT}"),
            (self.ess_bulk >= MIN_ESS, f"bulk ESS is {self.ess_bulk:.0f}, below {MIN_ESS:,}"),
            (self.ess_tail >= MIN_ESS, f"tail ESS is {self.ess_tail:.0f}, below {MIN_ESS:,}"),
            (self.divergences == 0, f"{self.divergences:,} of the draws diverged"),
        )
        return [fault for holds, fault in rules if not holds]


def gate_warning(faults: list[str]) -> str:
    """Return what to tell the user of a run that broke these rules."""
    return (
        f"NUTS did not pass its gate: {'; '.join(faults)}. Raise {flag('draws')} or, in Python, "
        "chains= or target_accept=, or narrow the priors."
    )


def judge(draws: Floats, divergences: int) -> Gate:
    """Return the gate of draws of shape ``(chains, draws, variables)``. Constants do not count."""
    chains, count, _ = draws.shape
    varying = draws[..., np.ptp(draws, axis=(0, 1)) != 0]
    if not varying.size:
        return Gate(chains, 1.0, float(chains * count), float(chains * count), divergences)
    r_hat, bulk, tail = mixing(varying)
    return Gate(chains, float(r_hat.max()), float(bulk.min()), float(tail.min()), divergences)


def mixing(draws: Floats) -> Floats:
    """Return each variable's R-hat, bulk ESS and tail ESS, shape ``(3, variables)``."""
    return np.concatenate([_mixing(block) for block in _blocks(draws)], axis=1)


def monte_carlo_errors(draws: Floats) -> tuple[Floats, Floats]:
    """Return the standard errors of each variable's mean and standard deviation.

    Parameters
    ----------
    draws : ndarray, shape (chains, draws, variables)

    Returns
    -------
    mean_error, sigma_error : ndarray, shape (variables,)
    """
    of_means, of_sigmas = [np.zeros(0)], [np.zeros(0)]
    for block in _blocks(draws):
        squares = (block - block.mean(axis=(1, 2), keepdims=True)) ** 2
        variance = np.maximum(squares.mean(axis=(1, 2)), np.finfo(float).tiny)
        of_means.append(block.std(axis=(1, 2), ddof=1) / np.sqrt(_ess(_split(block))))
        of_sigmas.append(np.sqrt(squares.var(axis=(1, 2)) / _ess(_split(squares)) / variance / 4))
    return np.concatenate(of_means), np.concatenate(of_sigmas)


def effective_size(draws: Floats) -> Floats:
    """Return the effective sample size of each mean, from ``(chains, draws, variables)``."""
    return np.concatenate([np.zeros(0), *(_ess(_split(block)) for block in _blocks(draws))])


def _blocks(draws: Floats) -> list[Floats]:
    """Return a few variables at a time, as ``(variables, chains, draws)``, to stay in cache."""
    by_variable = np.moveaxis(draws, 2, 0)
    starts = range(0, len(by_variable), _BLOCK)
    return [np.ascontiguousarray(by_variable[first : first + _BLOCK]) for first in starts]


def _split(block: Floats) -> Floats:
    half = block.shape[2] // 2
    return np.concatenate([block[:, :, :half], block[:, :, -half:]], axis=1)


def _mixing(block: Floats) -> Floats:
    """Return R-hat, bulk ESS and tail ESS, shape ``(3, variables)``."""
    halves = _split(block)
    low, middle, high = np.quantile(block, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
    scores = _normal_scores(halves)
    r_hat = np.maximum(_r_hat(scores), _r_hat(_normal_scores(np.abs(halves - middle))))
    tail = np.minimum(_ess(1.0 * (halves <= low)), _ess(1.0 * (halves <= high)))
    return np.stack([r_hat, _ess(scores), tail])


def _normal_scores(block: Floats) -> Floats:
    """Replace each draw by the normal quantile of its rank. Repeated draws share their rank."""
    flat = block.reshape(len(block), -1)
    count = flat.shape[1]
    order = flat.argsort(axis=1)
    new = np.diff(np.take_along_axis(flat, order, axis=1), axis=1, prepend=-np.inf) != 0
    first = np.flatnonzero(new)
    lengths = np.diff(first, append=new.size)
    twice_rank = np.repeat(2 * (first % count) + lengths + 1, lengths).reshape(flat.shape)
    quantiles = special.ndtri((np.arange(2 * count + 1) / 2 - 3 / 8).clip(0) / (count + 1 / 4))
    scores = np.empty_like(flat)
    np.put_along_axis(scores, order, quantiles[twice_rank], axis=1)
    return scores.reshape(block.shape)


def _r_hat(block: Floats) -> Floats:
    count = block.shape[2]
    within = block.var(axis=2, ddof=1).mean(axis=1)
    between = block.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((count - 1) / count + np.where(between > 0, between / within, 0))


def _ess(block: Floats) -> Floats:
    """Sum the autocorrelations by Geyer's initial monotone sequence."""
    variables, chains, count = block.shape
    means, length = block.mean(axis=2, keepdims=True), fft.next_fast_len(2 * count, real=True)
    spectrum = fft.rfft(block - means, length, axis=2)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, length, axis=1)[:, :count] / count
    within = covariance[:, :1] * count / (count - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    constant = np.ptp(block, axis=(1, 2)) == 0
    total[constant] = 1.0
    correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1.0

    pairs = correlation[:, : max((count - 1) // 2, 1) * 2].reshape(variables, -1, 2).sum(axis=2)
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    following = correlation[np.arange(variables), 2 * kept.sum(axis=1)]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * kept).sum(axis=1) - 1 + following.clip(0)
    size = chains * count
    return np.where(constant, size, size / np.maximum(time, 1 / np.log10(size)))
