"""Trips, migrations and corridors."""

from __future__ import annotations

import numpy as np
import pandas as pd
from qgis.core import QgsCoordinateReferenceSystem

from ...core.runtime.errors import MoveHabError
from ...core.segments.animals import JOURNEYS, STAYS
from ...core.settings.segments import Bridging, SegmentChoice, Splitting
from ...core.tracks.ground import Frame
from ...core.workflows import corridors, splitting
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run
from . import shared


def _centre(inputs: Inputs, frame: Frame) -> tuple[float, float] | None:
    """A point that names no CRS is in that of the fixes, as the user knows them."""
    run = inputs.run
    if not run.given("CENTRE"):
        return None
    arguments = run.parameters, "CENTRE", run.context
    point = run.algorithm.parameterAsPoint(*arguments, QgsCoordinateReferenceSystem())
    crs = run.algorithm.parameterAsPointCrs(*arguments)
    value = run.parameters["CENTRE"]
    names_crs = "[" in value if isinstance(value, str) else hasattr(value, "crs")
    key = inputs.projections.key(crs if names_crs and crs.isValid() else inputs.source_crs)
    x, y = inputs.projections.reproject(
        key, frame.crs, np.array([point.x()]), np.array([point.y()])
    )
    if not np.isfinite(x + y).all():
        raise MoveHabError(
            f"CENTRE is {point.x():.10g}, {point.y():.10g}, which has no place on the map of the "
            "fixes. Pick it on the map, or write it like -5.73,-16.01 [EPSG:4326]."
        )
    return float(x[0]), float(y[0])


def _edited_segments(inputs: Inputs) -> pd.DataFrame | None:
    return inputs.features("EDITED_SEGMENTS").table if inputs.run.given("EDITED_SEGMENTS") else None


def _write_polygons(
    out: Outputs, name: str, table: pd.DataFrame, crs: QgsCoordinateReferenceSystem, field: str
) -> None:
    style = Vector.by(field, table[field].tolist())
    out.layer(name, table.drop(columns="geometry"), crs, style, table.geometry.to_numpy())


def split_track(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = inputs.track()
    centre, edited = _centre(inputs, track.frame), _edited_segments(inputs)
    settings, journal = run.settings(Splitting), run.journal.part(0.06, 0.6)
    split = run.wait(
        splitting.split_track, track.fixes, track.frame, settings, journal, centre, edited
    )
    crs = inputs.projections.crs(track.frame.crs)
    kinds = STAYS[split.into], JOURNEYS[split.into]
    style = Vector("segment_type", {kind: kind.replace("_", " ") for kind in kinds})
    out.layer("OUTPUT", split.fixes, crs, style)
    out.layer("SEGMENTS", split.segments, crs, style, split.lines)
    out.layer("SUMMARY", split.summary)
    _write_polygons(out, "PLACES", split.places, crs, "animal")
    shared.count(run, out, track.fixes, track.frame)
    out.report(split.page)


def map_corridors(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track, edited = inputs.track(), _edited_segments(inputs)
    settings = run.settings(Bridging), run.settings(SegmentChoice), run.journal.part(0.06, 0.8)
    result = run.wait(corridors.map_corridors, track.fixes, track.frame, *settings, edited)
    out.raster("MAP", result.surface, "Corridor map", (0.8, 0.88))
    crs = inputs.projections.crs(track.frame.crs)
    _write_polygons(out, "CORRIDORS", result.corridors, crs, "level")
    _write_polygons(out, "ROUTES", result.routes, crs, "animal")
    _write_polygons(out, "STOPOVERS", result.stopovers, crs, "animal")
    shared.count(run, out, track.fixes, track.frame)
    out.report(result.page)
