"""The ladder's arithmetic against the `trueskill` package, and against the package's own fits."""

import math
from dataclasses import astuple

import numpy as np
import pytest
import trueskill
from hypothesis import given
from hypothesis import strategies as st

import ttt_pp as ttt
from ttt_pp.ladder import Policy, pairing


def play_at_random(season, count, rng, most_seats):
    versions = [entry.version for entry in season.entries()]
    for _ in range(count):
        seats = rng.integers(2, most_seats + 1)
        match = season.add_match(rng.choice(versions, seats, replace=False))
        season.record(match.id, rng.integers(seats, size=seats), scores=rng.normal(size=seats))
        if rng.random() < 0.2:
            season.count()
    season.count()


@pytest.mark.long
def test_a_long_season_matches_the_trueskill_package(new_season):
    season = new_season(30)
    play_at_random(season, 1000, np.random.default_rng(8), most_seats=8)
    # The peer keeps its own ratings throughout, so any difference may pile up.
    peer = trueskill.TrueSkill()
    ratings = {entry.version: peer.create_rating() for entry in season.entries()}
    worst, ties = 0.0, 0
    for match in season.matches():
        ranks = [seat.rank for seat in match.seats]
        ties += len(set(ranks)) < len(ranks)
        rated = peer.rate([(ratings[seat.version],) for seat in match.seats], ranks)
        for seat, (after,) in zip(match.seats, rated, strict=True):
            expected = (*ratings[seat.version], *after)
            worst = max(worst, *np.abs(np.subtract(astuple(seat.rating_change), expected)))
            ratings[seat.version] = after
    assert ties > 500
    assert worst < 1e-4, worst
    for row in season.standings():
        assert row.rating == pytest.approx(peer.expose(ratings[row.version]), abs=4e-4)


def test_idle_time_adds_no_variance(new_season, clock):
    season = new_season(4)
    season.record(season.add_match([1, 2]).id, [1, 2])
    season.count()
    clock.now += 1e8
    season.record(season.add_match([3, 4]).id, [1, 2], scores=[-5, 1000])
    season.count()
    first, second = ([seat.rating_change for seat in match.seats] for match in season.matches())
    assert first == second
    assert astuple(first[0])[:2] == (25, 25 / 3)


@pytest.mark.parametrize("by", ["version", "model"])
def test_the_historys_filter_is_the_ladder(new_season, by):
    season = new_season(6)
    late = season.add_match([1, 2])
    season.record(season.add_match([3, 4], trial=True).id, [1, 2])
    season.void(season.add_match([5, 6]).id)
    play_at_random(season, 40, np.random.default_rng(1), most_seats=4)
    season.record(late.id, [2, 1])
    season.count()
    history = season.to_history(by=by)
    assert len(history) == 41
    fit = history.filter()
    for row in season.standings():
        skill = fit.current_skill(row.model if by == "model" else f"{row.model}@{row.version}")
        # Both iterate each event to 1e-6 or better.
        assert (skill.mu, skill.sigma) == pytest.approx((row.mu, row.sigma), abs=1e-5)
    assert history.converge().convergence.converged


def test_an_empty_season_is_an_empty_history(new_season):
    season = new_season(2)
    assert len(season.to_history()) == len(season.to_frame()) == 0
    with pytest.raises(ttt.InvalidParameter, match="'owner'"):
        season.to_history(by="owner")


@given(st.floats(-40, 40), st.floats(0.1, 20), st.sampled_from([0.0, 0.1, 0.6]))
def test_pairing_scores_are_the_packages_predictions(gap, sigma, p_draw):
    policy = Policy(p_draw=p_draw)
    history = ttt.History(mu=25, sigma=policy.sigma, beta=policy.beta, p_draw=p_draw)
    history.register("a", prior=ttt.Gaussian(25 + gap, 2))
    history.register("b", prior=ttt.Gaussian(25, sigma))
    fit, duel = history.converge(), [["a"], ["b"]]
    belief = np.array([gap]), np.array([4 + sigma**2]), policy
    assert math.exp(pairing.log_quality(*belief)[0]) == pytest.approx(fit.quality(duel))
    assert pairing.information_gain(*belief)[0] == pytest.approx(
        fit.expected_information_gain(duel)
    )
