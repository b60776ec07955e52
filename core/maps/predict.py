"""The map that suits a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, count
from typing import TypeVar

import numpy as np
import pandas as pd

from ..behaviour.model import Model, has_states
from ..landscape.covariates import DAILY
from ..landscape.recipes import OF_MEMORY
from ..landscape.series import Series
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.haunts import Haunts
from ..selection.model import SelectionModel
from ..settings import Mapping, Reading
from ..tracks.times import read_times, stamps
from . import use, weights
from .conditions import Mix, mix_for
from .ranges import detour_weights, range_use
from .release import release
from .senses import held_in_words, sensing
from .steady import block_sums
from .surface import Scene, Surface, check_barriers
from .terrain import Terrain

_TITLES = {
    "use": "Use by these animals",
    "potential_use": "Potential long-run use",
    "simulated_use": "Potential long-run use",
    "transient": "Chance of being here after the last step",
    "corridor": "Share of paths that cross the cell",
}
_SIMULATED = ("simulated_use", "transient", "corridor")
_LEAST_MAPPED = 0.01  # of the animals' use; with less, the map lies elsewhere than their ranges
Fitted = TypeVar("Fitted", bound=Model)


def map_time(settings: Mapping, journal: Journal) -> float | None:
    if not settings.map_time.strip():
        return None
    written = pd.Series([settings.map_time], name="MAP_TIME")
    (time,) = read_times(written, np.zeros(1), "UTC", Reading().date_order, journal.aside())
    if np.isnan(time):
        raise MoveHabError(f"MAP_TIME is '{settings.map_time}'. Write it like 2023-10-24 06:00.")
    return float(time)


def as_supported(model: Fitted) -> Fitted:
    """With each effect shrunk as far as it is uncertain."""
    shrunk = model.support.coefficients
    return model if shrunk is None else replace(model, coefficients=shrunk)


def mix_of_map(model: Model, scene: Scene, settings: Mapping, walked: bool) -> Mix:
    """A walk lives through the whole day, and MAP_TIME settles the hour by itself."""
    timed, design = bool(settings.map_time.strip()), model.mapped_design
    apart = [name for name in model.origin.clock if timed or (walked and name in DAILY)]
    mix = mix_for(model, design, settings.map_at, apart)
    simulated = walked and settings.map_type in _SIMULATED
    mix = replace(mix, words=mix.words + held_in_words(model, simulated))
    dated = any(isinstance(layer, Series) for layer in scene.landscape.layers.values())
    if dated or (timed and set(design.columns) & set(model.origin.clock)):
        when = pd.Timestamp(stamps(np.array([scene.time]))[0])
        return replace(mix, words=f" on {when:%Y-%m-%d %H:%M} UTC{mix.words}")
    return mix


def predict(model: Model, scene: Scene, settings: Mapping, journal: Journal) -> Surface:
    """One band; or for a hidden-state model, one for each state."""
    design, scene = model.mapped_design, replace(scene, held=settings.map_effects == "supported")
    if scene.held and design.learned:
        journal.method("The map holds each covariate within its fitted range.")
    elif scene.held:
        model = as_supported(model)
        journal.method(
            "The map holds each covariate within its fitted range, and shrinks each effect as far "
            "as it is uncertain."
        )
    steppers = model.state_models()
    moves = bool(steppers) and steppers[0].moves
    if settings.map_type not in ("use", "potential_use", "habitat_weight") and not moves:
        raise MoveHabError(
            f"MAP_TYPE={settings.map_type} needs a step-selection model. Set it to use."
        )
    walked = moves and settings.map_type != "habitat_weight"
    mix = mix_of_map(model, scene, settings, walked)
    if walked:
        check_barriers(model, scene, journal)
    scene = scene if walked else _for_cells(model, scene, journal)
    if has_states(model) and not steppers:
        surface = weights.state_map(model, scene, mix)
        if np.isnan(surface.preview[1]).all():
            raise weights.no_cell(design.columns)
    else:
        if walked:  # all states and conditions share one area
            scene = Terrain.of(steppers[0], scene).scene
        maps = [
            _walk_map(stepper, scene, mix, settings, journal)
            if walked
            else weights.weight_map(stepper, scene, mix, journal)
            for stepper in steppers
        ]
        surface = _stack_states(maps, model.state_names)
    beyond = weights.outside_map(design, scene, surface.grid).preview[1]
    if share := float(np.nansum(beyond) / max(np.isfinite(beyond).sum(), 1)):
        how = "each keeps its value at that edge" if scene.held else "linear terms extrapolate"
        (journal.warn if share > 0.5 else journal.note)(
            f"In {100 * share:.2g} % of the map a covariate lies outside the range that the model "
            f"was fitted to. There {how}, and unknown classes are NoData; the OUTSIDE raster marks "
            "these cells."
        )
    return surface


def _for_cells(model: Model, scene: Scene, journal: Journal) -> Scene:
    """Of a sensible size."""
    scene = scene.cut_to_size(model.origin.tracked, journal)
    return scene.for_cells_of(scene.template(model.origin.tracked))


def _walk_map(
    model: SelectionModel, scene: Scene, mix: Mix, settings: Mapping, journal: Journal
) -> Surface:
    scene = sensing(scene, OF_MEMORY) if settings.map_type in _SIMULATED else scene
    terrains = [Terrain.of(model, condition) for condition in mix.scenes(scene)]

    def maps_by(method: Callable[[Terrain, Mapping, Journal], Array]) -> list[Array]:
        parts = (journal.part(k / len(terrains), (k + 1) / len(terrains)) for k in count())
        # Copies of all but the first, so that their cached grids are freed before the next.
        each = chain(terrains[:1], map(replace, terrains[1:]))
        return [method(one, settings, next(parts)) for one in each]

    kind, values, terrain = settings.map_type, None, terrains[0]
    if kind == "use" and model.haunts is not None:
        values = _within_ranges(model.haunts, maps_by(use.local_use), mix, terrain, journal)
    if values is None:
        kind = "potential_use" if kind == "use" else kind
        maps = maps_by(use.long_run_use if kind.endswith("use") else release)
        values = np.tensordot(mix.shares, maps, 1)
    title = _TITLES[kind] + mix.words
    return Surface.of(title, "use", terrain.cells, [title], values[None])


def _within_ranges(
    haunts: Haunts, potentials: list[Array], mix: Mix, terrain: Terrain, journal: Journal
) -> Array | None:
    """None if no range lies on this map."""
    shares = [haunts.share * np.isin(haunts.condition, members) for members in mix.members]
    if terrain.scene.walls.lines and terrain.passage is not None:
        reached = block_sums(detour_weights(haunts, terrain.passage), terrain.factor)
        potentials = [potential * reached for potential in potentials]
    values = np.sum(
        [range_use(haunts, *pair, terrain.cells) for pair in zip(shares, potentials, strict=True)],
        0,
    )
    if not values.sum() > _LEAST_MAPPED * np.sum(shares):
        journal.note("The animals' ranges lie outside this map, so it shows potential use.")
        return None
    journal.method(
        "Each animal's fixes were spread by kernels as wide as its other visits lie apart, and "
        "within each kernel by long-run use."
    )
    return np.where(np.isnan(potentials[0]), np.nan, values / values.sum())


def _stack_states(surfaces: list[Surface], names: list[str]) -> Surface:
    first = surfaces[0]
    if not names:
        return first
    return Surface(
        first.title,
        first.kind,
        first.grid,
        names,
        lambda part: np.concatenate([surface.evaluate(part) for surface in surfaces]),
    )


def standard_errors(model: Model, scene: Scene, settings: Mapping, journal: Journal) -> Surface:
    if model.mapped_design.learned:
        raise MoveHabError(
            "A model with LEARNER has no standard errors. Leave SE empty, or fit the linear model."
        )
    mix = mix_of_map(model, scene, settings, walked=False)
    scene = _for_cells(model, replace(scene, held=False), journal)
    state_models = model.state_models()
    if has_states(model) and not state_models:
        return weights.state_errors(model, scene, mix)
    errors = [weights.weight_errors(state_model, scene, mix) for state_model in state_models]
    return _stack_states(errors, model.state_names)
