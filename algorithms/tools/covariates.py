"""A landscape's values, added to fixes, steps or a sample."""

from __future__ import annotations

from ...core.design.annotate import annotated
from ...core.runtime.errors import MoveHabError
from ...core.tracks.prepared import restored
from ..layers.features import read_layer
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run


def add_covariates(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    features, source = inputs.features(), inputs.source("INPUT")
    ours = {"animal", "time"} <= set(features.table.columns)
    if features.ends is not None and (ours or not (run.value("SUN") or run.given("DATED"))):
        if features.dimension > 1:
            raise MoveHabError(f"'{source.name}' holds polygons. Give points or steps.")
        lines = features.dimension == 1
        table = run.wait(restored, features.table, run.journal, names_only=not ours)
        places, frame = inputs.placed(source, features.ends, lines)
        crs, shapes = source.crs, features.ends.T if lines else features.ends[:2].T
        if features.most_vertices > 1 + lines:
            shapes = read_layer(run, source, keep_shapes=True).shapes
    else:
        track = inputs.track()
        table, frame, places, shapes = track.fixes, track.frame, {}, None
        crs = inputs.projections.crs(frame.crs)
    landscape = inputs.landscape(frame)
    journal = run.journal.part(0.3, 0.7, "Sampling the covariates")
    table = run.wait(
        annotated, table, places, landscape, run.value("WHERE"), run.value("SUN"), journal
    )
    style = Vector.by("animal", table.animal.unique()) if "animal" in table else None
    out.layer("OUTPUT", table, crs, style, shapes)
