import math

import mpmath as mp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttt_pp import Gaussian, InvalidParameter

GAUSSIANS = st.builds(Gaussian, st.floats(-10, 10), st.floats(0.1, 10))


def test_sums_and_scalings_are_those_of_the_variable():
    assert Gaussian(1, 3) + Gaussian(2, 4) == Gaussian(3, 5)
    assert Gaussian(1, 3) - Gaussian(2, 4) == Gaussian(-1, 5)
    assert 1 - Gaussian(3, 2) * -2 / 4 == Gaussian(2.5, 1)
    assert sum([Gaussian(1, 3), Gaussian(1, 4)]) == Gaussian(2, 5)
    assert Gaussian(1, 3).forget(2, 4) == Gaussian(1, 5)


@given(GAUSSIANS, GAUSSIANS)
def test_densities_multiply_and_divide(first, second):
    product = first * second
    assert product.precision == pytest.approx(first.precision + second.precision)
    expected = first.precision_mean + second.precision_mean
    assert product.precision_mean == pytest.approx(expected, abs=1e-9)
    assert (product / second).isclose(first)


def test_flat_and_certain_beliefs():
    flat, certain, other = Gaussian(0, math.inf), Gaussian(2, 0), Gaussian(1, 1)
    assert (other * flat, other / flat, other / other) == (other, other, flat)
    assert certain * other == certain
    assert (certain.probability_below(3), certain.probability_above(3)) == (1, 0)
    with pytest.raises(InvalidParameter, match="wider"):
        other / Gaussian(0, 0.5)


@pytest.mark.parametrize("z", [0.3, 8, 20, 37])
def test_each_probability_is_accurate_in_its_own_tail(z):
    # Rounding z moves the tail by z² units in the last place.
    expected = pytest.approx(float(mp.ncdf(-z)), rel=1e-12, abs=0)
    assert Gaussian(1, 2).probability_below(1 - 2 * z) == expected
    assert Gaussian(1, 2).probability_above(1 + 2 * z) == expected


def test_an_interval_holds_its_mass():
    lower, upper = Gaussian(1, 2).interval(0.9)
    assert Gaussian(1, 2).probability_below(lower) == pytest.approx(0.05)
    assert lower + upper == pytest.approx(2)


def test_closeness_looks_at_both_numbers():
    assert Gaussian(1, 2).isclose(Gaussian(1 + 1e-7, 2))
    assert not Gaussian(1, 2).isclose(Gaussian(1, 2.001))


@pytest.mark.parametrize("values", [(math.nan, 1), (0, math.nan), (0, -1), (math.inf, 1), ("0", 1)])
def test_bad_values_are_refused(values):
    with pytest.raises(InvalidParameter):
        Gaussian(*values)
