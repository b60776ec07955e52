"""Ranges spread over a map, and cells merged, against plain sums over every cell."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from movehab.core.landscape.grid import Grid
from movehab.core.maps.ranges import range_use
from movehab.core.maps.steady import block_sums
from movehab.core.selection.haunts import Haunts


@given(st.integers(0, 1000), st.floats(-600, 1200))
def test_kernels_on_beside_and_far_off_the_map_spread_as_over_all_cells(seed, east):
    rng, grid = np.random.default_rng(seed), Grid(0, 400, 10, 10, 60, 40)
    x, y, sd = east + rng.normal(0, 30, 5), rng.uniform(150, 250, 5), rng.uniform(8, 20, 5)
    shares, potential = np.full(5, 0.2), rng.uniform(0.1, 1, (40, 60))
    expected = np.zeros(potential.shape)
    for one in range(5):
        down = -np.diff(norm.cdf(400 - 10 * np.arange(41), y[one], sd[one]))
        masses = np.outer(down, np.diff(norm.cdf(10 * np.arange(61), x[one], sd[one])))
        kept = 0.2 * (1 if 0 <= x[one] < 600 else masses.sum())
        expected += kept * masses * potential / max(np.sum(masses * potential), 1e-300)
    haunts = Haunts(x, y, sd, shares, np.zeros(5), np.zeros(5))
    np.testing.assert_allclose(range_use(haunts, shares, potential, grid), expected, atol=1e-7)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 14))
def test_merged_cells_hold_the_sum_of_their_parts(rows, columns, factor):
    values = np.arange(rows * columns).reshape(rows, columns) ** 2
    expected = [
        [
            values[top : top + factor, left : left + factor].sum()
            for left in range(0, columns, factor)
        ]
        for top in range(0, rows, factor)
    ]
    assert block_sums(values, factor).tolist() == expected
