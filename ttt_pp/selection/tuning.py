"""Learning a model's parameters from its history."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ttt_pp.engines.interface import EPSILON
from ttt_pp.history import History
from ttt_pp.model.arguments import generator_of
from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import is_heavy
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import as_list
from ttt_pp.model.ranges import Range, check_count
from ttt_pp.posterior.queries import Seed
from ttt_pp.selection.intervals import boundaries, cautions, profile_intervals
from ttt_pp.selection.objectives import (
    SLOPE_METHODS,
    Engine,
    Objective,
    Scorer,
    Tick,
    check_choice,
    record_of,
)
from ttt_pp.selection.search import curvature_at, maximise, open_ends
from ttt_pp.selection.space import Space

if TYPE_CHECKING:
    import pandas as pd

_RESTARTS = 3
_WORTH_A_RESTART = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The result of `tune`.

    Attributes
    ----------
    history : History
        The same events under the tuned model.
    values : dict
        The best value of each tuned parameter.
    intervals : dict
        Each one's profile-likelihood interval, ``(lower, upper)``, or for several under corrected
        EP the curvature's, if that is narrow. An end that the history does not limit is the limit
        of the parameter's range. It is empty if ``level`` is None.
    level : float or None
        The intervals' coverage.
    score : float
        The objective at ``values``: a total over events, in nats, where higher is better.
    objective, method : str
        What was maximised, and the engine that computed it.
    warnings : tuple of str
        A sentence for each boundary or flat direction, and for a biased evidence.
    fits : int
        How many fits it took.
    """

    history: History
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    level: float | None
    score: float
    objective: str
    method: str
    warnings: tuple[str, ...]
    fits: int
    _scorer: Scorer = field(kw_only=True)
    _space: Space = field(kw_only=True)
    _known_covariance: Floats | None = field(kw_only=True)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each parameter, with the columns parameter, value, lower and upper."""
        import pandas as pd

        rows = [
            (name, value, *self.intervals.get(name, (np.nan, np.nan)))
            for name, value in self.values.items()
        ]
        return pd.DataFrame(rows, columns=["parameter", "value", "lower", "upper"])

    def curve(self, name: str, values: Iterable[float]) -> Floats:
        """Return the objective at each of one parameter's ``values``, the others staying tuned."""
        models = [
            self.history.model.updated(**{name: value}) for value in as_list(values, "values")
        ]
        return np.array([self._scorer.terms(model).sum() for model in models])

    @cached_property
    def _peak_and_covariance(self) -> tuple[Floats, Floats]:
        space = replace(self._space, base=self.history.model)
        if self._known_covariance is not None:
            return space.start, self._known_covariance
        return space.start, np.linalg.inv(curvature_at(self._scorer.surface(space), space.start))

    def draws(self, count: int = 4_000, *, random_seed: Seed = 0) -> pd.DataFrame:
        """Return plausible values of all the tuned parameters together, a row for each draw.

        They are Gaussian in the search's coordinates, such as a positive parameter's logarithm,
        with the objective's curvature at its peak. If ``level`` was None, that takes more fits.

        Parameters
        ----------
        count : int
            The number of rows.
        random_seed : int or Generator, optional
            The same seed gives the same draws.
        """
        import pandas as pd

        size, rng = check_count("count", count), generator_of(random_seed)
        points = rng.multivariate_normal(*self._peak_and_covariance, size, method="eigh")
        return pd.DataFrame(map(self._space.values, points))

    def __repr__(self) -> str:
        lines = [f"Tuned by {self.objective} ({self.method}): {self.score:,.2f} nats"]
        for name, value in self.values.items():
            line = f"  {name} = {value:.4g}"
            if self.level is not None:
                lower, upper = self.intervals[name]
                line += f"  ({100 * self.level:g}%: {lower:.4g} to {upper:.4g})"
            lines.append(line)
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])


