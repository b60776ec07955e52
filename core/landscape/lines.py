"""Whether and where straight steps cross lines, for millions of steps at once.

A step is traced through a grid that knows how far each cell lies from the lines. It strides over
open ground, and is tested exactly against the few segments that are listed for a cell near one.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import shapely
from scipy import ndimage

from ..runtime.types import Array, Bounds
from .grid import bounds_of, widened

_FEWEST_CELLS, _MOST_CELLS, _CELLS_PER_SEGMENT = 40_000, 1_000_000, 40
_EVERYWHERE = (-np.inf, -np.inf, np.inf, np.inf)
_LEAST_SIDE = 5000.0  # metres
_BATCH = 125_000  # steps at once, which bounds the memory
_MOST_PAIRS = 1_000_000  # of a step and a segment, likewise
_COVER = 0.75  # in cells: all segments so near to any place in a cell are listed for it
# Metres. Steps between round coordinates would else touch lines, and be on neither side.
_NUDGE = 1e-6 * (0.6180339887 + 0.3819660113j * np.sqrt(2))


def segments_of(geometries: Array) -> tuple[Array, Array]:
    """The starts and ends (x + iy) of the straight pieces of lines, and of polygons' outlines."""
    parts = shapely.get_parts(shapely.get_parts(geometries))
    size = shapely.get_dimensions(parts)
    lines = np.concatenate([parts[size == 1], shapely.get_rings(parts[size == 2])])
    vertices, line = shapely.get_coordinates(lines, return_index=True)
    places = vertices[:, 0] + 1j * vertices[:, 1]
    joined = (line[:-1] == line[1:]) & (places[:-1] != places[1:]) & np.isfinite(np.diff(places))
    return places[:-1][joined], places[1:][joined]


def _spread(counts: Array) -> tuple[Array, Array]:
    """For rows that are repeated so many times: each copy's row, and its number within the row."""
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) - (counts.cumsum() - counts)[row]


def _turn(one: Array, other: Array) -> Array:
    return one.real * other.imag - one.imag * other.real


class Lines:
    """Segments from `starts` to `ends`. All places are x + iy, in metres.

    Only the segments around the places that were asked about are indexed, so that a country's
    roads cost no more than the study area's.
    """

    def __init__(self, starts: Array, ends: Array) -> None:
        self.starts, self.ends = starts, ends
        self._ready: tuple[Bounds, _Index | None] | None = None

    @classmethod
    def of(cls, geometries: Array) -> Lines:
        return cls(*segments_of(geometries))

    def __len__(self) -> int:
        return len(self.starts)

    def __add__(self, other: Lines) -> Lines:
        if not (self and other):
            return self or other
        return Lines(np.append(self.starts, other.starts), np.append(self.ends, other.ends))

    def _around(self, *places: Array) -> _Index | None:
        """None if no line is near. Threads may widen it at once, but every index is right."""
        ready = self._ready
        if ready is not None and ready[0] == _EVERYWHERE:
            return ready[1]
        known = [some[np.isfinite(some)] for some in places]
        corners = [bounds_of(some.real, some.imag) for some in known if some.size]
        if not (self and corners):
            return None
        asked = bounds_of(*np.reshape([*corners, *(ready[:1] if ready else [])], (-1, 2)).T)
        if ready is None or asked != ready[0]:
            side = max(asked[2] - asked[0], asked[3] - asked[1], _LEAST_SIDE)
            west, south, east, north = bounds = widened(asked, side / 2)
            both = np.array([self.starts, self.ends])
            near = (both.real.max(axis=0) >= west) & (both.real.min(axis=0) <= east)
            near &= (both.imag.max(axis=0) >= south) & (both.imag.min(axis=0) <= north)
            bounds = _EVERYWHERE if near.all() else bounds
            ready = self._ready = bounds, _Index(*both[:, near]) if near.any() else None
        return ready[1]

    def crossing_shares(self, starts: Array, ends: Array) -> Array:
        """How far along each step (0 to 1) it crosses a line; NaN if it crosses none."""
        index, (starts, ends) = self._around(starts, ends), np.broadcast_arrays(starts, ends)
        shares = np.full(starts.shape, np.nan)
        if index is not None:
            flat, starts, ends = shares.reshape(-1), starts.ravel(), ends.ravel()
            for first in range(0, len(flat), _BATCH):
                some = slice(first, first + _BATCH)
                flat[some] = index.traced(starts[some], ends[some])
        return shares

    def crossed(self, starts: Array, ends: Array) -> Array:
        return ~np.isnan(self.crossing_shares(starts, ends))

    def clearance(self, places: Array) -> Array:
        """Metres within which a step towards another of these places surely meets no line."""
        index = self._around(places)
        return np.full(places.shape, np.inf) if index is None else index.clearance(places)


NO_LINES = Lines(np.empty(0, complex), np.empty(0, complex))


