"""The front door to one season. Each method is one transaction."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ttt_pp.ladder import counting, entrants, export, matches, members, rounds, standings, values
from ttt_pp.ladder.policy import OPEN, Policy
from ttt_pp.ladder.records import Entry, Match, Standing, Status
from ttt_pp.ladder.store import Scope, Store

if TYPE_CHECKING:
    import pandas as pd

    from ttt_pp.history import History


class Season:
    """One season of a game, from `Ladder.create_season` or `Ladder.season`.

    It keeps no state of its own, so it always shows what the database holds. Versions and matches
    are named by their integer ids. An operation that raises has changed nothing. Threads may share
    it, and take turns with everything else that uses its `Ladder`.

    Attributes
    ----------
    policy : Policy
        The season's rules.
    """

    def __init__(
        self, store: Store, row_id: int, policy: Policy, clock: Callable[[], float]
    ) -> None:
        self._store, self._id, self._clock = store, row_id, clock
        self.policy = policy

    @contextmanager
    def _reading(self) -> Iterator[Scope]:
        with self._store.transaction(write=False) as db:
            yield Scope(db, self._id, self.policy, self._clock())

    @contextmanager
    def _writing(self) -> Iterator[Scope]:
        with self._store.transaction(write=True) as db:
            scope = Scope(db, self._id, self.policy, self._clock())
            yield scope
            rounds.close_if_finals_are_over(scope)

    @contextmanager
    def _in_current_round(self) -> Iterator[Scope]:
        """Write after any reset that is due, as whatever changes the field or begins play must."""
        with self._writing() as scope:
            rounds.open_round_if_due(scope)
            yield scope

    def add_member(self, name: str) -> str:
        """Return a new bearer token for ``name``, revoking any older. Only its hash is stored."""
        with self._writing() as scope:
            return members.add(scope, name)

    def remove_member(self, name: str) -> None:
        """Revoke a member's token."""
        with self._writing() as scope:
            members.remove(scope, name)

    def members(self) -> list[str]:
        """List the members' names."""
        with self._reading() as scope:
            return members.names(scope)

    def submit(self, model: str, *, owner: str, size: int = 0, baseline: bool = False) -> Entry:
        """Submit a model's next version, which then awaits its trial and admission.

        Parameters
        ----------
        model, owner : str
            A model's name is unique in its game, and belongs to its first owner.
        size : int
            In the unit of the policy's ``classes``.
        baseline : bool
            The organiser's own opponent: admitted at once, even when submissions are closed,
            with no quota in the finals and no place on the podium.
        """
        with self._in_current_round() as scope:
            return entrants.submit(scope, model, owner, size, baseline)

    def enter(self, version: int) -> Entry:
        """Submit a version from another season of the game. It brings no rating with it."""
        with self._in_current_round() as scope:
            return entrants.enter(scope, version)

    def admit(self, version: int, *, skip_trial: bool = False) -> Entry:
        """Put a version on the ladder after its trial, in place of its model's previous one.

        ``skip_trial`` admits it without one.
        """
        with self._in_current_round() as scope:
            return entrants.admit(scope, version, skip_trial=skip_trial)

    def withdraw(self, version: int) -> Entry:
        """Reject a pending version or retire an active one, voiding its unstarted matches."""
        with self._in_current_round() as scope:
            entry = entrants.withdraw(scope, version)
            matches.void_unstarted(scope, "WITHDRAWN", version=entry.version)
            return entry

    def entries(self) -> list[Entry]:
        """List every version submitted, in any state, by id."""
        with self._reading() as scope:
            return entrants.entries(scope)

    def schedule(self, *, limit: int | None = None) -> list[Match]:
        """Make and return the matches now due, trials first, after any reset that is due.

        Stored results are counted first. The list is empty when nobody is due a match, those who
        are must finish open ones, there are too few versions to fill the seats, or the season is
        closed.

        ``limit`` is the most matches to make.
        """
        from ttt_pp.ladder import matchmaking  # loads the engines, which readers do without

        with self._in_current_round() as scope:
            return matchmaking.schedule(scope, limit)

    def add_match(self, versions: Iterable[int], *, trial: bool = False) -> Match:
        """Schedule a match between 2 to 100 versions of your choice, in this seat order.

        A ``trial`` changes no rating.
        """
        from ttt_pp.ladder import matchmaking

        with self._in_current_round() as scope:
            return matchmaking.add_match(scope, versions, trial=values.flag(trial, "trial"))

    def start(self, match: int) -> Match:
        """Mark a scheduled match as being played, so that a reset will not void it."""
        with self._in_current_round() as scope:
            return matches.start(scope, match)

    def start_next(self) -> Match | None:
        """Start the round's oldest scheduled match, if any. No two callers get the same one."""
        with self._in_current_round() as scope:
            return matches.start_next(scope)

    def record(
        self, match: int, ranks: Iterable[int], *, scores: Iterable[float] | None = None
    ) -> Match:
        """Store a result, to be counted later. The same again is harmless; another is refused.

        Parameters
        ----------
        match : int
            A scheduled or started match.
        ranks : iterable of int, shape (seats,)
            In seat order. Lower is better, and equal is a tie.
        scores : iterable of float, shape (seats,), optional
            Stored and shown, never rated.
        """
        with self._writing() as scope:
            # The reset would void an unstarted match, though it has evidently been played.
            if matches.get(scope, match).state == "started":
                rounds.open_round_if_due(scope)
            return matches.record(scope, match, ranks, scores)

    def void(self, match: int, *, reason: str = "CANCELLED") -> Match:
        """Cancel a match that has no result. Its seats then owe that match again.

        ``reason`` is kept as its ``void_reason``.
        """
        with self._writing() as scope:
            return matches.void(scope, match, reason)

    def count(self, *, limit: int | None = None) -> list[int]:
        """Rate stored results in the order they were recorded, and return their matches' ids.

        Each match is its own transaction: this may be killed, or run by several processes at once.
        When it runs changes no result, because a reset, a succession, `schedule` and the close
        first count what is waiting. The ids that they count are not returned here.

        ``limit`` is the most results to count.
        """
        most = values.LARGEST_INTEGER if limit is None else values.integer(limit, "limit")
        counted: list[int] = []
        while len(counted) < most:
            with self._writing() as scope:
                match = counting.count_next(scope)
            if match is None:
                break
            counted.append(match)
        return counted

    def match(self, match: int) -> Match:
        """Return one match, with its result and rating changes if it has them."""
        with self._reading() as scope:
            return matches.get(scope, match)

    def matches(self, *, state: str | None = None) -> list[Match]:
        """List the matches by id, all of them or those in one ``state``."""
        with self._reading() as scope:
            return matches.listing(scope, state)

    def advance(self) -> Status:
        """Open the next round if its time has come. Safe to call at any moment."""
        return self._change(rounds.open_round_if_due)

    def open_round(self) -> Status:
        """Open the next round now. The reset after it is a full period away."""
        return self._change(rounds.open_round)

    def close_submissions(self) -> Status:
        """Take no more versions, baselines apart. Pending ones may still be admitted."""
        return self._change(lambda scope: rounds.set_submissions(scope, accept=False))

    def open_submissions(self) -> Status:
        """Take versions again. Not possible once the finals have opened."""
        return self._change(lambda scope: rounds.set_submissions(scope, accept=True))

    def open_finals(self, *, quota: int | None = None) -> Status:
        """Open the last round, after which the season closes by itself.

        Submissions must be closed, with none pending. ``quota`` defaults to the policy's.
        """
        return self._change(lambda scope: rounds.open_finals(scope, quota))

    def set_finals_quota(self, quota: int) -> Status:
        """Change the quota for all finalists, to no less than any has played or started."""
        return self._change(lambda scope: rounds.set_finals_quota(scope, quota))

    def close(self) -> Status:
        """Count the stored results, store the podium and close, stopping any finals early."""
        return self._change(rounds.close)

    def _change(self, operation: Callable[[Scope], None]) -> Status:
        with self._writing() as scope:
            operation(scope)
            rounds.close_if_finals_are_over(scope)  # so that the status shows it
            return rounds.status(scope)

    def status(self) -> Status:
        """Report the state, the round, the next reset and its notice."""
        with self._reading() as scope:
            return rounds.status(scope)

    def standings(self, *, ladder: str = OPEN, retired: bool = False) -> list[Standing]:
        """Return the table of active versions, best first.

        Parameters
        ----------
        ladder : str
            ``"open"``, or a class, which filters that table and renumbers it.
        retired : bool
            Also list superseded and withdrawn versions.
        """
        with self._reading() as scope:
            return standings.table(scope, ladder, retired=retired)

    def podium(self) -> list[Standing]:
        """Return the top three as they stood at the close; before it, nothing."""
        with self._reading() as scope:
            return standings.podium(scope)

    def to_history(self, *, by: str = "version") -> "History":
        """Return the rated matches as a `History`, at times 1, 2, ... in the order of counting.

        It has the season's prior, noise and drift, but not its resets or inheritance.

        Parameters
        ----------
        by : {"version", "model"}
            A competitor is a version, keyed ``"model@id"``, or a model across its versions.
        """
        with self._reading() as scope:
            return export.to_history(scope, by)

    def to_frame(self, *, by: str = "version") -> "pd.DataFrame":
        """Return the events of `to_history`, a row a seat: event, time, competitor, rank.

        ``by`` chooses the competitors, as it does there.
        """
        with self._reading() as scope:
            return export.to_frame(scope, by)

    def to_dict(self) -> dict[str, Any]:
        """Return the whole season but its members, ready for JSON."""
        with self._reading() as scope:
            return export.to_dict(scope)
