"""No result depends on when counting runs, and a reset that is due comes before new play."""

from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttt_pp.ladder import Ladder, Policy, Refused

DAY = 86_400
WEEK = 7 * DAY
LEVELLING = {"rounds": True, "shrink": 1, "sigma_floor": 8}


def ratings(season):
    return [value for entry in season.entries() for value in (entry.mu, entry.sigma)]


@pytest.mark.parametrize("reset", ["advance", "open_round", "open_finals", "schedule"])
def test_a_result_recorded_before_a_reset_is_shrunk_by_it(new_season, clock, reset):
    season = new_season(2, **LEVELLING)
    season.record(season.add_match([1, 2]).id, [1, 2])
    season.close_submissions()
    clock.now += WEEK
    getattr(season, reset)()
    season.count()
    assert season.status().round == 2
    assert ratings(season) == pytest.approx([25, 8, 25, 8])


@pytest.mark.parametrize("baseline", [False, True])
def test_a_successor_inherits_the_results_not_yet_counted(new_season, baseline):
    season = new_season(1, baselines=1)
    season.record(season.add_match([1, 2]).id, [2, 1] if baseline else [1, 2])
    if baseline:
        successor = season.submit("b0", owner="host", baseline=True)
    else:
        successor = season.admit(season.submit("m1", owner="ann").version, skip_trial=True)
    assert successor.mu == pytest.approx(29.396, abs=1e-3)  # the trueskill package's first win


def test_no_match_of_the_old_round_starts_once_the_reset_is_due(new_season, clock):
    season = new_season(2, **LEVELLING)
    match = season.add_match([1, 2]).id
    clock.now += WEEK
    with pytest.raises(Refused, match="ROUND_ENDED"):
        season.start(match)
    assert season.start_next() is None
    assert (season.status().round, season.match(match).void_reason) == (2, "ROUND_ENDED")


@pytest.mark.parametrize(
    "operation",
    [
        lambda s: s.record(2, [1, 2]),
        lambda s: s.admit(4, skip_trial=True),
        lambda s: s.submit("base", owner="host", baseline=True),
        lambda s: s.withdraw(1),
        lambda s: s.add_match([1, 2]),
    ],
)
def test_an_overdue_reset_is_as_good_as_a_punctual_one(clock, operation):
    def played(*, punctual):
        now = clock.now
        with Ladder(":memory:", clock=lambda: now) as ladder:
            season = start_season(ladder, Policy(rounds=True, shrink=0.5, sigma_floor=8))
            season.record(season.add_match([1, 2]).id, [1, 2])
            season.start(season.add_match([2, 3]).id)
            season.submit("late", owner="ann")
            now += WEEK
            if punctual:
                season.advance()
            operation(season)
            season.count()
            return season.to_dict()

    assert played(punctual=False) == played(punctual=True)


def test_a_batch_played_without_starting_is_not_lost_to_an_overdue_reset(new_season, clock):
    season = new_season(2, **LEVELLING)
    batch = season.schedule()
    clock.now += WEEK
    for match in batch:
        season.record(match.id, [seat.version for seat in match.seats])
        season.count()
    season.advance()
    assert [entry.season_matches for entry in season.entries()] == [2, 2]
    assert ratings(season) == pytest.approx([25, 8, 25, 8])


def test_the_last_result_of_the_finals_closes_the_season(new_season):
    season = new_season(2)
    season.close_submissions()
    season.open_finals(quota=1)
    season.record(season.add_match([1, 2]).id, [2, 1])
    assert [row.version for row in season.podium()] == [2, 1]
    with pytest.raises(Refused, match="closed"):
        season.set_finals_quota(2)


def start_season(ladder, policy):
    ladder.create_game("go")
    season = ladder.create_season("go", "s", policy=policy)
    for model in "abc":
        season.admit(season.submit(model, owner="ann").version, skip_trial=True)
    return season


def finish(season, pick, most):
    for match in (season.matches(state="started") + season.matches(state="scheduled"))[:most]:
        season.record(match.id, [(pick >> seat.seat) % 3 for seat in match.seats])


def open_finals(season, pick):
    season.close_submissions()
    return season.open_finals(quota=1 + pick % 2).round


# Each returns what its caller learns, less the fields that say how far counting has come.
STEPS = {
    "schedule": lambda s, pick: s.schedule(limit=1 + pick),
    "play": lambda s, pick: (s.schedule(), finish(s, pick, None)),
    "duel": lambda s, pick: s.record(s.add_match([row.version for row in newest(s)]).id, [1, 2]).id,
    "record": lambda s, pick: finish(s, pick, 1),
    "start": lambda s, pick: s.start_next(),
    "void": lambda s, pick: [s.void(match.id) for match in s.matches(state="scheduled")[:1]],
    "admit": lambda s, pick: s.admit(
        s.submit("abcd"[pick % 4], owner="ann").version, skip_trial=True
    ),
    "baseline": lambda s, pick: s.submit("base", owner="host", baseline=True),
    "withdraw": lambda s, pick: s.withdraw(1 + pick % len(s.entries())).state,
    "advance": lambda s, pick: s.advance().round,
    "open_round": lambda s, pick: s.open_round().round,
    "open_finals": open_finals,
    "set_finals_quota": lambda s, pick: s.set_finals_quota(1 + pick % 3).state,
    "close": lambda s, pick: s.close().state if pick == 7 else None,
}


def newest(season):
    return [entry for entry in season.entries() if entry.mu is not None][-2:]


def outcome(season, step, pick):
    try:
        return STEPS[step](season, pick)
    except Refused as error:
        return str(error)


@pytest.mark.long
@settings(max_examples=60)
@given(
    policy=st.builds(
        Policy,
        rounds=st.sampled_from([True, True, False]),
        shrink=st.sampled_from([0.5, 1, 0]),
        sigma_floor=st.sampled_from([8, 0]),
        seats=st.integers(2, 3),
        matchmaking=st.sampled_from(["quality", "information", "random"]),
    ),
    steps=st.lists(
        st.tuples(
            st.sampled_from(["play", "duel", *STEPS]),
            st.integers(0, 7),
            st.sampled_from([0, 1, 7]),
            st.integers(0, 2),
        ),
        min_size=12,
        max_size=25,
    ),
)
def test_no_result_depends_on_when_counting_runs(policy, steps):
    """Three seasons take the same steps, and count always, now and then, or only at the end."""
    now = 0
    with ExitStack() as stack:
        ladders = [stack.enter_context(Ladder(":memory:", clock=lambda: now)) for _ in range(3)]
        always, sometimes, last = seasons = [start_season(ladder, policy) for ladder in ladders]
        for step, pick, days, limit in steps:
            first, *others = [outcome(season, step, pick) for season in seasons]
            assert others == [first, first]
            always.count()
            now += days * DAY
            sometimes.count(limit=limit)
        sometimes.count()
        last.count()
        assert always.to_dict() == sometimes.to_dict() == last.to_dict()
