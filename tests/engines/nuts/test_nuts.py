"""NUTS with fixed parameters: exact answers, the gate, ArviZ, seeds and refusals."""

import functools
import sys
import threading

import numpy as np
import pytest
import xarray as xr
from scipy.stats import norm

import reference
import ttt_pp as ttt
from tests.arviz_support import for_arviz
from tests.support import history_of, moments
from ttt_pp.engines.compat import quiet_imports
from ttt_pp.engines.nuts import sampler as nuts
from ttt_pp.engines.nuts.limits import check_size
from ttt_pp.mcmc import MAX_NUTS_COMPARISONS, MAX_NUTS_SIZE
from ttt_pp.model.internal import inside

with quiet_imports():
    import arviz as az

CASES = reference.histories()
# Bonferroni's limit, in standard errors, for one false alarm in 1,000 runs of all stored cases.
LIMIT = norm.isf(0.001 / 2 / sum(2 * len(case["exact"]["skills"]) + 1 for case in CASES.values()))
QUICK = {"draws": 40, "tune": 40, "random_seed": 0}
WIN = ttt.Outcome.ranking([0, 1])


@functools.cache
def fit_of(name):
    return history_of(CASES[name]).sample(random_seed=0)


@pytest.fixture
def history():
    return history_of(CASES["chain"])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.long
def test_it_passes_its_gate_and_agrees_with_the_exact_answer(name):
    fit, exact = fit_of(name), CASES[name]["exact"]
    found = fit.diagnostics
    assert fit.convergence.converged and "warning" not in found
    assert found["chains"] == 4 and found["divergences"] == 0 and found["r_hat"] < 1.01
    assert min(found["ess_bulk"], found["ess_tail"]) >= 1_000

    true_mean, true_sigma = np.array([row[2:] for row in exact["skills"]]).T
    mean, sigma = moments(fit, exact["skills"])
    frame = fit.to_frame().set_index(["competitor", "time"])
    place = frame.index.get_indexer([tuple(row[:2]) for row in exact["skills"]])
    # The stored answer has Monte Carlo error of its own, and five decimals.
    noise, state = (exact["effective_draws"] or np.inf) ** -0.5, inside(fit).solution.state
    for error, own in ((mean - true_mean, "mean_error"), (sigma - true_sigma, "sigma_error")):
        assert (abs(error) < LIMIT * np.hypot(state[own][place], noise * true_sigma) + 1e-5).all()
    error = abs(fit.log_evidence() - exact["log_evidence"])
    assert error < min(0.1, LIMIT * np.hypot(fit.log_evidence_error(), noise) + 1e-5)


def test_leave_one_out_scores_are_differences_of_exact_evidences():
    case, fit = CASES["scores"], fit_of("scores")
    events, whole = case["events"], reference.exact_posterior(case).log_evidence
    exact = np.array([whole - _evidence_without(case, number) for number in range(len(events))])
    weights = np.exp(-fit.to_datatree()["log_likelihood"]["outcome"])
    # The delta method's standard error of a log mean, where the weights have a variance.
    error = (az.mcse(weights.to_dataset())["outcome"] / weights.mean(("chain", "draw"))).values
    sound = inside(fit).solution.state["loo_pareto_k"] < 0.5
    assert sound.sum() >= len(events) / 3
    assert (abs(fit.pointwise_loo() - exact) < LIMIT * error)[sound].all()


