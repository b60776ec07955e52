"""Home ranges with intervals."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from ...core.ranges.barriers import Barriers
from ...core.ranges.results import limit_table
from ...core.runtime.errors import MoveHabError
from ...core.settings.ranges import HomeRange
from ...core.tracks.ground import Frame
from ...core.workflows import home_range
from ..layers.inputs import Inputs
from ..layers.landscapes import read_shapes
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run
from . import shared


def _barriers(inputs: Inputs, frame: Frame) -> Barriers:
    shapes = [np.empty(0, object)]
    for source in inputs.run.vectors.get("BARRIERS", []):
        shapes.append(read_shapes(inputs.run, inputs.projections, source, frame)[0])
        if not (shapely.get_dimensions(shapes[-1]) > 0).any():
            raise MoveHabError(
                f"BARRIERS has '{source.name}', which holds no lines or polygons. Leave it out, "
                "or buffer its points."
            )
    return Barriers(np.concatenate(shapes), inputs.polygon("CLIP", frame))


def map_home_range(run: Run, out: Outputs) -> None:
    inputs, settings = Inputs(run), run.settings(HomeRange)
    settings.percents()  # refuses wrong levels before the fixes are read
    track = inputs.track()
    landscape, barriers = inputs.landscape(track.frame), _barriers(inputs, track.frame)
    journal, crs = run.journal.part(0.06, 0.8), inputs.projections.crs(track.frame.crs)
    result = run.wait(
        home_range.map_home_range, track.fixes, landscape, settings, journal, barriers
    )

    def write_polygons(name: str, table: pd.DataFrame) -> None:
        style = Vector.by("animal", table.animal.unique())
        out.layer(name, table.drop(columns="geometry"), crs, style, table.geometry.to_numpy())

    write_polygons("OUTPUT", result.polygons)
    if out.wants("LIMITS"):
        write_polygons("LIMITS", run.wait(limit_table, result.ranges, journal))
    out.raster("MAP", result.map, result.map.title, (0.8, 0.92))
    out.layer("OVERLAP", result.overlap)
    out.layer("PARAMETERS", result.parameters)
    out.layer("MEAN_AREA", result.mean_area)
    shared.count(run, out, track.fixes, track.frame)
    out.report(result.page)
