"""``ttt-pp study``: write a study file, run it, and verify its results."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from ttt_pp.cli.output import note, print_json, print_table, printable, progress, warn
from ttt_pp.model.errors import InferenceError
from ttt_pp.model.words import counted

Data = Annotated[Path | None, typer.Option(help="The folder of the study's data files.")]
Workers = Annotated[int | None, typer.Option(help="Local processes. Default: one for each core.")]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler's address, to run there.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_SECONDS_BETWEEN_NOTES = 60
_MOST_SHOWN = 20


def register(app: typer.Typer) -> None:
    """Add the group of commands."""
    group = typer.Typer(no_args_is_help=True, help="Run many fits from one file, for a paper.")
    group.command()(new)
    group.command()(run)
    group.command()(verify)
    app.add_typer(group, name="study")


def new(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")],
    kind: Annotated[
        Literal["comparison", "forecast", "accuracy", "calibration"],
        typer.Option(help="The question that it asks."),
    ] = "comparison",
) -> None:
    """Write a commented study that runs as it is, with a drift module to edit."""
    from ttt_pp.studies import new_study

    study = new_study(folder, kind=kind)
    note(f"Wrote {study}, and beside it a drift module and its side file. Run it with:")
    command = ["ttt-pp", "study", "run", str(study), "--out", str(folder / "results")]
    print(printable(shlex.join(command)))


def run(
    study: Annotated[Path, typer.Argument(help="The study's TOML file.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of an earlier run.")],
    data: Data = None,
    profile: Annotated[str | None, typer.Option(help="One of the file's profiles.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Run failed tasks again.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Do a study's new and changed tasks, and write its tables, figures, macros and report.

    If a task failed, everything is still written, and the exit status is 1.
    """
    from ttt_pp.studies import run_study

    with _counting("Running") as count:
        result = run_study(
            study,
            out,
            data=data,
            profile=profile,
            workers=workers,
            scheduler=scheduler,
            retry_failed=retry_failed,
            progress=count,
            announce=note,
        )
    if as_json:
        names = ("counts", "ran", "set_aside", "changed", "findings", "tables")
        print_json({name: getattr(result, name) for name in names})
    else:
        print(*map(printable, repr(result).split("\n")), sep="\n")
    ran = counted(result.ran, "task")
    note(f"Ran {ran}. Wrote {out / 'report.html'}, and the tables, figures and macros.")
    if result.counts["failed"]:
        tasks = result.data["tasks"]
        for message in tasks["message"][tasks["status"] == "failed"].unique()[:_MOST_SHOWN]:
            warn(message)
        raise InferenceError(
            f"{counted(result.counts['failed'], 'task')} failed. See {out / 'data' / 'tasks.csv'}, "
            "and try again with --retry-failed."
        )


def verify(
    folder: Annotated[Path, typer.Argument(help="What `study run` wrote.")],
    sample: Annotated[int | None, typer.Option(help="Run only this many tasks.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the sample.")] = 0,
    data: Data = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Run a study again and compare: EP exactly, NUTS within Monte Carlo error.

    If a value differs, the exit status is 1.
    """
    from ttt_pp.studies import verify_study

    with _counting("Verifying") as count:
        found = verify_study(
            folder,
            sample=sample,
            random_seed=seed,
            data=data,
            workers=workers,
            scheduler=scheduler,
            progress=count,
            announce=note,
        )
    if as_json:
        print_json({"passed": found.passed} | vars(found))
    elif found.passed:
        print(found)
    else:
        print_table(found.differences.head(_MOST_SHOWN).astype(str))
    if not found.passed:
        raise InferenceError(repr(found))


@contextmanager
def _counting(label: str) -> Iterator[Callable[[int, int], None]]:
    """Show the count beside the spinner, and now and then as a line, which a log keeps."""
    last = time.monotonic()

    def count(done: int, total: int) -> None:
        nonlocal last
        update(text := f"{done:,} of {counted(total, 'task')}")
        if time.monotonic() - last > _SECONDS_BETWEEN_NOTES:
            last = time.monotonic()
            note(f"{label}: {text}")

    with progress(label) as update:
        yield count
