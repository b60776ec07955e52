"""Which model walks, and on which cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from ..behaviour.curves import long_run
from ..behaviour.model import BehaviourModel, Model, has_states
from ..landscape.grid import Grid, bounds_of
from ..landscape.landscape import Landscape
from ..maps.conditions import Mix
from ..maps.predict import mix_of_map
from ..maps.surface import Scene, scene_for, with_margin
from ..maps.terrain import Terrain
from ..runtime import limits
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..selection.model import SelectionModel, is_movement
from ..selection.movement import Movement
from ..settings import Mapping
from .turns import pace_of_steps
from .walk import mapped_blocks, settled_scene, step_blocks

_MARGIN = 0.25  # of the longer side, so that the map's edge does not squeeze the routes
_CELLS_WITHOUT_RASTER = 400_000
_CELLS_WITH_STEP_TERMS = 100_000  # such terms are evaluated for every move from every cell


def _mean_step(model: SelectionModel) -> float:
    kernel = Movement(model)
    return float(np.sum(kernel.chances() * kernel.lengths))


def walking_model(model: Model, journal: Journal) -> SelectionModel:
    """The step model itself, or the fastest state of one that switches."""
    steppers = model.state_models()
    if not steppers or not steppers[0].moves:
        lacks = "movement" if steppers else "selection of where to step"
        raise MoveHabError(
            f"MODEL is a {model.name}, which knows no {lacks}, and so cannot say how animals get "
            "from place to place. Fit a step model, as 'Map space use (iSSF)' does."
        )
    if not steppers[0].kernels:
        raise MoveHabError(
            "MODEL knows no movement, because its controls did not come from 'Available steps'. "
            "Draw them there, or fit it with 'Map space use (iSSF)'."
        )
    walking = _in_fastest_state(model, journal) if has_states(model) else steppers[0]
    kept = mapped_blocks(walking)
    if pulls := [b for b in walking.design.blocks if not (is_movement(b) or b in kept)]:
        journal.method(
            "The terms {range_terms} tie animals to their range, and were left out.",
            range_terms=[block.term.text(quote=False) for block in pulls],
        )
    return walking


def _in_fastest_state(model: BehaviourModel, journal: Journal) -> SelectionModel:
    """With steps that last longer, so that the animals spread as fast as in all states together."""
    steppers, switching = model.state_models(), model.structure.transitions
    spreads = np.array([pace_of_steps(Movement(stepper))[0] for stepper in steppers])
    typical = switching.matrix(switching.design.typical(), 1)
    shares = long_run(model, typical, model.coefficients)[:, 0]
    fastest = int(spreads.argmax())
    slower = float(spreads[fastest] / (shares @ spreads))
    journal.method(
        "Animals chose their way as in their fastest state, '{walking_state}'. Times were made "
        "{slower:.3g} times as long, for the time that they spend in slower states.",
        walking_state=model.state_names[fastest],
        slower=slower,
    )
    origin = model.origin
    if schedule := origin.schedule:
        origin = replace(origin, schedule=replace(schedule, interval=slower * schedule.interval))
    return replace(steppers[fastest], origin=origin, radii=model.radii)


def area_around(model: SelectionModel, shapes: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """The tracks and these shapes, with a margin."""
    corners = np.reshape([model.origin.tracked, *shapely.bounds(shapes)], (-1, 2))
    return shapely.box(*with_margin(bounds_of(*corners.T), 3 * _mean_step(model), _MARGIN))


def terrain_of(
    model: SelectionModel,
    landscape: Landscape,
    time: float | None,
    area: shapely.Geometry,
    settings: Mapping,
) -> tuple[Terrain, Mix]:
    scene = scene_for(model, landscape, time, area)
    mix = mix_of_map(model, scene, settings, walked=False)
    scene = settled_scene(model, scene, mix, held=settings.map_effects == "supported")
    return Terrain.of(model, scene), mix


def _has_rasters(scene: Scene) -> bool:
    return any(layer.grids for layer in scene.landscape.layers.values())


def walking_grid(terrain: Terrain, cell_size: float | None, most: int) -> Grid:
    """Square cells: of the given size, or else the terrain's, up to about so many."""
    grid = terrain.grid
    if cell_size:
        grid = Grid.over(grid.bounds, cell_size, grid.crs)
        limits.NETWORK_CELLS.check(grid.size)
    else:
        if step_blocks(terrain.model, terrain.scene):
            most = min(most, _CELLS_WITH_STEP_TERMS)
        if not _has_rasters(terrain.scene):
            wanted = grid.size * grid.dx * grid.dy / (_mean_step(terrain.model) / 4) ** 2
            cells = int(min(max(wanted, 10_000), _CELLS_WITHOUT_RASTER, 0.99 * most))
            grid = Grid.of_size(grid.bounds, cells, grid.crs)
        elif abs(grid.dx / grid.dy - 1) > 0.01:
            grid = Grid.of_size(grid.bounds, grid.size, grid.crs)
        grid = grid.at_most(most)
    west, south, east, north = terrain.grid.bounds  # beyond which the rasters may end
    rows, columns = int((north - south) / grid.dy + 1e-6), int((east - west) / grid.dx + 1e-6)
    grid = grid.part(0, 0, min(rows, grid.rows), min(columns, grid.columns))
    if min(grid.rows, grid.columns) < 3:
        raise MoveHabError(
            f"The map would be only {grid.columns} by {grid.rows} cells. Set a smaller CELL_SIZE, "
            "or a wider AREA."
        )
    return grid
