"""Rasters as covariates: the value of the cell that holds a point, read by windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from ..runtime.types import Array
from .covariates import Layer
from .grid import TILE, Grid

Reader = Callable[[int, int, int, int], Array]  # row, column, rows, columns; NaN is NoData
_HELD_WHOLE = 16_000_000  # cells
_SURVEY_WINDOWS, _SURVEY_SIDE = 6, 128  # along each axis; cells


class Raster(Layer):
    def __init__(self, name: str, grid: Grid, read: Reader, categorical: bool = False) -> None:
        self.name, self.grid, self.categorical = name, grid, categorical
        self.crs, self.grids = grid.crs, (grid,)
        self.read = read
        self.held_whole = grid.size <= _HELD_WHOLE

    @classmethod
    def of(cls, name: str, grid: Grid, values: Array, categorical: bool = False) -> Raster:
        return cls(name, grid, _InMemory(values), categorical)

    @classmethod
    def standing_for(cls, layer: Layer, grid: Grid, values: Array) -> Raster:
        raster = cls.of(layer.name, grid, values)
        raster.describe_like(layer)
        return raster

    def __reduce__(self) -> tuple[Callable[..., Raster], tuple[object, ...]]:
        """A worker on another machine gets the values, since it cannot open the file."""
        description = Layer()
        description.name = self.name
        description.describe_like(self)
        return Raster.standing_for, (description, self.grid, self.values)

    @cached_property
    def survey(self) -> Array:
        return survey(self.read, self.grid)

    @property
    def values(self) -> Array:
        return self._whole[1:-1, 1:-1]

    @cached_property
    def _whole(self) -> Array:
        values = self.read(0, 0, self.grid.rows, self.grid.columns)
        return np.pad(values, 1, constant_values=np.nan)

    @cached_property
    def dtype(self) -> np.dtype:
        return self.read(0, 0, 1, 1).dtype

    @cached_property
    def _tile(self) -> Callable[[int, int], Array]:
        # The cache must not refer back to self, or the file would stay open after the run.
        read, rows, columns = self.read, self.grid.rows, self.grid.columns
        return lru_cache(40)(
            lambda row, column: read(
                row, column, min(TILE, rows - row), min(TILE, columns - column)
            )
        )

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        """With `mirror` the raster is reflected at its edges, and so has no outside."""
        grid = self.grid
        row, column = grid.position(x, y)
        if mirror:
            if grid.degrees:  # points just west of the raster must not count as far east
                turn = 360 / grid.dx
                column = np.where(column > (turn + grid.columns) / 2, column - turn, column)
            row, column = _fold(row, grid.rows), _fold(column, grid.columns)
        row, column = _padded_index(row, grid.rows), _padded_index(column, grid.columns)
        if self.held_whole:
            return self._whole.take(row * (grid.columns + 2) + column)
        return self._by_windows(row - 1, column - 1)

    def _by_windows(self, row: Array, column: Array) -> Array:
        grid = self.grid
        inside = (row >= 0) & (row < grid.rows) & ((column >= 0) & (column < grid.columns))
        if inside.size and inside.all():
            top, left = int(row.min()), int(column.min())
            rows, columns = int(row.max()) - top + 1, int(column.max()) - left + 1
            if rows * columns <= min(4 * inside.size, _HELD_WHOLE):
                window = self.read(top, left, rows, columns)
                return window.take((row - top) * columns + (column - left))
        values = np.full(inside.shape, np.nan, self.dtype)
        row, column = (np.broadcast_to(axis, inside.shape)[inside] for axis in (row, column))
        across = grid.columns // TILE + 1
        # Sixteen-bit keys are sorted in linear time.
        key = np.min_scalar_type(across * (grid.rows // TILE + 1))
        tiles = (row // TILE * across + column // TILE).astype(key)
        order = np.argsort(tiles, kind="stable")
        sampled = np.empty(len(order), values.dtype)
        for points in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
            if len(points):
                top, left = (TILE * at for at in divmod(int(tiles[points[0]]), across))
                sampled[points] = self._tile(top, left)[row[points] - top, column[points] - left]
        values[inside] = sampled
        return values


def survey(read: Reader, grid: Grid) -> Array:
    """A small raster whole; of a large one, a mosaic of windows from corner to corner."""

    def pieces(size: int) -> list[tuple[int, int]]:
        if size <= _SURVEY_WINDOWS * _SURVEY_SIDE:
            return [(0, size)]
        firsts = np.linspace(0, size - _SURVEY_SIDE, _SURVEY_WINDOWS)
        return [(int(first), _SURVEY_SIDE) for first in firsts]

    return np.block(
        [
            [read(row, column, rows, columns) for column, columns in pieces(grid.columns)]
            for row, rows in pieces(grid.rows)
        ]
    )


def share_memory(rasters: Sequence[Raster]) -> None:
    """Hold rasters whole only if all of them together are no larger than one may be."""
    if sum(raster.grid.size for raster in rasters) > _HELD_WHOLE:
        for raster in rasters:
            raster.held_whole = False


class _InMemory:
    def __init__(self, values: Array) -> None:
        self._values = values

    def __call__(self, row: int, column: int, rows: int, columns: int) -> Array:
        return self._values[row : row + rows, column : column + columns]


def _fold(position: Array, size: int) -> Array:
    turns = position * (0.5 / size)
    return np.abs(turns - np.rint(turns)) * (2 * size * (1 - 1e-12))


def _padded_index(position: Array, size: int) -> Array:
    """Cells count from 1. Whatever is outside, or NaN, lands on 0 or size + 1."""
    position = position + 1
    if not (position.size and position.min() >= 0 and position.max() <= size + 1):
        position = np.fmin(np.fmax(position, 0), size + 1)  # far slower than the check
    return position.astype(np.intp)
