"""``ttt-pp simulate``: draw results from the model, for a file's fixtures or made-up ones."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli import fitting
from ttt_pp.cli.options import Reading, with_history_options
from ttt_pp.cli.output import note, print_json, warn
from ttt_pp.model.errors import InvalidParameter, NonFiniteResult
from ttt_pp.model.internal import inside

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from ttt_pp.model.record import Record


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(simulate)


def _league(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="A made-up league", show_default=False, **more)


@with_history_options
def simulate(
    reading: Reading,
    file: Annotated[
        Path | None, typer.Argument(help="Results to play again. Default: a made-up league.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .tsv, .jsonl or .parquet. Default: print CSV.")
    ] = None,
    skills: Annotated[Path | None, typer.Option(help="Write the true skills here too.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The random seed.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of CSV.")] = False,
    competitors: Annotated[int | None, _league("Default: 20.", min=2)] = None,
    events: Annotated[int | None, _league("Default: 500.", min=1)] = None,
    teams: Annotated[int | None, _league("Teams in an event. Default: 2.", min=2)] = None,
    team_size: Annotated[int | None, _league("Members of a team. Default: 1.", min=1)] = None,
    days: Annotated[int | None, _league("How long it runs. Default: 365.", min=1)] = None,
    total: Annotated[int | None, _league("The points in a game, for binomial.", min=1)] = None,
) -> None:
    """Draw new skills and results from the model, in a form that rate reads."""
    import numpy as np

    from ttt_pp.simulation import replay
    from ttt_pp.tables.export import check_destination, write_table
    from ttt_pp.tables.frames import results_frame
    from ttt_pp.tables.reader import summary

    fitting.check_outputs([file], [out, skills])
    for path in filter(None, (out, skills)):
        check_destination(path)
    sizes = {"competitors": competitors, "events": events, "teams": teams}
    sizes |= {"team_size": team_size, "days": days, "total": total}
    rng = np.random.default_rng(seed)
    fixtures = _fixtures(file, reading, rng, {k: v for k, v in sizes.items() if v is not None})
    record, truth = replay(fixtures, rng)
    if not (np.isfinite(truth).all() and np.isfinite(record.table.result).all()):
        raise NonFiniteResult("The simulated skills overflowed. Use a smaller sigma or drift.")
    note(f"Simulated {summary(record)}.{_flags_to_read(record)}")
    _warn_of_huge_counts(record)
    frame = results_frame(record)
    if skills:
        write_table(_true_skills(record, truth), skills)
    if out:
        write_table(frame, out)
    if as_json:
        print_json({"version": 1, "results": frame})
    elif not out:
        _print_csv(frame)


def _fixtures(
    file: Path | None, reading: Reading, rng: np.random.Generator, sizes: dict[str, Any]
) -> Record:
    from ttt_pp.cli.scoring import check_total, needs_total
    from ttt_pp.tables.advice import idle_warnings
    from ttt_pp.tables.league import make_league
    from ttt_pp.tables.options import Options
    from ttt_pp.tables.reader import FILE_MODEL

    if file and sizes:
        name = min(sizes).replace("_", "-")
        raise InvalidParameter(f"--{name} shapes a made-up league. Leave out either it or {file}.")
    if file:
        return inside(reading.history(file)).record
    fitting.refuse_unused(reading, "in a made-up league", allowed=("outcome", "home_advantage"))
    options = Options.of(reading.options)
    model = FILE_MODEL.updated(**reading.model)
    outcome = options.outcome or ("scores" if "score_likelihood" in reading.given else "ranks")
    check_total(sizes.get("total"), model.score_likelihood, scored=outcome != "ranks")
    if outcome != "ranks" and "total" not in sizes and needs_total(model.score_likelihood):
        raise InvalidParameter(
            f"{model.score_likelihood} needs the number of points in a game. Give it with --total."
        )
    record = make_league(
        model, rng, outcome=outcome, home_advantage=options.home_advantage, **sizes
    )
    reading.tell([], idle_warnings(reading.given, record))
    return record


def _warn_of_huge_counts(record: Record) -> None:
    from ttt_pp.likelihoods import Poisson

    likelihood, table = record.model.score_likelihood, record.table
    is_exponential = isinstance(likelihood, Poisson) and table.scored.all()
    if is_exponential and table.result.max() > 100 * max(likelihood.parameters()["rate"], 1):
        warn(
            f"The scores reach {table.result.max():,.0f}, as they grow exponentially with the gap "
            "in skills. Lower --sigma, or raise --score-scale."
        )


def _flags_to_read(record: Record) -> str:
    import shlex

    from ttt_pp.likelihoods.defaults import DEFAULT_MODEL
    from ttt_pp.tables.drift_text import format_parts
    from ttt_pp.tables.frames import frame_options

    kinds, usual = frame_options(record), format_parts(DEFAULT_MODEL)
    kinds |= {
        name: text for name, text in format_parts(record.model).items() if text != usual[name]
    }
    words = []
    for name in ("outcome", "rank_likelihood", "score_likelihood", "fields", "importance", "noise"):
        words += [f"--{name.replace('_', '-')}", kinds[name]] if kinds.get(name) else []
    words += ["--home-advantage"] if kinds["home_advantage"] else []
    for name in ("effect", "competitor_effect", "covariate"):
        words += [
            word
            for column in kinds.get(name, ())
            for word in (f"--{name.replace('_', '-')}", column)
        ]
    lost = " It holds no ages or attributes." if record.settings.attributes.values else ""
    return lost + (f" Read it with {shlex.join(words)}" if words else "")


def _true_skills(record: Record, truth: np.ndarray) -> pd.DataFrame:
    import pandas as pd

    from ttt_pp.posterior.labels import key_index, time_index

    table, skills = record.table, record.table.layout.skills
    names = key_index(table.keys).take(skills.competitor)
    times = time_index(table.clock, skills.time)
    return pd.DataFrame({"competitor": names, "time": times, "skill": truth})


def _print_csv(frame: pd.DataFrame) -> None:
    import io

    from ttt_pp.cli.output import printable
    from ttt_pp.tables.export import write_delimited

    text = io.BytesIO()
    write_delimited(frame, text)
    if sys.stdout.isatty():
        print(*map(printable, text.getvalue().decode().splitlines()), sep="\n")
    else:
        sys.stdout.buffer.write(text.getbuffer())
        sys.stdout.buffer.flush()
