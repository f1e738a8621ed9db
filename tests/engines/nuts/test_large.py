"""NUTS past 3,000 skills. Most tests lower that limit, so as to run on small histories."""

import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import ttt_pp as ttt
from tests.engines.test_corrected import league
from tests.gaussian.test_gaussians import DRIFTS
from ttt_pp import likelihoods
from ttt_pp.engines.nuts import limits
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.large import running, watching
from ttt_pp.engines.nuts.large.chains import BATCHES, Chain
from ttt_pp.engines.nuts.large.density import density_of
from ttt_pp.engines.nuts.large.pooling import Pool
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem

SHORT = {"draws": 20, "tune": 20, "evidence": False, "random_seed": 1}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(limits, "MAX_NUTS_SIZE", 5)
    monkeypatch.setattr(watching, "RANDOM_SKILLS", 20)


def scored(games=300, players=20, seed=0, **model):
    rng, history = np.random.default_rng(seed), ttt.History(**({"sigma": 2, "gamma": 0.1} | model))
    for game in range(games):
        first, second = rng.choice(players, 2, replace=False).tolist()
        history.event(game // 3).team([first]).team([second]).scores([1, 2]).commit()
    return ttt.simulate(history, random_seed=rng)[0]


def races(fields, ranks):
    rng, history = np.random.default_rng(0), ttt.History(sigma=1.5, gamma=0.2, fields=fields)
    for day in range(25):
        teams = [[key] for key in rng.choice(10, 4, replace=False).tolist()]
        history.add_events([ttt.Event(day // 2, teams, ttt.Outcome.ranking(list(ranks)))])
    return ttt.simulate(history, random_seed=rng)[0]


HISTORIES = {
    **{
        name: lambda drift=drift: league(12, 4, drift=drift, p_draw=0.3)
        for name, drift in DRIFTS.items()
    },
    "counts": lambda: scored(8, 4, mu=3, score_likelihood=likelihoods.Poisson(), score_scale=6),
    "outliers": lambda: scored(8, 4, score_likelihood=likelihoods.StudentT(3)),
}


@pytest.mark.parametrize("name", HISTORIES)
@pytest.mark.long
def test_the_density_is_that_of_the_small_sampler(name):
    """That one is held to the PyMC model's. Both are a Gaussian times the same likelihood."""
    record = inside(HISTORIES[name]()).record
    density, target = density_of(Problem(record)), fixed_target(record)
    size, rng = len(density.mode), np.random.default_rng(0)
    origin = target.evaluate(target.start)[2]
    theirs = np.array([target.evaluate(unit)[2] - origin for unit in np.eye(len(target.start))]).T

    def log_prior(point):
        standard = np.linalg.lstsq(theirs, density.skills(point) - origin)[0]
        return density.at(point)[0] - target.evaluate(standard)[3].sum()

    # What is left must be a normalised Gaussian, under which the skills have their prior.
    units, level = np.eye(size), log_prior(np.zeros(size))
    up, down = (np.array([log_prior(sign * unit) for unit in units]) for sign in (1, -1))
    pairs = np.array([[log_prior(a + b) for b in units] for a in units])
    covariance, slope = np.linalg.inv(up[:, None] + up - pairs - level), (up - down) / 2
    ours = np.array([density.skills(unit) - density.skills(0 * unit) for unit in units]).T
    mass = level + (slope @ covariance @ slope + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    assert mass == pytest.approx(0, abs=1e-6)
    assert ours @ covariance @ ours.T == pytest.approx(theirs @ theirs.T, abs=1e-6)
    assert density.skills(covariance @ slope) == pytest.approx(origin, abs=1e-6)
    point = rng.standard_normal(size)
    slopes = optimize.approx_fprime(point, lambda at: density.at(at)[0])
    assert density.at(point)[1] == pytest.approx(slopes, abs=1e-4)


@pytest.mark.long
def test_errors_are_honest_where_joint_ep_is_exact():
    history = scored()
    exact = inside(history.converge(method="joint")).solution
    means, sigmas, evidence = [], [], []
    for seed in range(12):
        found = inside(history.sample(random_seed=seed)).solution
        assert found.convergence.converged
        means.append((found.mean - exact.mean) / found.state["mean_error"])
        sigmas.append((found.variance**0.5 - exact.variance**0.5) / found.state["sigma_error"])
        evidence.append((found.log_evidence - exact.log_evidence) / found.log_evidence_error)
    # The shared level makes each run about one draw, and the rms of 12 is within 60% of 1.
    for scores in (means, sigmas, evidence):
        assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1, abs=0.6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: league(150, 25, sigma=4),
        lambda: races("chained", range(4)),
        lambda: races("exact", [0, 1, 1, 2]),
    ],
    ids=["duels", "races", "partial orders"],
)
@pytest.mark.long
def test_it_agrees_with_the_small_sampler(monkeypatch, make):
    history = make()
    ours = inside(history.sample(random_seed=0)).solution
    monkeypatch.undo()
    theirs = inside(history.sample(random_seed=0)).solution
    assert ours.convergence.converged
    for name, power, error in (("mean", 1, "mean_error"), ("variance", 0.5, "sigma_error")):
        gap = getattr(ours, name) ** power - getattr(theirs, name) ** power
        assert np.abs(gap / np.hypot(ours.state[error], theirs.state[error])).max() < 5
    error = np.hypot(ours.log_evidence_error, theirs.log_evidence_error)
    assert ours.log_evidence == pytest.approx(theirs.log_evidence, abs=4 * error)


def pooled(draws, watched=50):
    """A pool of made-up chains, of which the last watched quantity is a level."""
    pool = Pool(draws.shape[2], watched - 1)
    for chain in draws:
        both = np.array([chain, chain**2])
        halves = both.reshape(2, 2, -1, chain.shape[1]).mean(axis=2).swapaxes(0, 1)
        first, second = both.reshape(2, BATCHES, -1, chain.shape[1]).mean(axis=2)
        batches = np.array([first**2, second**2, first * second]).mean(axis=1)
        pool.add(Chain(halves, batches, chain[:, :watched], None, np.zeros(1), None))
    return pool


def test_the_gate_allows_for_many_skills_and_fails_one_that_is_stuck():
    draws = np.random.default_rng(0).standard_normal((4, 300, 20_000))
    gate = pooled(draws).gate()
    assert gate.r_hat > 1.01
    assert gate.faults() == []
    draws[0, :, -1] = 1 + 0.1 * draws[0, :, -1]
    (fault,) = pooled(draws).gate().faults()
    assert fault.startswith("R-hat")
    draws[:, :, -1], draws[:, :, 49] = draws[:, :, -2], np.repeat(draws[:, :30, 49], 10, axis=1)
    assert "ESS of a level" in pooled(draws).gate().faults()[-1]


def test_running_moments_are_those_of_the_draws():
    draws = 3 + 2 * np.random.default_rng(0).standard_normal((4, 100, 2_000))
    mean, variance, mean_error, sigma_error = pooled(draws).moments()
    assert mean == pytest.approx(draws.mean(axis=(0, 1)))
    assert variance == pytest.approx(draws.var(axis=(0, 1)) + mean_error**2)
    # For 400 independent draws. Averaging over 2,000 skills leaves half a per cent of noise.
    assert np.mean(mean_error**2) == pytest.approx(4 / 400, rel=0.03)
    assert np.mean(sigma_error**2) == pytest.approx(4 / 800, rel=0.03)


def assert_same(one, other):
    assert one.to_frame().equals(other.to_frame())
    assert np.array_equal(inside(one).solution.draws, inside(other).solution.draws)
    assert np.array_equal(one.log_evidence(), other.log_evidence(), equal_nan=True)


@pytest.mark.long
def test_a_run_stopped_three_times_has_the_bits_of_an_unbroken_one(tmp_path, monkeypatch):
    history, options = scored(40, 6), SHORT | {"evidence": True, "cores": 1}
    unbroken, run_chain, started = history.sample(**options | {"cores": 2}), running.run_chain, []

    def failing(*arguments):
        started.append(arguments[2])
        if len(started) in (2, 6, 9):
            raise KeyboardInterrupt
        return run_chain(*arguments)

    monkeypatch.setattr(running, "run_chain", failing)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            history.sample(checkpoint=tmp_path, **options)
    assert started.count(started[0]) == 1
    assert_same(history.sample(checkpoint=tmp_path, **options), unbroken)
    other = history.with_model(gamma=0.2)
    monkeypatch.setattr(running, "run_chain", run_chain)
    assert_same(other.sample(checkpoint=tmp_path, **SHORT), other.sample(**SHORT))


KILLED = """
import sys
import ttt_pp as ttt
history = ttt.History.from_posterior(ttt.load(sys.argv[1]))
history.sample(40, checkpoint=sys.argv[2], random_seed=1, cores=1).save(sys.argv[3])
"""


@pytest.mark.long
def test_a_process_killed_three_times_ends_with_the_bits_of_an_unbroken_one(tmp_path):
    history, folder = scored(1_700, 200), tmp_path / "chains"
    history.converge().save(tmp_path / "history.nc")
    command = [sys.executable, "-c", KILLED, tmp_path / "history.nc", folder, tmp_path / "fit.nc"]
    for finished in (1, 3, 6):
        with subprocess.Popen(command) as process:
            while len(list(folder.glob("chain-*.npz"))) < finished:
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
        assert not (tmp_path / "fit.nc").exists()
    subprocess.run(command, check=True)
    resumed = ttt.load(tmp_path / "fit.nc")
    subprocess.run([*command[:4], tmp_path / "other", command[5]], check=True)
    assert np.isfinite(resumed.log_evidence())
    assert_same(resumed, ttt.load(tmp_path / "fit.nc"))


def test_a_quarter_of_a_million_skills_are_within_the_limit():
    games = np.arange(125_000)
    frame = pd.DataFrame({"time": games, "winner": games % 50, "loser": 50 + games % 49})
    assert limits.is_large(inside(ttt.read_history(frame)).record)


@pytest.mark.long
def test_other_processes_and_dask_give_the_same_bits():
    from distributed import Client

    history = scored(40, 6)
    here = history.sample(**SHORT)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(history.sample(executor=pool, **SHORT), here)
    with Client(n_workers=1, processes=False, dashboard_address=None) as client:
        assert_same(history.sample(executor=client.get_executor(), **SHORT), here)


@pytest.mark.long
def test_queries_use_the_kept_draws_and_say_how_to_keep_more(tmp_path):
    history = scored(100, 6)
    history.sample(keep=[0], **SHORT).save(tmp_path / "fit.nc")
    fit = ttt.load(tmp_path / "fit.nc")
    assert "ESS" in fit.diagnostics["warning"]
    assert len(fit.leaderboard()) == 6
    tree = fit.to_datatree().posterior["skill"]
    assert tree.sizes["appearance"] < len(fit.to_frame())
    frame = fit.to_frame().iloc[tree["appearance"].to_numpy()]
    assert tree.mean(("chain", "draw")).to_numpy() == pytest.approx(frame["mu"].to_numpy())
    assert fit.skill_difference(1, 2).mu == pytest.approx(
        fit.current_skill(1).mu - fit.current_skill(2).mu
    )
    assert fit.skill_difference(0, 0, time=3.5, other_time=20.5).sigma > 0
    with pytest.raises(ttt.InvalidParameter, match=r"sample\(keep="):
        fit.leaderboard(time=10.5)
    with pytest.raises(ttt.UnknownKey, match="keep names 'nobody'"):
        history.sample(keep=["nobody"])


@pytest.mark.long
def test_a_cross_check_finds_factorized_sigmas_wrong():
    history = scored(700, 12)
    check = ttt.cross_check(history, random_seed=0)
    assert list(check.fits) == ["factorized", "joint", "corrected", "nuts"]
    assert check.verdict("factorized", "sigmas") == "disagree"
    assert check.verdict("joint", "means") == check.verdict("joint", "sigmas") == "agree"
    assert "Over all skills, its means are off by" in repr(check)
    assert "Its sigmas are worst for" in repr(check)
    table = check.fits["joint"].to_frame()
    tables = {str(share): table.assign(sigma=share * table["sigma"]) for share in (0.7, 0.89, 1)}
    again = ttt.cross_check(history, methods=[], fits=tables, nuts=check.fits["nuts"])
    assert (again.verdict("0.7", "sigmas"), again.verdict("1", "sigmas")) == ("disagree", "agree")
    assert again.verdict("0.89", "sigmas") != "agree"


@pytest.mark.parametrize(
    ("history", "options", "words"),
    [
        (lambda: scored(9, 4), {"model": object()}, "with an extended model"),
        (lambda: scored(9, 4).with_model(drift=ttt.StudentTDrift()), {}, "not Gaussian"),
        (lambda: scored(9, 4), {"checkpoint": 3}, "checkpoint is 3"),
        (lambda: scored(9, 4), {"executor": "dask"}, "executor is 'dask'"),
    ],
)
def test_what_a_large_run_cannot_take_is_refused(history, options, words):
    with pytest.raises(ttt.InvalidParameter, match=words):
        history().sample(**options)
