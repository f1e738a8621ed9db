"""The benchmark's results as the tables and the plot of ``docs/performance.md``."""

from pathlib import Path
from typing import Any

import pandas as pd

from ttt_pp.report.pages import save_figure
from validation.benchmark.extras import GRID
from validation.benchmark.workloads import TOUR, simulated
from validation.pages import duration, fill, table

Results = dict[str, Any]


def _engines(results: Results) -> str:
    def cells(row: Results) -> list[Any]:
        mark = "≈ " if row["extrapolated"] and row["fit"] else ""
        is_ours = row["engine"] == "ttt-pp"
        return [
            f"**{row['workload']}**" if is_ours else "",
            f"{row['events']:,}" if is_ours else "",
            row["engine"],
            duration(row["build"]),
            duration(row["iteration"]),
            f"{mark}{row['iterations'] or ''}",
            mark + duration(row["fit"]),
            duration(row["fit_on_one_thread"]),
            "" if row["distance"] is None else f"{row['distance']:.0e}",
            f"{row['peak_megabytes']:,.0f}",
        ]

    header = ["History", "Events", "Engine", "Build", "An iteration", "Iterations", "Fit"]
    return table([*header, "One thread", "Distance", "Peak MB"], map(cells, results["rows"]))


def _numbers(values: dict[str, float]) -> dict[str, str]:
    def shown(x: float) -> str:
        return f"{x:,.0f}" if x > 20 or x % 1 == 0 else f"{x:.2f}" if x > 0.01 else f"{x:+.5f}"

    return {label: shown(x) for label, x in values.items()}


def _models(results: Results) -> str:
    plain = results["every_model"]["Drift `constant`"][0]
    rows = (
        [name, duration(seconds), f"{iterations:.0f}", f"{seconds / plain:.1f}"]
        for name, (seconds, iterations) in results["every_model"].items()
    )
    return table(["Model", "Fit", "Iterations", "÷ the plain fit"], rows)


def _ratios(results: Results) -> str:
    rows = {(row["workload"], row["engine"]): row for row in results["rows"]}
    tour = rows[TOUR.name, "ttt-pp"]
    process, refit, floor = results["process"], results["refit"], results["floor"]
    ratios = {
        "Tour tier: one iteration of trueskillthroughtime ÷ our whole fit": (
            rows[TOUR.name, "trueskillthroughtime"]["iteration"] / tour["fit"]
        ),
        "Tour tier: whr's time to converge ÷ ours": rows[TOUR.name, "whr"]["fit"] / tour["fit"],
        "All of ATP: one thread ÷ two": results["threads"],
        "All of ATP: `ttt-pp rate` as a process ÷ (the fit + `pandas.read_csv`)": (
            process["rate"] / (process["fit"] + process["read"])
        ),
    }
    ratios |= results["release"] | results["models"]
    for events in (10**7, 5 * 10**7):
        if large := rows.get((simulated(events).name, "ttt-pp")):
            smaller, name = (
                rows[simulated(10**6).name, "ttt-pp"],
                f"{events // 10**6} million duels",
            )
            each = large["iteration"] / events / (smaller["iteration"] / 10**6)
            ratios[f"{name}: time for an event and iteration ÷ that at 1 million"] = each
            ratios[f"{name}: the process's peak bytes an event"] = (
                1e6 * large["peak_megabytes"] / events
            )
    facts = _numbers(ratios | results["growth"]) | {
        "`ttt-pp rate` on all of ATP, warm cache": duration(process["rate"]),
        "The floor: one update's `exp` and `erfc`": duration(floor["library"]),
        "The same from our table": duration(floor["table"]),
        f"Iterations after adding a week to the tour tier ({refit['events']} games)": (
            f"{refit['warm']}, against {refit['cold']} cold; means {refit['apart']:.0e} apart"
        ),
    }
    return table(["Measure", "Result"], facts.items())


def _counts(results: Results) -> str:
    header = ["History", *(f"sigma {sigma}, gamma {gamma}" for sigma, gamma in GRID)]
    return table(header, ([name, *counts] for name, counts in results["counts"].items()))


def update_page(results: Results, page: Path) -> None:
    """Write the tables into the page."""
    parts = {"machine": results["machine"], "ratios": _ratios(results)}
    parts |= {"engines": _engines(results), "iterations": _counts(results)}
    parts |= {"parts": table(["Measure", "Result"], _numbers(results["parts"]).items())}
    fill(page, parts | {"models": _models(results)})


def draw(results: Results, path: Path) -> None:
    """Plot each peer's single iteration beside this engine's iteration and whole fit."""
    from matplotlib.figure import Figure

    rows = pd.DataFrame(results["rows"])
    names = list(rows["workload"].unique())
    figure = Figure(figsize=(8, 4.2), layout="constrained")
    ax = figure.subplots()
    series = [("ttt-pp", "fit", "ttt-pp: whole fit", "*", 140)]
    for engine, marker in zip(rows["engine"].unique(), "osD^", strict=False):
        series.append((engine, "iteration", f"{engine}: one iteration", marker, 36))
    for engine, column, label, marker, size in series:
        own = rows[rows["engine"] == engine]
        ax.scatter(own[column], own["workload"].map(names.index), size, marker=marker, label=label)
    ax.set(xscale="log", xlabel="seconds", yticks=range(len(names)), yticklabels=names)
    ax.invert_yaxis()
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    save_figure(figure, path, dpi=110)
