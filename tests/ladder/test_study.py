"""The study of policies: its measures, and that the manual shows its current results."""

import json
from pathlib import Path

import numpy as np
import pytest

from validation.ladder import seasons, summary
from validation.ladder.__main__ import main

ROOT = Path(__file__).parents[2]


def test_measures_of_a_ranking_that_lifts_the_early_entrants():
    skill, early = np.array([4.0, 3, 2, 1]), np.array([False, True, False, True])
    assert seasons.measure(skill + 1.5 * early - 7, skill, early) == {
        "early_points": 1.5,
        "early_places": 2,
        "place_error": 1,
        "podium": 0,
        "podium_in_order": 0,
    }
    swapped = seasons.measure(np.array([3.0, 4, 2, 1]), skill, early)
    assert (swapped["podium"], swapped["podium_in_order"]) == (1, 0)


@pytest.mark.long
def test_a_small_run_pairs_its_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(seasons, "MODELS", 2)
    monkeypatch.setattr(seasons, "WEEKS", 1)
    main(["--seasons", "2", "--out", str(tmp_path / "results.json")])
    results = json.loads((tmp_path / "results.json").read_bytes())
    points = {(c["policy"], c["ranking"]): c["early_points"]["mean"] for c in results["cells"]}
    for change, (old, new) in zip(results["changes"], summary.CHANGES.values(), strict=True):
        # Each of the three is rounded to four decimals.
        assert change["early_points"]["mean"] == pytest.approx(points[new] - points[old], abs=2e-4)


def test_the_manual_shows_the_stored_results():
    results = json.loads((ROOT / "validation/ladder/results.json").read_bytes())
    page = (ROOT / "docs/ladder.md").read_text(encoding="utf-8")
    assert results["format"] == summary.FORMAT
    assert all(table in page for table in summary.tables(results))
