"""Running totals along competitors' chains of skills."""

import numpy as np

from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.compiled import compiled


@compiled
def running_totals(increments: Floats, chain_start: Indices) -> Floats:
    """Return the cumulative sum within each chain, so that no chain rounds another's."""
    totals = np.empty(len(increments))
    for chain in range(len(chain_start) - 1):
        total = 0.0
        for skill in range(chain_start[chain], chain_start[chain + 1]):
            total += increments[skill]
            totals[skill] = total
    return totals
