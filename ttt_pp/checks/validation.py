"""A run of cross-checks: its overall verdict, and the document that stores it."""

from __future__ import annotations

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp.checks import wording
from ttt_pp.checks.predictive import misfit
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.sense import failures
from ttt_pp.checks.verdicts import ASPECTS, NOISE, RISK
from ttt_pp.engines.nuts.limits import MAX_NUTS_SIZE
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.internal import inside
from ttt_pp.model.version import VERSION as PACKAGE_VERSION

FORMAT, VERSION = "ttt-pp validation", 1

_PARTS = ("drift", "rank_likelihood", "score_likelihood")
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "pymc", "pytensor", "nutpie", "arviz")


@dataclass(frozen=True)
class Checked:
    """One history's check. ``hard`` marks a scenario whose posterior is far from Gaussian.

    ``predictive`` is the `predictive_check` of NUTS's fit, if one was made.
    """

    name: str
    check: CrossCheck
    description: str = ""
    hard: bool = False
    predictive: pd.DataFrame | None = None

    @cached_property
    def document(self) -> dict[str, Any]:
        """Its part of `Validation.document`."""
        return _document(self)


@dataclass(frozen=True)
class Validation:
    """The checks of one run, its seed, what was said about its input, and any `check_sense`."""

    items: Sequence[Checked]
    random_seed: int
    notes: Sequence[str] = ()
    sense: pd.DataFrame | None = None

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The verdicts that decide, with the columns ``name`` and ``hard``."""
        frames = [_deciding(one.check).assign(name=one.name, hard=one.hard) for one in self.items]
        return pd.concat(frames, ignore_index=True)

    @property
    def broken(self) -> list[str]:
        """What shows a fault: NUTS contradicts an exact answer, or ratings make no sense."""
        rows, faults = self.verdicts, []
        wrong = rows["name"][(rows["method"] == REFERENCE) & (rows["verdict"] == "disagree")]
        if len(wrong):
            faults.append(f"NUTS contradicts the exact answer on {wording.listed(wrong.unique())}.")
        if self.sense is not None and (fields := failures(self.sense)):
            faults.append(f"EP follows the skills worse than an average place on {fields}.")
        return faults

    @property
    def headline(self) -> str:
        """Which method to trust, and for what."""
        if self.broken:
            return f"Do not trust this installation: {' '.join(self.broken)}"
        if len(self.items) == 1:
            return self.items[0].check.headline
        return " ".join(
            wording.headline(rows, f"on the {'hard' if hard else 'ordinary'} scenarios", brief=hard)
            for hard, rows in self.verdicts.groupby("hard")
        )

    @property
    def findings(self) -> list[str]:
        """A few sentences on each method."""
        if len(self.items) == 1:
            (item,) = self.items
            fault = "" if item.predictive is None else misfit(item.predictive)
            return [*filter(None, [fault]), *item.check.findings, *item.check.notes]
        return [
            wording.finding_over_scenarios(rows)
            for _, rows in self.verdicts.groupby("method", sort=False)
        ]

    def document(self) -> dict[str, Any]:
        """Return everything as strict JSON data. Keys become text, and what is not finite null."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "random_seed": self.random_seed,
            "versions": versions(),
            "tolerances": {name: aspect.tolerance for name, aspect in ASPECTS.items()},
            "risk": RISK,
            "headline": self.headline,
            "findings": self.findings,
            "notes": list(self.notes),
            "checks": [item.document for item in self.items],
            "sense": [] if self.sense is None else _records(self.sense),
        }


def _deciding(check: CrossCheck) -> pd.DataFrame:
    """Return a verdict for each method and aspect: NUTS's, or where that is noise the exact one."""
    rows = check.verdicts.sort_values("reason", key=lambda reason: reason == NOISE, kind="stable")
    place = check.verdicts.groupby(["method", "aspect"], sort=False).ngroup()
    rows = rows.drop_duplicates(["method", "aspect"])
    return rows.loc[place[rows.index].sort_values().index]


def versions() -> dict[str, str]:
    """Return the versions of everything that the numbers depend on."""
    own = {"ttt-pp": PACKAGE_VERSION, "python": platform.python_version()}
    return own | {name: metadata.version(name) for name in _LIBRARIES}


def _document(item: Checked) -> dict[str, Any]:
    check = item.check
    record = inside(check.fits[REFERENCE]).record
    parts = {name: repr(getattr(record.model, name)) for name in _PARTS}
    frames = {n: getattr(check, n) for n in ("verdicts", "evidence", "by_kind", "differences")}
    frames["skills"] = _worst_skills(check.skills)
    return {
        "name": item.name,
        "description": item.description,
        "hard": item.hard,
        "random_seed": check.random_seed,
        "events": len(record.table),
        "model": _plain(record.model.values() | parts | {"fields": record.model.fields}),
        "conclusive": check.conclusive,
        "headline": check.headline,
        "findings": check.findings,
        "notes": list(check.notes),
        "predictive": [] if item.predictive is None else _records(item.predictive),
        "fits": {
            name: _plain(vars(fit.convergence)) | {"diagnostics": _plain(fit.diagnostics)}
            for name, fit in check.fits.items()
        },
    } | {name: _records(frame) for name, frame in frames.items()}


def _worst_skills(skills: pd.DataFrame) -> pd.DataFrame:
    """Return each method's skills, or of a large history as many as a small one has: the worst."""
    size = np.fmax(skills["mean_error"].abs(), (skills["sigma_ratio"] - 1).abs())
    place = size.groupby([skills["method"], skills["reference"]]).rank("first", ascending=False)
    return skills[~(place > MAX_NUTS_SIZE)]


def _plain(values: Any) -> dict[str, Any]:
    return json.loads(pd.Series(dict(values), dtype=object).to_json(double_precision=15))


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    keys = {name: frame[name].map(str) for name in ("competitor", "other") if name in frame}
    times = {name: frame[name].map(_time) for name in ("time", "other_time") if name in frame}
    return json.loads(frame.assign(**keys, **times).to_json(orient="records", double_precision=8))


def _time(time: Any) -> Any:
    return time.isoformat() if hasattr(time, "isoformat") else time
