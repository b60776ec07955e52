"""Vector layers and text files as tables."""

from __future__ import annotations

import numpy as np
import pandas as pd
import shapely
from qgis.core import Qgis, QgsCoordinateReferenceSystem

from ...core.formats.spreadsheets import as_typed
from ...core.io.features import Features, ends_of
from ...core.runtime import limits
from ...core.runtime.errors import MoveHabError, listed
from ...core.runtime.types import Array
from ...core.tracks.columns import roles_among
from ...core.tracks.prepared import restored
from ...core.tracks.text import TextTable, below_header, header_row, stripped
from ...core.tracks.times import stamps
from ..run import Run
from .batches import Batch, batches
from .formats import CRS_FIELD
from .rows import ENDS, LINE, POINT, wkb_layout
from .sources import VectorSource

_ROW_NUMBERS = ("fid", "ogc_fid")


class _Growing:
    """An array filled batch by batch. Joining batches at the end would need twice the memory."""

    def __init__(self, expected: int) -> None:
        self._values, self._expected, self._count = np.empty(0), expected, 0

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
    local, instants = np.isnan(offset), wall - np.nan_to_num(offset)
    # Beyond the years 1700 to 2250, older versions of pandas hold no time.
    times = pd.Series(stamps(np.where(np.abs(instants) < 8.8e12, instants, np.nan) / 1000))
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


def _valid(run: Run, source: VectorSource, batch: Batch, shapes: Array) -> Array:
    """By Processing's setting. Only polygons count: a step of no length is no invalid line."""
    valid = np.ones(len(shapes), bool)
    if source.invalid != Qgis.InvalidGeometryCheck.NoCheck:
        areas = shapely.get_dimensions(shapes) == 2
        valid[areas] = shapely.is_valid(shapes[areas])
    if not valid.all() and source.invalid == Qgis.InvalidGeometryCheck.AbortOnInvalid:
        raise MoveHabError(
            f"Feature {batch.ids[~valid][0]} of '{source.name}' has an invalid geometry. Run 'Fix "
            "geometries' on the layer, or change 'Invalid features filtering' in its options."
        )
    return valid


def read_layer(run: Run, source: VectorSource, keep_shapes: bool = False) -> Features:
    expected = 0 if source.partial else source.count
    limits.FIXES.check(expected)
    columns = {name: _Growing(expected) for name in source.fields.names()}
    ids, ends, kept = (_Growing(expected) for _ in range(3))
    count = skipped = dimension = 0
    most_vertices = 1
    for batch in batches(source):
        run.poll()
        limits.FIXES.check(count := count + len(batch.ids))
        if not keep_shapes and (simple := _simple_ends(batch.geometries)):
            ends.add(simple[0])
            dimension, most_vertices = max(dimension, simple[1]), max(most_vertices, simple[1] + 1)
        elif source.spatial:
            shapes = shapely.from_wkb(batch.geometries.astype(object), on_invalid="ignore")
            valid = _valid(run, source, batch, shapes)
            batch, shapes, skipped = batch.take(valid), shapes[valid], skipped + (~valid).sum()
            ends.add(ends_of(shapes))
            if keep_shapes:
                kept.add(shapes)
            dimension = shapely.get_dimensions(shapes).max(initial=dimension)
            most_vertices = shapely.get_num_coordinates(shapes).max(initial=most_vertices)
        ids.add(batch.ids)
        for column, values in zip(columns.values(), batch.columns, strict=False):
            column.add(values)
    if skipped:
        run.journal.warn(f"Invalid geometries of '{source.name}' were skipped: {skipped:,}.")
    if count == skipped:
        gpx = source.path is not None and source.path.suffix.lower() == ".gpx"
        remedy = (
            "A GPX file's fixes are in its layer 'track_points'."
            if gpx
            else "Check its filter and selection."
        )
        raise MoveHabError(f"'{source.table or source.name}' is empty. {remedy}")
    if source.spatial and {"animal", "time"} <= set(columns):  # an earlier tool's file
        columns = {name: column for name, column in columns.items() if name not in _ROW_NUMBERS}
    table = pd.DataFrame(
        {name: _column(column.take()) for name, column in columns.items()},
        index=pd.RangeIndex(count - skipped),
        copy=False,
    )
    if not source.spatial:
        return Features(_with_real_header(table), ids=ids.take())
    return Features(table, ends.take().T, dimension, most_vertices, kept.take(), ids.take())


def _with_real_header(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet with a title above its header arrives with made-up field names."""
    if len(roles_among(table.columns)) >= 2 or table.shape[1] == 0:
        return table
    rows = table.head(100).to_numpy(object).tolist()
    header = header_row(rows)
    return below_header(table, header) if len(roles_among(rows[header])) >= 2 else table


def read_features(run: Run, source: VectorSource) -> Features:
    """A table without geometry that an earlier tool wrote gets its points or steps back."""
    features = _read_table(run, source)
    table = features.table
    # A table of steps that was given points, as by 'Add delimited text layer', is still steps.
    placed = features.ends is not None and "x_start" not in table
    if placed or run.given("X_FIELD") or not {CRS_FIELD, "x", "y"} <= set(table.columns):
        return features
    systems = [text for text in stripped(table[CRS_FIELD]).unique() if text]
    crs = QgsCoordinateReferenceSystem(systems[0] if len(systems) == 1 else "")
    if not crs.isValid():
        raise MoveHabError(
            f"'{CRS_FIELD}' of '{source.name}' holds {listed(systems, 3)}, but must name the one "
            "CRS of x and y, like EPSG:32633. Mend it, or make the table again."
        )
    source.crs, lines = crs, {"time_end", *ENDS} <= set(table.columns)
    names = ENDS if lines else ENDS[2:]
    places = run.wait(restored, table[names], run.journal).to_numpy(float)
    table = run.wait(as_typed, table.drop(columns=[CRS_FIELD, *names]).reset_index(drop=True))
    for name in ("time", "time_end"):  # a spreadsheet's times have lost their zone
        if name in table and "animal" in table and pd.api.types.is_datetime64_dtype(table[name]):
            table[name] = table[name].dt.tz_localize("UTC")
    return Features(table, places[:, [0, 1, -2, -1]].T, int(lines), 1 + lines)


def _read_table(run: Run, source: VectorSource) -> Features:
    """A text file's own values, for the rows that its layer shows."""
    if not (source.text and source.path):
        return read_layer(run, source)
    text = run.wait(TextTable, source.path, run.value("ENCODING") or "", run.journal)
    table = text.table
    if source.spatial and not (source.x_field or {"x", "y"} <= roles_among(table.columns)):
        return read_layer(run, source)  # the positions are written as WKT
    if source.partial or source.added:
        shown = read_layer(run, source)
        lines, ranks = run.wait(text.record_numbers)
        headless = source.fields.count() and source.fields[0].name() == "field_1"
        ids = (lines if source.provider == "delimitedtext" else ranks - (not headless))[table.index]
        extra = shown.table.reindex(columns=source.added).set_axis(shown.ids[-len(shown.table) :])
        table = table.assign(**{name: own.reindex(ids).to_numpy() for name, own in extra.items()})
        table = table[np.isin(ids, shown.ids)] if source.partial else table
    return Features(table)
