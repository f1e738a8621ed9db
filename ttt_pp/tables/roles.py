"""Which column of a header plays which role, and so which layout the table has."""

import itertools
import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field

from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.words import flag, quoted
from ttt_pp.tables import vocabulary as known
from ttt_pp.tables.options import STAKES, Log, Options, suggestion

_ROLES = {layout: roles.split() for layout, roles in known.LAYOUTS.items()}
_COMMON = ("time", "age", *STAKES)
_LABELS = {"rank": "rank (lower is better)", "score": "score (higher is better)"}
_SEVERAL = ("winner", "loser", "first", "second", "event", "age", "time")


def squeezed(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _places(columns: dict[str, list[int]]) -> set[int]:
    return {place for places in columns.values() for place in places}


def _marks_of(first: str, second: str) -> set[tuple[str, str]]:
    """Return the opposites that two columns' names bear in the usual order, as home then away."""
    first, second = squeezed(first), squeezed(second)
    return {(a, b) for a, b in known.OPPOSITES if re.search(a, first) and re.search(b, second)}


@dataclass
class Roles:
    """A layout, and the places in the header of the columns that it reads.

    Attributes
    ----------
    columns : dict
        By role.
    named : dict
        For each option that names columns, such as ``effect``, those of each name given: one
        column, or one for each side.
    witnesses : dict
        Columns that are read only to check the others, or to replace them, by kind.
    """

    header: Sequence[str]
    layout: str
    columns: dict[str, list[int]]
    named: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    witnesses: dict[str, list[int]] = field(default_factory=dict)
    wide: bool = False

    @property
    def used(self) -> list[int]:
        """Every column that is read."""
        groups = (self.columns, self.witnesses, *self.named.values())
        return sorted({place for group in groups for place in _places(group)})

    @property
    def sides(self) -> list[str]:
        """The roles of a row's two sides, if it has two."""
        return [] if self.layout == "participants" else _ROLES[self.layout][:2]

    @property
    def facing(self) -> bool:
        """Whether each row is told from its first side, whose opponent the second is."""
        names = [self.header[place] for place in self.columns.get("second", [])]
        return any(re.search("(?i)opp|against|versus|^vs", name) for name in names)

    @property
    def turned(self) -> bool:
        """Whether the first side is the one that usually comes second, such as the away side."""
        sides = [self.header[self.columns[r][0]] for r in ("first", "second") if r in self.columns]
        return bool(sides and _marks_of(*sides[::-1]))

    def __str__(self) -> str:
        return "; ".join(
            f"{_LABELS.get(role, role.replace('_', ' '))} = "
            + " + ".join(self.header[place] or "(no name)" for place in places)
            for role, places in self.columns.items()
        )


class NoLayout(InvalidParameter):
    """The line is not a header that can be used."""


@dataclass(frozen=True)
class Finder:
    """Finds roles in the headers of one source. ``fixtures`` need no columns of results."""

    source: str
    options: Options
    log: Log
    fixtures: bool = False
    guess_wide: bool = False

    def __call__(self, header: Sequence[str]) -> Roles:
        names = _Header(self.source, header)
        given = {
            role: [names.place(name, f"{role}_column") for name in chosen]
            for role, chosen in self.options.columns.items()
        }
        for role, places in given.items():
            if len(places) > 1 and role not in _SEVERAL:
                raise InvalidParameter(f"{flag(f'{role}_column')} takes one column, not several.")
        if self.options.wide or self.guess_wide:
            return self._wide(names, given)
        for rare, layout in itertools.product((False, True), _ROLES):
            if given.keys() <= {*_COMMON, *_ROLES[layout]}:
                columns = self._columns(layout, names, given, rare)
                needs = known.NEEDS[layout][: 1 if self.fixtures else None]
                if all(any(columns.keys() >= set(r.split()) for r in need) for need in needs):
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
            "score (--event-column, --competitor-column, --rank-column, --score-column). For a "
            "column for each item, see --wide, and to name columns by position, --no-header."
        )

    def _wide(self, names: "_Header", given: dict[str, list[int]]) -> Roles:
        """Return as items all the columns that say nothing of the row as a whole."""
        podium = self.guess_wide and names.matching(known.PLACES)
        if podium or sum(map(bool, names.header)) < 2 + self.guess_wide:
            raise NoLayout(f"{self.source} needs a header that names each item, to be wide.")
        columns = {"time": names.first_match(known.SINGLE["time"])} | given
        columns = {role: places for role, places in columns.items() if places}
        roles = Roles(names.header, "participants", columns, wide=True)
        roles.named = self._named(roles, names)
        labels = {*roles.used, *names.matching("|".join([known.ROW_LABELS, *known.SINGLE["time"]]))}
        roles.columns["item"] = [i for i in range(len(names.header)) if i not in labels]
        return roles

    def _columns(
        self, layout: str, names: "_Header", given: dict[str, list[int]], rare: bool
    ) -> dict[str, list[int]]:
        # A column of importance or noise may play another role too, such as naming the event.
        stakes = {role: given[role] for role in STAKES if given.get(role)}
        given = {role: places for role, places in given.items() if role not in STAKES}
        found, options = dict(given), self.options
        if layout != "participants":
            pairs = (
                known.WINNERS if layout == "winners" else known.RARE_SIDES if rare else known.SIDES
            )
            found = names.sides(pairs, _ROLES[layout][:2], given, rare) | given
        unwanted = set() if options.home_advantage else {"neutral"}
        if options.outcome != "both":
            if "result" in given:
                found = {k: v for k, v in found.items() if k in given or not k.endswith("_score")}
            if found.get("first_score") and found.get("second_score"):
                unwanted.add("result")
            if found.get("score") or found.get("won"):
                unwanted |= {"rank", "score"}
        patterns = known.RARE if rare else known.SINGLE
        for role in [r for r in ("time", *_ROLES[layout]) if r in patterns.keys() - unwanted]:
            claimed = options.covariate + options.effect * (role == "team")
            taken = _places(found).union(*(names.matching(squeezed(name)) for name in claimed))
            # Without teams, a weight is more likely a jockey's or a boxer's.
            if role not in found and (role != "weight" or found.get("team")):
                found[role] = names.first_match(patterns[role], taken)
        if layout == "participants":
            if "event" not in given:
                found["event"] += names.matching(rf"({known.ROUND})(id|no)?", _places(found))
            if found.get("rank") and found.get("score") and options.outcome in (None, "ranks"):
                del found["score"]
        return {role: found[role] for role in ("time", *_ROLES[layout]) if found.get(role)} | stakes

    def _named(self, roles: Roles, names: "_Header") -> dict[str, dict[str, list[int]]]:
        named = {
            option: {n: names.for_sides(n, option, roles) for n in getattr(self.options, option)}
            for option in ("effect", "competitor_effect", "covariate")
        }
        return named | {"where": {n: [names.place(n, "where")] for n, _, _ in self.options.where}}

    def _completed(self, roles: Roles, names: "_Header") -> Roles:
        options, paired = self.options, roles.layout != "participants"
        roles.named = self._named(roles, names)
        ages = [names.place(name, "age_column") for name in options.columns.get("age", ())]
        if ages and len(ages) != 1 + paired:
            raise InvalidParameter(f"{flag('age_column')} takes one column for each side of a row.")
        if "age" not in options.columns:
            ages = names.of_sides("age", roles)
        if len(ages) == 1 + paired and "time" in roles.columns and not self.fixtures:
            roles.columns["age"] = ages
        for place in sorted(set(roles.used) - names.settled):
            if names.header.count(roles.header[place]) > 1:
                raise InvalidParameter(
                    f"{self.source} has several columns named {roles.header[place]!r}. Rename "
                    "them, such as home_score and away_score, or winner1 and winner2. Or give "
                    f"their positions, such as {place + 1}, to flags such as --second-column."
                )
        roles.witnesses = self._witnesses(roles, names)
        return roles

    def _witnesses(self, roles: Roles, names: "_Header") -> dict[str, list[int]]:
        given, paired, header = self.options.columns, bool(roles.sides), names.header
        taken = _places(roles.columns)
        decided = self.fixtures or "draw" in roles.columns or given.keys() & {"result", "draw"}
        wanted = {"result": paired and not decided, "won": not paired}
        wanted["weight"] = paired and "weight" not in given
        found = {
            kind: [
                i for p in patterns for i in names.matching(p, () if kind == "remark" else taken)
            ]
            for kind, patterns in known.WITNESSES.items()
            if wanted.get(kind, True)
        }
        pairs = (names.of_sides(stem, roles) for stem in ("sets|frames|legs|maps", "games|goals"))
        found["scores"] = next((two for two in pairs if len(set(two) - taken) == 2), [])
        # A first column with no name numbers the rows.
        return {
            kind: [i for i in places if (header.count(header[i]) == 1 if header[i] else i)]
            for kind, places in found.items()
        }


