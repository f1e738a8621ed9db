import datetime as dt
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reference
import ttt_pp as ttt
from tests.support import event_of, history_of, moments, random_case
from ttt_pp.engines.factorized import passes
from ttt_pp.model.internal import inside

STORED = {name: case for name, case in reference.histories().items() if "factorized" in case}
# Both sides iterate to 1e-9 or less, and the slowest plain sweeps leave 100 times their last step.
CONVERGED = 1e-7
SEEDS = st.integers(0, 10_000)


def shuffled(case, rng):
    """The same history, its events and its untied teams listed in another order."""
    events = []
    for raw in rng.permutation(case["events"]):
        order = rng.permutation(len(raw["teams"]))
        for rank in set(raw["ranks"]):
            tied = np.array(raw["ranks"])[order] == rank
            order[tied] = np.sort(order[tied])
        events.append({k: v if k == "time" else [v[i] for i in order] for k, v in raw.items()})
    return case | {"events": events}


def assert_matches(fit, answer):
    mean, sigma = moments(fit, answer.skills)
    assert mean == pytest.approx(answer.mean, abs=CONVERGED)
    assert sigma == pytest.approx(answer.sigma, abs=CONVERGED)
    assert fit.log_evidence() == pytest.approx(answer.log_evidence, abs=CONVERGED)


@pytest.mark.parametrize("name", STORED)
def test_stored_fixed_points_in_any_listed_order(name):
    case, rng = STORED[name], np.random.default_rng(0)
    rows = case["factorized"]["skills"]
    for listed in (case, shuffled(case, rng), shuffled(case, rng)):
        found = np.transpose(moments(history_of(listed).converge(), rows))
        # The stored answers have five decimals and the peer's own approximation of erfc.
        assert found == pytest.approx(np.array([row[2:] for row in rows]), abs=1e-4)


@settings(max_examples=15)
@given(SEEDS)
def test_equals_the_textbook_on_histories_with_every_feature(seed):
    case = random_case(seed)
    fit, answer = history_of(case).converge(epsilon=1e-9), reference.factorized_ep(case)
    assert_matches(fit, answer)
    assert fit.pointwise_loo() == pytest.approx(answer.loo, abs=CONVERGED)
    assert fit.loo_log_score() == pytest.approx(answer.loo.sum(), abs=CONVERGED)


def level_and_form(key, times, earlier_events):
    """The prior of `LEVEL_AND_FORM`, from its kernels: form counts from its first value."""
    since = np.asarray(times) - times[0]
    form = 0.25 * np.exp(-np.abs(since - since[:, None]) / 2)
    form = form - form[0] - form[0][:, None] + form[0, 0]
    mean = 0.7 * (1 - np.exp(-np.asarray(earlier_events) / 3))
    return mean, 4 + 0.01 * np.minimum.outer(since, since) + form


LEVEL_AND_FORM = (
    ttt.ConstantDrift(0.1) + ttt.MeanRevertingDrift(0.5, 2) + ttt.ExperienceDrift(0.7, 3)
)


@pytest.mark.parametrize("seed", range(3))
def test_a_drift_with_state_equals_the_textbook(seed):
    case = random_case(seed)
    case["competitors"] = {"home": {"beta": 0.0, "drift_scale": 1.0}}
    history = history_of(case, drift=LEVEL_AND_FORM, mu=0, sigma=2)
    assert_matches(
        history.converge(epsilon=1e-9), reference.factorized_ep(case, prior=level_and_form)
    )
    assert_matches(history.filter(), reference.forward_filter(case, prior=level_and_form))


@pytest.mark.parametrize("drift", [ttt.ConstantDrift(0.2), LEVEL_AND_FORM], ids=["walk", "state"])
def test_threads_change_no_bit_and_the_cut_changes_no_answer(drift, monkeypatch):
    history = history_of(random_case(1, events=300), drift=drift)
    whole = inside(history.converge(epsilon=1e-9)).solution
    monkeypatch.setattr(passes, "MIN_MEMBERS_TO_CUT", 0)
    first, *others = [
        inside(history.converge(epsilon=1e-9, threads=n)).solution for n in range(1, 9)
    ]
    assert first.mean == pytest.approx(whole.mean, abs=CONVERGED)
    assert first.log_evidence == pytest.approx(whole.log_evidence, abs=CONVERGED)
    for other, name in itertools.product(others, ("mean", "variance", "loo", "log_evidence")):
        assert np.array_equal(getattr(first, name), getattr(other, name))


