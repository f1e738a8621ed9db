"""The rules at their default numbers, one example each, and what is refused."""

import math
from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttt_pp.ladder import Ladder, NotFound, Policy, Refused, entrants, simulate_season
from ttt_pp.model.errors import InvalidParameter, TieWithoutDrawProbability

DAY = 86_400


def duel(season, first, second, ranks=(1, 2), times=1):
    for _ in range(times):
        season.record(season.add_match([first, second]).id, ranks)
    season.count()


def play_out(season):
    """Tie every match until none is due."""
    while batch := season.schedule():
        for match in batch:
            season.record(match.id, [1] * len(match.seats))
        season.count()


def set_ratings(season, ratings):
    with season._writing() as scope:
        for version, rating in ratings.items():
            entrants.set_rating(scope, version, *rating)


def drawn(season, times=20):
    """Return the seats of the next match, drawn again and again."""
    voided = [season.void(season.schedule(limit=1)[0].id) for _ in range(times)]
    return [tuple(seat.version for seat in match.seats) for match in voided]


def by_version(season):
    return {entry.version: entry for entry in season.entries()}


def test_equal_ratings_are_placed_by_version_id_and_classes_are_renumbered(new_season):
    season = new_season()
    for model, size in [("z", 10**6 + 1), ("y", 10**6), ("x", 10**8), ("w", 10**12)]:
        season.admit(season.submit(model, owner="ann", size=size).version, skip_trial=True)
    assert [(row.place, row.model, row.size_class, row.rating) for row in season.standings()] == [
        (1, "z", "medium", 0),
        (2, "y", "small", 0),
        (3, "x", "medium", 0),
        (4, "w", "large", 0),
    ]
    assert [(r.place, r.model) for r in season.standings(ladder="medium")] == [(1, "z"), (2, "x")]
    with pytest.raises(NotFound, match="open, small, medium, large"):
        season.standings(ladder="huge")


def test_a_trial_comes_before_admission_and_changes_nobody(new_season):
    season = new_season(1, baselines=1, placement_matches=0, provisional_sigma=9)
    before, version = season.standings(), season.submit("new", owner="bo").version
    with pytest.raises(Refused, match=r"0 of 1 trial match:.*--skip-trial"):
        season.admit(version)
    (trial,) = season.schedule()
    assert {seat.model for seat in trial.seats} == {"new", "b0"}
    assert season.schedule() == []
    season.record(trial.id, [1, 2])
    assert season.count() == [trial.id]
    assert [seat.rating_change for seat in season.match(trial.id).seats] == [None, None]
    assert season.standings() == before
    assert season.admit(version).mu == 25


def test_a_settled_version_is_only_an_opponent(new_season):
    season = new_season(2, max_open_matches=1)
    duel(season, 1, 2, (1, 1), times=7)
    assert not any(row.provisional for row in season.standings())
    play_out(season)
    assert [row.season_matches for row in season.standings()] == [8, 8]
    late = season.admit(season.submit("late", owner="bo").version, skip_trial=True)
    play_out(season)
    entries = by_version(season)
    assert entries[late.version].season_matches == 8
    assert entries[1].season_matches + entries[2].season_matches == 24


def test_a_provisional_version_plays_on_after_its_placement(new_season):
    season = new_season(2)
    duel(season, 1, 2, times=8)
    assert all(row.provisional for row in season.standings())
    assert season.schedule()


def test_a_successor_inherits_from_its_own_model_and_season_only(new_season):
    season = new_season(2)
    duel(season, 1, 2)
    second = season.admit(season.submit("m1", owner="ann", size=10**9).version, skip_trial=True)
    assert (second.mu, second.sigma) == (by_version(season)[1].mu, 25 / 3)
    duel(season, 3, 2, (1, 1), times=8)
    season.withdraw(3)
    third = season.admit(season.submit("m1", owner="ann").version, skip_trial=True)
    previous = by_version(season)[3]
    assert (third.mu, third.sigma, third.season_matches) == (previous.mu, 2 * previous.sigma, 0)
    assert {row.version for row in season.standings(retired=True)} == {1, 2, 3, 4}
    other = new_season(name="s2")
    assert other.admit(other.enter(4).version, skip_trial=True).mu == 25
    with pytest.raises(Refused, match="already"):
        other.enter(4)


