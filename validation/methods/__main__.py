"""Measure the methods, print the tables, and rewrite the results file and the manual."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ttt_pp.model.files import write_whole
from validation.benchmark.measuring import in_new_process, machine
from validation.methods import accuracy, against_nuts, corrected, costs, heavy_tails, page
from validation.methods.short_careers import short_careers
from validation.methods.waits import waits
from validation.pages import DOCS, fill

_RESULTS = Path(__file__).with_name("results.json")
_PAGES = dict.fromkeys(("effects", "gradients"), "tuning.md")
_PAGES |= dict.fromkeys(("large_runs", "large_errors", "short_careers", "waits"), "pymc.md")
_PAGES |= {f"heavy_{n}": "drift.md" for n in ("against_nuts", "evidence", "recovery", "tour")}
_SIMULATED = (
    accuracy.accuracy,
    accuracy.trust,
    costs.small,
    costs.length,
    against_nuts.nuts_league,
    waits,
    heavy_tails.heavy_against_nuts,
    heavy_tails.heavy_evidence,
    heavy_tails.heavy_recovery,
)
_REAL: tuple[Any, ...] = (
    costs.f1,
    costs.football,
    costs.tour,
    costs.contrast,
    corrected.corrected_size,
)
_REAL += (corrected.corrected, corrected.corrected_errors, corrected.effects, corrected.gradients)
_REAL += (against_nuts.nuts_football, against_nuts.nuts_tour, short_careers, heavy_tails.heavy_tour)
_PARTS: dict[str, Callable[[Any], Any]] = {part.__name__: part for part in _SIMULATED + _REAL}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.methods", description=__doc__)
    parser.add_argument("--data", type=Path, help="see docs/data.md")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--print-only", action="store_true", help="change no file")
    arguments = parser.parse_args()
    if arguments.data is None and any(_PARTS[name] in _REAL for name in arguments.parts):
        parser.error(f"--data is needed for {', '.join(part.__name__ for part in _REAL)}")
    measured = {}
    for name in arguments.parts:
        print(f"Measuring {name}", file=sys.stderr)
        rows = in_new_process(_PARTS[name], arguments.data)
        measured[name] = {"machine": machine(), "rows": rows}
        if not arguments.print_only:
            _keep(name, measured[name])
    print("\n\n".join(page.tables(measured).values()))


def _keep(name: str, part: dict[str, Any]) -> None:
    """Replace one part of the results, and leave the others as they were."""
    parts = json.loads(_RESULTS.read_text())["parts"] if _RESULTS.exists() else {}
    parts[name] = part
    parts = {known: parts[known] for known in _PARTS if known in parts}
    write_whole(_RESULTS, json.dumps({"format_version": 1, "parts": parts}, indent=1) + "\n")
    for mark, text in page.tables(parts).items():
        fill(DOCS / (_PAGES.get(mark, "methods.md")), {mark: text})


if __name__ == "__main__":
    main()