def test_threads_change_no_bit_of_a_long_history_of_duels():
    rng, history = np.random.default_rng(0), ttt.History(sigma=2, p_draw=0.2)
    for time, (a, gap) in enumerate(rng.integers([0, 1], [60, 60], (passes.MIN_MEMBERS_TO_CUT, 2))):
        history.record_winner(a, (a + gap) % 60, time // 10)
    history = ttt.simulate(history, random_seed=0)[0]
    frames = [history.converge(threads=n).to_frame() for n in range(1, 9)]
    assert all(frame.equals(frames[0]) for frame in frames)


def test_an_effect_on_both_sides_cancels():
    history, car = ttt.History(), ttt.Member("car", effect=True, prior=ttt.Gaussian(1, 2))
    history.event(0).team(["a", car]).team(["b", car]).winner(0).commit()
    alone = ttt.History()
    alone.record_winner("a", "b", 0)
    fit = history.converge()
    assert fit.current_skill("car").isclose(ttt.Gaussian(1, 2))
    assert fit.current_skill("a").isclose(alone.converge().current_skill("a"))


def test_scaled_scores_keep_the_skills_and_pay_the_jacobian():
    case = random_case(2, scores=1)
    tenfold = [raw | {"scores": [10 * s for s in raw["scores"]]} for raw in case["events"]]
    plain = history_of(case).converge()
    scaled = history_of(case | {"events": tenfold}, score_scale=10).converge()
    margins = sum(len(raw["teams"]) - 1 for raw in tenfold)
    assert inside(scaled).solution.mean == pytest.approx(inside(plain).solution.mean, abs=CONVERGED)
    assert scaled.log_evidence() == pytest.approx(plain.log_evidence() - margins * np.log(10))


@pytest.mark.parametrize("unit", [1e-7, 1e5])
def test_the_unit_of_skill_changes_nothing(unit):
    case = STORED["league"]
    changes = {"sigma": 1.5 * unit, "beta": unit, "drift": ttt.ConstantDrift(0.1 * unit)}
    scaled, plain = history_of(case, **changes).converge(), history_of(case).converge()
    assert inside(scaled).solution.mean / unit == pytest.approx(
        inside(plain).solution.mean, abs=2e-6
    )


@given(SEEDS, st.integers(1, 11))
def test_a_grown_history_equals_a_fresh_one(seed, known):
    case = random_case(seed)
    grown = history_of(case | {"events": case["events"][:known]})
    grown.converge()
    grown.add_events([event_of(raw) for raw in case["events"][known:]])
    fresh = history_of(case)
    for history in (grown, fresh):
        history.register("a2", prior=ttt.Gaussian(1, 1), drift_scale=0)
    found, expected = grown.converge(epsilon=1e-9), fresh.converge(epsilon=1e-9)
    assert inside(found).solution.mean == pytest.approx(
        inside(expected).solution.mean, abs=CONVERGED
    )


def test_a_refit_starts_warm_and_repeats_to_the_bit():
    history = history_of(random_case(0, events=300))
    cold = history.converge()
    assert history.converge().convergence == cold.convergence
    history.record_winner("newcomer", "another", 9)
    warm = history.converge()
    assert warm.convergence.iterations < cold.convergence.iterations / 2
    assert history.converge().convergence == warm.convergence


def test_dates_count_in_days():
    numbered, dated = ttt.History(), ttt.History()
    for day in (0, 3, 400):
        numbered.record_winner("a", "b", day)
        dated.record_winner("a", "b", dt.date(2020, 1, 1) + dt.timedelta(day))
    assert np.array_equal(
        inside(numbered.converge()).solution.mean, inside(dated.converge()).solution.mean
    )


def test_the_cap_is_an_error_unless_it_was_asked_for():
    history, seen = history_of(STORED["league"]), []
    with pytest.raises(ttt.NotConverged, match="At iteration 2"):
        history.converge(max_iter=2)
    fit = history.converge_partial(max_iter=2, progress=seen.append)
    assert [(step.converged, step.iterations) for step in seen] == [(False, 1), (False, 2)]
    assert fit.convergence == seen[-1]


def test_overflow_is_a_named_error():
    history = ttt.History()
    history.event(0).team(["a"]).team(["b"]).scores([1e308, -1e308]).commit()
    for fit in (history.converge, history.converge_partial, history.filter):
        with pytest.raises(ttt.NonFiniteResult):
            fit()


def test_an_empty_history_has_no_evidence_to_give():
    for fit in (ttt.History().converge(), ttt.History().filter()):
        assert fit.convergence.converged
        assert fit.log_evidence() == fit.loo_log_score() == 0
