"""Rasters as covariates: the value of the cell that holds a point, read by windows."""

from __future__ import annotations

import re
from calendar import monthrange, timegm
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from ..errors import MoveHabError
from ..tracks.times import DAY
from ..types import Array
from .grid import TILE, Grid

Reader = Callable[[int, int, int, int], Array]  # row, column, rows, columns; NaN is NoData
_HELD_WHOLE = 16_000_000  # cells
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_.]?(0[1-9]|1[0-2])(?:[-_.]?([0-3]\d)"
    r"(?:[T_ -]?([0-2]\d)(?:[:_.-]?([0-5]\d)(?:[:_.-]?[0-5]\d)?)?)?)?)?(?!\d)"
)


class Layer:
    """A covariate with a value at any place. `crs` is empty for the plane of the track."""

    name = ""
    crs = ""
    categorical = False
    grids: Sequence[Grid] = ()

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        """Values at places that broadcast together; missing ones are NaN."""
        raise NotImplementedError


class Raster(Layer):
    def __init__(self, name: str, grid: Grid, read: Reader, categorical: bool = False) -> None:
        self.name, self.grid, self.categorical = name, grid, categorical
        self.crs, self.grids = grid.crs, (grid,)
        self._read = read

    @classmethod
    def of(cls, name: str, grid: Grid, values: Array, categorical: bool = False) -> Raster:
        return cls(name, grid, _InMemory(values), categorical)

    def __reduce__(self) -> tuple[Callable[..., Raster], tuple[object, ...]]:
        """A worker on another machine gets the values, since it cannot open the file."""
        return Raster.of, (self.name, self.grid, self.values, self.categorical)

    @property
    def values(self) -> Array:
        return self._whole[1:-1, 1:-1]

    @cached_property
    def _whole(self) -> Array:
        values = self._read(0, 0, self.grid.rows, self.grid.columns)
        return np.pad(values, 1, constant_values=np.nan)

    @cached_property
    def _tile(self) -> Callable[[int, int], Array]:
        # The cache must not refer back to self, or the file would stay open after the run.
        read, rows, columns = self._read, self.grid.rows, self.grid.columns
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
        if grid.size <= _HELD_WHOLE:
            return self._whole.take(row * (grid.columns + 2) + column)
        return self._by_windows(row - 1, column - 1)

    def _by_windows(self, row: Array, column: Array) -> Array:
        grid = self.grid
        inside = (row >= 0) & (row < grid.rows) & ((column >= 0) & (column < grid.columns))
        if inside.size and inside.all():
            top, left = int(row.min()), int(column.min())
            rows, columns = int(row.max()) - top + 1, int(column.max()) - left + 1
            if rows * columns <= min(4 * inside.size, _HELD_WHOLE):
                window = self._read(top, left, rows, columns)
                return window.take((row - top) * columns + (column - left))
        values = np.full(inside.shape, np.nan, self._tile(0, 0).dtype)
        row, column = (np.broadcast_to(axis, inside.shape)[inside] for axis in (row, column))
        across = grid.columns // TILE + 1
        # Sixteen-bit keys are sorted in linear time.
        key = np.min_scalar_type(across * (grid.rows // TILE + 1))
        tiles = (row // TILE * across + column // TILE).astype(key)
        order = np.argsort(tiles, kind="stable")
        found = np.empty(len(order), values.dtype)
        for points in np.split(order, np.flatnonzero(np.diff(tiles[order])) + 1):
            if len(points):
                top, left = (TILE * at for at in divmod(int(tiles[points[0]]), across))
                found[points] = self._tile(top, left)[row[points] - top, column[points] - left]
        values[inside] = found
        return values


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


class Series(Layer):
    """Rasters of one covariate at several dates. A fix takes the nearest in time."""

    def __init__(self, name: str, dates: Sequence[float], rasters: Sequence[Raster]) -> None:
        order = np.argsort(dates)
        self.name, self.dates = name, np.array(dates)[order]
        self.rasters = [rasters[number] for number in order]
        self.crs, self.grids = rasters[0].crs, [raster.grid for raster in rasters]
        self.categorical = rasters[0].categorical
        if len(set(dates)) < max(len(dates), 2) or len({r.crs for r in rasters}) > 1:
            raise MoveHabError(
                f"The dated rasters of '{name}' need at least two dates, one raster for each, "
                "all in one CRS. Check their names, or give a single raster as a covariate."
            )

    def period(self, time: Array) -> Array:
        """The number of the nearest date; -1 more than one usual spacing outside the series."""
        spacing = np.median(np.diff(self.dates))
        covered = (time >= self.dates[0] - spacing) & (time <= self.dates[-1] + spacing)
        return np.where(covered, np.searchsorted((self.dates[1:] + self.dates[:-1]) / 2, time), -1)

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        x, y, period = np.broadcast_arrays(x, y, self.period(time))
        values = np.full(x.shape, np.nan)
        for number in np.flatnonzero(np.bincount(period.ravel() + 1)[1:]):
            now = period == number
            values[now] = self.rasters[number].sample(x[now], y[now], time, mirror)
        return values


def as_series(rasters: Sequence[Raster]) -> list[Series]:
    """Group rasters by what is left of their names without the date."""
    groups: dict[str, list[tuple[float, Raster]]] = {}
    for raster in rasters:
        name, date = _dated(raster.name)
        groups.setdefault(name, []).append((date, raster))
    return [
        Series(name, [date for date, _ in group], [raster for _, raster in group])
        for name, group in groups.items()
    ]


def _dated(name: str) -> tuple[str, float]:
    """A year, a month or a day stands for its middle."""
    match = max(_DATE.finditer(name), key=lambda found: len(found[0]), default=None)
    if match is not None:
        year, month, day, hour, minute = (int(part or 0) for part in match.groups())
        if day <= monthrange(year, month or 1)[1] and hour < 24:
            start = timegm((year, month or 1, day or 1, hour, minute, 0))
            span = 0 if match[4] else 1 if day else 30.4 if month else 365
            return name.replace(match[0], "").strip("_-. ") or "dated", start + span * DAY / 2
    raise MoveHabError(
        f"The dated raster '{name}' has no date in its name. Name it like snow_2023-10-24, "
        "snow_2023-10 or snow_2023."
    )
