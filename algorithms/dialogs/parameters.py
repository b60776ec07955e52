"""Kinds of parameter. A setting's type, choices, range and default come from core.settings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from qgis import core
from qgis.core import Qgis
from qgis.PyQt.QtCore import QCoreApplication

from ...core.settings import declarations

Source = Qgis.ProcessingSourceType
_WIDGET_MAKER = f"{__name__.removesuffix('.dialogs.parameters')}.widgets.registry.Maker"
_LARGEST = 2e9  # what a box for whole numbers holds


def tr(text: str) -> str:
    return QCoreApplication.translate("MoveHab", text)


@dataclass(frozen=True)
class Parameter:
    name: str
    label: str
    help: str
    make: Callable[..., core.QgsProcessingParameterDefinition]
    advanced: bool = False
    widget: str = ""  # one of widgets/registry.py, in place of QGIS's own

    def definition(self) -> core.QgsProcessingParameterDefinition:
        definition = self.make(self.name, tr(self.label))
        definition.setHelp(tr(self.help))
        if self.advanced:
            definition.setFlags(definition.flags() | Qgis.ProcessingParameterFlag.Advanced)
        if self.widget:
            route = {"class": _WIDGET_MAKER, "widget_type": widget_type(self.widget)}
            definition.setMetadata({"widget_wrapper": route})
        return definition


def widget_type(name: str) -> str:
    return f"movehab_{name}"


def drawn_as(widget: str, parameter: Parameter) -> Parameter:
    return replace(parameter, widget=widget)


def advanced(*parameters: Parameter) -> list[Parameter]:
    return [replace(parameter, advanced=True) for parameter in parameters]


def plain(name: str, label: str, help: str, kind: type, *values: Any, **options: Any) -> Parameter:
    """Any QGIS parameter; optional unless stated."""
    options.setdefault("optional", True)
    return Parameter(name, label, help, lambda name, label: kind(name, label, *values, **options))


def choice(
    name: str, label: str, help: str, options: tuple[str, ...], default: str = ""
) -> Parameter:
    fixed = {"defaultValue": default or options[0], "usesStaticStrings": True, "optional": False}
    kind = core.QgsProcessingParameterEnum
    return drawn_as("choice", plain(name, label, help, kind, list(options), **fixed))


def flag(name: str, label: str, help: str, default: bool = False) -> Parameter:
    return plain(name, label, help, core.QgsProcessingParameterBoolean, default, optional=False)


def text(name: str, label: str, help: str, default: str = "", lines: bool = False) -> Parameter:
    string = plain(name, label, help, core.QgsProcessingParameterString, default or None, lines)
    return drawn_as("formula", string) if name.endswith("FORMULA") else string


def number(
    name: str,
    label: str,
    help: str,
    default: float | None,
    whole: bool,
    low: float = 0,
    high: float = _LARGEST,
) -> Parameter:
    kinds = Qgis.ProcessingNumberParameterType
    options = {"optional": default is None, "minValue": low, "maxValue": high}
    kind = kinds.Integer if whole else kinds.Double
    return plain(name, label, help, core.QgsProcessingParameterNumber, kind, default, **options)


def setting(record: type, name: str, label: str, help: str, **options: Any) -> Parameter:
    declared = declarations(record)[name.lower()]
    if declared.choices:
        return choice(name, label, help, declared.choices, declared.default)
    if declared.kind is bool:
        return flag(name, label, help, declared.default)
    if declared.kind is str:
        return text(name, label, help, declared.default, **options)
    if declared.unit not in label.lower() and not label.endswith(")"):
        label = f"{label} ({declared.unit})"
    whole, high = declared.kind is int, min(declared.high, _LARGEST)
    return number(name, label, help, declared.default, whole, declared.low, high)


def field(name: str, label: str, help: str, parent: str = "INPUT") -> Parameter:
    return plain(name, label, help, core.QgsProcessingParameterField, None, parent)


def source(name: str, label: str, help: str, *kinds: Any, optional: bool = True) -> Parameter:
    return plain(
        name, label, help, core.QgsProcessingParameterFeatureSource, list(kinds), optional=optional
    )


def layers(name: str, label: str, help: str, kind: Any = Source.Raster) -> Parameter:
    return plain(name, label, help, core.QgsProcessingParameterMultipleLayers, kind)


def _output(name: str, label: str, help: str, kind: type, *values: Any, usual: bool) -> Parameter:
    return plain(name, label, help, kind, *values, createByDefault=usual)


def sink(
    name: str, label: str, help: str, kind: Any = Source.Vector, usual: bool = True
) -> Parameter:
    return _output(name, label, help, core.QgsProcessingParameterFeatureSink, kind, usual=usual)


def raster(name: str, label: str, help: str, usual: bool = True) -> Parameter:
    return _output(name, label, help, core.QgsProcessingParameterRasterDestination, usual=usual)


def file(name: str, label: str, help: str, pattern: str) -> Parameter:
    return _output(
        name, label, help, core.QgsProcessingParameterFileDestination, pattern, usual=True
    )


folder = partial(_output, kind=core.QgsProcessingParameterFolderDestination)
