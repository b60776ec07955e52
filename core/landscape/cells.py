"""The cells that points fall in, worked out once for all the rasters on a grid."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..runtime.spill import pieces
from ..runtime.types import Array
from .grid import TILE, Grid

_MOST_WINDOW_CELLS = 16_000_000
_CELLS_PER_POINT = 4  # sparser points are read tile by tile
_IN_TILE = TILE - 1  # as a bit mask, which is quicker than a remainder


class Patch(NamedTuple):
    """The points within one window of the grid."""

    window: tuple[int, int, int, int]  # row, column, rows, columns
    points: Array  # their flat places among all the points
    cells: Array  # their flat places in the window


class Run(NamedTuple):
    """Consecutive rows, or columns, of a lattice that one window holds."""

    first: int  # of the grid's
    length: int
    points: slice  # of the lattice's
    cells: slice | Array  # their places in the window


class Cells:
    """Rows and columns count from 1. Whatever is outside lands on 0, or one past the last."""

    def __init__(self, grid: Grid, row: Array, column: Array) -> None:
        self._grid, self._row, self._column = grid, row, column

    @classmethod
    def of(cls, grid: Grid, x: Array, y: Array, mirror: bool = False) -> Cells:
        """With `mirror` the grid is reflected at its edges, and so has no outside."""
        column_at = grid.nearest_column_at if mirror else grid.column_at
        row = _padded_index(np.asarray(y), grid.row_at, grid.rows, mirror)
        return cls(grid, row, _padded_index(np.asarray(x), column_at, grid.columns, mirror))

    @classmethod
    def mirrored(cls, grid: Grid, row: Array, column: Array) -> Cells:
        """From fractional rows and columns, which are overwritten."""
        row = _padded_index(row, np.asarray, grid.rows, mirror=True)
        return cls(grid, row, _padded_index(column, np.asarray, grid.columns, mirror=True))

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self._row.shape, self._column.shape)

    @property
    def _is_lattice(self) -> bool:
        """Whether x is a row and y a column, as a map's are."""
        row, column = self._row, self._column
        crossed = row.shape[1:] == (1,) == column.shape[:1] and column.ndim == 2
        return crossed and min(row.size, column.size) > 1

    @cached_property
    def window(self) -> tuple[int, int, int, int] | None:
        """If the points are just the cells of one window, as for a map on the raster's grid."""
        if not self._is_lattice:
            return None
        down, across = self._row[:, 0], self._column[0]
        for line, size in ((down, self._grid.rows), (across, self._grid.columns)):
            if line[0] < 1 or line[-1] > size or (np.diff(line) != 1).any():
                return None
        return int(down[0]) - 1, int(across[0]) - 1, len(down), len(across)

    @cached_property
    def lattice(self) -> tuple[list[Run], list[Run]] | None:
        """Its runs down and across."""
        if not self._is_lattice:
            return None
        return _runs(self._row[:, 0], self._grid.rows), _runs(self._column[0], self._grid.columns)

    @property
    def key(self) -> tuple[bytes, bytes]:
        return self._row.tobytes(), self._column.tobytes()

    @cached_property
    def padded(self) -> Array:
        """Flat places in the grid with a rim of one cell, on which all that is outside lands."""
        return np.asarray(self._row * (self._grid.columns + 2) + self._column, np.intp)

    @cached_property
    def dense(self) -> tuple[tuple[int, int, int, int], Array] | None:
        """One window and the flat places in it, if the points lie close and all inside."""
        if not np.prod(self.shape):
            return None
        top, left = int(self._row.min()), int(self._column.min())
        bottom, right = int(self._row.max()), int(self._column.max())
        rows, columns = bottom - top + 1, right - left + 1
        inside = min(top, left) > 0 and bottom <= self._grid.rows and right <= self._grid.columns
        most = min(_CELLS_PER_POINT * int(np.prod(self.shape)), _MOST_WINDOW_CELLS)
        if not inside or rows * columns > most:
            return None
        window = top - 1, left - 1, rows, columns
        return window, (self._row - top) * columns + (self._column - left)

    @cached_property
    def patches(self) -> list[Patch]:
        """One for each tile that holds a point."""
        grid, across = self._grid, -(-self._grid.columns // TILE)
        outside = across * -(-grid.rows // TILE)
        down, along = (axis.reshape(-1) for axis in np.broadcast_arrays(self._row, self._column))
        # Sixteen-bit keys are sorted in linear time.
        tiles = np.empty(len(down), np.min_scalar_type(outside))
        cells, counts = np.empty(len(down), np.int32), np.zeros(outside + 1, int)
        for piece in pieces(len(down)):
            row, column = down[piece] - 1, along[piece] - 1
            numbers = row // TILE * across + column // TILE
            beyond = (row < 0) | (row >= grid.rows) | (column < 0) | (column >= grid.columns)
            numbers[beyond] = outside
            tiles[piece], cells[piece] = numbers, (row & _IN_TILE) * TILE + (column & _IN_TILE)
            counts += np.bincount(numbers, minlength=outside + 1)
        order = np.argsort(tiles, kind="stable")
        cells, counts = cells.take(order), counts[:outside]
        ends, patches = counts.cumsum(), []
        for tile in np.flatnonzero(counts).tolist():
            top, left = (TILE * at for at in divmod(tile, across))
            rows, columns = min(TILE, grid.rows - top), min(TILE, grid.columns - left)
            some = slice(ends[tile] - counts[tile], ends[tile])
            if columns < TILE:
                cells[some] -= cells[some] // TILE * (TILE - columns)
            patches.append(Patch((top, left, rows, columns), order[some], cells[some]))
        return patches


def _runs(padded: Array, size: int) -> list[Run]:
    """One for each tile that the line passes through, unless a tile could hold it all."""
    index = padded - 1
    tiles = index // TILE if np.ptp(index) >= TILE else np.zeros_like(index)
    tiles[(index < 0) | (index >= size)] = -1
    runs = []
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(tiles)) + 1).tolist(), len(index)]):
        if tiles[start] >= 0:
            cells = index[start:stop]
            first, last = int(cells.min()), int(cells.max())
            within = slice(None) if (np.diff(cells) == 1).all() else cells - first
            runs.append(Run(first, last - first + 1, slice(start, stop), within))
    return runs


def _fold(position: Array, size: int) -> Array:
    """In place."""
    position *= 0.5 / size
    position -= np.rint(position)
    np.abs(position, out=position)
    position *= 2 * size * (1 - 4 * float(np.finfo(position.dtype).eps))  # short of the far edge
    return position


def _padded_index(
    places: Array, position_of: Callable[[Array], Array], size: int, mirror: bool
) -> Array:
    """NaN is outside too."""
    flat, index = places.reshape(-1), np.empty(places.size, np.int32)
    for piece in pieces(places.size):
        position = position_of(flat[piece])
        low, high = position.min(), position.max()
        inside = low >= 0 and high < size * (1 - 1e-6)
        if mirror and not inside:
            position, inside = _fold(position, size), np.isfinite(high - low)
        position += 1
        index[piece] = position if inside else np.fmin(np.fmax(position, 0), size + 1)
    return index.reshape(places.shape)
