"""The page of a validation run. It opens with the verdict."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ttt_pp.checks import predictive
from ttt_pp.checks.cases import KINDS
from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.sense import CAPTION
from ttt_pp.checks.validation import Checked, Validation, versions
from ttt_pp.checks.verdicts import ASPECTS, RISK
from ttt_pp.checks.wording import capitalised, name_of, scenario_label, worst_text
from ttt_pp.engines.diagnostics import MAX_R_HAT, MIN_CHAINS, MIN_ESS
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.model.internal import inside
from ttt_pp.model.words import counted
from ttt_pp.report.facts import history_facts
from ttt_pp.report.fonts import browser_fonts
from ttt_pp.report.pages import (
    Block,
    Bullets,
    Cell,
    Facts,
    Lead,
    Section,
    Table,
    write_page,
)
from ttt_pp.report.validation_figures import detailed_pictures, overview_picture, summary_picture

_TONES = {"agree": "good", "disagree": "bad", "inconclusive": "unsure"}
_WORST_ROWS = 8

_GUIDE = (
    "Factorized EP is the classic algorithm, converge(). It drops the correlations between "
    'competitors, so expect its sigmas to be too small. Joint EP, converge(method="joint"), '
    'keeps them, and corrected EP, converge(method="corrected"), estimates them at any size. '
    'Importance sampling, sample(method="importance"), corrects joint EP\'s shape. '
    "NUTS samples the same model in PyMC and uses nothing from EP.",
    f"A method agrees if every mean is within {ASPECTS['means'].tolerance} posterior sd, every "
    f"sigma within {ASPECTS['sigmas'].tolerance:.0%}, or the log evidence within "
    f"{ASPECTS['evidence'].tolerance} nats. A difference is one competitor's last skill less "
    "another's, as skill_difference() gives it, with their correlation.",
    "Both agreement and disagreement must hold beyond Monte Carlo error, allowing for the number "
    f"of values compared. A round of sampling gets a verdict wrong at most {RISK:.1%} of the time, "
    "and there are at most two. Where the noise is too large to decide, it is inconclusive.",
    f"NUTS judges only after passing a gate: {MIN_CHAINS} chains, R-hat below {MAX_R_HAT}, no "
    f"divergences, and bulk and tail effective sample sizes of at least {MIN_ESS:,}. Past "
    "3,000 skills, its gate allows for the worst of so many being partly chance.",
)


@browser_fonts()
def write_validation_report(
    validation: Validation, path: str | Path, scenarios: list[Section] | None = None
) -> None:
    """Write one offline HTML page. ``scenarios`` may have each item's `scenario_section`."""
    items = validation.items
    opening: list[Block] = [
        Lead(validation.headline, _tone(validation)),
        Bullets(validation.findings),
    ]
    if len(items) == 1:
        subtitle = _title(items[0])
        sections = [Section("", [*opening, _verdict_table(items[0].check)]), *_details(items[0])]
    else:
        subtitle = f"{len(items)} built-in scenarios, each with an exact answer"
        each = Section("Each scenario", scenarios or [scenario_section(item) for item in items])
        sections = [Section("", opening), _overview(validation), each]
    if validation.sense is not None:
        sections.append(
            Section("Do ratings in fields make sense?", [_sense_table(validation.sense)])
        )
    run: list[Block] = [Facts({"Seed": validation.random_seed} | versions())]
    sections += [
        Section("How to read this", [Bullets(_GUIDE)]),
        Section("This run", [Bullets(validation.notes), *run]),
    ]
    write_page(path, "Which method to trust", sections, subtitle=subtitle)


def _tone(validation: Validation) -> str:
    if validation.broken:
        return "bad"
    return "" if all(item.check.gate_passed for item in validation.items) else "unsure"


def _title(item: Checked) -> str:
    name = scenario_label(item.name, item.hard)
    return f"{name}: {item.description}" if item.description else name


