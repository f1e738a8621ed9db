import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttt_pp.likelihoods import Probit
from ttt_pp.likelihoods.tilting import SCORE, TIE, WIN, Observed

# The table's stated worst relative error is 1e-9.
TOLERANCE = {"rel": 3e-9, "abs": 0}


def observe(form, mean, variance, bound):
    return Observed.of(form, 0.0, bound).at([mean], variance)[:4]


def exact_window(lower, upper):
    """log Z, mean, 1 - variance and variance of a standard normal between two bounds."""
    with mp.workdps(400):
        mass = mp.ncdf(-lower) - mp.ncdf(-upper)
        mean = (mp.npdf(lower) - mp.npdf(upper)) / mass
        edge = lower * mp.npdf(lower) - (upper * mp.npdf(upper) if mp.isfinite(upper) else 0)
        lost = mean**2 - edge / mass
        return [float(value) for value in (mp.log(mass), mean, lost, 1 - lost)]


@pytest.mark.parametrize("t", [-1e6, -1e3, -40, -8.001, -8, *np.arange(-7.94, 8, 0.53), 8, 30])
def test_a_win_is_accurate_in_both_tails(t):
    found = np.ravel(observe([WIN], t, 1.0, 0.0))
    assert found == pytest.approx(exact_window(-mp.mpf(t), mp.inf), **TOLERANCE)


@settings(max_examples=150)
@given(st.floats(-3, 4), st.floats(-9, 1.3), st.sampled_from([-1, 1]))
def test_a_tie_is_accurate_at_any_distance_and_margin(log_centre, log_half, side):
    centre, half = 10**log_centre, 10**log_half
    with mp.workdps(400):
        log_z, mean, lost, variance = exact_window(mp.mpf(centre) - half, mp.mpf(centre) + half)
    found = np.ravel(observe([TIE], side * centre, 1.0, half))
    # A window around the mode has a log Z and a mean near 0, where only absolute error counts.
    assert found[:2] == pytest.approx([log_z, -side * mean], rel=3e-9, abs=1e-12)
    assert found[2:] == pytest.approx([lost, variance], **TOLERANCE)


def test_a_score_is_a_normal_density():
    log_z, gradient, curvature, _ = np.ravel(observe([SCORE], 1.0, 4.0, 2.0))
    assert log_z == pytest.approx(float(mp.log(mp.npdf(2, 1, 2))))
    assert (gradient, curvature) == (0.25, 0.25)


@pytest.mark.parametrize("p_draw", [0.0, 1e-300, 1e-16, 1e-9, 0.145, 0.499, 0.5, 0.9, 1 - 1e-15])
def test_the_draw_margin_is_accurate_for_a_number_and_for_an_array(p_draw):
    with mp.workdps(50):
        exact = float(mp.sqrt(2) * mp.erfinv(p_draw))
    found = [Probit().margin_factor(p_draw), *Probit().margin_factor(np.array([p_draw]))]
    assert found == pytest.approx([exact] * 2, rel=1e-15, abs=0)  # a few roundings
