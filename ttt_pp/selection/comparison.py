"""Several models of the same results, in one table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ttt_pp.engines.registry import engine_for
from ttt_pp.history import History
from ttt_pp.model.advice import tied_or_scored_fields
from ttt_pp.model.arguments import generator_of
from ttt_pp.model.arrays import Flags, Floats
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.selection.backtesting import fit_training, split_time
from ttt_pp.selection.forecasts import Forecast
from ttt_pp.selection.integration import integrate, log_prior
from ttt_pp.selection.objectives import (
    Engine,
    Scorer,
    Tick,
    check_choice,
    record_of,
)
from ttt_pp.selection.pairs import Pairs
from ttt_pp.selection.scores import error_of_total
from ttt_pp.selection.search import maximise
from ttt_pp.selection.space import Space, as_names, default_parameters

if TYPE_CHECKING:
    import pandas as pd


class _Entry(NamedTuple):
    """One model's results. ``pointwise`` holds each score's terms, one for each event."""

    history: History
    totals: dict[str, float]
    pointwise: dict[str, Floats]
    tuned: int
    integration_error: float
    probes: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes
    ----------
    table : DataFrame
        A row for each model, best ``integrated`` first. The scores are totals in nats, and higher
        is better: the evidence ``integrated`` over the priors, the maximised ``evidence``, ``loo``
        and ``forecast``. Each has ``_diff``, its difference from the first row, and ``_se``, the
        standard error of that difference. ``integrated_mcse`` is the integral's Monte Carlo error,
        and ``evidence_diff_mcse`` that which corrected EP's probes give the evidence's difference.
        ``parameters`` counts those tuned, and ``engine`` gave the evidence and ``loo``.
    histories : dict
        Each model's history, tuned on all events.
    method : str
        The engine.
    """

    table: pd.DataFrame
    histories: dict[str, History]
    method: str
    _pointwise: dict[str, dict[str, Floats]] = field(kw_only=True)

    @property
    def best(self) -> str:
        """The name of the model with the highest integrated evidence."""
        return self.table.index[0]

    def pointwise(self, score: Literal["loo", "forecast"] = "loo") -> dict[str, Floats]:
        """Return each model's log score of each event: all for ``loo``, else the test events."""
        check_choice("score", score, ("loo", "forecast"))
        return {name: terms[score].copy() for name, terms in self._pointwise.items()}

    def to_elpd(self, score: Literal["loo", "forecast"] = "loo") -> dict[str, Any]:
        """Return the pointwise scores as ``arviz.compare`` takes them."""
        from ttt_pp.engines.compat import elpd_data

        return {name: elpd_data(terms) for name, terms in self.pointwise(score).items()}

    def __repr__(self) -> str:
        shown = self.table[["parameters"]].copy()
        for score in ("integrated", "evidence", "loo", "forecast"):
            gaps = zip(self.table[f"{score}_diff"], self.table[f"{score}_se"], strict=True)
            cells = [f"{gap:+,.1f} ± {error:,.1f}" for gap, error in gaps]
            shown[score] = [f"{self.table[score].iloc[0]:,.1f}", *cells[1:]]
        return (
            f"Log scores ({self.method}), and differences from the first row\n{shown.to_string()}"
        )


def compare(
    histories: Mapping[str, History],
    parameters: Iterable[str] | Mapping[str, Iterable[str] | None] | None = None,
    *,
    priors: Mapping[str, Any] | None = None,
    method: Engine = "auto",
    train_share: float = 0.7,
    random_seed: int | np.random.Generator | None = 0,
    progress: Tick | None = None,
) -> Comparison:
    """Tune several models of the same results, and score each in four ways.

    Parameters
    ----------
    histories : mapping of History
        The models, by name. `History.with_model` makes them.
    parameters : list of str, or mapping of such lists by model, optional
        What to tune and integrate over, by default as in `tune`. One list serves every model with
        the names that it has. An empty list compares the models as they are.
    priors : mapping, optional
        A SciPy or PyMC distribution for a parameter, by name. The default is normal, with a
        standard deviation of 1.5, around the log (or logit) of the history's own value.
    method : {"auto", "joint", "corrected", "factorized", "filter"}
        The engine, as in `tune`, and the same for all models.
    train_share : float
        The share of the events that the forecasts' parameters are tuned on. The rest is scored.
    random_seed : int or Generator
        For the integral.
    progress : callable, optional
        Called without arguments after each fit.
    """
    records = _comparable(histories)
    spaces = _spaces(records, parameters)
    tuned = {axis.name for space in spaces.values() for axis in space.axes}
    if unused := set(priors or {}) - tuned:
        raise InvalidParameter(
            f"There is a prior for {min(unused)!r}, but no model tunes it. "
            f"They tune {sorted(tuned)}."
        )
    densities = {name: log_prior(space, priors or {}) for name, space in spaces.items()}
    engine: Any = method
    if method == "auto":
        engine = engine_for(*map(Problem, records.values()), repeated=True).name
    first = next(iter(records.values()))
    earlier = first.table.time < split_time(first, train_share, None)
    rng = generator_of(random_seed)
    entries = {}
    for name, space in spaces.items():
        scorer = Scorer(records[name], "evidence", engine, progress=progress)
        entries[name] = _assess(histories[name], space, scorer, densities[name], earlier, rng)
    for text in scorer.cautions:
        warn(text)
    entries = dict(sorted(entries.items(), key=lambda item: -item[1].totals["integrated"]))
    return Comparison(
        _tabulate(entries, engine),
        {name: entry.history for name, entry in entries.items()},
        engine,
        _pointwise={name: entry.pointwise for name, entry in entries.items()},
    )


