"""The settings of a raw case, with their defaults. The package's docstring gives the format."""

from collections.abc import Hashable, Mapping
from typing import Any

Case = Mapping[str, Any]

_MODEL = {
    "mu": 0.0,
    "sigma": 6.0,
    "beta": 1.0,
    "gamma": 0.03,
    "p_draw": 0.0,
    "score_sigma": 1.0,
    "score_scale": 1.0,
}
# For each kind of outcome, its likelihoods and their parameters. The first is the default.
_LIKELIHOODS: dict[str, dict[str, set[str]]] = {
    "rank_likelihood": {"probit": set(), "logistic": set()},
    "score_likelihood": {
        "normal": set(),
        "student_t": {"nu"},
        "poisson": {"rate"},
        "skellam": {"rate"},
        "binomial": {"point_sigma"},
    },
}


def model_of(case: Case) -> dict[str, float]:
    """Return the model's numbers."""
    model = case.get("model", {})
    for key in (*_LIKELIHOODS, "fields"):
        if key in model:
            raise ValueError(f'"{key}" belongs beside "model", not inside it.')
    return {**_MODEL, **model}


def settings_of(case: Case, key: Hashable) -> dict[str, float]:
    """Return one competitor's ``mu``, ``sigma``, ``beta``, ``gamma`` and ``drift_scale``."""
    model, own = model_of(case), case.get("competitors", {}).get(key, {})
    if not own.get("effect"):
        return {**model, "drift_scale": 1.0, **own}
    sigma = model.get("effect_sigma", model["sigma"])
    return {**model, "mu": 0.0, "sigma": sigma, "beta": 0.0, "drift_scale": 0.0, **own}


def likelihood_of(case: Case, kind: str) -> tuple[str, Mapping[str, float]]:
    """Return the name and parameters of the ``"rank_likelihood"`` or ``"score_likelihood"``."""
    known = _LIKELIHOODS[kind]
    chosen = case.get(kind, {next(iter(known)): {}})
    if len(chosen) != 1 or any(known.get(name) != set(values) for name, values in chosen.items()):
        raise ValueError(f"The {kind} {chosen} is not one of {known}, with those parameters.")
    return next(iter(chosen.items()))


def is_exact_field(case: Case, event: Case) -> bool:
    """Say whether an event has three or more teams under ``"fields": "exact"``."""
    fields = case.get("fields", "chained")
    if fields not in ("chained", "exact"):
        raise ValueError(f'"fields" is "chained" or "exact", not {fields!r}.')
    return fields == "exact" and len(event["teams"]) > 2


def importance_of(event: Case) -> float:
    """Return the power on an event's likelihood."""
    importance = event.get("importance", 1)
    if not importance >= 0:
        raise ValueError(f"The importance of {event} must be 0 or more.")
    return importance


def nonlinear_part(case: Case, event: Case) -> str | None:
    """Name what keeps an event from being whole copies of a probit or a normal one, if anything."""
    if "ranks" in event and "scores" in event:
        return "ranks together with scores"
    name, _ = likelihood_of(case, "rank_likelihood" if "ranks" in event else "score_likelihood")
    if name not in ("probit", "normal"):
        return f"the {name} likelihood"
    return "a fractional importance" if importance_of(event) % 1 else None
