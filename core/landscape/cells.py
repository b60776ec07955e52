"""The cells that points fall in, worked out once for all the rasters on a grid."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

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
    """With `mirror` the grid is reflected at its edges, and so has no outside."""

    def __init__(self, grid: Grid, x: Array, y: Array, mirror: bool = False) -> None:
        row, column = grid.position(x, y)
        if mirror:
            if grid.degrees:  # points just west of the raster must not count as far east
                turn = 360 / grid.dx
                column = np.where(column > (turn + grid.columns) / 2, column - turn, column)
            row, column = _fold(row, grid.rows), _fold(column, grid.columns)
        self._grid = grid
        self._row, self._column = _padded_index(row, grid.rows), _padded_index(column, grid.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self._row.shape, self._column.shape)

    @cached_property
    def lattice(self) -> tuple[list[Run], list[Run]] | None:
        """The runs down and across, if x is a row and y a column, as a map's are."""
        if not (self._row.shape[1:] == (1,) == self._column.shape[:1] and self._column.ndim == 2):
            return None
        if self._row.size < 2 or self._column.size < 2:
            return None
        return _runs(self._row[:, 0], self._grid.rows), _runs(self._column[0], self._grid.columns)

    @property
    def key(self) -> tuple[bytes, bytes]:
        return self._row.tobytes(), self._column.tobytes()

    @cached_property
    def padded(self) -> Array:
        """Flat places in the grid with a rim of one cell, on which all that is outside lands."""
        return self._row * (self._grid.columns + 2) + self._column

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
        grid, row, column = self._grid, self._row - 1, self._column - 1
        across = -(-grid.columns // TILE)
        outside = across * -(-grid.rows // TILE)
        inside = (row >= 0) & (row < grid.rows) & ((column >= 0) & (column < grid.columns))
        # Sixteen-bit keys are sorted in linear time.
        tiles = np.where(inside, row // TILE * across + column // TILE, outside)
        tiles = tiles.astype(np.min_scalar_type(outside)).ravel()
        order = np.argsort(tiles, kind="stable")
        cells = ((row & _IN_TILE) * TILE + (column & _IN_TILE)).ravel()[order]
        counts = np.bincount(tiles, minlength=outside)[:outside]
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
    turns = np.asarray(position * (0.5 / size))
    turns -= np.rint(turns)
    np.abs(turns, out=turns)
    turns *= 2 * size * (1 - 4 * float(np.finfo(turns.dtype).eps))  # short of the far edge
    return turns


def _padded_index(position: Array, size: int) -> Array:
    """Cells count from 1. Whatever is outside, or NaN, lands on 0 or size + 1."""
    position = position + 1
    if not (position.size and position.min() >= 0 and position.max() <= size + 1):
        position = np.fmin(np.fmax(position, 0), size + 1)  # far slower than the check
    return position.astype(np.int32)
