"""A landscape's values, added to fixes, steps or a sample."""

from __future__ import annotations

from ...core.design.annotate import annotated
from ...core.errors import MoveHabError
from ...core.tracks.prepared import restored
from ..features import read_layer
from ..inputs import Inputs
from ..outputs import Outputs
from ..run import Run
from ..styles import Vector


def add_covariates(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    source, timed = inputs.source("INPUT"), run.value("SUN") or run.given("DATED")
    ours = {"animal", "time"} <= set(source.fields.names())
    if source.spatial and not source.text and (ours or not timed):
        found = read_layer(run, source, keep_shapes=True)
        if found.dimension > 1 or found.ends is None:
            raise MoveHabError(f"'{source.name}' holds polygons. Give points or steps.")
        table = run.wait(restored, found.table, run.journal) if ours else found.table
        (places, frame), crs, shapes = (
            inputs.placed(source, found.ends, found.dimension == 1),
            source.crs,
            found.shapes,
        )
    else:
        track = inputs.track()
        table, frame, places, shapes = track.fixes, track.frame, {}, None
        crs = inputs.projections.crs(frame.crs)
    landscape, journal = (
        inputs.landscape(frame),
        run.journal.part(0.3, 0.7, "Sampling the covariates"),
    )
    table = run.wait(
        annotated, table, places, landscape, run.value("WHERE"), run.value("SUN"), journal
    )
    style = Vector.by("animal", table.animal.unique()) if "animal" in table else None
    out.layer("OUTPUT", table, crs, style, shapes)
