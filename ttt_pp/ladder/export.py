"""A season in other forms: a `History`, rows for `ttt-pp rate`, and one JSON document."""

import math
from typing import TYPE_CHECKING, Any

from ttt_pp.ladder import entrants, matches, rounds, standings
from ttt_pp.ladder.records import Match, Seat, plain
from ttt_pp.ladder.store import Scope
from ttt_pp.model.errors import InvalidParameter

if TYPE_CHECKING:
    import pandas as pd

    from ttt_pp.history import History

DOCUMENT_FORMAT = 1


def _rated(scope: Scope, by: str) -> list[tuple[Match, list[str]]]:
    """List the rated matches in the order of counting, each with its seats' keys."""
    if by not in ("version", "model"):
        raise InvalidParameter(f"by is {by!r}: choose 'version' or 'model'.")
    rated = [match for match in matches.listing(scope, "counted") if not match.trial]
    rated.sort(key=lambda match: match.result_order or 0)
    return [(match, [_key(seat, by) for seat in match.seats]) for match in rated]


def _key(seat: Seat, by: str) -> str:
    return seat.model if by == "model" else f"{seat.model}@{seat.version}"


def to_history(scope: Scope, by: str) -> "History":
    """Build the history whose forward filter is the season's own update."""
    from ttt_pp.history import History
    from ttt_pp.model.drifts import PerAppearanceDrift
    from ttt_pp.model.events import Event, Outcome

    policy = scope.policy
    history = History(
        mu=policy.mu,
        # A history adds no drift before a first appearance, and the ladder does.
        sigma=math.hypot(policy.sigma, policy.gamma),
        beta=policy.beta,
        drift=PerAppearanceDrift(policy.gamma),
        p_draw=policy.p_draw,
    )
    history.add_events(
        Event(time, [[key] for key in keys], Outcome.ranking(s.rank or 0 for s in match.seats))
        for time, (match, keys) in enumerate(_rated(scope, by), start=1)
    )
    return history


def to_frame(scope: Scope, by: str) -> "pd.DataFrame":
    """Lay the same events out with one row a seat."""
    import pandas as pd

    rows = [
        (match.id, time, key, seat.rank)
        for time, (match, keys) in enumerate(_rated(scope, by), start=1)
        for key, seat in zip(keys, match.seats, strict=True)
    ]
    return pd.DataFrame(rows, columns=["event", "time", "competitor", "rank"])


def to_dict(scope: Scope) -> dict[str, Any]:
    """Gather everything but the members."""
    return plain(
        {
            "format": DOCUMENT_FORMAT,
            "status": rounds.status(scope),
            "policy": scope.policy.to_dict(),
            "entries": entrants.entries(scope),
            "standings": standings.table(scope),
            "podium": standings.podium(scope),
            "matches": matches.listing(scope),
        }
    )
