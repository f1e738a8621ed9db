"""What large histories get: kernels of their own, more parts, and more coarse spaces."""

import numpy as np
import pandas as pd
import pytest

import ttt_pp as ttt
from tests.support import history_of, random_case, ring
from ttt_pp.engines.factorized import (
    coarse_correction,
    coarse_matrix,
    iteration,
    mixing,
    passes,
    plan,
)
from ttt_pp.gaussian.pools import effect_owners
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem

FORM = ttt.ConstantDrift(0.03) + ttt.MeanRevertingDrift(0.05, 60)
NAMES = ("mean", "variance", "loo", "log_evidence")


def solved(history, **options):
    return inside(history.converge(epsilon=1e-9, **options)).solution


def assert_same_fixed_point(one, other):
    # Each is within 1e-9 of it, and the evidence sums some thousands of such terms.
    for name in NAMES:
        assert getattr(one, name) == pytest.approx(getattr(other, name), abs=1e-7), name
    for name, values in one.state.items():
        assert values == pytest.approx(other.state[name], abs=1e-6), name


def laid_out(history):
    return plan.SweepPlan.of(Problem(inside(history).record))


@pytest.mark.parametrize(
    ("options", "side", "state"),
    [
        pytest.param({"surfaces": 3}, 2, 0, marks=pytest.mark.long),
        ({"at_home": True, "mu": 2}, 0, 0),
        pytest.param({"drift": FORM}, 1, 2, marks=pytest.mark.long),
        pytest.param(
            {"drift": FORM + ttt.MeanRevertingDrift(0.1, 5)}, 1, 3, marks=pytest.mark.long
        ),
    ],
)
def test_specialised_kernels_agree_with_the_general_ones(options, side, state, monkeypatch):
    history = ring(30, games=40, reach=29, **options)
    general = solved(history)
    assert (laid_out(history).teams is None) == (side == 1)
    for module in (plan, passes):
        monkeypatch.setattr(module, "MIN_MEMBERS_TO_SPECIALISE", 0)
    special = passes.Passes(laid_out(history))
    assert len(special.plan.sides.unrolled) == side
    assert len(special.states.unrolled if special.states else ()) == state
    assert_same_fixed_point(solved(history), general)


