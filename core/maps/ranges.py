"""Where these animals are: their ranges, filled in by what they select."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra
from scipy.special import ndtr

from ..landscape.grid import Grid
from ..landscape.rasters import Raster
from ..runtime.types import Array
from ..selection.haunts import Haunts
from .passage import Passage

_BATCH = 200  # kernels at once; those of one animal reach only a part of the map
_NARROWEST = 0.7  # SD in cells; a narrower kernel would show where within a cell a fix lay
_REACH = 7.1  # SDs, beyond which a kernel has less than 1e-12 of its mass
_CROOKED = 1.03  # a way by moves in 16 directions, over the straight one, at most


def range_use(haunts: Haunts, shares: Array, potential: Array, grid: Grid) -> Array:
    """Each kernel's share, spread over its cells in proportion to their potential use.

    So the fixes say how much use a neighbourhood gets, and selection says where within it. The sum
    is the part of the shares that falls on the map. NaN in `potential` is off the map.
    """
    known = np.isfinite(potential).astype(np.float32)
    habitat = np.nan_to_num(potential)
    habitat = (habitat / habitat.max() + 1e-12 * known).astype(np.float32)
    row, column = grid.position(haunts.x, haunts.y)
    on_map = Raster.of("", grid, potential).sample(haunts.x, haunts.y, np.zeros(())) >= 0
    use = np.zeros(potential.shape)
    wanted = np.flatnonzero(shares)
    for first in range(0, len(wanted), _BATCH):
        some = wanted[first : first + _BATCH]
        rows, down = _masses(row[some], haunts.sd[some] / grid.dy, grid.rows)
        columns, across = _masses(column[some], haunts.sd[some] / grid.dx, grid.columns)
        within_reach, mapped = (
            np.sum(down @ cells[rows, columns] * across, 1) for cells in (habitat, known)
        )
        # A fix on the map keeps all its share there, even beside a coast.
        kept = shares[some] * np.where(on_map[some], 1.0, mapped)
        scales = (kept / np.maximum(within_reach, 1e-30)).astype(np.float32)
        use[rows, columns] += (down.T * scales) @ across
    return use * habitat


def detour_weights(haunts: Haunts, passage: Passage) -> Array:
    """How much less of a kernel reaches each cell around the walls than over them: 0 to 1."""
    lattice, grid = passage.lattice, passage.lattice.grid
    row, column = (np.floor(axis).astype(int) for axis in grid.position(haunts.x, haunts.y))
    kept = (row >= 0) & (row < grid.rows) & (column >= 0) & (column < grid.columns)
    row = row[kept]
    column = column[kept]
    sds = np.zeros(lattice.shape)
    # A fix beside a fence may lie in a cell whose centre is beyond it.
    seen = passage.in_sight((haunts.x + 1j * haunts.y)[kept], lattice.centres[row, column])
    np.maximum.at(sds, (row[seen], column[seen]), haunts.sd[kept][seen])
    if not (sds := sds * passage.cells).any():
        return np.ones(lattice.shape)
    straight, nearest = ndimage.distance_transform_edt(sds == 0, (grid.dy, grid.dx), True, True)
    short = replace(lattice, moves=lattice.moves[:8])
    lengths = short.matrix(
        passage.open[:8] * np.abs(short.vectors).astype(np.float32)[:, None, None]
    )
    around = dijkstra(lengths, False, np.flatnonzero(sds), min_only=True).reshape(lattice.shape)
    extra = np.maximum((around / _CROOKED) ** 2 - straight**2, 0)
    return np.exp(-extra / (2 * np.maximum(sds[tuple(nearest)], _NARROWEST * grid.dx) ** 2))


def _masses(centres: Array, sds: Array, count: int) -> tuple[slice, Array]:
    """The cells along one axis that any kernel reaches, and (kernels, these). All is in cells."""
    sds = np.maximum(sds, _NARROWEST)
    ends = np.min(centres - _REACH * sds), np.max(centres + _REACH * sds) + 1
    first, stop = np.clip(ends, 0, count).astype(int)
    masses = np.diff(ndtr((np.arange(first, stop + 1) - centres[:, None]) / sds[:, None]), axis=1)
    masses[masses <= 1e-12] = 0  # tiny floats are slow
    return slice(first, stop), masses.astype(np.float32)
