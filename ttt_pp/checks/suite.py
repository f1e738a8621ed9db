"""Small built-in histories with exact answers, which between them use the whole model."""

from __future__ import annotations

import datetime as dt
import json
import operator
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from ttt_pp import likelihoods
from ttt_pp.checks.crosscheck import DRAWS, compared, cross_check, longer_nuts
from ttt_pp.checks.estimates import Estimate, Moments, SkillPairs
from ttt_pp.checks.fitting import METHODS, Fitter
from ttt_pp.checks.result import CrossCheck
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.history import History, history_of
from ttt_pp.model.clock import Time
from ttt_pp.model.drifts import BUILT_IN
from ttt_pp.model.events import Event, Member, Outcome
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.internal import inside
from ttt_pp.model.record import Record
from ttt_pp.model.reserved import UNIT, UNIT_SIGMA
from ttt_pp.posterior import Posterior

_RUNNING = {"cores", "progress", "progressbar"}


@dataclass(frozen=True, eq=False)
class Scenario:
    """A history whose true posterior is known without EP or NUTS.

    Attributes
    ----------
    name, description : str
        Its key in `scenarios`, and what it is about.
    hard : bool
        Whether the posterior is far from Gaussian, so that even joint EP may err.
    """

    name: str
    description: str
    hard: bool
    _stored: Mapping[str, Any] = field(repr=False)

    def history(self) -> History:
        """Return a new copy of the history."""
        stored = self._stored
        drifts = (BUILT_IN[name](**values) for name, values in stored["drift"].items())
        chosen: dict[str, Any] = {
            kind: likelihoods.BUILT_IN[name](**values)
            for kind in ("rank_likelihood", "score_likelihood")
            for name, values in stored.get(kind, {}).items()
        }
        chosen["fields"] = stored.get("fields", "chained")
        history = History(drift=reduce(operator.add, drifts), **chosen, **stored["model"])
        for key, own in stored["competitors"].items():
            history.register(
                key,
                prior=Gaussian(own["mu"], own["sigma"]) if "sigma" in own else None,
                beta=own.get("beta"),
                drift_scale=own.get("drift_scale"),
                effect=own.get("effect"),
                attributes={"born": _time(own["born"])} if "born" in own else None,
            )
        history.add_events(map(_event, stored["events"]))
        return history_of(inside(history).record)  # which gives no advice on uneven teams

    def check(
        self,
        *,
        methods: Sequence[str] = METHODS,
        fits: Mapping[str, Posterior | pd.DataFrame] | None = None,
        nuts: Any = None,
        draws: int | None = None,
        cores: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        progressbar: bool = False,
        random_seed: int | np.random.Generator | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> CrossCheck:
        """Run `cross_check` on this history, and judge every fit by the exact answer too.

        Parameters
        ----------
        methods, fits, nuts, cores, checkpoint, progressbar, random_seed, progress
            As in `cross_check`.
        draws : int, optional
            For each of NUTS's four chains. By default 2,500, and more only if that fails the gate.
        """
        options = {k: v for k, v in locals().items() if k not in ("self", "draws")}
        history = self.history()
        check = cross_check(history, draws=DRAWS if draws is None else draws, **options)
        fits = dict(check.fits)
        estimates = {**inside(check), "exact": self._exact(inside(history).record)}
        # The exact answer settles what noise leaves open, so only a failed gate earns more draws.
        if draws is None and options.get("nuts") is None and not check.gate_passed:
            running = {name: options[name] for name in options.keys() & _RUNNING}
            methods = [name for name in fits if name in METHODS]
            fitter = Fitter(history, methods, check.random_seed, **running)
            fits[REFERENCE] = longer_nuts(fitter, fits[REFERENCE])
            del estimates[REFERENCE]
        return compared(fits, estimates, check.notes, check.random_seed)

    def _exact(self, record: Record) -> Estimate:
        """Return the stored answer in the order of the record's skills and pairs."""
        stored, table = self._stored["exact"], record.table
        skills = table.layout.skills
        keys = [table.keys[number] for number in skills.competitor]
        by_skill = {(_key(key), _time(time)): rest for key, time, *rest in stored["skills"]}
        by_skill |= {(UNIT, time): [1.0, UNIT_SIGMA, 0.0, 0.0] for _, time in by_skill}
        by_pair = {(first, second): rest for first, second, *rest in stored["differences"]}
        by_pair |= {
            (second, first): [-mu, *rest] for (first, second), (mu, *rest) in by_pair.items()
        }
        own = [by_skill[label] for label in zip(keys, table.clock.decode(skills.time), strict=True)]
        gaps = [by_pair[keys[i], keys[j]] for i, j in zip(*SkillPairs.of(record), strict=True)]
        return Estimate(
            Moments(*np.transpose(own)),
            Moments(*np.transpose(gaps)),
            stored["log_evidence"],
            stored["log_evidence_se"],
        )


def _key(stored: str | list[str]) -> Hashable:
    return stored if isinstance(stored, str) else tuple(stored)


def _time(stored: str | float) -> Time:
    return dt.date.fromisoformat(stored) if isinstance(stored, str) else stored


def _event(stored: Mapping[str, Any]) -> Event:
    weights = stored.get("weights") or [[1.0] * len(team) for team in stored["teams"]]
    statistics = stored.get("statistics") or [[None] * len(team) for team in stored["teams"]]
    teams = [
        [Member(key, weight=share, statistic=seen) for key, share, seen in zip(*team, strict=True)]
        for team in zip(stored["teams"], weights, statistics, strict=True)
    ]
    if "scores" in stored:
        outcome = Outcome.scores(
            stored["scores"], score_sigma=stored.get("score_sigma"), ranks=stored.get("ranks")
        )
    else:
        outcome = Outcome.ranking(stored["ranks"])
    stakes = {name: stored[name] for name in ("importance", "noise") if name in stored}
    return Event(_time(stored["time"]), teams, outcome, **stakes)


def exact_answer(scenario: Scenario, record: Record) -> Estimate:
    """Return a scenario's stored answer, in the order of its record's skills and pairs."""
    return scenario._exact(record)  # noqa: SLF001


def scenarios() -> dict[str, Scenario]:
    """Return the built-in scenarios by name, the hard ones last."""
    text = resources.files("ttt_pp.checks").joinpath("scenarios.json").read_text(encoding="utf-8")
    return {
        stored["name"]: Scenario(stored["name"], stored["description"], stored["hard"], stored)
        for stored in json.loads(text)["scenarios"]
    }