def _grid(rows: pd.DataFrame, by: dict[str, Callable[[Any], str]], cell: Any) -> pd.DataFrame:
    """Return a row for each value of the columns ``by``, and a column for each aspect."""
    lines = []
    for values, group in rows.groupby(list(by), sort=False):
        line = {capitalised(name): by[name](value) for name, value in zip(by, values, strict=True)}
        for aspect, found in group.groupby("aspect", sort=False):
            line[capitalised(ASPECTS[aspect].label)] = cell(found)
        lines.append(line)
    return pd.DataFrame(lines)


def _verdict_cell(rows: pd.DataFrame) -> Cell:
    row = rows.iloc[0]
    detail = worst_text(row["aspect"], row["worst"], row["worst_se"])
    return Cell(row["verdict"], _TONES[row["verdict"]], detail)


def _count_cell(rows: pd.DataFrame) -> Cell:
    counts = rows["verdict"].value_counts()
    others = [verdict for verdict in ("disagree", "inconclusive") if verdict in counts]
    detail = ", ".join(f"{counts[verdict]} {verdict}" for verdict in others)
    tone = _TONES[others[0] if others else "agree"]
    return Cell(f"{counts.get('agree', 0)} of {len(rows)} agree", tone, detail)


def _method(name: str) -> str:
    return name_of(name, capital=True)


def _verdict_table(check: CrossCheck) -> Table:
    by: dict[str, Callable[[Any], str]] = {"method": _method}
    if check.verdicts["reference"].nunique() > 1:
        by["reference"] = lambda name: "NUTS" if name == REFERENCE else "exact"
    caption = "Under each verdict is the worst error, ± its Monte Carlo standard error."
    return Table(_grid(check.verdicts, by, _verdict_cell), caption)


def _sense_table(sense: pd.DataFrame) -> Table:
    cells = [Cell(word, "good" if word == "pass" else "bad") for word in sense["verdict"]]
    frame = sense.assign(verdict=pd.Series(cells))
    frame = frame.rename(columns=lambda name: capitalised(name.replace("_", " ")))
    return Table(frame, CAPTION, formats=dict.fromkeys(frame.select_dtypes(float), ".4f"))


def _predictive_table(table: pd.DataFrame) -> Table:
    lines = [
        (
            Cell(capitalised(row.statistic), "", predictive.STATISTICS[row.statistic]),
            f"{row.observed:.3g}",
            Cell(f"{row.replicated:.3g}", "", f"95%: {row.low:.3g} to {row.high:.3g}"),
            f"{row.p_higher:.1%}",
            Cell(row.verdict, "good" if row.verdict == "pass" else "bad"),
        )
        for row in table.itertuples()
    ]
    columns = ["Statistic", "Observed", "Replays", "Replays higher", "Verdict"]
    return Table(pd.DataFrame(lines, columns=columns), predictive.CAPTION)


def _overview(validation: Validation) -> Section:
    verdicts = validation.verdicts
    skew = " Results that all point one way skew a wide prior, and EP is Gaussian."
    counts: list[Block] = [
        Table(
            _grid(rows, {"method": _method}, _count_cell),
            f"The {'hard' if hard else 'ordinary'} scenarios. NUTS is judged against the exact "
            "answer, and the others against NUTS, or against the exact answer where NUTS's noise "
            "leaves a verdict open." + (skew if hard else ""),
        )
        for hard, rows in verdicts.groupby("hard")
    ]
    return Section("At a glance", [*counts, overview_picture(validation)])


@browser_fonts()
def scenario_section(item: Checked) -> Section:
    """Return one of many scenarios' part of the page, with its picture already drawn."""
    check, picture = item.check, summary_picture(item.check)
    _ = picture.source
    blocks: list[Block] = [
        check.headline,
        Bullets(check.notes),
        _verdict_table(check),
        picture,
        _fits_table(check),
        history_facts(inside(check.fits[REFERENCE]).record),
    ]
    return Section(_title(item), blocks, folded=True)


