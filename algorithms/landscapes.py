"""From a run's rasters and vector layers to the core's landscape."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from ..core.errors import MoveHabError
from ..core.landscape.landscape import CENTRE_DISTANCE, Landscape
from ..core.landscape.rasters import Layer, Raster, as_series
from ..core.landscape.vectors import Distance, Zones
from ..core.table import values_of
from ..core.tracks import columns
from ..core.tracks.ground import Frame
from ..core.types import Array
from .features import read_layer
from .projections import Projections
from .rasters import open_rasters
from .run import Run
from .sources import VectorSource


def read_shapes(
    run: Run, projections: Projections, source: VectorSource, frame: Frame
) -> tuple[Array, pd.DataFrame]:
    if not source.spatial or not source.crs.isValid():
        raise MoveHabError(f"'{source.name}' has no geometries or no CRS. Give it both.")
    found = read_layer(run, source, keep_shapes=True)
    shapes = np.empty(0, object) if found.shapes is None else found.shapes
    real = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    key = projections.key(source.crs)
    return run.wait(projections.geometries, shapes[real], key, frame.crs), found.table[real]


def read_landscape(run: Run, projections: Projections, frame: Frame) -> Landscape:
    def opened(name: str) -> list[Raster]:
        sources = run.rasters.get(name, [])
        return [
            own
            for source in sources
            for own in open_rasters(source, projections.key(source.crs), name == "CATEGORICAL")
        ]

    classes = opened("CATEGORICAL")
    # A layer ticked in both lists is meant as classes.
    both = {own.uri for own in run.rasters.get("CATEGORICAL", [])}
    run.rasters["COVARIATES"] = [
        own for own in run.rasters.get("COVARIATES", []) if own.uri not in both
    ]
    layers: list[Layer] = [*opened("COVARIATES"), *classes, *as_series(opened("DATED"))]
    for source in run.vectors.get("DISTANCE_TO", []):
        layers.append(
            run.wait(
                Distance, f"dist_{source.name}", read_shapes(run, projections, source, frame)[0]
            )
        )
    if zones := run.vector("ZONES"):
        shapes, table = read_shapes(run, projections, zones, frame)
        field = columns.named(run.value("ZONE_FIELD") or "", table, "ZONE_FIELD")
        layers.append(Zones(field, shapes, values_of(table[field])))
    target = run.vector("CENTRE")
    centre = (
        Distance(CENTRE_DISTANCE, shapely.centroid(read_shapes(run, projections, target, frame)[0]))
        if target
        else None
    )
    return Landscape.of(layers, frame, projections.reproject, centre)
