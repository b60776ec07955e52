"""Vector layers and text files as tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import shapely
from qgis.core import QgsFeature, QgsField
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime

from ..core import limits
from ..core.errors import MoveHabError
from ..core.tracks.columns import roles_among
from ..core.tracks.text import TextTable, below_header, header_row
from ..core.types import Array
from .run import Run
from .sources import VectorSource

_BATCH = 20_000
_EPOCH_DAY = 2440588  # 1 January 1970, as a Julian day
_TYPE = QMetaType.Type
_NUMERIC = (_TYPE.Int, _TYPE.UInt, _TYPE.LongLong, _TYPE.ULongLong, _TYPE.Double, _TYPE.Bool)


@dataclass(frozen=True)
class Features:
    """`ends` is (4, rows): x and y of each geometry's first and last vertex; NaN if it is empty."""

    table: pd.DataFrame
    ends: Array | None = None
    dimension: int = 0
    most_vertices: int = 1
    shapes: Array | None = None
    ids: Sequence[int] = ()


def _features(source: VectorSource) -> Iterator[QgsFeature]:
    found = iter(source.features.getFeatures(source.request)) if source.features else iter(())
    if (selected := source.selected) is not None:
        found = (feature for feature in found if feature.id() in selected)
    return islice(found, source.limit) if source.limit >= 0 else found


def _clock(value: Any) -> tuple[float, float]:
    """Milliseconds on the clock, and their offset from UTC if there is one.

    QGIS puts a time without an offset in the computer's zone, so only its clock is believed.
    """
    if not isinstance(value, QDateTime) or not value.date().isValid():
        return np.nan, 0
    wall = (
        value.date().toJulianDay() - _EPOCH_DAY
    ) * 86_400_000 + value.time().msecsSinceStartOfDay()
    return (
        wall,
        np.nan if value.timeSpec() == Qt.TimeSpec.LocalTime else 1000 * value.offsetFromUtc(),
    )


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, QDate | QTime | QDateTime):
        return value.toString(Qt.DateFormat.ISODateWithMs) or None
    return str(value) if isinstance(value, int | float | list | dict) else None


def _converted(values: Sequence[Any], field: QgsField) -> Array:
    if field.type() == _TYPE.QDateTime:
        return np.array([_clock(value) for value in values], float)
    if field.type() in _NUMERIC:
        if field.type() != _TYPE.Double and all(isinstance(value, int) for value in values):
            return np.array(values, np.int64)
        return np.array(
            [value if isinstance(value, int | float) else np.nan for value in values], float
        )
    seen: dict[str | None, str | None] = {}  # one object for each distinct text saves memory
    return np.array([seen.setdefault(text, text) for text in map(_text, values)], object)


def _column(parts: list[Array]) -> pd.Series:
    values = np.concatenate(parts)
    if values.ndim == 1:
        return pd.Series(values, dtype=values.dtype)
    wall, offset = values.T
    local = np.isnan(offset)
    times = pd.Series(pd.to_datetime(wall - np.nan_to_num(offset), unit="ms", errors="coerce"))
    if not local.any():
        return times.dt.tz_localize("UTC")
    if (local | np.isnan(wall)).all():
        return times
    return times.dt.strftime("%Y-%m-%d %H:%M:%S.%f").astype(object) + np.where(local, "", "Z")


def _wkb(feature: QgsFeature) -> bytes | None:
    geometry = feature.geometry()
    if geometry.isNull():
        return None
    if geometry.requiresConversionToStraightSegments():
        geometry.convertToStraightSegment()
    return bytes(geometry.asWkb())


def _ends(shapes: Array) -> Array:
    vertices, counts = shapely.get_coordinates(shapes), shapely.get_num_coordinates(shapes)
    vertices, last = np.vstack([vertices, [np.nan, np.nan]]), counts.cumsum()
    return np.hstack([vertices[np.where(counts > 0, at, -1)] for at in (last - counts, last - 1)]).T


def read_layer(run: Run, source: VectorSource, keep_shapes: bool = False) -> Features:
    limits.FIXES.check(0 if source.partial else source.count)
    remaining = ((own.id(), own.attributes(), _wkb(own)) for own in _features(source))
    columns: list[list[Array]] = [[] for _ in source.fields]
    ids: list[int] = []
    ends, kept, dimension, most = [], [], 0, 1
    while batch := list(islice(remaining, _BATCH)):
        run.poll()
        own_ids, rows, blobs = zip(*batch, strict=True)
        ids += own_ids
        limits.FIXES.check(len(ids))
        for parts, values, field in zip(
            columns, zip(*rows, strict=True), source.fields, strict=False
        ):
            parts.append(_converted(values, field))
        shapes = shapely.from_wkb(blobs, on_invalid="ignore")
        ends.append(_ends(shapes))
        kept.append(shapes if keep_shapes else shapes[:0])
        dimension = max(dimension, shapely.get_dimensions(shapes).max())
        most = max(most, shapely.get_num_coordinates(shapes).max())
    if not ids:
        gpx = source.path is not None and source.path.suffix.lower() == ".gpx"
        remedy = (
            "A GPX file's fixes are in its layer 'track_points'."
            if gpx
            else "Check its filter and selection."
        )
        raise MoveHabError(f"'{source.table or source.name}' is empty. {remedy}")
    table = pd.DataFrame(
        {field.name(): _column(parts) for field, parts in zip(source.fields, columns, strict=True)},
        index=range(len(ids)),
    )
    if not source.spatial:
        return Features(_with_real_header(table), ids=ids)
    if {"animal", "time", "fid"} <= set(table.columns):  # the row number of an earlier tool's file
        table = table.drop(columns="fid")
    return Features(table, np.hstack(ends), dimension, most, np.concatenate(kept), ids)


def _with_real_header(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet with a title above its header arrives with made-up field names."""
    if len(roles_among(table.columns)) >= 2 or table.shape[1] == 0:
        return table
    rows = table.head(100).to_numpy(object).tolist()
    header = header_row(rows)
    return below_header(table, header) if len(roles_among(rows[header])) >= 2 else table


def read_features(run: Run, source: VectorSource) -> Features:
    """A text file's own values, for the rows that its layer shows."""
    if not (source.text and source.path):
        return read_layer(run, source)
    text = run.wait(TextTable, source.path)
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
