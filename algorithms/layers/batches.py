"""A layer's rows in batches of arrays: from its file in bulk, or else feature by feature."""

from __future__ import annotations

from calendar import timegm
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from osgeo import gdal, ogr
from qgis.core import Qgis, QgsFeature, QgsFeatureRequest, QgsField
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime

from ...core.runtime.errors import MoveHabError
from ...core.runtime.types import Array
from .datasets import gdal_errors
from .sources import VectorSource

_BATCH = 20_000
_EPOCH_DAY = 2440588  # 1 January 1970, as a Julian day
_TYPE = QMetaType.Type
_NUMERIC = (_TYPE.Int, _TYPE.UInt, _TYPE.LongLong, _TYPE.ULongLong, _TYPE.Double, _TYPE.Bool)
_TEMPORAL = (ogr.OFTDateTime, ogr.OFTDate, ogr.OFTTime)
_PLAIN = (ogr.OFTInteger, ogr.OFTInteger64, ogr.OFTReal, ogr.OFTString, *_TEMPORAL)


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


def batches(source: VectorSource) -> Iterator[Batch]:
    """Those rows that the layer's filter, its selection and any limit leave."""
    left = source.limit if source.limit >= 0 else np.iinfo(np.int64).max
    for batch in _from_file(source) or _from_features(source):
        if len(batch.ids) and left:
            yield batch.take(slice(left))
        if (left := left - len(batch.ids)) <= 0:
            return


def _features(source: VectorSource, request: QgsFeatureRequest) -> Iterator[QgsFeature]:
    features = iter(source.features.getFeatures(request)) if source.features else iter(())
    if (selected := source.selected) is None:
        return features
    return (feature for feature in features if feature.id() in selected)


def _from_features(source: VectorSource) -> Iterator[Batch]:
    remaining = (
        (one.id(), one.attributes(), _wkb(one)) for one in _features(source, source.request)
    )
    while batch := list(islice(remaining, _BATCH)):
        ids, rows, blobs = zip(*batch, strict=True)
        columns = map(_converted, zip(*rows, strict=True), source.fields)
        yield Batch(np.array(ids), list(columns), np.array(blobs, object))


def _clock(value: Any) -> tuple[float, float]:
    """QGIS puts a time without an offset in the computer's zone, so only its clock is believed."""
    if not isinstance(value, QDateTime) or not value.date().isValid():
        return np.nan, 0
    days = value.date().toJulianDay() - _EPOCH_DAY
    offset = np.nan if value.timeSpec() == Qt.TimeSpec.LocalTime else 1000 * value.offsetFromUtc()
    return days * 86_400_000 + value.time().msecsSinceStartOfDay(), offset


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


def _wkb(feature: QgsFeature) -> bytes | None:
    geometry = feature.geometry()
    if geometry.isNull():
        return None
    if geometry.requiresConversionToStraightSegments():
        geometry.convertToStraightSegment()
    return bytes(geometry.asWkb())


def _from_file(source: VectorSource) -> Iterator[Batch] | None:
    """None unless GDAL shows the same fields as QGIS does, all of plain types."""
    if source.stored is None:
        return None
    with suppress(OSError), gdal_errors(OSError):
        dataset, layer = _open(source)
        stored = [field.GetName() for field in layer.schema]
        if source.fields.names() in (stored, [layer.GetFIDColumn(), *stored]) and all(
            field.GetType() in _PLAIN for field in layer.schema
        ):
            return _stream(source, dataset, layer)
    return None


def _open(source: VectorSource) -> tuple[gdal.Dataset, ogr.Layer]:
    # QGIS decodes a shapefile's text itself, and has found this one to be UTF-8.
    options = ["ENCODING="] if str(source.path).lower().endswith((".shp", ".dbf")) else []
    dataset = gdal.OpenEx(str(source.path), gdal.OF_VECTOR, open_options=options)
    layer = dataset.GetLayer(source.stored)
    if layer is None:
        raise OSError(f"no layer {source.stored}")
    layer.SetAttributeFilter(source.subset or None)
    return dataset, layer


def _wanted_ids(source: VectorSource) -> Array | None:
    if source.request.filterExpression() is None:
        return None if source.selected is None else np.fromiter(source.selected, np.int64)
    request = QgsFeatureRequest(source.request).setNoAttributes()  # but those of the expression
    if not request.filterExpression().needsGeometry():
        request.setFlags(request.flags() | Qgis.FeatureRequestFlag.NoGeometry)
    return np.fromiter((feature.id() for feature in _features(source, request)), np.int64)


