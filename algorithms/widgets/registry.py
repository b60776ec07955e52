"""Tell QGIS of the widgets. A parameter asks for one by name, in its metadata."""

from __future__ import annotations

from typing import Any

from qgis.gui import (
    QgsGui,
    QgsProcessingBatchAlgorithmDialogBase,
    QgsProcessingGui,
    QgsProcessingParameterWidgetFactoryInterface,
)

from ..dialogs.parameters import widget_type
from .formula import Formula
from .grouping import GroupBy
from .lists import Choice, TimeZone

_WRAPPERS = {
    widget_type("choice"): Choice,
    widget_type("time_zone"): TimeZone,
    widget_type("formula"): Formula,
    widget_type("by"): GroupBy,
}


class Maker:
    """Processing's dialogs call this class for a field, and take whatever it returns.

    They could ask QGIS's registry, but that destroys a wrapper written in Python as it hands it
    back to Python. The modeler's field asks the registry from C++, where it works.
    """

    def __new__(cls, parameter: Any, dialog: Any, row: int, column: int, widget_type: str) -> Any:
        if hasattr(dialog, "childId"):
            wrapper = QgsGui.processingGuiRegistry().createModelerParameterWidget(
                dialog.model, dialog.childId, parameter, dialog.context
            )
        else:
            modes = QgsProcessingGui.WidgetType
            batch = isinstance(dialog, QgsProcessingBatchAlgorithmDialogBase)
            wrapper = _WRAPPERS[widget_type](parameter, modes.Batch if batch else modes.Standard)
        wrapper.setDialog(dialog)
        return wrapper


class _Factory(QgsProcessingParameterWidgetFactoryInterface):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def parameterType(self) -> str:
        return self._name

    def createWidgetWrapper(self, parameter: Any, kind: Any) -> Any:
        return _WRAPPERS[self._name](parameter, kind)


class Widgets:
    def __init__(self) -> None:
        self._factories = [_Factory(name) for name in _WRAPPERS]
        for factory in self._factories:
            QgsGui.processingGuiRegistry().addParameterWidgetFactory(factory)

    def remove(self) -> None:
        while self._factories:
            QgsGui.processingGuiRegistry().removeParameterWidgetFactory(self._factories.pop())
