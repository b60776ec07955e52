"""MoveHab: habitat selection and behaviour from animal tracks."""

from typing import Any

__version__ = "0.1.0"


def classFactory(iface: Any) -> Any:
    """QGIS's entry point. The import is inside so that the core works without QGIS."""
    from .plugin import Plugin

    return Plugin()
