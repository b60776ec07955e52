"""A vector layer or a text file in memory, whoever read it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..runtime import limits
from ..runtime.types import Array
from ..tracks.columns import roles_among
from ..tracks.text import below_header, header_row
from ..tracks.times import stamps
from .rows import LINE, POINT, Rows, cells, wkb_layout

_ROW_NUMBERS = ("fid", "ogc_fid")


@dataclass(frozen=True)
class Batch:
    """A column holds numbers, text or None, or for times (rows, 2): the milliseconds on the
    clock, and their offset from UTC or NaN. Geometries are WKB or None.
    """

    ids: Array
    columns: list[Array]
    geometries: Array

    def take(self, rows: Array | slice) -> Batch:
        columns = [values[rows] for values in self.columns]
        return Batch(self.ids[rows], columns, self.geometries[rows])


@dataclass(frozen=True)
class VectorData:
    """`ends` is (4, rows): x and y of each geometry's first and last vertex; NaN if it is empty."""

    table: pd.DataFrame
    ends: Array | None = None
    dimension: int = 0
    most_vertices: int = 1
    shapes: Array | None = None
    ids: Array = field(default_factory=lambda: np.empty(0, int))
    name: str = ""
    crs: str = ""  # of the geometries; or without any, that which a text layer gives its columns
    x_field: str = ""  # the columns that a text layer takes its points from
    y_field: str = ""

    @classmethod
    def of_shapes(cls, table: pd.DataFrame, shapes: Array, name: str, crs: str) -> VectorData:
        dimension = shapely.get_dimensions(shapes).max(initial=0)
        most_vertices = shapely.get_num_coordinates(shapes).max(initial=1)
        return cls(table, ends_of(shapes).T, dimension, most_vertices, shapes, name=name, crs=crs)

    @classmethod
    def of_rows(cls, rows: Rows) -> VectorData:
        """Plain rows, as they would come back from a GeoPackage."""
        shapes, count = np.asarray(rows.shapes), len(rows.table)
        columns = {name: _as_stored(column) for name, column in rows.table.items()}
        ends = shapes.T[[0, 1, -2, -1]]
        ends[:, ~np.isfinite(ends).all(axis=0)] = np.nan
        table, vertices = pd.DataFrame(columns, copy=False), shapes.shape[1] // 2
        return cls(table, ends, vertices - 1, vertices, ids=np.arange(1, count + 1))


def _as_stored(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return pd.Series(column.to_numpy("datetime64[ms]"), copy=False).dt.tz_localize("UTC")
    if column.dtype.kind in "iub" and column.hasnans:
        return _column(column.to_numpy(float, na_value=np.nan))
    return _column(cells(column))


def ends_of(shapes: Array) -> Array:
    """(rows, 4): x and y of the first vertex and of the last."""
    vertices = shapely.get_coordinates(shapes)
    counts = shapely.get_num_coordinates(shapes)
    vertices = np.vstack([vertices, [np.nan, np.nan]])
    last = counts.cumsum()
    return np.hstack([vertices[np.where(counts > 0, at, -1)] for at in (last - counts, last - 1)])


def gather(
    batches: Iterable[Batch],
    fields: list[str],
    expected: int,
    spatial: bool,
    keep_shapes: bool,
    valid: Callable[[Batch, Array], Array] | None = None,
) -> VectorData | None:
    """None if there is no row. `valid` marks which of a batch's shapes to keep."""
    limits.FIXES.check(expected)
    columns = {name: _Growing(expected) for name in fields}
    ids, ends, kept = (_Growing(expected) for _ in range(3))
    count, dimension, most_vertices = 0, 0, 1
    for batch in batches:
        if not keep_shapes and (simple := _simple_ends(batch.geometries)):
            ends.add(simple[0])
            dimension = max(dimension, simple[1])
            most_vertices = max(most_vertices, simple[1] + 1)
        elif spatial:
            shapes = shapely.from_wkb(batch.geometries.astype(object), on_invalid="ignore")
            if valid is not None:
                chosen = valid(batch, shapes)
                batch, shapes = batch.take(chosen), shapes[chosen]
            ends.add(ends_of(shapes))
            if keep_shapes:
                kept.add(shapes)
            dimension = shapely.get_dimensions(shapes).max(initial=dimension)
            most_vertices = shapely.get_num_coordinates(shapes).max(initial=most_vertices)
        limits.FIXES.check(count := count + len(batch.ids))
        ids.add(batch.ids)
        for column, values in zip(columns.values(), batch.columns, strict=False):
            column.add(values)
    if count == 0:
        return None
    if spatial and {"animal", "time"} <= set(columns):  # an earlier tool's file
        columns = {name: column for name, column in columns.items() if name not in _ROW_NUMBERS}
    table = pd.DataFrame(
        {name: _column(column.take()) for name, column in columns.items()},
        index=pd.RangeIndex(count),
        copy=False,
    )
    if not spatial:
        return VectorData(_with_real_header(table), ids=ids.take())
    return VectorData(table, ends.take().T, dimension, most_vertices, kept.take(), ids.take())


class _Growing:
    """An array filled batch by batch. Joining batches at the end would need twice the memory."""

    def __init__(self, expected: int) -> None:
        self._values = np.empty(0)
        self._expected = expected
        self._count = 0

    def add(self, values: Array) -> None:
        held, end = self._values, self._count + len(values)
        dtype = np.result_type(held, values) if self._count else values.dtype
        if end > len(held) or dtype != held.dtype:
            size = self._expected if end <= self._expected else 2 * end
            self._values = np.empty((size, *values.shape[1:]), dtype)
            if self._count:
                self._values[: self._count] = held[: self._count]
        self._values[self._count : end], self._count = values, end

    def take(self) -> Array:
        values, self._values = self._values[: self._count], np.empty(0)
        return values


def _column(values: Array) -> pd.Series:
    if values.ndim == 1:
        return pd.Series(values, dtype=values.dtype, copy=False)
    wall, offset = values.T
    local = np.isnan(offset)
    instants = wall - np.nan_to_num(offset)
    # Beyond the years 1700 to 2250, older versions of pandas hold no time.
    times: pd.Series[Any] = pd.Series(
        stamps(np.where(np.abs(instants) < 8.8e12, instants, np.nan) / 1000)
    )
    if not local.any():
        return times.dt.tz_localize("UTC")
    if (local | np.isnan(wall)).all():
        return times
    return times.dt.strftime("%Y-%m-%d %H:%M:%S.%f").astype(object) + np.where(local, "", "Z")


def _simple_ends(blobs: Array) -> tuple[Array, int] | None:
    """(rows, 4) and the dimension, straight from the bytes of points or of two-vertex lines."""
    for kind in (POINT, LINE):
        if blobs.dtype.kind == "V" and blobs.itemsize == wkb_layout(kind).itemsize:
            records = blobs.view(wkb_layout(kind))
            if (records["order"] == 1).all() and (records["kind"] == kind).all():
                return records["xy"][:, [0, 1, -2, -1]], kind - 1
    return None


def _with_real_header(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet with a title above its header arrives with made-up field names."""
    if len(roles_among(table.columns)) >= 2 or table.shape[1] == 0:
        return table
    rows = table.head(100).to_numpy(object).tolist()
    header = header_row(rows)
    return below_header(table, header) if len(roles_among(rows[header])) >= 2 else table