def test_rounds_are_weekly_with_a_days_notice(new_season, clock):
    season = new_season(4, rounds=True)
    play_out(season)
    assert min(row.round_matches for row in season.standings()) == 12
    assert max(row.sigma for row in season.standings()) < 2.5
    clock.now += 6 * DAY - 1
    assert season.advance().notice is None
    clock.now += 1
    assert "Round 1 ends at 2025-01-13 00:00 UTC" in season.advance().notice
    clock.now += 16 * DAY
    status = season.advance()
    assert (status.round, status.next_reset) == (2, datetime(2025, 2, 3, tzinfo=UTC))
    assert {(row.sigma, row.round_matches) for row in season.standings()} == {(2.5, 0)}


@given(st.integers(1, 7), st.integers(2, 5), st.integers(1, 4), st.randoms(use_true_random=False))
def test_finals_end_on_the_exact_quota_in_the_fewest_matches(models, seats, quota, random):
    with Ladder(":memory:") as ladder:
        ladder.create_game("go")
        season = ladder.create_season("go", "s", policy=Policy(seats=seats))
        for number in range(models + seats - 1):
            entry = season.submit(f"m{number}", owner="ann", baseline=number >= models)
            if not entry.baseline:
                season.admit(entry.version, skip_trial=True)
        season.close_submissions()
        season.open_finals(quota=quota)
        voids = 5
        while season.status().state == "finals":
            season.schedule()
            match = random.choice(season.matches(state="scheduled"))
            if voids and random.random() < 0.3:
                voids -= 1
                season.void(match.id)
            else:
                season.record(match.id, range(seats))
                season.count()
        assert {row.round_matches for row in season.standings() if not row.baseline} == {quota}
        assert len(season.matches(state="counted")) == max(quota, -(-models * quota // seats))
        assert len(season.podium()) == min(models, 3)


def test_finals_that_cannot_come_out_even_ask_for_a_baseline(new_season):
    season = new_season(3)
    season.close_submissions()
    before = season.to_dict()
    with pytest.raises(Refused, match="add a baseline"):
        season.open_finals(quota=3)
    assert season.to_dict() == before
    season.submit("base", owner="host", baseline=True)
    assert season.open_finals(quota=3).state == "finals"


def test_one_of_a_thing_is_singular(new_season):
    season = new_season(1, baselines=1, seats=3)
    pending = season.submit("new", owner="bo").version
    season.close_submissions()
    with pytest.raises(Refused, match=r"1 version, \[3\]"):
        season.open_finals()
    season.withdraw(pending)
    with pytest.raises(Refused, match="1 finalist and 1 baseline cannot"):
        season.open_finals()


def test_lowering_the_quota_voids_the_excess_and_can_end_the_finals(new_season):
    season = new_season(2)
    season.close_submissions()
    season.open_finals()
    duel(season, 1, 2, times=2)
    waiting = season.schedule()
    with pytest.raises(Refused, match="already played or started 2"):
        season.set_finals_quota(1)
    assert season.matches(state="scheduled") == waiting
    assert season.set_finals_quota(2).state == "closed"
    assert {season.match(match.id).void_reason for match in waiting} == {"QUOTA_LOWERED"}


def test_a_match_open_at_the_close_moves_the_table_and_not_the_podium(new_season):
    season = new_season(2)
    late = season.add_match([1, 2])
    season.record(season.add_match([1, 2]).id, [1, 2])
    season.close()
    podium = season.podium()
    assert [(row.version, row.season_matches) for row in podium] == [(1, 1), (2, 1)]
    season.record(late.id, [2, 1])
    season.count()
    assert [row.version for row in season.standings()] == [2, 1]
    assert season.podium() == podium


def test_a_result_can_be_repeated_and_not_changed(new_season):
    season = new_season(2)
    match = season.add_match([1, 2]).id
    for expected in ([match], []):
        stored = season.record(match, [1, 2], scores=[3, 0.1])
        assert season.record(match, [1, 2], scores=[3, 0.1]) == stored
        for ranks, scores in [([2, 1], [3, 0.1]), ([1, 2], [3, 0.2]), ([1, 2], None)]:
            with pytest.raises(Refused, match="final"):
                season.record(match, ranks, scores=scores)
        assert season.count() == expected


def test_a_game_features_one_public_season(ladder):
    ladder.create_season("go", "hidden", private=True)
    with pytest.raises(NotFound, match="featured"):
        ladder.season("go")
    ladder.create_season("go", "first")
    ladder.create_season("go", "second")
    assert ladder.season("go").status().season == "first"
    ladder.feature("go", "second")
    with pytest.raises(Refused, match="private"):
        ladder.feature("go", "hidden")
    assert [status.featured for status in ladder.seasons("go")] == [False, False, True]


@pytest.mark.parametrize("matchmaking", ["quality", "information", "random"])
def test_opponents_follow_the_matchmaking_policy(new_season, matchmaking):
    season = new_season(3, matchmaking=matchmaking, placement_matches=0, provisional_sigma=8)
    set_ratings(season, {2: (5, 4), 3: (25, 6)})
    met = Counter()
    for _ in range(300):
        (match,) = season.schedule(limit=1)
        met.update(seat.version for seat in match.seats)
        season.void(match.id)
    rows = by_version(season)
    spread = {v: 2 * (25 / 6) ** 2 + (25 / 3) ** 2 + rows[v].sigma ** 2 for v in (2, 3)}
    quality = {
        v: s**-0.5 * math.e ** (-((rows[v].mu - 25) ** 2) / 2 / s) for v, s in spread.items()
    }
    share = {"quality": quality[3] / sum(quality.values()), "information": 1, "random": 0.5}
    chance = share[matchmaking]
    assert 0.75 < share["quality"] < 0.9  # too far from the others' to pass for either
    assert met[1] == 300
    assert abs(met[3] - 300 * chance) <= 4 * (300 * chance * (1 - chance)) ** 0.5  # binomial


def test_opponents_who_owe_the_quota_are_preferred(new_season):
    season = new_season(4, rounds=True, round_quota=1, matchmaking="random")
    duel(season, 1, 2)
    assert set(drawn(season)) == {(3, 4), (4, 3)}


def test_a_trial_is_against_a_baseline_where_there_is_one(new_season):
    season = new_season(3, baselines=1)
    season.submit("new", owner="bo")
    assert set(drawn(season)) == {(4, 5), (5, 4)}


def test_a_further_opponent_suits_all_those_seated(new_season):
    season = new_season(4, seats=3, matchmaking="information")
    # 1 learns most from 2, and then slightly more from 3, but 2 learns far more from 4.
    set_ratings(season, {1: (25, 3), 2: (31, 8), 3: (21, 3), 4: (29.1, 3)})
    assert set(drawn(season, 1)[0]) == {1, 2, 4}


def test_the_policys_seed_decides_the_draw(ladder):
    def draws(name, seed):
        season = ladder.create_season("go", name, policy=Policy(random_seed=seed))
        first, _ = (season.submit(m, owner="ann", baseline=True).version for m in "ab")
        return [seats[0] == first for seats in drawn(season)]

    assert draws("a", 1) == draws("b", 1) != draws("c", 2)


def test_the_oldest_match_starts_first_and_keeps_its_times(new_season, clock):
    season = new_season(2)
    first, _ = season.schedule()
    assert season.start_next().id == first.id
    clock.now += 60
    played = season.record(first.id, [1, 2])
    assert (played.finished_at - played.started_at).seconds == 60


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (lambda s: s.record(1, [1]), "2 seats but got 1 rank:"),
        (lambda s: s.record(1, [1, 2.5]), "2.5"),
        (lambda s: s.record(1, {1: 1, 2: 2}), "seat order"),
        (lambda s: s.record(1, [1, 2], scores=[1, float("nan")]), "nan"),
        (lambda s: s.record(1, [1, 2], scores=[1, 10**400]), "score"),
        (lambda s: s.record(2, [1, 2]), "no match 2"),
        (lambda s: s.match(10**30), "whole number"),
        (lambda s: s.add_match([1, 1]), "once"),
        (lambda s: s.add_match([1]), "seats"),
        (lambda s: s.add_match(range(101)), "101"),
        (lambda s: s.add_match([1, 9]), "no version 9"),
        (lambda s: s.enter(9), "no version 9"),
        (lambda s: s.submit("m1", owner="eve"), "belongs to 'ann'"),
        (lambda s: s.submit("m1", owner="ann", baseline=True), "competitor"),
        (lambda s: s.submit("=1+1", owner="ann"), "letter or digit"),
        (lambda s: s.submit("a\x1b[2J", owner="ann"), "printable"),
        (lambda s: s.submit("a\ud800", owner="ann"), "printable"),
        (lambda s: s.submit("new", owner="a\ud800"), "printable"),
        (lambda s: s.add_member("a\ud800"), "printable"),
        (lambda s: s.void(1, reason="a\ud800"), "printable"),
        (lambda s: s.submit("new", owner="ann", size=-1), "-1"),
        (lambda s: s.matches(state="done"), "'done'"),
        (lambda s: s.schedule(limit=-1), "limit"),
        (lambda s: s.remove_member("bo"), "no member"),
        (lambda s: s.open_round(), "no rounds"),
        (lambda s: s.set_finals_quota(3), "open them first"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(new_season, operation, words):
    season = new_season(2)
    season.add_match([1, 2])
    before = season.to_dict()
    with pytest.raises(InvalidParameter, match=words):
        operation(season)
    assert season.to_dict() == before


def test_a_tie_that_could_never_be_counted_is_refused_when_recorded(new_season):
    season = new_season(2, p_draw=0)
    with pytest.raises(TieWithoutDrawProbability):
        season.record(season.add_match([1, 2]).id, [1, 1])


@pytest.mark.parametrize(
    "settings",
    [
        {"sigma": 0},
        {"p_draw": 1},
        {"mu": float("nan")},
        {"seats": 1},
        {"rounds": "false"},
        {"matchmaking": "best"},
        {"classes": {}},
        {"classes": {"open": 1}},
        {"classes": {"a": 1, "b": 1}},
        {"quota": 3},
    ],
)
def test_a_bad_policy_is_refused(settings):
    with pytest.raises(InvalidParameter):
        Policy.from_dict(settings)


@pytest.mark.parametrize("policy", [None, Policy(seats=4, matchmaking="information")])
def test_a_simulated_season_is_whole_and_repeatable(ladder, policy):
    ladder.create_season("go", "earlier")
    options = {"random_seed": 3, "models": 6, "weeks": 2, "policy": policy}
    truth = simulate_season(ladder, "go", "sim", **options)
    season = ladder.season("go")
    status, table = season.status(), season.standings()
    assert (status.season, status.state, status.round) == ("sim", "closed", 1 if policy else 3)
    assert {version.day >= 7 for version in truth.values()} == {True, False}
    assert "superseded" in {entry.state for entry in season.entries()}
    assert [row.round_matches for row in table if not row.baseline] == [24] * 6
    assert len(season.podium()) == 3
    results = [{seat.rank for seat in match.seats} for match in season.matches(state="counted")]
    assert any(len(ranks) < season.policy.seats for ranks in results)  # a tie
    # Skills are known up to a shared level; their differences must be within the stated errors.
    errors = [row.mu - truth[row.version].skill for row in table]
    level = sum(errors) / len(errors)
    assert all(abs(e - level) < 4 * row.sigma for e, row in zip(errors, table, strict=True))
    with Ladder(":memory:") as again:
        assert simulate_season(again, "go", "sim", **options) == truth
        assert again.season("go").to_dict() == season.to_dict()
