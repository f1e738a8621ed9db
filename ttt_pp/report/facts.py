"""A history and its model in a few named values, for any page."""

import numpy as np

from ttt_pp.model.record import Record
from ttt_pp.report.pages import Facts


def history_facts(record: Record) -> Facts:
    """Return the history's size and span, and the parameters that bear on it."""
    table, model = record.table, record.model
    skills = table.layout.skills
    players = np.count_nonzero((skills.event_count > 0) & ~record.settings.effect)
    facts = {
        "Events": f"{len(table):,}",
        "Competitors": f"{players:,}",
        "Skills": f"{len(skills.time):,}",
    }
    if len(table):
        first, last = table.clock.decode([table.time.min(), table.time.max()])
        facts["Span"] = f"{first} to {last}"
    names = ["mu", "sigma", "beta"]
    parts: dict[str, object] = {"drift": model.drift}
    if record.can_draw.any():
        names.append("p_draw")
    if table.ranked.any():
        parts["rank_likelihood"] = model.rank_likelihood
    if table.scored.any():
        names += [f"score_{n}" for n in ("sigma", "scale") if model.score_likelihood.depends_on(n)]
        parts["score_likelihood"] = model.score_likelihood
    names += [] if model.effect_sigma is None else ["effect_sigma"]
    names += [] if model.margin_sigma is None else ["margin_sigma", "margin_drift_scale"]
    names += [f"statistic_{name}" for name in ("mu", "scale", "sigma") if table.has_statistics]
    facts |= {name: f"{getattr(model, name):.4g}" for name in names}
    if table.is_field.any():
        facts["fields"] = model.fields
    return Facts(facts | {name: repr(part) for name, part in parts.items()})
