"""Steps that are not Gaussian, under every EP engine."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

import ttt_pp as ttt
from ttt_pp.model.drift import scales_of
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem, later_steps

METHODS = ("factorized", "joint", "corrected", "filter")
FORM = ttt.MeanRevertingDrift(0.4, 2)


@dataclass(frozen=True)
class Slumps(ttt.Drift):
    chance: float = ttt.parameter(0.1, lower=0, upper=1)
    wide: float = ttt.parameter(4.0, lower=0)

    def mixture(self, steps, xp):
        return [1 - self.chance, self.chance], [0.04 * steps.elapsed, self.wide * steps.elapsed]


@dataclass(frozen=True)
class Given(ttt.Drift):
    """The variance of the step to each whole time."""

    variances: tuple

    def variance(self, steps, xp):
        return np.array([0.0, *self.variances])[steps.end.astype(int)]


def measured(margins, drift):
    """One player, measured against a known mark, so that only the steps are approximate."""
    history = ttt.History(sigma=2, beta=0.3, score_sigma=0.3, drift=drift)
    history.register("mark", prior=ttt.Gaussian(0, 1e-6), drift_scale=0, beta=0)
    for day, margin in enumerate(margins):
        history.event(day).team(["a"]).team(["mark"]).scores([margin, 0]).commit()
    return history


def curve(fit):
    frame = fit.to_frame()
    return frame.loc[frame["competitor"] == "a", ["mu", "sigma"]].to_numpy().T


def enumerated(history, choices, log_priors, others=()):
    """The exact posterior: a Gaussian one for each choice of the steps' variances."""
    drifts = [sum(others, Given(tuple(variances))) for variances in choices]
    fits = [history.with_model(drift=drift).converge(method="joint") for drift in drifts]
    logs = np.add([fit.log_evidence() for fit in fits], log_priors)
    weights, (means, sigmas) = special.softmax(logs), np.swapaxes([curve(f) for f in fits], 0, 1)
    mean = weights @ means
    return (
        special.logsumexp(logs),
        weights,
        mean,
        (weights @ (sigmas**2 + means**2) - mean**2) ** 0.5,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "others", [(), pytest.param((FORM,), marks=pytest.mark.long)], ids=["walk", "with form"]
)
def test_one_step_is_exact(method, others):
    history = measured([0.2, 3.4], sum(others, Slumps()))
    evidence, weights, mean, sigma = enumerated(history, [[0.04], [4]], np.log([0.9, 0.1]), others)
    fit, seen = history.fit(method), slice(method == "filter", None)
    assert fit.log_evidence() == pytest.approx(evidence, abs=1e-4)
    assert curve(fit)[0, seen] == pytest.approx(mean[seen], abs=1e-4)
    assert curve(fit)[1, seen] == pytest.approx(sigma[seen], rel=1e-3)
    assert fit.shocks().iloc[0].tolist()[:4] == ["a", 0, 1, pytest.approx(weights[1], abs=1e-4)]


def test_a_jump_is_found_where_it_was_and_kept_sharp():
    history = measured([0.1, -0.2, 0.0, 3.1, 2.8, 3.0], Slumps())
    picks = np.array(list(itertools.product([0, 1], repeat=5)))
    evidence, weights, mean, sigma = enumerated(
        history, np.where(picks, 4, 0.04), np.log(np.where(picks, 0.1, 0.9)).sum(axis=1)
    )
    fit = history.converge(method="joint")
    # The tolerances of a cross-check, which the Gaussian of equal variance misses.
    assert np.abs((curve(fit)[0] - mean) / sigma).max() < 0.1
    assert curve(fit)[1] == pytest.approx(sigma, rel=0.1)
    assert fit.log_evidence() == pytest.approx(evidence, abs=0.2)
    plain = history.with_model(drift=ttt.ConstantDrift(0.436**0.5)).converge(method="joint")
    assert np.abs((curve(plain)[0] - mean) / sigma).max() > 1
    shocks = fit.shocks().query("competitor == 'a'")
    assert shocks.iloc[0].tolist()[:3] == ["a", 2, 3]
    assert shocks.sort_values("end")["probability"].tolist() == pytest.approx(
        weights @ picks, abs=0.02
    )
    assert fit.skill_at("a", 2.5).mu == pytest.approx(curve(fit)[0, 2:4].mean())


