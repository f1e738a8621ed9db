"""The blocks, the slow modes and the probes against dense algebra."""

import itertools

import numpy as np
import pytest
from scipy import sparse

import ttt_pp as ttt
from tests.gaussian.test_gaussians import DRIFTS, dense_prior
from tests.support import history_of, random_case, ring
from ttt_pp.gaussian.gap_noise import GapNoise
from ttt_pp.gaussian.sites import Sites
from ttt_pp.gaussian.solver import hats
from ttt_pp.gaussian.solver.communities import communities_of
from ttt_pp.gaussian.solver.probes import Probes
from ttt_pp.gaussian.solver.variables import Variables
from ttt_pp.gaussian.solver.white import White
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem


def with_own_effects(seed, drift, fields):
    """Every feature, and effects that some players own and that several teams of a field share."""
    case = random_case(seed, events=30) | {"fields": fields}
    effect = {"mu": 0.0, "sigma": 0.7, "beta": 0.0, "drift_scale": 0.0}
    for number, event in enumerate(case["events"]):
        for side, team in enumerate(event["teams"]):
            if team[0][1] in "123":
                team.append(f"{team[0]} on {number % 3}")
                case["competitors"][team[-1]] = effect
                if "weights" in event:
                    event["weights"][side].append(0.5)
    return history_of(case, drift=drift)


def white_of(history):
    fitted = inside(history.converge())
    problem, sites = fitted.problem, Sites.stored(fitted.problem, fitted.solution.state)
    variables = Variables(problem)
    teams = np.eye(len(problem.table.result))
    gaps = teams[problem.gaps.better] - teams[problem.gaps.worse]
    noise = gaps * (problem.team_noise + sites.blur) @ gaps.T + np.diag(sites.variance)
    scale = np.outer(*[noise.diagonal() ** -0.5] * 2)
    design = variables.design.toarray()
    precision = design.T @ (np.linalg.inv(noise * scale) * scale) @ design
    prior = dense_prior(problem)[np.ix_(variables.skill, variables.skill)]
    return White(variables, hats.Hats.of(variables), GapNoise(problem, sites)), prior, precision


@pytest.mark.parametrize("fields", ["chained", "exact"])
@pytest.mark.parametrize(("seed", "drift"), list(enumerate(DRIFTS)))
def test_the_blocks_are_exact_and_the_probes_have_no_bias(seed, drift, fields, monkeypatch):
    monkeypatch.setattr(hats, "_FEWEST", 12)
    white, prior, precision = white_of(with_own_effects(seed, DRIFTS[drift], fields))
    block, identity = white.variables.block, np.eye(len(prior))
    assert (white.variables.slot > 0).any()
    within = precision * (block[:, None] == block)
    # All these differ by rounding alone.
    assert white.split.within.toarray() == pytest.approx(within, abs=1e-8)
    blocks = np.linalg.solve(identity + prior @ within, prior)
    assert white.root.variances() == pytest.approx(blocks.diagonal(), rel=1e-7)
    narrowing = np.linalg.slogdet(identity + prior @ within)[1]
    assert white.root.log_narrowing == pytest.approx(narrowing, abs=1e-7)

    same = np.flatnonzero(np.diff(white.variables.competitor) == 0)[::5]
    rows = sparse.csr_array(np.vstack([identity, 0.3 * identity[same] - identity[same + 1]]))
    batches, total = [Probes(white, 0, number) for number in range(40)], None
    for probes in batches:
        total = probes.remainders(rows).plus(total)
    true = np.diag(rows @ np.linalg.solve(identity + prior @ precision, prior) @ rows.T)
    # Five standard errors allow for 150 estimates, and the solves stop at about 1%.
    assert (np.abs(total.variances(white, rows) - true) <= 5 * total.error + 2e-3 * true).all()
    assert np.median(total.error / true) < 0.03
    found = np.concatenate([probes.log_determinants() for probes in batches])
    error = found.std() / np.sqrt(len(found))
    true = np.linalg.slogdet(identity + prior @ precision)[1]
    assert found.mean() == pytest.approx(true, abs=4 * error + 1e-3)


@pytest.mark.parametrize("at_home", [False, True])
def test_a_row_of_tiers_is_the_same_matrix_as_one_tier(at_home):
    fitted = inside(ring(400, games=30, reach=2, at_home=at_home).converge())
    variables = Variables(fitted.problem)
    noise = GapNoise(fitted.problem, Sites.stored(fitted.problem, fitted.solution.state))
    row = hats.Hats.of(variables)
    assert len(row.tiers) > 5
    tiered, whole = (
        White(variables, h, noise) for h in (row, row._replace(tiers=row.tiers[[0, -1]]))
    )
    # These differ by rounding alone.
    assert tiered.modes.log_excess == pytest.approx(whole.modes.log_excess, abs=1e-6)
    for rows, beyond_first in itertools.product((None, variables.design), (False, True)):
        found, expected = (
            w.slow_variances(rows, beyond_first=beyond_first) for w in (tiered, whole)
        )
        assert found == pytest.approx(expected, abs=1e-8)
    modes, vectors = (
        tiered.modes,
        np.random.default_rng(0).normal(size=(len(tiered.modes.pivots), 8)),
    )
    lifted, work = (
        tiered.lift(modes.over_transpose(vectors), *[np.zeros_like(tiered.vector())] * 2),
        tiered.workspace(),
    )
    tiered.apply(lifted, image := tiered.vector(), work)
    assert tiered.restrict(image, work) == pytest.approx(modes.times_root(vectors), abs=1e-7)
    assert modes.over_root(modes.times_root(vectors)) == pytest.approx(vectors, abs=1e-8)


def test_conjugate_gradients_take_no_longer_on_a_longer_ring():
    def iterations(players, **options):
        fitted = inside(ring(players, games=50, reach=2).converge())
        variables = Variables(fitted.problem)
        noise = GapNoise(fitted.problem, Sites.stored(fitted.problem, fitted.solution.state))
        white = White(variables, hats.Hats.of(variables, **options), noise)
        pulls = np.random.default_rng(0).normal(size=(len(variables), 1))
        return len(white.solve(white.whitened(pulls), relative=1e-9)[1])

    assert iterations(1_600) < min(1.5 * iterations(400), 0.6 * iterations(1_600, one_tier=True))


def test_communities_are_the_regions_that_seldom_meet():
    rng, history = np.random.default_rng(0), ttt.History()
    for game in range(3_000):
        first, second = rng.choice(20, 2, replace=False) + 20 * rng.integers(6)
        history.record_winner(int(first), int(second) if game % 200 else int(first + 20) % 120, 0)
    problem = Problem(inside(history).record)
    found = communities_of(120, *hats.meetings(problem), lambda c: c.label.max() < 6).label
    assert (
        len(set(found))
        == len(set(zip(found, np.array(problem.table.keys) // 20, strict=True)))
        == 6
    )
