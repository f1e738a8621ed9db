from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import ttt_pp as ttt
from tests import careers
from ttt_pp import report
from ttt_pp.report.pages import new_figure

GAPS = np.arange(7, 735, 7)


@pytest.fixture
def ax():
    return new_figure().subplots()


def band(collection):
    """Return the lower and upper edge of a filled band."""
    x, y = collection.get_paths()[0].vertices.T
    return np.array([(y[x == at].min(), y[x == at].max()) for at in np.unique(x)]).T


def changes(name):
    """Return the variance of a stationary process's change over each gap."""
    return 2 * (careers.KERNELS[name](0) - careers.KERNELS[name](GAPS))


@pytest.mark.parametrize(
    ("drift", "expected"),
    [
        (ttt.SqrtDrift(0.2), 0.04 * GAPS**0.5),
        (ttt.StudentTDrift(0.1, 3) + ttt.ShockDrift(0.01, 2), 0.05 * GAPS),
        (ttt.CareerDrift(), 0 * GAPS),
        (careers.PARTS["periodic"], changes("periodic")),
        (careers.PARTS["mean-reverting"], 0.15**2 * 30 * (1 - np.exp(-GAPS / 30))),
        (careers.PARTS["walk"] + careers.PARTS["matern"], 0.03**2 * GAPS + changes("matern")),
    ],
)
def test_the_variance_against_the_gap(ax, drift, expected):
    assert report.plot_drift_variance(drift, ax=ax) is ax
    assert_allclose(ax.lines[0].get_xydata().T, [GAPS, expected], atol=1e-12)


def test_dates_in_any_order_and_several_drifts(ax):
    times = [date(2020, 3, 1), date(2020, 1, 1), date(2020, 1, 11), date(2020, 1, 11)]
    report.plot_drift_variance(ttt.JumpDrift(["2020-02-01"], 2), times, label="jump", ax=ax)
    report.plot_drift_variance(ttt.ConstantDrift(1), times, label="walk", ax=ax)
    assert_allclose([line.get_ydata() for line in ax.lines], [[0, 4], [10, 60]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["jump", "walk"]


def test_paths_follow_the_mean_and_have_the_drifts_shocks(ax):
    drift = ttt.AgeDrift(peak=20, rise=1, decline=2) + ttt.ShockDrift(0.05, 3)
    times = np.arange(10, 41)
    report.plot_drift_paths(drift, times, paths=40, attributes={"born": 0}, ax=ax)
    *paths, mean = (line.get_ydata() for line in ax.lines)
    assert_allclose(mean, 1 - np.where(times < 20, 1, 2) * (times - 20) ** 2 / 100, atol=1e-12)
    steps = np.diff(paths - mean, prepend=0)
    assert_allclose(steps[:, 0], 0, atol=1e-9)
    shocks, chance = steps[np.abs(steps) > 1e-6], 1 - np.exp(-0.05)
    # Four standard errors, of a count among 1,200 steps and of the sd of that many shocks.
    assert len(shocks) == pytest.approx(1200 * chance, abs=4 * (1200 * chance) ** 0.5)
    assert shocks.std() == pytest.approx(3, rel=4 / (2 * len(shocks)) ** 0.5)


@pytest.mark.parametrize("plot", [report.plot_drift_paths, report.plot_drift_variance])
def test_refusals(ax, plot):
    for times in [3, 3], []:
        with pytest.raises(ttt.InvalidParameter, match="two or more different"):
            plot(ttt.ConstantDrift(), times, ax=ax)
    with pytest.raises(ttt.InvalidParameter, match="must be a Drift"):
        plot(ttt.ConstantDrift, ax=ax)


def test_parts_and_bands_are_the_exact_ones(ax):
    names = ["walk", "periodic", "age"]
    fit, exact = careers.history_of(names).fit("joint"), careers.exact(names)[0]
    report.plot_skill_parts(fit, "a", probability=0.5, ax=ax)
    assert [line.get_label() for line in ax.lines] == ["skill", "level", "periodic", "age"]
    for line in ax.lines:
        assert_allclose(line.get_ydata(), exact["a", line.get_label()][0], atol=1e-5)
    for line, filled in zip(ax.lines[1:], ax.collections, strict=True):
        mu, sigma = exact["a", line.get_label()]
        assert_allclose(band(filled), mu + np.outer(norm.ppf([0.25, 0.75]), sigma), atol=1e-5)


def test_the_age_curve_of_a_fit_with_nothing_learned_has_no_band(ax):
    report.plot_age_curve(careers.history_of(["age"]).converge(), [17, 27, 37], ax=ax)
    assert_allclose(ax.lines[0].get_xydata(), [(17, -3), (27, 0), (37, -1.5)])
    assert_allclose(band(ax.collections[0]), [[-3, 0, -1.5]] * 2)
