"""The outline of the high values of a raster."""

import contourpy
import numpy as np
import shapely

from ..runtime.types import Array
from .grid import Grid


def contour(grid: Grid, values: Array, level: float) -> shapely.MultiPolygon:
    """Where (rows, columns) values, interpolated between cell centres, exceed a level above 0."""
    x, y = grid.part(-1, -1, grid.rows + 2, grid.columns + 2).centres()
    generator = contourpy.contour_generator(
        x[0], y[:, 0], np.pad(values, 1), fill_type="OuterOffset"
    )
    shapes = []
    for points, offsets in zip(*generator.filled(level, np.inf), strict=True):
        shell, *holes = np.split(points, offsets[1:-1])
        shapes.append(shapely.Polygon(shell, holes))
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(shapely.MultiPolygon(shapes))))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))