@pytest.mark.long
@pytest.mark.parametrize(("usual", "other"), [((1, 1), (2, 1)), ((2, 2), (3, 1))])
def test_a_few_sides_of_another_size_leave_the_rest_unrolled(usual, other, monkeypatch):
    history, rng = ttt.History(), np.random.default_rng(0)
    for number in range(600):
        first, second = other if rng.random() < 0.05 else usual
        keys = rng.permutation(60)[: first + second].tolist()
        history.event(number // 9).team(keys[:first]).team(keys[first:]).ranking([0, 1]).commit()
    general = solved(history)
    monkeypatch.setattr(plan, "MIN_MEMBERS_TO_SPECIALISE", 0)
    monkeypatch.setattr(passes, "MIN_MEMBERS_TO_CUT", 0)
    sides = laid_out(history).sides
    assert (len(sides.usual), len(sides.unrolled)) == (usual[0], 0)
    assert 0 < (~sides.is_usual).sum() < 60
    assert_same_fixed_point(solved(history), general)


def test_no_two_threads_total_one_skill_when_a_cut_falls_within_a_day():
    day, first = np.arange(900) // 200, np.arange(900) % 7
    laid = laid_out(
        ttt.read_history(pd.DataFrame({"time": day, "winner": first, "loser": first + 1}))
    )
    runs = coarse_matrix._runs_of_whole_times(passes.Passes(laid, 2))
    assert runs == [slice(0, 800), slice(800, 1800)]


@pytest.mark.parametrize("seed", range(6))
def test_two_sides_take_any_weights_unless_they_share_an_effect(seed, monkeypatch):
    case = random_case(seed, events=60)
    case["events"] = [raw for raw in case["events"] if len(raw["teams"]) == 2]
    general = solved(history := history_of(case))
    monkeypatch.setattr(plan, "MIN_MEMBERS_TO_SPECIALISE", 0)
    keys = [[m.key for team in event.teams for m in team] for event in history.events()]
    assert (laid_out(history).sides is None) == any(len(set(k)) < len(k) for k in keys)
    assert_same_fixed_point(solved(history), general)


def test_results_in_order_share_the_tables_arrays_and_give_the_same_fit(monkeypatch):
    pairs = np.random.default_rng(0).integers([0, 1], 20, (300, 2)).cumsum(axis=1) % 20
    frame = pd.DataFrame({"time": range(300), "winner": pairs[:, 0], "loser": pairs[:, 1]})
    in_order, reversed_ = (ttt.read_history(rows, mu=1) for rows in (frame, frame[::-1]))
    table = inside(in_order).record.table
    assert np.shares_memory(laid_out(in_order).competitor, table.competitor)
    assert not laid_out(reversed_).is_in_order
    expected = reversed_.converge(epsilon=1e-9)
    monkeypatch.setattr(iteration, "_HUGE", 0)
    fit = in_order.converge(epsilon=1e-9)
    assert inside(fit).solution.loo == pytest.approx(inside(expected).solution.loo[::-1], abs=1e-8)
    for key in range(20):
        assert fit.current_skill(key).isclose(expected.current_skill(key), abs_tol=1e-8)


@pytest.fixture
def in_many_parts(monkeypatch):
    def cut():
        monkeypatch.setattr(passes, "MIN_MEMBERS_TO_CUT", 0)
        monkeypatch.setattr(passes, "MEMBERS_OF_A_PAIR", 1)
        monkeypatch.setattr(passes, "_MEMBERS_FOR_A_ROW", 0)

    return cut


@pytest.mark.parametrize(
    "make",
    [
        lambda: ring(40, games=60, reach=39),
        lambda: ring(40, games=60, reach=39, drift=ttt.ConstantDrift(0)),
        lambda: ring(100, games=8, reach=1, surfaces=2),
        lambda: history_of(random_case(1, events=300)),
    ],
    ids=["walk", "static", "sparse ring", "teams"],
)
def test_sixteen_parts_change_no_answer_and_threads_change_no_bit(make, in_many_parts):
    whole = solved(history := make())
    in_many_parts()
    assert passes.parts_for(laid_out(history)) == 16
    first, *others = (solved(history, threads=count) for count in (1, 2, 3, 7, 16))
    assert_same_fixed_point(first, whole)
    for other in others:
        assert all(np.array_equal(getattr(first, name), getattr(other, name)) for name in NAMES)


def test_a_fit_in_many_parts_starts_from_the_last_one(in_many_parts):
    in_many_parts()
    history = ring(40, games=60, reach=39)
    record, cold = inside(history).record, solved(history)
    warm = iteration.solve(Problem(record), epsilon=1e-6, max_iter=99, start=cold)
    assert warm.convergence.iterations <= 3
    assert warm.mean == pytest.approx(cold.mean, abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [{}, {"at_home": True}, {"surfaces": 2}, pytest.param({"drift": FORM}, marks=pytest.mark.long)],
    ids=str,
)
def test_a_ring_takes_few_iterations_and_keeps_its_answer(options, monkeypatch):
    history = ring(300, games=40, reach=2, sigma=6, **options)
    fit = solved(history)
    monkeypatch.setattr(iteration, "_MANY", np.inf)
    slow = solved(history)
    assert 2 * fit.convergence.iterations < slow.convergence.iterations
    assert_same_fixed_point(fit, slow)


def test_own_effects_under_a_wide_prior_take_few_iterations(monkeypatch):
    fit = solved(history := ring(40, games=300, reach=39, surfaces=3))
    monkeypatch.setattr(iteration, "_MANY", np.inf)
    monkeypatch.setattr(
        coarse_correction, "effect_owners", lambda t, a, b: effect_owners(t, a & ~a, b)
    )
    slow = solved(history)
    assert 2 * fit.convergence.iterations < slow.convergence.iterations
    assert_same_fixed_point(fit, slow)


def lopsided(seed, games):
    """Results among players who differ widely in skill, and in how often they play."""
    rng = np.random.default_rng(seed)
    skill, keenness = rng.normal(0, 4, 200), rng.pareto(1.5, 200) + 0.05
    pairs = rng.choice(200, (2, games), p=keenness / keenness.sum())
    pairs = pairs[:, pairs[0] != pairs[1]]
    won = skill[pairs[0]] - skill[pairs[1]] > rng.normal(0, 1.4, pairs.shape[1])
    winner, loser = np.where(won, pairs, pairs[::-1])
    return pd.DataFrame({"time": np.arange(len(won)) // 3, "winner": winner, "loser": loser})


@pytest.mark.parametrize("seed", range(3))
def test_loops_across_seams_cost_only_the_iterations_that_show_them(
    seed, in_many_parts, monkeypatch
):
    frame = lopsided(seed, 1500).assign(surface="clay")
    history = ttt.read_history(frame, gamma=0.01, competitor_effect="surface")
    in_many_parts()
    one, many = (solved(history, threads=count) for count in (1, 5))
    monkeypatch.setattr(passes, "MOST_PARTS", 2)
    halved = solved(history)
    assert many.convergence.iterations <= halved.convergence.iterations + iteration._PATIENCE + 1
    assert np.array_equal(one.mean, many.mean)
    assert many.mean == pytest.approx(halved.mean, abs=1e-7)
    assert many.log_evidence == pytest.approx(halved.log_evidence, abs=1e-7)


def test_long_runs_of_losses_under_a_wide_prior_take_few_iterations(monkeypatch, in_many_parts):
    # One league in eight has such a run.
    fit = solved(history := ttt.read_history(lopsided(5, 3000), sigma=25))
    with monkeypatch.context() as patch:
        patch.setattr(mixing.AndersonMixer, "include_precisions", lambda *_: None)
        slow = solved(history)
    assert 1.5 * fit.convergence.iterations < slow.convergence.iterations
    assert fit.mean == pytest.approx(slow.mean, abs=1e-7)
    assert fit.variance == pytest.approx(slow.variance, abs=1e-6)
    in_many_parts()
    one, many = (solved(history, threads=count) for count in (1, 5))
    assert np.array_equal(one.mean, many.mean)
    assert one.mean == pytest.approx(fit.mean, abs=1e-7)


def test_an_effect_is_owned_by_the_player_it_never_plays_without():
    history, effects = ttt.History(), {key: ttt.Member(key, effect=True) for key in "xyz"}
    for teams in (["abxy", "cz"], ["bdx", "ay"], ["dz", "a"]):
        seated = [[effects.get(key, key) for key in team] for team in teams]
        history.add_events([ttt.Event(0, seated, ttt.Outcome.ranking([0, 1]))])
    record = inside(history).record
    owner, _ = effect_owners(record.table, *[record.settings.effect] * 2)
    keys = record.table.keys
    assert {keys[k]: keys[o] for k, o in enumerate(owner) if k != o} == {"x": "b", "y": "a"}


def test_a_slow_history_in_which_nobody_has_a_level_still_converges():
    history, rng = ttt.History(), np.random.default_rng(0)
    for key in range(60):
        history.register(key, beta=0, drift_scale=0)
    for time, key in enumerate(rng.integers(60, size=600).tolist()):
        history.event(time).team([key]).team([(key + 1) % 60]).scores([rng.normal(), 0]).commit()
    assert history.converge().convergence.iterations > 10


def test_the_stiffness_of_many_small_pools_is_not_copied_for_every_part(in_many_parts, monkeypatch):
    in_many_parts()
    first = np.arange(6_000) % 10 * 2
    frame = pd.DataFrame({"time": range(6_000), "winner": first, "loser": first + 1})
    laid = laid_out(ttt.read_history(frame))
    levels = coarse_correction.CoarseCorrection(passes.Passes(laid, passes.parts_for(laid)))
    copies = []
    monkeypatch.setattr(coarse_matrix, "_accumulate", lambda *arrays: copies.append(arrays[-1]))
    levels.measure_stiffness()
    assert len(copies) == 2


def test_the_mixer_reads_no_row_of_its_history_before_writing_it(monkeypatch):
    history, fits = ring(40, games=60, reach=3), []
    for stale in (0.0, np.nan):
        monkeypatch.setattr(mixing, "working_empty", lambda s, d, x=stale: np.full(s, x, d))
        fits.append(solved(history.with_model(beta=1.0)))
    assert fits[0] is not fits[1] and fits[0].convergence == fits[1].convergence
    assert np.array_equal(fits[0].mean, fits[1].mean)
