"""A fit as the tree of draws that ArviZ reads."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import eye_array
from scipy.special import logsumexp

from ttt_pp.engines.beliefs.base import Beliefs
from ttt_pp.engines.beliefs.gaussian import GaussianBeliefs
from ttt_pp.engines.compat import elpd_data
from ttt_pp.engines.nuts.skills import chains_of
from ttt_pp.gaussian.mixture import resample
from ttt_pp.likelihoods import pointwise as likelihood
from ttt_pp.model.arrays import Floats, Indices, take_runs
from ttt_pp.model.drifts import VOLATILITIES
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.problem import Problem
from ttt_pp.model.solution import Solution
from ttt_pp.model.version import VERSION

MAX_TREE_VALUES = 25 * 10**7
"""The most draws times skills, or draws times events, that a tree may be asked to hold."""

_CHAINS = 4
_SAMPLE = ("chain", "draw")


def datatree_of(
    beliefs: Beliefs,
    draws: int,
    competitors: Indices | None,
    log_likelihood: bool | None,
    rng: np.random.Generator,
) -> xr.DataTree:
    """Return NUTS's own draws, or ``draws`` new ones in each of four chains."""
    problem, solution = beliefs.problem, beliefs.solution
    chosen = np.arange(len(solution.mean), dtype=np.int32)
    if competitors is None:
        chosen = chosen[solution.drawn_skills]
    else:
        chosen = take_runs(problem.skills.chain_start, competitors)[0]
    groups: dict[str, xr.Dataset] = {}
    if solution.draws is not None and solution.log_weights is None:
        values = solution.draws_of(chosen)
        if solution.trace is not None:
            children = solution.trace.children.items()
            groups = {name: node.to_dataset().copy(deep=True) for name, node in children}
        if log_likelihood is False:
            groups.pop("log_likelihood", None)
    else:
        count = _CHAINS * draws
        if log_likelihood is None:
            # Leaving one event out means nothing for a filter's skills.
            whole = competitors is None and not beliefs.causal
            log_likelihood = whole and likelihood.is_quick(problem, count)
        _check_size(
            count, max(len(solution.mean), len(problem.table)) if log_likelihood else len(chosen)
        )
        drawn = _draw(beliefs, count, None if log_likelihood else chosen, rng)
        if log_likelihood:
            groups["log_likelihood"] = _pointwise(likelihood.log_likelihood(problem, drawn), draws)
            drawn = drawn[:, chosen]
        values = drawn.reshape(_CHAINS, draws, len(chosen))
    attributes = _attributes(beliefs)
    labels = groups["constant_data"] = _labels(beliefs, chosen)
    posterior = _posterior(solution, values, labels, groups.pop("posterior", xr.Dataset()))
    if competitors is None and len(chosen) == len(solution.mean):
        # A fit that was loaded without its custom drift has no PyMC model to serve.
        with suppress(InvalidParameter):
            posterior = posterior.merge(
                _standardised(problem, values, rng), compat="override", join="left"
            )
    tree = xr.DataTree.from_dict({"posterior": posterior.assign_attrs(attributes), **groups})
    tree.attrs = attributes
    return tree


def elpd_of(solution: Solution) -> Any:
    """Return the leave-one-out scores for ArviZ, with all that is known against them."""
    doubts = [str(solution.diagnostics.get(name, "")) for name in ("warning", "loo_warning")]
    if not (solution.convergence.converged or doubts[0]):
        doubts[0] = "The fit did not converge, so its leave-one-out scores may be off."
    if doubt := " ".join(filter(None, doubts)):
        warn(doubt)
    more: dict[str, Any] = {}
    if solution.trace is not None and "log_likelihood" in solution.trace.children:
        terms = solution.trace["log_likelihood"]["outcome"].to_numpy()
        more["draws"] = count = terms.shape[0] * terms.shape[1]
        more["pareto_k"] = solution.state["loo_pareto_k"].copy()
        within = logsumexp(terms, axis=(0, 1), b=1 / count)
        more["effective_parameters"] = float((within - solution.loo).sum())
    return elpd_data(solution.loo.copy(), unreliable=bool(doubt), **more)


def _check_size(count: int, size: int) -> None:
    if count * size > MAX_TREE_VALUES:
        raise InvalidParameter(
            f"{count:,} draws of {size:,} values each are more than {MAX_TREE_VALUES:,}. Ask for "
            "fewer draws=, or for some competitors= without the log_likelihood."
        )


