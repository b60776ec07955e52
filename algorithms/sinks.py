"""Tables as QGIS features."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QDateTime, QMetaType, Qt

from ..core.errors import MoveHabError
from ..core.spreadsheets import as_text
from ..core.tracks.times import in_utc, seconds
from ..core.types import Array
from .run import Run

_BATCH = 10_000
_TYPE = QMetaType.Type
_KINDS = {
    "f": _TYPE.Double,
    "i": _TYPE.LongLong,
    "u": _TYPE.LongLong,
    "b": _TYPE.LongLong,
    "M": _TYPE.QDateTime,
}
_SPREADSHEETS = (".csv", ".xlsx", ".ods")  # hold no geometry, so x and y stay as columns
_ENDS = ["x_start", "y_start", "x", "y"]


class Rows:
    def __init__(
        self,
        table: pd.DataFrame,
        crs: QgsCoordinateReferenceSystem | None,
        shapes: Array | None,
        suffix: str = "",
    ) -> None:
        self._crs, self._shapes, self._ends = crs or QgsCoordinateReferenceSystem(), shapes, None
        self._kind = Qgis.WkbType.NoGeometry
        if shapes is not None:
            kinds = set(shapely.get_type_id(shapes)) - {-1}
            # Shapely numbers a ring among the types, and WKB does not.
            self._kind = Qgis.WkbType(
                {0: 1, 1: 2, 3: 3}.get(max(kinds, default=0), max(kinds, default=0))
            )
        elif crs is not None and suffix not in _SPREADSHEETS:
            ends = _ENDS if "time_end" in table and "x_start" in table else _ENDS[2:]
            self._ends, table = table[ends].to_numpy(float), table.drop(columns=ends)
            self._kind = Qgis.WkbType.Point if len(ends) == 2 else Qgis.WkbType.LineString
        table = pd.DataFrame(
            {
                name: in_utc(own)
                for name, (_, own) in zip(_distinct(table.columns), table.items(), strict=True)
            }
        )
        if suffix in (".shp", ".csv"):  # a shapefile's dates have no time of day
            for name in table.select_dtypes("datetime").columns:
                table[name] = table[name].dt.strftime("%Y-%m-%dT%H:%M:%S.%f").str[:-3] + "Z"
        self._table, self._fields = as_text(table) if suffix == ".csv" else table, QgsFields()
        for name, own in self._table.items():
            self._fields.append(QgsField(name, _KINDS.get(own.dtype.kind, _TYPE.QString)))

    def _geometries(self, rows: slice) -> Iterator[QgsGeometry | None]:
        shapes = None if self._shapes is None else self._shapes[rows]
        if self._ends is not None:
            ends = self._ends[rows]
            known, shapes = np.isfinite(ends).all(axis=1), np.full(len(ends), None)
            lines = ends.shape[1] == 4
            shapes[known] = (
                shapely.linestrings(ends[known].reshape(-1, 2, 2))
                if lines
                else shapely.points(ends[known])
            )
        for blob in [] if shapes is None else shapely.to_wkb(shapes, output_dimension=2):
            geometry = QgsGeometry()
            geometry.fromWkb(blob or b"")
            yield geometry

    def _fill(self, sink: QgsFeatureSink, run: Run) -> None:
        for first in range(0, len(self._table), _BATCH):
            run.poll()
            rows, features = slice(first, first + _BATCH), []
            geometries = self._geometries(rows)
            for values in zip(
                *(_values(own) for _, own in self._table.iloc[rows].items()), strict=True
            ):
                feature = QgsFeature()
                feature.setAttributes(list(values))
                if geometry := next(geometries, None):
                    feature.setGeometry(geometry)
                features.append(feature)
            if not sink.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
                raise OSError(sink.lastError())
        if not sink.flushBuffer():
            raise OSError(sink.lastError())

    def to_sink(self, name: str, run: Run) -> str:
        sink, identity = run.algorithm.parameterAsSink(
            run.parameters, name, run.context, self._fields, self._kind, self._crs
        )
        if sink is None:
            raise MoveHabError(f"{name} cannot be created. Choose a file or a temporary layer.")
        self._fill(sink, run)
        return identity

    def to_file(self, path: Path, run: Run) -> None:
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.fileEncoding = (
            QgsVectorFileWriter.driverForExtension(path.suffix),
            "UTF-8",
        )
        if not options.driverName:
            raise MoveHabError(f"QGIS cannot write '{path.name}'. End it in .gpkg, .shp or .csv.")
        options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
        options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
        writer = QgsVectorFileWriter.create(
            str(path), self._fields, self._kind, self._crs, run.context.transformContext(), options
        )
        try:
            if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
                raise OSError(writer.errorMessage())
            self._fill(writer, run)
        finally:
            sip.delete(writer)  # closes the file
        # The writer says nothing if its last commit fails, as on a full disk.
        if len(self._table) and _count(path) != len(self._table):
            raise OSError(f"'{path.name}' did not receive all its rows")


def _count(path: Path) -> int:
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    return QgsVectorLayer(str(path), "", "ogr", options).featureCount()


def _distinct(names: pd.Index) -> list[str]:
    """Files ignore the case of names, and a GeoPackage keeps two for itself."""
    taken, found = {"fid", "geom"}, []
    for name in map(str, names):
        while name.lower() in taken:
            name += "_input"
        taken.add(name.lower())
        found.append(name)
    return found


def _values(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "M":
        codes, times = pd.factorize(column)
        moments = [
            QDateTime.fromMSecsSinceEpoch(round(own * 1000), Qt.TimeSpec.UTC)
            for own in seconds(times).tolist()
        ]
        return np.array([*moments, None], object)[codes].tolist()
    if column.dtype.kind in "iub":
        return column.astype("int64").tolist()
    values = (
        column.to_numpy(object, copy=True)
        if column.dtype.kind == "f"
        else column.astype(str).to_numpy(object, copy=True)
    )
    values[column.isna().to_numpy()] = None
    return values.tolist()