@pytest.mark.parametrize("nu", [2.5, 3, 8, 200])
@pytest.mark.parametrize("margin", [0.3, 2, 6])
def test_student_t_steps_have_the_evidence_of_the_true_density(nu, margin):
    noise = 0.18
    first, spread = stats.norm(0, (4 + noise) ** 0.5), (noise + 4 * noise / (4 + noise)) ** 0.5
    step = stats.t(nu, scale=0.5 * ((nu - 2) / nu) ** 0.5)
    second = integrate.quad(
        lambda x: step.pdf(x) * stats.norm.pdf(margin, x, spread),
        -9,
        12,
        points=[0, margin],
        epsabs=0,
    )[0]
    fit = measured([0, margin], ttt.StudentTDrift(0.5, nu)).converge()
    # The error of the trapezoid rule over the scales.
    assert fit.log_evidence() == pytest.approx(first.logpdf(0) + np.log(second), abs=0.01)


@given(st.floats(1e-6, 60), st.floats(0.1, 3))
@settings(max_examples=30, derandomize=True, deadline=None)
def test_shocks_have_the_moments_of_a_poisson_count(rate, size):
    steps = later_steps(inside(measured([0, 0], Slumps())).record)[1]
    weights, variances = np.array(scales_of(ttt.ShockDrift(rate, size), steps, np)[:2])[..., 0]
    counts = variances / size**2
    assert weights[0] == pytest.approx(np.exp(-min(rate, 4)), rel=1e-4)
    assert weights @ counts == pytest.approx(rate, rel=1e-3)
    assert weights @ (counts - rate) ** 2 == pytest.approx(rate, rel=3e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_mixture_of_equals_is_the_gaussian_drift(method):
    history = ttt.History(sigma=2, gamma=0.2)
    for day, (winner, loser) in enumerate(["ab", "bc", "ca", "ab", "ac", "cb", "ab", "ab"]):
        history.record_winner(winner, loser, day // 2)
    plain, mixed = history.fit(method), history.with_model(drift=Slumps(wide=0.04)).fit(method)
    assert mixed.log_evidence() == pytest.approx(plain.log_evidence(), abs=1e-5)
    for name in ("mu", "sigma"):
        assert mixed.to_frame()[name].tolist() == pytest.approx(plain.to_frame()[name], abs=1e-4)


@pytest.mark.parametrize("method", ["factorized", "filter"])
@pytest.mark.parametrize(
    "others", [(), pytest.param((FORM,), marks=pytest.mark.long)], ids=["walk", "with form"]
)
def test_volatilities_are_weighed_exactly_given_the_results(method, others):
    drift = ttt.VolatileDrift(0.3, 0.6)
    history, gammas = measured([0, 1.5, -0.4, 2, 0.3], sum(others, drift)), np.array(drift.gammas())
    prior = special.log_softmax(-(np.linspace(-4, 4, 21) ** 2) / 2)
    evidence, weights, *_ = enumerated(history, np.outer(gammas**2, np.ones(4)), prior, others)
    fit = history.fit(method)
    (row,) = fit.volatilities().itertuples()
    assert (row.competitor, row.events) == ("a", 5)
    assert row.gamma == pytest.approx(weights @ gammas, rel=1e-4)
    assert row.low < row.gamma < row.high
    if method == "factorized":
        assert fit.log_evidence() == pytest.approx(evidence, abs=1e-4)
    if not others:
        added = fit.skill_at("a", 6).sigma ** 2 - fit.current_skill("a").sigma ** 2
        assert added == pytest.approx(2 * weights @ gammas**2, rel=1e-4)


@pytest.mark.parametrize("drift", [Slumps(), ttt.VolatileDrift(0.3)], ids=repr)
def test_the_filter_sees_no_later_result_and_a_saved_fit_keeps_its_sites(drift, tmp_path):
    margins = [0.1, -0.2, 2.9, 3.1, -1.0]
    whole, early = (measured(margins[:count], drift).filter() for count in (5, 3))
    assert curve(whole)[:, :3] == pytest.approx(curve(early))
    assert whole.skill_at("a", 2.5).sigma >= early.current_skill("a").sigma
    forecasts = [inside(measured([*margins[:2], last], drift).filter()) for last in (0, 9)]
    for name in ("forecast_mean", "forecast_variance"):
        assert np.array_equal(*(fit.solution.state[name] for fit in forecasts))
    if isinstance(drift, ttt.VolatileDrift):
        whole.save(tmp_path / "fit.nc")
        assert ttt.load(tmp_path / "fit.nc").skill_at("a", 9) == whole.skill_at("a", 9)


@pytest.mark.parametrize(
    "drift",
    [
        Slumps(),
        ttt.ShockDrift(0.3, 2) + FORM,
        ttt.VolatileDrift(0.5, 0.4),
        ttt.StudentTDrift(1, 12) + Slumps(),
    ],
    ids=repr,
)
def test_simulated_steps_have_the_mixtures_second_and_fourth_moments(drift):
    history = ttt.History(sigma=1e-3, drift=drift)
    ranks = ttt.Outcome.ranking(range(4_000))
    history.add_events([ttt.Event(day, [[key] for key in range(4_000)], ranks) for day in (0, 1)])
    record = inside(history).record
    weights, variances = (
        np.array([np.ravel(value)[0] for value in values])
        for values in scales_of(drift, later_steps(record)[1], np)[:2]
    )
    _, move, noise = Problem(record).prior
    total = noise[1, 0, 0] + (0 if move is None else (move[1] @ noise[0] @ move[1].T)[0, 0])
    variances += total - weights @ variances
    steps = np.array([b[1] - a[1] for a, b in ttt.simulate(history, random_seed=0)[1].values()])
    for power, factor in ((2, 1), (4, 3)):
        expected = factor * weights @ variances ** (power // 2)
        assert np.mean(steps**power) == pytest.approx(expected, abs=4 * stats.sem(steps**power))


@pytest.mark.parametrize(
    ("drift", "call", "words"),
    [
        (Slumps(), lambda h: h.sample(method="importance"), "needs Gaussian steps"),
        (Slumps(), lambda h: h.converge().volatilities(), "with VolatileDrift"),
        (ttt.ConstantDrift(), lambda h: h.converge().shocks(), "lists no shocks"),
        (Slumps() + ttt.VolatileDrift(), ttt.History.converge, "Keep one of them"),
        (Slumps().with_arrays(chance=-1), ttt.History.converge, "negative"),
        (sum([ttt.ShockDrift()] * 2, ttt.ShockDrift()), ttt.History.converge, "more than 256"),
    ],
)
def test_refusals(drift, call, words):
    with pytest.raises(ttt.InvalidParameter, match=words):
        call(measured([0, 1], drift))


@pytest.mark.long
def test_volatilities_are_recovered_and_their_intervals_hold_the_truth():
    rng, players = np.random.default_rng(0), 200
    gammas = 0.3 * np.exp(0.6 * rng.standard_normal(players))
    history, scored = ttt.History(sigma=1.5, gamma=1), ttt.Outcome.scores([1, 0])
    for key, gamma in enumerate(gammas):
        history.register(key, drift_scale=gamma)
    days = [day for day in range(60) for _ in range(3)]
    games = [(day, pair) for day in days for pair in rng.permutation(players).reshape(-1, 2, 1)]
    history.add_events(ttt.Event(day, pair.tolist(), scored) for day, pair in games)
    unknown = ttt.History(sigma=1.5, drift=ttt.VolatileDrift(0.3, 0.6))
    played = ttt.simulate(history, random_seed=rng)[0].events()
    unknown.add_events(
        ttt.Event(e.time, [[member.key for member in team] for team in e.teams], e.outcome)
        for e in played
    )
    found = unknown.converge().volatilities().set_index("competitor").sort_index()
    assert np.corrcoef(np.log(gammas), np.log(found["gamma"]))[0, 1] > 0.8
    held = ((found["low"] <= gammas) & (gammas <= found["high"])).sum()
    assert stats.binomtest(held, players, 0.9).pvalue > 0.001


@pytest.mark.long
@pytest.mark.parametrize("method", ["filter", "smoother"])
def test_a_backtest_follows_jumps_under_a_mixture_and_is_plain_under_equal_components(method):
    margins = np.repeat([0, 6, -2, 5], 15) + 0.3 * np.random.default_rng(0).standard_normal(60)
    history, losses = measured(margins, Slumps(0.05, 40)), []
    for drift in (Slumps(0.05, 40), Slumps(wide=0.04), ttt.ConstantDrift(0.2)):
        test = ttt.backtest(history.with_model(drift=drift), [], train_share=0.1, method=method)
        losses.append(-test.log_score)
    assert losses[0] < losses[1] / 2
    assert losses[1] == pytest.approx(losses[2], rel=1e-3)
