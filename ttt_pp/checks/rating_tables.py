"""Another engine's table of ratings, as an estimate in which what it does not give is NaN."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ttt_pp.checks.estimates import Estimate, Moments, SkillPairs
from ttt_pp.engines.beliefs.points import skills_until
from ttt_pp.model.arrays import Floats, Indices
from ttt_pp.model.clock import LATEST
from ttt_pp.model.errors import InvalidParameter
from ttt_pp.model.record import Record
from ttt_pp.model.words import counted, quoted


def estimate_of_table(name: str, frame: pd.DataFrame, record: Record) -> Estimate:
    """Return what a table says of a record's skills. ``name`` is what errors call it."""
    if not {"competitor", "mu"} <= set(frame.columns) or not frame.columns.is_unique:
        raise InvalidParameter(
            f"{name} has the columns {quoted(list(map(str, frame.columns)))}, but needs one "
            "competitor and one mu, and may have time and sigma."
        )
    if frame.empty:
        raise InvalidParameter(f"{name} has no rows. Give a row for each skill to be judged.")
    skill, count = _skills(name, frame, record), len(record.table.layout.skills.time)
    mu, sigma = np.full((2, count), np.nan)
    mu[skill] = _numbers(name, frame, "mu")
    if "sigma" in frame:
        sigma[skill] = _numbers(name, frame, "sigma")
    gaps = SkillPairs.of(record).of_draws(mu)
    return Estimate(
        Moments(mu, sigma, np.zeros(count), np.zeros(count)),
        Moments.certain(gaps, np.full(len(gaps), np.nan)),
        np.nan,
        np.nan,
        is_partial=True,
    )


def _refuse(name: str, frame: pd.DataFrame, broken: Any, fault: str) -> NoReturn:
    first, others = int(np.argmax(broken)), int(np.sum(broken)) - 1
    labels = frame.iloc[first]
    when = f" at {labels['time']}" if "time" in frame else ""
    more = f" ({counted(others, 'more row')} like it.)" if others else ""
    raise InvalidParameter(
        f"{name}, row {frame.index[first]}: {str(labels['competitor'])!r}{when} {fault}{more}"
    )


def _numbers(name: str, frame: pd.DataFrame, column: str) -> Floats:
    values = pd.to_numeric(frame[column], errors="coerce").to_numpy(float, na_value=np.nan)
    if (broken := ~np.isfinite(values) | ((values < 0) & (column == "sigma"))).any():
        kind = "a number of 0 or more" if column == "sigma" else "a finite number"
        value = frame[column].tolist()[broken.argmax()]
        _refuse(name, frame, broken, f"has the {column} {value!r}, which must be {kind}.")
    return values


def _skills(name: str, frame: pd.DataFrame, record: Record) -> Indices:
    """Return each row's skill: that at its time, or with no times the competitor's last."""
    table, skills = record.table, record.table.layout.skills
    # A file holds keys as text, and a CSV file guards those that look like formulas.
    texts = {form.format(key): n for form in ("'{}", "{}") for n, key in enumerate(table.keys)}
    keys = frame["competitor"].tolist()
    who = np.array([table.index.get(key, texts.get(str(key), -1)) for key in keys], np.int32)
    if (absent := (who < 0) | (skills.event_count[who] == 0)).any():
        _refuse(
            name, frame, absent, "is in none of the events. Give ratings of these very results."
        )
    time: Any = LATEST
    if "time" in frame:
        try:
            time = np.array([table.clock.position(value) for value in frame["time"].tolist()])
        except InvalidParameter as error:
            raise InvalidParameter(f"{name}: {error}") from None
    skill = skills_until(skills, who, time) - 1
    if (
        "time" in frame
        and (idle := (skill < skills.chain_start[who]) | (skills.time[skill] != time)).any()
    ):
        _refuse(name, frame, idle, "did not play then. Give each rating the time of its event.")
    if (repeated := pd.Series(skill).duplicated().to_numpy()).any():
        remedy = "Keep one row for each time." if "time" in frame else "Add a column of times."
        _refuse(name, frame, repeated, f"is listed twice. {remedy}")
    return skill
