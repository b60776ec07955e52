"""Animals released on the map: where they are after so many steps, and which cells they cross."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..landscape.rasters import Raster
from ..runtime import limits
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..settings import Mapping
from .senses import Senses
from .terrain import Terrain, scatter_places
from .walker import Herd, Walker, choose, release_herd

_FIRST_PATHS = 2000
_MOST_STEPS = 1_600_000  # in all paths, unless the user asks for more
_AGREEMENT = 0.97  # correlation of two halves, at which two seeds give 0.985
_WIDTHS = (0, 1, 2, 4, 8, 16, 32)  # SDs in cells, by which a noisy map may be smoothed


def release(terrain: Terrain, settings: Mapping, journal: Journal) -> Array:
    """Paths are added until two halves of them agree; if they do not, the map is smoothed."""
    paths, steps = settings.n_paths or _FIRST_PATHS, settings.path_steps
    limits.SIMULATED_FIXES.check(paths * steps)
    corridor = settings.map_type == "corridor"
    if terrain.scene.start is None and not corridor:
        raise MoveHabError("A transient map needs the place of release. Set START.")
    walker = terrain.walker(generator(settings.seed, "release"))
    done, halves = 0, np.zeros((2, terrain.cells.size))

    def half(number: int) -> Array:
        rng, count = generator(settings.seed, "release", done, number), (paths - done + number) // 2
        batches = np.diff([*range(0, count, _FIRST_PATHS), count])
        counts = (_walk(terrain, walker, size, steps, corridor, rng, journal) for size in batches)
        return sum(counts, np.zeros(terrain.cells.size))

    while True:
        halves += run_all(half, range(2))
        done, maps = paths, np.array([terrain.masked(counts) for counts in halves])
        if settings.n_paths or _agree(maps) or 2 * paths * steps > _MOST_STEPS:
            break
        paths *= 2
    for width in _WIDTHS if corridor else _WIDTHS[:1]:
        if _agree(smoothed := _blur(maps, width)):
            break
    if width:
        journal.method(
            "The map comes from {n_paths:,} simulated paths of {path_steps:,} steps, smoothed over "
            "{smoothing_m:,.0f} m to remove their noise.",
            n_paths=paths,
            path_steps=steps,
            smoothing_m=width * terrain.cells.dx,
        )
    else:
        journal.method(
            "The map comes from {n_paths:,} simulated paths of {path_steps:,} steps.",
            n_paths=paths,
            path_steps=steps,
        )
    values = smoothed.sum(axis=0)
    return values / (paths if corridor else np.nansum(values))


def _agree(halves: Array) -> bool:
    one, other = halves[:, np.isfinite(halves[0])]
    return bool(np.var(one - other) <= (1 - _AGREEMENT) * (np.var(one) + np.var(other)))


def _blur(maps: Array, width: int) -> Array:
    if not width:
        return maps
    known = np.isfinite(maps[0])
    sums = ndimage.gaussian_filter(np.nan_to_num(maps), (0, width, width))
    return sums / np.where(known, ndimage.gaussian_filter(known * 1.0, width), np.nan)


def _walk(
    terrain: Terrain,
    walker: Walker,
    paths: int,
    steps: int,
    corridor: bool,
    rng: np.random.Generator,
    journal: Journal,
) -> Array:
    """For each cell, the paths that cross it, or that end in it."""
    herd, crossed = release_herd(starting_places(terrain, paths, rng), rng), []
    senses = Senses(terrain.model, terrain.scene)
    for number in range(steps):
        journal.tick(number / steps)
        time = np.array(terrain.scene.time + number * terrain.minutes * 60)
        senses.arrive(herd.places, time)
        options = walker.options(herd, time, rng, sense=senses.at)
        before, herd = herd, choose(herd, *options, rng)
        if corridor:
            crossed.append(_crossings(terrain, before, herd))
            crossed = [_distinct(crossed)] if number % 128 == 127 else crossed
    if not corridor:
        return terrain.tally(*options)
    return np.bincount(_distinct(crossed) % terrain.cells.size, minlength=terrain.cells.size)


def _distinct(keys: list[Array]) -> Array:
    ordered = np.sort(np.concatenate(keys))
    return ordered[np.diff(ordered, prepend=-1) != 0]


def starting_places(terrain: Terrain, count: int, rng: np.random.Generator) -> Array:
    start = terrain.scene.start
    if start is None:
        return scatter_places(terrain.grid, terrain.weights, count, rng)
    ground = Raster.of("", terrain.grid, terrain.weights)
    if not ground.sample(np.array(start[0]), np.array(start[1]), np.zeros(())) > 0:
        raise MoveHabError(
            "START lies on NoData, in a class that is never used, or outside the map. Move it, or "
            "widen the map with AREA or EXTENT."
        )
    return np.full(count, complex(*start))


def _crossings(terrain: Terrain, before: Herd, after: Herd) -> Array:
    """path * cells + cell, for the cells under each step's straight line."""
    moves, cells = after.places - before.places, terrain.cells
    points = np.ceil(3 * np.abs(moves) / min(cells.dx, cells.dy)).astype(int) + 2
    path = np.repeat(np.arange(len(moves)), points)
    share = (np.arange(len(path)) - (points.cumsum() - points)[path]) / (points[path] - 1)
    keys = path * cells.size + terrain.cell_of(before.places[path] + share * moves[path])
    return keys[np.diff(keys, prepend=-1) != 0]
