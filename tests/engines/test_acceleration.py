import numpy as np
import pytest

import ttt_pp as ttt
from tests.engines import hard_histories
from tests.support import history_of, random_case
from ttt_pp.engines.factorized import mixing, newton
from ttt_pp.engines.factorized.coarse_correction import CoarseCorrection
from ttt_pp.engines.factorized.marginals import import_sites, measure, skill_moments
from ttt_pp.engines.factorized.passes import Passes
from ttt_pp.engines.factorized.plan import SweepPlan
from ttt_pp.model.internal import inside
from ttt_pp.model.problem import Problem


def passes_at(fit):
    plan = SweepPlan.of(Problem(inside(fit).record))
    passes = Passes(plan)
    import_sites(plan, inside(fit).solution.state, slice(None), passes.chains.sites)
    return passes


def means_after_plain_sweeps(fit):
    passes = passes_at(fit)
    passes.carry(inward=True)
    for inward in (False, True) * 5:
        passes.sweep(inward=inward, tolerance=1e-12)
    marginals = np.zeros_like(passes.chains.sites)
    measure(passes, marginals)
    return skill_moments(passes.plan, marginals)[0]


@pytest.mark.parametrize("sigma", [None, 100])
@pytest.mark.parametrize("make", hard_histories.ALL)
@pytest.mark.long
def test_hard_histories_end_within_epsilon_of_the_plain_fixed_point(make, sigma):
    history = make(np.random.default_rng(0))
    history = history.with_model(sigma=sigma or history.model.sigma)
    fit, tight = history.converge(max_iter=100), history.converge(epsilon=1e-9)
    assert np.isfinite(fit.log_evidence())
    assert inside(fit).solution.mean == pytest.approx(inside(tight).solution.mean, abs=1e-6)
    assert means_after_plain_sweeps(tight) == pytest.approx(inside(tight).solution.mean, abs=1e-8)


@pytest.mark.parametrize("poison", [np.nan, 1e3])
@pytest.mark.parametrize("newton_too", [False, True])
def test_broken_acceleration_falls_back_to_the_same_answer(poison, newton_too, monkeypatch):
    history, rng = history_of(random_case(3)), np.random.default_rng(0)
    expected = inside(history.converge()).solution.mean

    def spoil(passes, *_):
        passes.chains.sites[:, 1] += poison * rng.standard_normal(len(passes.chains.sites))

    monkeypatch.setattr(mixing.AndersonMixer, "step", lambda mixer, *_: spoil(mixer._passes))
    if newton_too:
        monkeypatch.setattr(newton, "step_means", spoil)
    assert inside(history.converge()).solution.mean == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    "drift", [ttt.ConstantDrift(0.2), ttt.ConstantDrift(0.1) + ttt.MeanRevertingDrift(0.3, 2)]
)
def test_the_stiffness_equals_its_definition(drift):
    fit = history_of(random_case(0, events=120), drift=drift).converge()
    passes = passes_at(fit)
    levels, precision = CoarseCorrection(passes), passes.chains.sites[:, 0].copy()
    levels.measure_stiffness()
    marginals = np.zeros_like(passes.chains.sites)

    def force_of(shifts):
        knot, fraction = np.divmod(levels.places.place[0], 1 << levels.places.bits)
        shift = shifts[knot] + (shifts[knot + 1] - shifts[knot]) * fraction * levels.places.unit
        passes.chains.sites[:, 1] = precision * shift * levels.places.share[0]
        passes.carry(inward=True)
        return measure(passes, marginals, levels.force)[1][0]

    shifts = np.random.default_rng(0).normal(size=levels.size)
    force = force_of(shifts)
    # Traces of a knot below 1e-4 are dropped.
    assert -force_of(levels.shifts(force)) == pytest.approx(force, abs=1e-3 * np.abs(force).max())
