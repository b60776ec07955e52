"""Each cell's distance to the nearest target, one tile at a time.

Near targets are found by a distance transform of the tile and a margin. For far ones a search is
made from a lattice of cells, and each cell takes the best of the four answers around it.
"""

from __future__ import annotations

from functools import cached_property, lru_cache, partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..runtime.types import Array
from .grid import TILE
from .plane import Ground, Window
from .segments import point_tree
from .tile_store import Compute, tiles_of, whole_window
from .tiles import interpolate

_MARGIN, _LATTICE_STEP = 64, 16  # cells
_MOST_SHEAR = 0.05  # cosine between a cell's sides; the transform takes them as square


class Marks(NamedTuple):
    """The targets in a window. Arrays are (rows, columns)."""

    cells: Array  # true where a cell holds a target
    known: Array | None = None  # false where a cell is to have no distance
    offsets: Array | None = None  # (2, rows, columns): rows and columns from the cell's centre


class Targets(Protocol):
    def marks(self, window: Window) -> Marks: ...

    def nearest(self, x: Array, y: Array) -> Array:
        """(2, points) in the plane, for finite points; NaN if there is no target."""


def distances(ground: Ground, targets: Targets, window: Window) -> Array:
    metres = np.full((window.rows, window.columns), np.nan, np.float32)
    for part, sides in ground.even_parts(window):
        around = part.widened(_MARGIN, _MARGIN)
        marks = targets.marks(around)
        lengths = np.linalg.norm(sides, axis=0)
        values = _near_distances(marks, part.within(around), sides)
        if abs(sides[:, 0] @ sides[:, 1]) > _MOST_SHEAR * lengths.prod():
            values = np.fmin(values, _far_distances(ground, targets, part, 1))
        elif (far := values > _MARGIN * lengths.min()).any():
            values = np.fmin(
                values, _far_distances(ground, targets, part, _LATTICE_STEP), where=far, out=values
            )
        known = np.isfinite(values)
        if marks.known is not None:
            known &= marks.known[part.within(around)]
        metres[part.within(window)] = np.where(known, values, np.nan)
    return metres


def _near_distances(marks: Marks, inner: tuple[slice, slice], sides: Array) -> Array:
    if not marks.cells.any():
        return np.full(marks.cells[inner].shape, np.inf, np.float32)
    row, column = (
        axis[inner]
        for axis in ndimage.distance_transform_edt(
            ~marks.cells, np.linalg.norm(sides, axis=0)[::-1], False, True
        )
    )
    rows, columns = (axis.astype(np.float32) for axis in np.ogrid[inner])
    down, across = row.astype(np.float32) - rows, column.astype(np.float32) - columns
    if marks.offsets is not None:
        offsets = marks.offsets.reshape(2, -1).take(row * marks.cells.shape[1] + column, axis=1)
        down, across = down + offsets[0], across + offsets[1]
    east, north = (per_column * across + per_row * down for per_column, per_row in sides.tolist())
    return np.sqrt(east * east + north * north)


