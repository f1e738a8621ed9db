"""The classic EP by plain sweeps: competitors are independent and each one's chain is exact.

An event sends one Gaussian message to each of its seats. An effect on both teams of a two-team
event has one seat, whose coefficient is the difference of its weights; its performance noise still
counts for each team. With three or more teams each seat has a message of its own, and its cavity
lacks that message only.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.answer import Answer, Array
from reference.linear import Event, LinearForm, Prior, linear_form
from reference.raw import Case
from reference.sites import Sites, fit_sites, log_normaliser, log_site_mass, settled


def factorized_ep(
    case: Case, *, prior: Prior | None = None, tolerance: float = 1e-10, max_sweeps: int = 20_000
) -> Answer:
    """Find the classic EP's fixed point.

    Parameters
    ----------
    case : dict
        Raw games.
    prior : callable, optional
        ``(key, times, earlier_events) -> (mean, covariance)``. Default: the case's random walk.
    tolerance : float
        Stop when a sweep moves no cavity by more than this many of its sds. The shared level
        converges slowly under a wide prior, so the error can be hundreds of times the last step.
    max_sweeps : int
        Raise RuntimeError after this many sweeps.

    Returns
    -------
    Answer
        With ``loo``, which for three or more teams is EP's estimate within the event.
    """
    form = linear_form(case, prior)
    graph = _Graph(form, tolerance, max_sweeps)
    events = range(len(form.events))
    graph.settle(events)
    loo = np.array([graph.log_score(event) for event in events])
    log_evidence = loo.sum() - sum(map(graph.log_message_mass, events)) + graph.log_chain_mass()
    moments = np.array([graph.belief(skill) for skill in range(len(form.skills))]).reshape(-1, 2)
    return Answer(form.skills, moments[:, 0], np.sqrt(moments[:, 1]), float(log_evidence), loo=loo)


def forward_filter(
    case: Case, *, prior: Prior | None = None, tolerance: float = 1e-10, max_sweeps: int = 20_000
) -> Answer:
    """Iterate each time's events to their fixed point, and never revise earlier times.

    The parameters are those of `factorized_ep`.

    Returns
    -------
    Answer
        Each skill given the events up to its time. ``log_evidence`` adds up EP's estimate for each
        time given the earlier ones. ``loo`` conditions an event on earlier times and the rest of
        its own, and ``forecast`` on earlier times only.
    """
    form = linear_form(case, prior)
    graph = _Graph(form, tolerance, max_sweeps)
    moments = np.zeros((len(form.skills), 2))
    loo, forecast, message_mass = np.zeros((3, len(form.events)))
    for now in sorted({event.time for event in form.events}):
        events = [index for index, event in enumerate(form.events) if event.time == now]
        forecast[events] = [graph.log_score(event) for event in events]
        graph.settle(events)
        for event in events:
            loo[event] = graph.log_score(event)
            message_mass[event] = graph.log_message_mass(event)
            for skill in form.events[event].seats:
                moments[skill] = graph.belief(skill)
    log_evidence = float(loo.sum() - message_mass.sum() + graph.log_chain_mass())
    mean, sigma = moments[:, 0], np.sqrt(moments[:, 1])
    return Answer(form.skills, mean, sigma, log_evidence, loo=loo, forecast=forecast)


def _merge_seats(event: Event) -> Event:
    if len(event.outcomes) > 1:
        return event
    seats = list(dict.fromkeys(event.seats))
    return replace(event, seats=seats, design=event.design @ np.equal.outer(event.seats, seats))


class _Graph:
    """The messages ``(tau, nu)`` that each skill holds, by the (event, seat) that sent them."""

    def __init__(self, form: LinearForm, tolerance: float, max_sweeps: int) -> None:
        self.tolerance, self.max_sweeps = tolerance, max_sweeps
        self.events = [_merge_seats(event) for event in form.events]
        self.chains = form.chains
        self.chain_of = [index for index, chain in enumerate(form.chains) for _ in chain.mean]
        self.inbox: list[dict[tuple[int, int], tuple[float, float]]] = [{} for _ in form.skills]

    def chain(self, index: int, without: tuple[int, int] | None = None) -> Sites:
        """Return a competitor's prior times its messages, bar one."""
        chain = self.chains[index]
        tau, nu = np.zeros((2, len(chain.mean)))
        for step, inbox in enumerate(self.inbox[chain.span]):
            for sender, message in inbox.items():
                if sender != without:
                    tau[step] += message[0]
                    nu[step] += message[1]
        return Sites(chain.mean, chain.covariance, tau, nu)

    def belief(self, skill: int, without: tuple[int, int] | None = None) -> tuple[float, float]:
        """Return a skill's mean and variance."""
        index = self.chain_of[skill]
        return self.chain(index, without).marginal(skill - self.chains[index].span.start)

    def cavities(self, event: int) -> Array:
        """Return a row of (mean, variance) for each seat, without that seat's message."""
        seats = enumerate(self.events[event].seats)
        return np.array([self.belief(skill, without=(event, seat)) for seat, skill in seats])

    def solve(self, event: int, cavities: Array) -> Sites:
        """Run EP on one event's differences, given independent seats."""
        game = self.events[event]
        mean, variance = cavities.T
        covariance = (game.design * variance) @ game.design.T + game.noise
        return fit_sites(game.design @ mean, covariance, game.outcomes, tolerance=self.tolerance)

    def update(self, event: int) -> Array:
        """Send an event's messages, and return the cavities they came from."""
        cavities = self.cavities(event)
        sites = self.solve(event, cavities)
        design = self.events[event].design
        pull = design.T @ sites.pull()
        curvature = np.sum(design * (sites.curvature() @ design), axis=0)
        # A seat goes from N(m, v) to N(m + v pull, v - v² curvature). The message is their ratio.
        mean, variance = cavities.T
        kept = 1 - variance * curvature
        tau, nu = curvature / kept, (pull + mean * curvature) / kept
        for seat, skill in enumerate(self.events[event].seats):
            self.inbox[skill][event, seat] = tau[seat], nu[seat]
        return cavities

    def settle(self, events: Sequence[int]) -> None:
        """Update the events in turn until their cavities stop moving."""
        if not events:
            return
        before = None
        for _ in range(self.max_sweeps):
            after = np.vstack([self.update(event) for event in events])
            if before is not None and settled(before, after, self.tolerance):
                return
            before = after
        raise RuntimeError(f"EP did not settle to {self.tolerance} sd in {self.max_sweeps} sweeps.")

    def log_score(self, event: int) -> float:
        """Return the log probability of an event under its cavities."""
        return log_normaliser(self.solve(event, self.cavities(event)), self.events[event].outcomes)

    def log_message_mass(self, event: int) -> float:
        """Return the log integral of an event's cavities times its messages."""
        seats = zip(self.events[event].seats, self.cavities(event), strict=True)
        return sum(
            log_site_mass(mean, variance, *self.inbox[skill][event, seat])
            for seat, (skill, (mean, variance)) in enumerate(seats)
        )

    def log_chain_mass(self) -> float:
        """Return the log integral of the prior times every message."""
        return sum(self.chain(index).log_integral() for index in range(len(self.chains)))
