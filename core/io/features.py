"""A vector layer or a text file in memory, whoever read it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import shapely

from ..runtime.types import Array


@dataclass(frozen=True)
class Features:
    """`ends` is (4, rows): x and y of each geometry's first and last vertex; NaN if it is empty."""

    table: pd.DataFrame
    ends: Array | None = None
    dimension: int = 0
    most_vertices: int = 1
    shapes: Array | None = None
    ids: Array = field(default_factory=lambda: np.empty(0, int))
    name: str = ""
    crs: str = ""  # of the geometries; or without any, that which a text layer gives its columns
    x_field: str = ""  # the columns that a text layer takes its points from
    y_field: str = ""


def ends_of(shapes: Array) -> Array:
    """(rows, 4): x and y of the first vertex and of the last."""
    vertices, counts = shapely.get_coordinates(shapes), shapely.get_num_coordinates(shapes)
    vertices, last = np.vstack([vertices, [np.nan, np.nan]]), counts.cumsum()
    return np.hstack([vertices[np.where(counts > 0, at, -1)] for at in (last - counts, last - 1)])
