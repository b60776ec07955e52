"""What was available to the animals."""

from __future__ import annotations

from dataclasses import asdict

import pandas as pd
import shapely

from ..design.annotate import without_covariates
from ..ranges.polygons import home_ranges, percent_of
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..segments.choice import advise_periods
from ..selection.analysis import prepare_sampling, prepare_step_sampling
from ..selection.crossings import without_barred
from ..selection.sample import Sample
from ..selection.sampling import Sampling
from ..settings import ControlSteps, Outline, Points, Selection
from ..tracks.ground import Frame
from ..tracks.tables import Steps
from ..tracks.track import Track
from .places import AvailableArea
from .result import Colouring, Result, VectorLayer, area_measures, track_numbers


def home_range(
    track: Track, journal: Journal, *, settings: Outline, clip: shapely.Geometry | None = None
) -> Result:
    ranges = home_ranges(track.fixes, settings, journal, clip)
    advise_periods(track.fixes, journal.part(0, 0))
    shapes = [shapely.MultiPolygon(list(shapely.get_parts(shape))) for shape in ranges.values()]
    table = pd.DataFrame(
        {
            "animal": list(ranges),
            "percent": percent_of(settings),
            "area_m2": [shape.area for shape in shapes],
            "geometry": shapes,
        }
    )
    return Result(
        layers={"OUTPUT": VectorLayer.of_shapes(table, track.frame, "animal")},
        numbers=track_numbers(track.fixes, track.frame),
        measures=area_measures(table.assign(area_km2=table.area_m2 / 1e6)),
    )


def available_points(
    track: Track, journal: Journal, *, settings: Points, available: AvailableArea
) -> Result:
    fixes = without_covariates(track.fixes, journal)
    fixes = fixes.drop(columns=["step_length", "turn_angle"], errors="ignore")  # points have none
    ranges = available.ranges(fixes, settings, journal)
    method = Selection("rsf", **asdict(settings))
    used, draw = prepare_sampling(fixes, track.frame, method, journal, ranges)
    sample = draw(used, settings.seed, 1, journal)
    return _sample_result(Sampling.under(method, available.kind).onto(sample), track.frame)


def available_steps(
    data: Track | Steps, journal: Journal, *, settings: ControlSteps, barriers: Array
) -> Result:
    controls = asdict(settings)
    method = Selection("point_process_grid" if controls.pop("grid") else "issf", **controls)
    if isinstance(data, Steps):
        steps = without_covariates(data.table, journal)
        used, draw = prepare_step_sampling(steps, data.frame, method, journal)
    else:
        used, draw = prepare_sampling(
            without_covariates(data.fixes, journal), data.frame, method, journal
        )
    sample = Sampling.under(method).onto(draw(used, settings.seed, 1, journal.part(0.1, 0.5)))
    return _sample_result(without_barred(sample, barriers, journal), data.frame)


def _sample_result(sample: Sample, frame: Frame) -> Result:
    colouring = Colouring("case", {0: "available", 1: "used"})
    return Result(
        layers={"OUTPUT": VectorLayer(sample.as_table(), frame.crs, colouring)},
        numbers={
            "N_ANIMALS": int(sample.owners.animal.nunique()),
            "N_STEPS" if sample.steps else "N_FIXES": len(sample.owners),
        },
    )
