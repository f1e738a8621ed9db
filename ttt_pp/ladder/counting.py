"""The second step: rating stored results, in the order they were stored.

A rule that acts on ratings calls `count_all` first, so that no result depends on when counting ran.
"""

import math

from ttt_pp.ladder.store import Scope
from ttt_pp.model.events import Outcome
from ttt_pp.model.gaussian import Gaussian


def count_next(scope: Scope) -> int | None:
    """Count the oldest waiting result, and return its match's id; None if nothing waits.

    Choosing, rating and marking the match share one transaction, which is what makes it safe to
    kill a counter or to run several.
    """
    match = scope.run(
        """SELECT id, round, trial FROM matches WHERE season = :season AND state = 'finished'
           ORDER BY result_order LIMIT 1"""
    ).fetchone()
    if match is None:
        return None
    if not match["trial"]:
        _rate(scope, match["id"], this_round=match["round"] == scope.row()["round"])
    scope.run("UPDATE matches SET state = 'counted' WHERE id = :id", id=match["id"])
    return match["id"]


def count_all(scope: Scope) -> None:
    """Count every waiting result, within the caller's transaction."""
    while count_next(scope) is not None:
        pass


def _rate(scope: Scope, match: int, *, this_round: bool) -> None:
    from ttt_pp.game import Game, Rating  # loads numba, which no other operation needs

    policy = scope.policy
    seats = scope.run(
        """SELECT seat, version, rank, mu, sigma FROM seats JOIN entries USING (version)
           WHERE match = :match AND season = :season ORDER BY seat""",
        match=match,
    ).fetchall()
    priors = [Gaussian(seat["mu"], math.hypot(seat["sigma"], policy.gamma)) for seat in seats]
    game = Game(
        [[Rating(prior, beta=policy.beta)] for prior in priors],
        Outcome.ranking([seat["rank"] for seat in seats]),
        p_draw=policy.p_draw,
    )
    for seat, (after,) in zip(seats, game.posteriors(), strict=True):
        scope.db.execute(
            "INSERT INTO rating_changes VALUES (?, ?, ?, ?, ?, ?)",
            (match, seat["seat"], seat["mu"], seat["sigma"], after.mu, after.sigma),
        )
        scope.run(
            """UPDATE entries SET mu = :mu, sigma = :sigma, season_matches = season_matches + 1,
                                  round_matches = round_matches + :this_round
               WHERE season = :season AND version = :version""",
            version=seat["version"],
            mu=after.mu,
            sigma=after.sigma,
            this_round=this_round,
        )
