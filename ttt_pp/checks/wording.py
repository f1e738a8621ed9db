"""Verdicts in plain words: which method to trust, and for what."""

from __future__ import annotations

from collections.abc import Iterable

import pandas as pd

from ttt_pp.checks.cases import KINDS, by_kind
from ttt_pp.checks.verdicts import ASPECTS, NOISE, NOT_GIVEN
from ttt_pp.engines.registry import ENGINES, REFERENCE
from ttt_pp.model.words import counted

_NAMES = {name: engine.label for name, engine in ENGINES.items()} | {"exact": "the exact answer"}
# Among more values than this, the worst says little of the rest.
_MANY = 1_000
_TYPICAL = {"means": "means are off by {:.2f} sd", "sigmas": "sigmas by {:.1%}"}


def name_of(method: str, *, capital: bool = False) -> str:
    """Return a method's name in prose. A name that the user gave stays as it is."""
    if method not in _NAMES:
        return method
    return capitalised(_NAMES[method]) if capital else _NAMES[method]


def scenario_label(name: str, hard: bool) -> str:
    """Return a scenario's name, marked if it is one of the hard ones."""
    return f"{name} (hard)" if hard else name


def capitalised(text: str) -> str:
    """Return text with its first letter a capital, and the rest untouched."""
    return text[:1].upper() + text[1:]


def listed(items: Iterable[str], word: str = "and") -> str:
    """Return "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {word} {last}" if others else last


def _aspects(names: Iterable[str], word: str = "and") -> str:
    labels = [ASPECTS[name].label for name in names]
    halves = ["means of differences", "sigmas of differences"]
    if set(halves) <= set(labels):
        labels[labels.index(halves[0])] = "differences"
        labels.remove(halves[1])
    return listed(labels, word)


def worst_text(aspect: str, worst: float, standard_error: float | None = None) -> str:
    """Return an aspect's worst error with its unit: "+0.03 sd", "×0.71" or "-0.19 nats"."""
    if pd.isna(worst):
        return "not given"
    digits = 2 if standard_error is None else 3
    noise = "" if standard_error is None else f" ± {standard_error:.3f}"
    if aspect.endswith("sigmas"):
        return f"×{worst:.{digits}f}{noise}"
    return f"{worst:+z.{digits}f}{noise} {'nats' if aspect == 'evidence' else 'sd'}"


def headline(verdicts: pd.DataFrame, where: str = "here", *, brief: bool = False) -> str:
    """Say which methods to trust. With several histories, one must agree on all of them.

    ``brief`` leaves out what each method is good for.
    """
    rows = verdicts[verdicts["method"] != REFERENCE]
    agreed = (rows["verdict"] == "agree").groupby([rows["method"], rows["aspect"]], sort=False)
    good = {
        method: [aspect for (_, aspect), passed in results.items() if passed]
        for method, results in agreed.all().groupby(level=0, sort=False)
    }
    aspects = list(rows["aspect"].unique())
    whole = [name_of(method) for method, passed in good.items() if passed == aspects]
    if whole:
        purpose = "" if brief else f", for {_aspects(aspects)}"
        sentences = [f"Trust {listed(whole, 'or')} {where}{purpose}."]
    elif (rows["verdict"] == "disagree").groupby(rows["method"]).any().all():
        sentences = [f"Only NUTS is right in every respect {where}."]
    else:
        sentences = [f"No fast method is shown to be right in every respect {where}."]
    sentences += [
        f"Trust {name_of(method)} only for {_aspects(passed)}."
        for method, passed in good.items()
        if passed and passed != aspects and not brief
    ]
    return " ".join(sentences)


