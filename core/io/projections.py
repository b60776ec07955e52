"""Coordinate systems, which the core names by their WKT, and the choice of a plane in metres."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import shapely

from ..landscape.grid import bounds_of
from ..runtime.cluster import Relay, StaysHome
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array, Bounds
from ..tracks import ground
from ..tracks.ground import Frame

WGS84 = "EPSG:4326"
_LAST_UTM_LATITUDE = 80


class Projections(StaysHome, ABC):
    """A key is the one text that stands for a CRS in a run. It is empty for bare metres.

    The toolbox asks QGIS, which knows the project's choice of datum shifts; the API asks pyproj.
    """

    def __init__(self) -> None:
        self.tracked: dict[str, Bounds] = {}  # where the points last placed in each plane lie

    @abstractmethod
    def named(self, text: str) -> str:
        """The key of an authority's code, a WKT or "PROJ:+proj=..."; empty if it is unknown."""

    @abstractmethod
    def title(self, key: str) -> str: ...

    @abstractmethod
    def is_geographic(self, key: str) -> bool: ...

    @abstractmethod
    def metres_per_unit(self, key: str) -> float: ...

    @abstractmethod
    def degrees_of(self, key: str) -> str:
        """Longitude and latitude on the same datum, which need no shift; empty for a local grid."""

    @abstractmethod
    def transform(self, source: str, target: str, points: Array) -> Array:
        """(points, 2), all finite, into the same shape."""

    def stand_in(self, relay: Relay) -> Callable[[], Projections]:
        return partial(_AskedFromAfar, relay(lambda name, *values: getattr(self, name)(*values)))

    def reproject(self, source: str, target: str, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN where a point has no place in the target."""
        if source == target or not (source and target):
            return x, y
        points = np.stack(np.broadcast_arrays(x, y), axis=-1).astype(float)
        if np.isfinite(points).all():  # as nearly always, and far quicker without the masks
            points = self.transform(source, target, points.reshape(-1, 2)).reshape(points.shape)
        else:
            known = np.isfinite(points).all(axis=-1)
            points[known] = self.transform(source, target, points[known])
        if not np.isfinite(points).all():
            points[~np.isfinite(points).all(axis=-1)] = np.nan
        return points[..., 0], points[..., 1]

    def geometries(self, shapes: Iterable[shapely.Geometry], source: str, target: str) -> Array:
        """Long edges are first cut up, since straight in one CRS is curved in another."""
        real = np.array([one for one in shapes if one is not None and not one.is_empty], object)
        if source == target or len(real) == 0:
            return real
        west, south, east, north = shapely.bounds(real).T
        longest = np.maximum(np.hypot(east - west, north - south) / 50, 1e-9)
        return self.vertices(shapely.segmentize(real, longest), source, target)

    def vertices(self, shapes: Array, source: str, target: str) -> Array:
        """The geometries with their vertices moved, and none added."""

        def move(points: Array) -> Array:
            points = np.column_stack(self.reproject(source, target, *points.T))
            if np.isnan(points).any():
                raise MoveHabError(
                    "A vector layer reaches so far from the track that it cannot be projected. "
                    "Check its CRS, or clip it to the study area."
                )
            return points

        return shapely.transform(shapes, move)

    def frame(self, key: str, x: Array, y: Array) -> Frame:
        """The plane of a CRS in metres, with its scale error near these points."""
        if not key:
            return Frame()
        degrees = self.degrees_of(key)
        if not degrees:
            if self.metres_per_unit(key) != 1:
                raise MoveHabError(
                    f"The CRS '{self.title(key)}' is a local grid that is not in metres. Scale "
                    "the layers to metres, or give them a projected CRS."
                )
            return Frame(key)
        to_lonlat = partial(self.reproject, key, degrees)
        known = np.isfinite(x + y)
        if not known.any():
            return Frame(key, to_lonlat, np.inf)
        self.tracked[key] = bounds_of(x[known], y[known])
        return Frame(key, to_lonlat, ground.scale_error(x[known], y[known], to_lonlat))

    def into(self, frame: Frame, key: str, x: Array, y: Array) -> tuple[Frame, Array, Array]:
        x, y = self.reproject(key, frame.crs, x, y)
        return self.frame(frame.crs, x, y), x, y

    def place(self, journal: Journal, key: str, x: Array, y: Array) -> tuple[Frame, Array, Array]:
        """The points in ground metres: in their own CRS if it is true enough, else a local one."""
        if not self.is_geographic(key):
            frame = self.frame(key, x, y)
            if frame.scale_error <= ground.MOST_SCALE_ERROR:
                return frame, x, y
        lon, lat = self.reproject(key, self.named(WGS84), x, y)
        if not (known := np.isfinite(lon)).any():
            raise MoveHabError(
                f"No fix has a place on Earth in {self.title(key)}, such as {x[0]:.10g}, "
                f"{y[0]:.10g}. Set CRS to that of the coordinates."
            )
        for option in _local_planes(*ground.centre(lon[known], lat[known])):
            local = self.named(option)
            east, north = self.reproject(key, local, x, y)
            frame = self.frame(local, east, north)
            if frame.scale_error <= ground.MOST_SCALE_ERROR and np.isfinite(east[known]).all():
                break
        journal.note(f"Distances are measured in {option.removeprefix('PROJ:')}.", private=True)
        return frame, east, north


class _AskedFromAfar(Projections):
    """On a cluster's worker, whose own PROJ might choose other datum shifts."""

    def __init__(self, ask: Callable[..., Any]) -> None:
        super().__init__()
        self._ask = ask

    def named(self, text: str) -> str:
        return self._ask("named", text)

    def title(self, key: str) -> str:
        return self._ask("title", key)

    def is_geographic(self, key: str) -> bool:
        return self._ask("is_geographic", key)

    def metres_per_unit(self, key: str) -> float:
        return self._ask("metres_per_unit", key)

    def degrees_of(self, key: str) -> str:
        return self._ask("degrees_of", key)

    def transform(self, source: str, target: str, points: Array) -> Array:
        return self._ask("transform", source, target, points)


def _local_planes(lon: float, lat: float) -> list[str]:
    """The UTM zone of a place if it has one, then an equal-area plane centred on it."""
    equal_area = f"PROJ:+proj=laea +lat_0={lat:.0f} +lon_0={lon:.0f} +datum=WGS84 +units=m"
    if abs(lat) >= _LAST_UTM_LATITUDE:
        return [equal_area]
    first_zone = 32601 if lat >= 0 else 32701
    return [f"EPSG:{first_zone + int((lon + 180) // 6) % 60}", equal_area]
