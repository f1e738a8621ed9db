"""Scores of win, draw and loss forecasts. None depends on which team was listed first."""

import math

import numpy as np

from ttt_pp.model.arrays import Floats
from ttt_pp.selection.pairs import Pairs


def event_scores(pairs: Pairs, log_probabilities: Floats) -> dict[str, Floats]:
    """Return each event's log loss, Brier score and accuracy, as means over its pairs.

    The Brier score is half the squared error over the three outcomes, which without draws is the
    usual ``(p − won)²``. Outcomes that are equally the most probable share the credit.
    """
    happened = pairs.outcome[:, None] == np.arange(3)
    probabilities = np.exp(log_probabilities)
    favoured = probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-12
    scores = {
        "log_loss": -log_probabilities[happened],
        "brier": ((probabilities - happened) ** 2).sum(axis=1) / 2,
        "accuracy": favoured[happened] / favoured.sum(axis=1),
    }
    return {name: pairs.by_event(values) for name, values in scores.items()}


def error_of_total(terms: Floats) -> float:
    """Return the standard error of a sum of uncorrelated terms, or NaN for a single one."""
    return math.sqrt(len(terms) * np.var(terms, ddof=1)) if len(terms) > 1 else math.nan
