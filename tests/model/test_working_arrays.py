"""Arrays that are laid out for speed hold what plain NumPy would give."""

import numpy as np
import pytest

from ttt_pp.model import arrays


@pytest.mark.parametrize("shape", [0, (70_001, 2), (3, 2**19)])
def test_working_zeros_are_zeros_of_their_own(shape):
    arrays.working_empty(shape).fill(1)  # The next may get this memory again.
    found = arrays.working_zeros(shape)
    np.testing.assert_array_equal(found, np.zeros(shape), strict=True)
    assert found.flags.c_contiguous and found.flags.writeable


@pytest.mark.parametrize("longest", [1, 4])
@pytest.mark.parametrize("many", [0, 10**6])
def test_runs_of_picked_values_are_summed_alike_at_any_size(longest, many, monkeypatch):
    monkeypatch.setattr(arrays, "_MANY_RUNS", many)
    rng = np.random.default_rng(0)
    starts = arrays.starts_of(rng.integers(1, longest + 1, 50))
    values, picks = rng.normal(size=9), rng.integers(9, size=starts[-1], dtype=np.int32)
    expected = [sum(run) for run in np.split(values[picks], starts[1:-1])]
    assert arrays.sum_runs(values, starts, picks) == pytest.approx(expected, abs=1e-14)
    assert arrays.sum_runs(values[picks], starts) == pytest.approx(expected, abs=1e-14)
