"""The one kind of answer that every method gives."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.likelihoods.fields.outcomes import MAX_PREDICTED_TEAMS, OutcomeDistribution
from ttt_pp.model.arguments import generator_of
from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import Drift
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import Outcome, as_list, as_member, as_ordered, as_teams
from ttt_pp.model.extensions import margins_of
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.likelihood import RankLikelihood, ScoreLikelihood
from ttt_pp.model.methods import Method
from ttt_pp.model.parameters import Model
from ttt_pp.model.ranges import POSITIVE, check_count
from ttt_pp.model.record import Record
from ttt_pp.model.solution import Convergence, Solution
from ttt_pp.posterior.fitted import Fitted
from ttt_pp.posterior.queries import Seed, SkillQueries, When

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from ttt_pp.likelihoods.fields.performances import Performances
    from ttt_pp.likelihoods.fields.places import Places


class Posterior(SkillQueries):
    """What is known of every skill, given a history's results. It never changes.

    Any number of threads may query one at once.

    Get one from `History.converge`, `History.filter`, `History.sample` or `load`.
    """

    def __init__(self, record: Record, solution: Solution) -> None:
        vars(self).update(_inside=Fitted(record, solution))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A fit never changes, so {name} cannot be set. Fit again instead.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Leave the caches behind when a fit goes to another process.
        return type(self), (self._inside.record, self._inside.solution)

    def __repr__(self) -> str:
        table, state = (
            self._inside.record.table,
            "" if self.convergence.converged else ", not converged",
        )
        return f"<Posterior of {table.size_in_words}, method {self.method!r}{state}>"

    @property
    def method(self) -> Method:
        """One of "factorized", "joint", "corrected", "filter", "nuts" and "importance"."""
        return self._inside.solution.method

    @property
    def model(self) -> Model:
        """The parameters that the history was fitted under."""
        return self._inside.record.model

    @property
    def convergence(self) -> Convergence:
        """How the fit ended: ``.converged``, ``.iterations`` and ``.step``."""
        return self._inside.solution.convergence

    @property
    def diagnostics(self) -> dict[str, float | bool | str]:
        """A sampler's checks, with a ``"warning"`` if they fail, or EP's sites and probes."""
        return dict(self._inside.solution.diagnostics)

    @property
    def parameters(self) -> dict[str, Floats]:
        """The draws of each sampled parameter, shape ``(chains, draws)``."""
        return dict(self._inside.solution.parameters)

    def log_evidence(self) -> float:
        """Return the log marginal likelihood of all outcomes, as this method estimates it."""
        return float(self._inside.solution.log_evidence)

    def log_evidence_error(self) -> float:
        """Return the Monte Carlo standard error of `log_evidence`, or 0 if nothing is random."""
        return float(self._inside.solution.log_evidence_error)

    def loo_log_score(self) -> float:
        """Return the total of `pointwise_loo`. It is not an evidence."""
        return float(self._inside.solution.loo.sum())

    def pointwise_loo(self) -> Floats:
        """Return each event's log probability given all the others, in the order recorded."""
        return self._inside.solution.loo.copy()

    def shocks(self) -> pd.DataFrame:
        """Return every step of an EP fit under heavy tails, the likeliest shocks first.

        The columns are ``competitor``; ``start`` and ``end``, two successive appearances; the
        ``probability`` of a shock between them; and the step's expected ``change``, less any trend.
        Under Student-t steps, a shock is a scale of over twice the drift's standard deviation.
        """
        from ttt_pp.posterior import careers

        return careers.shocks(self._inside)

    def volatilities(self) -> pd.DataFrame:
        """Return each competitor's own gamma under `VolatileDrift`, the highest first.

        The columns are ``competitor``; ``gamma``, its posterior mean; ``low`` and ``high``, its 90%
        interval; and the competitor's ``events``.
        """
        from ttt_pp.posterior import careers

        return careers.volatilities(self._inside)

    def draw_margins(self) -> pd.DataFrame:
        """Return each competitor's own draw margin under ``margin_sigma``, at each appearance.

        The columns are those of `to_frame`. A margin is a multiple of the usual one, so that 1.2
        is a fifth wider. Every query of skills also takes its key, ``("draw margin", competitor)``.
        """
        from ttt_pp.posterior.labels import key_index

        if self.model.margin_sigma is None:
            raise InvalidParameter(
                "All competitors of this fit have one draw margin. To give each its own, fit "
                "with_model(margin_sigma=0.25)."
            )
        chosen = margins_of(self._inside.record.table)[self._inside.problem.skills.competitor]
        frame = self.to_frame()[chosen].reset_index(drop=True)
        return frame.assign(competitor=key_index([key for _, key in frame["competitor"]]))

    def to_elpd(self) -> Any:
        """Return `pointwise_loo` as the ``ELPDData`` that ``arviz.compare`` takes.

        Its ``warning`` is set, and a `ReliabilityWarning` given, if the fit did not converge or
        some scores are in doubt. NUTS's has each event's Pareto k.
        """
        from ttt_pp.posterior.datatree import elpd_of

        return elpd_of(self._inside.solution)

    def to_datatree(
        self,
        *,
        draws: int = 1_000,
        competitors: Iterable[Hashable] | None = None,
        log_likelihood: bool | None = None,
        random_seed: Seed = 0,
    ) -> DataTree:
        """Return draws for ArviZ: ``skill`` by chain, draw and appearance.

        NUTS gives its own draws and statistics. Importance sampling's are resampled to equal
        weights. EP's come from its Gaussian, and have the attribute ``approximate=1``. Beside the
        skills are ``level`` and ``step``, without which PyMC would predict from the prior.

        Parameters
        ----------
        draws : int
            In each of four chains, unless the method is NUTS.
        competitors : list, optional
            Keep only these keys' skills, and neither ``level`` nor ``step``.
        log_likelihood : bool, optional
            Whether to add each event's log likelihood. By default it is added where that is quick,
            but not on a filter. For comparing EP fits, `to_elpd` is more accurate.
        random_seed : int or Generator, optional
            The same seed gives the same answer.
        """
        from ttt_pp.posterior.datatree import datatree_of

        chosen = None if competitors is None else self._numbers(competitors, "competitors")
        rng = generator_of(random_seed)
        return datatree_of(
            self._inside.beliefs, check_count("draws", draws), chosen, log_likelihood, rng
        )

    def _lineup(self, teams: Iterable[Any]) -> list[Any]:
        """Return teams as a list. A tuple that is a known key, and no known team, plays alone."""
        index = self._inside.record.table.index

        def is_key(team: Any) -> bool:
            try:
                return team in index and not all(part in index for part in team)
            except TypeError:
                return False

        return [[team] if is_key(team) else team for team in as_ordered(teams, "teams")]

    def _performances(
        self, teams: Iterable[Any], time: When, noise: float = 1.0, **limit: Any
    ) -> Performances:
        from ttt_pp.posterior.prediction.lineup import performances_of

        lineup, position = self._lineup(teams), self._position(time)
        return performances_of(
            self._inside.beliefs, lineup, position, POSITIVE.check("noise", noise), **limit
        )

    def _places(
        self, teams: Iterable[Any], time: When, noise: float, tops: Sequence[int] = ()
    ) -> Places:
        from ttt_pp.likelihoods.fields.places import Places
        from ttt_pp.posterior.prediction.lineup import MAX_PLACED_TEAMS

        return Places(self._performances(teams, time, noise, most=MAX_PLACED_TEAMS), tops)

    def predict_outcome(
        self, teams: Iterable[Any], *, time: When = None, noise: float = 1.0
    ) -> OutcomeDistribution:
        """Return the probability of every finishing order, ties included. An exact field has none.

        Parameters
        ----------
        teams : list of lists
            Two or more teams, each a list of keys or `Member` objects. Only this prediction and the
            information gain are limited to `MAX_PREDICTED_TEAMS` teams.
        time : time, optional
            Apply drift up to then. By default, each skill is that of its last appearance.
        noise : float
            The event's, as in `Event`.
        """
        from ttt_pp.likelihoods.fields.orders import outcome_distribution

        remedy = (
            "Use predict_places(), predict_win_probabilities() or predict_ranking(), which take "
            "any number."
        )
        return outcome_distribution(self._performances(_few(teams, remedy), time, noise))

    def predict_win_probabilities(
        self, teams: Iterable[Any], *, time: When = None, noise: float = 1.0
    ) -> list[float]:
        """Return each team's probability of being first alone. Ties for first take the rest.

        Parameters
        ----------
        teams, time, noise
            As in `predict_outcome`.
        """
        return list(self._places(teams, time, noise).wins().tolist())

    def predict_places(
        self,
        teams: Iterable[Any],
        *,
        top: int | Iterable[int] = 3,
        time: When = None,
        noise: float = 1.0,
    ) -> pd.DataFrame:
        """Return each team's chance to win, its chance of a top place, and its expected rank.

        Parameters
        ----------
        teams, time, noise
            As in `predict_outcome`.
        top : int, or several
            For each ``k``, the column ``top_k`` has the chance of one of the first ``k`` places.

        Returns
        -------
        DataFrame
            A row for each team, as listed. Columns team (its key, or a tuple of its keys), wins
            (as in `predict_win_probabilities`), ``top_k``, and expected_rank, where 1 is first.
            The last two follow the order of the performances, which has no ties.
        """
        import pandas as pd

        from ttt_pp.posterior.labels import team_index

        tops = [check_count("top", k) for k in (top if np.iterable(top) else [top])]
        lineup = as_teams(self._lineup(teams))
        places = self._places(lineup, time, noise, tops)
        columns = {"team": team_index(lineup), "wins": places.wins()}
        columns |= {f"top_{k}": places.top(k) for k in tops}
        return pd.DataFrame(columns | {"expected_rank": places.expected_ranks()})

    def predict_ranking(
        self,
        teams: Iterable[Any],
        ranks: Iterable[float] | Outcome,
        *,
        time: When = None,
        noise: float = 1.0,
        log: bool = False,
    ) -> float:
        """Return the probability of one finishing order.

        Parameters
        ----------
        teams, time, noise
            As in `predict_outcome`.
        ranks : list or Outcome
            A rank for each team, where lower is better. In an exact field, teams of equal rank may
            finish in any order among themselves. Otherwise they tie, and one tie may be among
            `MAX_PREDICTED_TEAMS` teams at most.
        log : bool
            Return the natural logarithm, as most orders of 200 teams are too rare for a float.
        """
        from ttt_pp.likelihoods.fields.orders import ranking_log_probability, ranking_probability
        from ttt_pp.posterior.prediction.lineup import MAX_CHAINED_TEAMS

        limit = {"most": MAX_CHAINED_TEAMS} if self.model.fields == "chained" else {}
        ask = ranking_log_probability if log else ranking_probability
        return ask(self._performances(teams, time, noise, **limit), ranks)

    def predict_margin(
        self,
        teams: Iterable[Any],
        *,
        time: When = None,
        score_sigma: float | None = None,
        noise: float = 1.0,
        total: int | None = None,
    ) -> Gaussian:
        """Return the first of two teams' score less the second's, in the scores' own units.

        Parameters
        ----------
        teams, time, noise
            As in `predict_outcome`.
        score_sigma : float, optional
            Replaces the model's, as it does in `Outcome.scores`.
        total : int, optional
            The number of points played, which `Binomial` needs.
        """
        from ttt_pp.posterior.prediction.scores import ScoreForecast

        performances = self._performances(teams, time, noise)
        return ScoreForecast(self._inside.beliefs, performances, score_sigma, total).margin()

    def predict_scores(
        self,
        teams: Iterable[Any],
        *,
        time: When = None,
        noise: float = 1.0,
        total: int | None = None,
    ) -> pd.DataFrame:
        """Return two teams' score lines under a likelihood of counts, the likeliest first.

        Parameters
        ----------
        teams, time, noise
            As in `predict_outcome`.
        total : int, optional
            The number of points played, which `Binomial` needs.

        Returns
        -------
        DataFrame
            Columns first, second and probability. Lines rarer than about one in 100,000 may be
            missing.
        """
        from ttt_pp.posterior.prediction.scores import ScoreForecast

        performances = self._performances(teams, time, noise)
        return ScoreForecast(self._inside.beliefs, performances, None, total).lines()

    def quality(self, teams: Iterable[Any], *, time: When = None) -> float:
        """Return TrueSkill's match quality: 1 for teams known to be equal, near 0 for a rout.

        Parameters
        ----------
        teams, time
            As in `predict_outcome`.
        """
        from ttt_pp.likelihoods.fields.information import quality

        return quality(self._performances(teams, time))

    def expected_information_gain(self, teams: Iterable[Any], *, time: When = None) -> float:
        """Return what the finishing order would teach about the participants' skills, in nats.

        It is the expected Kullback–Leibler divergence of their updated joint Gaussian from the
        present one. It takes `MAX_PREDICTED_TEAMS` teams at most.

        Parameters
        ----------
        teams, time
            As in `predict_outcome`.
        """
        from ttt_pp.likelihoods.fields.information import information_gain

        remedy = "Use quality(), which takes any number."
        return information_gain(self._performances(_few(teams, remedy), time))

    def best_pairings(
        self,
        keys: Iterable[Any] | None = None,
        *,
        against: Hashable | None = None,
        candidates: Iterable[Any] | None = None,
        time: When = None,
        active_since: When = None,
        top: int = 10,
        shortlist: int = 100,
    ) -> pd.DataFrame:
        """Rank pairings by `expected_information_gain`. A competitor may be in several.

        Parameters
        ----------
        keys : list, optional
            Those to pair one against one. By default, those on the leaderboard.
        against : hashable, optional
            Only pair them with this competitor.
        candidates : list, optional
            Pairs of teams to rank, in place of singles.
        time, active_since : time, optional
            As in `leaderboard`.
        top : int
            The most rows.
        shortlist : int
            How many pairings get their exact gain, after a cheap estimate for all.

        Returns
        -------
        DataFrame
            Columns first, second, gain (nats), quality and p_first (the first's chance to win).
        """
        from ttt_pp.posterior.prediction import pairings

        beliefs, position = self._inside.beliefs, self._position(time)
        count = max(check_count("top", top), check_count("shortlist", shortlist))
        if candidates is not None:
            if any(option is not None for option in (keys, against, active_since)):
                raise InvalidParameter(
                    "Give candidates, or keys, against and active_since: not both."
                )
            pairs = list(map(self._lineup, as_list(candidates, "candidates")))
            lineups = pairings.of_candidates(beliefs, pairs, position, count)
            return pairings.ranked(beliefs, lineups, position, top)
        if keys is None or active_since is not None:
            keys = [
                self._inside.record.table.keys[n] for n in self._chosen(keys, time, active_since)
            ]
        first = [] if against is None else [as_member(against)]
        members = {m.key: m for m in [*first, *map(as_member, as_list(keys, "keys")), *first]}
        lineups = pairings.among(beliefs, list(members.values()), position, count, bool(first))
        return pairings.ranked(beliefs, lineups, position, top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the events, the model and this fit to one netCDF file, which `load` reads.

        A file that is already there is replaced only once the new one is whole.
        """
        from ttt_pp.storage import write

        write(path, self._inside.record, self._inside.solution)


def load(
    path: str | os.PathLike[str],
    *,
    drift: Drift | None = None,
    rank_likelihood: RankLikelihood | None = None,
    score_likelihood: ScoreLikelihood | None = None,
) -> Posterior:
    """Read a fit that `Posterior.save` wrote. No code from the file is imported or run.

    Parameters
    ----------
    path : path
        The saved file.
    drift : Drift, optional
        The drift, if it is not built in. Without it, queries that need the drift are refused.
    rank_likelihood, score_likelihood : Likelihood, optional
        Likewise.

    Raises
    ------
    InvalidParameter
        If the file is missing, damaged, of another kind or of a newer format, or if a drift or a
        likelihood is not the one that it was fitted with.
    """
    from ttt_pp.storage import read

    return Posterior(
        *read(path, drift=drift, rank_likelihood=rank_likelihood, score_likelihood=score_likelihood)
    )


def _few(teams: Iterable[Any], remedy: str) -> list[Any]:
    listed = as_ordered(teams, "teams")
    if len(listed) > MAX_PREDICTED_TEAMS:
        raise InvalidParameter(
            f"The number of teams is {len(listed):,}, but their outcomes are too many to list "
            f"beyond MAX_PREDICTED_TEAMS, {MAX_PREDICTED_TEAMS}. {remedy}"
        )
    return listed
