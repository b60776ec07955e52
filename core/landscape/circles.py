"""Means within a circle on the ground, by Fourier transform."""

from __future__ import annotations

from functools import lru_cache, partial
from math import ceil, log2

import numpy as np
from scipy import fft

from ..runtime.types import Array
from .class_cells import class_reader
from .covariates import Layer
from .grid import TILE
from .plane import Ground, Plane, Window
from .rasters import Raster
from .recipes import Recipe
from .tile_store import Compute, TileStore, tiles_of, whole_window
from .tiles import at_each_date, interpolate, read_padded

_EXACT_REACH = 64  # cells; a wider circle is summed over blocks of cells, and so costs no more


class Circles:
    """The mean of the cells that have a value and whose centres lie within a radius.

    `read` gives any window, with NaN for no value. Values that are `scattered` lie anywhere in
    their cells and go on beyond the grid, so a cell counts by its share within the circle.
    """

    def __init__(
        self,
        ground: Ground,
        read: Compute,
        radius: float,
        store: TileStore,
        scattered: bool = False,
    ) -> None:
        self._ground, self._read, self._radius = ground, read, radius
        self._store, self._scattered = store, scattered
        self._mark = object()  # tells its tiles from others in the store

    def __call__(self, window: Window) -> Array:
        means = np.full((window.rows, window.columns), np.nan)
        for part, sides in self._ground.even_parts(window):
            across, down = self._radius * np.linalg.norm(np.linalg.inv(sides), axis=1)
            if not self._scattered:
                down, across = np.minimum((down, across), whole_window(self._ground.grid)[2:])
            by = self._by_cells if max(down, across) <= _EXACT_REACH else self._by_blocks
            means[part.within(window)] = by(part, sides, down, across)
        return means

    def _by_cells(self, part: Window, sides: Array, down: float, across: float) -> Array:
        reach = ceil(down), ceil(across)
        values = self._read(part.widened(*reach))
        known = np.isfinite(values)
        disc = _Disc(sides, self._radius, reach, self._scattered)
        means = disc.means(np.where(known, values, 0), known)
        return np.where(known[part.within(part.widened(*reach))], means, np.nan)

    def _by_blocks(self, part: Window, sides: Array, down: float, across: float) -> Array:
        tall, wide = (
            min(2 ** max(ceil(log2(cells / _EXACT_REACH)), 0), TILE) for cells in (down, across)
        )
        reach = ceil(down / tall) + 1, ceil(across / wide) + 1
        # The blocks between whose centres the part's cells lie.
        top, left = part.row // tall - 1, part.column // wide - 1
        blocks = Window(top, left, part.rows // tall + 4, part.columns // wide + 4)
        sums, counts = self._blocks(blocks.widened(*reach), tall, wide)
        means = _Disc(sides * [wide, tall], self._radius, reach, soft=True).means(sums, counts)
        rows = (part.row + np.arange(part.rows) + 0.5) / tall - 0.5 - top
        columns = (part.column + np.arange(part.columns) + 0.5) / wide - 0.5 - left
        means = interpolate(means, rows, columns)
        return means if self._scattered else np.where(np.isnan(self._read(part)), np.nan, means)

    def _blocks(self, blocks: Window, tall: int, wide: int) -> Array:
        """(2, rows, columns): the sum and the count of the values in each block."""

        def sum_tile(tile: Window) -> Array:
            values = self._read(tile)
            known = np.isfinite(values)
            both = np.array([np.where(known, values, 0), known]).reshape(2, -1, tall, TILE)
            sums = np.add.reduceat(both.sum(axis=2), np.arange(0, TILE, wide), axis=2)
            return sums.astype(np.float32)

        totals = np.zeros((2, blocks.rows, blocks.columns))
        cells = Window(*np.multiply(blocks, (tall, wide, tall, wide)).tolist())
        for tile in tiles_of(cells):
            theirs = Window(tile.row // tall, tile.column // wide, TILE // tall, TILE // wide)
            shared = theirs.shared_with(blocks)
            if shared and (self._scattered or tile.shared_with(whole_window(self._ground.grid))):
                stored = self._store.get((self._mark, tile, tall, wide), partial(sum_tile, tile))
                for total, values in zip(totals, stored, strict=True):
                    total[shared.within(blocks)] = values[shared.within(theirs)]
        return totals


class _Disc:
    """Weights of the cells up to `reach` rows and columns away; `soft` at its rim, or 0 and 1."""

    def __init__(self, sides: Array, radius: float, reach: tuple[int, int], soft: bool) -> None:
        rows, columns = np.ogrid[-reach[0] : reach[0] + 1, -reach[1] : reach[1] + 1]
        east, north = (by_column * columns + by_row * rows for by_column, by_row in sides)
        distance = np.hypot(east, north)
        self._reach, self._weights = reach, 1.0 * (distance <= radius * (1 + 1e-9))
        if soft:
            along = [east * side[0] + north * side[1] for side in sides.T]
            width = (np.hypot(*along) + 1e-12) / (distance + 1e-12)  # of a cell, along the radius
            self._weights = np.clip(0.5 + (radius - distance) / width, 0, 1).round(4)

    def _sums(self, values: Array) -> Array:
        shape = tuple(fft.next_fast_len(size, real=True) for size in values.shape)
        spectrum = fft.rfft2(values, shape)
        spectrum *= _spectrum(self._weights.tobytes(), self._weights.shape, shape)
        down, across = self._reach
        return fft.irfft2(spectrum, shape)[: len(values), : values.shape[1]][
            2 * down :, 2 * across :
        ]

    def means(self, sums: Array, counts: Array) -> Array:
        """For all but a rim of the arrays, as wide as the reach."""
        with np.errstate(all="ignore"):
            each = sums / counts
            low, high = np.fmin.reduce(each, None), np.fmax.reduce(each, None)
            if not low < high:
                return np.full(np.subtract(sums.shape, np.multiply(self._reach, 2)), low)
            even = counts.min() == counts.max()
            weights = self._weights.sum() * counts.flat[0] if even else self._sums(1.0 * counts)
            above = self._sums(sums - low * counts) / weights
        # The transform leaves noise where a share is exactly 0 or 1.
        above[above < 1e-9 * (high - low)] = 0
        return low + np.minimum(above, high - low)


@lru_cache(8)
def _spectrum(weights: bytes, size: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    return fft.rfft2(np.frombuffer(weights).reshape(size), shape)


def _circles(
    recipe: Recipe, raster: Raster, read: Compute, plane: Plane, store: TileStore
) -> Compute:
    return Circles(Ground(raster.grid, plane), read, recipe.metres, store)


def mean(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    def plan(raster: Raster, store: TileStore) -> Compute:
        return _circles(recipe, raster, partial(read_padded, raster), plane, store)

    return at_each_date(source, plan)


def share(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    read = class_reader(recipe, source)

    def plan(raster: Raster, store: TileStore) -> Compute:
        return _circles(recipe, raster, partial(read, raster), plane, store)

    return at_each_date(source, plan)


def tpi(recipe: Recipe, source: Layer, plane: Plane) -> Layer:
    def plan(dem: Raster, store: TileStore) -> Compute:
        around = _circles(recipe, dem, partial(read_padded, dem), plane, store)
        return lambda window: read_padded(dem, window) - around(window)

    return at_each_date(source, plan)
