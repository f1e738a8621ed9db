"""Tune and choose on the first 70% of the games. Forecast the rest from strictly earlier days."""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

import ttt_pp as ttt
from ttt_pp.selection import Backtest

# Everyone is a newcomer when the data begins, so the first games say little about later ones.
WARM_UP = 0.3


def arguments(name: str, description: str | None, *, data: bool = True) -> argparse.Namespace:
    """Read a script's command line: the data's path, and where its results go."""
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name(f"{name}.json"))
    return parser.parse_args()


def backtest_all(candidates: dict[str, ttt.History]) -> dict[str, Backtest]:
    """Tune and backtest each model by the filter."""
    return {name: report(name, ttt.backtest(h, warm_up=WARM_UP)) for name, h in candidates.items()}


def smoothed(name: str, tuned: Backtest) -> dict[str, Backtest]:
    """Backtest a tuned model again by the smoother."""
    result = ttt.backtest(tuned.history, [], method="smoother", warm_up=WARM_UP)
    return {name: report(name, result)}


def report(name: str, result: Backtest) -> Backtest:
    """Print one line about a backtest, and hand it on."""
    print(
        f"{name}: training {result.training_log_loss:.4f}, test {result.log_loss:.4f}", flush=True
    )
    return result


def choose(results: dict[str, Backtest]) -> str:
    """Return the model with the least training log loss. Of equals it is the first: the filter."""
    return min(results, key=lambda name: results[name].training_log_loss)


def write_results(options: argparse.Namespace, results: dict[str, Backtest]) -> None:
    """Choose the model by its training log loss, and write every model's scores."""
    chosen = choose(results)
    best = results[chosen]
    write_json(
        options.out,
        {
            "data_sha256": hashlib.sha256(options.data.read_bytes()).hexdigest(),
            "events": len(best.history),
            "test_events": len(best.events),
            "test_from": str(best.test_from),
            "chosen": chosen,
            "models": {
                name: {
                    "method": result.method,
                    "training_log_loss": result.training_log_loss,
                    "test": result.scores.to_dict("index"),
                    "values": result.values,
                    "elo": result.elo,
                }
                for name, result in results.items()
            },
        },
    )
    print(f"Chosen on the training games: {chosen}\n{best}")


def write_json(path: Path, results: dict[str, Any]) -> None:
    """Write results, to six digits, with the versions of their format and of the package."""
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.6g}"))
    document = {"format": 1, "ttt_pp": ttt.__version__} | rounded
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
