"""Space use under a step-selection model: the ground, and its use in the long run."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import shapely
from scipy import ndimage

from ..landscape.grid import Grid
from ..landscape.rasters import Raster
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..selection.habitat import log_habitat
from ..selection.haunts import Haunts
from ..selection.model import SelectionModel, is_movement
from ..selection.movement import Movement
from ..settings import Mapping
from ..tracks.times import DAY
from .lattice import Lattice
from .passage import Passage, crossed_lines, is_crossing
from .ranges import range_use
from .senses import Senses
from .steady import block_sums, steady_state
from .surface import Scene, Surface
from .walker import Walker, choose, is_static, release_herd
from .weights import cell_columns, no_cell

_MOST_CELLS = 1_100_000
_MOST_REFINED = 200_000
_MOST_SOLVED_ISLANDS = 50
_LEAST_ISLAND = 0.005  # of the habitat weight; smaller ones are slivers between barriers
_SHORT_STEP = 0.2  # in cells; the solver would need more rounds than it has to cross the map
_CANDIDATES = 48
_CHAIN_WALKERS = 512
_LONGEST_CHAIN = 8192  # steps
_LONGEST_MEMORY = 1024  # walkers that keep to what they know gain little from more
_AGREEMENT = 0.05  # total variation between two chains


@dataclass(frozen=True)
class Terrain:
    """The ground on which animals walk. `cells` are the map's; `grid` splits each `factor` ways."""

    model: SelectionModel
    scene: Scene
    kernel: Movement
    cells: Grid
    factor: int

    @classmethod
    def of(cls, model: SelectionModel, scene: Scene) -> Terrain:
        kernel = Movement(model)
        mean_step = float(np.sum(kernel.chances() * kernel.lengths))
        given, scene = scene.area, scene.around(model.origin.tracked, 3 * mean_step)
        cells, plane = scene.template(model.origin.tracked), scene.landscape.frame.crs
        if cells.crs not in ("", plane) and scene.area is not None:  # a bare array is in the plane
            size = scene.landscape.cell_size(cells, scene.area.bounds)
            cells = Grid.over(scene.area.bounds, size, plane)
        cells = cells.at_most(_MOST_CELLS)
        if given is None:  # whole cells, or those on the rim would look less used
            scene = replace(scene, area=shapely.box(*cells.bounds))
        wanted = np.ceil(max(cells.dx, cells.dy) / (mean_step / 4))
        factor = int(max(min(wanted, np.sqrt(_MOST_REFINED / cells.size)), 1))
        return cls(model, scene, kernel, cells, factor)

    @cached_property
    def grid(self) -> Grid:
        return self.cells.finer(self.factor)

    @property
    def split(self) -> int:
        """How many ways each side of a cell is split, to average a finer raster."""
        scene, grid = self.scene, self.grid
        source = scene.landscape.cell_size(scene.template(self.model.origin.tracked), grid.bounds)
        return int(np.clip(np.round(np.sqrt(grid.dx * grid.dy) / source), 1, 3))

    @cached_property
    def log_weights(self) -> Array:
        """Of the static terms, at most 0. Cells that merge a finer raster's take their mean."""
        model, grid, split = self.model, self.grid, self.split
        scene = self.scene.for_cells_of(grid.finer(split))
        blocks = [b for b in model.design.blocks if is_static(b, scene) and not is_movement(b)]

        def static(part: Grid) -> Array:
            columns = cell_columns(model.design, scene, part)
            # Terms that are weighed step by step still decide where there are values.
            known = columns["inside"] & ~np.isnan(log_habitat(model, columns, scene.held))
            return np.where(known, log_habitat(model, columns, scene.held, blocks), np.nan)[None]

        (logs,) = Surface("", "use", grid.finer(split), [""], static).array()
        if not np.isfinite(logs).any():
            raise no_cell(model.columns)
        with np.errstate(divide="ignore"):
            return np.log(merged_weights(logs - np.nanmax(logs), split))

    @cached_property
    def weights(self) -> Array:
        return np.nan_to_num(np.exp(self.log_weights))

    @cached_property
    def passage(self) -> Passage | None:
        """None if no wall or line lies between any two cells."""
        if not (self.scene.walls.lines or crossed_lines(self.model, self.scene)):
            return None
        lattice = Lattice.of(self.kernel, self.grid)
        passage = Passage(self.model, self.scene, lattice, self.weights > 0)
        return None if passage.is_free else passage

    def walker(self, rng: np.random.Generator) -> Walker:
        scene = self.scene
        if not all(is_static(b, scene) or is_movement(b) for b in self.model.design.blocks):
            scene = replace(scene, landscape=scene.landscape.baked(self.grid, True))
        return Walker(
            self.model, scene, _CANDIDATES, rng, Raster.of("", self.grid, self.log_weights)
        )

    def cell_of(self, places: Array) -> Array:
        """Flat indices in `cells`; places outside count for the nearest cell."""
        row, column = self.cells.position(places.real, places.imag)
        row = np.clip(row, 0, self.cells.rows - 1).astype(np.intp)
        return row * self.cells.columns + np.clip(column, 0, self.cells.columns - 1).astype(np.intp)

    def tally(self, ends: Array, chances: Array) -> Array:
        """Every candidate counts by its chance, which is far less noisy than the choice alone."""
        shares = chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-300)
        return np.bincount(self.cell_of(ends).ravel(), shares.ravel(), self.cells.size)

    def masked(self, values: Array) -> Array:
        """A value for each of `cells`, as (rows, columns) with NaN where no animal can be."""
        known = block_sums(~np.isnan(self.log_weights) * 1, self.factor) > 0
        return np.where(known, values.reshape(known.shape), np.nan)

    @property
    def minutes(self) -> float:
        schedule = self.model.origin.schedule
        return schedule.interval if schedule else 60.0