class _Index:
    """Within it, places and lengths are in cells from the grid's corner."""

    def __init__(self, starts: Array, ends: Array) -> None:
        both = np.append(starts, ends)
        corner = complex(both.real.min(), both.imag.min())
        width, height = np.ptp(both.real), np.ptp(both.imag)
        cells = np.clip(_CELLS_PER_SEGMENT * len(starts), _FEWEST_CELLS, _MOST_CELLS)
        self._cell = max(np.sqrt(width * height / cells), max(width, height) / np.sqrt(cells) / 4)
        self._corner = corner - (2 + 2j) * self._cell
        self._shape = int(width / self._cell) + 5, int(height / self._cell) + 5
        self._from = (starts - self._corner + _NUDGE) / self._cell
        self._to = (ends - self._corner + _NUDGE) / self._cell
        self._list_segments()

    def _cell_of(self, places: Array) -> Array:
        across, up = self._shape
        column = np.clip(places.real, 0, across - 1).astype(np.intp)
        return column * up + np.clip(places.imag, 0, up - 1).astype(np.intp)

    def _list_segments(self) -> None:
        """Points along each segment, half a cell apart, list it for the cells around theirs."""
        sides, count, (across, up) = self._to - self._from, len(self._to), self._shape
        points = np.ceil(2 * np.abs(sides)).astype(int) + 1
        segment, number = _spread(points)
        cell = self._cell_of(self._from[segment] + sides[segment] * number / (points - 1)[segment])
        keys = cell * count + segment
        around = np.add.outer(up * np.arange(-1, 2), np.arange(-1, 2)).ravel()
        keys = np.sort(np.add.outer(count * around, keys[np.diff(keys, prepend=-1) != 0]), None)
        listed_for, self._listed = np.divmod(keys[np.diff(keys, prepend=-1) != 0], count)
        self._counts = np.bincount(listed_for, minlength=across * up).astype(np.int32)
        self._firsts = (self._counts.cumsum() - self._counts).astype(np.int32)
        empty = np.ones(across * up, bool)
        empty[cell] = False
        # A place and a point may each lie in a corner of its cell, and a segment beyond its point.
        apart = ndimage.distance_transform_edt(empty.reshape(self._shape)).ravel() - 1.67
        self._clear = np.maximum(apart, _COVER).astype(np.float32)

    def _near(self, places: Array) -> tuple[Array, Array]:
        """Each place's cell, and the radius within which no segment is left off the cell's list."""
        (across, up), x, y = self._shape, places.real.copy(), places.imag.copy()
        off_grid = np.flatnonzero((x < 0) | (x >= across) | (y < 0) | (y >= up))
        cell = x.astype(np.intp) * up + y.astype(np.intp)
        outside = places.ravel()[off_grid]
        cell.flat[off_grid] = self._cell_of(outside)
        clear = self._clear[cell]
        beyond = np.maximum(
            np.abs(outside.real - across / 2) - across / 2, np.abs(outside.imag - up / 2) - up / 2
        )
        clear.flat[off_grid] = np.maximum(clear.flat[off_grid], beyond)
        return cell, clear

    def _hits(self, starts: Array, moves: Array, cells: Array) -> Iterator[tuple[Array, Array]]:
        """The steps that cross a segment listed for their cell, and how far along them (0 to 1)."""
        near = np.flatnonzero(self._counts[cells])
        counts = self._counts[cells[near]]
        cuts = np.flatnonzero(np.diff(counts.cumsum() // _MOST_PAIRS)) + 1
        for steps, some in zip(np.split(near, cuts), np.split(counts, cuts), strict=True):
            row, number = _spread(some)
            step = steps[row]
            segment, start, move = (
                self._listed[self._firsts[cells[step]] + number],
                starts[step],
                moves[step],
            )
            one, other = self._from[segment] - start, self._to[segment] - start
            left, right = _turn(move, one), _turn(move, other)
            astride = np.flatnonzero((left > 0) != (right > 0))
            share = _turn(one[astride], other[astride]) / (right - left)[astride]
            within = (share > 0) & (share <= 1)
            yield step[astride[within]], share[within]

    def traced(self, starts: Array, ends: Array) -> Array:
        scale = 1 / self._cell  # dividing complex numbers is slow
        starts, moves = (starts - self._corner) * scale, (ends - starts) * scale
        lengths, shares = np.sqrt(moves.real**2 + moves.imag**2), np.full(len(starts), np.nan)
        step = np.flatnonzero((lengths > 0) & (lengths < np.inf))  # which also leaves out NaN
        cells, clear = self._near(starts[step] + moves[step] * 0.5)
        step = step[(2 * clear < lengths[step]) | (self._counts[cells] > 0)]
        gone = np.minimum(lengths[step] / 2, _COVER)
        while len(step):
            start, move, length = starts[step], moves[step], lengths[step]
            cells, clear = self._near(start + move * np.minimum(gone / length, 1))
            for hit, share in self._hits(start, move, cells):
                shares[step[hit]] = share
            going = (gone + clear < length) & np.isnan(shares[step])
            step, gone = step[going], (gone + clear + _COVER)[going]
        return shares

    def clearance(self, places: Array) -> Array:
        cells, clear = self._near((places - self._corner) / self._cell)
        return np.where(self._counts[cells] > 0, 0.0, clear * self._cell)
