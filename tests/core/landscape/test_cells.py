import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated import as_fixes, fields, walk

from movehab.core.design.table import Table
from movehab.core.landscape import landscape as landscapes
from movehab.core.landscape import rasters
from movehab.core.landscape.grid import TILE, Grid
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.rasters import Raster
from movehab.core.runtime.journal import Journal
from movehab.core.selection.analysis import analyse
from movehab.core.settings import Selection


def by_tiles(values, cell=1.0, reads=None):
    def read(row, column, rows, columns):
        if reads is not None:
            reads.append((row, column))
        return values[row : row + rows, column : column + columns]

    rows, columns = values.shape
    raster = Raster("a", Grid(0, rows * cell, cell, cell, columns, rows), read)
    raster.held_whole = False
    return raster


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(1, 1100), st.integers(1, 1100), st.floats(0.01, 1.5), st.integers(0, 99))
def test_tiles_give_each_point_the_value_of_its_cell(rows, columns, reach, seed):
    values = np.arange(rows * columns, dtype=float).reshape(rows, columns)
    offsets = np.random.default_rng(seed).uniform(-reach, reach, (2, 500)) / 2
    x, y = (0.5 + offsets) * [[columns], [rows]]
    x[0] = np.nan if seed % 2 else x[0]
    row, column = np.floor(rows - y), np.floor(x)
    inside = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    expected = np.where(inside, row * columns + column, np.nan)
    np.testing.assert_array_equal(by_tiles(values).sample(x, y, 0), expected)


def test_a_long_table_is_sampled_in_any_order_and_comes_back_in_its_own(monkeypatch):
    monkeypatch.setattr(landscapes, "_PIECE", 900)
    monkeypatch.setattr(landscapes, "_RUN", 70)
    rng = np.random.default_rng(1)
    values = rng.random((1200, 1200))
    x, y = rng.uniform(0, 1200, (2, 5003))
    table = Table.of(pd.DataFrame({"x": x, "y": y}))
    sampled = Landscape({"a": by_tiles(values)}).columns(["a"], table, Journal())["a"]
    np.testing.assert_array_equal(sampled, values[(1200 - y).astype(int), x.astype(int)])


def test_moved_tracks_read_a_large_raster_few_times_and_test_alike(monkeypatch):
    rng = np.random.default_rng(2)
    coarse = fields(rng)[0]
    fixes = pd.concat(
        as_fixes(walk(rng, coarse, [0.5], 300)).assign(animal=name) for name in "abc"
    ).reset_index(drop=True)
    values, reads = np.kron(coarse, np.ones((8, 8))), []
    monkeypatch.setattr(rasters, "_CACHED_TILES", 1)
    tiled = by_tiles(values, 100 / 8, reads)
    chosen = Selection("rsf", formula="a", n_available=2000)
    theirs, ours = (
        analyse(fixes, Landscape({"a": raster}), chosen, Journal()).model.estimates[0]
        for raster in (Raster.of("a", tiled.grid, values), tiled)
    )
    np.testing.assert_allclose([ours.se, ours.p], [theirs.se, theirs.p], rtol=1e-9)
    assert len(reads) < 10 * values.size / TILE**2


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(-3, 600), st.integers(-3, 600), st.integers(2, 600))
def test_a_map_gets_the_cells_of_its_window_as_a_copy(row, column, side):
    values = np.arange(700.0 * 700).reshape(700, 700)
    raster = by_tiles(values)
    sampled = raster.sample(*raster.grid.part(row, column, side, side).centres(), 0)
    padded = np.pad(values, (3, 600), constant_values=np.nan)
    np.testing.assert_array_equal(sampled, padded[row + 3 :, column + 3 :][:side, :side])
    assert not np.shares_memory(sampled, values)
