"""Forecast ATP singles by the commands that a user would run, in two stages.

`train` tunes and chooses on the games before the first test window, and reads no later one. `test`
scores those models, unchanged, on both windows.
"""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

from validation.forecasts import protocol
from validation.pages import table

TRAINING = ["--until", "2011-09-11"]
WINDOWS = {
    "2011–17": ["--test-from", "2011-09-12", "--until", "2017"],
    "2018–24": ["--test-from", "2018-01-01"],
}
_GAMES = (
    "--outcome both --first-score-column winner_games --second-score-column loser_games "
    "--noise best_of:5=0.85 --competitor-effect surface"
)
# These starts come from rough searches on the training games.
CANDIDATES = {
    "walk": "--sigma 0.45 --gamma 0.035",
    "walk, career, form, surfaces": (
        "--competitor-effect surface --sigma 0.53 --effect-sigma 0.27 --drift "
        "constant(gamma=0.0129)+career(growth=0.128,games=0.117,bend=0.258,wear=0.0104,rust=0.0142)"
        "+mean-reverting(gamma=0.064,timescale=49)"
    ),
    "that, with games won": (
        f"{_GAMES} --score-scale 3.34 --score-sigma 0.42 --sigma 1.09 --effect-sigma 0.33 --drift "
        "constant(gamma=0.0158)+career(growth=0.037,games=0.74,bend=0.47,wear=-0.003,rust=0)"
        "+mean-reverting(gamma=0.0735,timescale=36)"
    ),
    "that, with games won and ages": (
        f"{_GAMES} --score-scale 3.46 --score-sigma 0.45 --sigma 1.48 --effect-sigma 0.35 --drift "
        "constant(gamma=0.0141)+career(growth=0.045,games=7.4,bend=0.71,wear=-0.005,rust=0.032)"
        "+mean-reverting(gamma=0.068,timescale=43)+age(peak=29.6,rise=1.4,decline=0.37)"
    ),
}
SMOOTHED = "walk"
"""The model that the smoother forecasts with too, to stand beside published figures."""

_WARM_UP = ["--warm-up", str(protocol.WARM_UP)]


def run(*arguments: Any) -> dict[str, Any]:
    """Return what a command prints."""
    command = [sys.executable, "-m", "ttt_pp", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def train(data: Path) -> None:
    """Tune every candidate, and keep its flags and the choice."""
    models: dict[str, Any] = {}
    search = ["--objective", "log-loss", "--no-intervals", *_WARM_UP]
    for name, start in reversed(CANDIDATES.items()):
        tuned = run("tune", data, *start.split(), *TRAINING, *search)
        flags, until = tuned["flags"], tuned["flags"].index(TRAINING[0])
        del flags[until : until + 2]
        models = {name: {n: tuned[n] for n in ("flags", "fits", "warnings")}} | models
        models[name]["training_score"] = tuned["score"]
        print(name, models[name], flush=True)
    chosen = max(models, key=lambda name: models[name]["training_score"])
    digest = hashlib.sha256(data.read_bytes()).hexdigest()
    protocol.keep("atp", {"data_sha256": digest, "chosen": chosen, "models": models})


def test(data: Path) -> None:
    """Score the models that `train` kept, and publish the table and the winner's command."""
    results = json.loads(Path(__file__).with_name("atp.json").read_text(encoding="utf-8"))
    models, chosen = results["models"], results["chosen"]
    models[f"{SMOOTHED}, smoothed"] = {
        "flags": [*models[SMOOTHED]["flags"], "--method", "smoother"]
    }
    for name, model in models.items():
        for window, flags in WINDOWS.items():
            found = run("backtest", data, *model["flags"], *flags, "--no-tune", *_WARM_UP)
            model.setdefault("training_log_loss", found["training_log_loss"])
            model[window] = {n: found[n] for n in ("test_events", "scores")}
            print(name, window, model[window], flush=True)
    header = ["Model", "Training", *(h for w in WINDOWS for h in (w, "Accuracy", "Elo's"))]
    rows = [[f"**{n}**" if n == chosen else n, *_cells(model)] for n, model in models.items()]
    counts = " and ".join(f"{models[chosen][window]['test_events']:,}" for window in WINDOWS)
    first, second = WINDOWS.values()
    paragraphs = [
        f"The windows have {counts} games.",
        table(header, rows),
        f"The winner is one command. For the later window, give `{shlex.join(second)}` "
        "and no `--until`.",
        _wrapped([*first, *_WARM_UP, *models[chosen]["flags"]]),
    ]
    protocol.publish("atp", results, "\n\n".join(paragraphs))


def _cells(model: dict[str, Any]) -> list[str]:
    values = [model["training_log_loss"]]
    for scores in (model[window]["scores"] for window in WINDOWS):
        values += (
            scores["model"]["log_loss"],
            scores["model"]["accuracy"],
            scores["elo"]["log_loss"],
        )
    return [f"{value:.4f}" for value in values]


def _wrapped(flags: list[str]) -> str:
    """Return a block of the manual, whose lines break only before a flag."""
    command = shlex.join(["ttt-pp", "backtest", "DIR/atp_details.csv.gz", "--no-tune", *flags])
    whole = command.replace(" ", "\0").replace("\0--", " --")
    lines = textwrap.wrap(whole, 110, break_long_words=False, break_on_hyphens=False)
    return "```console\n$ " + " \\\n    ".join(lines).replace("\0", " ") + "\n```"


def main() -> None:
    """Run one stage."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["train", "test"])
    parser.add_argument("data", type=Path, help="atp_details.csv.gz; see docs/data.md")
    given = parser.parse_args()
    (train if given.stage == "train" else test)(given.data)


if __name__ == "__main__":
    main()
