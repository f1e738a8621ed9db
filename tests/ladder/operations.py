"""Every operation on a season, beside a plain second statement of its rules."""

from collections import Counter
from dataclasses import astuple
from functools import cache
from itertools import combinations
from types import SimpleNamespace

import pytest
import trueskill
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
)

from ttt_pp.ladder import Ladder, Policy, Refused

DAY = 86_400
WEEK = 7 * DAY
OPEN = ("scheduled", "started", "finished")
PEER = trueskill.TrueSkill()
SEEN = Counter()
picks = st.integers(0, 999)


@cache
def can_finish(owed, seats, baselines):
    """Search for matches that pay every debt exactly."""
    debtors = [index for index, debt in enumerate(owed) if debt]
    return min(owed, default=0) >= 0 and (
        not debtors
        or any(
            can_finish(
                tuple(sorted(n - (i in chosen) for i, n in enumerate(owed))), seats, baselines
            )
            for count in range(max(seats - baselines, 1), seats + 1)
            for chosen in combinations(debtors, count)
        )
    )


class Operations(RuleBasedStateMachine):
    @initialize(
        rounds=st.booleans(),
        seats=st.integers(2, 3),
        shrink=st.sampled_from([0.0, 0.25]),
        matchmaking=st.sampled_from(["quality", "information", "random"]),
        baselines=st.integers(0, 2),
        stop_early=st.booleans(),
        overdue=st.booleans(),
    )
    def create(self, baselines, stop_early, overdue, **chosen):
        # Small numbers, so that a short run settles versions and meets quotas.
        self.policy = Policy(
            placement_matches=2,
            provisional_sigma=6.5,
            sigma_floor=6,
            successor_factor=1.2,
            round_quota=2,
            finals_quota=2,
            classes={"small": 10, "large": 20},
            **chosen,
        )
        self.now, self.steps, self.stop_early = 0, 0, stop_early
        self.ladder = Ladder(":memory:", clock=lambda: self.now)
        self.ladder.create_game("go")
        self.other = self.ladder.create_season("go", "other")
        self.season = self.ladder.create_season("go", "s", policy=self.policy)
        self.versions, self.matches, self.queue, self.podium = {}, {}, [], []
        self.state, self.accepting = "running", True
        self.round, self.quota, self.reset = (1, 2, WEEK) if self.policy.rounds else (0, None, None)
        for model in [*"abc", *["base1", "base2"][:baselines]]:
            self.submit(model, 1, admit=True)
        self.other.admit(self.other.enter(1).version, skip_trial=True)
        self.untouched = self.other.to_dict()
        # Begin with a match in flight and one waiting, for later operations to meet.
        self.add_match([0, 1], False)
        self.start(0)
        self.add_match([1, 2], False)
        if overdue:  # and with a result that is not counted when the reset falls due
            self.add_match([0, 2], False)
            self.record(0, [0, 1])
            self.wait(7, False)

    def attempt(self, allowed, operation, *arguments, **options):
        """Run an operation, which must be refused exactly when the rules say so."""
        if allowed:
            return operation(*arguments, **options)
        with pytest.raises(Refused):
            operation(*arguments, **options)
        return None

    def having(self, *states):
        return [v for v in self.versions.values() if v.state in states]

    def finalists(self):
        return [v for v in self.having("active") if not v.baseline]

    def rated(self, version, states, *, this_round=False, skip=()):
        return sum(
            version.id in m.versions and (m.round == self.round or not this_round)
            for m in self.matches.values()
            if m.state in states and not m.trial and m.id not in skip
        )

    def booked(self, version, skip=()):
        return self.rated(version, (*OPEN, "counted"), this_round=True, skip=skip)

    def feasible(self, owed):
        baselines = len(self.having("active")) - len(self.finalists())
        return can_finish(tuple(sorted(owed)), self.policy.seats, baselines)

    def unstarted(self, *versions):
        scheduled = [m for m in self.matches.values() if m.state == "scheduled"]
        return [m for m in scheduled if {v.id for v in versions} & set(m.versions)]

    def choose(self, pick, things):
        """Pick one, most often of the newest, which are the likeliest to be open."""
        newest = list(things.values())[::-1]
        return newest[pick % min(len(newest), 6 if pick % 5 else 999)]

    # Entrants

    @rule(model=st.sampled_from([*"abcd", "base1"]), size=st.integers(9, 21), admit=st.booleans())
    def submit(self, model, size, admit):
        baseline = model.startswith("base")
        allowed = self.state != "closed" and (self.accepting or baseline) and size <= 20
        entry = self.attempt(
            allowed, self.season.submit, model, owner=model * 2, size=size, baseline=baseline
        )
        if entry:
            self.roll_over()
            version = self.versions[entry.version] = SimpleNamespace(
                id=entry.version, model=model, size=size, baseline=baseline, state="pending"
            )
            version.mu = version.sigma = None
            if baseline:
                self.succeed(version)
            elif admit:
                self.try_admitting(version, True)

    @precondition(lambda self: self.having("pending"))
    @rule(pick=picks, skip=st.booleans())
    def admit(self, pick, skip):
        self.try_admitting(self.choose(pick, dict(enumerate(self.having("pending")))), skip)

    def try_admitting(self, version, skip):
        tried = any(m.trial and m.ranks and version.id in m.versions for m in self.matches.values())
        newest = all(v.id < version.id for v in self.admitted(version.model))
        allowed = self.state != "closed" and (skip or tried) and newest
        if self.attempt(allowed, self.season.admit, version.id, skip_trial=skip):
            self.roll_over()
            self.succeed(version)

    def admitted(self, model):
        return [v for v in self.versions.values() if v.model == model and v.mu is not None]

    def succeed(self, version):
        mu, sigma = 25, 25 / 3
        for previous in self.admitted(version.model)[-1:]:
            self.rate(None)
            mu, sigma = previous.mu, min(1.2 * previous.sigma, 25 / 3)
            SEEN["inherited"] += mu != 25
            if previous.state == "active":
                previous.state = "superseded"
        version.state, version.mu, version.sigma = "active", mu, sigma

    @rule(pick=picks)
    def withdraw(self, pick):
        self.try_withdrawing(self.choose(pick, self.versions))

    def try_withdrawing(self, version):
        allowed = self.state != "closed" and version.state in ("pending", "active")
        if self.attempt(allowed, self.season.withdraw, version.id):
            self.roll_over()
            version.state = "rejected" if version.state == "pending" else "withdrawn"
            self.cancel(self.unstarted(version), "WITHDRAWN")

    # Matches

    def remember(self, match):
        self.matches[match.id] = SimpleNamespace(
            id=match.id,
            versions=[seat.version for seat in match.seats],
            trial=match.trial,
            round=self.round,
            state="scheduled",
            reason=None,
            ranks=None,
            changes=None,
        )

    def cancel(self, matches, reason):
        for match in matches:
            match.state, match.reason = "void", reason
            SEEN[reason] += 1
        self.close_if_over()

    def is_free(self, version):
        return self.rated(version, OPEN) < 2

    def due(self):
        if self.state == "finals":
            return [v for v in self.finalists() if self.is_free(v) and self.booked(v) < self.quota]
        return [
            v
            for v in self.having("active")
            if self.is_free(v)
            and (
                v.sigma > 6.5
                or self.rated(v, (*OPEN, "counted")) < 2
                or (self.policy.rounds and self.booked(v) < 2)
            )
        ]

    @rule(limit=st.sampled_from([None, 1, 3]))
    def schedule(self, limit):
        owed = [self.quota - self.booked(v) for v in self.finalists() if self.state == "finals"]
        made = self.attempt(self.feasible(owed), self.season.schedule, limit=limit)
        if made is not None:
            self.roll_over()
            self.rate(None)
        for match in made or []:
            seated = [self.versions[seat.version] for seat in match.seats]
            assert self.state != "closed"
            assert len(seated) == self.policy.seats
            if match.trial:
                assert any(v.state == "pending" for v in seated)
            else:
                assert all(v.state == "active" and (v.baseline or self.is_free(v)) for v in seated)
                least = min(map(self.booked, self.due()))
                assert any(v in self.due() and self.booked(v) == least for v in seated)
            self.remember(match)
        if limit is None and self.state == "running":
            free = [v for v in self.having("active") if v.baseline or self.is_free(v)]
            assert not self.due() or len(free) < self.policy.seats
            SEEN["settled"] += not self.policy.rounds and len(free) > len(self.due())

    @rule(chosen=st.lists(picks, min_size=2, max_size=4), trial=st.booleans())
    def add_match(self, chosen, trial):
        seated = {v.id: v for v in (self.choose(pick, self.versions) for pick in chosen)}
        if len(seated) < 2:
            return
        fit = ("active", "pending") if trial else ("active",)
        allowed = self.state != "closed" and all(v.state in fit for v in seated.values())
        if allowed and self.state == "finals" and not trial:
            owed = [self.quota - self.booked(v) - (v.id in seated) for v in self.finalists()]
            allowed = self.feasible(owed)
        if match := self.attempt(allowed, self.season.add_match, list(seated), trial=trial):
            self.roll_over()
            self.remember(match)

    @precondition(lambda self: self.matches)
    @rule(pick=picks)
    def start(self, pick):
        match = self.choose(pick, self.matches)
        allowed = match.state == "scheduled" and not self.is_overdue()
        if self.attempt(allowed, self.season.start, match.id):
            match.state = "started"

    @precondition(lambda self: self.matches)
    @rule(pick=picks, ranks=st.lists(st.integers(0, 2), min_size=4, max_size=4))
    def record(self, pick, ranks):
        match = self.choose(pick, self.matches)
        if match.ranks:
            self.try_recording(match, match.ranks)
        self.try_recording(match, ranks)

    def try_recording(self, match, ranks):
        ranks = ranks[: len(match.versions)]
        allowed = match.state != "void" and match.ranks in (None, ranks)
        if self.attempt(allowed, self.season.record, match.id, ranks) and not match.ranks:
            if match.state == "started":
                self.roll_over()
            match.state, match.ranks = "finished", ranks
            self.queue.append(match)
            self.close_if_over()

    @precondition(lambda self: self.matches)
    @rule(pick=picks)
    def void(self, pick):
        match = self.choose(pick, self.matches)
        if self.attempt(match.state in ("scheduled", "started"), self.season.void, match.id):
            self.cancel([match], "CANCELLED")

    @rule(limit=st.sampled_from([None, 1]))
    def count(self, limit):
        assert self.season.count(limit=limit) == [match.id for match in self.queue[:limit]]
        self.rate(limit)

    def rate(self, limit):
        for match in self.queue[:limit]:
            self.queue.remove(match)
            match.state = "counted"
            if match.trial:
                SEEN["trial"] += 1
                continue
            seated = [self.versions[version] for version in match.versions]
            rated = PEER.rate([(trueskill.Rating(v.mu, v.sigma),) for v in seated], match.ranks)
            match.changes = [astuple(s.rating_change) for s in self.season.match(match.id).seats]
            for version, (after,), change in zip(seated, rated, match.changes, strict=True):
                assert change == pytest.approx((version.mu, version.sigma, *after), abs=1e-4)
                version.mu, version.sigma = change[2:]
                SEEN["rated after succession"] += version.state == "superseded"
            SEEN["rated after its round"] += match.round < self.round
            SEEN["rated after the close"] += self.state == "closed"

    @rule(ranks=st.permutations([0, 1, 1, 2]))
    def play(self, ranks):
        self.schedule(None)
        for match in self.matches.values():
            if match.state in ("scheduled", "started"):
                self.try_recording(match, ranks)
        self.count(None)

    # The calendar

    def new_round(self, quota, reset):
        self.rate(None)
        active = self.having("active")
        average = sum(v.mu for v in active) / max(len(active), 1)
        for version in active:
            SEEN["floored"] += version.sigma < 6
            version.sigma = max(version.sigma, 6)
            version.mu = average + (1 - self.policy.shrink) * (version.mu - average)
        self.cancel(self.unstarted(*self.versions.values()), "ROUND_ENDED")
        self.round, self.quota, self.reset = self.round + 1, quota, reset

    def is_overdue(self):
        return self.reset is not None and self.now >= self.reset

    def roll_over(self):
        if self.is_overdue():
            self.new_round(2, next(t for t in range(self.reset, 10**9, WEEK) if t > self.now))

    @rule(days=st.sampled_from([1, 6, 7, 20]), advance=st.booleans())
    def wait(self, days, advance):
        self.now += days * DAY
        if advance:
            self.season.advance()
            self.roll_over()

    @rule()
    def open_round(self):
        if self.attempt(self.policy.rounds and self.state == "running", self.season.open_round):
            self.new_round(2, self.now + WEEK)

    @precondition(lambda self: self.steps > 10)
    @rule(accept=st.booleans())
    def submissions(self, accept):
        change = self.season.open_submissions if accept else self.season.close_submissions
        if self.attempt(self.state == "running", change):
            self.accepting = accept

    @precondition(lambda self: self.steps > 15)
    @rule(prepare=st.booleans(), quota=st.integers(1, 3))
    def open_finals(self, prepare, quota):
        if prepare:
            self.submissions(False)
            for version in self.having("pending"):
                self.try_withdrawing(version)
        ready = self.state == "running" and not self.accepting and not self.having("pending")
        owed = [quota for _ in self.finalists()]
        if self.attempt(
            ready and owed and self.feasible(owed), self.season.open_finals, quota=quota
        ):
            self.new_round(quota, None)
            self.state = "finals"

    @precondition(lambda self: self.state != "running")
    @rule(quota=st.integers(1, 4))
    def set_finals_quota(self, quota):
        over = self.unstarted(*[v for v in self.finalists() if self.booked(v) > quota])
        owed = [quota - self.booked(v, skip=[m.id for m in over]) for v in self.finalists()]
        allowed = self.state == "finals" and self.feasible(owed)
        if self.attempt(allowed, self.season.set_finals_quota, quota):
            SEEN["quota altered"] += quota != self.quota
            self.quota = quota
            self.cancel(over, "QUOTA_LOWERED")

    @precondition(lambda self: self.steps > 30)
    @rule()
    def close(self):
        if self.attempt(self.state != "closed", self.season.close):
            self.store_podium()

    def close_if_over(self):
        idle = all(match.state not in ("scheduled", "started") for match in self.matches.values())
        if self.state == "finals" and idle:
            met = all(self.booked(version) == self.quota for version in self.finalists())
            if met:
                SEEN["finals completed"] += 1
                self.store_podium()

    def store_podium(self):
        self.rate(None)
        self.state, self.accepting, self.reset = "closed", False, None
        self.podium = self.season.podium()
        best = [row for row in self.season.standings() if not row.baseline][:3]
        assert [row.place for row in self.podium] == [1, 2, 3][: len(best)]
        assert [astuple(row)[1:] for row in self.podium] == [astuple(row)[1:] for row in best]
