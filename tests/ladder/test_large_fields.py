"""Scheduling among more versions than one match can weigh."""

from collections import Counter

import pytest

from ttt_pp.ladder import pairing, waiting


@pytest.mark.parametrize("seats", [2, 3])
def test_all_are_booked_alike_from_shortlists(new_season, monkeypatch, seats):
    monkeypatch.setattr(waiting, "SHORTLIST", 5)
    weighed, appeal = [], pairing._appeal
    monkeypatch.setattr(pairing, "_appeal", lambda *a: weighed.append(len(a[1])) or appeal(*a))
    matches = new_season(60, seats=seats, max_open_matches=2).schedule()
    booked = Counter(seat.version for match in matches for seat in match.seats)
    assert max(weighed) == 5
    assert (len(booked), max(booked.values())) == (60, 2)
    assert sum(count < 2 for count in booked.values()) < seats


def test_trials_meet_the_baseline_however_many_others_there_are(new_season, monkeypatch):
    monkeypatch.setattr(waiting, "SHORTLIST", 3)
    season = new_season(20, baselines=1)
    pending = season.submit("new", owner="bo").version
    trials = [match for match in season.schedule() if match.trial]
    assert {frozenset(seat.version for seat in m.seats) for m in trials} == {
        frozenset({21, pending})
    }


@pytest.mark.parametrize(("seats", "baselines"), [(2, 1), (3, 0), (4, 7)])
def test_finals_from_shortlists_end_on_the_quota_in_the_fewest_matches(
    new_season, monkeypatch, seats, baselines
):
    monkeypatch.setattr(waiting, "SHORTLIST", 5)
    weighed, appeal = [], pairing._appeal
    monkeypatch.setattr(pairing, "_appeal", lambda *a: weighed.append(len(a[1])) or appeal(*a))
    season = new_season(31, baselines=baselines, seats=seats)
    season.close_submissions()
    season.open_finals(quota=3)
    while season.status().state == "finals":
        season.schedule()
        # The latest match is left open, so that some finalists are busy at each scheduling.
        due = season.matches(state="scheduled")
        assert due
        for match in due[:-1] or due:
            season.record(match.id, range(seats))
    played = Counter(seat.version for match in season.matches() for seat in match.seats)
    assert max(weighed) == 5
    assert {played[version] for version in range(1, 32)} == {3}
    assert len(season.matches()) == -(-31 * 3 // seats)
