"""The shape of the ground, from each cell's eight neighbours. Heights are in metres."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..runtime.types import Array
from .covariates import Layer
from .plane import ALIKE, Ground, Plane, Window
from .rasters import Raster
from .recipes import Recipe
from .tile_store import Compute, TileStore
from .tiles import at_each_date, interpolate, read_padded

Rises = dict[tuple[int, int], Array]  # of each neighbour above the cell, by rows and columns away
_HALF_THE_NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1))
_LATTICE = 33  # points along a tile's side at which unequal cells are measured


def _rises(dem: Raster, window: Window) -> Rises:
    """A missing neighbour continues the slope, so that edges and coasts keep their values."""
    heights = read_padded(dem, window.widened(1, 1)).astype(np.float32)
    centre, gaps = heights[1:-1, 1:-1], bool(np.isnan(heights).any())

    def rise(down: int, across: int) -> Array:
        return heights[1 + down :, 1 + across :][: window.rows, : window.columns] - centre

    rises: Rises = {}
    for down, across in sorted(_HALF_THE_NEIGHBOURS, key=all):  # the diagonals last
        ahead, behind = rise(down, across), rise(-down, -across)
        if gaps:
            otherwise = rises[down, 0] + rises[0, across] if down and across else 0 * centre
            ahead = np.where(np.isnan(ahead), -behind, ahead)
            ahead = np.where(np.isnan(ahead), otherwise, ahead)
            behind = np.where(np.isnan(behind), -ahead, behind)
        rises[down, across], rises[-down, -across] = ahead, behind
    return rises


def _gradient(dem: Raster, ground: Ground, window: Window) -> tuple[Array, Array]:
    """Metres up per metre east and north (Horn 1981)."""
    rises = _rises(dem, window)
    falling, rising = rises[1, 1] - rises[-1, -1], rises[-1, 1] - rises[1, -1]
    by_column = (2 * (rises[0, 1] - rises[0, -1]) + falling + rising) / 8
    by_row = (2 * (rises[1, 0] - rises[-1, 0]) + falling - rising) / 8
    sides = ground.sides(*window.lattice(3))
    if np.abs(sides - sides[1, 1]).max() <= ALIKE * np.linalg.norm(sides[1, 1], axis=0).min():
        entries = sides[1, 1].astype(np.float32)
    else:
        sides = np.moveaxis(ground.sides(*window.lattice(_LATTICE)), (2, 3), (0, 1))
        rows, columns = (np.linspace(0, _LATTICE - 1, size) for size in by_row.shape)
        entries = interpolate(sides.astype(np.float32), rows, columns)
    (column_east, row_east), (column_north, row_north) = entries
    area = column_east * row_north - row_east * column_north
    with np.errstate(all="ignore"):
        east = by_column * (row_north / area) - by_row * (column_north / area)
        return east, by_row * (column_east / area) - by_column * (row_east / area)


def _of_gradient(source: Layer, plane: Plane, measure: Callable[[Array, Array], Array]) -> Layer:
    def plan(dem: Raster, store: TileStore) -> Compute:
        return lambda window: measure(*_gradient(dem, Ground(dem.grid, plane), window))

    return at_each_date(source, plan)


def _steepness(east: Array, north: Array) -> Array:
    return np.sqrt(east * east + north * north)


def _aspect_component(along: Array, across: Array) -> Array:
    """Ground faces downhill. Flat ground faces nowhere, and gets 0."""
    return -along / np.maximum(_steepness(along, across), 1e-20)


def slope(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    return _of_gradient(source, plane, lambda *rise: np.degrees(np.arctan(_steepness(*rise))))


def northness(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    return _of_gradient(source, plane, lambda east, north: _aspect_component(north, east))


def eastness(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    return _of_gradient(source, plane, _aspect_component)


def ruggedness(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    """Riley et al. (1999): the root of the summed squared differences to the neighbours."""

    def plan(dem: Raster, store: TileStore) -> Compute:
        return lambda window: np.sqrt(sum(rise * rise for rise in _rises(dem, window).values()))

    return at_each_date(source, plan)
