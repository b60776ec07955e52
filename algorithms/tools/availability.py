"""What was available to the animals."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from ...core.design.annotate import without_covariates
from ...core.ranges.polygons import home_ranges, percent_of
from ...core.selection.analysis import drawer, step_drawer
from ...core.selection.sample import Sample
from ...core.settings import Selection
from ...core.tracks.ground import Frame
from ...core.tracks.steps import checked_steps
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run
from . import shared


def home_range(run: Run, out: Outputs) -> None:
    inputs, settings = Inputs(run), run.settings(Selection)
    track = inputs.track()
    ranges = inputs.ranges(track) or run.wait(home_ranges, track.fixes, settings, run.journal)
    shapes = np.array(
        [shapely.MultiPolygon(list(shapely.get_parts(own))) for own in ranges.values()], object
    )
    table = pd.DataFrame(
        {"animal": list(ranges), "percent": percent_of(settings), "area_m2": shapely.area(shapes)}
    )
    out.layer(
        "OUTPUT",
        table,
        inputs.projections.crs(track.frame.crs),
        Vector.by("animal", list(ranges)),
        shapes,
    )
    shared.count(run, out, track.fixes, track.frame)


def _write_sample(inputs: Inputs, out: Outputs, sample: Sample, frame: Frame) -> None:
    style = Vector("case", {0: "available", 1: "used"})
    out.layer("OUTPUT", inputs.run.wait(sample.as_table), inputs.projections.crs(frame.crs), style)
    out.results |= {"N_ANIMALS": int(sample.owners.animal.nunique())}
    out.results["N_STEPS" if sample.steps else "N_FIXES"] = len(sample.owners)


def available_points(run: Run, out: Outputs) -> None:
    inputs, settings = Inputs(run), run.settings(Selection)
    track = inputs.track()
    fixes = without_covariates(track.fixes, run.journal)
    used, draw = run.wait(drawer, fixes, track.frame, settings, run.journal, inputs.ranges(track))
    _write_sample(inputs, out, run.wait(draw, used, settings.seed, 1, run.journal), track.frame)


def available_steps(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    settings = run.settings(Selection, method="point_process_grid" if run.value("GRID") else "issf")
    if inputs.features().dimension == 1:
        steps, frame = inputs.table()
        steps = without_covariates(checked_steps(steps), run.journal)
        used, draw = run.wait(step_drawer, steps, frame, settings, run.journal)
    else:
        track = inputs.track()
        fixes, frame = without_covariates(track.fixes, run.journal), track.frame
        used, draw = run.wait(drawer, fixes, frame, settings, run.journal)
    _write_sample(
        inputs, out, run.wait(draw, used, settings.seed, 1, run.journal.part(0.1, 0.4)), frame
    )