def _draw(beliefs: Beliefs, count: int, chosen: Indices | None, rng: np.random.Generator) -> Floats:
    """Return equally weighted draws of the chosen skills, shape ``(count, chosen)``."""
    solution = beliefs.solution
    columns: Any = slice(None) if chosen is None else chosen
    mean = solution.mean[columns]
    if solution.draws is not None:
        rows = rng.permutation(resample(beliefs.weight, count, rng.random()))
        return solution.draws.reshape(len(beliefs.weight), len(solution.mean))[:, columns][rows]
    if beliefs.causal or not len(mean):
        # A filter's skills are each given other results, so they have no joint distribution.
        return mean + np.sqrt(solution.variance[columns]) * rng.standard_normal((count, len(mean)))
    assert isinstance(beliefs, GaussianBeliefs)
    contrasts = None if chosen is None else eye_array(len(solution.mean), format="csr")[chosen]
    return beliefs.gaussian().draws(count, rng, contrasts)


def _pointwise(values: Floats, draws: int) -> xr.Dataset:
    values = values.reshape(_CHAINS, draws, values.shape[1])
    dims = (*_SAMPLE, "event")
    coords = dict(zip(dims, map(np.arange, values.shape), strict=True))
    return xr.Dataset({"outcome": (dims, values)}, coords)


def _labels(beliefs: Beliefs, chosen: Indices) -> xr.Dataset:
    table, skills = beliefs.problem.table, beliefs.problem.skills
    names = np.array([str(key) for key in table.keys], object)
    labels = {
        "competitor": ("appearance", names[skills.competitor[chosen]]),
        "time": ("appearance", table.clock.to_numpy(skills.time[chosen])),
    }
    return xr.Dataset(labels, {"appearance": chosen.astype(np.int64)})


def _posterior(
    solution: Solution, values: Floats, labels: xr.Dataset, others: xr.Dataset
) -> xr.Dataset:
    """Return the skills beside any other variables, of which the trace's own version counts."""
    coords = {
        "chain": np.arange(values.shape[0]),
        "draw": np.arange(values.shape[1]),
        "appearance": labels["appearance"],
    }
    variables: dict[str, Any] = {"skill": ((*_SAMPLE, "appearance"), values)}
    variables |= {name: (_SAMPLE, v.copy()) for name, v in solution.parameters.items()}
    if "appearance" in others.dims:
        others = others.isel(appearance=labels["appearance"].to_numpy())
    posterior = others.merge(xr.Dataset(variables, coords), compat="override", join="right")
    # ArviZ 1 cannot summarise several variables if only some of them have such labels.
    return posterior.assign_coords(labels.data_vars) if len(posterior) == 1 else posterior


def _standardised(problem: Problem, values: Floats, rng: np.random.Generator) -> xr.Dataset:
    """Return first skills and changes of skill in their prior sds, as ``level`` and ``step``.

    PyMC predicts from a tree's skills only if it finds the names and coordinates of the free
    variables behind them, and otherwise from the prior. They are laid out by appearance, because
    ArviZ 1 fails on a group in which only some variables have the appearances' labels.
    """
    mean, move, noise = problem.prior
    first = problem.skills.chain_start[problem.skills.competitor]
    follows, sigma = first != np.arange(len(first)), np.sqrt(noise[:, 0, 0])
    deviation = values - mean
    level = (deviation / np.where(follows, 1.0, sigma))[..., first]
    deviation -= np.roll(deviation, 1, axis=-1) * (follows if move is None else move[:, 0, 0])
    step = np.divide(deviation, sigma, out=level.copy(), where=sigma > 0)
    dims, keys = (*_SAMPLE, "appearance"), problem.table.keys
    coords = {
        "entrant": [str(keys[number]) for number in problem.skills.competitor[~follows]],
        "shock": np.arange(len(chains_of(problem.record)[1].step)),
    }
    variables = {"level": (dims, level), "step": (dims, step)}
    if problem.step_sites is not None and (weights := problem.step_sites.volatility) is not None:
        drawn = [rng.choice(VOLATILITIES, values.shape[:2], p=own) for own in weights]
        variables["volatility"] = dims, np.stack(drawn, axis=-1)[..., problem.skills.competitor]
    return xr.Dataset(variables, coords)


def _attributes(beliefs: Beliefs) -> dict[str, Any]:
    """Return what the draws are, in types that netCDF can store."""
    solution = beliefs.solution
    attributes = {
        "inference_library": "ttt_pp",
        "inference_library_version": VERSION,
        "method": solution.method,
        "approximate": int(solution.draws is None),
        "resampled": int(solution.log_weights is not None),
    }
    found = solution.diagnostics.items()
    return {k: int(v) if isinstance(v, bool | np.bool_) else v for k, v in found} | attributes
