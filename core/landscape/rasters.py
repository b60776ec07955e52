"""Rasters as covariates: the value of the cell that holds a point, read by windows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np

from ..runtime.cluster import Relay, StaysHome
from ..runtime.types import Array
from .cells import Cells, Run
from .covariates import Layer, Places
from .grid import TILE, Grid
from .tile_store import Reader, TileStore

_HELD_WHOLE = 16_000_000  # cells
_CACHED_TILES = 40
_GLIMPSES, _GLIMPSE_CELLS = 40, 40_000
_SURVEY_WINDOWS, _SURVEY_SIDE = 6, 128  # along each axis; cells


class Raster(Layer, StaysHome):
    def __init__(self, name: str, grid: Grid, read: Reader, categorical: bool = False) -> None:
        self.name, self.grid, self.categorical = name, grid, categorical
        self.crs, self.grids = grid.crs, (grid,)
        self.read = read
        self.held_whole = grid.size <= _HELD_WHOLE
        self.unpacked: TileStore | None = None  # for a file that is dear to read, as if compressed

    @classmethod
    def of(cls, name: str, grid: Grid, values: Array, categorical: bool = False) -> Raster:
        return cls(name, grid, _InMemory(values), categorical)

    @classmethod
    def standing_for(cls, layer: Layer, grid: Grid, values: Array) -> Raster:
        raster = cls.of(layer.name, grid, values)
        raster.describe_like(layer)
        return raster

    def __reduce__(self) -> tuple[Callable[..., Raster], tuple[object, ...]]:
        """Another process gets the values, since an open file cannot be pickled."""
        description = Layer()
        description.name = self.name
        description.describe_like(self)
        return Raster.standing_for, (description, self.grid, self.values)

    def stand_in(self, relay: Relay) -> Callable[[], Raster]:
        uncached = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return partial(_raster_with, uncached | {"read": relay(self.read)})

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
    def _window(self) -> Reader:
        if self.unpacked is None:
            return self.read
        read = self.read
        return self.unpacked.reader(self.grid, lambda tile: read(*tile), self.dtype)

    @cached_property
    def _tile(self) -> Reader:
        # The cache must not refer back to self, or the file would stay open after the run.
        return lru_cache(_CACHED_TILES)(self._window)

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        """With `mirror` the raster is reflected at its edges, and so has no outside."""
        return self.at(Cells.of(self.grid, x, y, mirror))

    def evaluate(self, here: Places) -> Array:
        return self.at(here.cells(self.grid))

    def keeps(self, cells: float) -> bool:
        """Whether the tiles of an area of so many cells stay in memory once they are read."""
        return min(cells, self.grid.size) < _CACHED_TILES * TILE**2 / 2

    def at(self, cells: Cells) -> Array:
        if cells.window and not self.held_whole:
            return np.require(self._window(*cells.window), requirements="O")  # never a view
        if cells.lattice:
            return self._on_lattice(cells, *cells.lattice)
        if self.held_whole:
            return self._whole.take(cells.padded)
        if cells.dense:
            window, within = cells.dense
            return self._window(*window).take(within)
        values = np.full(cells.shape, np.nan, self.dtype)
        # A sweep over more tiles than are kept would only push out those that are of use.
        read = self._tile if len(cells.patches) <= _CACHED_TILES else self._window
        for patch in cells.patches:
            values.ravel()[patch.points] = read(*patch.window).take(patch.cells)
        return values

    @cached_property
    def _glimpses(self) -> dict[tuple[bytes, bytes], Array]:
        """A few cells from a wide area, which the previews of several maps ask for alike."""
        return {}

    def _on_lattice(self, cells: Cells, downs: list[Run], acrosses: list[Run]) -> Array:
        if cells.key in self._glimpses:
            return self._glimpses[cells.key].copy()
        values = np.full(cells.shape, np.nan, self.dtype)
        read = _InMemory(self.values) if self.held_whole else self._window
        for down, across in product(downs, acrosses):
            window = read(down.first, across.first, down.length, across.length)
            values[down.points, across.points] = window[down.cells][:, across.cells]
        wide = len(acrosses) > 2 and values.size <= _GLIMPSE_CELLS and not self.held_whole
        if wide and len(self._glimpses) < _GLIMPSES:
            self._glimpses[cells.key] = values.copy()
        return values


def _raster_with(attributes: dict[str, object]) -> Raster:
    raster = Raster.__new__(Raster)
    vars(raster).update(attributes)
    return raster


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
    """Hold rasters whole only if all together are no larger than one may be, and keep their
    unpacked tiles in one file."""
    if sum(raster.grid.size for raster in rasters) > _HELD_WHOLE:
        store = TileStore()
        for raster in rasters:
            raster.held_whole, raster.unpacked = False, raster.unpacked and store


class _InMemory:
    def __init__(self, values: Array) -> None:
        self._values = values

    def __call__(self, row: int, column: int, rows: int, columns: int) -> Array:
        return self._values[row : row + rows, column : column + columns]
