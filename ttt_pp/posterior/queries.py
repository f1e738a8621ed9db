"""What a fit says about skills."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ttt_pp.model.arguments import generator_of
from ttt_pp.model.arrays import Floats, Indices, take_runs
from ttt_pp.model.clock import LATEST, Time
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.events import as_list, as_member
from ttt_pp.model.gaussian import Gaussian
from ttt_pp.model.internal import Facade
from ttt_pp.model.ranges import check_count
from ttt_pp.posterior.fitted import Fitted
from ttt_pp.posterior.labels import key_index, time_index, unknown_key

if TYPE_CHECKING:
    import pandas as pd

    from ttt_pp.posterior.standings import Board

Curve = list[tuple[Time, Gaussian]]
When = Time | str | None
Seed = int | np.random.Generator | None


class SkillQueries(Facade[Fitted]):
    """The half of `Posterior` that is about skills.

    Its methods import their machinery when called, so that a plain fit does not wait for SciPy.
    """

    def _position(self, time: When, default: float = LATEST) -> float:
        return default if time is None else self._inside.record.table.clock.position(time)

    def _numbers(self, keys: Iterable[Hashable], name: str) -> Indices:
        """Return the indices of known keys, each once."""
        table, numbers = self._inside.record.table, []
        for key in as_list(keys, name):
            if (number := table.find(key)) is None:
                raise unknown_key(table, key)
            numbers.append(number)
        return np.array(list(dict.fromkeys(numbers)), np.int32)

    def _current(self, who: Indices) -> list[Gaussian]:
        start = self._inside.problem.skills.chain_start
        played = start[who + 1] > start[who]
        mean, variance = np.empty((2, len(who)))
        last = start[who[played] + 1] - 1
        mean[played], variance[played] = (
            self._inside.solution.mean[last],
            self._inside.solution.variance[last],
        )
        if not played.all():
            from ttt_pp.engines.beliefs.points import Points

            unplayed = Points.at(who[~played], LATEST)
            mean[~played], variance[~played] = self._inside.beliefs.marginals(unplayed)
        return _gaussians(mean, variance)

    def current_skill(self, key: Hashable) -> Gaussian | None:
        """Return the skill at the last appearance, the prior if unplayed, or None if unknown."""
        who = self._inside.record.table.find(key)
        return None if who is None else self._current(np.array([who], np.int32))[0]

    def current_skills(self) -> dict[Hashable, Gaussian]:
        """Return `current_skill` for every key, effects included."""
        keys = self._inside.record.table.keys
        return dict(zip(keys, self._current(np.arange(len(keys), dtype=np.int32)), strict=True))

    def _curves(self, who: Indices, mean: Floats, variance: Floats) -> dict[Hashable, Curve]:
        """Label one value for each appearance of the competitors ``who``."""
        table, skills = self._inside.record.table, self._inside.problem.skills
        chosen, starts = take_runs(skills.chain_start, who)
        times = table.clock.decode(skills.time[chosen])
        points = list(zip(times, _gaussians(mean, variance), strict=True))
        spans = zip(who.tolist(), starts.tolist(), starts[1:].tolist(), strict=False)
        return {table.keys[number]: points[first:stop] for number, first, stop in spans}

    def learning_curve(self, key: Hashable) -> Curve | None:
        """Return ``(time, skill)`` at each appearance, or None for an unknown key."""
        who = self._inside.record.table.find(key)
        if who is None:
            return None
        span = slice(*self._inside.problem.skills.chain_start[who : who + 2])
        mean, variance = self._inside.solution.mean[span], self._inside.solution.variance[span]
        return self._curves(np.array([who], np.int32), mean, variance)[key]

    def learning_curves(self) -> dict[Hashable, Curve]:
        """Return `learning_curve` for every key. For a large history, `to_frame` is far lighter."""
        everybody = np.arange(len(self._inside.record.table.keys), dtype=np.int32)
        return self._curves(everybody, self._inside.solution.mean, self._inside.solution.variance)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each appearance, with columns competitor, time, mu and sigma."""
        import pandas as pd

        table, skills = self._inside.record.table, self._inside.problem.skills
        return pd.DataFrame(
            {
                "competitor": key_index(table.keys).take(skills.competitor),
                "time": time_index(table.clock, skills.time),
                "mu": self._inside.solution.mean,
                "sigma": np.sqrt(self._inside.solution.variance),
            }
        )

    def skill_parts(self, key: Hashable) -> pd.DataFrame:
        """Split a learning curve among the parts of a sum of drifts. Their means add up to it.

        Returns
        -------
        DataFrame
            Columns part, time, mu and sigma, with each part at each appearance. ``"level"`` is what
            carries the prior: all walks together. Passing states, such as ``"mean-reverting"`` and
            ``"periodic"``, are centred on 0. Gains of the mean, such as ``"career"`` and ``"age"``,
            start at 0, and are certain unless their parameters were sampled.
        """
        from ttt_pp.posterior.parts import skill_parts

        return skill_parts(self._inside, int(self._numbers([key], "key")[0]))

    def skill_at(self, key: Hashable, time: When) -> Gaussian:
        """Return a skill at any time, or at the last appearance for None.

        Before the first appearance it is the first skill. Between two, it is the skill of one more
        appearance, given those two. After the last, drift is added. A filter uses no later result.

        Raises
        ------
        UnknownKey
            For a stranger, unless the history has ``unknown_keys="prior"``.
        """
        from ttt_pp.posterior.prediction.lineup import points_of

        points = points_of(self._inside.problem, [as_member(key)], self._position(time))
        return _gaussians(*self._inside.beliefs.marginals(points))[0]

    def skill_difference(
        self, key: Hashable, other: Hashable, *, time: When = None, other_time: When = None
    ) -> Gaussian:
        """Return the skill of ``key`` less that of ``other``, their correlation included.

        On a factorized or filter fit the correlation costs one linear solve over the history.

        Parameters
        ----------
        key, other : hashable
            They may be one competitor, whose change is then given.
        time : time, optional
            By default, the last appearance.
        other_time : time, optional
            That of ``other``, if it is not ``time``.
        """
        from ttt_pp.posterior.prediction.lineup import points_of

        position = self._position(time)
        times = [position, self._position(other_time, position)]
        first, second = as_member(key), as_member(other)
        pair = points_of(self._inside.problem, [first, second], times)
        if first.key == second.key and pair.competitor[0] < 0:
            return Gaussian(0, 0)
        mean, variance = self._inside.beliefs.difference(pair)
        return Gaussian(mean, variance**0.5)

    def _field(self, field: Iterable[Hashable] | None) -> Indices | None:
        numbers = None if field is None else self._numbers(field, "field")
        if numbers is not None and not len(numbers):
            raise InvalidParameter("field is empty. Name its competitors, or leave it out.")
        return numbers

    def relative_skills(
        self,
        keys: Iterable[Hashable] | None = None,
        *,
        time: When = None,
        field: Iterable[Hashable] | None = None,
    ) -> dict[Hashable, Gaussian]:
        """Return skills less the field's average skill, correlations included.

        That removes the level shared by everybody, about which results say nothing.

        Parameters
        ----------
        keys : list, optional
            By default, those on the leaderboard.
        time : time, optional
            By default, each competitor's last appearance.
        field : list, optional
            The keys to average. By default everybody but the effects who has played by then.
        """
        from ttt_pp.engines.beliefs.points import Points
        from ttt_pp.posterior.standings import relative_skills

        who = self._chosen(keys, time)
        points = Points.at(who, self._position(time))
        skills = _gaussians(*relative_skills(self._inside.beliefs, points, self._field(field)))
        return dict(zip((self._inside.record.table.keys[n] for n in who), skills, strict=True))

    def relative_curves(
        self, keys: Iterable[Hashable] | None = None, *, field: Iterable[Hashable] | None = None
    ) -> dict[Hashable, Curve]:
        """Return learning curves of `relative_skills`, each point against the field of its time."""
        from ttt_pp.posterior.standings import relative_curves

        who = self._chosen(keys)
        chosen = take_runs(self._inside.problem.skills.chain_start, who)[0]
        return self._curves(who, *relative_curves(self._inside.beliefs, chosen, self._field(field)))

    def _board(self, time: When = None, active_since: When = None, effects: bool = False) -> Board:
        from ttt_pp.posterior.standings import board_of

        since = self._position(active_since, -np.inf)
        return board_of(self._inside, self._position(time), since, bool(effects))

    def _chosen(
        self, keys: Iterable[Hashable] | None, time: When = None, active_since: When = None
    ) -> Indices:
        """Return the given keys, or else those on the leaderboard."""
        if keys is None:
            return self._board(time, active_since).competitor
        if active_since is not None:
            raise InvalidParameter("keys and active_since both choose competitors. Give one.")
        return self._numbers(keys, "keys")

    def leaderboard(
        self,
        *,
        time: When = None,
        top: int | None = None,
        active_since: When = None,
        effects: bool = False,
    ) -> pd.DataFrame:
        """Rank those who have played by their rating, ``mu − 3 sigma``. Keys break ties.

        Parameters
        ----------
        time : time, optional
            Rank those who had played by then, by `skill_at` that time.
        top : int, optional
            The most rows.
        active_since : time, optional
            Leave out those who have not played from then up to ``time``.
        effects : bool
            List effects too.

        Returns
        -------
        DataFrame
            Columns rank, competitor, rating, mu, sigma, events and last_time, all as of ``time``.
        """
        from ttt_pp.posterior.standings import leaderboard

        top = None if top is None else check_count("top", top, least=0)
        return leaderboard(self._inside.problem, self._board(time, active_since, effects), top)

    def rank_probabilities(
        self,
        keys: Iterable[Hashable] | None = None,
        *,
        time: When = None,
        top: int | None = None,
        active_since: When = None,
        draws: int = 10_000,
        correlated: bool = True,
        random_seed: Seed = 0,
    ) -> pd.DataFrame:
        """Return each competitor's probability of being the best, the second best, and so on.

        Parameters
        ----------
        keys : list, optional
            Those to rank against each other. By default, those on the leaderboard.
        time, active_since : time, optional
            As in `leaderboard`.
        top : int, optional
            The number of places to give.
        draws : int
            A probability ``p`` has the standard error ``sqrt(p (1 − p) / draws)``.
        correlated : bool
            On a factorized or filter fit, False saves a linear solve for each competitor.
        random_seed : int or Generator, optional
            The same seed gives the same answer.

        Returns
        -------
        DataFrame
            A row for each competitor, and a column for each place from 1.
        """
        from ttt_pp.engines.beliefs.points import Points
        from ttt_pp.posterior.standings import place_probabilities

        who = self._chosen(keys, time, active_since)
        places = len(who) if top is None else min(check_count("top", top), len(who))
        points, rng = Points.at(who, self._position(time)), generator_of(random_seed)
        count = check_count("draws", draws)
        return place_probabilities(self._inside.beliefs, points, places, count, rng, correlated)


def _gaussians(mean: Any, variance: Any) -> list[Gaussian]:
    return list(map(Gaussian, mean.tolist(), np.sqrt(variance).tolist()))
