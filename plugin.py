"""What QGIS starts and stops."""

from pathlib import Path
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QTranslator

from .algorithms.chains import Chains
from .algorithms.provider import Provider


class Plugin:
    """Standalone scripts call `Plugin().initProcessing()` and keep the plugin."""

    def __init__(self) -> None:
        self._provider: Provider | None = None
        self._widgets: Any = None
        self._chains = Chains()
        self._translator = QTranslator()
        folder = Path(__file__).parent / "resources" / "i18n"
        if self._translator.load(f"movehab_{QgsApplication.locale()}", str(folder)):
            QCoreApplication.installTranslator(self._translator)

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            self._chains.show()

    def initGui(self) -> None:
        from .algorithms.widgets.registry import Widgets  # qgis_process has no use for them

        self.initProcessing()
        self._widgets = self._widgets or Widgets()

    def unload(self) -> None:
        if self._widgets is not None:
            self._widgets.remove()
            self._widgets = None
        if self._provider is not None:
            self._chains.hide()
            QgsApplication.processingRegistry().removeProvider("movehab")
            self._provider = None
        QCoreApplication.removeTranslator(self._translator)
