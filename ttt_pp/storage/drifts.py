"""Drifts in a file: built-in ones by name, and of any other only a description."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from ttt_pp.model.drift import Drift, DriftSum, Steps
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.storage.values import decode, encode

_NAMES = {kind: name for name, kind in BUILT_IN.items()}


@dataclass(frozen=True, repr=False)
class MissingDrift(Drift):
    """Stands where a loaded fit had a custom drift, and refuses whatever needs that."""

    description: str
    fingerprint: tuple[float, ...]

    def __repr__(self) -> str:
        return f"<the custom drift {self.description!r}, not loaded>"

    def variance(self, steps: Steps, xp: Any) -> Any:
        raise InvalidParameter(
            f"This needs the custom drift {self.description!r}, whose code is not in the saved "
            "file. Supply it: load(path, drift=...)."
        )


def encode_drift(record: Record) -> dict[str, Any]:
    """Return a record's drift as JSON takes it."""
    drift = record.model.drift
    if isinstance(drift, MissingDrift):
        return {"custom": drift.description, "fingerprint": drift.fingerprint}
    parts = drift.parts if type(drift) is DriftSum else (drift,)
    if not all(type(part) in _NAMES for part in parts):
        return {"custom": repr(drift), "fingerprint": _fingerprint(record)}
    written = [
        {f.name: encode(getattr(part, f.name)) for f in dataclasses.fields(part)} for part in parts
    ]
    names = [_NAMES[type(part)] for part in parts]
    return {"parts": list(zip(names, written, strict=True)), "sum": type(drift) is DriftSum}


def decode_drift(written: dict[str, Any]) -> Drift:
    """Return a built-in drift or a sum of them, or else a `MissingDrift`."""
    if "custom" in written:
        return MissingDrift(str(written["custom"]), tuple(map(float, written["fingerprint"])))
    parts = tuple(
        BUILT_IN[name](**{field: decode(value) for field, value in fields.items()})
        for name, fields in written["parts"]
    )
    return DriftSum(parts) if written["sum"] else parts[0]


def with_drift(record: Record, drift: Drift) -> Record:
    """Return a loaded record with the user's drift, which must give the prior that was fitted."""
    saved = record.model.drift
    supplied = dataclasses.replace(record, model=record.model.updated(drift=drift))
    expected = saved.fingerprint if isinstance(saved, MissingDrift) else _fingerprint(record)
    found = _fingerprint(supplied)
    if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-9, atol=1e-12):
        name = saved.description if isinstance(saved, MissingDrift) else saved
        raise InvalidParameter(
            f"drift is {drift!r}, but the fit was made with another: {name!r}. Supply that one. "
            "To change the drift, use History.from_posterior(fit).with_model(drift=...)."
        )
    return supplied


def _fingerprint(record: Record) -> list[float]:
    """Return a few sums over the prior's later skills, which any other drift would change."""
    problem = Problem(record)
    mean, move, noise = problem.prior
    who = problem.skills.competitor
    later = np.flatnonzero(who[1:] == who[:-1]) + 1
    parts = [mean[later] - mean[later - 1], noise[later], *([] if move is None else [move[later]])]
    # Unequal weights tell apart drifts that only share the same total out differently.
    weights = np.cos(later) + 2
    return np.concatenate([np.tensordot(weights, part, 1).ravel() for part in parts]).tolist()
