"""What QGIS starts where its Python is too old even to load the toolbox, as on older Macs."""

from __future__ import annotations

import sys
from typing import Any

from qgis.core import Qgis, QgsMessageLog

from .requirements import NEWER_QGIS


class OutdatedPlugin:
    def __init__(self, iface: Any, oldest: tuple[int, int]) -> None:
        self._iface = iface
        self.message = (
            f"MoveHab needs Python {oldest[0]}.{oldest[1]} or later, and this QGIS has "
            f"{sys.version_info[0]}.{sys.version_info[1]}. {NEWER_QGIS}"
        )

    def initProcessing(self) -> None:
        QgsMessageLog.logMessage(self.message, "MoveHab", Qgis.MessageLevel.Critical)
        if self._iface is None:  # a script, or qgis_process
            print(self.message, file=sys.stderr)

    def initGui(self) -> None:
        self.initProcessing()
        if self._iface is not None:
            self._iface.messageBar().pushCritical("MoveHab", self.message)

    def unload(self) -> None:
        """Nothing was loaded."""