def finding(verdicts: pd.DataFrame, skills: pd.DataFrame) -> str:
    """Describe one method against one reference, given its rows of both frames."""
    method, reference = verdicts.iloc[0][["method", "reference"]]
    subject, truth = name_of(method, capital=True), name_of(reference)
    agreed = verdicts.loc[verdicts["verdict"] == "agree", "aspect"]
    failed = verdicts[verdicts["verdict"] == "disagree"]
    if len(agreed):
        sentences = [f"{subject} agrees with {truth} on {_aspects(agreed)}."]
    elif len(failed):
        sentences = [f"{subject} disagrees with {truth}."]
    else:
        sentences = [f"{subject} could not be judged against {truth}."]
    sentences += [_failure(row.aspect, row.worst, skills) for row in failed.itertuples()]
    many = verdicts[verdicts["compared"] > _MANY].set_index("aspect")["rms"]
    if typical := [form.format(many[name]) for name, form in _TYPICAL.items() if name in many]:
        sentences.append(f"Over all skills, its {listed(typical)} (rms).")
        sentences += _worst_cases(verdicts, skills)
    for reason, rows in verdicts[verdicts["verdict"] == "inconclusive"].groupby("reason"):
        near = listed(
            f"{ASPECTS[row.aspect].label} (at worst {worst_text(row.aspect, row.worst)})"
            for row in rows.itertuples()
        )
        undecided = f"Monte Carlo error is too large, this near the tolerance, to judge its {near}."
        absent = f"Its table does not give the {_aspects(rows['aspect'], 'or')}."
        sentences.append({NOISE: undecided, NOT_GIVEN: absent}.get(str(reason), str(reason)))
    return " ".join(sentences)


def _worst_cases(verdicts: pd.DataFrame, skills: pd.DataFrame) -> list[str]:
    """Name the worst skill, and the kind with the largest errors, where the errors are real."""
    kinds, sentences = by_kind(skills), []
    for row in verdicts[verdicts["aspect"].isin(_TYPICAL) & (verdicts["beyond"] > 0)].itertuples():
        rms = kinds[f"{ASPECTS[row.aspect].column}_rms"]
        sentences.append(
            f"Its {row.aspect} are worst for {row.worst_case}, and as a group for "
            f"{KINDS[kinds['kind'][rms.idxmax()]]}."
        )
    return sentences


def _failure(aspect: str, worst: float, skills: pd.DataFrame) -> str:
    label = ASPECTS[aspect].label
    if aspect == "evidence":
        return f"Its log evidence is {abs(worst):.2f} nats too {'low' if worst < 0 else 'high'}."
    if aspect.endswith("means"):
        return f"Its {label} are off by up to {abs(worst):.2f} sd."
    size = "small, down to" if worst < 1 else "large, up to"
    sentence = f"Its {label} are too {size} {worst:.2f} times the true value"
    coverage = skills["coverage"].min()
    if aspect == "sigmas" and worst < 1 and pd.notna(coverage):
        return f"{sentence}, so a 95% interval holds as little as {coverage:.0%} of the posterior."
    return f"{sentence}."


def finding_over_scenarios(verdicts: pd.DataFrame) -> str:
    """Describe one method over several named histories, given its deciding verdicts."""
    method = verdicts["method"].iloc[0]
    truth = name_of("exact") if method == REFERENCE else "the true posterior"
    passed = (verdicts["verdict"] == "agree").groupby(verdicts["name"]).all()
    sentences = [
        f"{name_of(method, capital=True)} agrees with {truth} in every respect on "
        f"{passed.sum()} of {len(passed)} scenarios."
    ]
    for aspect in ASPECTS:
        failed = verdicts[(verdicts["aspect"] == aspect) & (verdicts["verdict"] == "disagree")]
        if len(failed):
            worst = failed.loc[(failed["worst"] - ASPECTS[aspect].ideal).abs().idxmax()]
            only_hard = " hard" if failed["hard"].all() else ""
            count = counted(len(failed), f"{only_hard} scenario".strip())
            sentences.append(
                f"{_fault(aspect, failed['worst'])} on {count}, at worst "
                f"{worst_text(aspect, worst['worst'])} ({worst['name']})."
            )
    undecided = verdicts.loc[verdicts["verdict"] == "inconclusive", "name"].unique()
    if len(undecided):
        sentences.append(f"Some verdicts are inconclusive on {listed(undecided)}.")
    return " ".join(sentences)


def _fault(aspect: str, worst: pd.Series) -> str:
    fault = "off"
    if aspect.endswith("sigmas") and (worst < 1).all():
        fault = "too small"
    return f"Its {ASPECTS[aspect].label} {'is' if aspect == 'evidence' else 'are'} {fault}"
