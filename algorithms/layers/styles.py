"""Styles and legends. They are saved with the output, so scripts and models get them too."""

from __future__ import annotations

import numpy as np
from qgis.core import (
    Qgis,
    QgsCategorizedSymbolRenderer,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsRendererRange,
    QgsSingleBandPseudoColorRenderer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.maps.legend import CLASS_LABELS, COLOURS, breaks
from ...core.runtime.types import Array
from ...core.workflows.result import MOST_CATEGORIES, Colouring

_VIRIDIS = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725")


def _label(text: str) -> str:
    """A layout's legend would evaluate [% this %] as an expression."""
    return text.replace("[%", "[ %")


def _known(identity: str, context: QgsProcessingContext) -> QgsMapLayer | None:
    """The layer that QGIS holds or is about to load. Other files are not left open."""
    if context.willLoadLayerOnCompletion(identity):
        return QgsProcessingUtils.mapLayerFromString(identity, context)
    return context.getMapLayer(identity)


def _ramp() -> QgsGradientColorRamp:
    stops = [QgsGradientStop(at / 5, QColor(own)) for at, own in enumerate(_VIRIDIS)]
    return QgsGradientColorRamp(stops[0].color, stops[-1].color, False, stops[1:-1])


def _pseudocolour(
    layer: QgsRasterLayer, kind: str, edges: Array
) -> QgsSingleBandPseudoColorRenderer:
    ramp, stepped = _ramp(), kind in CLASS_LABELS
    method = (
        Qgis.ShaderInterpolationMethod.Discrete
        if stepped
        else Qgis.ShaderInterpolationMethod.Linear
    )
    shader = QgsColorRampShader(edges[0], edges[-1], ramp.clone(), method)
    tops, labels = edges, [f"{value:.3g}" for value in edges]
    if stepped:
        tops, labels = np.append(edges[1:-1], np.inf), list(CLASS_LABELS[kind])
    colours = [ramp.color(share) for share in np.linspace(0, 1, len(tops))]
    if kind == "range":
        colours[0].setAlpha(0)
    shader.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(*item)
            for item in zip(tops, colours, labels, strict=True)
        ]
    )
    legend = QgsColorRampLegendNodeSettings()
    legend.setMinimumLabel(labels[0])
    legend.setMaximumLabel(labels[-1])
    legend.setUseContinuousLegend(not stepped)
    shader.setLegendSettings(legend)
    whole = QgsRasterShader(edges[0], edges[-1])
    whole.setRasterShaderFunction(shader)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, whole)
    renderer.setClassificationMin(edges[0])
    renderer.setClassificationMax(edges[-1])
    return renderer


def raster(path: str, kind: str, values: Array, name: str, context: QgsProcessingContext) -> None:
    layer = _known(path, context)
    if layer is None:
        options = QgsRasterLayer.LayerOptions(loadDefaultStyle=False)
        layer = QgsRasterLayer(path, name, "gdal", options)
    if kind in ("classes", "flag"):
        top = int(np.nanmax(values, initial=1))
        classes = [(n, _ramp().color((n - 1) / max(top - 1, 1)), str(n)) for n in range(1, top + 1)]
        classes = (
            classes if kind == "classes" else [(1, QColor(COLOURS[4]), "outside the fitted range")]
        )
        renderer = QgsPalettedRasterRenderer(
            layer.dataProvider(), 1, [QgsPalettedRasterRenderer.Class(*own) for own in classes]
        )
    else:
        renderer = _pseudocolour(layer, kind, breaks(kind, values[:1]))
    layer.setRenderer(renderer)
    layer.saveNamedStyle(layer.styleURI())
    if name and context.willLoadLayerOnCompletion(path):
        details = context.layerToLoadOnCompletionDetails(path)
        details.name, details.forceName = name, True


def _symbol(layer: QgsVectorLayer, colour: QColor) -> QgsSymbol:
    symbol = QgsSymbol.defaultSymbol(layer.geometryType())
    symbol.setColor(colour)
    if layer.geometryType() == Qgis.GeometryType.Point:
        symbol.setSize(1.6)
        symbol.symbolLayer(0).setStrokeColor(QColor(255, 255, 255, 170))
    elif layer.geometryType() == Qgis.GeometryType.Polygon:
        symbol.setOpacity(0.45)
    return symbol


def vector(identity: str, style: Colouring, context: QgsProcessingContext) -> None:
    layer = _known(identity, context)
    saved = layer is None or layer.providerType() != "memory"
    if layer is None:
        layer = QgsVectorLayer(
            identity, "", "ogr", QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
        )
    if not (layer.isValid() and layer.isSpatial()):
        return
    names = layer.fields().names()
    field = style.field if style.field in names else style.field[:10]
    if style.categories is None:
        ranges = [
            QgsRendererRange(
                k / 5,
                (k + 1) / 5,
                _symbol(layer, _ramp().color(k / 4)),
                f"{k / 5:.1f} – {(k + 1) / 5:.1f}",
            )
            for k in range(5)
        ]
        layer.setRenderer(QgsGraduatedSymbolRenderer(field, ranges))
    else:
        categories = [
            QgsRendererCategory(
                value, _symbol(layer, QColor(COLOURS[at % len(COLOURS)])), _label(label)
            )
            for at, (value, label) in enumerate(style.categories.items())
        ]
        if len(categories) == MOST_CATEGORIES:
            categories.append(QgsRendererCategory(None, _symbol(layer, QColor("gray")), "others"))
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
    if "time" in names and layer.fields().field("time").isDateOrTime():
        _animate(layer, "time_end" in names)
    if saved and layer.dataProvider().storageType() == "GPKG":
        save = getattr(layer, "saveStyleToDatabaseV2", layer.saveStyleToDatabase)  # V2 since 3.44
        save("MoveHab", "", True, "")
    elif saved and layer.providerType() == "ogr":
        layer.saveNamedStyle(layer.styleURI())


def _animate(layer: QgsVectorLayer, steps: bool) -> None:
    timing, mode = layer.temporalProperties(), Qgis.VectorTemporalMode
    timing.setMode(
        mode.FeatureDateTimeStartAndEndFromFields if steps else mode.FeatureDateTimeInstantFromField
    )
    timing.setStartField("time")
    timing.setEndField("time_end" if steps else "")
    timing.setIsActive(True)
