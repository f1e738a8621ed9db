"""Means over the seasons with their standard errors, and the tables that show them."""

from typing import Any

import numpy as np

from validation.ladder.seasons import MODELS, WEEKS, Cell, Measures
from validation.pages import table

FORMAT = 1
RATING = "mu - 3 sigma"

# Each change is (from, to), on the same entrants.
CHANGES: dict[str, tuple[Cell, Cell]] = {
    "No rounds: rank by mu": (("no rounds", RATING), ("no rounds", "mu")),
    "No rounds: add rounds": (("no rounds", RATING), ("rounds", RATING)),
    "No rounds: add finals": (("no rounds", RATING), ("no rounds, finals", RATING)),
    "No rounds: information": (("no rounds", RATING), ("no rounds, information", RATING)),
    "No rounds: re-rate": (("no rounds", RATING), ("no rounds", "re-rated mu - 3 sigma")),
    "No rounds, by mu: re-rate": (("no rounds", "mu"), ("no rounds", "re-rated mu")),
    "No rounds, by mu: re-rate by model": (
        ("no rounds", "mu"),
        ("no rounds", "re-rated mu by model"),
    ),
    "Rounds: rank by mu": (("rounds", RATING), ("rounds", "mu")),
    "Rounds: drop the floor": (("rounds", RATING), ("rounds, no floor", RATING)),
    "Rounds: add finals": (("rounds", RATING), ("rounds, finals", RATING)),
    "Rounds: information": (("rounds", RATING), ("rounds, information", RATING)),
    "Rounds, finals: information": (
        ("rounds, finals", RATING),
        ("rounds, information, finals", RATING),
    ),
    "Rounds, finals: re-rate": (
        ("rounds, finals", RATING),
        ("rounds, finals", "re-rated mu - 3 sigma"),
    ),
    "Rounds, finals, by mu: re-rate": (("rounds, finals", "mu"), ("rounds, finals", "re-rated mu")),
}
_COLUMNS = {
    "early_points": "Early edge, points",
    "early_places": "Early edge, places",
    "place_error": "Place error",
    "podium": "True top three",
    "podium_in_order": "In order",
}


def summarise(seasons: list[dict[Cell, Measures]]) -> dict[str, Any]:
    """Return every cell's means and every change's paired differences."""
    changes = {
        label: [{key: run[new][key] - run[old][key] for key in run[old]} for run in seasons]
        for label, (old, new) in CHANGES.items()
    }
    return {
        "format": FORMAT,
        "seasons": len(seasons),
        "models": MODELS,
        "weeks": WEEKS,
        "cells": [
            {"policy": cell[0], "ranking": cell[1], **_estimates([run[cell] for run in seasons])}
            for cell in seasons[0]
        ],
        "changes": [{"change": label, **_estimates(rows)} for label, rows in changes.items()],
    }


def _estimates(rows: list[Measures]) -> dict[str, dict[str, float]]:
    table = np.array([list(row.values()) for row in rows])
    means, errors = table.mean(axis=0), table.std(axis=0, ddof=1) / np.sqrt(len(rows))
    return {
        key: {"mean": round(float(mean), 4), "standard_error": round(float(error), 4)}
        for key, mean, error in zip(rows[0], means, errors, strict=True)
    }


def tables(results: dict[str, Any]) -> tuple[str, str]:
    """Return the policies as the ladder ranks them, and the changes, in Markdown."""
    policies = [
        [cell["policy"], f"{cell['matches']['mean']:.0f}", *_figures(cell, "")]
        for cell in results["cells"]
        if cell["ranking"] == RATING
    ]
    changes = [[change["change"], *_figures(change, "+")] for change in results["changes"]]
    return _markdown(["Policy", "Matches"], policies), _markdown(["Start: change"], changes)


def _figures(row: dict[str, Any], sign: str) -> list[str]:
    return [f"{row[key]['mean']:{sign}z.2f} ± {row[key]['standard_error']:.2f}" for key in _COLUMNS]


def _markdown(labels: list[str], rows: list[list[str]]) -> str:
    return table([*labels, *_COLUMNS.values()], rows)
