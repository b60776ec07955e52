"""The layer or sheet to read, of a file that holds several."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qgis.core import Qgis, QgsProviderRegistry, QgsProviderSublayerDetails, QgsWkbTypes

from ...core.io.containers import ROWS_TRIED, layer_of_fixes
from ...core.runtime.errors import MoveHabError
from ...core.settings import Reading
from ..run import Run
from . import sources
from .features import read_layer
from .sources import VectorSource


def layer_with_fixes(run: Run, name: str, source: VectorSource, reading: Reading) -> VectorSource:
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
    openings = {}
    for title, option in options.items():
        with suppress(MoveHabError):  # it is empty
            openings[title] = read_layer(run, replace(option, limit=ROWS_TRIED, partial=True))
    chosen = layer_of_fixes(name, Path(path), openings, reading, run.journal)
    return source if chosen is None else options[chosen]


def _may_be_points(layer: QgsProviderSublayerDetails) -> bool:
    kind = QgsWkbTypes.geometryType(layer.wkbType())
    return kind not in (Qgis.GeometryType.Line, Qgis.GeometryType.Polygon)
