"""What a raster's codes are called, and their colours."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from qgis.core import Qgis, QgsRasterLayer
from qgis.PyQt.QtGui import QColor

_USAGE = Qgis.RasterAttributeTableFieldUsage
_MOST_ROWS = 20_000  # a longer attribute table is a histogram


@dataclass(frozen=True)
class Legend:
    names: dict[float, str] = field(default_factory=dict)
    colours: dict[float, str] = field(default_factory=dict)

    def over(self, other: Legend) -> Legend:
        return Legend(other.names | self.names, other.colours | self.colours)

    def distinct_names(self) -> dict[float, str]:
        """Two codes of one name stay two classes."""
        counts = Counter(self.names.values())
        return {
            code: name if counts[name] == 1 else f"{name} ({code:g})"
            for code, name in self.names.items()
        }


def _number(value: Any) -> float | None:
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return None


def _legend_of(entries: list[tuple[Any, Any, str]]) -> Legend:
    """From (code, label, colour). A label that is only a number names nothing."""
    legend = Legend()
    for value, label, colour in entries:
        if (code := _number(value)) is None:
            continue
        name = " ".join(label.split()) if isinstance(label, str) else ""
        if any(letter.isalpha() for letter in name) and _number(name) is None:
            legend.names[code] = name
        if colour:
            legend.colours[code] = colour
    return legend


def stored_legend(band: Any) -> Legend:
    """Of a GDAL band: its attribute table, category names, CF flags and palette."""
    entries = [(code, name, "") for code, name in enumerate(band.GetCategoryNames() or [])]
    codes = (band.GetMetadataItem("flag_values") or "").strip("{}").split(",")
    meanings = (band.GetMetadataItem("flag_meanings") or "").split()
    if len(codes) == len(meanings):
        entries += [(code, name, "") for code, name in zip(codes, meanings, strict=True)]
    palette = band.GetColorTable()
    for code in range(palette.GetCount() if palette else 0):
        entries.append((code, "", QColor(*palette.GetColorEntry(code)[:3]).name()))
    table = band.GetDefaultRAT()
    if table is None or table.GetRowCount() > _MOST_ROWS:
        return _legend_of(entries)
    across = range(table.GetColumnCount())
    # QGIS numbers the usages as GDAL does.
    fields = [(table.GetNameOfCol(at), _USAGE(table.GetUsageOfCol(at))) for at in across]
    rows = [
        [table.GetValueAsString(row, at) for at in across] for row in range(table.GetRowCount())
    ]
    return _from_table(fields, rows).over(_legend_of(entries))


def layer_legends(layer: QgsRasterLayer, by_path: bool) -> list[Legend]:
    """For each band: the layer's style, and below it a table beside the file (.vat.dbf)."""
    styled = layer
    if by_path:  # Processing opens a path without its saved style
        saved = os.path.isfile(layer.styleURI())
        styled = QgsRasterLayer(layer.source(), "", "gdal") if saved else QgsRasterLayer()
    legends = []
    for band in range(1, layer.bandCount() + 1):
        legend = _from_style(styled.renderer(), band)
        if (table := layer.attributeTable(band)) and len(table.data()) <= _MOST_ROWS:
            fields = [(one.name, one.usage) for one in table.fields()]
            legend = legend.over(_from_table(fields, table.data()))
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
    return _legend_of([(item.value, item.label, item.color.name()) for item in items])


def _from_table(fields: list[tuple[str, Any]], rows: list[list[Any]]) -> Legend:
    """From a raster attribute table, whose fields are (name, usage)."""
    columns = [list(values) for values in zip(*rows, strict=True)]

    def column(usage: Any, name: str = "") -> list[Any]:
        places = [at for at, one in enumerate(fields) if one[1] == usage]
        places += [at for at, one in enumerate(fields) if one[0].lower() == name]
        return columns[places[0]] if places and columns else []

    def distinct_names(labels: list[Any]) -> int:
        names = _legend_of([(at, label, "") for at, label in enumerate(labels)]).names.values()
        return len({name for name in names if not name.startswith("#")})

    if column(_USAGE.Min) != column(_USAGE.Max):
        return Legend()  # ranges of a continuous value
    codes = column(_USAGE.MinMax, "value") or column(_USAGE.Min) or list(range(len(rows)))
    # The text that tells the most classes apart; of equals, the one marked as the name.
    labels = max([column(_USAGE.Name), *columns], key=distinct_names)
    channels = [
        [_number(value) or 0 for value in column(usage, name)]
        for usage, name in ((_USAGE.Red, "red"), (_USAGE.Green, "green"), (_USAGE.Blue, "blue"))
    ]
    scale = 255 if max(sum(channels, []), default=0) <= 1 else 1  # ArcGIS may count from 0 to 1
    colours = [
        QColor(*(min(round(scale * share), 255) for share in rgb)).name()
        for rgb in zip(*channels, strict=False)
    ]
    blanks = [""] * len(rows)
    return _legend_of(list(zip(codes, labels or blanks, colours or blanks, strict=True)))
