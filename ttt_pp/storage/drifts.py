"""Drifts in a file, their fingerprints, and the stand-in for a custom one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ttt_pp.model.drift import Drift, DriftSum, Steps
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.storage.parts import Missing, Part, built, described, description_in, named


@dataclass(frozen=True, repr=False)
class MissingDrift(Missing, Drift):
    """Stands where a loaded fit had a custom drift, and refuses whatever needs that."""

    argument: ClassVar[str] = "drift"

    def variance(self, steps: Steps, xp: Any) -> Any:
        raise self.refusal()


def encode_drift(record: Record) -> dict[str, Any]:
    """Return a record's drift as JSON takes it."""
    drift = record.model.drift
    parts = [named(p, BUILT_IN) for p in (drift.parts if type(drift) is DriftSum else (drift,))]
    if not all(parts):
        return described(record, "drift", _fingerprint)
    return {"parts": parts, "sum": type(drift) is DriftSum}


def decode_drift(written: dict[str, Any]) -> Drift:
    """Return a built-in drift or a sum of them, or else a `MissingDrift`."""
    if "custom" in written:
        return MissingDrift(*description_in(written))
    parts = tuple(built(name, fields, BUILT_IN) for name, fields in written["parts"])
    return DriftSum(parts) if written["sum"] else parts[0]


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


DRIFT = Part("drift", encode_drift, decode_drift, _fingerprint)