def _far_distances(ground: Ground, targets: Targets, part: Window, step: int) -> Array:
    tall, wide = -(-part.rows // step), -(-part.columns // step)
    lattice = (
        part.row + step * np.arange(tall + 1)[:, None],
        part.column + step * np.arange(wide + 1),
    )
    places = np.array(ground.in_plane(*lattice))
    placed = np.isfinite(places).all(axis=0)
    nearest = np.full(places.shape, np.nan)
    nearest[:, placed] = targets.nearest(*places[:, placed])
    origin = places[:, tall // 2, wide // 2, None, None]  # single precision suffices around it
    places, nearest = ((points - origin).astype(np.float32) for points in (places, nearest))
    cells = interpolate(places, np.arange(tall * step) / step, np.arange(wide * step) / step)
    cells = cells.reshape(2, tall, step, -1)
    best = np.full((), np.nan, np.float32)
    for down, across in np.ndindex(2, 2):
        corner = nearest[:, down : down + tall, None, across : across + wide].repeat(step, axis=3)
        east, north = cells - corner
        best = np.fmin(best, east * east + north * north)
    return np.sqrt(best).reshape(tall * step, -1)[: part.rows, : part.columns]


class ClassTargets:
    """The centres of one class's cells. `read` gives 1 for those, else 0 or NaN."""

    def __init__(self, ground: Ground, read: Compute) -> None:
        self._ground, self._read = ground, read
        self._tree = lru_cache(64)(partial(_outline_tree, ground, read))
        self._boxes: dict[int, Array | None] = {}  # around each read tile's targets

    def marks(self, window: Window) -> Marks:
        values = self._read(window)
        return Marks(values == 1, ~np.isnan(values))

    @cached_property
    def _tiles(self) -> tuple[list[Window], Array]:
        """Each tile, and a box around it in the plane: (tiles, low and high, x and y)."""
        tiles = list(tiles_of(whole_window(self._ground.grid)))
        row, column = np.array(tiles).T[:2, :, None]
        nodes = np.linspace(0, TILE, 3)
        down = np.repeat(nodes, 3)
        across = np.tile(nodes, 3)
        grid = self._ground.grid
        row, column = np.minimum(row + down, grid.rows), np.minimum(column + across, grid.columns)
        points = np.stack(self._ground.in_plane(row, column), axis=-1)
        points[~np.isfinite(points)] = np.nan
        low, high = np.fmin.reduce(points, axis=1), np.fmax.reduce(points, axis=1)
        return tiles, np.stack([low - (high - low) / 20, high + (high - low) / 20], axis=1)

    def nearest(self, x: Array, y: Array) -> Array:
        """Tiles are searched outwards, until none can hold anything nearer."""
        tiles, boxes = self._tiles
        points = np.column_stack([x, y])
        best = np.full(len(x), np.inf)
        nearest = np.full(points.shape, np.nan)
        if not len(x):
            return nearest.T
        gaps = _gaps(boxes[:, 0], boxes[:, 1], points.min(axis=0), points.max(axis=0))
        off_centre = np.linalg.norm(boxes.mean(axis=1) - points.mean(axis=0), axis=1)
        for number in np.lexsort((off_centre, gaps)):
            if not gaps[number] < best.max():
                break
            if number not in self._boxes:
                tree = self._tree(tiles[number])
                self._boxes[number] = None if tree is None else np.array([tree.mins, tree.maxes])
            if (box := self._boxes[number]) is None:
                continue
            asked = np.flatnonzero(_gaps(box[0], box[1], points, points) < best)
            if len(asked) and (tree := self._tree(tiles[number])) is not None:
                metres, target = tree.query(points[asked])
                nearer = metres < best[asked]
                best[asked[nearer]], nearest[asked[nearer]] = (
                    metres[nearer],
                    tree.data[target[nearer]],
                )
        return nearest.T


def _gaps(low: Array, high: Array, other_low: Array, other_high: Array) -> Array:
    """Between boxes."""
    return np.linalg.norm(np.maximum(np.maximum(low - other_high, other_low - high), 0), axis=-1)


def _outline_tree(ground: Ground, read: Compute, tile: Window) -> KDTree | None:
    """Only a cell on a patch's outline can be the nearest to a place outside it."""
    cells = np.pad(read(tile) == 1, 1)
    inner = cells[:-2, 1:-1] & cells[2:, 1:-1] & cells[1:-1, :-2] & cells[1:-1, 2:]
    row, column = np.nonzero(cells[1:-1, 1:-1] & ~inner)
    if not len(row):
        return None
    points = np.column_stack(ground.in_plane(tile.row + row, tile.column + column))
    points = points[np.isfinite(points).all(axis=1)]
    return point_tree(points) if len(points) else None
