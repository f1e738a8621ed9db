"""``ttt-pp rate``: fit a file of results, and print the leaderboard."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli import fitting
from ttt_pp.cli.options import Reading, with_history_options
from ttt_pp.cli.output import note, print_json, print_table, printable, progress
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.internal import inside

if TYPE_CHECKING:
    from ttt_pp.history import History
    from ttt_pp.posterior import Posterior

_EXAMPLE = Path(__file__).parents[2] / "tables" / "example.csv"
_PICTURES = (".png", ".svg", ".pdf")
_LISTED = 20


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(rate)


@with_history_options
def rate(
    reading: Reading,
    file: Annotated[
        Path | None, typer.Argument(help="Results ('-' for standard input), or a saved fit.")
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Rate a simulated league.")] = False,
    resume: Annotated[Path | None, typer.Option(help="A saved fit to add the results to.")] = None,
    top: Annotated[
        int | None,
        typer.Option(min=0, help="How many to list; 0 for all. Default: 20, and all with --json."),
    ] = None,
    at: Annotated[str | None, typer.Option(help="The leaderboard at this date or time.")] = None,
    active_since: Annotated[
        str | None, typer.Option(help="List only those who have played since then.")
    ] = None,
    effects: Annotated[bool, typer.Option("--effects", help="List the effects too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write all curves to a .csv, .tsv, .jsonl or .parquet.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Save the fit, as netCDF (.nc).")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw curves to a .png, .svg or .pdf.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write one offline .html page.")] = None,
    show: Annotated[
        list[str] | None,
        typer.Option(help="Whose curve to draw. Repeat it, or use commas. Default: the leaders."),
    ] = None,
    method: fitting.MethodFlag = None,
    threads: fitting.ThreadsFlag = None,
    epsilon: fitting.EpsilonFlag = None,
    max_iter: fitting.MaxIterFlag = None,
    draws: fitting.DrawsFlag = None,
    probes: fitting.ProbesFlag = None,
    seed: fitting.SeedFlag = 0,
    checkpoint: fitting.CheckpointFlag = None,
    keep: fitting.KeepFlag = None,
) -> None:
    """Rate everyone in a file of results, and print the leaderboard."""
    if example == bool(file or resume):
        raise InvalidParameter("Give a file of results, or else --example.")
    if show and not (plot or report):
        raise InvalidParameter("--show chooses the curves of --plot or --report. Add one of them.")
    if file and not resume and fitting.is_saved_fit(file):
        file, resume = None, file
    fitting.check_outputs([file, resume, reading.given.get("attributes")], [out, plot, report])
    fitting.check_outputs([file, out, plot, report], [save])
    _check_destinations(out, plot, [save, report])
    history, saved = _history(_EXAMPLE if example else file, resume, reading)
    keys = [key for names in show or () for key in _keys(history, names)] or None
    when = _moment(history, at, active_since)
    engine = fitting.Fitting(
        method=method,
        threads=threads,
        epsilon=epsilon,
        max_iter=max_iter,
        draws=draws,
        probes=probes,
        checkpoint=checkpoint,
        keep=[key for names in keep or () for key in _keys(history, names)] or None,
        seed=seed,
    )
    fit = engine.run(history, reading, saved)
    if save:
        fit.save(save)
    if out:
        _write_curves(fit, out)
    if plot:
        _plot(fit, keys, plot)
    if report:
        from ttt_pp.report import write_ratings_report

        with progress("Drawing the report"):
            write_ratings_report(fit, report, keys=keys, notes=reading.notes, **when)
    if written := [str(path) for path in (save, out, plot, report) if path]:
        note(f"Wrote {', '.join(written)}.")
    count = (None if as_json else _LISTED) if top is None else top or None
    board = fit.leaderboard(top=count, effects=effects, **when)
    if board.empty:
        note("Nobody is listed, as nobody has played in the time set by --at and --active-since.")
    if inside(fit).engine.iterates and not inside(fit).engine.correlated:
        note("Factorized sigmas are too small. For right ones, at any size, add --method auto.")
    slopes = _slopes(fit)
    if as_json:
        print_json(_document(fit, reading) | when | {"leaderboard": board, "slopes": slopes})
        return
    print_table(board, title=f"Ratings (mu - 3 sigma){f' at {at}' if at else ''}")
    for slope in slopes:
        print(printable("The slope of {covariate!r} is {mu:.3g} ± {sigma:.2g}.".format_map(slope)))


def _slopes(fit: Posterior) -> list[dict[str, Any]]:
    from ttt_pp.tables.covariates import covariates_of

    skills = {key: fit.current_skill(key) for key in covariates_of(inside(fit).record)}
    return [{"covariate": key, "mu": s.mu, "sigma": s.sigma} for key, s in skills.items() if s]


def _check_destinations(out: Path | None, plot: Path | None, others: list[Path | None]) -> None:
    from ttt_pp.tables.export import check_destination

    if out:
        check_destination(out)
    if plot:
        check_destination(plot, _PICTURES)
    for path in filter(None, others):
        check_destination(path, ())


def _history(
    file: Path | None, resume: Path | None, reading: Reading
) -> tuple[History, Posterior | None]:
    history, saved = fitting.reopen(resume, reading) if resume else (None, None)
    if file is None and history is not None:
        fitting.refuse_unused(reading, "with a saved fit alone")
        fitting.warn_of_idle(history, reading)
        return history, saved
    return reading.results(file or "-", onto=history).history, saved


def _keys(history: History, names: str) -> list[Hashable]:
    parts = [names] if names in history else names.split(",")
    return [fitting.key_named(history, name) for name in parts]


def _moment(history: History, at: str | None, active_since: str | None) -> dict[str, Any]:
    from ttt_pp.tables.slices import time_of

    clock = inside(history).record.table.clock
    return {
        "time": None if at is None else time_of(at, clock, end=True),
        "active_since": None if active_since is None else time_of(active_since, clock),
    }


def _write_curves(fit: Posterior, path: Path) -> None:
    from ttt_pp.tables.export import write_table

    with progress(f"Writing {path}"):
        write_table(fit.to_frame(), path)


def _plot(fit: Posterior, keys: list[Hashable] | None, path: Path) -> None:
    from ttt_pp.report import plot_learning_curves
    from ttt_pp.report.pages import new_figure, save_figure

    figure = new_figure(height=5)
    plot_learning_curves(fit, keys, ax=figure.subplots())
    save_figure(figure, path)


def _document(fit: Posterior, reading: Reading) -> dict[str, Any]:
    from ttt_pp.tables.drift_text import format_parts

    record = inside(fit).record
    return {
        "version": 1,
        "method": fit.method,
        "events": len(record.table),
        "competitors": int((~record.settings.effect).sum()),
        "model": fit.model.values() | format_parts(fit.model) | {"fields": fit.model.fields},
        "convergence": vars(fit.convergence),
        "diagnostics": fit.diagnostics,
        "log_evidence": fit.log_evidence(),
        "log_evidence_error": fit.log_evidence_error(),
        "notes": reading.notes,
    }
