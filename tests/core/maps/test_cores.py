"""Core areas, against a Gaussian's known contours and against counting fine cells."""

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from movehab.core.example import smooth_noise
from movehab.core.landscape.grid import Grid
from movehab.core.maps.cores import UseGrid
from movehab.core.runtime.journal import Journal

GRID = Grid(0, 8000, 100, 100, 80, 80)


def use_grid(values):
    known = np.isfinite(values)
    use = np.nan_to_num(values) / np.nansum(values)
    return UseGrid(GRID, use, 0.01 * known, np.full((80, 1), 0.01))


def test_the_cores_of_a_gaussian_are_its_circles():
    x, y = GRID.centres()
    use = use_grid(np.exp(-((x - 4000) ** 2 + (y - 4000) ** 2) / 2 / 900**2))
    for share, (circle,) in zip((0.5, 0.95), use.cores([0.5, 0.95], 0.1, Journal()), strict=True):
        assert circle.area == pytest.approx(-2 * np.pi * 900**2 * np.log(1 - share), rel=0.01)
        assert circle.length**2 / circle.area == pytest.approx(4 * np.pi, rel=0.005)


@settings(max_examples=12)
@given(st.integers(0, 999), st.floats(0.2, 0.7), st.floats(0, 0.8))
def test_cores_hold_their_share_and_have_no_small_parts(seed, share, smallest):
    rng = np.random.default_rng(seed)
    values = np.exp(smooth_noise((80, 80), 4, rng) + rng.normal(0, 0.7, (80, 80)))
    values[30:50, :25] = np.nan
    use = use_grid(values)
    inner, outer = use.cores([share, 0.9], smallest, Journal())
    assert shapely.is_valid(inner).all()
    assert shapely.area(shapely.polygons(shapely.get_rings(inner))).min() >= 0.999e6 * smallest
    whole = shapely.union_all(inner)
    fine = np.kron(use.use, np.full((5, 5), 1 / 25))
    counted = fine[shapely.contains_xy(whole, *GRID.finer(5).centres())].sum()
    assert use.use_in(inner).sum() == pytest.approx(counted, abs=0.004)
    assert share <= use.use_in(inner).sum() < share + 0.04
    assert whole.difference(shapely.union_all(outer)).area < 1
    assert not whole.intersects(shapely.box(0, 3100, 2400, 4900))
