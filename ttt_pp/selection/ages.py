"""The curve of age that a history supports, with its uncertainty."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ttt_pp.model.arrays import Floats
from ttt_pp.model.drift import Drift, parts_of
from ttt_pp.model.drifts import AgeDrift
from ttt_pp.model.errors import InvalidParameter, warn
from ttt_pp.model.internal import inside
from ttt_pp.model.parameters import drift_names
from ttt_pp.model.problem import later_steps
from ttt_pp.model.ranges import Range
from ttt_pp.model.record import Record
from ttt_pp.posterior import Posterior
from ttt_pp.selection.tuning import Tuning

if TYPE_CHECKING:
    import pandas as pd

_POINTS = 101
# By default the curve leaves out this share of the appearances at each end of the ages.
_RARE = 0.005


def age_curve(
    learned: Tuning | Posterior, ages: ArrayLike | None = None, *, probability: float = 0.95
) -> pd.DataFrame:
    """Return the mean skill at each age, less that at the peak, under an `AgeDrift`.

    Parameters
    ----------
    learned : Tuning or Posterior
        A result of `tune`, whose `Tuning.draws` give the band, or a sample with priors on the
        curve's parameters. Parameters that were not learned count as certain.
    ages : array, optional
        By default, the range of ages at which 99% of the appearances were made.
    probability : float
        The mass of the band at each age.

    Returns
    -------
    DataFrame
        Columns age; mu, the tuned curve or the posterior mean; and low and high, the band.
    """
    import pandas as pd

    if not isinstance(learned, Tuning | Posterior):
        raise InvalidParameter(
            f"learned is a {type(learned).__name__}, but must be a result of tune() or sample()."
        )
    tail = (1 - Range(0, 1, strict=True).check("probability", probability)) / 2
    record = (inside(learned.history) if isinstance(learned, Tuning) else inside(learned)).record
    model, best = record.model, _age_part(record.model.drift)
    usual = _usual_ages(record, best)
    at = usual if ages is None else _checked(ages)
    draws = learned.draws() if isinstance(learned, Tuning) else learned.parameters
    shared = {n: np.asarray(draws[n]) for n in drift_names(model) if n in draws}
    columns = {name: values.ravel() for name, values in shared.items() if values.ndim < 3}
    rows = pd.DataFrame(columns).to_dict("records") or [{}]
    parts = [_age_part(model.updated(**row).drift) for row in rows]
    early, late = np.quantile([part.peak for part in parts], [0.025, 0.975])
    if late - early > np.ptp(usual):
        warn(
            f"The peak may be anywhere from {early:.3g} to {late:.3g}, so the band means little. "
            "Where all age together, only newcomers show whether the others rise or fall. Hold "
            "peak fixed, or give it a prior."
        )
    curves = np.array([part.curve(at) for part in parts])
    mu = best.curve(at) if isinstance(learned, Tuning) else curves.mean(axis=0)
    low, high = np.quantile(curves, [tail, 1 - tail], axis=0)
    return pd.DataFrame({"age": at, "mu": mu, "low": low, "high": high})


def _age_part(drift: Drift) -> AgeDrift:
    found = [part for part in parts_of(drift) if isinstance(part, AgeDrift)]
    if len(found) != 1:
        raise InvalidParameter(f"The drift is {drift}, but an age curve needs one AgeDrift in it.")
    return found[0]


def _usual_ages(record: Record, part: AgeDrift) -> Floats:
    ages = np.concatenate(part.ages(later_steps(record)[1]))
    if np.isnan(ages).all():
        raise InvalidParameter(
            "Nobody who has played twice has the attribute 'born', so nothing is known of ages. "
            "Read ages or birth dates with the results."
        )
    youngest, oldest = np.nanquantile(ages, [_RARE, 1 - _RARE])
    return np.linspace(youngest, oldest, _POINTS)


def _checked(ages: ArrayLike) -> Floats:
    at = np.ravel(ages)
    if at.dtype.kind not in "iuf" or not np.isfinite(at).all():
        raise InvalidParameter(f"ages is {ages!r}, but must be numbers, such as range(18, 36).")
    return at.astype(float)
