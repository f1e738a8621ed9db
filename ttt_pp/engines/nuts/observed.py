"""The observed variables of the PyMC model: the likelihood to fit, the generative rule to draw."""

from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from ttt_pp.engines.nuts.events import FORMS, forms_of, observations
from ttt_pp.likelihoods.fields.density import gap_log_density, gaps_of
from ttt_pp.likelihoods.fields.draws import draw_results
from ttt_pp.likelihoods.probit import pair_log_density
from ttt_pp.model.arrays import Floats
from ttt_pp.model.problem import Problem
from ttt_pp.model.record import Record
from ttt_pp.model.table import EventTable


def observe(model: pm.Model, record: Record, skill: Any) -> None:
    """Add a variable to the open model for each form of event that the record has."""
    for name, events in forms_of(record.table).items():
        values, event = observations(record.table, name, events)
        dim, part = FORMS[name], Problem(record.select(events))
        model.add_coord(dim, event if dim.endswith("event") else np.arange(len(event)))
        played = record.table.layout.skills.of_member[record.table.members_of(events)]
        means, scale = (
            part.by_team(skill[played] * np.array(part.table.weight)),
            record.model.score_scale,
        )
        if name in ("outcome", "score_margin"):
            _observe_pairs(name, part, means, scale, values)
        else:
            _observe_orders(model, name, part, means, scale, values)


def _observe_pairs(name: str, part: Problem, means: Any, scale: Any, values: Any) -> None:
    lead = means[::2] - means[1::2]
    spread = (part.pair_noise + part.score_variance) ** 0.5
    if name == "score_margin":
        pm.Normal(name, lead * scale, spread * scale, observed=values, dims=FORMS[name])
        return
    pm.CustomDist(
        name,
        lead / spread,
        part.draw_margins(part.gaps.better, part.gaps.worse) / spread,
        logp=pair_log_density,
        random=_draw_pairs,
        dtype="int64",
        observed=values,
        dims=FORMS[name],
    )


def _draw_pairs(lead: Floats, margin: Floats, rng: Any = None, size: Any = None) -> Any:
    gap = rng.normal(lead, size=size)
    return (np.sign(gap) * (np.abs(gap) >= margin)).astype(np.int64)


def _observe_orders(
    model: pm.Model, name: str, part: Problem, means: Any, scale: Any, values: Any
) -> None:
    """Observe events of three or more teams. Every parameter has one entry for each team."""
    table, zeros = part.table, np.zeros(len(values))
    free: Any = zeros
    if name == "ranks":
        worse = table.layout.gaps.worse
        model.add_coord("ranked_gap", np.arange(len(worse)))
        free = pt.zeros(len(values))[worse].set(pm.Normal("gap", dims="ranked_gap"))
    pm.CustomDist(
        name,
        means,
        *part.team_variances,
        scale + zeros,
        free,
        logp=partial(_orders_log_density, table),
        random=partial(_draw_orders, table),
        dtype=values.dtype.name,
        observed=values,
        dims=FORMS[name],
    )


def _orders_log_density(table: EventTable, value: Any, *parameters: Any) -> Any:
    """Give each team the density of the gap above it, and each event's best team 0."""
    means, noise, margin_share, score_variance, scale, free = parameters
    _, better, worse, _ = table.layout.gaps
    gaps = gaps_of(table, value, noise, margin_share, score_variance, scale[0])
    density = gap_log_density(gaps, means[better] - means[worse], free[worse])
    recorded = np.sign(table.result[better] - table.result[worse])
    return check_parameters(
        pt.zeros(len(table.result))[worse].set(density),
        pt.eq(pt.sign(value[better] - value[worse]), recorded),
        msg="the teams finish in the order that the model was built for",
    )


def _draw_orders(table: EventTable, *parameters: Floats, rng: Any = None, size: Any = None) -> Any:
    shape = np.broadcast_shapes(() if size is None else tuple(size), *map(np.shape, parameters))
    rows = [np.broadcast_to(values, shape).reshape(-1, shape[-1]) for values in parameters[:-1]]
    results = np.array([draw_results(table, rng, *row) for row in zip(*rows, strict=True)])
    return results.reshape(shape).astype(float if table.scored[0] else np.int64)