def _comparable(histories: Mapping[str, History]) -> dict[str, Record]:
    """Return the histories' records, which must hold the same results."""
    if not isinstance(histories, Mapping) or not histories:
        raise InvalidParameter(
            f"histories is {histories!r}, but must map names to histories, as in "
            "{'walk': history, 'sqrt': other}."
        )
    records = {name: record_of(history) for name, history in histories.items()}
    (first_name, first), *others = records.items()
    for name, record in others:
        for column in ("time", "event_start", "scored", "result", "rank", "importance"):
            ours, theirs = getattr(first.table, column), getattr(record.table, column)
            if not np.array_equal(ours, theirs, equal_nan=True):
                raise InvalidParameter(
                    f"{name!r} and {first_name!r} hold different events or results, so their "
                    "scores cannot be compared. Make one from the other with with_model(). To set "
                    "ranks against scores, compare the log loss of their backtests."
                )
        if not np.array_equal(_statistics(first), _statistics(record)):
            raise InvalidParameter(
                f"{name!r} and {first_name!r} hold different statistics of members, whose density "
                "is part of the evidence. Compare the log loss of their backtests instead."
            )
        if (record.model.margin_sigma is None) != (first.model.margin_sigma is None):
            raise InvalidParameter(
                f"Only one of {name!r} and {first_name!r} has own draw margins (margin_sigma), "
                "which inflate EP's evidence. Compare the log loss of their backtests instead."
            )
        if record.model.fields != first.model.fields and tied_or_scored_fields(record.table).any():
            raise InvalidParameter(
                f"{name!r} and {first_name!r} differ in fields. Chained fields with ties or scores "
                "have no true probability, so their scores cannot be compared. Give all models "
                "fields='exact', or compare the pairs_right of their backtests."
            )
    return records


def _statistics(record: Record) -> Floats:
    return record.table.statistic[~np.isnan(record.table.statistic)]


def _spaces(records: dict[str, Record], parameters: Any) -> dict[str, Space]:
    if isinstance(parameters, Mapping):
        if unknown := parameters.keys() - records.keys():
            raise InvalidParameter(
                f"parameters names the model {min(unknown)!r}, but the models are {list(records)}."
            )
        return {name: Space.of(record, parameters.get(name)) for name, record in records.items()}
    if parameters is None:
        return {name: Space.of(r, default_parameters(r)) for name, r in records.items()}
    names = as_names(parameters)
    known = {name for record in records.values() for name in record.model.ranges()}
    if unknown := set(names) - known:
        raise InvalidParameter(
            f"No model has the parameter {min(unknown)!r}. They have {', '.join(sorted(known))}."
        )
    return {
        name: Space.of(record, [n for n in names if n in record.model.ranges()])
        for name, record in records.items()
    }


def sequential_scores(record: Record) -> Floats:
    """Return the filter's log probability of each event given the past.

    The evidence is the sum of such terms, so they give its standard error.
    """
    return Forecast.filtered(record, Pairs.of(record)).log_scores()


def held_out_scores(
    history: History, names: Sequence[str], earlier: Flags, progress: Tick | None = None
) -> Floats:
    """Return `sequential_scores` with the named parameters tuned on the ``earlier`` events."""
    training = fit_training(history, earlier, names, "forecast", progress=progress)[0]
    record = inside(history).record
    return Forecast.filtered(record.with_model(training.model), Pairs.of(record)).log_scores()


def _assess(
    history: History,
    space: Space,
    scorer: Scorer,
    prior: Any,
    earlier: Flags,
    rng: np.random.Generator,
) -> _Entry:
    surface = scorer.surface(space)
    peak = maximise(surface, space.start)[0]
    integrated, error = integrate(surface, peak, prior, rng)
    tuned = history.with_model(**space.values(peak))
    names = [axis.name for axis in space.axes]
    sequential = sequential_scores(inside(tuned).record)
    held_out = held_out_scores(history, names, earlier, scorer.progress)[~earlier]
    # A whole fit has more probes than those of the search, and both scores take its level.
    fit = scorer.solve(tuned.model)
    loo, integrated = fit.loo, integrated + fit.log_evidence - surface(peak)
    return _Entry(
        tuned,
        {
            "integrated": integrated,
            "evidence": fit.log_evidence,
            "loo": float(loo.sum()),
            "forecast": float(held_out.sum()),
        },
        {"integrated": sequential, "evidence": sequential, "loo": loo, "forecast": held_out},
        len(names),
        error,
        fit.state.get("probe_log_evidence", np.zeros(2)),
    )


def _tabulate(entries: dict[str, _Entry], engine: str) -> pd.DataFrame:
    import pandas as pd

    best = next(iter(entries.values()))
    rows = {}
    for name, entry in entries.items():
        row: dict[str, Any] = {"engine": engine, "parameters": entry.tuned}
        for score, total in entry.totals.items():
            row[score] = total
            row[f"{score}_diff"] = total - best.totals[score]
            row[f"{score}_se"] = error_of_total(entry.pointwise[score] - best.pointwise[score])
        rows[name] = row | {
            "integrated_mcse": entry.integration_error,
            "evidence_diff_mcse": _error_of_difference(entry.probes, best.probes),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _error_of_difference(one: Floats, other: Floats) -> float:
    """Return that of two means of probes, the first of which they share."""
    shared = min(len(one), len(other))
    covariance = np.cov(one[:shared], other[:shared])
    weights = np.array([1 / len(one), -1 / len(other)])
    shares = np.outer(weights, weights)
    counts = [[len(one), shared], [shared, len(other)]]
    return float(np.sqrt(max((covariance * shares * counts).sum(), 0)))
