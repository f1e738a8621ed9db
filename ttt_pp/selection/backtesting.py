"""Forecasting the later part of a history from its past, beside a tuned Elo."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ttt_pp.history import History, history_of
from ttt_pp.model.arrays import Flags, Floats, owners_of
from ttt_pp.model.clock import Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import PROBABILITY, Range, check_count
from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, flag
from ttt_pp.posterior.labels import time_index
from ttt_pp.selection.elo import tune_elo
from ttt_pp.selection.forecasts import Forecast
from ttt_pp.selection.objectives import Objective, Tick, check_choice, record_of, time_at
from ttt_pp.selection.ordering import MIN_EARLIER_EVENTS, mean_share, pairs_right
from ttt_pp.selection.pairs import DRAW, Pairs, draw_share
from ttt_pp.selection.scores import error_of_total, event_scores
from ttt_pp.selection.space import Space
from ttt_pp.selection.tuning import tune

if TYPE_CHECKING:
    import pandas as pd

_OUTCOMES = ("first", "draw", "second")


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The result of `backtest`. Scores are means over the test events.

    Attributes
    ----------
    history : History
        All events, under the model that made the forecasts.
    values : dict
        The parameters that were set from the training events.
    elo : dict
        Elo's tuned ``k``, ``effect_k`` and ``draw_margin``, in Elo points.
    method : str
        ``"filter"`` or ``"smoother"``.
    test_from : time
        The first time that was forecast.
    training_log_loss : float
        That of the filter on the training events after the warm-up. Choose between models by it,
        and the test events stay unseen.
    events : DataFrame
        A row for each test event: its number in the history (``event``), ``time``, ``log_score``,
        ``log_loss``, ``brier``, ``accuracy``, and the last three again with the prefix ``elo_``.
        Those six are NaN for an exact field in which all results are equal. With events of three
        or more teams, it also has ``pairs_right``, ``elo_pairs_right`` and their ``entrants``.
    """

    history: History
    values: dict[str, float]
    elo: dict[str, float]
    method: str
    test_from: Time
    training_log_loss: float
    events: pd.DataFrame
    _pairs: Pairs = field(kw_only=True)
    _columns: dict[str, np.ndarray] = field(kw_only=True)

    @property
    def log_loss(self) -> float:
        """Minus the log probability given to the win, draw or loss that happened, in nats."""
        return float(self.events["log_loss"].mean())

    @property
    def brier(self) -> float:
        """Half the squared error over the three outcomes. Without draws it is ``(p − won)²``."""
        return float(self.events["brier"].mean())

    @property
    def accuracy(self) -> float:
        """How often the most probable outcome happened."""
        return float(self.events["accuracy"].mean())

    @property
    def pairs_right(self) -> float:
        """Elo-MMR's measure: the share of pairs that the forecast means order rightly, or NaN.

        It is taken in events of three or more teams, among the teams whose players all have five
        or more earlier events, and weighted by the number of those. Tied pairs count as right.
        """
        return float(self.scores.loc["model"].get("pairs_right", math.nan))

    @property
    def log_score(self) -> float:
        """The *total* log probability of the whole outcomes: full rankings and score margins."""
        return float(self.events["log_score"].sum())

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows ``model`` and ``elo``. ``gain`` is the log loss saved on Elo's.

        `pairs_right` is a column if a test event has three or more teams.
        """
        import pandas as pd

        rows, paired = {}, self.events[self._pairs.has_any]
        for row, prefix in (("model", ""), ("elo", "elo_")):
            means = {n: self.events[prefix + n].mean() for n in ("log_loss", "brier", "accuracy")}
            gain = (paired["elo_log_loss"] - paired[prefix + "log_loss"]).to_numpy()
            rows[row] = means | {"gain": gain.mean(), "gain_se": error_of_total(gain) / len(gain)}
            if "entrants" in paired:
                share = self.events[prefix + "pairs_right"]
                rows[row]["pairs_right"] = mean_share(share, self.events["entrants"])
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """A row for each two teams of each test event, in input order.

        The columns are ``event``, ``time``, the teams ``first`` and ``second``, the ``outcome``
        (``"first"``, ``"draw"`` or ``"second"``), ``p_first``, ``p_draw``, ``p_second`` and Elo's
        three with the prefix ``elo_``. Scores add ``margin``, ``margin_mu`` and ``margin_sigma``.
        An exact field has no row for teams of equal results, and no event has more than 2,016.
        """
        import pandas as pd

        pairs = self._pairs
        teams = _team_names(pairs, inside(self.history).record.settings.effect)
        labels = self.events[["event", "time"]].iloc[pairs.event].reset_index(drop=True)
        outcome = pd.Categorical.from_codes(pairs.outcome, _OUTCOMES)
        return labels.assign(
            first=teams[pairs.first], second=teams[pairs.second], outcome=outcome, **self._columns
        )

    def calibration(self, *, elo: bool = False) -> tuple[Floats, Flags]:
        """Return the model's or Elo's probability of each possible outcome, and if it happened.

        Both sides count, so a file that lists winners first does not tilt the picture.
        `ttt_pp.report.plot_calibration` draws the two arrays. They are Elo's with ``elo``.
        """
        prefix = "elo_p_" if elo else "p_"
        probabilities = np.column_stack([self._columns[prefix + name] for name in _OUTCOMES])
        happened = self._pairs.outcome[:, None] == np.arange(3)
        possible = np.tile(probabilities.any(axis=0), (len(happened), 1))
        possible[:, DRAW] &= self._pairs.may_draw
        return probabilities[possible], happened[possible]

    def __repr__(self) -> str:
        events = counted(len(self.events), "event")
        title = f"{events} from {self.test_from}, forecast by the {self.method}"
        return f"{title}\n{self.scores.to_string(float_format='{:.4f}'.format)}"


def backtest(
    history: History,
    parameters: Iterable[str] | None = None,
    *,
    train_share: float = 0.7,
    test_from: Time | str | None = None,
    method: Literal["filter", "smoother"] = "filter",
    objective: Objective = "log-loss",
    warm_up: float = 0.0,
    iterations: int = 1,
    progress: Tick | None = None,
) -> Backtest:
    """Tune on the first events, then forecast each later one from strictly earlier times.

    Parameters
    ----------
    history : History
        The events, and the model to start from.
    parameters : list of str, optional
        What to tune, as in `tune`. An empty list keeps the history's values, except a ``p_draw``
        that `read_history` estimated from the whole file.
    train_share : float
        The share of the events to tune on. Events at one time stay on one side.
    test_from : time, optional
        The first time to forecast, in place of ``train_share``.
    method : {"filter", "smoother"}
        Forecast from one forward pass, or from a smoother that is updated as each time is added.
    objective, warm_up, progress
        As in `tune`.
    iterations : int
        The smoother's iterations after each added time.
    """
    record = record_of(history)
    check_choice("method", method, ("filter", "smoother"))
    check_choice("objective", objective, ("evidence", "forecast", "log-loss"))
    iterations, warm_up = (
        check_count("iterations", iterations),
        PROBABILITY.check("warm_up", warm_up),
    )
    first_time = split_time(record, train_share, test_from)
    earlier = record.table.time < first_time
    pairs = Pairs.of(record)
    if not pairs.has_any[~earlier].any():
        raise InvalidParameter(
            "In every event to be forecast, all teams have the same result, so there is nothing to "
            f"score. Start the test earlier, with {flag('train_share')} or {flag('test_from')}."
        )
    training, values = fit_training(history, earlier, parameters, objective, warm_up, progress)
    record = record.with_model(training.model)
    forecast = Forecast.filtered(record, pairs)
    counted = earlier & (record.table.time >= time_at(training, warm_up))
    band = forecast.fit_draw_band(counted)
    if method == "smoother":
        forecast = forecast.smoothed_from(first_time, iterations)
    draws = bool((((record.model.p_draw > 0) | ~record.table.ranked) & ~pairs.is_exact_field).any())
    elo = tune_elo(training, draws=draws, warm_up=warm_up)
    strengths = elo.strengths(record, pairs)
    log_probabilities = {
        "": forecast.log_probabilities(band),
        "elo_": elo.log_probabilities(strengths, pairs),
    }
    events = _event_frame(forecast, log_probabilities)
    if (fields := record.table.is_field & ~earlier).any():
        means = {"": forecast.team_means(), "elo_": strengths}
        events = events.assign(**_order_columns(record, fields, means))
    return Backtest(
        history.with_model(**values),
        values,
        dataclasses.asdict(elo),
        method,
        record.table.clock.decode([first_time])[0],
        float(events["log_loss"][counted].mean()),
        events[~earlier].reset_index(drop=True),
        _pairs=Pairs.of(record.select(~earlier)),
        _columns=_pair_columns(forecast, log_probabilities, ~earlier),
    )


def split_time(record: Record, train_share: float, test_from: Time | str | None) -> float:
    """Return the first time of the test events, which leaves events on both sides."""
    time, clock = np.sort(record.table.time), record.table.clock
    first, last = clock.decode(time[[0, -1]])
    if first == last:
        raise InvalidParameter(
            f"Every event is at time {first}, so none can be forecast from earlier ones. "
            "Give the events their times."
        )
    if test_from is None:
        share = Range(0, 1, strict=True).check("train_share", train_share)
        return float(max(time[int(share * len(time))], time[time > time[0]][0]))
    position = clock.position(test_from)
    if not time[0] < position <= time[-1]:
        raise InvalidParameter(
            f"test_from is {test_from}, but must be after {first} and no later than {last}."
        )
    return float(time[time.searchsorted(position)])


def fit_training(
    history: History,
    earlier: Flags,
    parameters: Iterable[str] | None,
    objective: Objective,
    warm_up: float = 0.0,
    progress: Tick | None = None,
) -> tuple[Record, dict[str, float]]:
    """Return the training events under a model that owes nothing to later ones, and its values."""
    training = inside(history).record.select(earlier)
    values = {}
    if "p_draw" in inside(history).estimated and inside(history).record.can_draw.any():
        # It was the share of ties in a whole file, later ones included.
        values["p_draw"] = draw_share(training.draws)
    training = training.with_model(training.model.updated(**values))
    if names := [axis.name for axis in Space.of(training, parameters).axes]:
        values |= tune(
            history_of(training),
            names,
            objective=objective,
            level=None,
            warm_up=warm_up,
            progress=progress,
        ).values
    return training.with_model(training.model.updated(**values)), values


def _event_frame(forecast: Forecast, log_probabilities: dict[str, Floats]) -> pd.DataFrame:
    import pandas as pd

    table = forecast.problem.table
    columns = {
        "event": np.arange(len(table)),
        "time": time_index(table.clock, table.time),
        "log_score": forecast.log_scores(),
    }
    for prefix, logs in log_probabilities.items():
        columns |= {prefix + n: values for n, values in event_scores(forecast.pairs, logs).items()}
    return pd.DataFrame(columns)


def _order_columns(record: Record, chosen: Flags, means: dict[str, Floats]) -> dict[str, Any]:
    """Return each event's share of right pairs under each forecaster's means of the teams."""
    table, skills = record.table, record.table.layout.skills
    event = owners_of(table.event_start)
    known = skills.played[skills.of_member] >= MIN_EARLIER_EVENTS
    known |= record.settings.effect[table.competitor]
    counted = np.logical_and.reduceat(known, table.team_start[:-1]) & chosen[event]
    ranks = np.where(table.scored[event], -table.result, table.result)
    columns: dict[str, Any] = {}
    for prefix, values in means.items():
        share, entrants = pairs_right(table.event_start, ranks, values, counted)
        columns[prefix + "pairs_right"] = share
    return columns | {"entrants": entrants}


def _pair_columns(
    forecast: Forecast, log_probabilities: dict[str, Floats], tested: Flags
) -> dict[str, np.ndarray]:
    pairs = forecast.pairs
    columns = {
        f"{prefix}p_{name}": np.exp(logs[:, column])
        for prefix, logs in log_probabilities.items()
        for column, name in enumerate(_OUTCOMES)
    }
    if (scored := pairs.table.scored[pairs.event]).any():
        mean, variance = forecast.margins()
        columns["margin"] = np.where(scored, pairs.lead, np.nan)
        columns["margin_mu"], columns["margin_sigma"] = mean, np.sqrt(variance)
    return {name: values[tested[pairs.event]] for name, values in columns.items()}


def _team_names(pairs: Pairs, effect: Flags) -> np.ndarray:
    """Name each team by its players, or by its effects if it has nothing else."""
    table = pairs.table
    team, player = owners_of(table.team_start), ~effect[table.competitor]
    shown = player | (np.bincount(team, player) == 0)[team]
    team = team[shown]
    names = np.array([str(key) for key in table.keys], object)[table.competitor[shown]]
    follows = np.diff(team, prepend=-1) == 0
    names[follows] = " + " + names[follows]
    return np.add.reduceat(names, np.flatnonzero(~follows))
