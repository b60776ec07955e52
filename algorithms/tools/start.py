"""From fixes and rasters to a map, in one dialog."""

from __future__ import annotations

from qgis.core import QgsCoordinateReferenceSystem

from ...core import example
from ...core.behaviour.decode import decode
from ...core.behaviour.fit import BehaviourResult, fit_hmm
from ...core.checks import methods
from ...core.maps.surface import Surface
from ...core.report.checks import comparison_page
from ...core.segments.choice import choose_segments
from ...core.selection.analysis import analyse
from ...core.settings import Behaviour, Selection
from ...core.settings.segments import SegmentChoice
from ...core.tracks.track import Track
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run
from . import shared


def example_data(run: Run, out: Outputs) -> None:
    crs = QgsCoordinateReferenceSystem(f"EPSG:{example.EPSG}")
    wanted = run.value("SEED"), run.value("ANIMALS"), run.value("FIXES")
    made = run.wait(example.example, *wanted, Inputs(run).projections.key(crs))
    out.layer("TRACK", made.fixes, crs, Vector.by("animal", made.fixes.animal.unique()))
    for name, raster, kind in (
        ("COVARIATE", made.forage, "values"),
        ("LANDCOVER", made.landcover, "classes"),
    ):
        out.raster(
            name,
            Surface.of(raster.name, kind, raster.grid, [raster.name], raster.values[None]),
            raster.name,
        )
    out.layer("TRUTH", example.truth())
    for row in example.truth().itertuples():
        run.feedback.pushInfo(f"True {row.term} = {row.value:g} ({row.meaning})")
    out.results |= {"N_FIXES": len(made.fixes), "N_ANIMALS": wanted[1]}


def _chosen_track(inputs: Inputs) -> Track:
    run = inputs.run
    return run.wait(choose_segments, inputs.track(), run.settings(SegmentChoice), run.journal)


def _selection(run: Run, out: Outputs, settings: Selection) -> None:
    inputs = Inputs(run)
    track = _chosen_track(inputs)
    landscape, area, ranges = (
        inputs.landscape(track.frame),
        inputs.area(track.frame),
        inputs.ranges(track),
    )
    result = run.wait(
        analyse, track.fixes, landscape, settings, run.journal.part(0.06, 0.7), ranges
    )
    shared.count_resampled(run, out, track)
    out.report(shared.publish(inputs, out, result, landscape, area))


def map_selection(run: Run, out: Outputs) -> None:
    _selection(run, out, run.settings(Selection, method="rsf"))


def map_space_use(run: Run, out: Outputs) -> None:
    _selection(run, out, run.settings(Selection))


def map_behaviour(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = _chosen_track(inputs)
    landscape, area = inputs.landscape(track.frame), inputs.area(track.frame)
    result = run.wait(
        fit_hmm, track.fixes, landscape, run.settings(Behaviour), run.journal.part(0.06, 0.7)
    )
    shared.count_resampled(run, out, track)
    out.report(shared.publish(inputs, out, result, landscape, area))


def compare_methods(run: Run, out: Outputs) -> None:
    inputs = Inputs(run)
    track = _chosen_track(inputs)
    landscape, area, ranges = (
        inputs.landscape(track.frame),
        inputs.area(track.frame),
        inputs.ranges(track),
    )
    settings = run.settings(Selection), run.settings(Behaviour), run.journal.part(0.06, 0.85)
    found = run.wait(methods.compare_methods, track.fixes, landscape, *settings, ranges, area)
    for name, surface in found.maps.items():
        out.raster(f"{name.upper()}_MAP", surface, f"{surface.title} ({name})")
    if isinstance(hmm := found.results.get("HMM"), BehaviourResult):
        decoded = run.wait(decode, hmm.model, hmm.chain, run.journal.aside())
        shared.write_states(inputs, out, hmm.model, decoded, track.frame)
    out.layer("COEFFICIENTS", found.coefficients())
    shared.count_resampled(run, out, track)
    out.report(run.wait(comparison_page, found, landscape, track.fixes[["x", "y"]].to_numpy().T))
