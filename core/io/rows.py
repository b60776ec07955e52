"""A table and its geometries, ready for any destination."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from ..formats.schema import CRS_FIELD, ENDS, set_aside
from ..runtime.types import Array
from ..tracks.times import in_utc

POINT, LINE, POLYGONS, NO_GEOMETRY = 1, 2, 6, 100  # as WKB, GDAL and QGIS number them
_KEYS = ("fid", "ogc_fid", "geom", "geometry")  # GeoPackage's and SpatiaLite's own columns
_BATCH = 10_000
# The place of each digit of the clock in 2023-10-24T06:30:00.000Z, and its milliseconds.
_CLOCK_DIGITS = {11: 36_000_000, 12: 3_600_000, 14: 600_000, 15: 60_000, 17: 10_000, 18: 1000}
_CLOCK_DIGITS |= {20: 100, 21: 10, 22: 1}


def wkb_layout(kind: int) -> np.dtype:
    """Of a point, or of a line with two vertices."""
    place = [("xy", "<f8", 2)] if kind == POINT else [("count", "<u4"), ("xy", "<f8", 4)]
    return np.dtype([("order", "u1"), ("kind", "<u4"), *place])


class CrsText(NamedTuple):
    """A CRS as files hold it. Both are empty for none."""

    wkt: str = ""
    short: str = ""  # for a column, such as EPSG:32633


@dataclass(frozen=True)
class Rows:
    """`shapes` holds shapely geometries, or (rows, 2) points, or (rows, 4) steps."""

    table: pd.DataFrame
    crs: CrsText
    shapes: Array | None = None
    kind_if_empty: int = POINT

    @classmethod
    def of(cls, table: pd.DataFrame, crs: CrsText | None, shapes: Array | None) -> Rows:
        """With a `crs` and no `shapes`, x and y become points, and steps lines."""
        names = [name for name in table.columns if name != CRS_FIELD]
        if shapes is None and crs is not None:
            ends = ENDS if "time_end" in table and "x_start" in table else ENDS[2:]
            shapes = np.column_stack([table[name].to_numpy(float) for name in ends])
            names = [name for name in names if name not in ends]
        columns = dict(
            zip(
                set_aside(map(str, names), _KEYS),
                (in_utc(table[name]) for name in names),
                strict=True,
            )
        )
        return cls(
            pd.DataFrame(columns, table.index, copy=False),
            crs or CrsText(),
            shapes if shapes is None or shapes.ndim == 2 else _of_one_kind(shapes),
        )

    @property
    def kind(self) -> int:
        if self.shapes is None:
            return NO_GEOMETRY
        if self.shapes.ndim == 2:
            return POINT if self.shapes.shape[1] == 2 else LINE
        # Shapely numbers a ring among the types, and WKB does not.
        highest = int(shapely.get_type_id(self.shapes).max(initial=-1))
        return {-1: self.kind_if_empty, 0: POINT, 1: LINE}.get(highest, highest)

    @property
    def is_plain(self) -> bool:
        """Whether these are the points or steps of a track, as the next tool would take them."""
        simple = self.shapes is not None and self.shapes.ndim == 2
        return simple and {"animal", "time"} <= set(self.table.columns)

    def bounds(self) -> list[float | None]:
        corners = np.empty((0, 2))
        if self.shapes is not None:
            corners = self.shapes if self.shapes.ndim == 2 else shapely.bounds(self.shapes)
        x, y = corners.reshape(-1, 2).T
        return [
            float(pick.reduce(axis)) if len(axis) else None
            for pick in (np.fmin, np.fmax)
            for axis in (x, y)
        ]

    def batches(self) -> Iterator[slice]:
        return (slice(first, first + _BATCH) for first in range(0, len(self.table), _BATCH))

    def wkb(self, rows: slice, header: bytes = b"") -> Array:
        """For each row the header and its geometry as bytes, or None."""
        if self.shapes is None:
            return np.full(len(self.table.index[rows]), None)
        shapes = self.shapes[rows]
        if shapes.ndim == 1:
            blobs = shapely.to_wkb(shapes, output_dimension=2)
            blobs[shapely.is_empty(shapes)] = None
            return np.array([blob and header + blob for blob in blobs], object)
        fields = [("header", "u1", len(header)), ("wkb", wkb_layout(self.kind))]
        records = np.zeros(len(shapes), fields if header else fields[1:])
        records["wkb"]["order"], records["wkb"]["kind"], records["wkb"]["xy"] = 1, self.kind, shapes
        if self.kind == LINE:
            records["wkb"]["count"] = 2
        if header:
            records["header"] = list(header)
        blobs = records.view(f"V{records.itemsize}").astype(object)
        blobs[~np.isfinite(shapes).all(axis=1)] = None
        return blobs

    def without_geometry(self) -> Rows:
        """Points and steps keep their coordinates and their CRS, as columns."""
        if self.shapes is None or self.shapes.ndim == 1:
            return Rows(self.table, self.crs)
        places = dict(zip(ENDS[-self.shapes.shape[1] :], self.shapes.T, strict=True))
        table = self.table.set_axis(set_aside(self.table.columns, places), axis=1).assign(**places)
        if self.crs.wkt:
            table[CRS_FIELD] = self.crs.short
        return Rows(table, self.crs)


def _of_one_kind(shapes: Array) -> Array:
    """Single parts beside multiple ones become multiple too."""
    kinds = shapely.get_type_id(shapes)
    shapes = shapes.copy()
    collectors = {0: shapely.multipoints, 1: shapely.multilinestrings, 3: shapely.multipolygons}
    for kind, collect in collectors.items():
        if (kinds > 3).any() and (single := kinds == kind).any():
            shapes[single] = collect(shapes[single][:, None])
    return shapes


def iso_times(column: pd.Series) -> Array:
    """Numpy spells only the days; the clock's digits are quicker by arithmetic."""
    times = column.to_numpy("datetime64[ms]")
    places, distinct = pd.factorize(times.astype(np.int64))  # a step's controls share its times
    days, clock = np.divmod(distinct, 86_400_000)
    codes, days = pd.factorize(days)
    texts = np.datetime_as_string(days.astype("datetime64[D]"), "ms", "UTC").astype("U24")[codes]
    letters = texts.view(np.uint32).reshape(-1, 24)
    clock = clock.astype(np.uint32)
    for place, milliseconds in _CLOCK_DIGITS.items():
        letters[:, place] += clock // milliseconds
        clock %= milliseconds
    return np.where(np.isnat(times), np.array(None), texts.astype(object)[places])


def cells(column: pd.Series) -> Array:
    """Values that numpy turns into Python's own: missing text is None, and times are ISO text."""
    kind = column.dtype.kind
    if kind == "M":
        return iso_times(column)
    if kind == "f":
        return column.to_numpy(float, na_value=np.nan)
    if kind in "iub":
        whole = column.astype("Int64" if column.hasnans else "int64")
        return (
            np.where(column.isna(), np.array(None), whole.astype(object))
            if column.hasnans
            else whole.to_numpy()
        )
    texts = np.asarray(column, object)
    if pd.api.types.infer_dtype(texts, skipna=False) == "string":
        return texts
    codes, values = pd.factorize(column)
    return np.array([*map(str, values), None], object)[codes]
