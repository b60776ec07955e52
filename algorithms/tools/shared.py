"""What the tools that fit a model do alike."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely

from ...core.behaviour.decode import decode
from ...core.behaviour.fit import BehaviourResult
from ...core.behaviour.model import BehaviourModel, Model
from ...core.fitting.estimates import as_table
from ...core.io.model_files import model_text
from ...core.landscape.landscape import Landscape
from ...core.maps import paths
from ...core.maps.predict import mapped_design, predict
from ...core.maps.surface import Scene, Surface
from ...core.maps.weights import outside_map
from ...core.report.behaviour import behaviour_page
from ...core.report.page import Page
from ...core.report.selection import selection_page
from ...core.selection.fit import SelectionResult
from ...core.settings import Mapping
from ...core.tracks import schedule as schedules
from ...core.tracks.ground import Frame
from ...core.tracks.steps import counts, step_lines
from ...core.tracks.track import Track
from ..layers.inputs import Inputs
from ..layers.outputs import Outputs
from ..layers.styles import Vector
from ..run import Run


def count(
    run: Run, out: Outputs, fixes: pd.DataFrame, frame: Frame, in_bursts: pd.DataFrame | None = None
) -> None:
    """The numeric outputs. Steps are counted in `in_bursts`."""
    out.results |= {"N_FIXES": len(fixes), "N_ANIMALS": int(fixes.animal.nunique())}
    if in_bursts is not None:
        out.results |= run.wait(counts, in_bursts, frame)


def count_resampled(run: Run, out: Outputs, track: Track) -> None:
    def resampled() -> pd.DataFrame:
        fixes, quiet = track.fixes, run.journal.aside()
        schedule = schedules.choose_schedule(
            fixes, run.value("INTERVAL"), run.value("TOLERANCE"), quiet
        )
        return schedules.resample(fixes[["animal", "time", "x", "y"]], schedule, quiet)

    count(run, out, track.fixes, track.frame, run.wait(resampled))


def write_track(inputs: Inputs, out: Outputs, name: str, fixes: pd.DataFrame, frame: Frame) -> None:
    out.layer(
        name, fixes, inputs.projections.crs(frame.crs), Vector.by("animal", fixes.animal.unique())
    )


def write_states(
    inputs: Inputs, out: Outputs, model: BehaviourModel, decoded: pd.DataFrame, frame: Frame
) -> None:
    crs, style = inputs.projections.crs(frame.crs), Vector("state", dict(enumerate(model.names, 1)))
    out.layer(
        "STATES",
        decoded.drop(columns=["x_start", "y_start", "x_end", "y_end"], errors="ignore"),
        crs,
        style,
    )
    if out.wants("STEPS"):
        out.layer("STEPS", step_lines(decoded), crs, style)


def write_map(inputs: Inputs, out: Outputs, model: Model, scene: Scene) -> Surface:
    run = inputs.run
    surface = run.wait(
        predict, model, scene, run.settings(Mapping), run.journal.part(0.7, 0.78, "Making the map")
    )
    out.raster("MAP", surface, surface.title, (0.78, 0.85))
    if out.wants("OUTSIDE"):
        out.raster("OUTSIDE", outside_map(mapped_design(model), scene, surface.grid))
    return surface


def write_paths(inputs: Inputs, out: Outputs, name: str, model: Model, scene: Scene) -> None:
    if out.wants(name):
        run = inputs.run
        settings, journal = run.settings(Mapping), run.journal.part(0.85, 0.9, "Simulating paths")
        fixes = run.wait(paths.simulate_tracks, model, scene, settings, journal)
        write_track(inputs, out, name, fixes, scene.landscape.frame)


def write_model(out: Outputs, model: Model) -> None:
    out.text("MODEL", model_text(model))
    out.results |= {"LOG_LIKELIHOOD": model.log_likelihood, "AIC": model.aic}


def publish(
    inputs: Inputs,
    out: Outputs,
    result: SelectionResult | BehaviourResult,
    landscape: Landscape,
    area: shapely.Geometry | None = None,
) -> Page:
    """Write all that the tool has outputs for, and return the report for it to finish."""
    run, model, surface, dots = inputs.run, result.model, None, None
    write_model(out, model)
    out.layer("COEFFICIENTS", as_table(model.estimates))
    mappable = landscape.layers or isinstance(result, SelectionResult)
    if out.wants("MAP") and mappable:
        columns = mapped_design(model).columns
        surface = write_map(inputs, out, model, inputs.scene(model, landscape, area, columns))
        if isinstance(result, SelectionResult):
            x, y = result.used["x"], result.used["y"]
        else:
            x, y = result.chain.fixes[["x", "y"]].to_numpy().T
        some = slice(None, None, 1 + len(x) // 5000)
        dots = np.array(
            landscape.reproject(landscape.frame.crs, surface.grid.crs, x[some], y[some])
        )
    if out.wants("PATHS"):
        write_paths(inputs, out, "PATHS", model, inputs.scene(model, landscape, area))
    if isinstance(result, SelectionResult):
        return run.wait(selection_page, result, surface, dots)
    decoded = run.wait(
        decode, result.model, result.chain, run.journal.part(0.85, 0.9, "Decoding the states")
    )
    write_states(inputs, out, result.model, decoded, landscape.frame)
    return run.wait(behaviour_page, result, decoded, surface, dots)
