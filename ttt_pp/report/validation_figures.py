"""The figures of the validation page."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ttt_pp.checks.result import CrossCheck
from ttt_pp.checks.validation import Validation
from ttt_pp.checks.wording import scenario_label
from ttt_pp.engines.registry import REFERENCE
from ttt_pp.report.pages import Picture, new_figure
from ttt_pp.report.plots_checks import MOST_POINTS, plot_densities, plot_errors, plot_worst

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEY = "The green band is the tolerance, and bars are two Monte Carlo standard errors."
_KEY_OF_MANY = "The green band is the tolerance, and bars hold 99% of a group, noise included."


def share_legend(axes: Sequence[Axes]) -> None:
    """Replace the axes' legends by the first of them, above the whole figure."""
    legends: list[Any] = [ax.get_legend() for ax in axes]
    handles = legends[0].legend_handles
    labels = [text.get_text() for text in legends[0].get_texts()]
    for legend in filter(None, legends):
        legend.remove()
    axes[0].figure.legend(handles, labels, loc="outside upper center", ncols=5, frameon=False)


def overview_picture(validation: Validation) -> Picture:
    """Return the worst errors of every scenario."""
    checks = {scenario_label(item.name, item.hard): item.check for item in validation.items}
    figure = new_figure(height=1.1 + 0.27 * len(checks))
    axes = figure.subplots(1, 3, sharey=True)
    for ax, aspect in zip(axes, ("means", "sigmas", "evidence"), strict=True):
        plot_worst(checks, aspect, ax=ax)
    share_legend(axes)
    return Picture(figure, f"Each method's worst error against NUTS on each scenario. {_KEY}")


def summary_picture(check: CrossCheck) -> Picture:
    """Return one row of panels on the skills, laid out by hand because a page has dozens."""
    picture = _panels(check, "skills", spaced=False)
    picture.figure.set_layout_engine(None)
    picture.figure.subplots_adjust(left=0.01, right=0.98, bottom=0.16, top=0.87, wspace=0.33)
    return picture


def detailed_pictures(check: CrossCheck) -> list[Picture]:
    """Return a row of panels on the skills, and one on the differences if there are any."""
    return [_panels(check, part) for part in ("skills", "differences") if len(getattr(check, part))]


def _panels(check: CrossCheck, part: str, *, spaced: bool = True) -> Picture:
    frame = getattr(check, part)
    frame = frame[frame["reference"] == REFERENCE]
    if frame["coverage"].notna().any():  # Only skills whose draws were kept have a histogram.
        frame = frame.dropna(subset="coverage")
    worst = frame.loc[
        (frame["mean_error"].abs() + (frame["sigma_ratio"] - 1).abs().fillna(0)).idxmax()
    ]
    figure = new_figure(width=10.2, height=3.3)
    axes = figure.subplots(1, 3, gridspec_kw={"wspace": 0.06} if spaced else {})
    if part == "skills":
        plot_densities(check, worst["competitor"], time=worst["time"], ax=axes[0])
    else:
        plot_densities(check, worst["competitor"], worst["other"], ax=axes[0])
    prefix = "" if part == "skills" else "difference_"
    plot_errors(check, f"{prefix}means", ax=axes[1])
    plot_errors(check, f"{prefix}sigmas", ax=axes[2])
    share_legend(axes)
    key = (
        _KEY_OF_MANY
        if getattr(check, part).value_counts(["method", "reference"]).max() > MOST_POINTS
        else _KEY
    )
    caption = f"The drawn {part[:-1]} with the largest error, then the errors of all {part}. {key}"
    return Picture(figure, caption)