def merged_weights(logs: Array, split: int) -> Array:
    """The mean weight in blocks of split by split cells; NaN where none has a value."""
    if split == 1:
        return np.exp(logs)
    weights = block_sums(np.nan_to_num(np.exp(logs)), split) / split**2
    return np.where(block_sums(np.isnan(logs) * 1, split) == split**2, np.nan, weights)


def scatter_places(grid: Grid, chances: Array, count: int, rng: np.random.Generator) -> Array:
    """Places (x + iy) drawn from the cells in proportion to `chances`."""
    running = np.nan_to_num(chances).cumsum()
    row, column = np.divmod(
        np.searchsorted(running, rng.random(count) * running[-1], "right"), grid.columns
    )
    x = grid.west + (column + rng.random(count)) * grid.dx
    return x + 1j * (grid.north - (row + rng.random(count)) * grid.dy)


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
        use = _simulated_use(terrain, shared_out, haunts, settings.seed, journal)
    else:
        use = shared_out(use if passage is None else use * _beside_lines(terrain, passage))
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


def _beside_lines(terrain: Terrain, passage: Passage) -> Array:
    """Use over what it would be without walls and lines, which put some ground out of reach.

    It is exact when turns are uniform. A straighter walk is less ruled by what is within reach.
    """
    lattice, weights = passage.lattice, terrain.weights
    odds = passage.odds(terrain.model.coefficients)
    walled, free = (
        lattice.within_reach(weights, links) + 1e-300 for links in (odds, passage.adjacent)
    )
    return (walled / free) ** max(lattice.sharpness - 1, 0)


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


def _simulated_use(
    terrain: Terrain,
    shared_out: Callable[[Array], Array],
    haunts: Haunts | None,
    seed: int,
    journal: Journal,
) -> Array:
    """Two chains from different starts, doubled in length until the maps that they give agree.

    Their second halves count. Within `haunts` they forget their starts sooner, and all but the
    first quarter does.
    """
    cells, weights = terrain.cells, terrain.weights
    rngs = [generator(seed, "chain", number) for number in range(2)]
    walker = terrain.walker(rngs[0])
    herds = [
        release_herd(scatter_places(terrain.grid, start, _CHAIN_WALKERS, rng), rng)
        for start, rng in zip((1.0 * (weights > 0), weights**2), rngs, strict=True)
    ]
    senses = [Senses(terrain.model, terrain.scene) for _ in herds]
    longest = _LONGEST_MEMORY if senses[0].remember else _LONGEST_CHAIN
    phases = np.linspace(0, DAY, _CHAIN_WALKERS, endpoint=False)

    def run(chain: int, first: int, last: int) -> Array:
        counts, pending = np.zeros(cells.size), []
        for number in range(first, last):
            journal.tick(np.sqrt(number / longest))
            # One day repeats, so that seasons and dated rasters stay at the map's time.
            time = terrain.scene.time + (phases + number * terrain.minutes * 60) % DAY - DAY / 2
            senses[chain].arrive(herds[chain].places, time)
            pending.append(walker.options(herds[chain], time, rngs[chain], sense=senses[chain].at))
            herds[chain] = choose(herds[chain], *pending[-1], rngs[chain])
            if len(pending) == 16:
                counts += terrain.tally(*map(np.concatenate, zip(*pending, strict=True)))
                pending = []
        return counts.reshape(cells.rows, cells.columns)

    def as_shown(use: Array) -> Array:
        if haunts is None:
            return use
        use = range_use(haunts, haunts.share, terrain.masked(use), cells)
        return use / max(use.sum(), 1e-300)

    first, last, rounds = 0, 128, deque[list[Array]](maxlen=1 if haunts is None else 2)
    block, within = max(1, round(np.sqrt(cells.size) / 48)), np.ones((terrain.factor,) * 2)
    while True:
        rounds.append(run_all(partial(run, first=first, last=last), range(2)))
        one, other = (shared_out(np.kron(counts, within)) for counts in np.sum(rounds, axis=0))
        apart = np.abs(block_sums(as_shown(one) - as_shown(other), block)).sum() / 2
        if (first and apart <= _AGREEMENT) or last >= longest:
            break
        if not first:
            rounds.clear()
        first, last = last, 2 * last
    wording = (
        "Long-run use was simulated: the maps of two independent chains of {chain_steps:,} steps "
        "differ by {chain_difference:.3f} in total variation."
    )
    chain_steps = _CHAIN_WALKERS * last
    if apart <= _AGREEMENT:
        journal.method(wording, chain_steps=chain_steps, chain_difference=apart)
    else:
        wording += " They do not yet agree on the broad pattern; map a smaller AREA."
        journal.warn(wording, chain_steps=chain_steps, chain_difference=apart)
    return (one + other) / 2
