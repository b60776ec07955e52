"""MoveHab's entry in the Processing toolbox."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .. import __version__
from ..core.io.formats import FORMATS
from .algorithm import RESOURCES, Algorithm
from .catalogue import TOOLS


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "movehab"

    def name(self) -> str:
        return "MoveHab"

    def versionInfo(self) -> str:
        return __version__

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icon.svg")

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """What QGIS 4 asks instead."""
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return list(FORMATS)

    def supportedOutputTableExtensions(self) -> list[str]:
        return list(FORMATS)

    def loadAlgorithms(self) -> None:
        for tool in TOOLS:
            self.addAlgorithm(Algorithm(tool))
