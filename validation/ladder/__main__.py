"""Run the study, write its results and print the tables that docs/ladder.md shows."""

import argparse
import json
import sys
from importlib.metadata import version
from pathlib import Path

from ttt_pp.model.files import write_whole
from validation.ladder.seasons import play
from validation.ladder.summary import summarise, tables


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.ladder", description=__doc__)
    parser.add_argument("--seasons", type=int, default=90, help="seeds 0, 1, ... for each policy")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results.json"))
    options = parser.parse_args(arguments)
    if options.seasons < 2:
        parser.error(f"--seasons is {options.seasons}: a standard error needs at least 2.")
    seasons = []
    for seed in range(options.seasons):
        print(f"Season {seed + 1} of {options.seasons}", file=sys.stderr)
        seasons.append(play(seed))
    results = summarise(seasons) | {"versions": {"numpy": version("numpy")}}
    write_whole(options.out, json.dumps(results, indent=1) + "\n")
    print(*tables(results), sep="\n\n")


if __name__ == "__main__":
    main()
