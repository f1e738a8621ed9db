import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import ttt_pp as ttt
from ttt_pp import report
from ttt_pp.report.pages import new_figure
from ttt_pp.report.style import plain

NAMES = ["$\\frac$", "_hidden", "<i>&amp;", r"a\$b$", ("pair", 1)]


@pytest.fixture(scope="module")
def history():
    history = ttt.History(sigma=2)
    for time in range(11):
        history.record_winner(NAMES[time % 5], NAMES[(time + 1) % 5], time)
    return history


@pytest.fixture(scope="module")
def fit(history):
    return history.converge(method="joint")


@pytest.fixture
def ax():
    return new_figure().subplots()


def drawn_text(ax):
    image = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(image, format="svg")
    return set(ElementTree.fromstring(image.getvalue()).itertext())


@pytest.mark.parametrize("plot", [report.plot_learning_curves, report.plot_leaderboard])
def test_names_are_drawn_as_written(fit, plot):
    ax = plot(fit)
    assert set(map(str, NAMES)) <= drawn_text(ax)
    plt.close(ax.figure)


def test_control_characters_are_spelled_out(ax):
    history = ttt.History()
    history.record_winner("a\x00\n", "b", 0)
    assert r"a\x00\n" in drawn_text(report.plot_learning_curves(history.converge(), ax=ax))


@pytest.mark.parametrize("relative", [False, True])
def test_curves_and_bands_are_the_fits(fit, ax, relative):
    key = "_hidden"
    assert report.plot_learning_curves(fit, key, probability=0.5, relative=relative, ax=ax) is ax
    curve = fit.relative_curves([key])[key] if relative else fit.learning_curve(key)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [(t, skill.mu) for t, skill in curve])
    band = ax.collections[0].get_paths()[0].vertices
    for time, skill in curve:
        edge = band[band[:, 0] == time, 1]
        assert (edge.min(), edge.max()) == pytest.approx(skill.interval(0.5))


def test_the_leaderboard_runs_down_from_the_leader(fit, ax):
    report.plot_leaderboard(fit, top=3, ax=ax)
    board = fit.leaderboard(top=3)
    assert ax.yaxis_inverted()
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    expected = [fit.current_skill(key).interval() for key in board["competitor"]]
    np.testing.assert_allclose(ends, expected)
    np.testing.assert_allclose([line.get_xdata() for line in ax.lines], board[["mu", "rating"]].T)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == list(map(plain, board["competitor"]))


@pytest.mark.parametrize("other", [None, NAMES[1]])
def test_densities_have_the_fits_moments(history, fit, ax, other):
    sampled = history.sample(method="importance", random_seed=0)
    report.plot_densities({"_ep $": fit, "importance": sampled}, NAMES[0], other, ax=ax)
    expected = fit.skill_difference(NAMES[0], other) if other else fit.current_skill(NAMES[0])
    x, density = ax.lines[0].get_data()
    assert x[density.argmax()] == pytest.approx(expected.mu)
    assert density.max() == pytest.approx(1 / (expected.sigma * np.sqrt(2 * np.pi)))
    heights, edges, _ = ax.patches[0].get_data()
    assert 0.99 < heights @ np.diff(edges) < 1 + 1e-9
    assert "_ep $" in drawn_text(ax)


def test_a_histogram_is_of_the_weighted_draws(ax):
    history = ttt.History(sigma=3)
    for _ in range(5):
        history.record_winner("a", "b", 0)
    sampled = history.sample(method="importance", random_seed=0)
    report.plot_densities({"importance": sampled}, "a", "b", ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    centres = (edges[1:] + edges[:-1]) / 2
    mu = np.average(centres, weights=heights)
    moments = [np.average((centres - mu) ** power, weights=heights) for power in (2, 3)]
    expected = sampled.skill_difference("a", "b")
    # Binning and the cut tails move each by far less than half a bin.
    found = (mu, np.sqrt(moments[0]))
    assert found == pytest.approx(tuple(expected), abs=(edges[1] - edges[0]) / 2)
    # Wins alone skew the gap, and only the weights know it: the draws are symmetric.
    assert moments[1] / moments[0] ** 1.5 > 0.3


def test_a_density_at_a_time_is_that_of_the_last_appearance_by_then(ax):
    history = ttt.History(drift=ttt.ConstantDrift(1))
    for time, (winner, loser) in enumerate(["ab", "ba"]):
        history.record_winner(winner, loser, 10 * time)
    fit = history.converge()
    x, density = report.plot_densities({"ep": fit}, "a", time=4, ax=ax).lines[0].get_data()
    assert x[density.argmax()] == pytest.approx(fit.skill_at("a", 0).mu)


@pytest.mark.long
def test_errors_are_those_of_the_check(history, ax):
    check = ttt.cross_check(history, methods=["factorized"], draws=50, random_seed=0)
    report.plot_errors(check, "sigmas", ax=ax)
    expected = check.skills[["reference_sigma", "sigma_ratio"]]
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), expected)


def test_calibration_shows_frequencies_with_wilson_intervals(ax):
    said, happened = [0.2] * 10 + [0.7] * 30, [1] * 3 + [0] * 7 + [1] * 18 + [0] * 12
    report.plot_calibration(said, happened, label="_mine", ax=ax)
    report.plot_calibration([[0.25, 0.75]] * 4, [1, 1, 1, 0], label="Elo", ax=ax)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [(0.2, 0.3), (0.7, 0.6)])
    np.testing.assert_allclose(ax.lines[2].get_xydata(), [(0.25, 0.25), (0.75, 0.75)])
    interval = ax.collections[0].get_segments()[0][:, 1]
    np.testing.assert_allclose(interval, binomtest(3, 10).proportion_ci(method="wilson"))
    assert {"_mine", "Elo"} <= drawn_text(ax)


def test_calibration_groups_equal_numbers_of_forecasts(ax):
    said = np.linspace(0, 1, 12)
    report.plot_calibration(said, said > 0.4, bins=4, ax=ax)
    expected = np.column_stack([said.reshape(4, 3).mean(axis=1), [0, 1 / 3, 1, 1]])
    np.testing.assert_allclose(ax.lines[1].get_xydata(), expected)


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1), st.integers(1, 6))
def test_calibration_keeps_to_its_bins(forecasts, bins):
    ax = new_figure().subplots()
    report.plot_calibration(*zip(*forecasts, strict=True), bins=bins, ax=ax)
    points = ax.lines[1].get_xydata()
    assert 1 <= len(points) <= bins
    assert ((points >= 0) & (points <= 1)).all()


def test_bad_input_is_refused_by_name(fit):
    with pytest.raises(ttt.UnknownKey, match="_hidden"):
        report.plot_learning_curves(fit, ["hidden"])
    with pytest.raises(ttt.InvalidParameter, match="Choose fewer"):
        report.plot_learning_curves(fit, range(100))
    with pytest.raises(ttt.InvalidParameter, match="has not played by -1"):
        report.plot_densities({"joint": fit}, "_hidden", time=-1)
    for said, happened, message in [
        ([0.5, 1.2], [0, 1], r"probabilities\[1\] is 1.2"),
        ([0.5], [2], r"outcomes\[0\] is 2"),
        ([0.5], [0, 1], "one outcome"),
        (["half"], [0], "numbers"),
    ]:
        with pytest.raises(ttt.InvalidParameter, match=message):
            report.plot_calibration(said, happened)
