"""The field at a time: its leaderboard, its likely places, and skills relative to its average."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ttt_pp.engines.beliefs.points import Points, events_before, skills_until
from ttt_pp.model.arrays import Floats, Indices, owners_of, starts_of, take_runs
from ttt_pp.model.clock import LATEST
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.problem import Problem
from ttt_pp.posterior.fitted import Fitted
from ttt_pp.posterior.labels import key_index, sort_key, time_index

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

    from ttt_pp.engines.beliefs.base import Beliefs

MAX_TABLE_CELLS = 10**7
"""The most competitors times places in a table of place probabilities."""

MAX_RELATIVE_TERMS = 2 * 10**7
"""The most relative skills times members of the field in one query.

In a filter's curves, the skills of one time count once.
"""


class Board(NamedTuple):
    """Competitors, best first. ``after`` is the skill just past each one's last appearance."""

    competitor: Indices
    after: Indices
    mu: Floats
    sigma: Floats
    rating: Floats


def board_of(fit: Fitted, time: float, since: float, effects: bool) -> Board:
    """Rank those whose last appearance up to ``time`` is at or after ``since``."""
    problem = fit.problem
    skills, keys = problem.skills, problem.table.keys
    who = np.flatnonzero(effects | ~problem.record.settings.effect).astype(np.int32)
    after = skills_until(skills, who, time)
    listed = after > skills.chain_start[who]
    listed[listed] = skills.time[after[listed] - 1] >= since
    who, after = who[listed], after[listed]
    if time < LATEST:
        mu, variance = fit.beliefs.marginals(Points.at(who, time))
    else:  # The usual board needs no algebra, and so need not wait for SciPy to load.
        fit.require_finite()
        mu, variance = fit.solution.mean[after - 1], fit.solution.variance[after - 1]
    sigma = np.sqrt(variance)
    rating = mu - 3 * sigma
    _, level, sharing = np.unique(-rating, return_inverse=True, return_counts=True)
    tied = sorted(np.flatnonzero(sharing[level] > 1).tolist(), key=lambda i: sort_key(keys[who[i]]))
    by_key = np.zeros(len(who), int)
    by_key[tied] = np.arange(len(tied))
    order = np.lexsort((by_key, level))
    return Board(who[order], after[order], mu[order], sigma[order], rating[order])


def leaderboard(problem: Problem, board: Board, top: int | None) -> pd.DataFrame:
    """Return the first ``top`` of a board as a table."""
    import pandas as pd

    who, after = board.competitor[:top], board.after[:top]
    table, skills = problem.table, problem.skills
    return pd.DataFrame(
        {
            "rank": np.arange(1, len(who) + 1),
            "competitor": key_index(table.keys).take(who),
            "rating": board.rating[:top],
            "mu": board.mu[:top],
            "sigma": board.sigma[:top],
            "events": events_before(skills, who, after).astype(np.int64),
            "last_time": time_index(table.clock, skills.time[after - 1]),
        }
    )


def place_probabilities(
    beliefs: Beliefs,
    points: Points,
    places: int,
    count: int,
    rng: np.random.Generator,
    correlated: bool,
) -> pd.DataFrame:
    """Return how often each point's skill is the best, the second best and so on, in draws."""
    import pandas as pd

    size = len(points.time)
    if size * places > MAX_TABLE_CELLS:
        raise InvalidParameter(
            f"{size:,} competitors by {places:,} places is more than {MAX_TABLE_CELLS:,} "
            "probabilities. Ask for the first places alone with top=, or give active_since=."
        )
    tally = np.zeros(size * places)
    for draws in beliefs.draws(points, count, rng, correlated=correlated):
        cells = np.argsort(-draws, axis=1)[:, :places] * places + np.arange(places)
        tally += np.bincount(cells.ravel(), minlength=len(tally))
    keys = key_index(beliefs.problem.table.keys).take(points.competitor).rename("competitor")
    columns = pd.RangeIndex(1, places + 1, name="place")
    return pd.DataFrame(tally.reshape(size, places) / count, keys, columns)


def _everybody(problem: Problem) -> Indices:
    """Return those who have played, but for the effects."""
    playing = (np.diff(problem.skills.chain_start) > 0) & ~problem.record.settings.effect
    return np.flatnonzero(playing).astype(np.int32)


def relative_curves(
    beliefs: Beliefs, chosen: Indices, field: Indices | None
) -> tuple[Floats, Floats]:
    """Return `relative_skills` at some appearances, which are indices of skills."""
    problem = beliefs.problem
    points = Points.at(problem.skills.competitor[chosen], problem.skills.time[chosen])
    members = _everybody(problem) if field is None else field
    if beliefs.causal and 0 < len(np.unique(points.time)) * len(members) <= MAX_RELATIVE_TERMS:
        from ttt_pp.engines.beliefs.filter_curves import relative_in_one_pass

        fitted = problem, beliefs.solution
        if found := relative_in_one_pass(*fitted, chosen, members, from_debut=field is None):
            return found
    return relative_skills(beliefs, points, field)


def relative_skills(
    beliefs: Beliefs, points: Points, field: Indices | None
) -> tuple[Floats, Floats]:
    """Return each point's skill less the field's average at its time: means and variances.

    With no ``field``, it is everybody but the effects who has played by then.
    """
    problem = beliefs.problem
    skills = problem.skills
    if field is None:
        field = _everybody(problem)
        debut = skills.time[skills.chain_start[field]]
        field, debut = field[debut.argsort()], np.sort(debut)
    else:
        debut = np.full(len(field), -np.inf)
    if len(points.time) * len(field) > MAX_RELATIVE_TERMS:
        raise InvalidParameter(
            f"{len(points.time):,} skills against a field of {len(field):,} is more than "
            f"{MAX_RELATIVE_TERMS:,} terms. Ask for fewer competitors, or give a smaller field=."
        )
    times, moment = np.unique(points.time, return_inverse=True)
    # A filter answers for one time at once. The others take as many as fit in memory.
    step = 1 if beliefs.causal else max(1, 2**14 // max(len(field), 1))
    mean, variance = np.empty((2, len(moment)))
    for first in range(0, len(times), step):
        rows = np.flatnonzero((moment >= first) & (moment < first + step))
        terms = _less_the_field(points.take(rows), field, debut)
        mean[rows], variance[rows] = beliefs.sums(*terms)
    return mean, variance


def _less_the_field(points: Points, field: Indices, debut: Floats) -> tuple[Points, csr_array]:
    """Return all the points involved, each once, and the weights that give relative skills."""
    from scipy.sparse import csr_array

    times, moment = np.unique(points.time, return_inverse=True)
    sizes = debut.searchsorted(times, "right")
    starts = starts_of(sizes)
    of_field = owners_of(starts)
    members = field[np.arange(starts[-1]) - starts[of_field]]
    labels = np.append(points.competitor, members).astype(np.int64) * len(times)
    labels, column = np.unique(labels + np.append(moment, of_field), return_inverse=True)
    terms, runs = take_runs(starts, moment)
    own, row = np.arange(len(moment)), owners_of(runs)
    weights = np.append(np.ones(len(own)), -1 / sizes[moment][row])
    places = np.append(own, row), column[np.append(own, len(own) + terms)]
    mix = csr_array((weights, places), (len(own), len(labels)))
    return Points.at(labels // len(times), times[labels % len(times)]), mix
