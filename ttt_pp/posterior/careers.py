"""What a fit says of steps that are not Gaussian: shocks, and each competitor's volatility."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ttt_pp.model.drifts import volatile_part
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.extensions import margins_of
from ttt_pp.posterior.fitted import Fitted
from ttt_pp.posterior.labels import key_array, time_index


def shocks(fit: Fitted) -> pd.DataFrame:
    """See `Posterior.shocks`."""
    state, skills, table = fit.solution.state, fit.problem.skills, fit.record.table
    if "step_shock" not in state:
        raise _absent(fit, "shocks", "StudentTDrift, ShockDrift or a mixture")
    later = np.flatnonzero(skills.competitor[1:] == skills.competitor[:-1]) + 1
    later = later[~margins_of(table)[skills.competitor[later]]]
    later = later[np.argsort(-state["step_shock"][later], kind="stable")]
    return pd.DataFrame(
        {
            "competitor": key_array(table.keys)[skills.competitor[later]],
            "start": time_index(table.clock, skills.time[later - 1]),
            "end": time_index(table.clock, skills.time[later]),
            "probability": state["step_shock"][later],
            "change": state["step_change"][later],
        }
    )


def volatilities(fit: Fitted) -> pd.DataFrame:
    """See `Posterior.volatilities`."""
    weights, part = fit.solution.state.get("volatility"), volatile_part(fit.record.model.drift)
    if weights is None or part is None:
        raise _absent(fit, "volatilities", "VolatileDrift")
    gammas, scale = np.array(part.gammas()), fit.problem.competitors.drift_scale
    # Each value stands for the interval around it, over which its weight is spread evenly.
    middles = weights.cumsum(axis=1) - weights / 2
    has_played = fit.problem.skills.event_count > 0
    chosen = np.flatnonzero((scale > 0) & has_played & ~margins_of(fit.record.table))
    found = np.reshape([np.interp([0.05, 0.95], middles[who], gammas) for who in chosen], (-1, 2))
    frame = pd.DataFrame(found * scale[chosen, None], columns=["low", "high"])
    frame.insert(0, "gamma", (weights @ gammas * scale)[chosen])
    frame.insert(0, "competitor", key_array(fit.record.table.keys)[chosen])
    frame["events"] = fit.problem.skills.event_count[chosen]
    return frame.sort_values("gamma", ascending=False, kind="stable", ignore_index=True)


def _absent(fit: Fitted, what: str, drifts: str) -> InvalidParameter:
    return InvalidParameter(
        f"This is a fit by {fit.engine.label} under {fit.record.model.drift}, which lists no "
        f"{what}. Use converge() or filter(), with {drifts}."
    )
