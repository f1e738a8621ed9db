"""The evidence's gradient, and searches that use corrected EP."""

from dataclasses import dataclass

import numpy as np
import pytest

import ttt_pp as ttt
from tests.engines.test_corrected import league
from tests.gaussian.test_solver import with_own_effects
from ttt_pp import likelihoods
from ttt_pp.engines.corrected import iteration
from ttt_pp.model.errors import ReliabilityWarning
from ttt_pp.selection import evidence_gradient


@dataclass(frozen=True)
class Rusting(ttt.Drift):
    rate: float = ttt.parameter(0.2, lower=0)
    power: float = ttt.parameter(0.7)
    loss: float = ttt.parameter(0.1)

    def variance(self, steps, xp):
        return self.rate**2 * steps.elapsed**self.power

    def gain(self, steps, xp):
        return -self.loss * xp.log1p(steps.elapsed)


def goals(likelihood):
    rng = np.random.default_rng(0)
    history = ttt.History(sigma=1, score_scale=3, score_likelihood=likelihood)
    for game in range(60):
        first, second = rng.choice(8, 2, replace=False).tolist()
        history.event(game).team([first]).team([second]).scores(rng.poisson(1.5, 2)).commit()
    return history


CASES = {
    "a user's drift": lambda: with_own_effects(1, Rusting(), "chained"),
    "a state": lambda: with_own_effects(2, Rusting() + ttt.MaternDrift(1, 3), "chained"),
    "own effects": lambda: league(300, 12),
    "counts": lambda: goals(likelihoods.Poisson(1.3)),
}


def differences(history, names):
    slopes = {}
    for name in names:
        value = history.model.values()[name]
        step = 1e-4 * (abs(value) or 1)
        up, down = (
            history.with_model(**{name: value + side}).converge(method="joint", epsilon=1e-9)
            for side in (step, -step)
        )
        slopes[name] = (up.log_evidence() - down.log_evidence()) / (2 * step)
    return slopes


@pytest.mark.parametrize("case", CASES)
def test_gradients_are_the_slopes_of_joint_eps_evidence(case, monkeypatch):
    history = CASES[case]()
    history = history.with_model(effect_sigma=0.4)
    values = history.model.values()
    names = [name for name, value in values.items() if value or name == "mu"]
    expected = differences(history, names)
    assert evidence_gradient(history, names, method="joint") == pytest.approx(
        expected, rel=1e-4, abs=1e-5
    )
    found = []
    monkeypatch.setattr(iteration, "_MATTERS", 0.02)  # The formula is that of a fixed point.
    for seed in range(12):
        monkeypatch.setattr(iteration, "SCORING_SEED", seed)
        found.append(list(evidence_gradient(history, names, method="corrected").values()))
    errors = (np.array(found) - list(expected.values())) * [values[name] for name in names]
    # In log units: five standard errors, and 0.1 nats as the sites are not quite joint EP's.
    assert (np.abs(errors.mean(axis=0)) < 5 * errors.std(axis=0) / 11**0.5 + 0.1).all()


def test_a_parameter_at_its_limit_is_refused_by_name():
    with pytest.raises(ttt.InvalidParameter, match="gamma is 0, the limit"):
        evidence_gradient(league(20, 5, gamma=0), ["gamma"])


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr("ttt_pp.engines.joint.iteration._CHEAP", 0)


@pytest.mark.long
def test_a_large_history_is_tuned_by_corrected_ep_to_joint_eps_values(as_if_large):
    history, names = league(1_500, 30), ["sigma", "effect_sigma"]
    ours, joint = ttt.tune(history, names), ttt.tune(history, names, method="joint")
    assert (ours.method, ours.warnings) == ("corrected", ())
    for name in names:
        # A tenth of the interval is what the search and a parabola for the profile may cost.
        near = 0.1 * np.ptp(joint.intervals[name])
        assert ours.values[name] == pytest.approx(joint.values[name], abs=near)
        assert ours.intervals[name] == pytest.approx(joint.intervals[name], abs=near)
    biased = ttt.tune(history, names, method="factorized", level=None)
    assert biased.values["effect_sigma"] < joint.intervals["effect_sigma"][0] + 0.05
    assert "biased" in biased.warnings[-1]


def test_the_corrected_objective_is_smooth(as_if_large):
    tuning = ttt.tune(league(1_000, 200), ["gamma"], level=None)
    curve = tuning.curve("gamma", np.linspace(0.03, 0.033, 7))
    assert np.abs(np.diff(curve, 2)).max() < 0.005


@pytest.mark.long
def test_compare_shares_its_probes_between_models(as_if_large):
    history = league(1_000, 400, competitor_effect=None, effect_sigma=None)
    models = {"slow": history, "fast": history.with_model(gamma=0.04)}
    table = ttt.compare(models, []).table
    fits = {name: model.converge(method="corrected") for name, model in models.items()}
    assert 0 < table["evidence_diff_mcse"].max() < fits["slow"].log_evidence_error() / 4
    joint = ttt.compare(models, [], method="joint").table
    error = 4 * table["evidence_diff_mcse"].max() + 0.01
    assert table["evidence_diff"].to_dict() == pytest.approx(
        joint["evidence_diff"].to_dict(), abs=error
    )


def test_compare_warns_of_factorized_evidence():
    with pytest.warns(ReliabilityWarning, match="biased"):
        ttt.compare({"one": league(60, 6)}, [], method="factorized")


@pytest.mark.parametrize("method", ["joint", "corrected", "filter"])
def test_a_best_value_at_a_boundary_is_reported_without_intervals(method):
    history = ttt.History(gamma=0.1, sigma=1)
    for day in range(30):
        history.record_winner(*("ab" if day % 2 else "ba"), day)
    (warning,) = ttt.tune(history, ["gamma"], method=method, level=None).warnings
    assert warning.startswith("The best gamma is at its boundary, 0")
    assert ttt.tune(league(300, 12), ["sigma"], method=method, level=None).warnings == ()
