"""From the tasks' results to tidy data, tables, figures and the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ttt_pp.model.files import write_whole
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
from ttt_pp.studies.folder import Folder
from ttt_pp.studies.study import Study
from ttt_pp.studies.summaries import SUMMARIES
from ttt_pp.studies.summaries.summary import Column, PaperTable, Summary
from ttt_pp.studies.tasks import STATUSES, Result
from ttt_pp.tables.export import write_table

_TONES = {"pass": "good", "fail": "bad"}
_LONGEST_OPEN_TABLE = 40
_MOST_TROUBLES = 200


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class StudyResult:
    """A finished study. Everything here is also in its ``folder``.

    Attributes
    ----------
    counts : dict
        How many tasks are "done", "inconclusive" and "failed".
    ran : int
        How many of them this call did.
    findings : list of str
        The result in sentences.
    data : dict of DataFrame
        The tidy rows of every task. ``data["tasks"]`` has each one's status and message.
    tables : dict of DataFrame
        The summaries, as numbers.
    """

    folder: Path
    counts: dict[str, int]
    ran: int
    findings: list[str]
    data: dict[str, pd.DataFrame]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return "\n".join([_counted(self.counts), *(f"- {line}" for line in self.findings)])


def write_outputs(
    study: Study, folder: Folder, results: Mapping[str, Result], *, ran: int
) -> StudyResult:
    """Write everything that follows from the results. It does not depend on their order."""
    data = _gathered(study, results)
    statuses = data["tasks"]["status"]
    counts = {status: int((statuses == status).sum()) for status in STATUSES}
    summary = Summary(["Every task failed."], {}, {})
    if counts["failed"] < len(statuses):
        summary = SUMMARIES[study.kind](study, data)
    tables = summary.tables | {"tasks": _statuses(data["tasks"])}
    for name in ("data", "tables", "figures"):
        (folder.path / name).mkdir(exist_ok=True)
    for name, frame in (data | {"histories": _histories(study)}).items():
        for suffix in ("csv", "parquet"):
            write_table(frame, folder.path / "data" / f"{name}.{suffix}")
    _write_tables(study, tables, folder.path / "tables")
    for name, picture in summary.figures.items():
        _write_figure(picture, folder.path / "figures" / name)
    sections = _sections(summary._replace(tables=tables), counts, data["tasks"])
    sections.append(_provenance(study, folder.manifest()))
    subtitle = " ".join(study.description.split())
    write_page(folder.path / "report.html", study.title, sections, subtitle=subtitle)
    frames = {name: table.frame.reset_index(drop=True) for name, table in tables.items()}
    return StudyResult(
        folder=folder.path,
        counts=counts,
        ran=ran,
        findings=summary.findings,
        data=data,
        tables=frames,
    )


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
                repeated = {key: [value] * rows for key, value in labels.items()}
                for key, values in (repeated | columns).items():
                    stacks.setdefault(name, {}).setdefault(key, []).extend(values)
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


def _statuses(tasks: pd.DataFrame) -> PaperTable:
    flags = tasks[["history"]].assign(**{status: tasks["status"] == status for status in STATUSES})
    columns = {"history": Column("History")} | {s: Column(s.capitalize(), ",d") for s in STATUSES}
    return PaperTable(flags.groupby("history", sort=False).sum().reset_index(), "Tasks.", columns)


def _counted(counts: Mapping[str, int]) -> str:
    parts = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return f"Tasks: {parts}."


def _write_tables(study: Study, tables: Mapping[str, PaperTable], folder: Path) -> None:
    texts = {"all.tex": typeset.latex_document(study.title, tables)}
    for name, table in tables.items():
        write_table(table.frame, folder / f"{name}.csv")
        texts |= {f"{name}.md": typeset.markdown(table), f"{name}.tex": typeset.latex(table, name)}
    for name, text in texts.items():
        write_whole(folder / name, text)


def _write_figure(picture: Picture, stem: Path) -> None:
    import matplotlib

    # Journals refuse Type 3 fonts, and a date would make each run's file differ.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        save_figure(picture.figure, stem.with_suffix(".png"))
        picture.figure.set_layout_engine("none")
        save_figure(picture.figure, stem.with_suffix(".pdf"), metadata={"CreationDate": None})


def _sections(summary: Summary, counts: Mapping[str, int], tasks: pd.DataFrame) -> list[Section]:
    tone = "bad" if counts["failed"] else "unsure" if counts["inconclusive"] else "good"
    lead: list[Any] = [Lead(_counted(counts), tone), Bullets(summary.findings)]
    sections = [Section("", [*lead, *summary.figures.values()])]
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
    facts |= {f"SHA-256 of {name}": value[:16] for name, value in study.data.items()}
    places = [one for run in manifest["runs"] for one in run["environments"]]
    distinct = [one for number, one in enumerate(places) if one not in places[:number]]
    blocks = [Facts(facts), *(Facts(one["versions"] | one["machine"]) for one in distinct)]
    return Section("How it was run", blocks)
