"""The classes that a raster layer's style or attribute table names."""

from __future__ import annotations

import os
from typing import Any

from qgis.core import Qgis, QgsRasterLayer

from ...core.io.legends import MOST_ROWS, Legend, legend_of, table_legend


def layer_legends(layer: QgsRasterLayer, by_path: bool) -> list[Legend]:
    """For each band: the layer's style, and below it a table beside the file (.vat.dbf)."""
    styled = layer
    if by_path:  # Processing opens a path without its saved style
        saved = os.path.isfile(layer.styleURI())
        styled = QgsRasterLayer(layer.source(), "", "gdal") if saved else QgsRasterLayer()
    legends = []
    for band in range(1, layer.bandCount() + 1):
        legend = _from_style(styled.renderer(), band)
        if (table := layer.attributeTable(band)) and len(table.data()) <= MOST_ROWS:
            fields = [(one.name, int(one.usage)) for one in table.fields()]
            legend = legend.over(table_legend(fields, table.data()))
        legends.append(legend)
    return legends


def _from_style(renderer: Any, band: int) -> Legend:
    if renderer is None or renderer.usesBands() != [band]:
        return Legend()
    items = []
    if renderer.type() == "paletted":
        items = renderer.classes()
    elif renderer.type() == "singlebandpseudocolor" and renderer.shader():
        ramp = renderer.shader().rasterShaderFunction()
        if ramp and ramp.colorRampType() == Qgis.ShaderInterpolationMethod.Exact:
            items = ramp.colorRampItemList()
    return legend_of([(item.value, item.label, item.color.name()) for item in items])
