"""Learning a model's parameters from its history."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ttt_pp.history import History
from ttt_pp.model.arrays import Floats
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import as_list
from ttt_pp.model.ranges import Range
from ttt_pp.selection.intervals import cautions, profile_intervals
from ttt_pp.selection.objectives import Engine, Objective, Scorer, Tick, record_of
from ttt_pp.selection.search import maximise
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
        Each one's profile-likelihood interval, ``(lower, upper)``. An end that the history does
        not limit is the limit of the parameter's range. It is empty if ``level`` is None.
    level : float or None
    score : float
        The objective at ``values``: a total over events, in nats, where higher is better.
    objective, method : str
        What was maximised, and the engine that computed it.
    warnings : tuple of str
        A sentence for each boundary or flat direction.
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
    parameters : list of str, optional
        Numeric arguments of `History`, and the drift's parameters. By default ``sigma``, the
        drift's, and those of ``p_draw``, ``score_scale``, ``score_sigma`` and ``effect_sigma``
        that the events can determine.
    objective : {"evidence", "forecast", "log-loss"}
        The log marginal likelihood; the log probability of each event given earlier times; or the
        same for win, draw or loss alone, which is what `backtest` reports.
    method : {"auto", "joint", "factorized", "filter"}
        The engine whose evidence is used. ``"auto"`` is joint EP unless the history is large.
    level : float or None
        The intervals' coverage. None skips them and their warnings, which saves most of the fits.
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
    for _ in range(_RESTARTS):
        peak, settled = maximise(surface, surface.best)
        if level is None:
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
        tuple(warnings),
        scorer.fits,
        _scorer=scorer,
    )
