"""Slow, plain oracles that start from raw games and import nothing of ``ttt_pp``.

A *case* is a dict. Only ``events`` is needed, and times are numbers::

    {"model": {"mu": 0, "sigma": 6, "beta": 1, "gamma": 0.03, "p_draw": 0, "score_sigma": 1},
     "competitors": {"a": {"mu": 1, "sigma": 2, "beta": 0.5, "drift_scale": 0},
                     "home": {"effect": True}},
     "events": [{"time": 1, "teams": [["a", "home"], ["b"]], "ranks": [0, 1]},
                {"time": 2, "teams": [["a"], ["b"]], "weights": [[0.5], [1]],
                 "scores": [3, 1], "score_sigma": 2}]}

``model`` may also hold ``score_scale`` and ``effect_sigma``. An event may hold ``importance``,
``noise``, and, if it has two teams, both ``ranks`` and ``scores``. Beside ``model`` may stand::

    "rank_likelihood": {"probit": {}} or {"logistic": {}}
    "score_likelihood": {"normal": {}}, {"student_t": {"nu": 4}}, {"poisson": {"rate": 1.3}},
                        {"skellam": {"rate": 1.3}} or {"binomial": {"point_sigma": 5}}
    "fields": "chained" or "exact"

The first of each is the default. Three or more teams take only the default likelihoods and a whole
importance. The density of normal and Student-t scores is in the scores' own units.

Oracles, each of which returns an `Answer`:

``factorized_ep(case, prior=None, tolerance=1e-10, max_sweeps=20_000)``
    The classic EP's fixed point, its log evidence and its leave-one-out scores.
``forward_filter(case, prior=None, tolerance=1e-10, max_sweeps=20_000)``
    The same without revising earlier times, and each event's forecast log score.
``joint_ep(case, prior=None, tolerance=1e-10, max_sweeps=1_000)``
    EP with one site a difference: full covariance, log evidence and leave-one-out scores.
``exact_posterior(case, prior=None, draws=100_000, seed=0)``
    The true moments and log evidence, with Monte Carlo standard errors.
``general_posterior(case, prior=None, draws=2**17, seed=0)``
    The same under every likelihood and importance, and for exact fields.
``extended_posterior(case, prior=None, draws=100_000, seed=0)``
    The same for ranks, where ``model`` holds ``margin_sigma`` or ``statistic_sigma`` and the
    parameters that go with them. An event's ``statistics`` are laid out like its ``weights``.
``one_game(case)``
    The same for a single event of two teams, by quadrature.

The first four take probit ranks or normal scores in chained fields, and of them only
``exact_posterior`` takes an importance, which must be whole. An oracle raises NotImplementedError
for what it cannot take.

An `Answer` has ``skills`` (``(competitor, time)``, sorted by ``str(competitor)`` and then time),
``mean``, ``sigma``, ``log_evidence`` and ``at(competitor, time) -> (mean, sigma)``. Where they
apply it has ``covariance``, ``loo`` and ``forecast`` (one for each event, in input order),
``differences()``, ``mean_se``, ``sigma_se``, ``difference_mean_se``, ``difference_sigma_se``,
``log_evidence_se`` and ``effective_draws``.

``prior(key, times, earlier_events) -> (mean, covariance)`` gives one competitor any Gaussian
process over its sorted distinct times. The covariance may be singular. The default is
``random_walk(case)``, which a custom prior can call for the competitors it leaves alone.

Stored answers, whose format is in ``cases/README.md``:

``histories()``
    Name to case, each with its ``exact`` answer and, if it has no scores, its ``factorized`` one.
``field_histories()``
    Name to case under exact fields, each with its ``exact`` answer.
``extremes()``
    Name to a single game far in the tails. ``extreme_case(game)`` makes a case of one.
"""

from reference.answer import Answer
from reference.dense_joint import joint_ep
from reference.exact import exact_posterior
from reference.extended import extended_posterior
from reference.general import general_posterior
from reference.linear import random_walk
from reference.single import one_game
from reference.stored import extreme_case, extremes, field_histories, histories
from reference.textbook import factorized_ep, forward_filter

__all__ = [
    "Answer",
    "exact_posterior",
    "extended_posterior",
    "extreme_case",
    "extremes",
    "factorized_ep",
    "field_histories",
    "forward_filter",
    "general_posterior",
    "histories",
    "joint_ep",
    "one_game",
    "random_walk",
]
