"""Which column of a header plays which role, and so which layout the table has."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import flag, quoted
from ttt_pp.tables.options import STAKES, Options, suggestion

Layout = Literal["winners", "sides", "participants"]

_EVENT = "event|match|game|race|heat|contest"
_ROUND = "round|tournament|session|table|season"
_PERSON = "competitor|player|participant|driver|athlete|runner|rider"
_POINTS = "score|goals|points|pts|runs"
# For each role, patterns of squeezed names, the most trusted first.
_SINGLE = {
    "time": (
        "date",
        "datetime|timestamp",
        rf"({_EVENT}|tourney|tournament|start|utc)(date|day)|date(played|utc)|played(at|on)?",
        "datum|fecha|when|day",
        "time|t",
        "period|week|month|year",
    ),
    "draw": ("(is)?(draw|drawn|tie|tied)",),
    "neutral": ("(is)?neutral(venue|site|ground|location)?",),
    "result": ("result|outcome|ftr", "winner", "(final)?score|ft"),
    "event": (rf"({_EVENT})id", rf"({_EVENT})(name|no|number)?"),
    "competitor": (rf"({_PERSON})(name)?|name", rf"({_PERSON})id", "team(name)?"),
    "team": ("team(name|id)?|side",),
    "rank": ("position|place|placing|placement|finish(ing)?(position)?|pos", "rank|ranking"),
    "score": (_POINTS,),
    "weight": ("weight",),
    "home": ("(is|at)?home|winner(at)?home",),
}
_STEMS = (_PERSON + "|team|side|fighter|name|model|p").split("|")
_WINNERS = (("winner", "loser"), ("winning", "losing"), ("w", "l"))
_SIDES = (
    *(("home", "away"), ("home", "visitor"), ("host", "guest"), ("white", "black")),
    *((stem + a, stem + b) for stem in _STEMS for a, b in ("12", "ab", ("one", "two"))),
    *(("first", "second"), ("red", "blue"), ("player", "opponent"), ("team", "opponent")),
    ("a", "b"),
)
# What follows a side's mark in the names of its members' columns, the most trusted first.
_TAILS = (
    rf"(({_PERSON})(\d\d?|[ab])?|p\d\d?)(name)?",
    "team(name)?",
    r"(\d*|partner)name",
    r"(\d\d?|[ab]|partner)?",
)
_MARKS = (("1", "2"), ("a", "b"), ("home", "away"), ("h", "a"), ("for", "against"))
_ROLES: dict[Layout, tuple[str, ...]] = {
    "winners": ("winner", "loser", "first_score", "second_score", "draw", "home", "neutral"),
    "sides": ("first", "second", "first_score", "second_score", "result", "neutral"),
    "participants": ("event", "competitor", "team", "rank", "score", "weight", "home", "neutral"),
}
_COMMON = ("time", "age", *STAKES)
_LABELS = {"rank": "rank (lower is better)", "score": "score (higher is better)"}
_OPPOSITES = (
    ("home|host|^(ft)?hg$", "away|visitor|guest|^(ft)?ag$"),
    *(("white", "black"), ("red", "blue"), ("1$", "2$")),
)
_SEVERAL = ("winner", "loser", "first", "second", "event", "age")


def squeezed(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _marks_of(first: str, second: str) -> set[tuple[str, str]]:
    """Return the opposites that two columns' names bear in the usual order, as home then away."""
    first, second = squeezed(first), squeezed(second)
    return {(a, b) for a, b in _OPPOSITES if re.search(a, first) and re.search(b, second)}


