"""The table, and the podium stored when a season closes."""

from dataclasses import replace

from ttt_pp.ladder import entrants
from ttt_pp.ladder.errors import NotFound
from ttt_pp.ladder.policy import OPEN, Policy
from ttt_pp.ladder.records import Entry, Standing
from ttt_pp.ladder.store import Scope

PODIUM_PLACES = 3


def table(scope: Scope, ladder: str = OPEN, *, retired: bool = False) -> list[Standing]:
    """Rank the active versions, or every version that was ever admitted."""
    ladders = [OPEN, *scope.policy.classes]
    if ladder not in ladders:
        raise NotFound(f"There is no ladder {ladder!r:.80}: choose one of {', '.join(ladders)}.")
    rows = [
        _unplaced(scope.policy, entry)
        for entry in entrants.entries(scope, None if retired else "active")
        if entry.mu is not None and ladder in (OPEN, entry.size_class)
    ]
    rows.sort(key=lambda row: (-row.rating, row.version))
    return [replace(row, place=place) for place, row in enumerate(rows, start=1)]


def _unplaced(policy: Policy, entry: Entry) -> Standing:
    assert entry.mu is not None and entry.sigma is not None
    return Standing(
        place=0,
        model=entry.model,
        owner=entry.owner,
        version=entry.version,
        size_class=entry.size_class,
        size=entry.size,
        rating=entry.mu - policy.rating_sigmas * entry.sigma,
        mu=entry.mu,
        sigma=entry.sigma,
        provisional=entry.sigma > policy.provisional_sigma,
        season_matches=entry.season_matches,
        round_matches=entry.round_matches,
        baseline=entry.baseline,
    )


def store_podium(scope: Scope) -> None:
    """Copy the best three competitors' rows, which later counting then cannot move."""
    best = [row for row in table(scope) if not row.baseline][:PODIUM_PLACES]
    for place, row in enumerate(best, start=1):
        scope.run(
            """INSERT INTO podiums
               SELECT season, :place, version, mu, sigma, season_matches, round_matches
               FROM entries WHERE season = :season AND version = :version""",
            place=place,
            version=row.version,
        )


def podium(scope: Scope) -> list[Standing]:
    """Read the stored podium, which is empty until the season closes."""
    rows = []
    for stored in scope.run("SELECT * FROM podiums WHERE season = :season ORDER BY place"):
        frozen = {key: stored[key] for key in ("mu", "sigma", "season_matches", "round_matches")}
        entry = replace(entrants.entry(scope, stored["version"]), **frozen)
        rows.append(replace(_unplaced(scope.policy, entry), place=stored["place"]))
    return rows
