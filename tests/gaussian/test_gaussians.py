"""Every Gaussian over the skills against dense algebra on the same sites."""

import numpy as np
import pytest
from scipy import linalg, sparse

import reference
import ttt_pp as ttt
from tests.support import history_of, random_case
from ttt_pp.gaussian import schedule
from ttt_pp.gaussian.correlated import CorrelatedGaussian
from ttt_pp.gaussian.factored import FactoredGaussian
from ttt_pp.gaussian.iterative import IterativeGaussian
from ttt_pp.gaussian.sites import Sites
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem

DRIFTS = {
    "walk": ttt.ConstantDrift(0.3) + ttt.ExperienceDrift(1, 3),
    "frozen": ttt.ConstantDrift(0),
    "reverting": ttt.MeanRevertingDrift(0.5, 3),
    "singular state": ttt.ConstantDrift(0) + ttt.MaternDrift(1, 3),
}
SOLVERS = ["joint", "independent", "direct", "iterative"]


def dense_prior(problem):
    """Stack the states as ``(I − move)⁻¹ noise``."""
    _, move, noise = problem.prior
    count, size = noise.shape[:2]
    if move is None:
        move = (np.diff(problem.skills.competitor, prepend=-1) == 0)[:, None, None] * 1.0
    shift = linalg.block_diag(*move) @ np.eye(count * size, k=-size)
    spread = np.linalg.inv(np.eye(count * size) - shift)[::size]
    return spread @ linalg.block_diag(*noise) @ spread.T


def dense_posterior(problem, state, correlated, until):
    table, count = problem.table, len(problem.skills.time)
    if correlated:
        teams = np.eye(len(table.result))
        gaps = teams[problem.gaps.better] - teams[problem.gaps.worse]
        design, noise = problem.design.toarray(), gaps * problem.team_noise @ gaps.T
        time, name = np.repeat(table.time, np.diff(problem.gaps.start)), "difference"
    else:
        design, noise = np.eye(count)[problem.skills.of_member], 0
        time, name = problem.skills.time[problem.skills.of_member], "member"
    seen = time <= (np.inf if until is None else until)
    precision, pull = state[f"{name}_precision"] * seen, state[f"{name}_precision_mean"] * seen
    mean, prior = problem.prior.mean, dense_prior(problem)
    system = np.eye(len(pull)) + precision[:, None] * (design @ prior @ design.T + noise)
    gain = prior @ design.T @ np.linalg.inv(system)
    return mean + gain @ (
        pull - precision * (design @ mean)
    ), prior - gain * precision @ design @ prior


def made(solver, history, method=None, until=None):
    problem = Problem(inside(history).record)
    method = "joint" if solver == "joint" else method or "factorized"
    fit = history.filter() if method == "filter" else history.converge(method=method, epsilon=1e-10)
    if solver == "iterative":
        gaussian = IterativeGaussian(
            problem, Sites.stored(problem, inside(fit).solution.state, until)
        )
    else:
        gaussian = inside(fit).beliefs.gaussian(columns=int(solver == "direct"), until=until)
    return gaussian, *dense_posterior(
        problem, inside(fit).solution.state, solver != "independent", until
    )


