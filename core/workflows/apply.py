"""A fitted model, applied to rasters or to other animals."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from ..behaviour.decode import chain_for, decode
from ..behaviour.model import BehaviourModel, Model
from ..landscape.landscape import Landscape
from ..maps.paths import simulate_tracks
from ..maps.predict import mapped_design, predict, standard_errors
from ..maps.states import likeliest_state
from ..maps.surface import Contents, Scene, Surface
from ..maps.weights import class_map, outside_map
from ..report.checks import curves_page
from ..report.effects import curves_of
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..selection.sample import Sample
from ..settings import Curves, Mapping
from ..tracks.ground import Frame
from ..tracks.steps import step_lines
from ..tracks.track import Track
from .places import MapRequest
from .result import Colouring, Result, VectorLayer, Wanted


def predict_raster(
    model: Model, journal: Journal, *, landscape: Landscape, request: MapRequest, wanted: Wanted
) -> Result:
    scene = request.scene(model, landscape, journal, mapped_design(model).columns)
    scene = replace(scene, whole_rasters=True)
    maps = model_maps(model, scene, request.settings, wanted, journal)
    if "SE" in wanted:
        maps["SE"] = standard_errors(model, scene, request.settings, journal)
    if "CLASSES" in wanted:
        maps["CLASSES"] = class_map(maps["MAP"], request.settings.n_classes)
    return Result(maps=maps)


def model_maps(
    model: Model, scene: Scene, settings: Mapping, wanted: Wanted, journal: Journal
) -> dict[str, Surface]:
    surface = predict(model, scene, settings, journal.part(0, 1, "Making the map"))
    terms = ", ".join(term.text(quote=False) for term in mapped_design(model).terms)
    caption = f"Predicted by the {model.name}{f', from {terms}' if terms else ''}."
    maps = {"MAP": replace(surface, contents=Contents(caption=caption))}
    if isinstance(model, BehaviourModel) and not model.state_models():
        maps["STATE_MAP"] = likeliest_state(maps["MAP"])
    if "OUTSIDE" in wanted:
        maps["OUTSIDE"] = outside_map(mapped_design(model), scene, maps["MAP"].grid)
    return maps


def effect_curves(model: Model, journal: Journal, *, settings: Curves) -> Result:
    curves = curves_of(model, settings.references)
    if curves.empty:
        raise MoveHabError("The model has no covariates, and so no curves. Fit it with some.")
    return Result(tables={"OUTPUT": curves}, page=curves_page(model, curves))


def require_states(model: Model) -> BehaviourModel:
    if not isinstance(model, BehaviourModel):
        raise MoveHabError(
            f"MODEL is a {model.name}, which has no states. Choose an HMM's model file."
        )
    return model


def decode_states(
    data: Track | Sample,
    journal: Journal,
    *,
    model: BehaviourModel,
    landscape: Landscape,
    wanted: Wanted,
) -> Result:
    chain = chain_for(model, data.fixes if isinstance(data, Track) else data, landscape, journal)
    decoded = decode(model, chain, journal)
    return Result(layers=state_layers(model, decoded, landscape.frame, wanted))


def state_layers(
    model: BehaviourModel, decoded: pd.DataFrame, frame: Frame, wanted: Wanted
) -> dict[str, VectorLayer]:
    colouring = Colouring("state", dict(enumerate(model.names, 1)))
    points = decoded.drop(columns=["x_start", "y_start", "x_end", "y_end"], errors="ignore")
    layers = {"STATES": VectorLayer(points, frame.crs, colouring)}
    if "STEPS" in wanted:
        layers["STEPS"] = VectorLayer(step_lines(decoded), frame.crs, colouring)
    return layers


def simulate_paths(
    model: Model, journal: Journal, *, landscape: Landscape, request: MapRequest
) -> Result:
    scene = request.scene(model, landscape, journal)
    fixes = simulate_tracks(model, scene, request.settings, journal.part(0, 1, "Simulating paths"))
    return Result(layers={"OUTPUT": VectorLayer.by_animal(fixes, landscape.frame)})
