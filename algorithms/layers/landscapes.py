"""From a run's rasters and vector layers to the core's landscape."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from ...core.design.table import values_of
from ...core.landscape.covariates import Layer
from ...core.landscape.dates import dates_in_names
from ...core.landscape.directions import with_directions
from ...core.landscape.grid import widened
from ...core.landscape.landscape import CENTRE_DISTANCE, Landscape, distance_name
from ...core.landscape.series import Series, as_series
from ...core.landscape.vectors import Distance, Features, NearbyDistance, Zones
from ...core.runtime.errors import MoveHabError
from ...core.runtime.journal import Journal
from ...core.runtime.types import Array, Bounds
from ...core.tracks import columns
from ...core.tracks.ground import Frame
from ..run import Run
from .features import read_layer
from .projections import Projections
from .rasters import Band, open_bands
from .sources import VectorSource
from .wide_layers import WideLayer

_REACH = 2_000_000  # metres around the track, within which a local plane serves
_MANY_VERTICES = 200_000


def _read_wide(
    run: Run, projections: Projections, source: VectorSource, frame: Frame
) -> tuple[WideLayer, pd.DataFrame]:
    if not source.spatial or not source.crs.isValid():
        raise MoveHabError(f"'{source.name}' has no geometries or no CRS. Give it both.")
    features = read_layer(run, source, keep_shapes=True)
    shapes = np.empty(0, object) if features.shapes is None else features.shapes
    real = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    layer = WideLayer(projections, shapes[real], projections.key(source.crs), frame.crs)
    return layer, features.table[real]


def _reach_if_exceeded(projections: Projections, layer: WideLayer, frame: Frame) -> Bounds | None:
    if frame.crs not in projections.tracked:
        return None
    reach = widened(projections.tracked[frame.crs], _REACH)
    return None if layer.fits_in(reach) else reach


def read_shapes(
    run: Run, projections: Projections, source: VectorSource, frame: Frame
) -> tuple[Array, pd.DataFrame]:
    """In the track's plane. Of a layer that reaches round the world, the part near the track."""
    layer, table = _read_wide(run, projections, source, frame)
    if reach := _reach_if_exceeded(projections, layer, frame):
        shapes, rows = run.wait(layer.within, reach)
        if len(shapes):
            run.journal.note(
                f"'{source.name}' was cut to about {_REACH // 1000:,} km around the track."
            )
            return shapes, table.iloc[rows]
    return run.wait(layer.whole), table


def _read_features(
    run: Run, projections: Projections, source: VectorSource, frame: Frame
) -> Features:
    name, (layer, table) = distance_name(source.name), _read_wide(run, projections, source, frame)
    if layer.vertices > _MANY_VERTICES or _reach_if_exceeded(projections, layer, frame):
        nearby = NearbyDistance(name, lambda bounds: layer.within(bounds)[0], layer.whole)
        return Features(source.name, layer.whole, table, nearby)
    shapes = run.wait(layer.whole)
    return Features(source.name, shapes, table, run.wait(Distance, name, shapes))


def read_rasters(run: Run, projections: Projections) -> list[Layer | Features]:
    """A file with a time axis is a dated series, and one of classes is classes, in any list."""
    # A layer ticked in two lists is meant as the more particular kind.
    classes, in_series = (
        {source.uri for source in run.rasters.get(name, [])} for name in ("CATEGORICAL", "DATED")
    )
    elsewhere = {"COVARIATES": classes | in_series, "CATEGORICAL": in_series, "DATED": set()}
    fixed: list[Band] = []
    dated: list[Band] = []
    for name, taken in elsewhere.items():
        for source in run.rasters.get(name, []):
            run.poll()
            if source.uri in taken:
                continue
            title = "the dated rasters" if name == "DATED" else ""
            bands = open_bands(source, projections.key, source.uri in classes, run.journal, title)
            if name == "DATED":
                dated += _named_by_date(source.name, bands)
            elif len({band.date for band in bands}) > 1:
                dated += bands
            else:
                fixed += bands
    return run.wait(_as_layers, fixed, dated, run.journal)


def _named_by_date(name: str, bands: list[Band]) -> list[Band]:
    """A year's twelve unnamed bands are its months, 365 its days; others are variables."""
    for band in bands:
        if band.number and band.date is None:
            kind = {12: "m", 365: "doy", 366: "doy"}.get(len(bands), "band")
            band.raster.name = f"{name}_{kind}{band.number}"
    return bands


def _as_layers(fixed: list[Band], dated: list[Band], journal: Journal) -> list[Layer | Features]:
    from_names = iter(dates_in_names([band.raster.name for band in dated if band.date is None]))
    series = as_series(
        [
            (*(next(from_names) if band.date is None else (band.variable, band.date)), band.raster)
            for band in dated
        ]
    )
    for one in series:
        journal.data(one.in_words())
    layers: list[Layer] = [*(band.raster for band in fixed), *series]
    bands = {id(band.raster): band for band in (*fixed, *dated)}
    for layer in layers:
        journal.tick()
        band = bands[id(layer.rasters[0] if isinstance(layer, Series) else layer)]
        if not layer.categorical and band.holds_classes():
            layer.categorical = True
            journal.note(
                f"'{layer.name}' has class names or a palette, so it was taken as classes."
            )
    return with_directions(layers, journal)


def read_landscape(run: Run, projections: Projections, frame: Frame) -> Landscape:
    layers = read_rasters(run, projections)
    for source in run.vectors.get("DISTANCE_TO", []):
        features = _read_features(run, projections, source, frame)
        layers += [features, features.distance]
    for source in run.vectors.get("LAYERS", []):
        if source.name not in [layer.name for layer in layers if isinstance(layer, Features)]:
            shapes, table = read_shapes(run, projections, source, frame)
            layers.append(Features(source.name, shapes, table))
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
