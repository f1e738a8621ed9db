"""How joint EP converges, starts, reports and refuses."""

import math
import tracemalloc

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ttt_pp as ttt
from tests.support import event_of, history_of, random_case
from ttt_pp.engines.joint import iteration, pacing
from ttt_pp.gaussian import smoothed
from ttt_pp.gaussian.factor import Factor
from ttt_pp.gaussian.schedule import Schedule
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem

FIRST_WINS = ttt.Outcome.ranking([0, 1])


def played(events, **model):
    history = ttt.History(**model)
    history.add_events(events)
    return history


def league(games, players, **model):
    rng = np.random.default_rng(0)
    pairs = [rng.choice(players, 2, replace=False).tolist() for _ in range(games)]
    fixtures = [ttt.Event(n // 5, [[a], [b]], FIRST_WINS) for n, (a, b) in enumerate(pairs)]
    return ttt.simulate(played(fixtures, **({"sigma": 1.5} | model)), random_seed=0)[0]


def lopsided(games, size=1, **model):
    teams = [list(range(size)), list(range(size, 2 * size))]
    return played([ttt.Event(time, teams, FIRST_WINS) for time in range(games)], **model)


def race(players, times=1, **model):
    teams, outcome = [[n] for n in range(players)], ttt.Outcome.ranking(range(players))
    return played([ttt.Event(time, teams, outcome) for time in range(times)], **model)


HARD = {
    "lopsided pair": lambda: lopsided(1000),
    "lopsided pair, wide prior": lambda: lopsided(100, sigma=1000),
    "lopsided fixed rosters": lambda: lopsided(300, size=5),
    "one order, again and again": lambda: race(20, times=30),
    "league, wide prior": lambda: league(200, 12).with_model(sigma=1000),
    "league, almost no luck": lambda: league(200, 12).with_model(beta=1e-4),
    "league, no luck": lambda: league(200, 12, beta=0),
    "league, minute draw margin": lambda: league(200, 12, p_draw=0.2).with_model(p_draw=1e-9),
}


@pytest.mark.parametrize("name", HARD)
def test_it_converges_where_parallel_updates_oscillate(name):
    history = HARD[name]()
    fit = inside(history.converge(method="joint", max_iter=200)).solution
    assert np.isfinite([fit.log_evidence, *fit.loo]).all()
    # A small step does not prove a small error, so go on and see how far it was.
    further = inside(history.converge(method="joint", epsilon=1e-7)).solution
    np.testing.assert_allclose(fit.mean, further.mean, rtol=0, atol=1e-4)


def test_a_thousand_player_race_has_the_evidence_of_one_order_in_all():
    fit = race(1000).converge(method="joint", max_iter=30)
    # EP's own error grows with the field, and is far below a thousandth of the total.
    assert fit.log_evidence() == pytest.approx(-math.lgamma(1001), rel=1e-3)
    assert fit.loo_log_score() == pytest.approx(fit.log_evidence())
    assert (np.diff(inside(fit).solution.mean) < 0).all()


def test_a_long_history_takes_few_factorizations():
    assert league(3000, 60).converge(method="joint").convergence.iterations <= 8


def assert_same_fixed_point(history, found):
    """Against plain iterations run far closer. The default epsilon, 1e-6, is the promise."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(iteration, "_MANY_BLOCKS", math.inf)
        patch.setattr(pacing, "_MANY_FLOPS", math.inf)
        plain = inside(history.with_model().converge(method="joint", epsilon=1e-9)).solution
    np.testing.assert_allclose(found.mean, plain.mean, rtol=0, atol=1e-6)
    np.testing.assert_allclose(found.variance**0.5, plain.variance**0.5, rtol=0, atol=1e-6)
    # The evidence is stationary in the sites, so only the rounding of its sum is left.
    assert found.log_evidence == pytest.approx(plain.log_evidence, abs=1e-8)


def test_a_long_history_confirms_its_last_step_without_a_factorization():
    history = league(1000, 60, p_draw=0.2)
    assert_same_fixed_point(history, inside(fit := history.converge(method="joint")).solution)
    # A first iteration moves the means all the way from the prior, and so proves nothing alone.
    assert ttt.History.from_posterior(fit).converge(method="joint").convergence.iterations == 1


@pytest.fixture
def precisions(monkeypatch):
    """Allow single precision at any size, and list each factorization's bits."""
    found = []

    def recorded(plan, sites, dtype):
        found.append(np.finfo(dtype).bits)
        return Factor(plan, sites, dtype)

    monkeypatch.setattr(pacing, "_MANY_FLOPS", 0)
    monkeypatch.setattr(smoothed, "Factor", recorded)
    return found


ROUGH = {
    "duels": lambda: league(1000, 60, p_draw=0.2),
    "form": lambda: league(1000, 60, drift=ttt.ConstantDrift(0.1) + ttt.MaternDrift(0.5, 9)),
    "races": lambda: race(20, times=60, sigma=2),
    "lopsided": lambda: lopsided(1000),
}


@pytest.mark.long
@pytest.mark.parametrize("name", ROUGH)
def test_single_precision_only_leads_the_way(name, precisions):
    history = ROUGH[name]()
    found = inside(history.converge(method="joint")).solution
    assert (precisions[0], precisions[-1]) == (32, 64)
    assert precisions == sorted(precisions)
    assert_same_fixed_point(history, found)


@pytest.mark.long
@pytest.mark.parametrize("options", [{"max_iter": 1}, {"max_iter": 2}, {"epsilon": 100}])
def test_no_fit_ends_in_single_precision(options, precisions):
    league(1000, 60).converge_partial(method="joint", **options)
    assert precisions[-1] == 64


@pytest.mark.parametrize("model", [{"sigma": 1000}, {"sigma": 1e-6, "beta": 1e-6, "gamma": 0}])
def test_single_precision_is_not_tried_beyond_its_digits_or_range(model, precisions):
    league(1000, 60).with_model(**model).converge_partial(method="joint", max_iter=2)
    assert set(precisions) == {64}


def test_threads_change_no_bit():
    history = league(1500, 400)
    solutions = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            solutions.append(inside(history.converge(method="joint", threads=threads)).solution)
            assert {pool["num_threads"] for pool in threadpool_info()} == {threads}
    one, two = solutions
    assert one.log_evidence == two.log_evidence
    assert np.array_equal([one.mean, one.variance], [two.mean, two.variance])


def test_a_warm_start_is_quicker_and_ends_at_the_same_place():
    case = random_case(2, events=40)
    cold = history_of(case).converge(method="joint")
    history = history_of(case | {"events": case["events"][:-1]})
    history.converge(method="joint")
    history.add_events([event_of(case["events"][-1])])
    warm = history.converge(method="joint")
    assert warm.convergence.iterations <= cold.convergence.iterations
    np.testing.assert_allclose(inside(warm).solution.mean, inside(cold).solution.mean, atol=1e-5)
    assert ttt.History.from_posterior(cold).converge(method="joint").convergence.iterations <= 2


def test_progress_and_the_cap():
    history, reports = history_of(random_case(0)), []
    fit = history.converge_partial(method="joint", max_iter=2, progress=reports.append)
    assert [report.iterations for report in reports] == [1, 2]
    assert reports[-1] == fit.convergence
    assert not fit.convergence.converged
    with pytest.raises(ttt.NotConverged):
        history.converge(method="joint", max_iter=2)


def test_it_gives_up_early_on_an_epsilon_below_rounding():
    fit = history_of(random_case(0)).converge_partial(method="joint", epsilon=1e-30)
    assert fit.convergence.iterations < 1000


def test_an_empty_history():
    history = ttt.History()
    history.register("waiting")
    fit = history.converge(method="joint")
    assert fit.log_evidence() == 0
    assert inside(fit).solution.mean.shape == inside(fit).solution.loo.shape == (0,)


def test_a_prior_too_wide_for_the_arithmetic_is_named():
    with pytest.raises(ttt.NonFiniteResult, match="narrow the prior"):
        league(50, 4).with_model(sigma=1e12).converge(method="joint")


def test_cost_is_linear_in_length():
    short, long = (Schedule.of(Problem(inside(league(games, 40)).record)) for games in (1000, 4000))
    assert long.flops / short.flops == pytest.approx(4, rel=0.05)
    assert long.memory / short.memory < 4.2


def test_pools_that_never_meet_share_no_front():
    events = [
        ttt.Event(time, [[(pool, 0)], [(pool, 1)]], FIRST_WINS)
        for time in range(5)
        for pool in range(200)
    ]
    assert Schedule.of(Problem(inside(played(events)).record)).front.max() <= 2


def test_the_memory_estimate_is_close_above_the_peak():
    history = league(4000, 250)
    history.converge(method="joint", epsilon=10)  # Compiling takes memory too.
    tracemalloc.start()
    history.converge_partial(method="joint", max_iter=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Schedule.of(Problem(inside(history).record)).memory < 2 * peak


def test_what_will_not_fit_is_refused_with_advice(monkeypatch):
    monkeypatch.setenv("TTT_PP_MEMORY_GB", "8")
    with pytest.raises(ttt.InvalidParameter, match=r"may take 8 GB.*method='corrected'"):
        race(20_000).converge(method="joint")


@pytest.mark.parametrize("text", ["lots", "0", "nan"])
def test_a_bad_memory_limit_is_named(monkeypatch, text):
    monkeypatch.setenv("TTT_PP_MEMORY_GB", text)
    with pytest.raises(ttt.InvalidParameter, match="TTT_PP_MEMORY_GB"):
        lopsided(1).converge(method="joint")
