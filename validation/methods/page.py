"""The tables of ``docs/methods.md``."""

from collections.abc import Iterable
from typing import Any

from ttt_pp.checks.wording import scenario_label
from validation.methods.accuracy import Row
from validation.pages import duration, table

_METHODS = ("factorized", "corrected", "joint", "importance")


def _accuracy(rows: Iterable[Row]) -> str:
    def cells(row: Row) -> list[str]:
        name = scenario_label(f"`{row['scenario']}`", row["hard"])
        errors = ["{mean:.3f} / {sigma:.3f} / {evidence:+z.3f}".format(**row[m]) for m in _METHODS]
        return [name, *errors[:-1], errors[-1] + ", untrusted" * (not row["trusted"])]

    return table(["Scenario", "Factorized", "Corrected", "Joint", "Importance"], map(cells, rows))


def _trust(rows: Iterable[Row]) -> str:
    def cells(row: Row) -> list[str]:
        figures = f"{row['ess']:,}", f"{row['pareto_k']:.2f}", f"{row['evidence_error']:.3f}"
        return [row["history"], *figures, "yes" if row["trusted"] else "no"]

    header = ["History", "Effective draws", "Pareto k", "Error of the evidence", "Trusted"]
    return table(header, map(cells, rows))


def _as_it_is(rows: list[Row]) -> str:
    return table(list(rows[0]), (row.values() for row in rows))


def _costs(parts: list[Row]) -> str:
    rows = (row for part in parts for row in part["rows"])
    cells = ([r["task"], f"{r['events']:,}", duration(r["seconds"]), r["note"]] for r in rows)
    machines = " ".join(dict.fromkeys(part["machine"] for part in parts))
    return f"{machines}\n\n{table(['Task', 'Events', 'Time', 'Notes'], cells)}"


def tables(parts: dict[str, Any]) -> dict[str, str]:
    """Return the Markdown of whichever parts there are, under the names of the page's marks."""
    exact: dict[str, Any] = {"accuracy": _accuracy, "trust": _trust}
    exact |= dict.fromkeys(("corrected", "corrected_errors", "effects", "gradients"), _as_it_is)
    exact |= dict.fromkeys(("heavy_against_nuts", "heavy_evidence", "heavy_recovery"), _as_it_is)
    exact |= dict.fromkeys(("short_careers", "waits"), _as_it_is)
    exact["heavy_tour"] = lambda rows: "\n\n".join(
        map(_as_it_is, ([rows[0]["cost"]], rows[0]["shocks"]))
    )
    found = {name: draw(parts[name]["rows"]) for name, draw in exact.items() if name in parts}
    if large := [part["rows"][0] for name, part in parts.items() if name.startswith("nuts_")]:
        found["large_runs"] = _as_it_is([each["run"] for each in large])
        found["large_errors"] = _as_it_is([row for each in large for row in each["errors"]])
    timed = [p for name, p in parts.items() if name not in exact and not name.startswith("nuts_")]
    return found | ({"costs": _costs(timed)} if timed else {})
