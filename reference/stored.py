"""The cases with known answers. ``cases/README.md`` gives their format and origin."""

import json
from pathlib import Path
from typing import Any


def histories() -> dict[str, dict[str, Any]]:
    """Return a fresh copy of the small histories and their answers, by name."""
    return _read("histories.json")


def field_histories() -> dict[str, dict[str, Any]]:
    """Return a fresh copy of the histories under exact fields and their answers, by name."""
    return _read("fields.json")


def extremes() -> dict[str, dict[str, Any]]:
    """Return a fresh copy of the single games far in the tails, by name."""
    return _read("extremes.json")


def extreme_case(game: dict[str, Any]) -> dict[str, Any]:
    """Return one of `extremes` as a case in which "a" meets "b" at time 0."""
    return {
        "model": {"beta": game["beta"], "p_draw": game["p_draw"]},
        "competitors": {
            key: {"mu": mu, "sigma": sigma}
            for key, (mu, sigma) in zip("ab", game["priors"], strict=True)
        },
        "events": [{"time": 0, "teams": [["a"], ["b"]], "ranks": game["ranks"]}],
    }


def _read(name: str) -> dict[str, dict[str, Any]]:
    text = (Path(__file__).parent / "cases" / name).read_text(encoding="utf-8")
    return {case["name"]: case for case in json.loads(text)}
