"""Run the benchmark, and rewrite its results file and ``docs/performance.md``."""

import argparse
import dataclasses
import json
import sys
from pathlib import Path

from ttt_pp.model.files import write_whole
from validation.benchmark import engines, extras, growth, models, page, parts, release
from validation.benchmark.measuring import in_new_process, machine
from validation.benchmark.workloads import ATP, DOUBLES, F1, FOOTBALL, TOUR, Workload, simulated
from validation.pages import DOCS

_HERE = Path(__file__).parent
_PEERS: list[engines.Runner] = [
    engines.run_trueskillthroughtime,
    engines.run_kickscore,
    engines.run_whr,
]


def _work(largest: int) -> list[tuple[Workload, list[engines.Runner]]]:
    """kickscore takes only two sides and whr only duels. No peer gets the largest histories."""
    real = [(TOUR, _PEERS), (ATP, []), (FOOTBALL, _PEERS), (DOUBLES, _PEERS[:2]), (F1, _PEERS[:1])]
    sizes = [size for size in (10**4, 10**5, 10**6, 10**7, 5 * 10**7) if size <= largest]
    return real + [(simulated(size), _PEERS if size <= 10**5 else []) for size in sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/data.md")
    parser.add_argument("--largest", type=int, default=5 * 10**7, help="most simulated events")
    arguments = parser.parse_args()
    rows = []
    for workload, peers in _work(arguments.largest):
        for runner in (engines.run_ours, *peers):
            rows.append(in_new_process(runner, workload, arguments.data))
            print(rows[-1], file=sys.stderr)
    results = {
        "format_version": 2,
        "machine": machine("numba", "trueskillthroughtime", "kickscore", "whr"),
        "rows": [dataclasses.asdict(row) for row in rows],
        "floor": extras.floor(),
        "counts": extras.iteration_counts(arguments.data),
        "refit": extras.refit(arguments.data),
        "process": extras.whole_process(arguments.data),
        "release": release.rows(arguments.data),
        "models": models.rows(arguments.data),
        "every_model": models.every_model(arguments.data),
        "growth": growth.rows(arguments.data),
        "threads": in_new_process(parts.one_thread_over_two, arguments.data),
        "parts": in_new_process(parts.rows, min(arguments.largest, 10**7)),
    }
    write_whole(_HERE / "results.json", json.dumps(results, indent=1) + "\n")
    page.update_page(results, DOCS / "performance.md")
    page.draw(results, DOCS / "images" / "performance.png")


if __name__ == "__main__":
    main()
