"""The geometry of a north-up raster."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, floor, sqrt

import numpy as np

from ..runtime.types import Array, Bounds

TILE = 512


@dataclass(frozen=True)
class Grid:
    west: float
    north: float
    dx: float
    dy: float
    columns: int
    rows: int
    crs: str = ""
    degrees: bool = False

    @classmethod
    def over(cls, bounds: Bounds, cell: float, crs: str = "") -> Grid:
        west, south, east, north = bounds
        columns, rows = (max(1, ceil(span / cell - 1e-9)) for span in (east - west, north - south))
        return cls(west, north, cell, cell, columns, rows, crs)

    @classmethod
    def of_size(cls, bounds: Bounds, cells: int, crs: str = "") -> Grid:
        area = (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])
        return cls.over(bounds, sqrt(area / cells), crs)

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def bounds(self) -> Bounds:
        south, east = self.north - self.rows * self.dy, self.west + self.columns * self.dx
        return self.west, south, east, self.north

    def centres(self) -> tuple[Array, Array]:
        """x as a row and y as a column, which broadcast to the grid."""
        x = self.west + (np.arange(self.columns) + 0.5) * self.dx
        return x[None, :], (self.north - (np.arange(self.rows) + 0.5) * self.dy)[:, None]

    def position(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Fractional row and column."""
        return self.row_at(y), self.column_at(x)

    def row_at(self, y: Array) -> Array:
        return (self.north - y) / self.dy

    def column_at(self, x: Array) -> Array:
        """Either convention of longitude finds its cell."""
        across = np.asarray(x - self.west)
        if self.degrees and across.size and not 0 <= across.min() <= across.max() < 360:
            across = across % 360  # far slower than the check
        return across / self.dx

    def nearest_column_at(self, x: Array) -> Array:
        """The same, but a longitude just west of the grid does not count as far east."""
        column, turn = self.column_at(x), 360 / self.dx
        return column - turn * (column > (turn + self.columns) / 2) if self.degrees else column

    def part(self, row: int, column: int, rows: int, columns: int) -> Grid:
        west, north = self.west + column * self.dx, self.north - row * self.dy
        return replace(self, west=west, north=north, rows=rows, columns=columns)

    def within(self, bounds: Bounds) -> Grid:
        """The cells that touch the bounds; there may be none."""
        west, south, east, north = bounds
        left = max(floor((west - self.west) / self.dx + 1e-6), 0)
        right = min(ceil((east - self.west) / self.dx - 1e-6), self.columns)
        top = max(floor((self.north - north) / self.dy + 1e-6), 0)
        bottom = min(ceil((self.north - south) / self.dy - 1e-6), self.rows)
        return self.part(top, left, max(bottom - top, 0), max(right - left, 0))

    def finer(self, factor: int) -> Grid:
        rows, columns = self.rows * factor, self.columns * factor
        return replace(self, dx=self.dx / factor, dy=self.dy / factor, rows=rows, columns=columns)

    def at_most(self, cells: int) -> Grid:
        """The same grid with cells merged by a whole factor, until about so many are left."""
        factor = max(ceil(sqrt(self.size / cells)), 1)
        rows, columns = ceil(self.rows / factor), ceil(self.columns / factor)
        return replace(self, dx=self.dx * factor, dy=self.dy * factor, rows=rows, columns=columns)

    def windows(self) -> Iterator[tuple[int, int, Grid]]:
        for row in range(0, self.rows, TILE):
            for column in range(0, self.columns, TILE):
                size = min(TILE, self.rows - row), min(TILE, self.columns - column)
                yield row, column, self.part(row, column, *size)


def bounds_of(x: Array, y: Array, margin: float = 0.0) -> Bounds:
    west, south, east, north = (float(pick(axis)) for pick in (np.min, np.max) for axis in (x, y))
    return widen_bounds((west, south, east, north), margin)


def widen_bounds(bounds: Bounds, margin: float) -> Bounds:
    west, south, east, north = bounds
    return west - margin, south - margin, east + margin, north + margin


def outline(bounds: Bounds, points: int = 25) -> tuple[Array, Array]:
    """A lattice over the bounds, from which bounds in another CRS can be found."""
    west, south, east, north = bounds
    x, y = np.meshgrid(np.linspace(west, east, points), np.linspace(south, north, points))
    return x.ravel(), y.ravel()


def in_strips(x: Array, y: Array, count: int) -> Array:
    """An order that runs up and down strips, as wide as so many even points lie apart."""
    strips = np.sqrt(count * (np.ptp(x) + 1) / (np.ptp(y) + 1))
    strip = np.floor((x - x.min()) / (np.ptp(x) + 1) * strips)
    along = (y - y.min()) / (np.ptp(y) + 1)
    return np.argsort(strip + np.where(strip % 2, 1 - along - 1e-9, along))
