"""How much each active version has played or is about to, and the arithmetic of an exact quota."""

from collections.abc import Collection
from dataclasses import dataclass

from ttt_pp.ladder.errors import Refused
from ttt_pp.ladder.matches import IS_OPEN
from ttt_pp.ladder.store import Scope
from ttt_pp.model.words import counted


@dataclass(eq=False)
class Player:
    """An active version as the scheduler sees it."""

    version: int
    baseline: bool
    mu: float
    sigma: float
    season_matches: int
    open: int  # rated matches not yet counted, of any round
    booked: int  # rated matches of this round, counted or open

    def book(self) -> None:
        """Count one more open match of this round."""
        self.open += 1
        self.booked += 1


def players(scope: Scope) -> list[Player]:
    """Read the active versions, by id."""
    waiting = scope.run(
        f"""SELECT version, count(*), sum(round = (SELECT round FROM seasons WHERE id = :season))
            FROM matches CROSS JOIN seats ON match = matches.id
            WHERE season = :season AND {IS_OPEN} AND NOT trial GROUP BY version"""
    )
    counts = {version: (total, this_round) for version, total, this_round in waiting}
    active = scope.run(
        """SELECT version, baseline, mu, sigma, season_matches, round_matches
           FROM entries JOIN versions ON versions.id = version JOIN models ON models.id = model
           WHERE season = :season AND state = 'active' ORDER BY version"""
    )
    found = []
    for version, baseline, mu, sigma, played, rated in active:
        total, this_round = counts.get(version, (0, 0))
        found.append(Player(version, baseline, mu, sigma, played, total, rated + this_round))
    return found


def finals_left(
    field: list[Player], quota: int, seats: int, *, after: Collection[int] = ()
) -> int | None:
    """Return the fewest matches that bring every finalist to exactly ``quota``, or None.

    ``after`` names versions taken to have played one more.
    """
    owed = [quota - each.booked - (each.version in after) for each in field if not each.baseline]
    if min(owed, default=0) < 0:
        return None
    return fewest_matches(max(owed, default=0), sum(owed), seats, len(field) - len(owed))


def fewest_matches(most: int, total: int, seats: int, baselines: int) -> int | None:
    """Return `finals_left`, given the most matches that a finalist owes, and the total owed.

    A version sits once in a match, so there must be as many matches as the most anyone owes, and
    enough to hold all that is owed. The seats left over go to baselines, each of which can also
    sit only once in a match.
    """
    fewest = max(most, -(-total // seats))
    return fewest if fewest * seats - total <= fewest * baselines else None


def require_exact_quota(field: list[Player], quota: int, seats: int) -> int:
    """Return `finals_left`, refusing finals that could never meet ``quota`` exactly."""
    left = finals_left(field, quota, seats)
    if left is None:
        baselines = sum(each.baseline for each in field)
        raise Refused(
            f"{counted(len(field) - baselines, 'finalist')} and {counted(baselines, 'baseline')} "
            f"cannot fill matches of {seats} seats so that each finalist plays exactly {quota}: "
            f"add a baseline (it never takes more than {seats - 1}), or choose another quota."
        )
    return left
