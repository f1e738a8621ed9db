"""Run the paper's studies, copy what paper.tex inputs to generated/, and compile it."""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

from ttt_pp.studies import run_study

HERE = Path(__file__).parent

# What the paper takes from each study's folder, beside its macros.
USED = {
    "accuracy": [
        "tables/accuracy.tabular.tex",
        "tables/sampling.tabular.tex",
        "figures/skills.pdf",
    ],
    "fields": ["tables/scores.tabular.tex"],
    "careers": ["tables/training.tabular.tex", "figures/gains.pdf"],
}


def collect(name: str, data: Path, runs: Path, workers: int | None) -> None:
    """Run what is new in a study, and replace its folder under generated/."""
    result = run_study(HERE / f"{name}.toml", runs / name, data=data, workers=workers)
    print(name, result, sep="\n", flush=True)
    if result.counts["failed"]:
        raise SystemExit(f"A task of {name} failed. See {result.folder / 'report.html'}.")
    target = HERE / "generated" / name
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True)
    for file in ("macros.tex", *USED[name]):
        shutil.copy(result.folder / file, target)
    manifest = json.loads((result.folder / "manifest.json").read_bytes())
    facts = {
        "format": 1,
        "tasks": result.counts,
        "data": manifest["definition"]["data"],
        "environment": manifest["runs"][0]["environments"][0],
    }
    (target / "run.json").write_text(json.dumps(facts, indent=1) + "\n", encoding="utf-8")


def compile_paper() -> None:
    """Write paper.pdf. The later passes settle the references."""
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    for _ in range(3):
        if subprocess.run(command, cwd=HERE, check=False).returncode:
            raise SystemExit(f"LaTeX failed. See {HERE / 'paper.log'}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the data files")
    parser.add_argument("--out", type=Path, required=True, help="where the whole runs go")
    parser.add_argument("--workers", type=int, help="local processes, by default one a core")
    options = parser.parse_args()
    if not shutil.which("pdflatex"):
        parser.error("There is no pdflatex. Install TeX Live.")
    for name in USED:
        collect(name, options.data, options.out, options.workers)
    compile_paper()


if __name__ == "__main__":
    main()
