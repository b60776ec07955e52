"""Many places in another CRS, against PROJ moving each."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from movehab.core.io.proj import PyprojProjections
from movehab.core.landscape.warp import warp


def moved(source, target, x, y):
    """By `warp` and by PROJ, and how many places PROJ got from `warp`."""
    projections, asked = PyprojProjections(), []
    keys = [projections.named(f"EPSG:{code}") for code in (source, target)]

    def reproject(source, target, x, y):
        asked.append(x.size)
        return projections.reproject(source, target, x, y)

    ours = np.broadcast_arrays(*warp(reproject, *keys, x, y))
    return np.array(ours), np.array(projections.reproject(*keys, x, y)), sum(asked)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([4326, 3035, 3857, 3413]), st.floats(4e6, 8e6), st.floats(10, 8e4))
def test_a_study_area_is_moved_to_a_millimetre_from_few_places(target, north, side):
    scattered = np.random.default_rng(1).uniform(0, side, (2, 60_000))
    line = np.linspace(0, side, 250)
    for x, y in (scattered, (line[None], line[::-1, None])):
        ours, exact, asked = moved(32633, target, 450_000 + x, north + y)
        np.testing.assert_allclose(ours, exact, rtol=0, atol=1e-8 if target == 4326 else 1e-3)
        assert asked < 1000


@pytest.mark.parametrize(
    ("source", "west", "south", "side"),
    [(32660, 650_000, 6e6, 1e5), (3413, -5e4, -5e4, 1e5), (3035, 0, 0, 2e7), (3035, 2e6, 1e6, 5e6)],
    ids=["antimeridian", "pole", "off the globe", "a continent"],
)
def test_where_no_polynomial_fits_each_place_is_moved(source, west, south, side):
    x, y = np.random.default_rng(1).uniform(0, side, (2, 60_000))
    np.testing.assert_array_equal(*moved(source, 4326, west + x, south + y)[:2])


def test_a_missing_place_spoils_no_other():
    x, y = np.random.default_rng(1).uniform(0, 1e4, (2, 60_000)) + [[5e5], [6e6]]
    x[3] = np.nan
    np.testing.assert_array_equal(*moved(32633, 4326, x, y)[:2])
