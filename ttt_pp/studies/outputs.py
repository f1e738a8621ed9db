"""From the tasks' results to tidy data, tables, figures and the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ttt_pp.model.errors import warn
from ttt_pp.model.files import write_whole
from ttt_pp.model.words import counted, quoted
from ttt_pp.report.pages import (
    Bullets,
    Cell,
    Facts,
    Lead,
    Picture,
    Section,
    Table,
    save_figure,
    write_page,
)
from ttt_pp.studies import typeset
from ttt_pp.studies.figures.canvas import Canvas, Drawing
from ttt_pp.studies.figures.layout import Layout
from ttt_pp.studies.folder import Folder
from ttt_pp.studies.macros import macros
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries import SUMMARIES
from ttt_pp.studies.summaries.facts import facts_of
from ttt_pp.studies.summaries.summary import PaperTable, Summary
from ttt_pp.studies.tasks import STATUSES, Result
from ttt_pp.tables.export import write_table

_TONES = {"pass": "good", "fail": "bad"}
_LONGEST_OPEN_TABLE = 40
_MOST_TROUBLES, _MOST_WARNINGS = 200, 12


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class StudyResult:
    """A finished study. Everything here is also in its ``folder``.

    Attributes
    ----------
    counts : dict
        How many tasks are "done", "inconclusive" and "failed".
    ran : int
        How many of them this call did.
    set_aside : int
        How many earlier results it moved to ``set_aside/``.
    changed : list of str
        The inputs that differed from the folder's, such as "the side file births.csv".
    findings : list of str
        The result in sentences, and then any warnings.
    data : dict of DataFrame
        The tidy rows of every task. ``data["tasks"]`` has each one's status and message.
    tables : dict of DataFrame
        The summaries, as numbers.
    """

    folder: Path
    counts: dict[str, int]
    ran: int = 0
    set_aside: int = 0
    changed: list[str] = field(default_factory=list)
    findings: list[str]
    data: dict[str, pd.DataFrame]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return "\n".join([_counted(self.counts), *(f"- {line}" for line in self.findings)])


def write_outputs(study: Study, folder: Folder, results: Mapping[str, Result]) -> StudyResult:
    """Write everything that follows from the results. It does not depend on their order."""
    data = _gathered(study, results)
    statuses = data["tasks"]["status"]
    counts = {status: int((statuses == status).sum()) for status in STATUSES}
    summary = _summary(study, data, counts)
    for name in ("data", "tables", "figures"):
        (folder.path / name).mkdir(exist_ok=True)
    frames = {
        f"data/{name}.{suffix}": frame
        for name, frame in (data | {"histories": _histories(study)}).items()
        for suffix in ("csv", "parquet")
    }
    frames |= {f"tables/{name}.csv": table.frame for name, table in summary.tables.items()}
    for name, frame in frames.items():
        write_table(frame, folder.path / name)
    for name, text in (texts := _texts(study, summary)).items():
        write_whole(folder.path / name, text)
    if unknown := study.layout.widths.keys() - summary.figures.keys():
        warn(
            f"widths names {quoted(sorted(unknown))}, but the figures are {list(summary.figures)}."
        )
    with study.layout.applied():
        pictures = [
            _write_figure(drawing, study.layout, folder.path / "figures" / name)
            for name, drawing in summary.figures.items()
        ]
        sections = _sections(summary, pictures, counts, data["tasks"])
        sections.append(_provenance(study, folder.manifest()))
        subtitle = " ".join(study.description.split())
        write_page(folder.path / "report.html", study.title, sections, subtitle=subtitle)
    figures = [f"figures/{name}.{suffix}" for name in summary.figures for suffix in ("png", "pdf")]
    folder.record_outputs([*frames, *texts, *figures])
    return StudyResult(
        folder=folder.path,
        counts=counts,
        findings=summary.findings,
        data=data,
        tables={name: table.frame.reset_index(drop=True) for name, table in summary.tables.items()},
    )


def _summary(study: Study, data: Mapping[str, pd.DataFrame], counts: dict[str, int]) -> Summary:
    """Return the kind's own summary, with what every study has."""
    tasks, summary = data["tasks"], Summary(["Every task failed."], {}, {})
    if counts["failed"] < len(tasks):
        summary = SUMMARIES[study.kind](study, data)
    numbers = {"tasks": len(tasks), **counts, "replicates": study.replicates}
    numbers |= {"histories": len(study.cases), "models": len(study.candidates)}
    # A time stays as it was written: the year 2020 has no comma.
    options = {
        f"options/{name}": str(value) if name == "test_from" else value
        for name, value in study.options.items()
        if isinstance(value, int | float)
    }
    return Summary(
        summary.findings + _warnings(tasks),
        _as_chosen(summary.tables | facts_of(study, tasks), study.columns),
        summary.figures,
        {**numbers, **options, **summary.numbers},
    )


def _as_chosen(
    tables: dict[str, PaperTable], columns: Mapping[str, list[str]]
) -> dict[str, PaperTable]:
    """Which tables and columns there are depends on the results, so a wrong name only warns."""
    for name, chosen in columns.items():
        if name not in tables:
            warn(f"tables names {name!r}, but the tables are {quoted(tables)}.")
            continue
        known = {**tables[name].columns, **tables[name].unshown}
        if unknown := [column for column in chosen if column not in known]:
            warn(f"tables.{name} names {quoted(unknown)}, but it has {quoted(known, 30)}.")
        if found := [column for column in chosen if column in known]:
            tables[name] = tables[name].showing(found)
    return tables


