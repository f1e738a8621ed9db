"""``ttt-pp tune``: learn a model's parameters from a file of results."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli.options import Reading, with_history_options
from ttt_pp.cli.output import note, print_json, print_table, printable, progress, warn
from ttt_pp.model.errors import InvalidParameter

if TYPE_CHECKING:
    from ttt_pp.history import History
    from ttt_pp.selection import Tuning

File = Annotated[Path, typer.Argument(help="The results: CSV, TSV, JSON Lines, Parquet or Excel.")]
Parameters = Annotated[
    list[str] | None,
    typer.Option(
        "--parameter",
        "-p",
        help="What to tune, such as sigma,gamma. Repeatable. Default: all the file determines.",
        show_default=False,
    ),
]
WarmUp = Annotated[
    float, typer.Option(help="The first share of the events, which forecast scores leave out.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(tune)


@with_history_options
def tune(
    reading: Reading,
    file: File,
    parameter: Parameters = None,
    objective: Annotated[str, typer.Option(help="evidence, forecast or log-loss.")] = "evidence",
    method: Annotated[
        str, typer.Option(help="Whose evidence: auto, joint, corrected, factorized or filter.")
    ] = "auto",
    level: Annotated[float, typer.Option(help="The intervals' coverage.")] = 0.95,
    intervals: Annotated[bool, typer.Option(help="Without intervals it is much quicker.")] = True,
    warm_up: WarmUp = 0.0,
    save: Annotated[Path | None, typer.Option(help="Fit the tuned model and save it here.")] = None,
    as_json: Json = False,
) -> None:
    """Find the parameters that suit a history best. The search starts at the model's flags."""
    from ttt_pp import selection
    from ttt_pp.engines.registry import ENGINES, FACTORIZED

    check_output(save, file, ())
    history = reading.history(file)
    options: dict[str, Any] = {"objective": objective, "method": method, "warm_up": warm_up}
    with counting_fits("Tuning") as tick:
        tuning = selection.tune(
            history,
            names_of(parameter),
            level=level if intervals else None,
            progress=tick,
            **options,
        )
    for text in tuning.warnings:
        warn(text)
    _show(tuning, flags_of(reading, tuning.history, tuning.values), as_json)
    if save is not None:
        with progress("Fitting the tuned model") as update:
            engine = tuning.method if ENGINES[tuning.method].iterates else FACTORIZED.name
            tuning.history.fit(engine, progress=update).save(save)
        note(f"Saved the {engine} fit of the tuned model to {save}.")


def _show(tuning: Tuning, flags: list[str], as_json: bool) -> None:
    frame = tuning.to_frame()
    if as_json:
        facts = ("objective", "method", "score", "level", "fits", "warnings")
        print_json({n: getattr(tuning, n) for n in facts} | {"parameters": frame, "flags": flags})
        return
    title = f"Best {tuning.objective} ({tuning.method}): {tuning.score:,.2f} nats"
    if tuning.level is None:
        frame = frame[["parameter", "value"]]
    else:
        title += f", with {100 * tuning.level:g}% intervals"
    print_table(frame.map(lambda x: x if isinstance(x, str) else f"{x:.4g}"), title=title)
    print_flags(flags)


def names_of(given: list[str] | None) -> list[str] | None:
    """Return the parameters of repeated or comma-separated flags, spelled as the model has them."""
    if not given:
        return None
    return [name.strip().replace("-", "_") for text in given for name in text.split(",")]


def check_output(path: Path | None, source: Path, *suffixes: tuple[str, ...]) -> None:
    """Refuse, before a long run, a file that could not or should not be written after it."""
    from ttt_pp.tables.export import check_destination

    if path is None:
        return
    if path.exists() and source.exists() and path.samefile(source):
        raise InvalidParameter(f"Writing {path} would overwrite the results. Name another file.")
    check_destination(path, *suffixes)


@contextmanager
def counting_fits(label: str) -> Iterator[Callable[[], None]]:
    """Show how many fits a search has made, and yield the function to call after each."""
    fits = itertools.count(1)
    with progress(label) as update:
        yield lambda: update(f"fit {next(fits)}")


def flags_of(reading: Reading, history: History, values: dict[str, float]) -> list[str]:
    """Return the flags that read the same file under a tuned model, to five digits."""
    from ttt_pp.model.drifts import ConstantDrift
    from ttt_pp.tables.drift_text import format_parts

    rounded = {name: float(f"{value:.5g}") for name, value in values.items()}
    model = history.model.updated(**rounded)
    given = {name: value for name, value in reading.given.items() if name not in ("gamma", "drift")}
    given |= {name: value for name, value in rounded.items() if hasattr(model, name)}
    parts = format_parts(model)
    given |= {name: text for name, text in parts.items() if name in given}
    if type(model.drift) is ConstantDrift:
        given["gamma"] = model.drift.gamma
    else:
        given["drift"] = parts["drift"]
    flags = []
    for name, value in given.items():
        for one in value if isinstance(value, list) else [value]:
            flags += ["--" + name.replace("_", "-"), *([] if one is True else [str(one)])]
    return flags


def print_flags(flags: list[str]) -> None:
    """Print flags so that a shell reads them back."""
    print(f"\nFlags for this model:\n  {printable(shlex.join(flags))}")
