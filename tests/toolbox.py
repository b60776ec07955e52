"""Start QGIS with the plugin, run its algorithms, and read their outputs without its help."""

import atexit
import os
import tempfile
from pathlib import Path

import numpy as np
import package  # noqa: F401
import pandas as pd
from osgeo import gdal, osr
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsVariantUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDateTime

import movehab

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
application = QgsApplication([], True, tempfile.mkdtemp())
application.initQgis()
atexit.register(application.exitQgis)  # or QGIS frees its transforms after PROJ is gone
gdal.UseExceptions()

import processing  # noqa: E402
from processing.core.Processing import Processing  # noqa: E402

Processing.initialize()
plugin = movehab.classFactory(None)
plugin.initProcessing()
Refusal = QgsProcessingException


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines, self.warnings = [], []

    def pushInfo(self, text):
        self.lines.append(text)

    def pushWarning(self, text):
        self.lines.append(text)
        self.warnings.append(text)

    def pushDebugInfo(self, text):
        print(text)

    def reportError(self, text, fatal=False):
        self.lines.append(text)


class Results(dict):
    log = ""
    warnings = ()


def plain(value):
    if isinstance(value, list):
        return [plain(member) for member in value]
    return str(value) if isinstance(value, Path) else value


def _algorithm(name):
    return application.processingRegistry().algorithmById(
        name if ":" in name else f"movehab:{name}"
    )


def run(name, feedback=None, **parameters):
    """Processing ignores a parameter that it does not know, which would hide a renamed one."""
    feedback, algorithm = feedback or Log(), _algorithm(name)
    if unknown := [key for key in parameters if not algorithm.parameterDefinition(key)]:
        raise TypeError(f"{name} has no parameter {', '.join(unknown)}")
    given = {key: plain(value) for key, value in parameters.items()}
    results = Results(processing.run(algorithm.id(), given, feedback=feedback))
    results.log, results.warnings = "\n".join(feedback.lines), feedback.warnings
    return results


def run_with_some(name, feedback=None, **parameters):
    """For parameters that are meant for several tools: only those of other tools are left out."""
    tools, algorithm = (
        application.processingRegistry().providerById("movehab").algorithms(),
        _algorithm(name),
    )
    of_others = {
        key
        for key in parameters
        if not algorithm.parameterDefinition(key)
        and any(tool.parameterDefinition(key) for tool in tools)
    }
    return run(name, feedback, **{key: parameters[key] for key in parameters.keys() - of_others})


def layer(output):
    return QgsVectorLayer(output) if isinstance(output, str) else output


def table(output):
    """With the first vertex of each geometry as X and Y."""

    def cell(value):
        if isinstance(value, QDateTime):
            return pd.Timestamp(value.toMSecsSinceEpoch(), unit="ms") if value.isValid() else None
        return None if QgsVariantUtils.isNull(value) else value

    source, rows = layer(output), []
    for feature in source.getFeatures():
        vertex = feature.geometry().vertexAt(0)
        rows.append([*map(cell, feature.attributes()), vertex.x(), vertex.y()])
    return pd.DataFrame(rows, columns=[*source.fields().names(), "X", "Y"])


def coefficients(results):
    return table(results["COEFFICIENTS"]).set_index("term")


def bands(path):
    dataset = gdal.Open(str(path))
    values = (
        dataset.ReadAsArray().astype(float).reshape(-1, dataset.RasterYSize, dataset.RasterXSize)
    )
    return np.where(values == dataset.GetRasterBand(1).GetNoDataValue(), np.nan, values)


def write_raster(
    path, values, corner=(490_000, 6_665_000), cell=50, epsg=32633, nodata=-9999, names=()
):
    values = np.asarray(values, np.float32).reshape(-1, *np.shape(values)[-2:])
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), *values.shape[::-1], gdal.GDT_Float32)
    dataset.SetGeoTransform((corner[0], cell, 0, corner[1], 0, -cell))
    system = osr.SpatialReference()
    system.ImportFromEPSG(epsg)
    dataset.SetSpatialRef(system)
    for number, band in enumerate(values):
        dataset.GetRasterBand(number + 1).SetNoDataValue(nodata)
        dataset.GetRasterBand(number + 1).WriteArray(np.nan_to_num(band, nan=nodata))
    for number, name in enumerate(names):
        dataset.GetRasterBand(number + 1).SetDescription(name)
    dataset.Close()
    return str(path)


def shapes(kind, *wkts, crs="EPSG:32633", name="shapes", field="", values=()):
    from qgis.core import QgsFeature, QgsGeometry

    scratch = QgsVectorLayer(f"{kind}?crs={crs}" + f"&field={field}" * bool(field), name, "memory")
    for number, wkt in enumerate(wkts):
        feature = QgsFeature(scratch.fields())
        feature.setGeometry(QgsGeometry.fromWkt(wkt))
        feature.setAttributes(list(values[number : number + 1]))
        scratch.dataProvider().addFeature(feature)
    return scratch


def extent_of(path):
    from qgis.core import QgsRasterLayer, QgsReferencedRectangle

    raster = QgsRasterLayer(str(path))
    return QgsReferencedRectangle(raster.extent(), raster.crs())