def tune(
    history: History,
    parameters: Iterable[str] | None = None,
    *,
    objective: Objective = "evidence",
    method: Engine = "auto",
    level: float | None = 0.95,
    warm_up: float = 0.0,
    progress: Tick | None = None,
) -> Tuning:
    """Find the parameters under which a history is most probable, starting from its own.

    Parameters
    ----------
    history : History
        The events, and the model to start from.
    parameters : list of str, optional
        Numeric arguments of `History`, and the drift's parameters. By default ``sigma``, the
        drift's, and those of ``p_draw``, ``score_scale``, ``score_sigma`` and ``effect_sigma``
        that the events can determine.
    objective : {"evidence", "forecast", "log-loss"}
        The log marginal likelihood; the log probability of each event given earlier times; or the
        same for win, draw or loss alone, which is what `backtest` reports.
    method : {"auto", "joint", "corrected", "factorized", "filter"}
        The engine whose evidence is used. ``"auto"`` is joint EP, or on a large history corrected
        EP. Factorized EP's is biased, and comes with a warning.
    level : float or None
        The intervals' coverage. None skips them, which saves fits. A boundary is still reported.
    warm_up : float
        The share of the events, earliest first, that a forecast objective rates but does not score.
    progress : callable, optional
        Called without arguments after each fit.
    """
    record = record_of(history)
    if level is not None:
        level = Range(0, 1, strict=True).check("level", level)
    space = Space.of(record, parameters)
    if not space.axes:
        raise InvalidParameter(
            f"There is no parameter to tune. Name some of {', '.join(record.model.ranges())}."
        )
    scorer = Scorer(record, objective, method, warm_up, progress)
    surface = scorer.surface(space)
    intervals: dict[str, tuple[float, float]] = {}
    warnings: list[str] = []
    covariance = None
    for _ in range(_RESTARTS):
        peak, settled, _ = found = maximise(surface, surface.best)
        if level is None:
            warnings = boundaries(space, open_ends(surface, found))
            break
        ends, covariance = profile_intervals(surface, peak, level)
        warnings = cautions(space, ends, covariance)
        for axis, (low, high) in zip(space.axes, ends, strict=True):
            intervals[axis.name] = (axis.value(low), axis.value(high))
        # Walking the profiles can come upon a higher peak.
        settled &= surface.best_score < surface(peak) + _WORTH_A_RESTART
        if settled:
            break
    if not settled:
        warnings.append("The search stopped while it still gained. Tune again from this result.")
    values = space.values(peak)
    return Tuning(
        history.with_model(**values),
        values,
        intervals,
        level,
        surface(peak),
        objective,
        scorer.method,
        (*warnings, *scorer.cautions),
        scorer.fits,
        _scorer=scorer,
        _space=space,
        _known_covariance=covariance,
    )


def evidence_gradient(
    history: History, parameters: Iterable[str] | None = None, *, method: Engine = "auto"
) -> dict[str, float]:
    """Return the slope of the log evidence in each parameter, from one fit.

    Parameters
    ----------
    history : History
        The events, and the model at which the slope is taken.
    parameters : list of str, optional
        As in `tune`. None may be at a limit of its range.
    method : {"auto", "joint", "corrected"}
        Corrected EP's has the Monte Carlo error of 16 probes.
    """
    record = record_of(history)
    check_choice("method", method, ("auto", *SLOPE_METHODS))
    space, values = Space.of(record, parameters), record.model.values()
    for axis in space.axes:
        if values[axis.name] in (axis.allowed.lower, axis.allowed.upper):
            raise InvalidParameter(
                f"{axis.name} is {values[axis.name]:g}, the limit of its range, where it has a "
                "slope on one side at most. Move it inside, or leave it out."
            )
    if is_heavy(record.model.drift):
        raise InvalidParameter(
            f"The steps of {record.model.drift} are not Gaussian, so the fixed point does not give "
            "the evidence's slope. Take differences of log_evidence()."
        )
    scorer = Scorer(record, "evidence", method, epsilon=EPSILON / 10)
    scorer.terms(space.model(point := space.start))
    if (slopes := scorer.slopes(space, point)) is None:
        raise InvalidParameter(
            "Some negative sites are held at their limit, so the fixed point does not give the "
            "evidence's slope. Take differences of log_evidence(), or use lighter tails."
        )
    per_unit = np.exp([-axis.log_slope(x) for axis, x in zip(space.axes, point, strict=True)])
    return dict(zip((axis.name for axis in space.axes), (slopes * per_unit).tolist(), strict=True))
