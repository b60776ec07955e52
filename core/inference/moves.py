"""The covariates that a track would have met, had it lain elsewhere in the landscape.

A move rotates the places about their centroid and shifts them, which keeps the autocorrelation of
both the track and the habitat. Animals that share space are one group, and move as one body.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd
from scipy import ndimage

from ..design.table import Table
from ..formats.schema import START
from ..landscape.cells import Cells
from ..landscape.grid import Grid, bounds_of
from ..landscape.landscape import Landscape, Surroundings
from ..landscape.rasters import Raster
from ..landscape.recipes import without_start
from ..runtime.parallel import generator
from ..runtime.types import Array, Bounds

MOVES = 200  # with the real track, a rank in the top ten gives p < 0.05
_GRID_CELLS = 300**2  # for all groups together
_FEWEST_GRID_CELLS = 50**2
_FINER = 5


def draw_moves(seed: int, count: int = MOVES) -> tuple[Array, Array]:
    """Each move's rotation, and its shift in RMS radii; both (moves,) and complex.

    All groups get the same ones, so that animals which migrate alike still do after the move.
    """
    turn, east, north = generator(seed, "moves").random((3, count))
    turn = (np.arange(count) + turn) / count
    return np.exp(2j * np.pi * turn), (2 * east - 1) + 1j * (2 * north - 1)


class Body:
    """Rows that move as one, with all that is the same for every move."""

    def __init__(self, rows: Table, centre: complex) -> None:
        self._rows, self._centre = rows, centre

    def arms(self, at_start: bool) -> Array:
        """(3, rows): metres east and north of the centre, and ones."""
        end = START if at_start and "x" + START in self._rows else ""
        east, north = self._rows["x" + end], self._rows["y" + end]
        return np.array([east - self._centre.real, north - self._centre.imag, np.ones(len(east))])

    @cached_property
    def single(self) -> Array:
        return self.arms(False).astype(np.float32)

    @cached_property
    def times(self) -> dict[str, Array]:
        return {name: self._rows[name] for name in ("time", "time_end") if name in self._rows}


class Group:
    """The landscape around one group of animals, with a value at every place.

    Rasters are mirrored at their edges and into NoData. A covariate that came without its layer
    is rebuilt from its values at the group's own places.
    """

    def __init__(
        self, rows: Table, used: Array, names: Sequence[str], landscape: Landscape, groups: int
    ) -> None:
        fixes = _places(rows)[used]
        self._centre = fixes.mean()
        self._radius = max(float(np.sqrt(np.mean(np.abs(fixes - self._centre) ** 2))), 1.0)
        self._names, self._time = names, np.array(0.0)
        if "time" in rows:
            self._time = np.array(np.median(np.nan_to_num(rows["time"])))
        cells, plane = max(_GRID_CELLS // groups, _FEWEST_GRID_CELLS), landscape.frame.crs
        reach = np.quantile(np.abs(fixes - self._centre), 0.99) + 1.5 * self._radius
        middle = np.array(self._centre)
        self._grid = Grid.of_size(bounds_of(middle.real, middle.imag, reach), cells, plane)
        landscape = landscape.only(names)
        # A decay or a density may change over a far shorter way than the grid's cells.
        derived = filter(landscape.recipe_of, landscape.layers)
        landscape = landscape.on_cells(self._grid.finer(_FINER), derived)
        landscape = landscape.baked(self._grid, rasters_too=False)
        layers = dict(landscape.layers)
        for name in sorted(names, key=len):  # a value at steps' ends serves their starts too
            layer = without_start(name)
            if not landscape.is_spatial(name, rows.owners) and layer not in layers:
                places = _places(rows, START if name != layer and "x_start" in rows else "")
                layers[layer] = _rebuilt(layer, places, rows[name], cells, plane)
        self._tangent = cache(partial(_tangent, landscape, self._centre, self._radius))
        reproject = partial(_by_tangent, self._tangent, self._centre)
        self._landscape = replace(landscape, layers=layers, reproject=reproject)
        self._fillers: dict[str, Raster] = {}
        # Whether the moves reach more of a raster than is kept, so that it is read again and again.
        self.is_wide = not all(
            raster.keeps((2 * reach / landscape.cell_size(raster.grid, self._grid.bounds)) ** 2)
            for raster in landscape.rasters
            if not raster.held_whole
        )

    def columns(self, body: Body, rotations: Array, shifts: Array) -> dict[str, Array]:
        """The covariates of some of the group's rows after each move: (moves, rows)."""
        origins = shifts * self._radius
        # (x or y, moves, 3): a body's arms become metres from the group's centre.
        turned = np.array([rotations, 1j * rotations, origins]).T
        moves = np.array([turned.real, turned.imag])
        layers, columns = self._landscape.layers, {}
        cells = cache(lambda grid: self._moved_cells(grid, moves, body))
        there = cache(lambda: self._moved_places(moves, body))
        for name in self._names:
            layer = layers.get(name)
            values = layer.at(cells(layer.grid)) if isinstance(layer, Raster) else there()[name]
            if (missing := pd.isna(values)).any():
                covariate = self._landscape.covariate(name)
                if covariate is not None and covariate.wrapped is not None:
                    move, row = np.divmod(np.flatnonzero(missing), values.shape[1])
                    east, north, _ = body.arms(covariate.depends_on == "start")[:, row]
                    places = self._centre + origins[move] + rotations[move] * (east + 1j * north)
                    filler = self._filler(covariate.wrapped.name)
                    values[missing] = filler.sample(places.real, places.imag, self._time, True)
            columns[name] = values
        return columns

    def body(self, rows: Table) -> Body:
        return Body(rows, self._centre)

    def _moved_cells(self, grid: Grid, moves: Array, body: Body) -> Cells:
        """Measured from the group's centre, single precision is fine enough and far quicker."""
        tangent = self._tangent(grid.crs)
        per_metre = tangent[:, 1:] / [[grid.dx], [-grid.dy]]
        in_cells = (per_metre @ moves.reshape(2, -1)).reshape(moves.shape)
        in_cells[:, :, 2] += [grid.nearest_column_at(tangent[0, :1]), grid.row_at(tangent[1, :1])]
        positions = np.dot(in_cells.astype(np.float32).reshape(-1, 3), body.single)
        column, row = positions.reshape(2, moves.shape[1], -1)
        return Cells.mirrored(grid, row, column)

    def _moved_places(self, moves: Array, body: Body) -> Surroundings:
        known = dict(body.times)
        moves = moves + np.outer([self._centre.real, self._centre.imag], [0, 0, 1])[:, None]
        known["x"], known["y"] = moves @ body.arms(False)
        if any(name not in self._landscape.layers for name in self._names):
            known["x" + START], known["y" + START] = moves @ body.arms(True)
        return self._landscape.at(known, mirror=True)

    def _filler(self, name: str) -> Raster:
        if name not in self._fillers:
            x, y = self._grid.centres()
            values = self._landscape.at({"x": x, "y": y, "time": self._time}, mirror=True)[name]
            self._fillers[name] = Raster.of(name, self._grid, _mirrored_into_gaps(values))
        return self._fillers[name]