@dataclass
class Roles:
    """A layout, and the places in the header of the columns that it reads.

    Attributes
    ----------
    columns : dict
        By role.
    effects, competitor_effects, covariates : dict
        By the name given: one column, or one for each side.
    filters : dict
        By the name given.
    witnesses : dict
        Columns that are read only to check the others: a second "result", and the larger "period"
        that the time may count within.
    """

    header: Sequence[str]
    layout: Layout
    columns: dict[str, list[int]]
    effects: dict[str, list[int]] = field(default_factory=dict)
    competitor_effects: dict[str, list[int]] = field(default_factory=dict)
    covariates: dict[str, list[int]] = field(default_factory=dict)
    filters: dict[str, list[int]] = field(default_factory=dict)
    witnesses: dict[str, list[int]] = field(default_factory=dict)

    @property
    def used(self) -> list[int]:
        """Every column that is read."""
        groups = (
            self.columns,
            self.effects,
            self.competitor_effects,
            self.covariates,
            self.filters,
        )
        lists = [places for group in (*groups, self.witnesses) for places in group.values()]
        return sorted({place for places in lists for place in places})

    @property
    def turned(self) -> bool:
        """Whether the first side is the one that usually comes second, such as the away side."""
        sides = [self.header[self.columns[r][0]] for r in ("first", "second") if r in self.columns]
        return bool(sides and _marks_of(*sides[::-1]))

    def __str__(self) -> str:
        return "; ".join(
            f"{_LABELS.get(role, role.replace('_', ' '))} = "
            + " + ".join(self.header[place] for place in places)
            for role, places in self.columns.items()
        )


class NoLayout(InvalidParameter):
    """The line is not a header that can be used."""


@dataclass(frozen=True)
class Finder:
    """Finds roles in the headers of one source. ``fixtures`` need no columns of results."""

    source: str
    options: Options
    fixtures: bool = False

    def __call__(self, header: Sequence[str]) -> Roles:
        names = _Header(self.source, header)
        given = {
            role: [names.place(name, f"{role}_column") for name in chosen]
            for role, chosen in self.options.columns.items()
        }
        for role, places in given.items():
            if len(places) > 1 and role not in _SEVERAL:
                raise InvalidParameter(f"{flag(f'{role}_column')} takes one column, not several.")
        for layout in _ROLES:
            if given.keys() <= {*_COMMON, *_ROLES[layout]}:
                columns = self._columns(layout, names, given)
                if self._suffices(layout, columns):
                    return self._completed(Roles(header, layout, columns), names)
        flags = ", ".join(
            f"--{role.replace('_', '-')}-column" for role in given if role not in _COMMON
        )
        raise NoLayout(
            f"{self.source}: the columns {quoted(header)} fit no layout"
            f"{flags and ' that takes ' + flags}. The header must name a "
            "winner and a loser (--winner-column, --loser-column); or two sides and their scores "
            "or a result (--first-column, --second-column, --first-score-column, "
            "--second-score-column, --result-column); or an event, a competitor and a rank or "
            "score (--event-column, --competitor-column, --rank-column, --score-column)."
        )

    def _columns(
        self, layout: Layout, names: "_Header", given: dict[str, list[int]]
    ) -> dict[str, list[int]]:
        # A column of importance or noise may play another role too, such as naming the event.
        stakes = {role: given[role] for role in STAKES if given.get(role)}
        given = {role: places for role, places in given.items() if role not in STAKES}
        found, both = dict(given), self.options.outcome == "both"
        if layout != "participants":
            pairs = _WINNERS if layout == "winners" else _SIDES
            found = names.sides(pairs, _ROLES[layout][:2], given) | given
        if "result" in given and not both:
            found = {k: v for k, v in found.items() if k in given or not k.endswith("_score")}
        for role in self._singles(layout, found):
            taken = {place for places in found.values() for place in places}
            taken |= {i for name in self.options.covariate for i in names.matching(squeezed(name))}
            if role == "team":
                taken |= {i for name in self.options.effect for i in names.matching(squeezed(name))}
            # Without teams, a weight is more likely a jockey's or a boxer's.
            if role not in found and (role != "weight" or found.get("team")):
                found[role] = names.first_match(_SINGLE[role], taken)
        if layout == "participants":
            if "event" not in given:
                taken = {place for places in found.values() for place in places}
                found["event"] = found["event"] + names.matching(rf"({_ROUND})(id|no)?", taken)
            if found.get("rank") and found.get("score") and self.options.outcome in (None, "ranks"):
                del found["score"]
        return {role: found[role] for role in ("time", *_ROLES[layout]) if found.get(role)} | stakes

    def _singles(self, layout: Layout, found: dict[str, list[int]]) -> list[str]:
        """Return the roles of one column that are worth looking for."""
        unwanted = set() if self.options.home_advantage else {"home", "neutral"}
        if self.options.outcome != "both":
            if found.get("first_score") and found.get("second_score"):
                unwanted.add("result")
            if layout == "participants" and found.get("score"):
                unwanted.add("rank")
        return [r for r in ("time", *_ROLES[layout]) if r in _SINGLE and r not in unwanted]

    def _suffices(self, layout: Layout, columns: dict[str, list[int]]) -> bool:
        has = columns.keys()
        if layout == "winners":
            return has >= {"winner", "loser"}
        if layout == "sides":
            decided = self.fixtures or "result" in has or has >= {"first_score", "second_score"}
            return has >= {"first", "second"} and decided
        decided = self.fixtures or bool(has & {"rank", "score"})
        return "competitor" in has and bool(has & {"event", "time"}) and decided

    def _completed(self, roles: Roles, names: "_Header") -> Roles:
        options, paired = self.options, roles.layout != "participants"
        roles.effects = {n: names.for_sides(n, "effect", paired) for n in options.effect}
        roles.competitor_effects = {
            n: names.for_sides(n, "competitor_effect", paired) for n in options.competitor_effect
        }
        for places in (*roles.effects.values(), *roles.competitor_effects.values()):
            names.align(places, [roles.columns.get(role, []) for role in ("first", "second")])
        for text in options.covariate:
            pair = [] if text in names.header else text.partition(":")[2].split(",")
            pair = [names.place(name.strip(), "covariate") for name in pair if len(pair) == 2]
            found = pair if paired and pair else names.of_sides(squeezed(text), roles)
            roles.covariates[text] = found or [names.place(text, "covariate")]
        ages = [names.place(name, "age_column") for name in options.columns.get("age", ())]
        if ages and len(ages) != 1 + paired:
            raise InvalidParameter(f"{flag('age_column')} takes one column for each side of a row.")
        if "age" not in options.columns:
            ages = names.of_sides("age", roles)
        if len(ages) == 1 + paired and "time" in roles.columns and not self.fixtures:
            roles.columns["age"] = ages
        roles.filters = {name: [names.place(name, "where")] for name, _, _ in options.where}
        for place in roles.used:
            if list(roles.header).count(roles.header[place]) > 1:
                raise InvalidParameter(
                    f"{self.source} has several columns named {roles.header[place]!r}. Rename "
                    "them, such as home_score and away_score, or winner1 and winner2."
                )
        roles.witnesses = self._witnesses(roles, names)
        return roles

    def _witnesses(self, roles: Roles, names: "_Header") -> dict[str, list[int]]:
        given, found = self.options.columns, {}
        time = roles.columns.get("time", [])
        if time and "time" not in given and names.names[time[0]] in ("day", "week", "month"):
            found["period"] = names.matching("year|season|month|week", set(time))
        decided = self.fixtures or {"result", "draw"} & {*roles.columns, *given}
        if roles.layout != "participants" and not decided:
            taken = {place for places in roles.columns.values() for place in places}
            found["result"] = names.matching("|".join(_SINGLE["result"]), taken)
        header = list(roles.header)
        return {k: [i for i in v if header.count(header[i]) == 1] for k, v in found.items()}


