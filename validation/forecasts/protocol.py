"""Tune and choose on the first 70% of the games. Forecast the rest from strictly earlier days."""

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

import ttt_pp as ttt
from ttt_pp.model.files import write_whole
from ttt_pp.selection import Backtest
from validation.pages import DOCS, fill, table

# Everyone is a newcomer when the data begins, so the first games say little about later ones.
WARM_UP = 0.3


def data_path(description: str | None) -> Path:
    """Read a script's command line, which is the data's path."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="see docs/data.md")
    return parser.parse_args().data


def backtest_all(candidates: dict[str, ttt.History]) -> dict[str, Backtest]:
    """Tune and backtest each model by the filter."""
    return {name: report(name, ttt.backtest(h, warm_up=WARM_UP)) for name, h in candidates.items()}


def report(name: str, result: Backtest) -> Backtest:
    """Print one line about a backtest, and hand it on."""
    print(
        f"{name}: training {result.training_log_loss:.4f}, test {result.log_loss:.4f}", flush=True
    )
    return result


def choose(results: dict[str, Backtest]) -> str:
    """Return the model with the least training log loss."""
    return min(results, key=lambda name: results[name].training_log_loss)


def write_results(name: str, data: Path, results: dict[str, Backtest]) -> None:
    """Choose the model by its training log loss, and publish every model's scores."""
    chosen = choose(results)
    best = results[chosen]
    document = {
        "data_sha256": hashlib.sha256(data.read_bytes()).hexdigest(),
        "events": len(best.history),
        "test_events": len(best.events),
        "test_from": str(best.test_from),
        "chosen": chosen,
        "models": {
            model: {
                "method": result.method,
                "training_log_loss": result.training_log_loss,
                "test": result.scores.to_dict("index"),
                "values": result.values,
                "elo": result.elo,
            }
            for model, result in results.items()
        },
    }
    header = ["Model", "Training", "Test", "Brier score", "Accuracy", "Elo's test", "Gain on Elo"]
    rows = (_row(f"**{n}**" if n == chosen else n, result) for n, result in results.items())
    counts = f"{len(best.events):,} test games of {len(best.history):,}, from {best.test_from}."
    publish(name, document, f"{counts}\n\n{table(header, rows)}")


def _row(name: str, result: Backtest) -> list[str]:
    ours, elo = result.scores.loc["model"], result.scores.loc["elo"]
    scores = result.training_log_loss, ours.log_loss, ours.brier, ours.accuracy, elo.log_loss
    return [name, *(f"{score:.4f}" for score in scores), f"{ours.gain:.4f} ± {ours.gain_se:.4f}"]


def keep(name: str, results: dict[str, Any]) -> None:
    """Keep results beside this file, to six digits."""
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.6g}"))
    document = json.dumps({"format": 1, "ttt_pp": ttt.__version__} | rounded, indent=1)
    write_whole(Path(__file__).with_name(f"{name}.json"), document + "\n")


def publish(name: str, results: dict[str, Any], text: str, *, page: str = "tuning.md") -> None:
    """Keep results, and put their text into the manual."""
    keep(name, results)
    fill(DOCS / page, {name: text})
    print(text)
