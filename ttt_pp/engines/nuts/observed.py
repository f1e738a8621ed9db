"""The observed variables of the PyMC model: the likelihood to fit, the generative rule to draw."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from ttt_pp.engines.nuts.events import FORMS, forms_of, observations
from ttt_pp.likelihoods.events import PairEvents
from ttt_pp.likelihoods.fields.density import gap_log_density, gaps_of
from ttt_pp.likelihoods.fields.draws import draw_results
from ttt_pp.likelihoods.fields.latents import free_gaps, split_by_density
from ttt_pp.likelihoods.fields.order_density import cut_log_density
from ttt_pp.likelihoods.given_skills import log_likelihood
from ttt_pp.model.arrays import Flags, Floats, take_runs
from ttt_pp.model.likelihood import Likelihood
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable


def observe(model: pm.Model, record: Record, skill: Any) -> None:
    """Add a variable to the open model for each form of event that the record has."""
    for name, events in forms_of(record).items():
        values, event = observations(record.table, name, events)
        dim, part = FORMS[name], Problem(record.select(events))
        model.add_coord(dim, event if dim.endswith("event") else np.arange(len(event)))
        played = record.table.layout.skills.of_member[record.table.members_of(events)]
        means = part.by_team(skill[played] * np.array(part.table.weight))
        if part.table.is_field[0]:
            _observe_orders(model, name, part, means, record.model.score_scale, values)
        else:
            _observe_pairs(name, part, means[::2] - means[1::2], values)


def _observe_pairs(name: str, part: Problem, lead: Any, values: Any) -> None:
    """Observe events of two teams. Every parameter is repeated for each value of its event."""
    events, count = PairEvents.of(part, slice(None)), len(part.table)
    if name == "score_margin":
        spread = (events.sigma**2 + part.score_variance) ** 0.5
        pm.Normal(
            name, lead * events.scale, spread * events.scale, observed=values, dims=FORMS[name]
        )
        return
    own = events.likelihood.parameters()
    given = (lead, events.sigma, events.margin, events.scale, events.score_sigma, *own.values())
    width, blank = len(values) // count, events.likelihood.with_arrays(**dict.fromkeys(own))
    each = np.repeat(np.arange(count), width)
    pm.CustomDist(
        name,
        *((pt.zeros(count) + value)[each] for value in given),
        logp=partial(_pairs_log_density, blank, np.array(part.table.importance), width),
        random=partial(_draw_pairs, blank, values, width),
        dtype=values.dtype.name,
        observed=values,
        dims=FORMS[name],
    )


def _unpack(likelihood: Likelihood, width: int, value: Any, given: Any) -> tuple[PairEvents, Any]:
    """Return the events and the leads that `_observe_pairs` packed."""
    lead, sigma, margin, scale, score_sigma, *own = (values[..., ::width] for values in given)
    likelihood = likelihood.with_arrays(**dict(zip(likelihood.ranges(), own, strict=True)))
    if width == 1:
        return PairEvents(likelihood, sigma, margin, value), lead
    scores, sign = (value[::width], value[1::width]), value[2::width] if width == 3 else None
    return PairEvents(likelihood, sigma, margin, sign, *scores, scale, score_sigma), lead


def _pairs_log_density(
    likelihood: Likelihood, power: Floats, width: int, value: Any, *given: Any
) -> Any:
    """Give each event's first value its whole density."""
    # Without static shapes, PyTensor's rewrites of 0 / x do not end.
    value, *shaped = (pt.specify_shape(v, (len(power) * width,)) for v in (value, *given))
    density = power * log_likelihood(*_unpack(likelihood, width, value, shaped))
    return density if width == 1 else pt.zeros(len(power) * width)[::width].set(density)


def _draw_pairs(
    likelihood: Likelihood,
    recorded: Any,
    width: int,
    *given: Floats,
    rng: Any = None,
    size: Any = None,
) -> Any:
    shape = np.broadcast_shapes(() if size is None else tuple(size), *map(np.shape, given))
    events, lead = _unpack(likelihood, width, recorded, [np.broadcast_to(v, shape) for v in given])
    first, second, sign = events.draw(lead, rng)
    drawn = [sign] if width == 1 else [first, second, sign][:width]
    return np.stack(drawn, axis=-1).reshape(shape).astype(recorded.dtype)


def _observe_orders(
    model: pm.Model, name: str, part: Problem, means: Any, scale: Any, values: Any
) -> None:
    """Observe events of three or more teams. Every parameter has one entry for each team."""
    table, zeros = part.table, np.zeros(len(values))
    free: Any = zeros
    if len(worse := table.layout.gaps.worse[free_gaps(part)]):
        model.add_coord("ranked_gap", np.arange(len(worse)))
        free = pt.zeros(len(values))[worse].set(pm.Normal("gap", dims="ranked_gap"))
    pm.CustomDist(
        name,
        means,
        *part.team_variances,
        scale + zeros,
        free,
        logp=partial(_orders_log_density, table, *split_by_density(part)),
        random=partial(_draw_orders, table, part.record.is_exact_field),
        dtype=values.dtype.name,
        observed=values,
        dims=FORMS[name],
    )


def _orders_log_density(
    table: EventTable, of_gaps: Flags, of_cuts: Flags, value: Any, *parameters: Any
) -> Any:
    """Give each team the density of the gap above it, and a partial order's first team all."""
    # Without static shapes, PyTensor's rewrites of 0 / x do not end.
    shaped = (pt.specify_shape(values, table.result.shape) for values in (value, *parameters))
    value, means, noise, margin_share, score_variance, scale, free = shaped
    density = pt.zeros(len(table.result))
    if of_gaps.any():
        part, teams = table.select(of_gaps), take_runs(table.event_start, of_gaps)[0]
        variances = noise[teams], margin_share[teams], score_variance[teams]
        gaps = gaps_of(part, value[teams], *variances, scale[0])
        better, worse = teams[part.layout.gaps.better], teams[part.layout.gaps.worse]
        terms = gap_log_density(gaps, means[better] - means[worse], free[worse])
        density = density[worse].set(terms)
    if of_cuts.any():
        part, teams = table.select(of_cuts), take_runs(table.event_start, of_cuts)[0]
        beaten = teams[part.layout.gaps.worse[~part.layout.gaps.tied]]
        terms = cut_log_density(part, means[teams], noise[teams], free[beaten])
        density = density[table.event_start[:-1][of_cuts]].set(terms)
    _, better, worse, _ = table.layout.gaps
    recorded = np.sign(table.result[better] - table.result[worse])
    return check_parameters(
        density,
        pt.eq(pt.sign(value[better] - value[worse]), recorded),
        msg="the teams finish in the order that the model was built for",
    )


def _draw_orders(
    table: EventTable, exact: Flags, *parameters: Floats, rng: Any = None, size: Any = None
) -> Any:
    shape = np.broadcast_shapes(() if size is None else tuple(size), *map(np.shape, parameters))
    rows = [np.broadcast_to(values, shape).reshape(-1, shape[-1]) for values in parameters[:-1]]
    results = np.array([draw_results(table, exact, rng, *row) for row in zip(*rows, strict=True)])
    return results.reshape(shape).astype(float if table.scored[0] else np.int64)
