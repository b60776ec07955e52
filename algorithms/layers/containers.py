"""Files that hold several layers or sheets, and workbooks that count their days from 1904."""

from __future__ import annotations

import os
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from qgis.core import Qgis, QgsProviderRegistry, QgsProviderSublayerDetails, QgsWkbTypes

from ...core.runtime.errors import MoveHabError, listed
from ...core.tracks.columns import Doubt
from ...core.tracks.coordinates import choose_coordinates
from ...core.tracks.time_fields import time_column
from ..run import Run
from . import sources
from .features import read_layer
from .sources import VectorSource

_ROWS_TRIED = 150
_FROM_1904 = pd.Timedelta(days=1462)
# How GDAL gives a date cell in a column that also has text, and how QGIS gives a date field.
_DATE_AS_TEXT = r"^\d{4}/\d\d/\d\d|^\d{4}-\d\d-\d\d$"


def layer_with_fixes(run: Run, name: str, source: VectorSource) -> VectorSource:
    """Of a file that was given by its path, the one layer or sheet that holds fixes."""
    path = run.parameters[name]
    if source.text or not (isinstance(path, str) and os.path.isfile(path)):
        return source
    layers = QgsProviderRegistry.instance().querySublayers(path)
    layers = [layer for layer in layers if layer.providerKey() == "ogr"]
    if len(layers) < 2 or path.lower().endswith(".gpx"):
        return source
    definition = run.algorithm.parameterDefinition(name)
    options = {
        layer.name(): sources.vectors(definition, {name: layer.uri()}, run.context)[0]
        for layer in filter(_may_be_points, layers)
    }
    suited = [title for title, option in options.items() if _holds_fixes(run, option)]
    if len(suited) > 1:
        raise MoveHabError(
            f"'{Path(path).name}' has fixes in {listed(suited)}. Load the one to use as a layer, "
            f"merge them, or end {name} in |layername={suited[0]}."
        )
    if not suited:
        return source
    run.journal.note(f"Of the layers or sheets in the file, '{suited[0]}' holds the fixes.")
    return options[suited[0]]


def _may_be_points(layer: QgsProviderSublayerDetails) -> bool:
    kind = QgsWkbTypes.geometryType(layer.wkbType())
    return kind not in (Qgis.GeometryType.Line, Qgis.GeometryType.Polygon)


def _holds_fixes(run: Run, source: VectorSource) -> bool:
    try:
        opening = read_layer(run, replace(source, limit=_ROWS_TRIED, partial=True))
    except MoveHabError:  # it is empty
        return False
    if "reason" in opening.table or len(opening.table) < 3:  # REJECTED, or a release site
        return False
    if opening.ends is not None and opening.dimension > 0:
        return False
    try:
        if opening.ends is None:
            choose_coordinates(
                opening.table, run.value("X_FIELD") or "", run.value("Y_FIELD") or ""
            )
        time_column(opening.table, run.value("TIME_FIELD") or "", run.journal.aside())
    except Doubt:
        return True
    except MoveHabError:
        return False
    return True


def with_dates_as_shown(table: pd.DataFrame, path: Path | None) -> pd.DataFrame:
    """GDAL counts every workbook's days from 1900, though Excel for Mac counted from 1904."""
    if path is None or path.suffix.lower() not in (".xlsx", ".xlsm"):
        return table
    with zipfile.ZipFile(path) as workbook, workbook.open("xl/workbook.xml") as settings:
        if not re.search(rb"""date1904=["'](1|true)""", settings.read(100_000)):
            return table

    def later(date: re.Match[str]) -> str:
        day = pd.to_datetime(date[0], errors="coerce")
        return date[0] if pd.isna(day) else f"{day + _FROM_1904:%Y-%m-%d}"

    table = table.copy()
    for name, column in table.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            table[name] = column + _FROM_1904
        elif pd.api.types.infer_dtype(column) == "string":
            table[name] = column.str.replace(_DATE_AS_TEXT, later, regex=True)
    return table