class _Header:
    def __init__(self, source: str, header: Sequence[str]) -> None:
        self.source, self.header = source, list(header)
        self.names = [squeezed(name) for name in header]

    def place(self, name: str, option: str) -> int:
        if name in self.header:
            return self.header.index(name)
        if squeezed(name) and squeezed(name) in self.names:
            return self.names.index(squeezed(name))
        raise NoLayout(
            f"{self.source} has no column {name!r}, which {flag(option)} needs."
            f"{suggestion(name, self.header)} Its columns are {quoted(self.header)}."
        )

    def matching(self, pattern: str, taken: set[int] | None = None) -> list[int]:
        matches = re.compile(pattern).fullmatch
        return [i for i, name in enumerate(self.names) if matches(name) and i not in (taken or ())]

    def first_match(self, patterns: Sequence[str], taken: set[int]) -> list[int]:
        return next(filter(None, (self.matching(pattern, taken) for pattern in patterns)), [])[:1]

    def _mentions(self, marks: tuple[str, str]) -> bool:
        return all(any(mark in name for name in self.names) for mark in marks)

    def pair(self, stem: str, marks: Sequence[tuple[str, str]]) -> list[int]:
        """Return two columns such as ``home_goals`` and ``away_goals``, or none."""
        for pair in filter(self._mentions, marks):
            one, two = (self.matching(rf"{m}(team)?({stem})|({stem}){m}") for m in pair)
            if one and two:
                return [one[0], two[0]]
        return []

    def align(self, pair: list[int], sides: list[list[int]]) -> None:
        """Turn a pair such as home and away goals round, if the sides are away and home."""
        if len(pair) == 2 and all(sides):
            second, first = self.names[sides[1][0]], self.names[sides[0][0]]
            if _marks_of(second, first) & _marks_of(*(self.names[place] for place in pair)):
                pair.reverse()

    def sides(
        self, pairs: Sequence[tuple[str, str]], roles: Sequence[str], given: dict[str, list[int]]
    ) -> dict[str, list[int]]:
        """Return the members' columns of two sides, and their scores' columns."""
        found: dict[str, list[int]] = {}
        marks = list(pairs)
        if all(given.get(role) for role in roles):
            one, two = (re.escape(self.names[given[role][0]]) for role in roles)
            marks.insert(0, (one, two))
        else:
            for pair in filter(self._mentions, pairs):
                if members := self._members(pair):
                    found, marks = dict(zip(roles, members, strict=True)), [pair]
                    break
        marks += _MARKS if roles[0] == "first" else _WINNERS
        scores = self.pair(_POINTS, marks)
        if not scores and roles[0] == "first":
            scores = self.pair("g", [("fth", "fta"), ("h", "a")])
        self.align(scores, [given.get(role, []) for role in roles])
        return found | {
            role: [place]
            for role, place in zip(("first_score", "second_score"), scores, strict=False)
        }

    def _members(self, pair: tuple[str, str]) -> list[list[int]]:
        """Return the columns of each side's members, if both marks have some."""
        third = re.sub(r"(?<=.)a$", "c", re.sub("1$", "3", re.sub("one$", "three", pair[0])))
        if third != pair[0] and self.matching(rf"{third}(name|id)?"):
            return []  # With player1 to player4, nothing says who plays with whom.
        # Alone, W and L count wins and losses, and W1 and L1 are the games of a set.
        for tail in _TAILS[: 3 if pair[0] == "w" else None]:
            sides = [self.matching(rf"{mark}({tail})") for mark in pair]
            if all(sides):
                return [self._one_a_member(side) for side in sides]
        return self._members_by_id(pair)

    def _members_by_id(self, pair: tuple[str, str]) -> list[list[int]]:
        sides = [self.matching(rf"{mark}(team|{_PERSON}|p)?\d?id") for mark in pair]
        return sides if all(sides) else []

    def _one_a_member(self, side: list[int]) -> list[int]:
        """Of ``winner`` and ``winner_name``, which are one member, keep the name."""
        named = {self.names[i].removesuffix("name") for i in side if self.names[i].endswith("name")}
        return [i for i in side if self.names[i] not in named]

    def of_sides(self, stem: str, roles: Roles) -> list[int]:
        """Return the one column of that name, or else one for each of two sides, or none."""
        sides = [roles.columns[role] for role in _ROLES[roles.layout][:2] if role in roles.columns]
        found = self.matching(stem)
        if not found and roles.layout != "participants":
            own = (self.names[sides[0][0]], self.names[sides[1][0]])
            found = self.pair(
                stem, [own, *(_WINNERS if "winner" in roles.columns else _SIDES + _MARKS)]
            )
            self.align(found, sides)
            return found
        return found if len(found) == 1 else []

    def for_sides(self, name: str, option: str, paired: bool) -> list[int]:
        """Return the column of that name, or a pair such as ``home_car`` and ``away_car``."""
        if paired and squeezed(name) not in self.names:
            marks = [*_WINNERS, *_SIDES, *_MARKS]
            if places := self.pair(re.escape(squeezed(name)), marks):
                return places
        return [self.place(name, option)]


def find_header(lines: Iterable[Sequence[str]], finder: Finder) -> tuple[int, Roles]:
    """Return the first line that names a layout's columns, and their roles."""
    faults: list[tuple[int, NoLayout]] = []
    for number, cells in enumerate(lines):
        header = [cell.strip().strip("\ufeff") for cell in cells]
        if any(header):
            try:
                return number, finder(header)
            except NoLayout as fault:
                faults.append((sum(map(bool, header)), fault))
    if not faults:
        raise NoLayout(f"{finder.source} is empty. It needs a header and rows of results.")
    # Titles are narrow, so the first of the widest lines was most likely meant as the header.
    raise max(faults, key=lambda fault: fault[0])[1]
