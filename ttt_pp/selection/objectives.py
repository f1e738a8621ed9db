"""What tuning maximises: an engine's evidence, or a score of the filter's forecasts."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from ttt_pp.engines.registry import ENGINES, FILTER, engine_for
from ttt_pp.history import History
from ttt_pp.model.arguments import check_progress
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InferenceError, InvalidParameter, NonFiniteResult, NotConverged
from ttt_pp.model.internal import inside
from ttt_pp.model.parameters import Model
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import PROBABILITY
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Held, Solution
from ttt_pp.model.words import flag
from ttt_pp.selection.forecasts import Forecast
from ttt_pp.selection.pairs import Pairs
from ttt_pp.selection.search import Surface
from ttt_pp.selection.space import Space

Objective = Literal["evidence", "forecast", "log-loss"]
EVIDENCE_METHODS = tuple(name for name, engine in ENGINES.items() if not engine.samples)
SLOPE_METHODS = tuple(name for name, engine in ENGINES.items() if engine.scorer)
Engine = Literal["auto", "joint", "corrected", "factorized", "filter"]
Tick = Callable[[], None]
"""Called after each fit of a search."""

# The evidence is stationary at EP's fixed point, so its error is of the order of this squared.
_EPSILON = 1e-5
_MAX_ITER = 500
# The held evidence is differenced over this step in a coordinate, on both sides.
_SLOPE_STEP = 1e-4
BIASED = (
    "Factorized EP's evidence is biased, above all against effects, and can reverse a conclusion. "
    "Use --method auto (method='auto')."
)
INFLATED = (
    "Under own draw margins EP's evidence is too high for each draw, and favours too small a "
    "margin_sigma. Tune that by objective='log-loss'."
)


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
    epsilon : float
        That of each fit.
    """

    def __init__(
        self,
        record: Record,
        objective: Objective,
        method: Engine = "auto",
        warm_up: float = 0.0,
        progress: Tick | None = None,
        epsilon: float = _EPSILON,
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
            self.method = engine_for(Problem(record), repeated=True).name
        self.fits, self._epsilon, self._engine = 0, epsilon, ENGINES[self.method]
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
        self._latest: tuple[Model, Held | None] | None = None

    @property
    def cautions(self) -> tuple[str, ...]:
        """What is wrong with this engine's evidence."""
        found = () if self._engine.correlated or self._engine.causal else (BIASED,)
        has_margins = self.record.model.margin_sigma is not None and self.objective == "evidence"
        return (*found, INFLATED) if has_margins else found

    def solve(self, model: Model, *, whole: bool = True) -> Solution:
        """Return the engine's fit, from the best one so far. Unless ``whole``, for its evidence."""
        problem, engine = Problem(self.record.with_model(model)), self._engine
        options = engine.accepted(epsilon=self._epsilon, max_iter=_MAX_ITER)
        self._latest = None
        if whole:
            solution = engine.solve(problem, start=self._best, **options)
        else:
            solution, held = engine.score(problem, start=self._best, **options)
            self._latest = model, held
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
            terms = np.array([self.solve(model, whole=False).log_evidence])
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

    def slopes(self, space: Space, point: Floats) -> Floats | None:
        """Return the evidence's gradient in a space's coordinates, if the fixed point gives it."""
        if self._engine.scorer is None:
            return None
        if self._latest is None or self._latest[0] != space.model(point):
            self.terms(space.model(point))
        assert self._latest is not None
        if (held := self._latest[1]) is None:
            return None
        values = [
            [held(Problem(self.record.with_model(space.model(point + side)))) for side in (e, -e)]
            for e in _SLOPE_STEP * np.eye(len(point))
        ]
        slopes = np.reshape(values, (-1, 2)) @ [1, -1] / (2 * _SLOPE_STEP)
        return slopes if np.isfinite(slopes).all() else None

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

        known: dict[bytes, Floats | None] = {}

        def gradient(point: Floats) -> Floats | None:
            if (key := point.tobytes()) not in known:
                known[key] = None
                with suppress(InferenceError), np.errstate(all="ignore"):
                    known[key] = self.slopes(space, point)
            return known[key]

        surface = Surface(terms, *space.box, gradient, self._engine.probes)
        surface(start)
        return surface
