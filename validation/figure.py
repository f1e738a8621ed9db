"""Draw the README's figure: ``python -m validation.figure``."""

import io
from pathlib import Path

from ttt_pp.checks import scenarios
from ttt_pp.report import plot_densities, plot_errors
from ttt_pp.report.pages import new_figure
from validation.pages import shrink

TARGET = Path(__file__).parents[1] / "docs" / "images" / "ep_against_nuts.png"


def main() -> None:
    """Cross-check two scenarios, and write their picture with a small palette."""
    known = scenarios()
    figure = new_figure(width=9, height=3.2)
    left, right = figure.subplots(1, 2)
    methods = ["factorized", "joint"]
    plot_densities(known["cycle"].check(methods=methods, random_seed=0), "a", ax=left)
    left.set_title("Three players who beat each other in a ring", fontsize="medium")
    plot_errors(known["league"].check(methods=methods, random_seed=0), "sigmas", ax=right)
    right.legend([], frameon=False)
    right.set_title("Every skill in a league of twenty games", fontsize="medium")
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160)
    TARGET.parent.mkdir(exist_ok=True)
    shrink(image, TARGET)


if __name__ == "__main__":
    main()
