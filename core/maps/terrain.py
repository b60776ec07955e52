"""The ground on which a step-selection model's animals walk."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from ..landscape.grid import Grid
from ..landscape.rasters import Raster
from ..runtime.types import Array
from ..selection.habitat import log_habitat
from ..selection.model import SelectionModel, is_movement
from ..selection.movement import Movement
from .lattice import Lattice
from .passage import Passage, crossed_lines
from .steady import block_sums
from .surface import Scene, Surface
from .walker import Walker, is_static
from .weights import cell_columns, no_cell

_MOST_CELLS = 1_100_000
_MOST_REFINED = 200_000
_CANDIDATES = 48


@dataclass(frozen=True)
class Terrain:
    """The ground on which animals walk. `cells` are the map's; `grid` splits each `factor` ways."""

    model: SelectionModel
    scene: Scene
    kernel: Movement
    cells: Grid
    factor: int

    @classmethod
    def of(cls, model: SelectionModel, scene: Scene) -> Terrain:
        kernel = Movement(model)
        mean_step = float(np.sum(kernel.chances() * kernel.lengths))
        given, scene = scene.area, scene.around(model.origin.tracked, 3 * mean_step)
        cells, plane = scene.template(model.origin.tracked), scene.landscape.frame.crs
        if cells.crs not in ("", plane) and scene.area is not None:  # a bare array is in the plane
            size = scene.landscape.cell_size(cells, scene.area.bounds)
            cells = Grid.over(scene.area.bounds, size, plane)
        cells = cells.at_most(_MOST_CELLS)
        if given is None:  # whole cells, or those on the rim would look less used
            scene = replace(scene, area=shapely.box(*cells.bounds))
        wanted = np.ceil(max(cells.dx, cells.dy) / (mean_step / 4))
        factor = int(max(min(wanted, np.sqrt(_MOST_REFINED / cells.size)), 1))
        return cls(model, scene, kernel, cells, factor)

    @cached_property
    def grid(self) -> Grid:
        return self.cells.finer(self.factor)

    @property
    def split(self) -> int:
        """How many ways each side of a cell is split, to average a finer raster."""
        scene, grid = self.scene, self.grid
        source = scene.landscape.cell_size(scene.template(self.model.origin.tracked), grid.bounds)
        return int(np.clip(np.round(np.sqrt(grid.dx * grid.dy) / source), 1, 3))

    @cached_property
    def log_weights(self) -> Array:
        """Of the static terms, at most 0. Cells that merge a finer raster's take their mean."""
        model, grid, split = self.model, self.grid, self.split
        scene = self.scene.for_cells_of(grid.finer(split))
        blocks = [b for b in model.design.blocks if is_static(b, scene) and not is_movement(b)]
        others = [block for block in model.design.blocks if block not in blocks]

        def static(part: Grid) -> Array:
            columns = cell_columns(model.design, scene, part)
            # Terms that are weighed step by step still decide where there are values.
            known = columns["inside"] & ~np.isnan(log_habitat(model, columns, scene.held, others))
            return np.where(known, log_habitat(model, columns, scene.held, blocks), np.nan)[None]

        (logs,) = Surface("", "use", grid.finer(split), [""], static).array()
        if not np.isfinite(logs).any():
            raise no_cell(model.columns)
        with np.errstate(divide="ignore"):
            return np.log(merged_weights(logs - np.nanmax(logs), split))

    @cached_property
    def weights(self) -> Array:
        return np.nan_to_num(np.exp(self.log_weights))

    @cached_property
    def passage(self) -> Passage | None:
        """None if no wall or line lies between any two cells."""
        if not (self.scene.walls.lines or crossed_lines(self.model, self.scene)):
            return None
        lattice = Lattice.of(self.kernel, self.grid)
        passage = Passage(self.model, self.scene, lattice, self.weights > 0)
        return None if passage.is_free else passage

    def beside_lines(self) -> Array:
        """Use over what it would be without walls and lines, which put ground out of reach.

        It is exact when turns are uniform. A straighter walk is less ruled by what is in reach.
        """
        if (passage := self.passage) is None:
            return np.ones(self.weights.shape)
        lattice, weights = passage.lattice, self.weights
        odds = passage.odds(self.model.coefficients)
        walled, free = (
            lattice.within_reach(weights, links) + 1e-300 for links in (odds, passage.adjacent)
        )
        return (walled / free) ** max(lattice.sharpness - 1, 0)

    def walker(self, rng: np.random.Generator) -> Walker:
        scene = self.scene
        if not all(is_static(b, scene) or is_movement(b) for b in self.model.design.blocks):
            scene = replace(scene, landscape=scene.landscape.baked(self.grid, True))
        return Walker(
            self.model, scene, _CANDIDATES, rng, Raster.of("", self.grid, self.log_weights)
        )

    def cell_of(self, places: Array) -> Array:
        """Flat indices in `cells`; places outside count for the nearest cell."""
        row, column = self.cells.position(places.real, places.imag)
        row = np.clip(row, 0, self.cells.rows - 1).astype(np.intp)
        return row * self.cells.columns + np.clip(column, 0, self.cells.columns - 1).astype(np.intp)

    def tally(self, ends: Array, chances: Array) -> Array:
        """Every candidate counts by its chance, which is far less noisy than the choice alone."""
        shares = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
        return np.bincount(self.cell_of(ends).ravel(), shares.ravel(), self.cells.size)

    def masked(self, values: Array) -> Array:
        """A value for each of `cells`, as (rows, columns) with NaN where no animal can be."""
        known = block_sums(~np.isnan(self.log_weights) * 1, self.factor) > 0
        return np.where(known, values.reshape(known.shape), np.nan)

    @property
    def minutes(self) -> float:
        schedule = self.model.origin.schedule
        return schedule.interval if schedule else 60.0


def merged_weights(logs: Array, split: int) -> Array:
    """The mean weight in blocks of split by split cells; NaN where none has a value."""
    if split == 1:
        return np.exp(logs)
    weights = block_sums(np.nan_to_num(np.exp(logs)), split) / split**2
    return np.where(block_sums(np.isnan(logs) * 1, split) == split**2, np.nan, weights)


def scatter_places(grid: Grid, chances: Array, count: int, rng: np.random.Generator) -> Array:
    """Places (x + iy) drawn from the cells in proportion to `chances`."""
    running = np.nan_to_num(chances).cumsum()
    row, column = np.divmod(
        np.searchsorted(running, rng.random(count) * running[-1], "right"), grid.columns
    )
    x = grid.west + (column + rng.random(count)) * grid.dx
    return x + 1j * (grid.north - (row + rng.random(count)) * grid.dy)
