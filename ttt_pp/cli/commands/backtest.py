"""``ttt-pp backtest``: score forecasts of a file's later results, beside Elo's."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli.commands.tune import (
    File,
    Json,
    Parameters,
    WarmUp,
    check_output,
    counting_fits,
    flags_of,
    names_of,
    print_flags,
)
from ttt_pp.cli.options import Reading, with_history_options
from ttt_pp.cli.output import note, print_json, print_table
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside
from ttt_pp.model.words import counted

if TYPE_CHECKING:
    from ttt_pp.selection import Backtest

_PICTURES = (".png", ".svg", ".pdf")


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(backtest)


@with_history_options
def backtest(
    reading: Reading,
    file: File,
    parameter: Parameters = None,
    tune: Annotated[bool, typer.Option(help="--no-tune keeps the model's flags.")] = True,
    train_share: Annotated[float, typer.Option(help="The first share, to tune on.")] = 0.7,
    test_from: Annotated[
        str | None, typer.Option(help="The first time to forecast, in place of --train-share.")
    ] = None,
    method: Annotated[str, typer.Option(help="Forecast by the filter or the smoother.")] = "filter",
    objective: Annotated[
        str, typer.Option(help="What tuning optimises: log-loss, forecast or evidence.")
    ] = "log-loss",
    warm_up: WarmUp = 0.0,
    iterations: Annotated[int, typer.Option(help="The smoother's, after each added time.")] = 1,
    out: Annotated[
        Path | None, typer.Option(help="Write every forecast: .csv, .tsv, .jsonl or .parquet.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the calibration: .png, .svg or .pdf.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Tune on the first events, and forecast each later one from strictly earlier times."""
    from ttt_pp import selection
    from ttt_pp.tables.export import write_table
    from ttt_pp.tables.slices import time_of

    if parameter and not tune:
        raise InvalidParameter("--parameter names what to tune. Leave out either it or --no-tune.")
    check_output(out, file)
    check_output(plot, file, _PICTURES)
    history = reading.history(file)
    options: dict[str, Any] = {"method": method, "objective": objective, "iterations": iterations}
    if test_from is not None:
        options["test_from"] = time_of(test_from, inside(history).record.table.clock)
    with counting_fits("Backtesting") as tick:
        result = selection.backtest(
            history,
            names_of(parameter) if tune else [],
            train_share=train_share,
            warm_up=warm_up,
            progress=tick,
            **options,
        )
    _show(result, flags_of(reading, result.history, result.values), as_json)
    if plot is not None:
        _draw(result, plot)
        note(f"Wrote {plot}.")
    if out is not None:
        write_table(result.forecasts, out)
        note(f"Wrote {counted(len(result.forecasts), 'forecast')} to {out}.")


def _show(result: Backtest, flags: list[str], as_json: bool) -> None:
    tested, trained = len(result.events), len(result.history) - len(result.events)
    if as_json:
        names = "method", "test_from", "values", "elo", "log_score", "training_log_loss"
        facts = {name: getattr(result, name) for name in names}
        counts = {"training_events": trained, "test_events": tested}
        print_json(facts | counts | {"scores": result.scores.to_dict("index"), "flags": flags})
        return
    title = (
        f"{counted(tested, 'event')} from {result.test_from}, forecast by the {result.method}, "
        f"after {trained:,} for training"
    )
    print_table(result.scores.reset_index(names="forecaster"), title=title, digits=4)
    print_flags(flags)


def _draw(result: Backtest, path: Path) -> None:
    from ttt_pp.report import plot_calibration
    from ttt_pp.report.pages import new_figure, save_figure

    figure = new_figure(width=5, height=5)
    ax = figure.subplots()
    plot_calibration(*result.calibration(), label="Model", ax=ax)
    plot_calibration(*result.calibration(elo=True), label="Elo", ax=ax)
    save_figure(figure, path)