def _stream(source: VectorSource, dataset: gdal.Dataset, layer: ogr.Layer) -> Iterator[Batch]:
    def failure(reason: str) -> Exception:
        return MoveHabError(f"'{source.name}' cannot be read ({reason}). Export it again.")

    wanted, key = _wanted_ids(source), layer.GetFIDColumn() or "OGC_FID"
    with gdal_errors(failure):
        temporal = {
            one.GetName(): one.GetType() for one in layer.schema if one.GetType() in _TEMPORAL
        }
        offsets = _common_offsets(dataset, layer, temporal)
        # GDAL's arrays lose whether a time had an offset, and Qt 6 moves times in a skipped hour.
        one_by_one = {name: kind for name, kind in temporal.items() if name not in offsets}
        twin = _open(source) if one_by_one else None
        stream = iter(layer.GetArrowStreamAsNumPy())
    geometry = layer.GetGeometryColumn() or "wkb_geometry"
    while True:
        with gdal_errors(failure):
            if (arrays := next(stream, None)) is None:
                return
            ids = np.array(arrays[key])
            columns = _times(twin[1], one_by_one, len(ids)) if twin else {}
        for name in source.fields.names():
            if name not in columns:
                columns[name] = _array(arrays[name], offsets.get(name, 0))
        blobs = arrays.get(geometry, np.full(len(ids), None))
        if np.ma.is_masked(blobs):
            blobs = np.where(blobs.mask, None, blobs.data.astype(object))
        batch = Batch(ids, [columns[name] for name in source.fields.names()], np.array(blobs))
        yield batch if wanted is None else batch.take(np.isin(ids, wanted))


def _common_offsets(
    dataset: gdal.Dataset, layer: ogr.Layer, temporal: dict[str, int]
) -> dict[str, float]:
    """For a GeoPackage's fields whose times are all in UTC, 0; or all without an offset, NaN."""
    names = [name for name, kind in temporal.items() if kind == ogr.OFTDateTime]
    if not names or dataset.GetDriver().ShortName != "GPKG":
        return {}
    table, *fields = ('"' + name.replace('"', '""') + '"' for name in (layer.GetName(), *names))
    offsets = {}
    for offset, exception in (
        (0, "substr({}, -1) != 'Z'"),
        (np.nan, "{} GLOB '??????????*[-+Z]*'"),
    ):
        untold = {
            name: field for name, field in zip(names, fields, strict=True) if name not in offsets
        }
        # One scan settles all the fields of a file that MoveHab wrote.
        for group in [list(untold), *([name] for name in untold)]:
            if tests := [exception.format(untold[name]) for name in group if name not in offsets]:
                query = f"SELECT 1 FROM {table} WHERE {' OR '.join(tests)} LIMIT 1"  # nosec B608
                with dataset.ExecuteSQL(query) as found:
                    if found.GetNextFeature() is None:
                        offsets |= dict.fromkeys(group, offset)
    return offsets


def _times(layer: ogr.Layer, fields: dict[str, int], count: int) -> dict[str, Array]:
    """Of the layer's next features. Dates and times of day are text."""
    places = [layer.GetLayerDefn().GetFieldIndex(name) for name in fields]
    rows = [
        [one.GetFieldAsDateTime(at) if one.IsFieldSetAndNotNull(at) else None for at in places]
        for one in (layer.GetNextFeature() for _ in range(count))
    ]
    return {
        name: np.array([_time(parts, kind) for parts in values], _dtype(kind))
        for (name, kind), values in zip(fields.items(), zip(*rows, strict=True), strict=False)
    }


def _dtype(kind: int) -> type:
    return float if kind == ogr.OFTDateTime else object


def _time(parts: list[Any] | None, kind: int) -> tuple[float, float] | str | None:
    if parts is None or (kind != ogr.OFTTime and not (parts[0] > 0 and 1 <= parts[1] <= 12)):
        return (np.nan, 0) if kind == ogr.OFTDateTime else None
    year, month, day, hour, minute, second, zone = parts
    if kind == ogr.OFTDate:
        return f"{year:04}-{month:02}-{day:02}"
    if kind == ogr.OFTTime:
        return f"{hour:02}:{minute:02}:{second:06.3f}"
    # GDAL's zone is 100 for UTC and counts quarters of an hour; below 2 it is unknown.
    clock = 1000 * timegm((year, month, day, hour, minute, 0)) + round(1000 * second)
    return clock, (zone - 100) * 900_000 if zone > 1 else np.nan


def _array(values: Array, offset: float) -> Array:
    """A copy, since GDAL's arrays live no longer than their batch."""
    missing, values = np.ma.getmaskarray(values), np.ma.getdata(values)
    if values.dtype.kind == "M":
        clock = values.astype("datetime64[ms]").astype(np.int64)
        return np.column_stack([np.where(missing, np.nan, clock), np.where(missing, 0, offset)])
    if values.dtype.kind in "iub" and not missing.any():
        return values.astype(np.int64)
    if values.dtype.kind in "iubf":
        return np.where(missing, np.nan, values.astype(float))
    # Neighbouring rows mostly hold the same text, which is decoded once.
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    heads = values[firsts].tolist()
    texts = {
        head: head.decode(errors="replace") if isinstance(head, bytes) else head
        for head in set(heads)
    }
    decoded = np.array([texts[head] for head in heads], object)
    return np.where(missing, None, np.repeat(decoded, np.diff(firsts, append=len(values))))
