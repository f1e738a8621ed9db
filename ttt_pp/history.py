"""The front door: record events, call an engine, get a posterior."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ttt_pp.model.advice import MODEL_CHECKS
from ttt_pp.model.arguments import check_progress, check_type, generator_of
from ttt_pp.model.builder import EventBuilder
from ttt_pp.model.clock import Time
from ttt_pp.model.drift import Drift
from ttt_pp.model.drifts import ConstantDrift
from ttt_pp.model.errors import InvalidParameter, NonFiniteResult, NotConverged, warn
from ttt_pp.model.events import Event, Member, Outcome, as_list
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.ledger import Ledger
from ttt_pp.model.parameters import Model
from ttt_pp.model.problem import Problem
from ttt_pp.model.ranges import POSITIVE, check_count
from ttt_pp.model.record import Record
from ttt_pp.model.simulate import replay
from ttt_pp.model.solution import Progress, Solution
from ttt_pp.model.table import EventTable
from ttt_pp.model.words import flag
from ttt_pp.posterior import Posterior

if TYPE_CHECKING:
    import pymc as pm

_EPSILON = 1e-6
_MAX_ITER = 10_000
_DEFAULT_DRIFT = ConstantDrift()
_FIRST_WINS, _DRAW = Outcome.ranking([0, 1]), Outcome.ranking([0, 0])


class History:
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
    unknown_keys : {"reject", "prior"}
        Whether a prediction about a stranger raises `UnknownKey` or uses the prior.
    **drift_parameters
        Other values for the drift's parameters, by name: ``gamma=0.1``.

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
        unknown_keys: Literal["reject", "prior"] = "reject",
        **drift_parameters: float,
    ) -> None:
        model = Model(
            mu=mu,
            sigma=sigma,
            beta=beta,
            drift=drift,
            p_draw=p_draw,
            score_sigma=score_sigma,
            score_scale=score_scale,
            effect_sigma=effect_sigma,
            unknown_keys=unknown_keys,
        ).updated(**drift_parameters)
        self._ledger = Ledger(Record.of(EventTable.from_events([]), model))
        # A fit starts from one made before the history last grew, never from one of the history
        # as it is, so that repeating a call repeats its result to the bit.
        self._latest: tuple[Record, dict[str, Solution]] | None = None
        self._starts: dict[str, Solution] = {}
        # Parameters that were read off all the results, which a backtest must not rely on.
        self._estimated: frozenset[str] = frozenset()
        # The advice that has not been given yet. Histories made by `with_model` share it.
        self._unsaid = list(MODEL_CHECKS)
        self._seen: Record | None = None

    @classmethod
    def _from_record(cls, record: Record) -> History:
        history = cls()
        history._ledger, history._unsaid = Ledger(record), []
        return history

    @classmethod
    def from_posterior(cls, fit: Posterior) -> History:
        """Return the history behind a fit, new or loaded. Its next fit starts from that one."""
        check_type("fit", fit, Posterior, "Fit a history, or read a saved fit with load(path).")
        history = cls._from_record(fit._record)
        history._starts = {fit._solution.method: fit._solution}
        return history

    @property
    def _record(self) -> Record:
        return self._ledger.record

    def _advised(self) -> Record:
        """Return the record for a fit, after warning of anything new that is likely to spoil it."""
        with self._ledger.lock:
            record = self._record
            checks = tuple(self._unsaid) if len(record.table) and record is not self._seen else ()
            self._seen = record
            for check in checks:
                if text := check(record):
                    self._unsaid[:] = [other for other in self._unsaid if other is not check]
                    warn(text)
        return record

    @property
    def model(self) -> Model:
        """The model's parameters, as attributes named like this class's arguments."""
        return self._record.model

    @property
    def competitors(self) -> tuple[Hashable, ...]:
        """Every key, effects and registered competitors included."""
        return self._record.table.keys

    def events(self) -> Iterator[Event]:
        """Yield the events in the order that they were recorded in, without any settings."""
        return self._record.table.events()

    def __len__(self) -> int:
        return len(self._ledger)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._ledger

    def __copy__(self) -> History:
        return self.with_model()

    def __repr__(self) -> str:
        return f"<History of {self._record.table.size_in_words}>"

    def record_winner(self, winner: Hashable, loser: Hashable, time: Time) -> None:
        """Record that one competitor, a key or a `Member`, beat another."""
        self._ledger.add([Event(time, [[winner], [loser]], _FIRST_WINS)])

    def record_draw(self, first: Hashable, second: Hashable, time: Time) -> None:
        """Record a tie between two competitors. It needs ``p_draw > 0``."""
        self._ledger.add([Event(time, [[first], [second]], _DRAW)])

    def event(self, time: Time) -> EventBuilder:
        """Start an event: ``history.event(3).team(["a"]).team(["b"]).winner(0).commit()``."""
        return EventBuilder(time, self._ledger.add)

    def add_events(self, events: Iterable[Event]) -> None:
        """Record events, in any order of time. If one is refused, none is recorded."""
        batch = as_list(events, "events")
        for number, event in enumerate(batch):
            if not isinstance(event, Event):
                raise InvalidParameter(f"Item {number} is {event!r}, but must be an Event.")
        self._ledger.add(batch)

    def register(
        self,
        key: Hashable,
        *,
        prior: Gaussian | None = None,
        beta: float | None = None,
        drift_scale: float | None = None,
        effect: bool | None = None,
    ) -> None:
        """Make a competitor known before it plays, or change its settings (see `Member`)."""
        member = Member(key, prior=prior, beta=beta, drift_scale=drift_scale, effect=effect)
        self._ledger.add([], [member])

    def with_model(self, **changes: Any) -> History:
        """Return the same events under another model.

        It takes this class's arguments, and the drift's parameters by name (``gamma=0.1``).
        """
        record = self._record
        other = self._from_record(record.with_model(record.model.updated(**changes)))
        other._estimated, other._unsaid = self._estimated.difference(changes), self._unsaid
        return other

    def converge(
        self,
        *,
        method: Literal["factorized", "joint"] = "factorized",
        epsilon: float = _EPSILON,
        max_iter: int = _MAX_ITER,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Posterior:
        """Run expectation propagation to its fixed point.

        Parameters
        ----------
        method : {"factorized", "joint"}
            The classic EP, whose sigmas are too small, or EP that keeps all correlations.
        epsilon : float
            Stop once an iteration moves no mean or sigma by more, in skill units.
        max_iter : int
        threads : int, optional
            By default, one for each core. It changes no bit of the result.
        progress : callable, optional
            Called with a `Convergence` after each iteration.

        Raises
        ------
        NotConverged
            At ``max_iter``, or where rounding stops it. `converge_partial` gives the answer so far.
        NonFiniteResult
            If the arithmetic overflows.
        """
        fit = self.converge_partial(
            method=method, epsilon=epsilon, max_iter=max_iter, threads=threads, progress=progress
        )
        if not (state := fit.convergence).converged:
            remedy = f"Raise {flag('max_iter')} or {flag('epsilon')}."
            if state.iterations < max_iter:
                remedy = f"It gains no more. Narrow a very wide prior, or raise {flag('epsilon')}."
            raise NotConverged(
                f"At iteration {state.iterations}, {method} EP is not shown to be "
                f"within epsilon={epsilon:g} of its fixed point: its last step was "
                f"{state.step:.3g}, and many such steps may be left. {remedy}"
            )
        return fit

    def converge_partial(
        self,
        *,
        max_iter: int = _MAX_ITER,
        method: Literal["factorized", "joint"] = "factorized",
        epsilon: float = _EPSILON,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Posterior:
        """Like `converge`, but return at ``max_iter``. ``fit.convergence`` says how it ended."""
        if method == "factorized":
            from ttt_pp.ep.factorized import solve
        elif method == "joint":
            from ttt_pp.ep.joint import solve  # type: ignore[assignment]
        else:
            raise InvalidParameter(f"method is {method!r}, but must be 'factorized' or 'joint'.")
        check_progress(progress)
        with self._ledger.lock:
            record = self._advised()
            if self._latest is None or self._latest[0] is not record:
                self._starts = self._starts | (self._latest[1] if self._latest else {})
                self._latest = (record, {})
            start, latest = self._starts.get(method), self._latest[1]
        solution = solve(
            Problem(record),
            epsilon=POSITIVE.check("epsilon", epsilon),
            max_iter=check_count("max_iter", max_iter),
            threads=None if threads is None else check_count("threads", threads),
            start=start,
            progress=progress,
        )
        fit = _finite_fit(record, solution)
        if solution.convergence.converged:
            latest[method] = solution
        return fit

    def filter(self) -> Posterior:
        """Rate forward in time only, as plain TrueSkill does: no skill sees a later result."""
        from ttt_pp.ep.filtering import run_filter

        record = self._advised()
        return _finite_fit(record, run_filter(Problem(record)))

    def to_pymc(self, *, priors: Mapping[str, Any] | None = None) -> pm.Model:
        """Return the same model as a plain, unsampled PyMC model with the variable ``"skill"``.

        Parameters
        ----------
        priors : mapping, optional
            A prior for each parameter that is to be sampled, by name.
        """
        from ttt_pp.mcmc import build_model

        return build_model(self._record, priors=priors)

    def sample(
        self,
        draws: int | None = None,
        *,
        method: Literal["nuts", "importance"] = "nuts",
        random_seed: int | np.random.Generator | None = None,
        **options: Any,
    ) -> Posterior:
        """Draw from the true posterior.

        Parameters
        ----------
        draws : int, optional
            For each chain of NUTS, or in all for importance sampling.
        method : {"nuts", "importance"}
            NUTS on the PyMC model, or importance sampling from joint EP.
        random_seed : int or Generator, optional
        **options
            For NUTS: ``tune``, ``chains``, ``cores``, ``target_accept`` and ``progressbar`` as in
            PyMC; ``priors`` as in `to_pymc`; and ``model``, an extension of its result.
        """
        if draws is not None:
            options["draws"] = check_count("draws", draws)
        record = self._advised()
        if method == "nuts":
            from ttt_pp.mcmc import sample_nuts

            solution = sample_nuts(record, random_seed=random_seed, **options)
        elif method == "importance":
            from ttt_pp.ep.joint import JointGaussian
            from ttt_pp.mcmc.importance import importance_sample

            joint = self.converge(method="joint")
            record, problem = joint._record, joint._problem
            proposal = JointGaussian(problem, joint._solution)
            solution = importance_sample(problem, proposal, random_seed=random_seed, **options)
        else:
            raise InvalidParameter(f"method is {method!r}, but must be 'nuts' or 'importance'.")
        return _finite_fit(record, solution)


def _finite_fit(record: Record, solution: Solution) -> Posterior:
    if not solution.is_finite:
        raise NonFiniteResult(
            f"The {solution.method} fit gave values that are not finite. Look for priors, scores, "
            "weights or times of an extreme size, and rescale them."
        )
    return Posterior(record, solution)


def simulate(
    history: History, *, random_seed: int | np.random.Generator | None = None
) -> tuple[History, dict[Hashable, list[tuple[Time, float]]]]:
    """Play a history's fixtures again, with new skills and outcomes drawn from its model.

    Returns
    -------
    replay : History
    true_skills : dict
        For each key, its ``(time, skill)`` at each appearance.
    """
    check_type("history", history, History, "See read_history and History.from_posterior.")
    record, values = replay(history._record, generator_of(random_seed))
    table = record.table
    skills = table.layout.skills
    points = list(zip(table.clock.decode(skills.time), values.tolist(), strict=True))
    spans = zip(table.keys, skills.chain_start, skills.chain_start[1:], strict=False)
    return History._from_record(record), {key: points[first:stop] for key, first, stop in spans}
