"""Ratings in Elo's points, of which a lead of 400 is odds of 10 to 1."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ttt_pp.likelihoods import Logistic
from ttt_pp.model.arguments import check_type
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.parameters import Model
from ttt_pp.model.ranges import FINITE
from ttt_pp.posterior.fit import Posterior

if TYPE_CHECKING:
    import pandas as pd

CENTRE = 1500.0
_LEVELS = ("rating", "mu", "mu_before", "mu_after")
_SPREADS = ("sigma", "sigma_before", "sigma_after")


def elo_points(model: Model) -> float:
    """Return the points in a unit of skill, at which a small lead has the same odds in both."""
    if model.beta == 0:
        raise InvalidParameter(
            "The Elo scale is set by beta, which is 0. Give it a positive value."
        )
    # The slope of the log odds at even odds, in sds of the noise of two performances.
    logistic = isinstance(model.rank_likelihood, Logistic)
    slope = math.pi / math.sqrt(3) if logistic else math.sqrt(8 / math.pi)
    return 400 / math.log(10) * slope / (math.sqrt(2) * model.beta)


def on_elo_scale(frame: pd.DataFrame, fit: Posterior, *, centre: float = CENTRE) -> pd.DataFrame:
    """Return a fit's leaderboard, its curves or its `event_ratings`, in Elo's points.

    A rating is ``centre + k · (mu − the prior mean)``, and sigmas and effects are multiplied by
    ``k``. That is ``196.0 / beta``, at which a lead of 100 points wins 64% on both scales. Under
    ``Logistic()`` it is ``222.8 / beta``, and the two agree at every lead.

    Parameters
    ----------
    frame : DataFrame
        From `Posterior.leaderboard`, `Posterior.to_frame` or `event_ratings`. It is not changed.
    fit : Posterior
        Gives the prior mean, ``beta`` and the likelihood, and says which keys are effects.
    centre : float
        The rating of the prior mean.
    """
    import pandas as pd

    check_type("frame", frame, pd.DataFrame, "Give a table such as fit.leaderboard().")
    check_type("fit", fit, Posterior, "Give the fit that the ratings are of.")
    record, points = inside(fit).record, elo_points(fit.model)
    shift = FINITE.check("centre", centre) - points * fit.model.mu
    if "competitor" in frame:
        effects = [k for k, on in zip(record.table.keys, record.settings.effect, strict=True) if on]
        shift = shift * ~frame["competitor"].isin(effects)
    levels = {name: points * frame[name] + shift for name in _LEVELS if name in frame}
    return frame.assign(**levels, **{n: points * frame[n] for n in _SPREADS if n in frame})
