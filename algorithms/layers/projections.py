"""Coordinate systems. The core names them by WKT and gets its transforms from here."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import partial

import numpy as np
import shapely
from osgeo import osr
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
)

from ...core.landscape.grid import bounds_of
from ...core.runtime.errors import MoveHabError
from ...core.runtime.journal import Journal
from ...core.runtime.types import Array, Bounds
from ...core.tracks import ground
from ...core.tracks.ground import Frame
from ..run import Run

_BATCH = 100_000  # points: QGIS holds Python's lock while it transforms them


class Projections:
    """`crs` and `key` are for the algorithm's thread; the rest may be called from any."""

    def __init__(self, run: Run) -> None:
        self._context, self._at_home = run.context.transformContext(), run.at_home
        self._known: dict[str, QgsCoordinateReferenceSystem] = {}
        self.tracked: dict[str, Bounds] = {}  # where the points last placed in each plane lie

    def key(self, crs: QgsCoordinateReferenceSystem) -> str:
        """One text for one CRS, however its layers spell it."""
        same = [key for key, known in self._known.items() if _same(known, crs)]
        key = same[0] if same else crs.toWkt(Qgis.CrsWktVariant.Preferred)
        self._known.setdefault(key, crs)
        return key

    def crs(self, key: str) -> QgsCoordinateReferenceSystem:
        if key not in self._known:
            self._known[key] = QgsCoordinateReferenceSystem.fromWkt(key)
        return self._known[key]

    def reproject(self, source: str, target: str, x: Array, y: Array) -> tuple[Array, Array]:
        """NaN where a point has no place in the target."""
        if source == target or not (source and target):
            return x, y

        def moved(batch: Array) -> Array:
            transform = QgsCoordinateTransform(self.crs(source), self.crs(target), self._context)
            return _transformed(batch, transform)

        points = np.stack(np.broadcast_arrays(x, y), axis=-1).astype(float)
        known = np.isfinite(points).all(axis=-1)
        batches = np.array_split(points[known], 1 + known.sum() // _BATCH)
        points[known] = np.concatenate([self._at_home(partial(moved, own)) for own in batches])
        points[~np.isfinite(points).all(axis=-1)] = np.nan
        return points[..., 0], points[..., 1]

    def geometries(self, shapes: Iterable[shapely.Geometry], source: str, target: str) -> Array:
        """Long edges are first cut up, since straight in one CRS is curved in another."""
        shapes = np.array([own for own in shapes if own is not None and not own.is_empty], object)
        if source == target or len(shapes) == 0:
            return shapes
        west, south, east, north = shapely.bounds(shapes).T
        shapes = shapely.segmentize(
            shapes, np.maximum(np.hypot(east - west, north - south) / 50, 1e-9)
        )
        return self.vertices(shapes, source, target)

    def vertices(self, shapes: Array, source: str, target: str) -> Array:
        """The geometries with their vertices moved, and none added."""

        def moved(points: Array) -> Array:
            points = np.column_stack(self.reproject(source, target, *points.T))
            if np.isnan(points).any():
                raise MoveHabError(
                    "A vector layer reaches so far from the track that it cannot be projected. "
                    "Check its CRS, or clip it to the study area."
                )
            return points

        return shapely.transform(shapes, moved)

    def _degrees_of(self, key: str) -> str:
        """Longitude and latitude on the same datum, which need no shift; empty for a local grid.

        QGIS's own toGeographicCrs fails on some custom projections.
        """
        if not key:
            return ""
        with osr.ExceptionMgr(useExceptions=True):
            system = osr.SpatialReference(key)
            if system.IsProjected() or system.IsGeographic():
                wkt = system.CloneGeogCS().ExportToWkt(["FORMAT=WKT2"])
                return self.key(QgsCoordinateReferenceSystem.fromWkt(wkt))
            if system.GetLinearUnits() != 1:
                raise MoveHabError(
                    f"The CRS '{system.GetName()}' is a local grid that is not in metres. Scale "
                    "the layers to metres, or give them a projected CRS."
                )
        return ""

    def frame(self, key: str, x: Array, y: Array) -> Frame:
        """The plane of a CRS in metres, with its scale error near these points."""
        degrees = self._at_home(partial(self._degrees_of, key))
        if not degrees:
            return Frame(key)

        def to_lonlat(x: Array, y: Array) -> tuple[Array, Array]:
            return self.reproject(key, degrees, x, y)

        known = np.isfinite(x + y)
        if known.any():
            self.tracked[key] = bounds_of(x[known], y[known])
        error = ground.scale_error(x[known], y[known], to_lonlat) if known.any() else np.inf
        return Frame(key, to_lonlat, error)

    def into(self, frame: Frame, key: str, x: Array, y: Array) -> tuple[Frame, Array, Array]:
        x, y = self.reproject(key, frame.crs, x, y)
        return self.frame(frame.crs, x, y), x, y

    def place(self, journal: Journal, key: str, x: Array, y: Array) -> tuple[Frame, Array, Array]:
        """The points in ground metres: in their own CRS if it is true enough, else a local one."""
        return self._at_home(partial(self._place, journal, key, x, y))

    def _place(self, journal: Journal, key: str, x: Array, y: Array) -> tuple[Frame, Array, Array]:
        crs = self.crs(key)
        if (
            not crs.isGeographic()
            and (own := self.frame(key, x, y)).scale_error <= ground.MOST_SCALE_ERROR
        ):
            return own, x, y
        lon, lat = self.reproject(key, self.key(QgsCoordinateReferenceSystem("EPSG:4326")), x, y)
        if not (known := np.isfinite(lon)).any():
            raise MoveHabError(
                f"No fix has a place on Earth in {crs.userFriendlyIdentifier()}, such as "
                f"{x[0]:.10g}, {y[0]:.10g}. Set CRS to that of the coordinates."
            )
        east, north = ground.centre(lon[known], lat[known])
        options = [f"PROJ:+proj=laea +lat_0={north:.0f} +lon_0={east:.0f} +datum=WGS84 +units=m"]
        if abs(north) < 80:
            options.insert(
                0, f"EPSG:{(32601 if north >= 0 else 32701) + int((east + 180) // 6) % 60}"
            )
        for option in options:
            local = self.key(QgsCoordinateReferenceSystem(option))
            u, v = self.reproject(key, local, x, y)
            frame = self.frame(local, u, v)
            if frame.scale_error <= ground.MOST_SCALE_ERROR and np.isfinite(u[known]).all():
                break
        journal.note(f"Distances are measured in {option.removeprefix('PROJ:')}.", private=True)
        return frame, u, v


def _same(one: QgsCoordinateReferenceSystem, other: QgsCoordinateReferenceSystem) -> bool:
    """QGIS tells custom systems apart by their names. A PROJ string may have lost its datum."""
    first, second = (crs.toProj().removesuffix(" +type=crs") for crs in (one, other))
    return bool(one == other or ("+datum=" in first and first == second))


def _transformed(points: Array, transform: QgsCoordinateTransform) -> Array:
    """Through the bytes of a line, since one call for all points is many times faster."""
    if len(points) == 0:
        return points
    line = QgsGeometry()
    # The first point twice: QGIS refuses a lone bad point, but marks one among others infinite.
    line.fromWkb(
        struct.pack("<BII", 1, 2, len(points) + 1)
        + np.vstack([points[:1], points]).astype("<f8").tobytes()
    )
    try:
        line.get().transform(transform)
    except QgsCsException:
        if len(points) == 1:
            return np.full((1, 2), np.nan)
        return np.vstack([_transformed(own, transform) for own in np.array_split(points, 2)])
    return np.frombuffer(bytes(line.asWkb()), "<f8", offset=9).reshape(-1, 2)[1:]
