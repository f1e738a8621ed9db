"""``ttt-pp validate``: check the fast methods against NUTS."""

from __future__ import annotations

import json
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ttt_pp.cli.fitting import CheckpointFlag
from ttt_pp.cli.options import Reading, with_history_options
from ttt_pp.cli.output import note, print_json, print_table, printable, progress
from ttt_pp.model.errors import InferenceError, InvalidParameter
from ttt_pp.model.files import write_whole
from ttt_pp.model.internal import inside
from ttt_pp.model.words import counted

if TYPE_CHECKING:
    import pandas as pd

    from ttt_pp.checks.validation import Checked, Validation
    from ttt_pp.report.pages import Section


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(validate)


@with_history_options
def validate(
    reading: Reading,
    file: Annotated[
        Path | None, typer.Argument(help="Results to check. Default: the built-in scenarios.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for results.json and report.html.")] = Path(
        "validation-report"
    ),
    scenario: Annotated[
        list[str] | None, typer.Option(help="Run only this built-in scenario. Repeatable.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(help="factorized, joint, corrected or importance. Repeatable. Default: all."),
    ] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(help="Also judge a table of competitor, time, mu and sigma. Repeatable."),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(help="NUTS's draws in each chain. Default: 2,500, and more if undecided."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The random seed.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print results.json.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes or chains at once. Default: all cores.")
    ] = None,
    checkpoint: CheckpointFlag = None,
) -> None:
    """Measure how far EP is from the true posterior, and say which method to trust.

    A method that disagrees with NUTS is a finding, and the exit status is still 0.
    """
    from ttt_pp.checks.fitting import METHODS
    from ttt_pp.checks.validation import Validation
    from ttt_pp.report.validation import write_validation_report

    options: dict[str, Any] = {"methods": method or METHODS, "draws": draws, "random_seed": seed}
    if file is None and against:
        raise InvalidParameter("--against needs the FILE of results that its ratings are of.")
    sense = sections = None
    if file is None and checkpoint:
        raise InvalidParameter("--checkpoint is for a large FILE: the scenarios take seconds each.")
    if file is None:
        items, sections, sense = _check_scenarios(scenario, reading, out, options, workers)
    elif scenario:
        raise InvalidParameter(f"Give either a file ({file}) or --scenario, not both.")
    else:
        options |= {"cores": workers, "checkpoint": checkpoint}
        items = [_check_file(file, against or [], reading, out, options)]
    validation = Validation(items, seed, reading.notes, sense)
    document = validation.document()
    write_whole(out / "results.json", json.dumps(document, allow_nan=False) + "\n")
    with progress("Drawing the report"):
        write_validation_report(validation, out / "report.html", sections)
    if as_json:
        print_json(document)
    else:
        _print(validation)
    note(f"Wrote {out / 'report.html'} and {out / 'results.json'}.")
    if validation.broken:
        raise InferenceError(validation.headline)


def _check_file(
    file: Path, against: list[Path], reading: Reading, out: Path, options: dict[str, Any]
) -> Checked:
    from ttt_pp.checks import cross_check, predictive_check
    from ttt_pp.checks.validation import Checked
    from ttt_pp.engines.nuts.limits import is_large
    from ttt_pp.tables.options import Log
    from ttt_pp.tables.ratings import read_ratings

    history = reading.history(file)
    large = is_large(inside(history).record)
    log, is_distinct = Log(), len({path.name for path in against}) == len(against)
    tables = {path.name if is_distinct else str(path): read_ratings(path, log) for path in against}
    reading.tell(log.notes, log.warnings)
    out.mkdir(parents=True, exist_ok=True)
    note("Checking against NUTS. The first run also compiles.")
    # A long run shows its own bar, with the time left.
    with nullcontext(note) if large else progress("Fitting") as update:
        shown = large and sys.stderr.isatty()
        check = cross_check(history, fits=tables, progress=update, progressbar=shown, **options)
        update("replays")
        # On a large history, NUTS keeps too few skills' draws to replay the fixtures.
        fit = check.fits.get("corrected" if large else "nuts") or history.converge(method="auto")
        replays = predictive_check(fit, random_seed=options["random_seed"])
    return Checked(
        file.name or str(file), check, counted(len(history), "event"), predictive=replays
    )


def _check_scenarios(
    names: list[str] | None,
    reading: Reading,
    out: Path,
    options: dict[str, Any],
    workers: int | None,
) -> tuple[list[Checked], list[Section], pd.DataFrame | None]:
    from ttt_pp.checks import scenarios
    from ttt_pp.checks.running import started
    from ttt_pp.checks.validation import Checked
    from ttt_pp.model.machine import usable_cores

    if reading.given:
        flag = "--" + next(iter(reading.given)).replace("_", "-")
        raise InvalidParameter(f"{flag} needs a FILE: each built-in scenario has its own model.")
    known = scenarios()
    for name in names or ():
        if name not in known:
            raise InvalidParameter(f"There is no scenario {name!r}. There are {', '.join(known)}.")
    chosen = [known[name] for name in known if not names or name in names]
    out.mkdir(parents=True, exist_ok=True)
    items, sections, table, steps = [], [], None, len(chosen) + (not names)
    with started(chosen, workers or usable_cores(), sense=not names, **options) as (checks, sense):
        from ttt_pp.report.validation import scenario_section

        for number, (one, check) in enumerate(zip(chosen, checks, strict=True), start=1):
            note(f"[{number}/{steps}] {one.name}: {one.description}")
            with progress("Fitting"):
                items.append(Checked(one.name, check(), one.description, one.hard))
                # Both outputs are prepared here, while the workers go on.
                _ = items[-1].document
                if len(chosen) > 1:
                    sections.append(scenario_section(items[-1]))
        if sense:
            note(f"[{steps}/{steps}] Comparing ratings with average places")
            with progress("Fitting"):
                table = sense()
    return items, sections, table


def _print(validation: Validation) -> None:
    import textwrap

    from ttt_pp.checks.sense import CAPTION

    verdicts = validation.verdicts
    if len(validation.items) == 1:
        print_table(_by_aspect(verdicts))
        if (replays := validation.items[0].predictive) is not None and len(replays):
            print()
            print_table(replays, title="Does the model fit? Results beside replays")
    else:
        print_table(_by_scenario(verdicts), title="What disagrees (? marks inconclusive)")
    if validation.sense is not None:
        print()
        table = validation.sense.rename(columns={"average_place": "average place"})
        print_table(table, title="Do ratings in fields make sense?", digits=4)
        print(textwrap.fill(CAPTION, 100))
    print("", textwrap.fill(printable(validation.headline), 100), "", sep="\n")
    for finding in validation.findings:
        print(textwrap.fill(printable(finding), 100, initial_indent="- ", subsequent_indent="  "))


def _by_aspect(verdicts: pd.DataFrame) -> pd.DataFrame:
    from ttt_pp.checks.verdicts import ASPECTS
    from ttt_pp.checks.wording import worst_text

    worst = [worst_text(row.aspect, row.worst, row.worst_se) for row in verdicts.itertuples()]
    labels = [ASPECTS[aspect].label for aspect in verdicts["aspect"]]
    table = verdicts[["method", "reference", "aspect", "verdict"]].assign(aspect=labels)
    return table.assign(**{"worst ± Monte Carlo error": worst})


def _by_scenario(verdicts: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    from ttt_pp.checks.wording import scenario_label

    lines: dict[str, dict[str, str]] = {}
    for (name, hard, method), rows in verdicts.groupby(["name", "hard", "method"], sort=False):
        marks: dict[str, str] = {}
        for row in rows[rows["verdict"] != "agree"].itertuples():
            word = "differences" if row.aspect.startswith("difference") else row.aspect
            marks[word] = "" if row.verdict == "disagree" else marks.get(word, "?")
        cell = ", ".join(word + mark for word, mark in marks.items()) or "-"
        lines.setdefault(name, {"scenario": scenario_label(name, hard)})[method] = cell
    return pd.DataFrame(list(lines.values()))
