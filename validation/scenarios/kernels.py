"""Each drift as a Gaussian process in closed form, which shares no code with the product's."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np

from reference.answer import Array
from reference.linear import Prior


def day(time: str | float) -> float:
    """Return an ISO date as a count of days, and a number as it is."""
    return dt.date.fromisoformat(time).toordinal() if isinstance(time, str) else time


def _step_variances(name: str, values: Mapping[str, Any], times: Array) -> Array:
    gap = np.diff(times)
    if name == "jump":
        passed = sum((times[:-1] < day(at)) & (day(at) <= times[1:]) for at in values["times"])
        return values["jump"] ** 2 * passed
    if name == "saturating":
        gap = values["timescale"] * (1 - np.exp(-gap / values["timescale"]))
    power = {"constant": 1, "saturating": 1, "sqrt": 0.5, "per-appearance": 0}[name]
    return values["gamma"] ** 2 * gap**power


def _stationary(name: str, values: Mapping[str, Any], times: Array) -> Array:
    if name == "periodic":
        phase = 2 * np.pi * np.subtract.outer(times, times) / values["period"]
        return values["amplitude"] ** 2 * np.cos(phase)
    lag = np.abs(np.subtract.outer(times, times)) / values["timescale"]
    if name == "matern":
        return values["amplitude"] ** 2 * (1 + 3**0.5 * lag) * np.exp(-(3**0.5) * lag)
    return values["gamma"] ** 2 * values["timescale"] / 2 * np.exp(-lag)


def _trend(name: str, values: Mapping[str, Any], times: Array, played: Array, born: Any) -> Array:
    if name == "experience":
        return values["growth"] * (1 - np.exp(-played / values["games"]))
    if name == "age":
        past_peak = (times - day(born)) / 3652.5 - values["peak"] / 10 if born else 0 * times
        fall = np.where(past_peak > 0, values["decline"], values["rise"]) * past_peak**2
        return fall[0] - fall
    folds, years = np.log(1 + played / values["games"]), np.diff(times, prepend=times[0]) / 365
    losses = values["wear"] * years * played / 100 + values["rust"] * np.log(1 + 16 * years**2)
    return values["growth"] * folds + values["bend"] * folds**2 / 10 - losses.cumsum()


def prior_of(scenario: Mapping[str, Any]) -> Prior:
    """Return a scenario's prior. ``drift_scale`` may be 0 or 1, or for a walk anything."""
    model, drift = scenario["model"], scenario["drift"]

    def prior(key: str, times: Array, played: np.ndarray) -> tuple[Array, Array]:
        own = scenario["competitors"].get(key, {})
        defaults = {"mu": model.get("mu", 0.0), "sigma": model["sigma"], "drift_scale": 1.0}
        if own.get("effect"):
            sigma = model.get("effect_sigma", model["sigma"])
            defaults = {"mu": 0.0, "sigma": sigma, "drift_scale": 0.0}
        own = defaults | own
        mean = np.full(len(times), own["mu"], float)
        covariance = np.full((len(times), len(times)), own["sigma"] ** 2)
        for name, values in drift.items() if own["drift_scale"] else ():
            if name in ("experience", "career", "age"):
                mean += _trend(name, values, times, played, own.get("born"))
            elif name not in ("matern", "mean-reverting", "periodic"):
                total = np.cumsum([0, *_step_variances(name, values, times)])
                covariance += own["drift_scale"] ** 2 * np.minimum.outer(total, total)
            elif len(drift) == 1:
                # The stationary process, with its first value's variance swapped for the prior's.
                kernel = _stationary(name, values, times)
                memory = kernel[0] / kernel[0, 0]
                covariance = kernel + (own["sigma"] ** 2 - kernel[0, 0]) * np.outer(memory, memory)
            else:
                # Beside a walk, it adds its change since the first appearance.
                kernel = _stationary(name, values, times)
                covariance += kernel - np.add.outer(kernel[0], kernel[0]) + kernel[0, 0]
        return mean, covariance

    return prior
