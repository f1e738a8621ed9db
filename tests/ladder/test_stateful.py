"""Random operations on a season, and what must hold after each."""

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import invariant, run_state_machine_as_test

from tests.ladder.operations import DAY, SEEN, Operations


class Season(Operations):
    @invariant()
    def the_versions_agree(self):
        self.steps += 1
        for entry, version in zip(self.season.entries(), self.versions.values(), strict=True):
            assert (entry.version, entry.state) == (version.id, version.state)
            assert (entry.mu, entry.sigma) == pytest.approx((version.mu, version.sigma), abs=1e-9)
            assert entry.season_matches == self.rated(version, ["counted"])
            assert entry.round_matches == self.rated(version, ["counted"], this_round=True)
        assert len({v.model for v in self.having("active")}) == len(self.having("active"))
        if self.state == "finals":
            assert all(self.booked(version) <= self.quota for version in self.finalists())

    @invariant()
    def the_matches_agree(self):
        for found, match in zip(self.season.matches(), self.matches.values(), strict=True):
            assert (found.state, found.void_reason) == (match.state, match.reason)
            assert found.round == match.round
            assert [seat.version for seat in found.seats] == match.versions
            changes = [
                tuple(vars(s.rating_change).values()) for s in found.seats if s.rating_change
            ]
            assert changes == (match.changes or [])

    @invariant()
    def the_standings_agree(self):
        table = self.season.standings()
        assert {row.version for row in table} == {v.id for v in self.having("active")}
        assert table == sorted(table, key=lambda row: (3 * row.sigma - row.mu, row.version))
        for place, row in enumerate(table, start=1):
            version = self.versions[row.version]
            assert (row.place, row.owner, row.size) == (place, version.model * 2, version.size)
            assert (row.rating, row.provisional) == (row.mu - 3 * row.sigma, row.sigma > 6.5)
        small = [row.version for row in table if row.size <= 10]
        found = [(row.place, row.version) for row in self.season.standings(ladder="small")]
        assert found == list(enumerate(small, start=1))
        assert self.season.podium() == self.podium

    @invariant()
    def the_status_agrees(self):
        status = self.season.status()
        assert (status.state, status.round, status.quota) == (self.state, self.round, self.quota)
        assert status.submissions_open == self.accepting
        assert (status.next_reset and status.next_reset.timestamp()) == self.reset
        assert bool(status.notice) == (self.reset is not None and self.now >= self.reset - DAY)

    def teardown(self):
        if not hasattr(self, "untouched"):
            return
        with self.ladder:
            assert self.other.to_dict() == self.untouched
            self.submit("base1", 1, True)
            self.submit("base2", 1, True)
            self.submit("a", 1, True)
            if self.stop_early:
                self.schedule(None)
                self.close()
            else:
                self.open_finals(True, 1)
                self.set_finals_quota(2)
                for _ in range(5):  # the largest quota, after one turn to clear what is open
                    self.play([0, 1, 2, 3])
                assert self.season.status().state == "closed" or not self.finalists()
            self.play([2, 1, 1, 0])
            self.the_standings_agree()


@pytest.mark.long
def test_random_operations_hold_every_rule():
    chosen = settings(max_examples=70, stateful_step_count=50, suppress_health_check=HealthCheck)
    run_state_machine_as_test(Season, settings=chosen)
    reached = {
        "inherited",
        "settled",
        "trial",
        "floored",
        "ROUND_ENDED",
        "rated after succession",
        "rated after its round",
        "rated after the close",
        "quota altered",
        "finals completed",
    }
    assert reached <= set(+SEEN), SEEN
