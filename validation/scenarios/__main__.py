"""Write the scenarios and their exact answers into the package."""

import json
import math
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

import reference
from reference.raw import is_exact_field, nonlinear_part
from ttt_pp.model.files import write_whole
from validation.scenarios.cases import Raw, cases
from validation.scenarios.kernels import day, prior_of

TARGET = Path(__file__).parents[2] / "ttt_pp" / "checks" / "scenarios.json"
REPLICATES = 20
DRAWS = 50_000


def _pooled(values: Any) -> tuple[Any, Any]:
    """Return the mean of independent replicates and its standard error, rounded for storage."""
    error = np.std(values, axis=0, ddof=1) / math.sqrt(len(values))
    return np.mean(values, axis=0).round(6).tolist(), error.round(6).tolist()


def _rows(labels: list[Any], means: Any, sigmas: Any) -> list[list[Any]]:
    (mu, mu_se), (sigma, sigma_se) = _pooled(means), _pooled(sigmas)
    return [
        [*label, *rest] for label, *rest in zip(labels, mu, sigma, mu_se, sigma_se, strict=True)
    ]


def exact_answer(scenario: Raw, *, replicates: int = REPLICATES, draws: int = DRAWS) -> Raw:
    """Return the evidence, and rows of labels, mu, sigma and the standard errors of those two."""
    events = [event | {"time": day(event["time"])} for event in scenario["events"]]
    case, prior = scenario | {"events": events}, prior_of(scenario)
    linear = not any(nonlinear_part(case, event) or is_exact_field(case, event) for event in events)
    oracle = reference.exact_posterior if linear else reference.general_posterior
    if scenario["model"].keys() & {"margin_sigma", "statistic_sigma"}:
        oracle = reference.extended_posterior
    runs = [oracle(case, prior=prior, draws=draws, seed=seed) for seed in range(replicates)]
    skills = runs[0].skills
    written = {day(event["time"]): event["time"] for event in scenario["events"]}
    effects = {key for key, own in scenario["competitors"].items() if own.get("effect")}
    effects |= {key for key, _ in skills if isinstance(key, tuple)}
    unit = np.eye(len(skills))
    last = {key: unit[place] for place, (key, _) in enumerate(skills) if key not in effects}
    pairs = list(combinations(last, 2))
    contrasts = np.array([last[first] - last[second] for first, second in pairs])
    evidence, evidence_se = _pooled([run.log_evidence for run in runs])
    return {
        "log_evidence": evidence,
        "log_evidence_se": evidence_se,
        "skills": _rows(
            [(key, written[time]) for key, time in skills],
            [run.mean for run in runs],
            [run.sigma for run in runs],
        ),
        "differences": _rows(
            pairs,
            [contrasts @ run.mean for run in runs],
            [np.diag(contrasts @ np.asarray(run.covariance) @ contrasts.T) ** 0.5 for run in runs],
        ),
    }


def main() -> None:
    """Write one scenario to a line."""
    lines = [json.dumps(case | {"exact": exact_answer(case)}) for case in cases()]
    header = f'"version": 1, "replicates": {REPLICATES}, "draws": {DRAWS}'
    write_whole(TARGET, f'{{{header}, "scenarios": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
