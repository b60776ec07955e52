"""How much of a vector layer lies within a circle, per km²."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree

from ..runtime.errors import MoveHabError
from ..runtime.types import Array
from .circles import Circles
from .covariates import Layer
from .lines import segments_of
from .plane import Ground, Plane, Window
from .recipes import Recipe
from .tile_store import TileStore
from .tiles import computed_raster
from .vectors import Features, simple_parts

_DOTS_PER_RADIUS = 100
_MOST_DOTS = 5_000_000


class Density(Layer):
    """Kilometres of line, or the number of points or polygons. A polygon is at its centroid."""

    def __init__(self, features: Features, radius: float) -> None:
        self._parts, self._radius = simple_parts(features.name, features.geometries), radius
        lines = shapely.get_dimensions(self._parts) == 1
        self._of_lines = bool(shapely.length(self._parts[lines]).any())
        if lines.any() and not lines.all():
            raise MoveHabError(
                f"'{features.name}' mixes lines with points or polygons, so density() has no one "
                "unit. Filter the layer to one kind of geometry."
            )

    @cached_property
    def _dots(self) -> tuple[KDTree, float]:
        """Points to count, and what each stands for. Lines are cut into equal lengths."""
        if not self._of_lines:
            return KDTree(shapely.get_coordinates(shapely.centroid(self._parts))), 1.0
        starts, ends = segments_of(self._parts)
        lengths = np.abs(ends - starts)
        covered = np.cumsum(lengths)
        count = int(np.clip(covered[-1] / self._radius * _DOTS_PER_RADIUS, 1, _MOST_DOTS))
        along = (np.arange(count) + 0.5) * (covered[-1] / count)
        segment = np.searchsorted(covered, along)
        back = (covered[segment] - along) / lengths[segment]
        dots = ends[segment] + (starts - ends)[segment] * back
        dots = np.column_stack([dots.real, dots.imag])
        return KDTree(dots, 32, balanced_tree=False), covered[-1] / count / 1000

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        places, (dots, each) = np.stack(np.broadcast_arrays(x, y), axis=-1), self._dots
        known = np.isfinite(places).all(axis=-1)
        counts = np.full(known.shape, np.nan)
        counts[known] = dots.query_ball_point(places[known], self._radius, return_length=True)
        return counts * (each / (np.pi * (self._radius / 1000) ** 2))

    def on_cells(self, ground: Ground) -> Layer:
        def per_km2(window: Window) -> Array:
            values, (dots, each) = np.zeros((window.rows, window.columns)), self._dots
            if (bounds := ground.bounds(window)) is None:
                return values
            low, high = np.reshape(bounds, (2, 2))
            near = dots.query_ball_point((low + high) / 2, (high - low).max() / 2, p=np.inf)
            row, column = np.rint(ground.position(*dots.data[near].T))
            row, column = row - window.row, column - window.column
            inside = (row >= 0) & (row < window.rows) & (column >= 0) & (column < window.columns)
            cell = (row * window.columns + column)[inside].astype(np.intp)
            counts = np.bincount(cell, minlength=values.size).reshape(values.shape)
            for part, sides in ground.even_parts(window):
                km2 = abs(np.linalg.det(sides)) / 1e6
                values[part.within(window)] = counts[part.within(window)] * (each / km2)
            return values

        store = TileStore()
        return computed_raster(
            ground.grid, Circles(ground, per_km2, self._radius, store, True), store
        )


def density(recipe: Recipe, source: Features, plane: Plane) -> Layer:
    return Density(source, recipe.metres)