def some_contrasts(count):
    """Single skills, sums across chains, and a row of zeros."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(9, count)) * (rng.random((9, count)) < 0.1)
    return sparse.csr_array(np.vstack([weights, np.eye(count)[[0, -1]], np.zeros(count)]))


@pytest.fixture(autouse=True)
def narrow_blocks(monkeypatch):
    monkeypatch.setattr(schedule, "_ONE_BLOCK", 8)
    monkeypatch.setattr(schedule, "_BLOCK_RANGE", (8, 8))


@pytest.mark.parametrize(("method", "until"), [(None, None), ("filter", None), ("filter", 3.0)])
@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.parametrize("solver", SOLVERS)
def test_moments_equal_dense_algebra(solver, drift, method, until):
    history = history_of(random_case(4, events=25), drift=DRIFTS[drift])
    gaussian, mean, covariance = made(solver, history, method, until)
    contrasts = some_contrasts(len(mean))
    expected = contrasts @ covariance @ contrasts.T
    # Conjugate gradients stop near 1e-8 of variances that reach about 30.
    np.testing.assert_allclose(gaussian.mean(contrasts), contrasts @ mean, atol=1e-5)
    np.testing.assert_allclose(gaussian.covariance(contrasts), expected, atol=1e-5)
    np.testing.assert_allclose(gaussian.variance(contrasts), expected.diagonal(), atol=1e-5)


@pytest.mark.parametrize("drift", DRIFTS)
def test_competitors_who_come_and_go_share_the_slots_of_the_front(drift):
    """Careers of all lengths leave holes, which newcomers, players and those at rest all fill."""
    rng, history = np.random.default_rng(0), ttt.History(sigma=2, drift=DRIFTS[drift])
    for time, pool in enumerate([30] * 50 + [12] * 20 + [40] * 20):
        history.record_winner(*rng.choice(pool, 2, replace=False).tolist(), time // 3)
    problem, solution = (
        Problem(inside(history).record),
        inside(history.converge(method="joint")).solution,
    )
    mean, covariance = dense_posterior(problem, solution.state, True, None)
    # Both are direct solves with the same sites, so only rounding parts them.
    np.testing.assert_allclose(solution.mean, mean, atol=1e-10)
    np.testing.assert_allclose(solution.variance, covariance.diagonal(), atol=1e-10)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("drift", ["walk", "singular state"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_draws_have_those_moments(solver, drift, whole):
    gaussian, mean, covariance = made(solver, history_of(random_case(4), drift=DRIFTS[drift]))
    contrasts, count = some_contrasts(len(mean)), 4000
    rng = np.random.default_rng(0)
    draws = (
        gaussian.draws(count, rng) @ contrasts.T if whole else gaussian.draws(count, rng, contrasts)
    )
    expected = contrasts @ covariance @ contrasts.T
    sigma = np.sqrt(expected.diagonal())
    # Five standard errors, and a covariance's is at most σᵢ σⱼ √(2 / n).
    assert (np.abs(draws.mean(axis=0) - contrasts @ mean) <= 5 * sigma / count**0.5 + 1e-6).all()
    limit = 5 * np.outer(sigma, sigma) * (2 / count) ** 0.5 + 1e-6
    assert (np.abs(np.cov(draws.T) - expected) <= limit).all()


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_contrasts_and_no_skills(solver):
    gaussian, mean, _ = made(solver, history_of(random_case(0)))
    none = sparse.csr_array((0, len(mean)))
    assert gaussian.covariance(none).shape == (0, 0)
    assert gaussian.variance(none).shape == gaussian.mean(none).shape == (0,)
    if solver != "iterative":
        history = ttt.History()
        fit = history.converge(method="joint" if solver == "joint" else "factorized")
        empty = inside(fit).beliefs.gaussian(columns=int(solver == "direct"))
        assert empty.draws(3, np.random.default_rng(0)).shape == (3, 0)
        assert empty.variance(sparse.csr_array((1, 0))) == [0]


def test_the_joint_covariance_equals_the_reference():
    case = random_case(6, events=20)
    history, answer = history_of(case), reference.joint_ep(case)
    gaussian, mean, _ = made("joint", history)
    skills, keys = inside(history).record.table.layout.skills, history.competitors
    labels = [(keys[who], time) for who, time in zip(skills.competitor, skills.time, strict=True)]
    chosen = sparse.eye_array(len(mean), format="csr")[[labels.index(x) for x in answer.skills]]
    np.testing.assert_allclose(gaussian.covariance(chosen), answer.covariance, atol=1e-6)


def test_a_contrast_across_eras_needs_few_iterations_and_no_front(monkeypatch):
    """Twenty players are active at a time, and only their overlaps link the first to the last."""
    rng = np.random.default_rng(0)
    fixtures = ttt.History(sigma=2, drift=ttt.ConstantDrift(0.02))
    pairs = [(n // 40 + rng.choice(20, 2, replace=False)).tolist() for n in range(6000)]
    outcome = ttt.Outcome.ranking([0, 1])
    fixtures.add_events([ttt.Event(n, [[a], [b]], outcome) for n, (a, b) in enumerate(pairs)])
    history = ttt.simulate(fixtures, random_seed=0)[0]
    problem, solution = Problem(inside(history).record), inside(history.converge()).solution
    ends = [problem.skills.time.argmin(), problem.skills.time.argmax()]
    contrast = sparse.csr_array(([1.0, -1.0], ends, [0, 2]), shape=(1, len(solution.mean)))
    sites = Sites.stored(problem, solution.state)
    direct = FactoredGaussian(problem, sites).variance(contrast)
    monkeypatch.setenv("TTT_PP_MEMORY_GB", "1e-6")
    monkeypatch.setattr("ttt_pp.gaussian.solver.white._MAX_ITER", 30)
    found = CorrelatedGaussian(problem, sites).solver(1).variance(contrast)
    assert found == pytest.approx(direct, rel=1e-6)
    assert found > solution.variance[ends].sum()
    monkeypatch.setattr("ttt_pp.gaussian.solver.white._MAX_ITER", 2)
    with pytest.raises(ttt.NotConverged, match="method='joint'"):
        CorrelatedGaussian(problem, sites).solver(1).variance(contrast)
