"""What MoveHab's widgets share."""

from __future__ import annotations

from typing import Any

from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

# QGIS keeps only the C++ half of a wrapper, and Python would collect the other while it is in use.
_IN_USE: set[Wrapper] = set()


class Wrapper(QgsAbstractProcessingParameterWidgetWrapper):
    """Subclasses give `draw`, `setWidgetValue` and `widgetValue`."""

    def __init__(self, parameter: Any, mode: Any) -> None:
        super().__init__(parameter, mode)
        _IN_USE.add(self)

    def draw(self) -> QWidget:
        raise NotImplementedError

    def createWidget(self) -> QWidget:
        """In a plain frame, since QGIS also drops the Python half of the widget that it gets."""
        frame, self._widget, in_use = QWidget(), self.draw(), _IN_USE
        layout = QVBoxLayout(frame)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._widget)
        frame.setToolTip(self.parameterDefinition().toolTip())
        frame.setFocusProxy(self._widget)
        self._widget.destroyed.connect(lambda: in_use.discard(self))
        return frame

    def announce_change(self) -> None:
        self.widgetValueHasChanged.emit(self)
