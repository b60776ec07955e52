"""Vector layers as covariates. Their geometries are in the plane of the track."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ..runtime.errors import MoveHabError
from ..runtime.types import Array, Bounds
from .covariates import Layer
from .grid import bounds_of, outline, widened

_LEAST_SIDE, _WIDEST_MARGIN, _FARTHEST = 10_000, 200_000, 4_000_000  # metres


def _simple_parts(name: str, geometries: Array) -> Array:
    parts = shapely.get_parts(shapely.get_parts(geometries))
    parts = parts[~shapely.is_empty(parts)]
    if len(parts) == 0:
        raise MoveHabError(f"The layer for '{name}' has no geometries. Check its filter.")
    return parts


class Distance(Layer):
    """Metres to the nearest point, line or polygon; 0 inside a polygon."""

    def __init__(self, name: str, geometries: Array) -> None:
        self.name = name
        parts = _simple_parts(name, geometries)
        size = shapely.get_dimensions(parts)
        self._points = KDTree(shapely.get_coordinates(parts)) if size.max() == 0 else None
        self._areas = shapely.STRtree(parts[size == 2])
        # One long river would be measured vertex by vertex; its segments can be indexed.
        lines = np.concatenate([parts[size == 1], shapely.get_rings(parts[size == 2])])
        vertices, line = shapely.get_coordinates(lines, return_index=True)
        pairs = np.stack([vertices[:-1], vertices[1:]], axis=1)[line[:-1] == line[1:]]
        self._pieces = shapely.STRtree(np.append(shapely.linestrings(pairs), parts[size == 0]))

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        places = np.stack(np.broadcast_arrays(x, y), axis=-1)
        known = np.isfinite(places).all(axis=-1)
        values = np.full(known.shape, np.nan)
        if self._points is not None:
            values[known] = self._points.query(places[known])[0]
            return values
        points = shapely.points(places[known])
        found = self._pieces.query_nearest(points, return_distance=True, all_matches=False)[1]
        found[_inside(self._areas, points)[0]] = 0
        values[known] = found
        return values

    def direction(self, x: Array, y: Array) -> Array:
        """Radians anticlockwise from east, towards the nearest point."""
        if self._points is None:
            raise MoveHabError("CENTRE must be a layer of points. Use their centroids.")
        nearest = self._points.data[self._points.query(np.stack([x, y], axis=-1))[1]]
        return np.arctan2(nearest[..., 1] - y, nearest[..., 0] - x)


class NearbyDistance(Layer):
    """The same distances to a wide layer, of which only what can be nearest is indexed.

    `within` gives at least the geometries within some bounds, and `whole` all of them.
    """

    def __init__(
        self, name: str, within: Callable[[Bounds], Array], whole: Callable[[], Array]
    ) -> None:
        self.name, self._within, self._whole = name, within, whole
        self._ready: tuple[Bounds, Distance] | None = None

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        x, y = np.broadcast_arrays(x, y)
        known = np.isfinite(x + y)
        if not known.any():
            return np.full(x.shape, np.nan)
        # Threads may each widen it at once. That repeats work, but every index is right.
        ready, asked = self._ready, bounds_of(x[known], y[known])
        if ready is not None:
            asked = bounds_of(*np.reshape([asked, ready[0]], (4, 2)).T)
        if ready is None or asked != ready[0]:
            ready = self._ready = self._indexed(asked)
        return ready[1].sample(x, y, time)

    def _indexed(self, asked: Bounds) -> tuple[Bounds, Distance]:
        """Bounds around those asked for, and an index that is exact throughout them."""
        side = max(asked[2] - asked[0], asked[3] - asked[1], _LEAST_SIDE)
        margin = min(side / 2, _WIDEST_MARGIN)
        bounds, reach = widened(asked, margin), margin
        while reach < _FARTHEST:
            geometries = self._within(widened(bounds, reach))
            if len(geometries) == 0:
                reach *= 4
                continue
            distance = Distance(self.name, geometries)
            # No place is farther from the layer than the nearest lattice point is, plus a mesh.
            needed = distance.sample(*outline(bounds, 21), np.zeros(())).max() + side / 10
            if needed <= reach:
                return bounds, distance
            reach = 1.01 * needed
        return (-np.inf, -np.inf, np.inf, np.inf), Distance(self.name, self._whole())


class Features:
    """A vector layer that formulas derive covariates from. It is no covariate by itself.

    `geometries` may be a function that reads them, and `distance` one that is already indexed.
    """

    def __init__(
        self,
        name: str,
        geometries: Array | Callable[[], Array],
        attributes: pd.DataFrame | None = None,
        distance: Layer | None = None,
    ) -> None:
        self.name, self._geometries, self._distance = name, geometries, distance
        self.attributes = pd.DataFrame() if attributes is None else attributes  # a row for each

    def __reduce__(self) -> tuple[type[Features], tuple[object, ...]]:
        return Features, (self.name, self.geometries, self.attributes)

    @cached_property
    def geometries(self) -> Array:
        return self._geometries() if callable(self._geometries) else np.asarray(self._geometries)

    @cached_property
    def distance(self) -> Layer:
        return self._distance or Distance(self.name, self.geometries)


class Zones(Layer):
    """An attribute of the polygon that holds a point: of the first, where polygons overlap."""

    def __init__(self, name: str, polygons: Array, values: Array) -> None:
        _simple_parts(name, polygons)
        self.name, self.categorical = name, values.dtype == object
        self._areas, self._values = shapely.STRtree(polygons), np.append(values, np.nan)

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        x, y = np.broadcast_arrays(x, y)
        point, polygon = _inside(self._areas, shapely.points(x.ravel(), y.ravel()))
        first = np.full(x.size, len(self._values) - 1)
        np.minimum.at(first, point, polygon)
        return self._values[first].reshape(x.shape)


def _inside(areas: shapely.STRtree, points: Array) -> Array:
    """Pairs of point and polygon. The polygons make the query, so that they are prepared."""
    if len(areas) == 0:
        return np.empty((2, 0), int)
    return shapely.STRtree(points).query(areas.geometries, predicate="intersects")[::-1]