def _evidence_without(case, number):
    """An event of boundless noise says nothing, yet keeps its appearances in the chains."""
    events, noise = list(case["events"]), 1e7
    events[number] = events[number] | {"score_sigma": noise}
    flat = (len(events[number]["teams"]) - 1) * norm.logpdf(0, scale=noise)
    return reference.exact_posterior(case | {"events": events}).log_evidence - flat


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_the_tree_goes_into_arviz(tmp_path):
    fit = fit_of("scores_and_ranks")
    tree = fit.to_datatree()
    assert isinstance(tree, xr.DataTree)
    assert {"posterior", "sample_stats", "observed_data", "log_likelihood"} <= set(tree.children)
    data = for_arviz(tree)
    table = az.summary(data, var_names=["skill"], round_to="none")
    assert table["mean"].to_numpy() == pytest.approx(fit.to_frame()["mu"].to_numpy())
    assert table["ess_bulk"].min() == pytest.approx(fit.diagnostics["ess_bulk"])
    assert table["r_hat"].max() == pytest.approx(fit.diagnostics["r_hat"])
    assert az.loo(data, pointwise=True).pareto_k.shape == (
        len(CASES["scores_and_ranks"]["events"]),
    )
    tree.to_netcdf(tmp_path / "draws.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "draws.nc", engine="h5netcdf") as read:
        xr.testing.assert_equal(read["sample_stats"], tree["sample_stats"])


def test_a_seed_repeats_every_bit_on_any_number_of_cores(history):
    def outputs(**options):
        fit = history.sample(**QUICK | options)
        return [*inside(fit).solution.draws.ravel(), fit.log_evidence(), *fit.pointwise_loo()]

    first = outputs(cores=1)
    assert outputs(cores=2) == first
    assert outputs(random_seed=np.random.default_rng(0)) == first
    assert not set(outputs(random_seed=1)) & set(first)


def test_chains_leave_no_thread_state_behind(history):
    def foreign():
        return sys._current_exceptions().keys() - {one.ident for one in threading.enumerate()}

    before = foreign()
    history.sample(**QUICK, cores=2)
    assert foreign() <= before


def test_a_short_run_fails_the_gate_and_says_why(history):
    fit = history.sample(**QUICK, chains=2, evidence=False)
    assert inside(fit).solution.draws.shape[:2] == (2, 40)
    assert not fit.convergence.converged
    for phrase in ("2 chains are fewer than 4", "bulk ESS", "tail ESS"):
        assert phrase in fit.diagnostics["warning"]
    assert np.isnan(fit.log_evidence()) and np.isnan(fit.loo_log_score())


def test_reckless_steps_diverge_and_fail_the_gate():
    fit = history_of(CASES["ten_straight_wins"]).sample(**QUICK, target_accept=0.05, evidence=False)
    assert (
        fit.diagnostics["divergences"] == fit.to_datatree()["sample_stats"]["diverging"].sum() > 0
    )
    assert "diverged" in fit.diagnostics["warning"]


def test_it_draws_more_until_the_gate_is_passed(monkeypatch):
    monkeypatch.setattr(nuts, "_DRAWS", 100)
    fit = history_of(CASES["cycle"]).sample(random_seed=0, tune=100, evidence=False)
    assert fit.convergence.converged and fit.convergence.iterations > 100


@pytest.mark.parametrize("priors", [None, {}])
def test_an_empty_history_has_an_evidence_of_one(priors):
    fit = ttt.History().sample(priors=priors)
    assert fit.convergence.converged and fit.log_evidence() == 0 and fit.to_frame().empty


def test_no_priors_are_no_reason_to_compile_a_model(history, monkeypatch):
    monkeypatch.setattr(
        "ttt_pp.engines.nuts.model_target.model_target", lambda *_: pytest.fail("compiled")
    )
    assert history.sample(**QUICK, priors={}).parameters == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 5}, "draws is 5"),
        ({"tune": 2.5}, "tune is 2.5"),
        ({"chains": 0}, "chains is 0"),
        ({"cores": True}, "cores is True"),
        ({"target_accept": 1}, "target_accept is 1"),
        ({"random_seed": -1}, "random_seed is -1"),
        ({"progressbar": "yes"}, "progressbar is 'yes'"),
        ({"evidence": 0}, "evidence is 0"),
        ({"nuts_sampler": "pymc"}, "no option 'nuts_sampler'"),
        ({"priors": []}, r"priors is \[\]"),
        ({"priors": {"gamma": 1}, "model": "mine"}, "Both priors and model"),
    ],
)
def test_bad_options_are_refused_by_name(history, options, message):
    with pytest.raises(ttt.InvalidParameter, match=message):
        history.sample(**options)


def test_the_size_limit_counts_states_and_gaps():
    history = ttt.History()
    history.add_events([ttt.Event(t, ["a", "b"], WIN) for t in range(MAX_NUTS_SIZE // 2)])
    check_size(inside(history).record)
    with pytest.raises(ttt.InvalidParameter, match=f"{2 * MAX_NUTS_SIZE:,} unknowns.*slice"):
        history.with_model(drift=ttt.MaternDrift()).sample(model=object())
    history.add_events([ttt.Event(0, ["a", "b", "c"], ttt.Outcome.ranking([0, 1, 2]))])
    with pytest.raises(ttt.InvalidParameter, match=f"{MAX_NUTS_SIZE + 3:,} unknowns"):
        history.sample(model=object())


def test_too_many_comparisons_are_refused_under_heavy_tails():
    history = ttt.History(drift=ttt.StudentTDrift())
    history.add_events([ttt.Event(0, ["a", "b"], WIN)] * (MAX_NUTS_COMPARISONS - 1))
    history.add_events([ttt.Event(0, ["a", "b", "c"], ttt.Outcome.scores([3, 2, 1]))])
    with pytest.raises(ttt.InvalidParameter, match=f"{MAX_NUTS_COMPARISONS + 1:,} pairs of teams"):
        history.sample()


def test_ranks_without_noise_are_refused(history):
    exact = history.with_model(beta=0)
    for call in (exact.sample, exact.to_pymc):
        with pytest.raises(ttt.InvalidParameter, match="no performance noise"):
            call()
