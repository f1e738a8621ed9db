import math
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import ttt_pp as ttt
from ttt_pp.model.internal import inside
from ttt_pp.model.ranges import Range
from ttt_pp.selection.intervals import profile_intervals
from ttt_pp.selection.objectives import Scorer
from ttt_pp.selection.search import Surface, maximise
from ttt_pp.selection.space import Axis
from validation.forecasts.recovery import coverage, league


def exact_evidence(history, sigma, gamma):
    """The density of all score margins, which are jointly Gaussian. It uses no engine."""
    events = list(history.events())
    sides = np.zeros((len(events), len(history.competitors)))
    for row, event in zip(sides, events, strict=True):
        row[[history.competitors.index(team[0].key) for team in event.teams]] = 1, -1
    time = np.array([event.time for event in events])
    covariance = (sides @ sides.T) * (sigma**2 + gamma**2 * np.minimum.outer(time, time))
    margins = [event.outcome.values[0] - event.outcome.values[1] for event in events]
    return stats.multivariate_normal(cov=covariance + 3 * np.eye(len(events))).logpdf(margins)


def test_optimum_and_intervals_are_those_of_the_exact_likelihood():
    history = league(1, rounds=20, scored=True, gamma=0.6)
    tuning = ttt.tune(history.with_model(sigma=6, gamma=0.03), ["sigma", "gamma"])
    best = optimize.minimize(lambda x: -exact_evidence(history, *x), [1.5, 0.6])
    assert tuning.method == "joint"
    assert tuning.score == pytest.approx(exact_evidence(history, **tuning.values), abs=1e-6)
    assert tuning.score == pytest.approx(-best.fun, abs=0.01)  # ten times the search's tolerance
    for gamma in tuning.intervals["gamma"]:
        profile = optimize.minimize_scalar(
            lambda sigma, gamma=gamma: -exact_evidence(history, sigma, gamma), bounds=(0.01, 9)
        )
        # An end is accepted within 8% of the target, and then corrected.
        assert math.sqrt(2 * (profile.fun - best.fun)) == pytest.approx(1.96, rel=0.04)
    assert tuning.history.model.drift == ttt.ConstantDrift(tuning.values["gamma"])
    assert tuning.to_frame()["parameter"].tolist() == ["sigma", "gamma"]


@pytest.mark.long
def test_intervals_cover_the_truth_at_about_their_rate():
    found = coverage(["sigma", "gamma"], 40, level=0.7, scored=True, gamma=0.4)
    for name in ("sigma", "gamma"):
        assert abs(found[name] - 0.7) < 3 * found["error"]


@pytest.mark.parametrize("start", [0, 1e-5, 30])
def test_the_start_does_not_matter(start):
    history = league(2, scored=True, gamma=0.5)
    near = ttt.tune(history, ["gamma"], level=None)
    far = ttt.tune(history.with_model(gamma=start), "gamma", level=None)
    assert far.score == pytest.approx(near.score, abs=0.01)


def test_a_boundary_and_a_useless_parameter_are_named():
    tuning = ttt.tune(league(0, gamma=0), ["gamma", "p_draw", "score_sigma"])
    assert tuning.intervals["gamma"][0] == tuning.intervals["p_draw"][0] == 0
    assert tuning.intervals["score_sigma"] == (0, math.inf)
    assert "gamma reaches its boundary, 0" in repr(tuning)
    assert "flat in score_sigma" in repr(tuning)


def test_a_ridge_is_named_and_leaves_its_intervals_open():
    tuning = ttt.tune(league(0, rounds=12, scored=True), ["sigma", "score_sigma", "score_scale"])
    assert "flat" in " ".join(tuning.warnings)
    assert tuning.intervals["score_sigma"] == (0, math.inf)


def test_default_parameters_follow_the_events():
    def tuned(history):
        return set(ttt.tune(history, level=None, method="filter").values)

    assert tuned(league(0)) == {"sigma", "gamma"}
    assert tuned(league(0, p_draw=0.3)) == {"sigma", "gamma", "p_draw"}
    assert tuned(league(0, scored=True)) == {"sigma", "gamma", "score_scale"}


def test_the_score_scale_is_recovered():
    history = league(3, rounds=60, scored=True, score_scale=7)
    low, high = ttt.tune(history.with_model(score_scale=1), level=0.999).intervals["score_scale"]
    assert 5 < low < 7 < high < 10


def test_forecast_objectives_agree_on_two_ranked_teams():
    history = league(4, p_draw=0.2)
    one, other = (ttt.tune(history, objective=o, level=None) for o in ("forecast", "log-loss"))
    # Nobody plays twice in a round, so the filter's evidence is the same sum too.
    assert one.score == pytest.approx(one.history.filter().log_evidence(), abs=1e-6)
    assert other.score == pytest.approx(one.score, abs=1e-6)


def test_values_that_a_drift_refuses_are_stepped_around():
    @dataclass(frozen=True)
    class Loose(ttt.Drift):
        rate: float = ttt.parameter(0.1)

        def variance(self, steps, xp):
            return self.rate * steps.elapsed

    history = league(2, scored=True, gamma=0.5)
    loose = ttt.tune(history.with_model(drift=Loose()), ["rate"])
    assert loose.score == pytest.approx(ttt.tune(history, ["gamma"]).score, abs=0.01)


def test_large_histories_get_corrected_ep():
    assert (
        Scorer(inside(league(0, players=1000, rounds=4)).record, "evidence").method == "corrected"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": ["gama"]}, "no parameter 'gama'"),
        ({"parameters": []}, "no parameter to tune"),
        ({"parameters": 3}, "list of names"),
        ({"objective": "loo"}, "objective is 'loo'"),
        ({"method": "nuts"}, "method is 'nuts'"),
        ({"objective": "forecast", "method": "joint"}, "scores the filter's"),
        ({"level": 95}, "level is 95"),
        ({"warm_up": 0.2}, "evidence is that of all"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        ttt.tune(league(0, rounds=2), **options)


def test_histories_that_ep_cannot_tune_are_refused():
    with pytest.raises(ttt.InvalidParameter, match="no events"):
        ttt.tune(ttt.History())


@given(st.sampled_from([Range(), Range(2), Range(upper=1), Range(-1, 3)]), st.floats(-5, 5))
def test_an_axis_inverts_and_knows_its_slope(allowed, x):
    axis = Axis("a", allowed)
    assert axis.value(x) in allowed
    assert axis.coordinate(axis.value(x)) == pytest.approx(x, abs=1e-9)
    slope = (axis.value(x + 1e-5) - axis.value(x - 1e-5)) / 2e-5
    assert axis.log_slope(x) == pytest.approx(math.log(slope), abs=1e-6)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_a_quadratic_gives_its_peak_and_wald_intervals(seed, size):
    rng = np.random.default_rng(seed)
    peak, root = rng.uniform(-3, 3, size), rng.normal(0, 5, (size + 2, size))
    curvature = root.T @ root + 4 * np.eye(size)
    box = np.full(size, 7.0)
    surface = Surface(lambda x: np.array([-(x - peak) @ curvature @ (x - peak) / 2]), -box, box)
    found, settled, _ = maximise(surface, np.zeros(size))
    assert settled
    assert surface(found) > -0.02
    sigma = np.sqrt(np.diag(np.linalg.inv(curvature)))
    ends = profile_intervals(surface, peak, 0.95)[0]
    np.testing.assert_allclose(
        (ends - peak[:, None]) / sigma[:, None], [[-1.96, 1.96]] * size, 1e-3
    )
