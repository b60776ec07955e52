"""The banded solver against dense matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from movehab.core.runtime.banded import BandedSystem


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 6), st.booleans())
def test_any_stretch_is_solved_and_the_rest_is_left(seed, count, width, transposed):
    rng = np.random.default_rng(seed)
    band, values = rng.uniform(-0.3, 0.3, (count, width)), rng.normal(size=count)
    dense = np.eye(count)
    for below in range(1, min(width, count)):
        dense += np.diag(band[: count - below, below], -below)
    some, expected = slice(*np.sort(rng.integers(0, count + 5, 2))), values.copy()
    square = dense[some, some]
    expected[some] = np.linalg.solve(square.T if transposed else square, values[some])
    BandedSystem(band, values).solve(some, transposed)
    np.testing.assert_allclose(values, expected, atol=1e-12)


@pytest.mark.parametrize("values", [np.ones(3), np.ones(8)[::2], np.ones(4, np.float32)])
def test_arrays_that_blas_would_misread_are_refused(values):
    with pytest.raises(ValueError, match="contiguous doubles"):
        BandedSystem(np.zeros((4, 2)), values)