class _Header:
    def __init__(self, source: str, header: Sequence[str]) -> None:
        self.source, self.header = source, list(header)
        self.names = [squeezed(name) for name in header]
        self.settled: set[int] = set()  # Columns that are told from namesakes by their position.

    def place(self, name: str, option: str) -> int:
        if name in self.header:
            return self.header.index(name)
        if squeezed(name) and squeezed(name) in self.names:
            return self.names.index(squeezed(name))
        for place, own in enumerate(self.header) if name.isdigit() else ():
            unclear = own in ("", f"column {name}") or self.header.count(own) > 1
            if name == str(place + 1) and unclear:
                self.settled.add(place)
                return place
        hint = f" If it has no header, pass {flag('no_header')}." * name.isdigit()
        raise NoLayout(
            f"{self.source} has no column {name!r}, which {flag(option)} needs."
            f"{suggestion(name, self.header)} Its columns are {quoted(self.header)}.{hint}"
        )

    def matching(self, pattern: str, taken: Container[int] = ()) -> list[int]:
        matches = re.compile(pattern).fullmatch
        return [i for i, name in enumerate(self.names) if matches(name) and i not in taken]

    def first_match(self, patterns: Sequence[str], taken: Container[int] = ()) -> list[int]:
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
        self,
        pairs: Sequence[tuple[str, str]],
        roles: Sequence[str],
        given: dict[str, list[int]],
        rare: bool,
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
        marks += known.MARKS if roles[0] == "first" else known.WINNERS
        scores = self.pair("score", marks) or self.pair(known.POINTS, marks)
        if not scores and roles[0] == "first":
            scores = self.pair("g", [("fth", "fta"), ("h", "a")])
        if rare and not scores and roles[0] == "first":
            scores = self.pair("wins?|won|winner", marks)
        if not scores and roles[0] == "first" and (rare or self.matching("opp.*")):
            named = ([*self.matching(a)[:1], *self.matching(b)[:1]] for a, b in known.SCORES)
            scores = next((pair for pair in named if len(pair) == 2), [])
        self.align(scores, [given.get(role, []) for role in roles])
        after = [places[-1] + 1 for role in roles if (places := (found | given).get(role))]
        if not scores and len(set(after) & set(self.matching(rf"({known.POINTS})1?"))) == 2:
            self.settled.update(scores := after)  # as in Visitor, PTS, Home, PTS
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
        for tail in (t for t in known.TAILS if pair[0] != "w" or not re.fullmatch(t, "")):
            sides = [self.matching(rf"{mark}({tail})") for mark in pair]
            if all(sides):
                return [self._one_a_member(side) for side in sides]
        return []

    def _one_a_member(self, side: list[int]) -> list[int]:
        """Of ``winner`` and ``winner_name``, which are one member, keep the name."""
        named = {self.names[i].removesuffix("name") for i in side if self.names[i].endswith("name")}
        return [i for i in side if self.names[i] not in named]

    def of_sides(self, stem: str, roles: Roles) -> list[int]:
        """Return the one column of that name, or else one for each of two sides, or none."""
        if (found := self.matching(stem)) or not roles.sides:
            return found if len(found) == 1 else []
        first, second = sides = [roles.columns[role] for role in roles.sides]
        marks = known.WINNERS if roles.layout == "winners" else known.RARE_SIDES + known.MARKS
        found = self.pair(stem, [(self.names[first[0]], self.names[second[0]]), *marks])
        self.align(found, sides)
        return found

    def for_sides(self, name: str, option: str, roles: Roles) -> list[int]:
        """Return the column of that name, or a pair such as ``home_car`` and ``away_car``."""
        listed = name.partition(":")[2].split(",")
        if option == "covariate" and len(listed) == 2 and roles.sides and name not in self.header:
            return [self.place(one.strip(), option) for one in listed]
        pair = self.of_sides(squeezed(name), roles)
        return pair if len(pair) == 2 else [self.place(name, option)]


def find_header(lines: Iterable[Sequence[str]], finder: Finder) -> tuple[int, Roles]:
    """Return the first line that names a layout's columns, and their roles."""
    faults: list[tuple[int, NoLayout]] = []
    for number, cells in enumerate(lines):
        header = [cell.strip().strip("\ufeff") for cell in cells]
        if any(header):
            if finder.options.no_header:
                return number, finder([f"column {place + 1}" for place in range(len(header))])
            try:
                return number, finder(header)
            except NoLayout as fault:
                last = max(place for place, name in enumerate(header) if name)
                faults.append((sum(not name[:1].isdigit() for name in header[: last + 1]), fault))
    if not faults:
        raise NoLayout(f"{finder.source} is empty. It needs a header and rows of results.")
    # Titles are narrow, and results have numbers, so the first line with most words is the header.
    raise max(faults, key=lambda fault: fault[0])[1]
