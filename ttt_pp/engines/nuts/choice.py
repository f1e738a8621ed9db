"""Which density serves a history and its priors, so that as little as possible is compiled."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ttt_pp.engines.nuts.heavy_steps import with_heavy_steps
from ttt_pp.engines.nuts.kernel_target import fixed_target
from ttt_pp.engines.nuts.options import Options
from ttt_pp.engines.nuts.skills import chains_of
from ttt_pp.engines.nuts.target import Target
from ttt_pp.model.drift import is_heavy
from ttt_pp.model.drifts import volatile_part
from ttt_pp.model.record import Record

if TYPE_CHECKING:
    from ttt_pp.model.problem import Problem

# Each sampled parameter of the likelihoods multiplies the cost of a gradient by four.
_MOST_OF_OUTCOMES = 2


def target_of(record: Record, options: Options) -> Target:
    """Return the posterior of a small history."""
    drift = record.model.drift
    gaussian = not is_heavy(drift)
    if options.is_plain and not volatile_part(drift):
        return fixed_target(record) if gaussian else with_heavy_steps(record, fixed_target(record))
    from ttt_pp.engines.nuts.build import completed, with_priors
    from ttt_pp.engines.nuts.model_target import model_target
    from ttt_pp.engines.nuts.scalar_priors import ScalarPriors
    from ttt_pp.engines.nuts.varying import takes_arrays, varying_target

    if options.model is not None:
        return model_target(record, options.model)
    model, sampled, numeric = with_priors(record, options.priors)
    if (
        gaussian
        and ScalarPriors.suit(model)
        and takes_arrays(drift)
        and _has_cheap_knots(numeric, options)
    ):
        shocks = np.arange(len(chains_of(sampled)[1].step))
        return varying_target(numeric.record, ScalarPriors(model), {"shock": shocks})
    return model_target(record, completed(model, sampled, numeric))


def _has_cheap_knots(problem: Problem, options: Options) -> bool:
    """A small history's posterior is wide, and so has many knots to prepare tables at."""
    from ttt_pp.engines.nuts.varying import of_outcomes

    count = len(of_outcomes(problem.record.model, options.priors))
    most = _MOST_OF_OUTCOMES * bool(problem.has_closed_form.all())
    return len(problem.table) > 0 and count <= most
