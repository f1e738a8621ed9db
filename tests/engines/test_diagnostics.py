"""The gate's statistics against ArviZ's, and bridge sampling against a known integral."""

import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

from ttt_pp.engines.compat import quiet_imports
from ttt_pp.engines.diagnostics import Gate, judge, monte_carlo_errors
from ttt_pp.engines.nuts.bridge import solve_bridge

with quiet_imports():
    import arviz as az


def chains(memory, shape=(4, 1_000, 1), seed=0):
    """Return standard normal chains with this autocorrelation at lag 1."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - memory**2)
    return signal.lfilter([1], [1, -memory], noise, axis=1)


@pytest.mark.parametrize(
    "draws",
    [chains(0), chains(0.9), chains(-0.5), np.exp(2 * chains(0.5)), chains(0.5).round(1)],
    ids=["independent", "sticky", "antithetic", "skewed", "repeated"],
)
def test_the_statistics_are_those_of_arviz(draws):
    data = xr.Dataset({"x": (("chain", "draw"), draws[..., 0])})
    gate, errors = judge(draws, 0), monte_carlo_errors(draws)
    expected = [
        az.rhat(data),
        az.ess(data, method="bulk"),
        az.ess(data, method="tail", prob=(0.05, 0.95)),
        az.mcse(data, method="mean"),
        # The delta method. ArviZ 0.23's own method="sd" fails under recent versions of NumPy.
        az.mcse((data - draws.mean()) ** 2, method="mean") / (2 * draws.std(ddof=1)),
    ]
    found = [gate.r_hat, gate.ess_bulk, gate.ess_tail, errors[0][0], errors[1][0]]
    assert found == pytest.approx([float(value["x"]) for value in expected], rel=1e-9)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"chains": 3}, "3 chains"),
        ({"r_hat": 1.01}, "R-hat is 1.010"),
        ({"r_hat": np.nan}, "R-hat is nan"),
        ({"ess_bulk": 999}, "bulk ESS is 999"),
        ({"ess_tail": 999}, "tail ESS is 999"),
        ({"divergences": 1}, "1 of the draws diverged"),
    ],
)
def test_each_rule_of_the_gate_fails_alone(change, phrase):
    barely = Gate(chains=4, r_hat=1.0099, ess_bulk=1_000, ess_tail=1_000, divergences=0)
    assert barely.faults() == []
    (fault,) = barely._replace(**change).faults()
    assert phrase in fault


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x + 1, lambda x: 3 * x, np.zeros_like, lambda x: np.append(x[1:], np.nan)],
    ids=["shifted", "wider", "stuck", "nan"],
)
def test_one_bad_chain_of_one_variable_fails_the_gate(spoil):
    draws = chains(0, (4, 1_000, 70))
    draws[..., 0] = 5.0
    assert judge(draws, 0).faults() == []
    draws[2, :, -1] = spoil(draws[2, :, -1])
    assert any("R-hat" in fault for fault in judge(draws, 0).faults())


def test_the_bridge_is_unbiased_and_its_error_is_honest():
    runs, proposal, rng = 200, stats.norm(0.5, 1.5), np.random.default_rng(1)

    def log_ratio(x):
        return stats.norm.logpdf(x) - 7.0 - proposal.logpdf(x)

    draws = log_ratio(chains(0.7, (4, 500, runs)))
    proposed = log_ratio(proposal.rvs((runs, 2_000), random_state=rng))
    value, error = np.array([solve_bridge(draws[..., n], proposed[n]) for n in range(runs)]).T
    # Four standard errors of the mean and of the sd of so many standard normals.
    assert abs(np.mean((value + 7) / error)) < 4 / np.sqrt(runs)
    assert abs(np.std((value + 7) / error) - 1) < 4 / np.sqrt(2 * runs)
