"""Tiles that were dear to compute or to unpack, kept in a temporary file."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile

import numpy as np

from ..runtime import spill
from ..runtime.types import Array
from .grid import TILE, Grid
from .plane import Window

Reader = Callable[[int, int, int, int], Array]  # row, column, rows, columns; NaN is NoData
Compute = Callable[[Window], Array]
_IN_MEMORY = 12_000_000  # bytes of tiles, beyond which they go to a temporary file


class TileStore:
    """Fits, tests and maps come back to a tile many times, and reading beats computing it."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._places: dict[Hashable, tuple[int, tuple[int, ...], np.dtype]] = {}
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[type[TileStore], tuple[()]]:
        """Another process computes the tiles again."""
        return TileStore, ()

    def get(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        with self._lock:
            if key in self._places:
                offset, shape, dtype = self._places[key]
                self._file.seek(offset)
                stored = self._file.read(dtype.itemsize * int(np.prod(shape)))
                return np.frombuffer(stored, dtype).reshape(shape)
        values = np.ascontiguousarray(compute())
        with self._lock, suppress(OSError):  # on a full disk it is computed again
            offset = self._file.seek(0, 2)
            if offset < _IN_MEMORY or offset < spill.free_bytes():  # leaves room for the sample
                self._file.write(values.data.cast("B"))
                self._file.flush()
                self._places[key] = offset, values.shape, values.dtype
        return values

    def reader(self, grid: Grid, compute: Compute, dtype: np.dtype) -> Reader:
        """Of any window, from whole tiles that are each computed once."""
        mark, whole = object(), whole_window(grid)

        def read(row: int, column: int, rows: int, columns: int) -> Array:
            window = Window(row, column, rows, columns)
            values = np.empty((rows, columns), dtype)
            for square in tiles_of(window):
                if (tile := square.shared_with(whole)) and (part := tile.shared_with(window)):
                    stored = self.get((mark, tile), lambda: np.asarray(compute(tile), dtype))
                    values[part.within(window)] = stored[part.within(tile)]
            return values

        return read


def whole_window(grid: Grid) -> Window:
    return Window(0, 0, grid.rows, grid.columns)


def tiles_of(window: Window) -> Iterator[Window]:
    for row in range(window.row // TILE * TILE, window.row + window.rows, TILE):
        for column in range(window.column // TILE * TILE, window.column + window.columns, TILE):
            yield Window(row, column, TILE, TILE)
