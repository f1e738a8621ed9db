"""What tuning maximises: an engine's evidence, or a score of the filter's forecasts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ttt_pp.engines.registry import ENGINES, FILTER
from ttt_pp.history import History
from ttt_pp.model.arguments import check_progress
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InferenceError, InvalidParameter, NonFiniteResult, NotConverged
from ttt_pp.model.internal import inside
from ttt_pp.model.parameters import Model
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import PROBABILITY
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Solution
from ttt_pp.model.words import flag
from ttt_pp.selection.forecasts import Forecast
from ttt_pp.selection.pairs import Pairs
from ttt_pp.selection.search import Surface
from ttt_pp.selection.space import Space

Objective = Literal["evidence", "forecast", "log-loss"]
EVIDENCE_METHODS = tuple(name for name, engine in ENGINES.items() if not engine.samples)
Engine = Literal["auto", "joint", "factorized", "filter"]
Tick = Callable[[], None]
"""Called after each fit of a search."""

# The evidence is stationary at EP's fixed point, so its error is of the order of this squared.
_EPSILON = 1e-5
_MAX_ITER = 500
_JOINT_WORK = 3e8


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not one of the choices."""
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InvalidParameter(f"{name} is {value!r}, but must be one of {listed}.")


def record_of(history: History) -> Record:
    """Return the record of a history that has events."""
    if not isinstance(history, History):
        raise InvalidParameter(
            f"history is a {type(history).__name__}, but must be a History. See read_history."
        )
    if not len(history):
        raise InvalidParameter("The history has no events to learn from. Record some first.")
    return inside(history).advised()


def time_at(record: Record, share: float) -> float:
    """Return the time of the event that has a share of all events before it."""
    table = record.table
    return float(table.time[table.layout.event_order[int(share * len(table))]])


def choose_engine(*records: Record) -> Engine:
    """Return joint EP where a hundred fits of it are affordable, and otherwise the classic EP."""
    for record in records:
        skills = record.table.layout.skills
        # A skill costs about the square of the number of competitors, and an overhead like 100's.
        cost = int(np.count_nonzero(skills.event_count)) ** 2 + 100**2
        if len(skills.time) * cost > _JOINT_WORK:
            return "factorized"
    return "joint"


class Scorer:
    """Scores models on one record's events.

    Parameters
    ----------
    record : Record
    objective, method : str
        As in `tune`.
    warm_up : float
        The share of the events, earliest first, that a forecast score leaves out.
    progress : callable, optional
    """

    def __init__(
        self,
        record: Record,
        objective: Objective,
        method: Engine = "auto",
        warm_up: float = 0.0,
        progress: Tick | None = None,
    ) -> None:
        check_choice("objective", objective, ("evidence", "forecast", "log-loss"))
        check_choice("method", method, ("auto", *EVIDENCE_METHODS))
        if objective != "evidence" and method != "auto" and not ENGINES[method].causal:
            raise InvalidParameter(
                f"method is {method!r}, but the objective {objective!r} scores the filter's "
                "forecasts. Leave method out, or tune the evidence."
            )
        if PROBABILITY.check("warm_up", warm_up) and objective == "evidence":
            raise InvalidParameter(
                f"warm_up is {warm_up}, but the evidence is that of all events. Leave it out, or "
                "tune the objective 'forecast'."
            )
        check_progress(progress)
        self.record, self.objective, self.progress = record, objective, progress
        self.method = FILTER.name if objective != "evidence" else method
        if self.method == "auto":
            self.method = choose_engine(record)
        self.fits = 0
        self._counted = record.table.time >= time_at(record, warm_up)
        self._pairs = None if objective == "evidence" else Pairs.of(record)
        if self._pairs is not None and objective == "log-loss":
            self._counted &= self._pairs.has_any
            if not self._counted.any():
                raise InvalidParameter(
                    "In every event that the log loss would be tuned on, all teams have the same "
                    f"result. Tune on more events, or lower {flag('warm_up')}."
                )
        self._best: Solution | None = None

    def solve(self, model: Model) -> Solution:
        """Return the engine's fit, which starts from the best one so far."""
        problem = Problem(self.record.with_model(model))
        engine = ENGINES[self.method]
        limits = engine.accepted(epsilon=_EPSILON, max_iter=_MAX_ITER)
        solution = engine.solve(problem, start=self._best, **limits)
        if not solution.convergence.converged:
            raise NotConverged(
                f"{engine.label} did not settle in {_MAX_ITER} iterations at {model}. Start "
                "from other values, or use another method."
            )
        if np.isfinite(solution.log_evidence) and (
            self._best is None or solution.log_evidence > self._best.log_evidence
        ):
            self._best = solution
        return solution

    def terms(self, model: Model) -> Floats:
        """Return the score's summands: one for each counted event, or the evidence alone."""
        self.fits += 1
        if self._pairs is None:
            terms = np.array([self.solve(model).log_evidence])
        else:
            terms = self._forecast_terms(model, self._pairs)[self._counted]
        if self.progress:
            self.progress()
        if not np.isfinite(terms).all():
            raise NonFiniteResult(
                f"The {self.objective} is not finite at {model}. Look for priors, scores, weights "
                "or times of an extreme size, and rescale them."
            )
        return terms

    def _forecast_terms(self, model: Model, pairs: Pairs) -> Floats:
        forecast = Forecast.filtered(self.record.with_model(model), pairs)
        if self.objective == "forecast":
            return forecast.log_scores()
        if not all(np.isfinite(values).all() for values in forecast.lead[:2]):
            return np.full(len(self._counted), np.nan)
        band = forecast.fit_draw_band(self._counted)
        return pairs.by_event(forecast.log_probability(pairs.outcome, band))

    def surface(self, space: Space) -> Surface:
        """Return the score over a space. A failure raises at its start, and is later ``-inf``."""
        start = space.start

        def terms(point: Floats) -> Floats:
            try:
                with np.errstate(all="ignore"):
                    return self.terms(space.model(point))
            except InferenceError:
                if point is start:
                    raise
                return np.array([-np.inf])

        surface = Surface(terms, *space.box)
        surface(start)
        return surface
