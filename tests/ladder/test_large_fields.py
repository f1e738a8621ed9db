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
