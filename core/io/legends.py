"""What a raster's codes are called, and their colours."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

# What the fields of a raster attribute table are for, as GDAL and QGIS number it.
_NAME, _MIN, _MAX, _VALUE, _RED, _GREEN, _BLUE = range(2, 9)
MOST_ROWS = 20_000  # a longer attribute table is a histogram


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


def legend_of(entries: list[tuple[Any, Any, str]]) -> Legend:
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
        entries.append((code, "", _colour(palette.GetColorEntry(code)[:3])))
    table = band.GetDefaultRAT()
    if table is None or table.GetRowCount() > MOST_ROWS:
        return legend_of(entries)
    across = range(table.GetColumnCount())
    fields = [(table.GetNameOfCol(at), table.GetUsageOfCol(at)) for at in across]
    rows = [
        [table.GetValueAsString(row, at) for at in across] for row in range(table.GetRowCount())
    ]
    return table_legend(fields, rows).over(legend_of(entries))


def table_legend(fields: list[tuple[str, int]], rows: list[list[Any]]) -> Legend:
    """From a raster attribute table, whose fields are (name, usage)."""
    columns = [list(values) for values in zip(*rows, strict=True)]

    def column(usage: int, name: str = "") -> list[Any]:
        places = [at for at, one in enumerate(fields) if one[1] == usage]
        places += [at for at, one in enumerate(fields) if one[0].lower() == name]
        return columns[places[0]] if places and columns else []

    def distinct_names(labels: list[Any]) -> int:
        names = legend_of([(at, label, "") for at, label in enumerate(labels)]).names.values()
        return len({name for name in names if not name.startswith("#")})

    if column(_MIN) != column(_MAX):
        return Legend()  # ranges of a continuous value
    codes = column(_VALUE, "value") or column(_MIN) or list(range(len(rows)))
    # The text that tells the most classes apart; of equals, the one marked as the name.
    labels = max([column(_NAME), *columns], key=distinct_names)
    channels = [
        [_number(value) or 0 for value in column(usage, name)]
        for usage, name in ((_RED, "red"), (_GREEN, "green"), (_BLUE, "blue"))
    ]
    scale = 255 if max(sum(channels, []), default=0) <= 1 else 1  # ArcGIS may count from 0 to 1
    colours = [_colour(scale * share for share in rgb) for rgb in zip(*channels, strict=False)]
    blanks = [""] * len(rows)
    return legend_of(list(zip(codes, labels or blanks, colours or blanks, strict=True)))


def _colour(channels: Iterable[float]) -> str:
    """From red, green and blue, each 0 to 255."""
    return "#" + "".join(f"{min(max(round(channel), 0), 255):02x}" for channel in channels)
