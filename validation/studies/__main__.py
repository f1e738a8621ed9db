"""Run the project's studies, keep their summaries in results/, and rewrite docs/accuracy.md."""

import argparse
import json
from pathlib import Path

from ttt_pp.model.files import write_whole
from ttt_pp.studies import StudyResult, run_study
from validation.pages import DOCS, fill, shrink

_HERE = Path(__file__).parent

# The tables that are kept, of which the manual shows the first, and the figure that it shows.
_PUBLISHED = {
    "atlas": (["accuracy", "disagreement"], "factors_1"),
    "calibration": (["calibration", "coverage"], "ranks"),
    "real": (["accuracy", "disagreement"], None),
    "drifts": (["evidence", "parameters"], "evidence"),
    "world_cup": (["scores", "parameters"], "forecasts"),
}
_IN_THE_MANUAL = ("calibration", "real", "world_cup")


def publish(name: str, result: StudyResult) -> None:
    """Keep what a reader needs to compare a run of their own."""
    (tables, figure), target = _PUBLISHED[name], _HERE / "results" / name
    target.mkdir(parents=True, exist_ok=True)
    for table in tables:
        for file in (f"{table}.md", f"{table}.csv"):
            write_whole(target / file, (result.folder / "tables" / file).read_bytes())
    manifest = json.loads((result.folder / "manifest.json").read_bytes())
    run = {
        "format": 1,
        "tasks": result.counts,
        "findings": result.findings,
        "data": manifest["definition"]["data"],
        "environment": manifest["runs"][0]["environments"][0],
    }
    write_whole(target / "run.json", json.dumps(run, indent=1) + "\n")
    if name in _IN_THE_MANUAL:
        fill(DOCS / "accuracy.md", {name: (target / f"{tables[0]}.md").read_text(encoding="utf-8")})
    if figure:
        shrink(result.folder / "figures" / f"{figure}.png", DOCS / "images" / f"{name}.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.studies", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="where the whole runs go")
    parser.add_argument("--data", type=Path, help="see docs/data.md")
    parser.add_argument("--only", nargs="+", choices=list(_PUBLISHED), default=list(_PUBLISHED))
    options = parser.parse_args()
    for name in options.only:
        result = run_study(_HERE / f"{name}.toml", options.out / name, data=options.data)
        print(name, result, sep="\n", flush=True)
        publish(name, result)


if __name__ == "__main__":
    main()
