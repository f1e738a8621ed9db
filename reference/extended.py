"""The true posterior under own draw margins and members' statistics.

Every member's performance in every event is a variable of its own, and so is each margin in each
event. Statistics observe those with noise, and a result is two inequalities between them.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from reference.answer import Answer, Array
from reference.exact import conditioned
from reference.linear import Prior, random_walk, skill_prior
from reference.outcomes import Interval, Outcome, Score, probit_margin, ranked_interval
from reference.raw import Case, model_of, settings_of

_MARGIN_BETA = 0.2
_POSITIVE = Interval(0.0, np.inf)


def extended_posterior(
    case: Case, *, prior: Prior | None = None, draws: int = 100_000, seed: int = 0
) -> Answer:
    """Like `exact_posterior`, for ranks under ``margin_sigma`` or with ``statistics``.

    A competitor's margin is among the skills, under the key ``("draw margin", key)``.
    """
    case = _with_margins(case)
    margins, own = random_walk(case), prior or random_walk(case)
    form = skill_prior(case, lambda key, *rest: (margins if _is_margin(key) else own)(key, *rest))
    seats = [
        (form.skills.index((key, event["time"])), settings_of(case, key)["beta"], event)
        for event in case["events"]
        for team in event["teams"]
        for key in team
    ]
    size, luck = len(form.skills), [(beta * e.get("noise", 1)) ** 2 for _, beta, e in seats]
    unit = np.eye(size + len(seats))
    performances = iter(unit[[skill for skill, *_ in seats]] + unit[size:])
    found = [pair for event in case["events"] for pair in _observed(case, event, performances)]
    stack = np.vstack([unit[:size], *(row for row, _ in found)])
    mean = np.concatenate([*(chain.mean for chain in form.chains), np.zeros(len(seats))])
    covariance = block_diag(*(chain.covariance for chain in form.chains), np.diag(luck))
    outcomes = [outcome for _, outcome in found]
    return conditioned(
        form.skills, stack @ mean, stack @ covariance @ stack.T, outcomes, draws, seed
    )


def _is_margin(key: object) -> bool:
    return isinstance(key, tuple) and key[0] == "draw margin"


def _with_margins(case: Case) -> Case:
    """List each player's margin as a competitor, last in its team."""
    model, competitors, events = model_of(case), dict(case.get("competitors", {})), []
    if "margin_sigma" not in model:
        return case
    own = {"mu": 1.0, "sigma": model["margin_sigma"], "beta": _MARGIN_BETA}
    own["drift_scale"] = model.get("margin_drift_scale", 0.1)
    for event in case["events"]:
        teams = []
        for team in event["teams"]:
            keys = [("draw margin", k) for k in team if not settings_of(case, k).get("effect")]
            competitors |= dict.fromkeys(keys, own)
            teams.append([*team, *keys])
        events.append({**event, "teams": teams})
    return {**case, "competitors": competitors, "events": events}


def _observed(
    case: Case, event: Case, performances: Iterator[Array]
) -> Iterator[tuple[Array, Outcome]]:
    """Yield what an event says, each time of one sum of the variables. It uses up its members."""
    if "scores" in event or "importance" in event or case.get("fields") == "exact":
        raise NotImplementedError(f"This oracle takes only chained ranks, and not {event}.")
    model, totals, multiples, spreads = model_of(case), [], [], []
    for number, team in enumerate(event["teams"]):
        rows = np.array([next(performances) for _ in team])
        members = [key for key in team if not _is_margin(key)]
        weights = event["weights"][number] if "weights" in event else np.ones(len(members))
        totals.append(weights @ rows[: len(members)])
        multiples.append(rows[len(members) :])
        betas = [settings_of(case, key)["beta"] * event.get("noise", 1) for key in members]
        spreads.append(np.square(betas).sum())
        values = event["statistics"][number] if "statistics" in event else []
        for row, value in zip(rows, values, strict=False):
            if value is not None:
                scale = model.get("statistic_scale", 1.0)
                seen = (value - model.get("statistic_mu", 0.0)) / scale
                yield row, Score(seen, model["statistic_sigma"], scale)
    ranks = event["ranks"]
    for i, j in pairwise(sorted(range(len(ranks)), key=ranks.__getitem__)):
        gap, usual = totals[i] - totals[j], probit_margin(model["p_draw"], spreads[i] + spreads[j])
        if "margin_sigma" not in model:
            yield gap, ranked_interval(ranks[i], ranks[j], usual)
            continue
        if len(ranks) > 2:
            raise NotImplementedError(f"Own margins are for two teams, and not {event}.")
        ours, theirs = (usual * multiples[team].mean(axis=0) for team in (i, j))
        if ranks[i] == ranks[j]:
            yield from ((theirs - gap, _POSITIVE), (gap + ours, _POSITIVE))
        else:
            yield from ((gap - theirs, _POSITIVE), (ours + theirs, _POSITIVE))
