"""The front door: record events, call an engine, get a posterior."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ttt_pp.engines.interface import EPSILON, MAX_ITER, Engine
from ttt_pp.engines.nuts.options import Options as NutsOptions
from ttt_pp.engines.registry import AUTO, CORRECTED, ENGINES, FILTER, NUTS, engine_for, engine_named
from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
from ttt_pp.model.advice import MODEL_CHECKS, chained_fields
from ttt_pp.model.arguments import check_type, generator_of, known_options
from ttt_pp.model.builder import EventBuilder
from ttt_pp.model.clock import Time
from ttt_pp.model.draw_rate import observed_p_draw
from ttt_pp.model.drift import Drift, is_heavy
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.errors import InvalidParameter, NotConverged
from ttt_pp.model.events import Event, Member, Outcome, as_list
from ttt_pp.model.extensions import unseated
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.internal import Facade, inside
from ttt_pp.model.ledger import Ledger
from ttt_pp.model.likelihood import RankLikelihood, ScoreLikelihood
from ttt_pp.model.parameters import Fields, Model
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Progress, Solution
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import flag
from ttt_pp.posterior import Posterior
from ttt_pp.simulation import replay

if TYPE_CHECKING:
    import os
    from concurrent.futures import Executor

    import pymc as pm

_DEFAULT_DRIFT = ConstantDrift()
_ITERATING = [engine for engine in ENGINES.values() if engine.iterates]
_Converging = Literal["factorized", "joint", "corrected", "auto"]
_FIRST_WINS, _DRAW = Outcome.ranking([0, 1]), Outcome.ranking([0, 0])


class History(Facade[Ledger]):
    """Events, and the model that they are rated under.

    Parameters
    ----------
    mu, sigma : float
        The mean and standard deviation of a competitor's first skill.
    beta : float
        The standard deviation of a performance around its skill. It sets the unit of skill.
    drift : Drift
        How skills move between appearances. Dates count in days.
    p_draw : float
        The probability that two teams of known, equal skill tie.
    score_sigma : float
        The noise of an observed score margin, in skill units.
    score_scale : float
        The points of score that one unit of skill is worth.
    effect_sigma : float, optional
        The standard deviation of an effect's prior, if it is not ``sigma``.
    margin_sigma : float, optional
        Gives each competitor its own draw margin, as a multiple of that which ``p_draw`` gives.
        The multiple starts at ``N(1, margin_sigma²)``. Try 0.25.
    margin_drift_scale : float
        The ``drift_scale`` of those multiples.
    statistic_mu, statistic_scale, statistic_sigma : float
        A `Member`'s statistic is ``statistic_mu + statistic_scale · (performance + noise)``, where
        the noise has the standard deviation ``statistic_sigma``. That one has no default.
    unknown_keys : {"reject", "prior"}
        Whether a prediction about a stranger raises `UnknownKey` or uses the prior.
    fields : {"chained", "exact"}
        The model of three or more teams. Other implementations chain adjacent teams, which goes
        wrong with ties, scores or ``p_draw`` in large fields. Under ``"exact"``, equal ranks leave
        teams unordered, and scores share one unknown offset.
    rank_likelihood, score_likelihood : Likelihood
        How ranks and scores depend on the gap between teams. See `ttt_pp.likelihoods`.
    **drift_parameters
        Other values for the drift's or a likelihood's parameters: ``gamma=0.1``, ``score_nu=3``.

    Notes
    -----
    Threads may share a history. Each call is atomic, and a fit is of the events that had been
    recorded when it began.
    """

    def __init__(
        self,
        *,
        mu: float = 0.0,
        sigma: float = 6.0,
        beta: float = 1.0,
        drift: Drift = _DEFAULT_DRIFT,
        p_draw: float = 0.0,
        score_sigma: float = 1.0,
        score_scale: float = 1.0,
        effect_sigma: float | None = None,
        margin_sigma: float | None = None,
        margin_drift_scale: float = DEFAULT_MODEL.margin_drift_scale,
        statistic_mu: float = 0.0,
        statistic_scale: float = 1.0,
        statistic_sigma: float | None = None,
        unknown_keys: Literal["reject", "prior"] = "reject",
        fields: Fields = "chained",
        rank_likelihood: RankLikelihood = DEFAULT_MODEL.rank_likelihood,
        score_likelihood: ScoreLikelihood = DEFAULT_MODEL.score_likelihood,
        **drift_parameters: float,
    ) -> None:
        model = DEFAULT_MODEL.updated(
            mu=mu,
            sigma=sigma,
            beta=beta,
            drift=drift,
            p_draw=p_draw,
            score_sigma=score_sigma,
            score_scale=score_scale,
            effect_sigma=effect_sigma,
            margin_sigma=margin_sigma,
            margin_drift_scale=margin_drift_scale,
            statistic_mu=statistic_mu,
            statistic_scale=statistic_scale,
            statistic_sigma=statistic_sigma,
            unknown_keys=unknown_keys,
            fields=fields,
            rank_likelihood=rank_likelihood,
            score_likelihood=score_likelihood,
        ).updated(**drift_parameters)
        record = Record.of(EventTable.from_events([]), model)
        self._inside = Ledger(record, unsaid=list(MODEL_CHECKS))

    @classmethod
    def from_posterior(cls, fit: Posterior) -> History:
        """Return the history behind a fit, new or loaded. Its next fit starts from that one."""
        check_type("fit", fit, Posterior, "Fit a history, or read a saved fit with load(path).")
        history, fitted = cls(), inside(fit)
        starts: dict[str, Solution] = {fit.method: fitted.solution}
        history._inside = Ledger(fitted.record, starts=starts, unsaid=[chained_fields])
        return history

    @property
    def model(self) -> Model:
        """The model's parameters, as attributes named like this class's arguments."""
        return self._inside.record.model

    @property
    def competitors(self) -> tuple[Hashable, ...]:
        """Every key, effects and registered competitors included."""
        return self._inside.record.table.keys

    def events(self) -> Iterator[Event]:
        """Yield the events in the order that they were recorded in, without any settings."""
        record = self._inside.record
        return (unseated(record.table) if record.model.extensions else record.table).events()

    def __len__(self) -> int:
        return len(self._inside)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._inside

    def __copy__(self) -> History:
        return self.with_model()

    def __repr__(self) -> str:
        return f"<History of {self._inside.record.table.size_in_words}>"

    def record_winner(self, winner: Hashable, loser: Hashable, time: Time) -> None:
        """Record that ``winner`` beat ``loser`` at ``time``. Each is a key or a `Member`."""
        self._inside.add([Event(time, [[winner], [loser]], _FIRST_WINS)])

    def record_draw(self, first: Hashable, second: Hashable, time: Time) -> None:
        """Record a tie at ``time``. Each side is a key or a `Member`. It needs ``p_draw > 0``."""
        self._inside.add([Event(time, [[first], [second]], _DRAW)])

    def event(self, time: Time, *, importance: float = 1.0, noise: float = 1.0) -> EventBuilder:
        """Start an event: ``history.event(3).team(["a"]).team(["b"]).winner(0).commit()``.

        `Event` documents ``importance`` and ``noise``.
        """
        return EventBuilder(time, self._inside.add, importance=importance, noise=noise)

    def add_events(self, events: Iterable[Event]) -> None:
        """Record events, in any order of time. If one is refused, none is recorded."""
        batch = as_list(events, "events")
        for number, event in enumerate(batch):
            if not isinstance(event, Event):
                raise InvalidParameter(f"Item {number} is {event!r}, but must be an Event.")
        self._inside.add(batch)

    def register(
        self,
        key: Hashable,
        *,
        prior: Gaussian | None = None,
        beta: float | None = None,
        drift_scale: float | None = None,
        effect: bool | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> None:
        """Make a competitor known before it plays, or change its settings for its whole history.

        Parameters
        ----------
        key : hashable
            Names the competitor.
        prior, beta, drift_scale, effect, attributes
            As in `Member`. None leaves a setting as it is.
        """
        member = Member(
            key,
            prior=prior,
            beta=beta,
            drift_scale=drift_scale,
            effect=effect,
            attributes=attributes,
        )
        self._inside.add([], [member])

    def with_model(self, **changes: Any) -> History:
        """Return the same events under another model.

        Parameters
        ----------
        **changes
            Any argument of `History`, and any parameter of the drift or a likelihood by name
            (``gamma=0.1``). The others keep their values, but a ``p_draw`` that `read_history`
            estimated is estimated again for other ``fields``. ``statistic_sigma=None`` drops the
            members' statistics.
        """
        record, estimated = self._inside.record, self._inside.estimated.difference(changes)
        model = record.model.updated(**changes)
        if "p_draw" in estimated and model.fields != record.model.fields:
            model = model.updated(
                p_draw=observed_p_draw(Record(record.table, record.settings, model))
            )
        return history_of(record.with_model(model), estimated=estimated, unsaid=self._inside.unsaid)

    def fit(self, method: str = "factorized", **options: Any) -> Posterior:
        """Solve the model by the method of this name.

        Parameters
        ----------
        method : {"factorized", "joint", "corrected", "auto", "filter", "nuts", "importance"}
            The first four are `converge`, the next is `filter`, and the last two are `sample`.
        **options
            Those of the call that the method stands for, which documents them:

            - factorized and joint: ``epsilon``, ``max_iter``, ``threads`` and ``progress``;
            - corrected and auto: those, ``probes`` and ``random_seed``;
            - importance: ``draws`` and ``random_seed``;
            - nuts: those two, ``tune``, ``chains``, ``cores``, ``target_accept``, ``progressbar``,
              ``evidence``, ``priors``, ``model``, ``keep``, ``checkpoint`` and ``executor``.
        """
        engine, options = self._engine(method, options, ENGINES.values())
        fit = self._solve(engine, options)
        if engine.iterates and not (state := fit.convergence).converged:
            remedy = f"Raise {flag('max_iter')} or {flag('epsilon')}."
            if state.iterations < (options.get("max_iter") or MAX_ITER):
                remedy = f"It gains no more. Narrow a very wide prior, or raise {flag('epsilon')}."
            if is_heavy(self.model.drift) or not (
                self.model.rank_likelihood.is_log_concave
                and self.model.score_likelihood.is_log_concave
            ):
                remedy += " Heavy tails can give the posterior several modes, which need NUTS."
            raise NotConverged(
                f"At iteration {state.iterations}, {engine.label} is not shown to be within "
                f"epsilon={options.get('epsilon') or EPSILON:g} of its fixed point: its last step "
                f"was {state.step:.3g}, and many such steps may be left. {remedy}"
            )
        return fit

    def _engine(
        self, method: str, options: dict[str, Any], among: Iterable[Engine]
    ) -> tuple[Engine, dict[str, Any]]:
        """Return a method's engine and the options given. Under "auto", some may find no use."""
        options = {
            name: value
            for name, value in options.items()
            if value is not None or name not in CORRECTED.options
        }
        if method != AUTO:
            return engine_named(method, among), options
        engine = engine_for(Problem(self._inside.record))
        unknown = {name: value for name, value in options.items() if name not in CORRECTED.options}
        return engine, engine.accepted(**options) | unknown

    def _solve(self, engine: Engine, options: dict[str, Any]) -> Posterior:
        start: Solution | None
        if engine.builds_on is not None:
            base = inside(self.fit(engine.builds_on.name))
            record, start = base.record, base.solution
        else:
            with self._inside.lock:
                record, start = self._inside.advised(), self._inside.starts.get(engine.name)
        solution = engine.solve(Problem(record), start=start, **options)
        fit = Posterior(record, solution)
        inside(fit).require_finite()
        if engine.iterates and solution.convergence.converged:
            self._inside.remember(record, solution)
        return fit

    def converge(
        self,
        *,
        method: _Converging = "factorized",
        epsilon: float = EPSILON,
        max_iter: int = MAX_ITER,
        threads: int | None = None,
        progress: Progress | None = None,
        probes: int | None = None,
        random_seed: int | np.random.Generator | None = None,
    ) -> Posterior:
        """Run expectation propagation to its fixed point.

        Parameters
        ----------
        method : {"factorized", "joint", "corrected", "auto"}
            The classic EP, whose sigmas are too small; EP that keeps all correlations; the classic
            EP with right sigmas and evidence, at any size; or joint EP where that is cheap, and
            otherwise corrected EP.
        epsilon : float
            Stop once an iteration moves no mean or sigma by more, in skill units.
        max_iter : int
            The most iterations.
        threads : int, optional
            By default, one for each core. It changes no bit of the result.
        progress : callable, optional
            Called with a `Convergence` after each iteration.
        probes : int, optional
            Corrected EP's random vectors, 16 or more. Four times as many halve its Monte Carlo
            errors. By default 64, and more where the sigmas' errors are over 1%.
        random_seed : int or Generator, optional
            For those probes. The default is 0, so that a repeat gives the same bits.

        Raises
        ------
        NotConverged
            At ``max_iter``, or where rounding stops it. `converge_partial` gives the answer so far.
        NonFiniteResult
            If the arithmetic overflows.
        """
        options: dict[str, Any] = {"epsilon": epsilon, "max_iter": max_iter, "threads": threads}
        options |= {"progress": progress, "probes": probes, "random_seed": random_seed}
        engine, options = self._engine(method, options, _ITERATING)
        return self.fit(engine.name, **options)

    def converge_partial(
        self,
        *,
        max_iter: int = MAX_ITER,
        method: _Converging = "factorized",
        epsilon: float = EPSILON,
        threads: int | None = None,
        progress: Progress | None = None,
        probes: int | None = None,
        random_seed: int | np.random.Generator | None = None,
    ) -> Posterior:
        """Like `converge`, but return at ``max_iter``. ``fit.convergence`` says how it ended.

        Parameters
        ----------
        max_iter, method, epsilon, threads, progress, probes, random_seed
            As in `converge`.
        """
        options: dict[str, Any] = {"epsilon": epsilon, "max_iter": max_iter, "threads": threads}
        options |= {"progress": progress, "probes": probes, "random_seed": random_seed}
        return self._solve(*self._engine(method, options, _ITERATING))

    def filter(self) -> Posterior:
        """Rate forward in time only, as plain TrueSkill does: no skill sees a later result."""
        return self.fit(FILTER.name)

    def to_pymc(self, *, priors: Mapping[str, Any] | None = None) -> pm.Model:
        """Return the same model as a plain, unsampled PyMC model with the variable ``"skill"``.

        Parameters
        ----------
        priors : mapping, optional
            A prior for each parameter that is to be sampled, by name.
        """
        from ttt_pp.engines.nuts.build import build

        return build(self._inside.record, priors)

    @known_options
    def sample(
        self,
        draws: int | None = None,
        *,
        method: Literal["nuts", "importance"] = "nuts",
        random_seed: int | np.random.Generator | None = None,
        tune: int | None = None,
        chains: int = NutsOptions.chains,
        cores: int | None = None,
        target_accept: float = NutsOptions.target_accept,
        progressbar: bool = NutsOptions.progressbar,
        evidence: bool = NutsOptions.evidence,
        priors: Mapping[str, Any] | None = None,
        model: pm.Model | None = None,
        keep: Iterable[Hashable] = NutsOptions.keep,
        checkpoint: str | os.PathLike[str] | None = None,
        executor: Executor | None = None,
    ) -> Posterior:
        """Draw from the true posterior.

        Importance sampling takes only ``draws`` and ``random_seed``. A history is *large* past
        3,000 unknowns or 10,000 results, and NUTS then keeps the draws of only some skills.

        Parameters
        ----------
        draws : int, optional
            For each chain of NUTS, 20 or more, or in all for importance sampling. By default NUTS
            draws more until it passes its diagnostics, and importance sampling takes up to 20,000.
        method : {"nuts", "importance"}
            NUTS on the PyMC model, or importance sampling from joint EP.
        random_seed : int or Generator, optional
            The same seed gives the same draws.
        tune : int, optional
            Warm-up draws in each chain. By default 300, or 50 on a large history.
        chains : int
            Fewer than 4 cannot pass the diagnostics.
        cores : int, optional
            The chains that run at once. It changes no bit of the result.
        target_accept : float
            Between 0 and 1. A higher one takes smaller steps.
        progressbar : bool
            Show how far the sampler has come.
        evidence : bool
            False skips the evidence and the leave-one-out scores, which are then NaN.
        priors : mapping, optional
            Also sample these parameters, as in `to_pymc`.
        model : pymc.Model, optional
            An extension of what `to_pymc` returned. It holds its own priors, so give no ``priors``.
        keep : list of keys
            On a large history, further competitors whose every skill keeps its draws.
        checkpoint : path, optional
            On a large history, a folder that keeps each finished chain. The same call resumes.
        executor : concurrent.futures.Executor, optional
            On a large history, where the chains run in place of threads.

        Returns
        -------
        Posterior
            Failed diagnostics raise nothing, so look at ``fit.convergence.converged``.

        Raises
        ------
        InvalidParameter
            If the history is too large for the method, or an option is not one of the method's.
        """
        given = dict(locals())
        engine_named(method, (engine for engine in ENGINES.values() if engine.samples))
        # What was left at NUTS's default is not passed on, since another sampler would refuse it.
        changed = {
            name: given[name]
            for name in NUTS.options
            if given[name] is not getattr(NutsOptions, name)
        }
        return self.fit(method, **changed)


def history_of(record: Record, **remembered: Any) -> History:
    """Return the history of a checked record. `Ledger` documents what it can remember."""
    history = History()
    history._inside = Ledger(record, **remembered)  # noqa: SLF001
    return history


def simulate(
    history: History, *, random_seed: int | np.random.Generator | None = None
) -> tuple[History, dict[Hashable, list[tuple[Time, float]]]]:
    """Play a history's fixtures again, with new skills and outcomes drawn from its model.

    Parameters
    ----------
    history : History
        Gives the fixtures and the model. It is not changed.
    random_seed : int or Generator, optional
        The same seed gives the same skills and outcomes.

    Returns
    -------
    replay : History
        The same fixtures and model, with the new outcomes.
    true_skills : dict
        For each key, its ``(time, skill)`` at each appearance.
    """
    check_type("history", history, History, "See read_history and History.from_posterior.")
    record, values = replay(inside(history).record, generator_of(random_seed))
    table = record.table
    skills = table.layout.skills
    points = list(zip(table.clock.decode(skills.time), values.tolist(), strict=True))
    spans = zip(table.keys, skills.chain_start, skills.chain_start[1:], strict=False)
    return history_of(record), {key: points[first:stop] for key, first, stop in spans}
