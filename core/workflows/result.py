"""What every workflow returns."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..behaviour.model import Model
from ..io.rows import CrsText, Rows
from ..maps.surface import Surface
from ..report.page import Page
from ..runtime.types import Array
from ..tracks.ground import Frame
from ..tracks.steps import counts

MOST_CATEGORIES = 200
# The names of the outputs that the caller will use. A workflow may leave out costly others.
Wanted = Container[str]


@dataclass(frozen=True)
class Colouring:
    """Colour by a field: by its `categories` (value: label), or without any, from 0 to 1."""

    field: str
    categories: dict[object, str] | None = None

    @classmethod
    def by(cls, field: str, values: Iterable[object]) -> Colouring:
        shown = list(dict.fromkeys(values))[:MOST_CATEGORIES]
        return cls(field, {value: str(value) for value in shown})


@dataclass(frozen=True)
class VectorLayer:
    """A table on the map. Without `shapes`, its x and y are points, and its steps lines.

    `shapes` holds shapely geometries, or the coordinates of points (rows, 2) or steps (rows, 4).
    """

    table: pd.DataFrame
    crs: str
    colouring: Colouring | None = None
    shapes: Array | None = None

    @classmethod
    def by_animal(cls, table: pd.DataFrame, frame: Frame) -> VectorLayer:
        return cls(table, frame.crs, Colouring.by("animal", table.animal.unique()))

    @classmethod
    def of_shapes(cls, table: pd.DataFrame, frame: Frame, coloured_by: str) -> VectorLayer:
        """From a table with a column `geometry`."""
        colouring = Colouring.by(coloured_by, table[coloured_by].tolist())
        return cls(table.drop(columns="geometry"), frame.crs, colouring, table.geometry.to_numpy())

    def geometries(self) -> Array:
        """A shapely geometry for each row."""
        shapes = Rows.of(self.table, CrsText(), self.shapes).shapes
        if shapes is None or shapes.ndim == 1:
            return np.asarray(shapes)
        if shapes.shape[1] == 2:
            return shapely.points(shapes)
        return shapely.linestrings(shapes.reshape(-1, 2, 2))

    def to_geodataframe(self) -> Any:
        """It needs geopandas."""
        from geopandas import GeoDataFrame

        return GeoDataFrame(self.table, geometry=list(self.geometries()), crs=self.crs or None)


@dataclass(kw_only=True)
class Result:
    """The keys are the names of the tool's outputs, such as "MAP"."""

    model: Model | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    layers: dict[str, VectorLayer] = field(default_factory=dict)
    maps: dict[str, Surface] = field(default_factory=dict)
    page: Page | None = None
    numbers: dict[str, float] = field(default_factory=dict)


def track_numbers(
    fixes: pd.DataFrame, frame: Frame, in_bursts: pd.DataFrame | None = None
) -> dict[str, float]:
    """How many fixes and animals there are, and how many steps in `in_bursts`."""
    numbers: dict[str, float] = {"N_FIXES": len(fixes), "N_ANIMALS": int(fixes.animal.nunique())}
    return numbers if in_bursts is None else numbers | counts(in_bursts, frame)
