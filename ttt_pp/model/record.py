"""A history, frozen: its events, its competitors' settings and its model."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ttt_pp.model import extensions
from ttt_pp.model.arrays import Flags, owners_of, sum_runs
from ttt_pp.model.errors import InvalidParameter, TieWithoutDrawProbability
from ttt_pp.model.events import MAX_TEAMS
from ttt_pp.model.likelihood import Scores
from ttt_pp.model.parameters import Model
from ttt_pp.model.rewriting import rewritten
from ttt_pp.model.settings import Changes, Settings
from ttt_pp.model.table import MAX_FIELD_IMPORTANCE, EventTable


@dataclass(frozen=True, eq=False)
class Record:
    """All that an engine needs. Records that differ only in the model share their arrays."""

    table: EventTable
    settings: Settings
    model: Model

    @classmethod
    def of(cls, table: EventTable, model: Model, changes: Changes | None = None) -> Record:
        """Return the record of a table whose competitors have only the settings in ``changes``."""
        settings = Settings.default(len(table.keys))
        if changes:  # The index of a large table is slow to make, and a fit needs none.
            settings = settings.updated(table.index, changes)
        return cls(*extensions.seated(table, settings, model), model)

    def extended(self, table: EventTable, changes: Changes) -> Record:
        """Return this record with more events and keys, and changed settings. It is unchecked."""
        joined = self.table.extended(table) if table.keys else self.table
        settings = self.settings.updated(joined.index, changes)
        return Record(*extensions.seated(joined, settings, self.model), self.model)

    def with_model(self, model: Model) -> Record:
        """Return the same events under another model, which must allow their outcomes."""
        table, settings = self.table, self.settings
        if model.extensions != self.model.extensions:
            if self.model.extensions:
                table, settings = extensions.without_effects(table, settings)
            extensions.check_unreserved(table.keys)
            if model.statistic_sigma is None:
                table = dataclasses.replace(table, statistic=np.array(np.nan))
            table, settings = extensions.seated(table, settings, model)
        elif model.extensions:
            settings = extensions.with_priors(table, settings, model)
        record = Record(table, settings, model)
        record._check_likelihoods()
        record._check_ties()
        return record

    @property
    def as_solved(self) -> Record:
        """The same skills under the events that engines take: rewritten, and unrolled."""
        if self.model.extensions and not self.table.is_rewritten:
            return self._rewritten
        table = self.table.unrolled
        return self if table is self.table else Record(table, self.settings, self.model)

    @cached_property
    def _rewritten(self) -> Record:
        return Record(*rewritten(self.table, self.settings, self.model), self.model).as_solved

    def select(self, events: Any) -> Record:
        """Return the chosen events (indices or a mask). All keys stay, with their indices."""
        return Record(self.table.select(events), self.settings, self.model)

    def with_plain_importance(self) -> Record:
        """Return the same events, as they are to be drawn or forecast.

        Each counts once, its statistics are not known yet, and `Problem` leaves its teams alone.
        """
        if (self.table.importance == 1).all() and not self.model.extensions:
            return self
        table = dataclasses.replace(
            self.table, importance=np.array(1.0), statistic=np.array(np.nan), is_rewritten=True
        )
        return Record(table, self.settings, self.model)

    def without_unplayed(self) -> Record:
        """Return this record without the keys that are in none of its events."""
        kept, competitor = np.unique(self.table.competitor, return_inverse=True)
        keys = tuple(self.table.keys[number] for number in kept)
        table = dataclasses.replace(self.table, keys=keys, competitor=competitor.astype(np.int32))
        return Record(table, self.settings.take(kept), self.model)

    @property
    def is_exact_field(self) -> Flags:
        """Whether each event has three or more teams, under ``fields="exact"``."""
        return self.table.is_field & (self.model.fields == "exact")

    @property
    def can_draw(self) -> Flags:
        """Whether each event has ranks of which equal ones mean a draw, within a margin."""
        return self.table.ranked & ~self.is_exact_field

    @property
    def draws(self) -> Flags:
        """Whether each two adjacent teams drew, in the events where they can."""
        gaps = self.table.layout.gaps
        return gaps.tied[np.repeat(self.can_draw, np.diff(gaps.start))]

    def checked(self) -> Record:
        """Return this record, or raise the named error of its first impossible event."""
        self._check_values()
        self._check_seats()
        self._check_weights()
        self._check_likelihoods()
        self._check_ties()
        return self

    def _check_values(self) -> None:
        table = self.table
        teams = np.diff(table.event_start)
        events, by_team = np.arange(len(table) + 1), table.event_start
        sigma, weight, power = table.score_sigma, table.weight, table.importance
        rules = (
            (~np.isfinite(table.time), events, "a time that is not finite"),
            ((teams < 2) | (teams > MAX_TEAMS), events, f"under 2 or over {MAX_TEAMS:,} teams"),
            ((sigma <= 0) | np.isinf(sigma), events, "a score_sigma that is not a positive number"),
            (
                ~np.isfinite(power) | (power < 0),
                events,
                "an importance that is not a number from 0",
            ),
            (
                ~np.isfinite(table.noise) | (table.noise <= 0),
                events,
                "a noise that is not positive",
            ),
            (table.has_both & ((teams > 2) | ~table.scored), events, "ranks that need two scores"),
            (np.diff(table.team_start) < 1, by_team, "an empty team"),
            (~np.isfinite(table.result), by_team, "a rank or score that is not finite"),
            (
                ~np.isfinite(weight) | _negative_players(self),
                table.team_start[by_team],
                "a weight that is not finite, or is negative and not an effect's",
            ),
        )
        for broken, starts, fault in rules:
            if broken.any():
                event = int(starts.searchsorted(broken.argmax(), "right")) - 1
                raise InvalidParameter(f"The {table.describe(event)} has {fault}. Mend or drop it.")

    def _refuse(self, broken: Any, fault: str) -> None:
        if np.any(broken):
            raise InvalidParameter(f"The {self.table.describe(int(np.argmax(broken)))} has {fault}")

    def _check_likelihoods(self) -> None:
        table, model = self.table, self.model
        ranks, scores = model.rank_likelihood, model.score_likelihood
        for broken, fault in extensions.faults(table, self.settings, model):
            self._refuse(broken, fault)
        if table.is_field.any():
            power = table.importance
            self._refuse(
                table.is_field & ((power % 1 > 0) | (power > MAX_FIELD_IMPORTANCE)),
                "three or more teams, so its importance must be a whole number up to "
                f"{MAX_FIELD_IMPORTANCE}. To make it count for less, raise its noise instead.",
            )
        for likelihood, events, usual in (
            (ranks, ~table.scored, "Probit"),
            (scores, table.scored, "Normal"),
        ):
            if not likelihood.is_gaussian:
                self._refuse(
                    table.is_field & events,
                    f"three or more teams, but {likelihood} is for two. Use {usual}(), or leave "
                    "such events out.",
                )
        if not ranks.is_gaussian:
            self._refuse(
                table.has_both,
                f"both ranks and scores, which needs Probit() and not {ranks}. Use that, or drop "
                "the ranks or the scores.",
            )
        if not scores.is_gaussian:
            first = table.event_start[:-1]
            outcome = Scores.of(table.result[first], table.result[first + 1], 1.0, 1.0)
            impossible, need = scores.fault(outcome)
            if (broken := table.scored & impossible).any():
                seen = " and ".join(f"{table.result[first[broken.argmax()] + i]:g}" for i in (0, 1))
                self._refuse(broken, f"the scores {seen}, but {scores} needs {need}. Mend them.")

    def _check_seats(self) -> None:
        table = self.table
        if len(table.competitor) == 2 * len(table):
            pairs = table.competitor.reshape(-1, 2)
            if not (pairs[:, 0] == pairs[:, 1]).any():
                return
        team = owners_of(table.team_start)
        event = owners_of(table.event_start)[team]
        # A player is unique within its event, and an effect within its team.
        group = np.where(self.settings.effect[table.competitor], team, table.event_start[event])
        seats = np.sort(group.astype(np.int64) * len(table.keys) + table.competitor)
        repeats = seats[1:][seats[1:] == seats[:-1]]
        if len(repeats):
            where, who = divmod(int(repeats[0]), len(table.keys))
            raise InvalidParameter(
                f"{table.keys[who]!r} appears twice in the "
                f"{table.describe(int(event[table.team_start[where]]))}. A key plays once in an "
                "event; only an effect, from --effect or Member(key, effect=True), may sit on "
                "several teams."
            )

    def _check_weights(self) -> None:
        table = self.table
        if table.weight.all():
            return
        idle = sum_runs(np.abs(table.weight), table.team_start) == 0
        count = np.add.reduceat(idle.astype(int), table.event_start[:-1])
        if (undecidable := (count > 1) & table.ranked).any():
            raise InvalidParameter(
                f"The {table.describe(int(undecidable.argmax()))} ranks two teams whose weights "
                "are all 0, so both perform at exactly 0. Give one of them a positive weight."
            )

    def _check_ties(self) -> None:
        table, gaps = self.table, self.table.layout.gaps
        if not gaps.tied.any():
            return
        impossible = gaps.tied & np.repeat(self.can_draw, np.diff(gaps.start))
        remedy = "p_draw is 0. Set p_draw to about the share of games that are drawn"
        if self.model.p_draw > 0:
            remedy = "every member of both teams has beta 0. Give one of them a positive beta"
            beta = self.settings.resolve(self.model).beta
            if beta.all():
                return
            noise = sum_runs(beta[table.competitor], table.team_start)
            impossible = impossible & (noise[gaps.better] + noise[gaps.worse] == 0)
        if impossible.any():
            event = int(gaps.start.searchsorted(impossible.argmax(), "right")) - 1
            other = "record scores"
            if table.is_field[event]:
                other = "use --fields exact (fields='exact'), where equal ranks are no draw"
            raise TieWithoutDrawProbability(
                f"The {table.describe(event)} has a tie, but {remedy}, or {other}."
            )


def _negative_players(record: Record) -> Flags:
    negative = record.table.weight < 0
    return (
        negative & ~record.settings.effect[record.table.competitor] if negative.any() else negative
    )
