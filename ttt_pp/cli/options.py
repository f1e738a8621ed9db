"""The flags that say how to read a file of results, and under which model."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli.output import note, progress, warn
from ttt_pp.model.internal import inside

if TYPE_CHECKING:
    from ttt_pp.history import History
    from ttt_pp.tables.reader import Results

_MODEL = {
    "mu": (float, "The mean of a first skill. Default: 0."),
    "sigma": (float, "The standard deviation of a first skill. Default: 6."),
    "beta": (float, "The standard deviation of a performance. Default: 1."),
    "gamma": (float, "The drift in one unit of time, a day for dates. Default: 0.03."),
    "drift": (str, "Such as sqrt, 'constant(gamma=0.02)+experience' or 'module:Class(a=1)'."),
    "rank_likelihood": (str, "probit (the default), logistic or 'module:Class(a=1)'."),
    "score_likelihood": (
        str,
        "normal (the default), 'student_t(nu=4)', 'poisson(rate=1.3)', skellam, binomial or "
        "'module:Class(a=1)'. Implies --outcome scores.",
    ),
    "p_draw": (float, "The chance that equals tie. Default: the share of two-team events drawn."),
    "fields": (
        str,
        "Events of three or more teams: exact (the default), or chained as in TrueSkill.",
    ),
    "score_sigma": (float, "The noise of a score margin, in skill units. Default: 1."),
    "score_scale": (float, "The points of score that a unit of skill is worth. Default: 1."),
    "effect_sigma": (float, "The standard deviation of an effect's prior. Default: sigma."),
}
_MEANING = {
    "outcome": (
        str,
        "Read scores as 'ranks' (the default), as 'scores', or beside a winner: 'both'.",
    ),
    "importance": (list[str], "How much events count: COLUMN, or COLUMN:VALUE=NUMBER. Repeatable."),
    "noise": (list[str], "Scales events' luck: COLUMN, or COLUMN:VALUE=NUMBER. Repeatable."),
    "home_advantage": (bool, "Give the home side an effect, except at a neutral venue."),
    "effect": (list[str], "A column with an effect for each value, such as a car maker."),
    "competitor_effect": (list[str], "A column with an effect for each competitor and value."),
    "effect_drift_scale": (float, "Let effects drift, at this multiple of the rate. Default: 0."),
    "covariate": (list[str], "A column of numbers with one slope, or a pair's name. Repeatable."),
    "attributes": (Path, "A table of competitors, with birth dates or whatever a drift reads."),
    "unranked": (str, "What a rank such as DNF means: 'last', or 'skip' the row."),
}
_ROWS = {
    "since": (str, "Keep events from this date, year or time on."),
    "until": (str, "Keep events up to and including this date, year or time."),
    "where": (list[str], "Keep rows with COLUMN=VALUE or COLUMN!=VALUE. Repeatable."),
    "top_competitors": (int, "Keep only the events among the N most active competitors."),
}
_COLUMNS = {
    "time_column": (str, "The date or time."),
    "winner_column": (list[str], "The winner. Repeat it for each member."),
    "loser_column": (list[str], "The loser. Repeat it for each member."),
    "draw_column": (str, "True where winner and loser in fact drew."),
    "first_column": (list[str], "The first, or home, side. Repeat it for each member."),
    "second_column": (list[str], "The second side. Repeat it for each member."),
    "first_score_column": (str, "The score of the first side, or of the winner."),
    "second_score_column": (str, "The score of the second side, or of the loser."),
    "result_column": (str, "The result of two sides: 2-1, H/D/A, 1/0.5/0 or the winner's name."),
    "neutral_column": (str, "True at a neutral venue."),
    "event_column": (list[str], "The event, with one row a participant. Repeatable."),
    "competitor_column": (str, "The participant."),
    "team_column": (str, "The participant's team within the event. '' ignores such a column."),
    "rank_column": (str, "The participant's place. Lower is better."),
    "score_column": (str, "The participant's score. Higher is better."),
    "weight_column": (str, "The participant's weight in the team."),
    "home_column": (str, "True where the participant, or the winner, is at home."),
    "age_column": (list[str], "The age, which gives the attribute born. Repeat it for each side."),
    "importance_column": (str, "The event's importance. Read only when named."),
    "noise_column": (str, "The event's noise. Read only when named."),
}
_FILE = {
    "format": (str, "csv, tsv, jsonl (each also with .gz), parquet or xlsx. Default: by suffix."),
    "sheet": (str, "The sheet of a workbook."),
    "encoding": (str, "The text's encoding, such as cp1250."),
    "delimiter": (str, "The character between cells."),
    "decimal": (str, "The decimal mark: '.' or ','."),
    "date_order": (str, "dmy, mdy or ymd, for dates such as 01/02/2024."),
    "time_format": (str, "number, unix, unix-ms, excel, or a pattern such as %d%m%Y."),
    "member_separator": (str, "The text between the members of a team in one cell, such as '/'."),
}
_PANELS: dict[str, dict[str, tuple[Any, str]]] = {
    "Model": _MODEL,
    "Outcomes and effects": _MEANING,
    "Rows": _ROWS,
    "Columns (usual names need no flag)": _COLUMNS,
    "File": _FILE,
}


@dataclass
class Reading:
    """The flags that were given, under the names that `read_history` takes.

    Attributes
    ----------
    given : dict
    notes : list of str
        What has been said on standard error about the files read so far.
    """

    given: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def model(self) -> dict[str, Any]:
        """The model's flags, as arguments of `History.with_model`."""
        from ttt_pp.tables.drift_text import parse_parts

        return parse_parts({name: value for name, value in self.given.items() if name in _MODEL})

    @property
    def options(self) -> dict[str, Any]:
        """The flags that are not the model's."""
        return {name: value for name, value in self.given.items() if name not in _MODEL}

    def history(self, path: Path | str) -> History:
        """Read a file (``-`` is standard input), and say on standard error what was understood."""
        return self.results(path).history

    def results(self, path: Path | str, *, onto: History | None = None) -> Results:
        """Like `history`, with all that is known of the file. ``onto`` holds earlier results."""
        from ttt_pp.tables.advice import advice
        from ttt_pp.tables.reader import read_results

        with progress(f"Reading {path}"):
            results = read_results(path, self.options, self.model, onto=onto)
        self.tell(results.log.notes, results.log.warnings + advice(inside(results.history).record))
        return results

    def tell(self, notes: list[str], warnings: list[str]) -> None:
        """Say notes and warnings on standard error, and keep them for a report."""
        for text in notes:
            note(text)
        for text in warnings:
            warn(text)
        self.notes += notes + [f"Warning: {text}" for text in warnings]


def with_history_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter ``reading`` with every flag that a `Reading` holds.

    Where the command has a parameter of a flag's name, it keeps its own.
    """
    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["reading"]
    added = [
        _parameter(name, kind, text, panel)
        for panel, flags in _PANELS.items()
        for name, (kind, text) in flags.items()
        if name not in own
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        values = {flag.name: arguments.pop(flag.name, None) for flag in added}
        given = {k: v for k, v in values.items() if not (v is None or v is False or v == [])}
        command(reading=Reading(given), **arguments)

    parameters = [*own.values(), *added]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _parameter(name: str, kind: Any, text: str, panel: str) -> inspect.Parameter:
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, help=text, rich_help_panel=panel, show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, option],
    )
