"""EP's update of each event: form the cavities, match the moments, replace the sites.

A pass with a `Report` changes no site. It records what each event looks like from its cavities.
"""

from ttt_pp.engines.factorized.many_teams import update_contest
from ttt_pp.engines.factorized.messages import Messages, nth
from ttt_pp.engines.factorized.plan import Sides, Teams
from ttt_pp.engines.factorized.report import Report
from ttt_pp.engines.factorized.two_sides import update_sides
from ttt_pp.engines.factorized.vector_messages import States
from ttt_pp.likelihoods.tilting import Observed
from ttt_pp.model.arrays import Floats
from ttt_pp.model.compiled import allocation_free, unsigned


@allocation_free
def sweep(
    observed: Observed,
    sides: Sides | None,
    teams: Teams | None,
    chains: Messages,
    states: States | None,
    front: Floats,
    first: int,
    stop: int,
    forward: bool,
    tolerance: float,
    report: Report | None,
) -> None:
    """Visit events ``first:stop``. Within one of many teams, means settle to ``tolerance``."""
    if sides is not None:
        while first < stop:
            if forward:
                begin, end = first, min(first + sides.batch[unsigned(first), 1] + 1, stop)
            else:
                begin, end = max(stop - 1 - sides.batch[unsigned(stop - 1), 0], first), stop
            rest = chains, states, front, begin, end, forward, report
            if len(sides.usual) == len(sides.unrolled) or sides.is_usual[unsigned(begin)]:
                update_sides(observed, sides, sides.usual, *rest)
            else:
                update_sides(observed, sides, sides.unrolled, *rest)
            first, stop = (end, stop) if forward else (first, begin)
    if teams is not None:
        for count in range(stop - first):
            event = nth(first, stop, count, forward)
            update_contest(
                observed, teams, chains, states, front, event, forward, tolerance, report
            )
