"""Rows as temporary layers, and in databases."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDateTime, QMetaType, Qt

from ...core.io.rows import Rows, cells
from ...core.runtime.errors import MoveHabError
from ...core.tracks.times import seconds
from ..run import Run

# A scratch layer takes ten times as long to fill and to read, and a kilobyte of memory a row.
MOST_SCRATCH_ROWS = 50_000
_TYPE = QMetaType.Type
_KINDS = {"f": _TYPE.Double, "M": _TYPE.QDateTime} | dict.fromkeys("iub", _TYPE.LongLong)


def to_sink(rows: Rows, crs: QgsCoordinateReferenceSystem, name: str, run: Run) -> str:
    fields = QgsFields()
    for title, column in rows.table.items():
        fields.append(QgsField(title, _KINDS.get(column.dtype.kind, _TYPE.QString)))
    sink, identity = run.algorithm.parameterAsSink(
        run.parameters, name, run.context, fields, Qgis.WkbType(rows.kind), crs
    )
    if sink is None:
        raise MoveHabError(f"{name} cannot be created. Choose a file or a temporary layer.")
    for batch in rows.batches():
        run.poll()
        columns = [_attributes(column) for _, column in rows.table.iloc[batch].items()]
        features = []
        for blob, *values in zip(rows.wkb(batch), *columns, strict=True):
            feature = QgsFeature()
            feature.setAttributes(values)
            if blob:
                geometry = QgsGeometry()
                geometry.fromWkb(blob)
                feature.setGeometry(geometry)
            features.append(feature)
        if not sink.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
            raise OSError(sink.lastError())
    if not sink.flushBuffer():
        raise OSError(sink.lastError())
    return identity


def _attributes(column: pd.Series) -> list[Any]:
    if column.dtype.kind == "M":
        codes, times = pd.factorize(column)
        moments = [
            QDateTime.fromMSecsSinceEpoch(round(time * 1000), Qt.TimeSpec.UTC)
            for time in seconds(pd.Series(times)).tolist()
        ]
        return np.array([*moments, None], object)[codes].tolist()
    return np.where(column.isna(), np.array(None), cells(column)).tolist()


def temporary_file(name: str, run: Run) -> Path:
    return Path(QgsProcessingUtils.generateTempFilename(f"{name.lower()}.gpkg", run.context))


def as_scratch_layer(path: Path, crs: QgsCoordinateReferenceSystem, name: str, run: Run) -> str:
    """The id of a layer of that file, which stands in for a scratch layer."""
    value, context = run.parameters[name], run.context
    defined = isinstance(value, QgsProcessingOutputLayerDefinition)
    title = value.destinationName if defined else ""
    title = title or run.algorithm.parameterDefinition(name).description()
    options = QgsVectorLayer.LayerOptions(context.transformContext(), loadDefaultStyle=False)
    layer = QgsVectorLayer(path.as_posix(), title, "ogr", options)
    layer.setCrs(crs)
    # A file's layer that a script still holds when QGIS has ended would crash Python's exit.
    QgsProject.instance().destroyed.connect(layer.deleteLater)
    context.temporaryLayerStore().addMapLayer(layer)
    if defined and value.destinationProject:
        details = QgsProcessingContext.LayerDetails(
            title, value.destinationProject, name, QgsProcessingUtils.LayerHint.Vector
        )
        details.forceName = True
        context.addLayerToLoadOnCompletion(layer.id(), details)
    return layer.id()