def _warnings(tasks: pd.DataFrame) -> list[str]:
    """Return the commonest doubt of each history and model that has any."""
    found = []
    for (history, model), own in tasks.groupby(["history", "model"], sort=False):
        doubts = own["message"][own["status"] == "inconclusive"]
        if len(doubts):
            share = f", in {len(doubts)} of {counted(len(own), 'replicate')}" * (len(own) > 1)
            share += ", such as" * (doubts.nunique() > 1)
            found.append(f"Warning: {history}, {model} model{share}: {doubts.mode()[0]}")
    if len(found) > _MOST_WARNINGS:
        found[_MOST_WARNINGS:] = ["Warning: there are more in data/tasks.csv."]
    return found


def _gathered(study: Study, results: Mapping[str, Result]) -> dict[str, pd.DataFrame]:
    """Stack each table over the tasks, under their labels and status."""
    stacks: dict[str, dict[str, list[Any]]] = {}
    tasks, place = [], {case.name: number for number, case in enumerate(study.cases)}
    for task in sorted(study.tasks, key=lambda task: place[task.case.name]):
        result = results[task.id]
        labels = task.labels | {"status": result["status"]}
        tasks.append(labels | {key: result[key] for key in ("message", "id")})
        for name, columns in result["tables"].items():
            if rows := len(next(iter(columns.values()), ())):
                stack = stacks.setdefault(name, {})
                earlier = len(stack.get("history", ()))
                ours = {key: [value] * rows for key, value in labels.items()} | columns
                # Only some tasks have some columns, such as the scores of fields.
                for key in ours:
                    if key not in stack:
                        stack[key] = [None] * earlier
                for key, values in stack.items():
                    values.extend(ours.get(key) or [None] * rows)
    frames = {name: pd.DataFrame(columns) for name, columns in stacks.items()}
    for frame in frames.values():
        # JSON has no NaN, so a column of nothing else has lost its type.
        empty = frame.columns[frame.isna().all()]
        frame[empty] = frame[empty].astype(float)
    return frames | {"tasks": pd.DataFrame(tasks)}


def _histories(study: Study) -> pd.DataFrame:
    rows = [
        {"history": c.name, "group": c.group, "varied": c.varied, **c.factors} for c in study.cases
    ]
    return pd.DataFrame(rows)


def _counted(counts: Mapping[str, int]) -> str:
    parts = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return f"Tasks: {parts}."


def _texts(study: Study, summary: Summary) -> dict[str, str]:
    """Return the Markdown and LaTeX files, by their paths."""
    names = {"history": [case.name for case in study.cases], "model": list(study.candidates)}
    texts = {
        "macros.tex": macros(study.name, summary, names),
        "tables/all.tex": typeset.latex_document(study.title, summary.tables),
    }
    for name, table in summary.tables.items():
        texts[f"tables/{name}.md"] = typeset.markdown(table)
        texts[f"tables/{name}.tex"] = typeset.latex(table, study.label + name)
        texts[f"tables/{name}.tabular.tex"] = typeset.latex_tabular(table)
    return texts


def _write_figure(drawing: Drawing, layout: Layout, stem: Path) -> Picture:
    canvas = Canvas(layout.widths.get(stem.name, layout.width), layout.font_size)
    drawing.draw(canvas)
    canvas.finish()
    save_figure(canvas.figure, stem.with_suffix(".png"), dpi=layout.dpi)
    canvas.figure.set_layout_engine("none")
    # A date would make each run's file differ.
    save_figure(canvas.figure, stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    return Picture(canvas.figure, drawing.caption)


def _sections(
    summary: Summary, pictures: list[Picture], counts: Mapping[str, int], tasks: pd.DataFrame
) -> list[Section]:
    tone = "bad" if counts["failed"] else "unsure" if counts["inconclusive"] else "good"
    lead: list[Any] = [Lead(_counted(counts), tone), Bullets(summary.findings)]
    sections = [Section("", [*lead, *pictures])]
    for name, table in summary.tables.items():
        shown = table.shown().map(_cell)
        heading, long = name.replace("_", " ").capitalize(), len(shown) > _LONGEST_OPEN_TABLE
        sections.append(Section(heading, [Table(shown, table.caption)], folded=long))
    troubled = tasks[tasks["status"] != "done"].drop(columns="id")
    if len(troubled):
        caption = "All of them are in data/tasks.csv."
        listed = Table(troubled.head(_MOST_TROUBLES), caption)
        sections.append(Section("Failed and inconclusive tasks", [listed], folded=True))
    return sections


def _cell(text: str) -> Cell:
    return Cell(text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"), _TONES.get(text, ""))


def _provenance(study: Study, manifest: Mapping[str, Any]) -> Section:
    facts: dict[str, Any] = {"Seed": study.seed, "Replicates": study.replicates}
    facts |= {"Profile": study.profile} if study.profile else {}
    hashes = study.definition["data"] | study.definition["files"]
    facts |= {f"SHA-256 of {name}": value[:16] for name, value in hashes.items()}
    places = [one for run in manifest["runs"] for one in run["environments"]]
    distinct = [one for number, one in enumerate(places) if one not in places[:number]]
    blocks = [Facts(facts), *(Facts(one["versions"] | one["machine"]) for one in distinct)]
    return Section("How it was run", blocks)