def _details(item: Checked) -> list[Section]:
    check = item.check
    skills, *differences = detailed_pictures(check)
    sections = [Section("Skills", [skills, _worst_table(check, "skills"), _kinds_table(check)])]
    if differences:
        blocks: list[Block] = [*differences, _worst_table(check, "differences")]
        sections.append(Section("Differences between competitors", blocks))
    if item.predictive is not None and len(item.predictive):
        sections.append(Section("Does the model fit?", [_predictive_table(item.predictive)]))
    return [
        *sections,
        Section("Evidence and diagnostics", [_fits_table(check)]),
        Section("The history", [history_facts(inside(check.fits[REFERENCE]).record)]),
    ]


def _worst_table(check: CrossCheck, part: str) -> Table:
    """List the quantities on which any method is furthest out, with every method's answer."""
    frame = getattr(check, part)
    frame = frame[frame["reference"] == REFERENCE]
    badness = pd.concat([frame["mean_error"], frame["sigma_ratio"] - 1], axis=1).abs().max(axis=1)
    labels = ["competitor", "time" if part == "skills" else "other"]
    worst = frame.loc[badness.sort_values(ascending=False).index].drop_duplicates("competitor")
    rows = worst[labels].head(_WORST_ROWS).merge(frame)
    lines = []
    for _, group in rows.groupby(labels, sort=False):
        first = group.iloc[0]
        line = {capitalised(name): first[name] for name in labels}
        line["Competitor"] = str(line["Competitor"])
        line["NUTS"] = f"{first['reference_mu']:z.2f} ± {first['reference_sigma']:.2f}"
        for row in group.itertuples():
            detail = f"covers {row.coverage:.1%} ± {100 * row.coverage_se:.1f}"
            detail *= pd.notna(row.coverage)
            cell = Cell(f"{row.mu:z.2f} ± {row.sigma:.2f}", "", detail)
            line[_method(row.method)] = cell if pd.notna(row.sigma) else Cell(f"{row.mu:z.2f}")
        lines.append(line)
    caption = f"The {part} with the largest errors, as mu ± sigma."
    if rows["coverage"].notna().any():
        caption += " Below is the share of NUTS's draws that each method's 95% interval covers."
    return Table(pd.DataFrame(lines), caption)


def _kinds_table(check: CrossCheck) -> Table:
    found = check.by_kind
    lines: dict[str, dict[str, Any]] = {}
    for row in found[found["reference"] == REFERENCE].itertuples():
        line = lines.setdefault(row.kind, {"Kind": capitalised(KINDS[row.kind])})
        sigmas = f"sigmas {row.sigma_ratio_rms:.1%}" * pd.notna(row.sigma_ratio_rms)
        line.setdefault("Skills", f"{row.skills:,}")
        line[_method(row.method)] = Cell(f"means {row.mean_error_rms:.2f} sd", "", sigmas)
    caption = "The errors' root mean square, net of Monte Carlo noise, for each kind of skill."
    return Table(pd.DataFrame(lines[kind] for kind in KINDS if kind in lines), caption)


def _fits_table(check: CrossCheck) -> Table:
    lines = [
        (
            _method(name),
            estimate.log_evidence,
            estimate.log_evidence_se,
            _diagnostics(check, name) if name in check.fits else "",
        )
        for name, estimate in inside(check).items()
    ]
    frame = pd.DataFrame(lines, columns=["Method", "Log evidence", "Standard error", "Diagnostics"])
    return Table(frame, formats={"Log evidence": ",.3f", "Standard error": ".3f"})


def _diagnostics(check: CrossCheck, name: str) -> Cell:
    fit = check.fits[name]
    found: Any = fit.diagnostics
    count = fit.convergence.iterations
    text = counted(count, "iteration")
    if "r_hat" in found:
        text = (
            f"{counted(count, 'draw')} a chain, R-hat {found['r_hat']:.3f}, effective sample size "
            f"{found['ess_bulk']:,.0f} (bulk) and {found['ess_tail']:,.0f} (tail), "
            f"{counted(int(found['divergences']), 'divergence')}"
        )
    elif "pareto_k" in found:
        text = (
            f"{counted(count, 'draw')}, effective sample size {found['ess']:,.0f}, "
            f"Pareto k {found['pareto_k']:.2f}"
        )
    warnings = " ".join(found[key] for key in ("warning", "evidence_warning") if key in found)
    return Cell(text, "unsure" if warnings else "", warnings)
