"""What no step crosses: the user's barriers, and NoData that is too wide to walk around."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from scipy import ndimage

from ..landscape.grid import Grid
from ..landscape.landscape import Landscape
from ..landscape.lines import NO_LINES, Lines
from ..landscape.rasters import Raster
from ..landscape.series import Series
from ..ranges.barriers import Barriers
from ..runtime.parallel import stream
from ..runtime.types import Array, Bounds
from .kernel import Kernel

_MOST_CELLS = 4_000_000


def median_step(kernels: Iterable[Kernel]) -> float:
    return float(np.median([kernel.length_quantile(np.array(0.5)) for kernel in kernels] or 0))


@dataclass(frozen=True)
class Walls:
    """NoData counts within `bounds`, where it lasts through all `times`, and where its patch is
    longer than a `step`. Polygons that hold most of the animals' `places` (x + iy) are enclosures.
    """

    landscape: Landscape = field(default_factory=Landscape)
    bounds: Bounds = (0, 0, 0, 0)
    times: Sequence[float] = (0.0,)
    step: float = 0.0
    places: Array = field(default_factory=lambda: np.zeros(1, complex))

    @cached_property
    def barriers(self) -> Lines:
        return Lines.of(self.landscape.barriers)

    @cached_property
    def nodata(self) -> Lines:
        def missing_in(layer: Raster | Series, grid: Grid) -> Array:
            times = self.times if isinstance(layer, Series) else self.times[:1]
            return np.all([np.isnan(layer.sample(*grid.centres(), np.array(t))) for t in times], 0)

        layers = [one for one in self.landscape.layers.values() if isinstance(one, Raster | Series)]
        pairs = [(one, grid) for one in layers if (grid := self._cells_of(one.grids[0])).size]
        gaps: dict[Grid, Array] = {}
        masks = stream(lambda pair: missing_in(*pair), pairs)
        for (_, grid), missing in zip(pairs, masks, strict=True):
            gaps[grid] = gaps.get(grid, False) | missing
        return sum((self._through(*pair) for pair in gaps.items() if pair[1].any()), NO_LINES)

    @cached_property
    def lines(self) -> Lines:
        return self.barriers + self.nodata

    @cached_property
    def closed(self) -> shapely.Geometry | None:
        """The ground inside barriers."""
        shapes = self.landscape.barriers
        if not len(areas := shapes[shapely.get_dimensions(shapes) == 2]):
            return None
        places = np.c_[self.places.real, self.places.imag]
        walls = Barriers(areas).near(tuple(shapely.total_bounds(areas)), places)
        if walls is None or walls.closed.is_empty:
            return None
        shapely.prepare(walls.closed)
        return walls.closed

    def _cells_of(self, grid: Grid) -> Grid:
        if grid.size > _MOST_CELLS:
            bounds = self.landscape.moved_bounds(self.bounds, self.landscape.frame.crs, grid)
            grid = grid.within(bounds) if bounds else grid.part(0, 0, 0, 0)
        return grid.at_most(_MOST_CELLS)

    def _through(self, grid: Grid, missing: Array) -> Lines:
        """Lines that join the centres of the NoData cells along each shore.

        They keep half a cell from all valid ground, so that a step may clip a corner of a cell.
        """
        around = np.ones((3, 3), bool)
        patches, _ = ndimage.label(missing, around)
        sides = [[s.stop - s.start for s in box] for box in ndimage.find_objects(patches)]
        wide = np.hypot(*np.transpose(sides)) * self.landscape.cell_size(grid, self.bounds)
        # One more cell all round, or steps would slip between a wall's end and the raster's edge.
        missing = np.pad(np.append(False, wide > self.step)[patches], 1, "edge")
        shore = np.pad(missing & ~ndimage.binary_erosion(missing, around, border_value=1), 1)
        row, column = np.nonzero(shore)
        pairs = []
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
            joined = shore[row + down, column + right]
            if down and right:  # a diagonal is needed only where no corner joins the two
                joined &= ~shore[row + down, column] & ~shore[row, column + right]
            first = (column + 1j * row)[joined]
            pairs.append([first, first + complex(right, down)])
        cells, plane = np.hstack(pairs) - (1.5 + 1.5j), self.landscape.frame.crs
        x, y = grid.west + cells.real * grid.dx, grid.north - cells.imag * grid.dy
        if grid.crs != plane and cells.size:
            x, y = self.landscape.reproject(grid.crs, plane, x, y)
        # A worldwide raster has cells that the plane cannot hold, or tears apart.
        ends = x + 1j * y
        lengths = np.abs(np.diff(np.nan_to_num(ends, posinf=0, neginf=0), axis=0))[0]
        short = lengths < 10 * self.landscape.cell_size(grid, self.bounds)
        return Lines(*ends[:, short & np.isfinite(ends).all(axis=0) & (lengths > 0)])