def _places(rows: Table, end: str = "") -> Array:
    return rows["x" + end] + 1j * rows["y" + end]


def _tangent(landscape: Landscape, centre: complex, radius: float, crs: str) -> Array:
    """(x or y, 3): the centre in the CRS, and the change with each metre east and north."""
    plane = landscape.frame.crs
    if crs in ("", plane):
        return np.array([[centre.real, 1, 0], [centre.imag, 0, 1]])
    corners = centre + radius / 100 * np.array([0, 1, 1j])
    projected = np.array(landscape.reproject(plane, crs, corners.real, corners.imag))
    slopes = projected[:, 1:] - projected[:, :1]
    if 350 < np.abs(slopes).max() <= 360 and np.abs(projected).max() <= 360:
        slopes = (slopes + 180) % 360 - 180  # degrees, across the antimeridian
    return np.c_[projected[:, 0], slopes / (radius / 100)]


def _by_tangent(
    tangent: Callable[[str], Array], centre: complex, source: str, target: str, x: Array, y: Array
) -> tuple[Array, Array]:
    """A projection taken as linear around the group: moved places need no exact position."""
    east, north = x - centre.real, y - centre.imag
    u, v = (at + by_east * east + by_north * north for at, by_east, by_north in tangent(target))
    return u, v


def _mirrored_into_gaps(values: Array) -> Array:
    """A cell without a value takes that of its reflection in the nearest cell that has one."""
    missing = pd.isna(values)
    if missing.all() or not missing.any():
        return values
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    last = np.array(values.shape)[:, None, None] - 1
    reflected = np.clip(2 * nearest - np.indices(values.shape), 0, last)
    return values[tuple(nearest)][tuple(reflected)]


def _rebuilt(name: str, places: Array, values: Array, cells: int, plane: str) -> Raster:
    """A raster on which each cell has the value of a place in or near it."""
    bounds: Bounds = bounds_of(places.real, places.imag, 1.0)
    grid = Grid.of_size(bounds, cells, plane)
    known = ~pd.isna(values)
    row, column = grid.position(places.real[known], places.imag[known])
    surface = np.full((grid.rows, grid.columns), np.nan, np.result_type(values, float))
    surface[row.astype(int), column.astype(int)] = values[known]
    return Raster.of(name, grid, _mirrored_into_gaps(surface))
