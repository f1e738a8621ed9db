"""A record in numbers: a Gaussian prior over the skills, and what is observed of gaps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ttt_pp.model.arrays import Flags, Floats, Indices, compact, owners_of, sum_runs
from ttt_pp.model.chains import running_totals
from ttt_pp.model.drift import Steps, is_heavy
from ttt_pp.model.dynamics import evaluate, first_covariance, stack
from ttt_pp.model.layout import Gaps, Skills
from ttt_pp.model.namespace import root, totals
from ttt_pp.model.ranges import is_symbolic
from ttt_pp.model.record import Record
from ttt_pp.model.rewriting import unexplained
from ttt_pp.model.settings import Resolved
from ttt_pp.model.table import EventTable

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Prior(NamedTuple):
    """Along each chain, ``state = move @ previous state + N(0, noise)``.

    A skill is its ``mean`` plus the first entry of its state. At a chain's first skill the
    previous state is zero, so ``noise`` there is the competitor's prior covariance.

    Attributes
    ----------
    mean : ndarray, shape (skills,)
    move : ndarray, shape (skills, state, state), or None
        None for a walk, whose state is the skill alone and whose move is 1.
    noise : ndarray, shape (skills, state, state)
        It may be singular, or zero, at any skill but a chain's first.
    """

    mean: Floats
    move: Floats | None
    noise: Floats


class StepSites(NamedTuple):
    """The Gaussians that EP puts in place of steps that are not Gaussian.

    Attributes
    ----------
    mean, excess : ndarray, shape (skills,)
        That of the step to each skill, and its variance less the drift's own.
    volatility : ndarray, shape (competitors, components), optional
        Under `VolatileDrift`, each competitor's weights in the mixture.
    """

    mean: Floats
    excess: Floats
    volatility: Floats | None = None

    @classmethod
    def stored(cls, state: Mapping[str, Any]) -> StepSites | None:
        """Return those in a solution's ``state``, if it has any."""
        if "step_mean" not in state:
            return None
        return cls(state["step_mean"], state["step_excess"], state.get("volatility"))


def later_steps(record: Record) -> tuple[Indices, Steps]:
    """Return every skill that is not its chain's first, and the steps that lead to them."""
    table = record.table
    skills = table.layout.skills
    earlier = np.flatnonzero(skills.competitor[1:] == skills.competitor[:-1])
    steps = Steps(
        start=skills.time.take(earlier),
        end=skills.time[1:].take(earlier),
        competitor=skills.competitor.take(earlier),
        played=skills.played[1:].take(earlier),
        played_at_start=skills.played.take(earlier),
        keys=table.keys,
        clock=table.clock,
        attributes=record.settings.attributes,
    )
    return earlier.astype(np.int32) + 1, steps


