"""Use of the ground in the long run, under a step-selection model."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.haunts import Haunts
from ..selection.model import SelectionModel, is_movement
from ..settings import Mapping
from .lattice import Lattice
from .passage import is_crossing
from .simulated import simulated_use
from .steady import block_sums, steady_state
from .surface import Scene
from .terrain import Terrain
from .walker import is_static

_MOST_SOLVED_ISLANDS = 50
_LEAST_ISLAND = 0.005  # of the habitat weight; smaller ones are slivers between barriers
_SHORT_STEP = 0.2  # in cells; the solver would need more rounds than it has to cross the map


def is_solvable(model: SelectionModel, scene: Scene) -> bool:
    return all(
        is_movement(block) or is_static(block, scene) or is_crossing(block, scene)
        for block in model.design.blocks
    )


def _islands(terrain: Terrain) -> tuple[Array, int]:
    """Patches of open ground further apart than all but one step in a thousand."""
    grid, kernel = terrain.grid, terrain.kernel
    reach = kernel.lengths[np.searchsorted(kernel.chances().sum(axis=1).cumsum(), 0.999), 0]
    open_ground = terrain.weights > 0
    size = [int(min(reach / side, 1e4)) + 1 for side in (grid.dy, grid.dx)]
    labels, count = ndimage.label(ndimage.maximum_filter(open_ground, size))
    return labels * open_ground, count


def long_run_use(
    terrain: Terrain, settings: Mapping, journal: Journal, haunts: Haunts | None = None
) -> Array:
    """If it only serves to fill in these `haunts`, a simulation need only settle within them."""
    patches, count = _islands(terrain)
    islands, passage, weights = patches, terrain.passage, terrain.weights
    if passage is not None:
        islands = passage.lattice.islands(passage.open, passage.cells)[0]
    shares = np.bincount(islands.ravel(), weights.ravel()) / weights.sum()
    if (large := np.count_nonzero(shares > _LEAST_ISLAND)) > 1:
        cause = "Barriers or NoData cut" if len(terrain.scene.landscape.barriers) else "NoData cuts"
        journal.warn(
            f"{cause} the landscape into {large} islands that no step can join, so long-run "
            "use depends on where an animal starts. Each island got a share by its habitat "
            "weight; compare cells only within an island, or map one with AREA."
        )

    def shared_out(use: Array) -> Array:
        totals = np.maximum(np.bincount(islands.ravel(), use.ravel()), 1e-300)
        return block_sums(use * (shares / totals)[islands], terrain.factor)

    use = None
    if is_solvable(terrain.model, terrain.scene) and settings.map_type != "simulated_use":
        use = _solved_use(
            terrain, patches if count <= _MOST_SOLVED_ISLANDS else patches > 0, journal
        )
    if use is None:
        use = simulated_use(terrain, shared_out, haunts, settings.seed, journal)
    else:
        use = shared_out(use * terrain.beside_lines())
    use = terrain.masked(use)
    return use / np.nansum(use)


def local_use(terrain: Terrain, settings: Mapping, journal: Journal) -> Array:
    """Long-run use up to a factor that may drift across the map, which ranges make up for.

    It needs no solver: a cell's weight times a power of the weight within a step of it.
    """
    if not is_solvable(terrain.model, terrain.scene):
        return long_run_use(terrain, settings, journal, terrain.model.haunts)
    lattice, weights = Lattice.of(terrain.kernel, terrain.grid), terrain.weights
    if terrain.passage is None:
        links = lattice.joining(weights > 0)
    else:
        links = terrain.passage.odds(terrain.model.coefficients)
    around = lattice.within_reach(weights, links) ** max(lattice.sharpness - 1, 0)
    use = terrain.masked(block_sums(weights ** min(lattice.sharpness, 1) * around, terrain.factor))
    return use / np.nansum(use)


def _solved_use(terrain: Terrain, islands: Array, journal: Journal) -> Array | None:
    """Each island by itself, since the solver may give all the use to one of several."""
    use = np.zeros(islands.shape)
    lattice = Lattice.of(terrain.kernel, terrain.grid)
    if lattice.mean_step < _SHORT_STEP * min(terrain.grid.dx, terrain.grid.dy):
        journal.method(
            "Steps are far shorter than the map's cells, so long-run use is a diffusion's."
        )
        return terrain.weights**lattice.sharpness
    for number, (rows, columns) in enumerate(ndimage.find_objects(islands.astype(int)), 1):
        weights = terrain.weights[rows, columns] * (islands[rows, columns] == number)
        grid = terrain.grid.part(rows.start, columns.start, *weights.shape)
        solved = (
            weights if weights.size == 1 else steady_state(weights, grid, terrain.kernel, journal)
        )
        if solved is None:
            return None
        use[rows, columns] += solved
    journal.method("Long-run use was solved for its steady state; it has no simulation noise.")
    return use
