"""What every workflow returns."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..behaviour.model import Model
from ..io.model_files import GroupModels
from ..io.rows import CrsText, Rows
from ..maps.legend import COLOURS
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
    """Colour by a field: by its `categories` (value: label), or without any, from 0 to 1.

    Each of `groups`, values of the field `group`, can be shown alone. An `outline` has no fill.
    """

    field: str
    categories: dict[object, str] | None = None
    colours: tuple[str, ...] = COLOURS
    groups: tuple[str, ...] = ()
    outline: bool = False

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
    def of_shapes(
        cls,
        table: pd.DataFrame,
        frame: Frame,
        coloured_by: str,
        colours: tuple[str, ...] = COLOURS,
        outline: bool = False,
    ) -> VectorLayer:
        """From a table with a column `geometry`."""
        colouring = Colouring.by(coloured_by, table[coloured_by].tolist())
        colouring = replace(colouring, colours=colours, outline=outline)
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


@dataclass(frozen=True)
class Measure:
    """A value for each animal, by which groups are compared. If `logged`, `term` starts "log "."""

    term: str
    by_animal: pd.Series
    logged: bool = False


@dataclass(kw_only=True)
class Result:
    """The keys are the names of the tool's outputs, such as "MAP".

    Groups are compared by their `measures`, and by the coefficients of their `compared` models.
    A run with BY has `models` in place of `model`, and each group's own result in `groups`.
    """

    model: Model | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    layers: dict[str, VectorLayer] = field(default_factory=dict)
    maps: dict[str, Surface] = field(default_factory=dict)
    page: Page | None = None
    numbers: dict[str, float] = field(default_factory=dict)
    measures: list[Measure] = field(default_factory=list)
    compared: dict[str, Model] = field(default_factory=dict)  # by a name, if there are several
    models: GroupModels | None = None
    groups: dict[str, Result] = field(default_factory=dict)


def track_numbers(
    fixes: pd.DataFrame, frame: Frame, in_bursts: pd.DataFrame | None = None
) -> dict[str, float]:
    """How many fixes and animals there are, and how many steps in `in_bursts`."""
    numbers: dict[str, float] = {"N_FIXES": len(fixes), "N_ANIMALS": int(fixes.animal.nunique())}
    return numbers if in_bursts is None else numbers | counts(in_bursts, frame)


def area_measures(ranges: pd.DataFrame) -> list[Measure]:
    """From `animal`, `percent` and `area_km2`. An animal's several ranges count as one mean."""
    logs = ranges.assign(log=np.log(ranges.area_km2.where(ranges.area_km2 > 0))).dropna(
        subset="log"
    )
    return [
        Measure(
            f"log area (km²) of the {percent:g} % range", rows.groupby("animal").log.mean(), True
        )
        for percent, rows in logs.groupby("percent")
    ]