@dataclass(frozen=True, eq=False)
class Problem:
    """What the engines solve. Each array is made on first use.

    A team performs at ``team_design @ skills + N(0, team_noise)``. A gap ``d`` is the better
    team's performance less the worse one's. The likelihoods say what is observed of it.

    While a PyMC model is being built, the variances may be PyTensor variables.

    Steps that are not Gaussian have their variance in `prior`, or else their ``step_sites``.
    """

    record: Record
    step_sites: StepSites | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "record", self.record.as_solved)

    @property
    def table(self) -> EventTable:
        """The events."""
        return self.record.table

    @property
    def skills(self) -> Skills:
        """The skills' labels and chains."""
        return self.table.layout.skills

    @property
    def gaps(self) -> Gaps:
        """The gaps' teams."""
        return self.table.layout.gaps

    @cached_property
    def competitors(self) -> Resolved:
        """Each competitor's prior, beta and drift scale."""
        return self.record.settings.resolve(self.record.model)

    @cached_property
    def prior(self) -> Prior:
        """The prior over all skills."""
        skills, own, drift = self.skills, self.competitors, self.record.model.drift
        later, steps = later_steps(self.record)
        scale = np.ones(1) if (own.drift_scale == 1).all() else own.drift_scale[steps.competitor]
        dynamics = evaluate(drift, steps, scale)
        del steps
        count, size = len(skills.time), dynamics.noise.shape[1]
        first = first_covariance(drift, size, own.sigma, own.drift_scale, np)
        noise = stack(drift, first, len(own.sigma)).take(skills.competitor, axis=0)
        noise[later] = dynamics.noise
        move = None
        if dynamics.move is not None:
            move = np.zeros((count, size, size))
            move[later] = dynamics.move
        # Zeros that are never written take no memory.
        mean = own.mu[skills.competitor] if own.mu.any() else np.zeros(count)
        if dynamics.gain is not None:
            gain = np.zeros(count)
            gain[later] = dynamics.gain
            mean += self.walk(gain)
        if self.step_sites is not None:
            mean += self.walk(np.array(self.step_sites.mean))
            noise[:, 0, 0] = np.maximum(noise[:, 0, 0] + self.step_sites.excess, 0)
        return Prior(mean, move, noise)

    def forget(self) -> None:
        """Free the arrays made so far, which are made again if they are asked for."""
        for name in vars(self).keys() - {"record", "step_sites"}:
            del vars(self)[name]
        vars(self.table).pop("layout", None)

    @property
    def needs_step_sites(self) -> bool:
        """Whether its steps are not Gaussian, and nothing stands in for them yet."""
        return self.step_sites is None and is_heavy(self.record.model.drift)

    def walk(self, increments: Floats) -> Floats:
        """Return running totals along each chain of ``increments``, shape ``(skills,)``."""
        return running_totals(increments, self.skills.chain_start)

    def by_team(self, of_member: Any) -> Any:
        """Return each team's total of a value that each member has."""
        if is_symbolic(of_member):
            return totals(of_member, owners_of(self.table.team_start), len(self.table.result))
        return sum_runs(of_member, self.table.team_start)

    def _stretched(self, of_team: Any, of_event: Floats) -> Floats:
        return (
            of_team
            if (compact(of_event) == 1).all()
            else of_team * of_event[owners_of(self.table.event_start)]
        )

    @property
    def performance_noise(self) -> Floats:
        """The variance of each team's performance given the skills: ``Σ (weight · beta)²``."""
        table = self.table
        own = self.competitors.beta**2
        if not (table.has_statistics or is_symbolic(own)):
            return self._stretched(table.team_totals(own, power=2), table.noise**2)
        own = own[table.competitor] * table.weight**2
        if table.has_statistics:
            # Both the weight and the variance of the luck that is left have this factor once.
            own = own / unexplained(table, self.competitors.beta, self.record.model)
        return self._stretched(self.by_team(own), table.noise**2)

    @cached_property
    def has_closed_form(self) -> Flags:
        """Whether each event's likelihood is that of Gaussian performances, or none at all."""
        table, model = self.table, self.record.model
        scored, importance = compact(table.scored), compact(table.importance)
        scores = scored & model.score_likelihood.is_gaussian
        ranks = ~scored & (importance == 1) & model.rank_likelihood.is_gaussian
        found = (scores & ~table.has_both if scores.any() else False) | ranks | (importance == 0)
        return np.full(len(table), found)

    @property
    def noise_share(self) -> Floats:
        """The share of each event's performance noise that lies between the skills and its sites.

        Without a closed form it is 0: the likelihood has that noise in it, and the site is on the
        gap in skills. An importance on Gaussian scores divides their variance.
        """
        power = compact(self.table.importance)
        return self.has_closed_form / np.where(power > 0, power, 1.0)

    @cached_property
    def team_noise(self) -> Floats:
        """The variance that each team adds to the gaps that the sites are on."""
        return self._stretched(self._noise_with_scores, self.noise_share)

    @property
    def _noise_with_scores(self) -> Floats:
        """In an exact field each score has half of `score_variance` as noise of its own."""
        exact = self.record.is_exact_field & self.table.scored
        if not exact.any():
            return self.performance_noise
        own = self.score_variance * (0.5 * exact)
        return self.performance_noise + own[owners_of(self.table.event_start)]

    @cached_property
    def has_groups(self) -> Flags:
        """Whether each event's result is a partial order, which orders some teams but not all."""
        chosen = self.record.is_exact_field & (self.table.importance > 0)
        if not chosen.any():
            return chosen
        ties = np.add.reduceat(self.gaps.tied, self.gaps.start[:-1], dtype=np.int32)
        return chosen & (ties > 0) & (ties < np.diff(self.gaps.start))

    @property
    def pair_noise(self) -> Floats:
        """The variance that its two teams add to each gap."""
        return self.team_noise[self.gaps.better] + self.team_noise[self.gaps.worse]

    def draw_margins(self, first: Any, second: Any) -> Floats:
        """Return the draw margin between each pair of teams, which is 0 in an exact field.

        Weights do not enter it. Under ``margin_sigma`` it is 0 too, as the margins are skills.
        """
        factor = self.record.model.margin_factor
        if not (is_symbolic(factor) or factor):
            return np.zeros(len(first))
        spread = self._margin_shares()
        return factor * root(spread[first] + spread[second])

    def _margin_shares(self) -> Floats:
        if self.record.model.margin_sigma is not None:
            return np.zeros(len(self.table.result))
        spread = self.by_team((self.competitors.beta**2)[self.table.competitor])
        return self._stretched(spread, self.table.noise**2 * ~self.record.is_exact_field)

    @property
    def score_variance(self) -> Floats:
        """The square of each event's ``score_sigma``, and 0 for ranks."""
        own, scored = self.table.score_sigma, self.table.scored
        if not scored.any():
            return np.zeros(len(scored))
        sigma = self.record.model.score_sigma * (1.0 * np.isnan(own)) + np.nan_to_num(own)
        return sigma**2 * (1.0 * scored)

    @property
    def margin_variance(self) -> Floats:
        """The noise that each event adds to each margin between adjacent scores."""
        return self.score_variance * (1.0 * ~self.record.is_exact_field)

    @property
    def team_variances(self) -> tuple[Floats, Floats, Floats]:
        """Each team's noise, its part of a squared draw margin, and its `margin_variance`."""
        share = self.record.model.margin_factor**2 * self._margin_shares()
        of_margins = self.margin_variance[owners_of(self.table.event_start)]
        return self._noise_with_scores, share, of_margins

    @cached_property
    def team_design(self) -> csr_array:
        """The weight of each skill in each team, shape ``(teams, skills)``."""
        from scipy.sparse import csr_array

        table = self.table
        entries = (table.weight, self.skills.of_member, table.team_start)
        return csr_array(entries, shape=(len(table.result), len(self.skills.time)), copy=True)

    @cached_property
    def design(self) -> csr_array:
        """The weight of each skill in each gap, shape ``(gaps, skills)``."""
        return self.team_design[self.gaps.better] - self.team_design[self.gaps.worse]
