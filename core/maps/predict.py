"""The map that suits a model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..behaviour.model import BehaviourModel, Model
from ..design.design import Design, level_name
from ..errors import MoveHabError
from ..journal import Journal
from ..selection.model import SelectionModel
from ..settings import Mapping, Reading
from ..tracks.times import read_times
from . import use, weights
from .surface import Scene, Surface

_TITLES = {
    "use": "Long-run use",
    "simulated_use": "Long-run use",
    "transient": "Chance of being here after the last step",
    "corridor": "Share of paths that cross the cell",
}


def map_time(settings: Mapping, journal: Journal) -> float | None:
    if not settings.map_time.strip():
        return None
    written = pd.Series([settings.map_time], name="MAP_TIME")
    (time,) = read_times(written, np.zeros(1), "UTC", Reading().date_order, journal.aside())
    if np.isnan(time):
        raise MoveHabError(f"MAP_TIME is '{settings.map_time}'. Write it like 2023-10-24 06:00.")
    return float(time)


def mapped_design(model: Model) -> Design:
    if isinstance(model, SelectionModel):
        return model.design
    return model.structure.selection or model.structure.transitions.design


def predict(model: Model, scene: Scene, settings: Mapping, journal: Journal) -> Surface:
    """One band; or for a hidden-state model, one for each state."""
    design = mapped_design(model)
    if scene.fields:
        held = ", ".join(f"{name} = {level_name(own.item())}" for name, own in scene.fields.items())
        journal.note(f"The map holds the covariates that have no layer at typical values: {held}.")
    steppers = [model] if isinstance(model, SelectionModel) else model.state_models()
    names = model.names if isinstance(model, BehaviourModel) else []
    if settings.map_type not in ("use", "habitat_weight") and not (steppers and steppers[0].moves):
        raise MoveHabError(
            f"MAP_TYPE={settings.map_type} needs a step-selection model. Set it to use."
        )
    if isinstance(model, BehaviourModel) and not steppers:
        surface = weights.state_map(model, scene)
        if np.isnan(surface.preview[1]).all():
            raise weights.no_cell(design.columns)
    elif not steppers[0].moves or settings.map_type == "habitat_weight":
        each = [weights.weight_map(own, scene, journal) for own in steppers]
        surface = _stacked(each, names)
    else:
        each = []
        for own in steppers:
            terrain = use.Terrain.of(own, scene)
            scene = terrain.scene  # so that all states share the first one's area
            find = use.long_run_use if settings.map_type.endswith("use") else use.release
            title = _TITLES[settings.map_type]
            values = find(terrain, settings, journal)[None]
            each.append(Surface.of(title, "use", terrain.cells, [title], values))
        surface = _stacked(each, names)
    beyond = weights.outside_map(design, scene, surface.grid).preview[1]
    if share := float(np.nansum(beyond) / max(np.isfinite(beyond).sum(), 1)):
        (journal.warn if share > 0.5 else journal.note)(
            f"In {100 * share:.2g} % of the map a covariate lies outside the range that the model "
            "was "
            "fitted to. There linear terms extrapolate, smooths keep their last value and "
            "unknown classes are NoData; the OUTSIDE raster marks these cells."
        )
    return surface


def _stacked(surfaces: list[Surface], names: list[str]) -> Surface:
    first = surfaces[0]
    if not names:
        return first
    return Surface(
        first.title,
        first.kind,
        first.grid,
        names,
        lambda part: np.concatenate([own.evaluate(part) for own in surfaces]),
    )


def standard_errors(model: Model, scene: Scene) -> Surface:
    if isinstance(model, SelectionModel):
        return weights.weight_errors(model, scene)
    if states := model.state_models():
        return _stacked([weights.weight_errors(own, scene) for own in states], model.names)
    return weights.state_map(model, scene, errors=True)
