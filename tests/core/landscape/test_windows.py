"""Rasters that are read by windows, against plain indexing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from movehab.core.design.table import Table
from movehab.core.inference.moves import Group, draw_moves
from movehab.core.landscape.grid import Grid
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.rasters import Raster
from movehab.core.landscape.tile_store import TileStore

VALUES = np.random.default_rng(1).random((1100, 1700))
GRID = Grid(0, 1100, 1, 1, 1700, 1100)


def by_windows(reads=None):
    def read(row, column, rows, columns):
        if reads is not None:
            reads.append((row, column, rows, columns))
        return VALUES[row : row + rows, column : column + columns]

    raster = Raster("a", GRID, read)
    raster.held_whole = False
    return raster


def indexed(x, y):
    row, column = np.floor(1100 - y).astype(int), np.floor(x).astype(int)
    inside = (row >= 0) & (row < 1100) & (column >= 0) & (column < 1700)
    return np.where(inside, VALUES[row * inside, column * inside], np.nan)


@settings(max_examples=40)
@given(
    st.integers(-300, 1500),
    st.integers(-300, 1000),
    st.sampled_from([0.3, 1, -1, 3.7, 40]),
    st.integers(2, 600),
    st.sampled_from(["whole", "windows", "unpacked"]),
)
def test_a_maps_cells_get_the_values_that_hold_their_centres(west, south, cell, count, how):
    x = west + 0.25 + cell * np.arange(count)[None]
    y = south + 0.25 + cell * np.arange(50)[:, None]
    raster = Raster.of("a", GRID, VALUES) if how == "whole" else by_windows()
    raster.unpacked = TileStore() if how == "unpacked" else None
    for _ in range(2):  # a caller may change what it got, and the next must not see that
        values = raster.sample(x, y, 0)
        np.testing.assert_array_equal(values, indexed(x, y))
        values[:] = 0


def test_a_packed_file_has_each_tile_read_once():
    reads = []
    raster = by_windows(reads)
    raster.unpacked = TileStore()
    scattered = np.random.default_rng(2).uniform(0, 1100, (2, 3000))
    for x, y in (GRID.centres(), GRID.part(300, 400, 512, 512).centres(), scattered):
        np.testing.assert_array_equal(raster.sample(x, y, 0), indexed(x, y))
    tiles = [window for window in reads if window[2:] != (1, 1)]
    assert len(tiles) == len(set(tiles)) == 3 * 4


@pytest.mark.parametrize("degrees", [False, True])
def test_moved_tracks_meet_the_cells_at_their_turned_and_shifted_places(degrees):
    corner, scale = complex(500_000, 7_000_000), 1e-4 if degrees else 1
    west = 179.95 if degrees else 3e6  # across the antimeridian, or far from the origin

    def reproject(source, target, x, y):
        u, v = west + (x - corner.real) * scale, 50 + (y - corner.imag) * scale
        return ((u + 180) % 360 - 180 if degrees else u), v

    grid = Grid(west, 50 + 1100 * scale, scale, scale, 1700, 1100, "other", degrees)
    landscape = Landscape.of([Raster.of("a", grid, VALUES)], reproject=reproject)
    places = np.random.default_rng(3).normal(0, 60, (500, 2)) @ [1, 1j] + complex(520, 550)
    rows = Table.of(pd.DataFrame({"x": (places + corner).real, "y": (places + corner).imag}))
    group = Group(rows, np.ones(500, bool), ["a"], landscape, 1)
    rotations, shifts = draw_moves(1, 20)
    arms = places - places.mean()
    radius = np.sqrt(np.mean(np.abs(arms) ** 2))
    moved = places.mean() + shifts[:, None] * radius + rotations[:, None] * arms
    values = group.columns(group.body(rows), rotations, shifts)["a"]
    # Single precision may put a place within a thousandth of a cell's edge on its other side.
    assert np.mean(values == indexed(moved.real, moved.imag)) > 0.998
