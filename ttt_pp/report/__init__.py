"""Plots and HTML pages. A plot takes ``ax=None`` and returns the axes."""

from ttt_pp.report.plots import plot_calibration, plot_leaderboard, plot_learning_curves
from ttt_pp.report.plots_checks import plot_densities, plot_errors
from ttt_pp.report.plots_drifts import (
    plot_age_curve,
    plot_drift_paths,
    plot_drift_variance,
    plot_skill_parts,
)
from ttt_pp.report.ratings import write_ratings_report

__all__ = [
    "plot_age_curve",
    "plot_calibration",
    "plot_densities",
    "plot_drift_paths",
    "plot_drift_variance",
    "plot_errors",
    "plot_leaderboard",
    "plot_learning_curves",
    "plot_skill_parts",
    "write_ratings_report",
]
