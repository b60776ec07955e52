"""How near a place is to the features of a vector layer, or to a class of a raster."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..runtime.types import Array
from .class_cells import class_reader
from .covariates import Layer, Places
from .nearest import ClassTargets, distances
from .plane import Ground, Plane
from .rasters import Raster
from .recipes import Recipe
from .tile_store import Compute, TileStore
from .tiles import at_each_date
from .vectors import Features


class _OfDistance(Layer):
    """The distance itself, or with a radius, exp(-distance / radius)."""

    def __init__(self, metres: Layer, radius: float | None) -> None:
        self._metres, self._radius = metres, radius
        self.crs, self.grids = metres.crs, metres.grids

    def _of(self, metres: Array) -> Array:
        return metres if self._radius is None else np.exp(-metres / self._radius)

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        return self._of(self._metres.sample(x, y, time, mirror))

    def evaluate(self, here: Places) -> Array:
        return self._of(here.values_of(self._metres))

    def on_cells(self, ground: Ground) -> Layer:
        return _OfDistance(self._metres.on_cells(ground), self._radius)


def distance(recipe: Recipe, source: Features | Layer, plane: Plane) -> Layer:
    if isinstance(source, Features):
        return _OfDistance(source.distance, None)
    read = class_reader(recipe, source)

    def plan(raster: Raster, store: TileStore) -> Compute:
        ground = Ground(raster.grid, plane)
        return partial(distances, ground, ClassTargets(ground, partial(read, raster)))

    return at_each_date(source, plan)


def decay(recipe: Recipe, metres: Layer, plane: Plane) -> Layer:
    return _OfDistance(metres, recipe.metres)
