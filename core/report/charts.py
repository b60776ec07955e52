"""Figures, each drawn from a table so that every plot can also be had as numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from ..maps.legend import CHANGE_COLOURS, CLASS_LABELS, COLOURS, RAMP, breaks
from ..maps.surface import Surface
from ..runtime.types import Array

_MOST_PANELS, _MOST_SERIES = 12, 12
_MORE_PANELS = f" The first {_MOST_PANELS} panels are shown; the table has all."
OBSERVED, ALL_STATES = "observed", "all states"
_MOST_NAMED = 96  # rows of a plot that have room for a label; of more, every so many get one


@dataclass(frozen=True)
class Chart:
    name: str
    caption: str
    table: pd.DataFrame | None
    draw: Callable[[], Figure]
    locations: bool = False
    plot: Plot | None = None  # which can draw a part of the table


def plain(text: object, most: int = 60) -> str:
    """Users' text, guarded: matplotlib reads what stands between two $ as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")


def _list_levels(axes: Axes, levels: Array, named: bool) -> None:
    shown = range(len(levels) - 1, -1, -1 - len(levels) // _MOST_NAMED) if named else []
    axes.set_yticks(shown, [plain(levels[at], 30) for at in shown])
    axes.set_ylim(len(levels) - 0.5, -0.5)


def logarithmic_x(axes: Axes) -> None:
    """With plain numbers. Left alone, a narrow range gets crowded powers of ten."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 100 * low:
        narrow = high < 5 * low
        axes.xaxis.set_major_locator(MaxNLocator(4) if narrow else LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _columns(panels: int) -> int:
    return 2 if panels == 4 else min(panels, 3)


def _panels(count: int, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    columns = _columns(count)
    rows = ceil(count / columns)
    figure = Figure(((6.2, 8.4, 9.6)[columns - 1], height * rows + 0.4), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


@dataclass(frozen=True)
class Plot:
    """Which columns go where. Rows with a `level` are drawn as points on a list of levels.

    `labels` gives a panel's two axis titles. Columns `lower` and `upper` make bands. The
    series called "observed", or all with `bars`, are drawn as bars.
    """

    x: str
    y: str
    labels: Callable[[str], tuple[str, str]]
    panel: str = ""
    series: str = ""
    level: str = ""
    reference: float | None = None
    diagonal: bool = False
    bars: bool = False
    log_x: bool = False
    titled: bool = False
    y_range: tuple[float, float] | None = None

    def chart(self, name: str, caption: str, table: pd.DataFrame) -> list[Chart]:
        """One chart, or none for an empty table."""
        if table.empty:
            return []
        caption = caption.removesuffix(_MORE_PANELS)
        if self.panel and table[self.panel].nunique() > _MOST_PANELS:
            caption += _MORE_PANELS
        return [Chart(name, caption, table, lambda: self._figure(table), plot=self)]

    def _figure(self, table: pd.DataFrame) -> Figure:
        panels = list(table.groupby(self.panel, sort=False)) if self.panel else [("", table)]
        panels = panels[:_MOST_PANELS]
        levels = max(panel[self.level].nunique() for _, panel in panels) if self.level else 0
        only_lists = levels > 0 and bool(table[self.level].ne("").all())
        height = np.clip(0.9 + 0.22 * levels, 1.6 if only_lists and not self.series else 2.7, 22)
        figure, all_axes = _panels(len(panels), float(height))
        names = table[self.series].unique().tolist() if self.series else [""]
        coloured, handles = [name for name in names if name != OBSERVED], {}
        one_list = only_lists and len({tuple(p[self.level].unique()) for _, p in panels}) == 1
        for place, (axes, (title, panel)) in enumerate(zip(all_axes, panels, strict=True)):
            groups = list(panel.groupby(self.series, sort=False)) if self.series else [("", panel)]
            listed = bool(self.level) and bool(panel[self.level].ne("").all())
            for number, (name, rows) in enumerate(groups):
                colour = (
                    COLOURS[coloured.index(name) % len(COLOURS)] if name in coloured else "#999999"
                )
                if listed:
                    shift = 0.6 * ((number + 0.5) / len(groups) - 0.5)
                    handles[name] = self._points(
                        axes, rows, panel[self.level].unique(), shift, colour
                    )
                elif name == ALL_STATES:  # dashed, or it would hide a state that stands alone
                    (handles[name],) = axes.plot(rows[self.x], rows[self.y], "k--", linewidth=0.9)
                else:
                    handles[name] = self._curve(axes, rows, colour, self.bars or name == OBSERVED)
            if listed:  # panels side by side that list the same names show them once
                named = not one_list or place % _columns(len(panels)) == 0
                _list_levels(axes, panel[self.level].unique(), named)
            self._dress(axes, str(title), listed)
        shown = [name for name in handles if name]
        if 1 < len(handles) <= _MOST_SERIES:
            figure.legend(
                [handles[name] for name in shown],
                [" " + plain(name) for name in shown],  # a leading _ would hide the entry
                loc="outside lower center",
                ncols=min(len(shown), 4),
                frameon=False,
                fontsize=9,
            )
        return figure

    def _curve(self, axes: Axes, rows: pd.DataFrame, colour: str, bars: bool) -> Any:
        x, y = rows[self.x].to_numpy(float), rows[self.y].to_numpy(float)
        if bars:
            width = np.gradient(x) if len(x) > 1 else 1.0
            return axes.bar(x, y, 0.92 * width, color=colour, alpha=0.55, linewidth=0)
        if "lower" in rows:
            axes.fill_between(
                x,
                rows.lower.astype(float),
                rows.upper.astype(float),
                color=colour,
                alpha=0.16,
                linewidth=0,
            )
        return axes.plot(x, y, color=colour, marker="o" * (len(x) < 14), markersize=3.5)[0]

    def _points(
        self, axes: Axes, rows: pd.DataFrame, levels: Array, shift: float, colour: str
    ) -> Any:
        places = pd.Index(levels).get_indexer(pd.Index(rows[self.level])) + shift
        if "lower" in rows:
            axes.hlines(places, rows.lower.astype(float), rows.upper.astype(float), colour)
        return axes.plot(rows[self.y].to_numpy(float), places, "o", color=colour, markersize=4.5)[0]

    def _dress(self, axes: Axes, title: str, listed: bool) -> None:
        across, up = self.labels(title)[:: -1 if listed else 1]
        axes.set_xlabel(plain(across), fontsize=9)
        axes.set_ylabel(plain(up), fontsize=9)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        guide: dict[str, Any] = {
            "color": "#666666",
            "linewidth": 0.7,
            "linestyle": "--",
            "zorder": 0,
        }
        if self.titled:
            axes.set_title(plain(title, 45), fontsize=10)
        if self.log_x and not listed:
            logarithmic_x(axes)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(5))
        if self.y_range:
            axes.set_ylim(self.y_range)
        if self.reference is not None:
            (axes.axvline if listed else axes.axhline)(self.reference, **guide)
        if self.diagonal:
            axes.axline((0, 0), slope=1, **guide)


def axes_named(across: str, up: str) -> Callable[[str], tuple[str, str]]:
    return lambda panel: (across.replace("{}", panel), up.replace("{}", panel))


def ramp_for(kind: str) -> Colormap:
    if kind == "change":
        return ListedColormap(
            [CHANGE_COLOURS[at * len(CHANGE_COLOURS) // 256] for at in range(256)]
        )
    colours = colormaps[RAMP](np.arange(256))
    colours[0, 3] = kind != "range"  # which is clear beyond its widest contour
    return ListedColormap(colours)


def map_chart(name: str, caption: str, surface: Surface, fixes: Array | None = None) -> Chart:
    """`fixes` is (2, n), in the map's CRS."""

    def draw() -> Figure:
        grid, values = surface.preview
        west, south, east, north = np.array(grid.bounds) / (unit := 1 if grid.degrees else 1000)
        count = len(surface.bands)
        width = (6.2, 3.3, 2.4)[1 if count == 4 else min(count, 3) - 1]
        height = float(np.clip(width * (north - south) / (east - west), 1.5, 6))
        figure, all_axes = _panels(count, height + 0.4)
        figure.set_figwidth(max(figure.get_figwidth(), 8.4))
        figure.set_layout_engine("compressed")
        edges = breaks(surface.kind, values)
        stepped = surface.kind in CLASS_LABELS
        norm = BoundaryNorm(edges, 256) if stepped else Normalize(edges[0], edges[-1])
        for axes, band, band_values in zip(all_axes, surface.bands, values, strict=True):
            image = axes.imshow(
                band_values,
                ramp_for(surface.kind),
                norm,
                extent=(west, east, south, north),
                interpolation="nearest",
            )
            if fixes is not None:
                x, y = fixes[:, :: 1 + fixes.shape[1] // 3000] / unit
                size = (3.5 if len(x) < 500 else 1.8) * (1 if count == 1 else 0.7)
                dots: dict[str, Any] = {
                    "mfc": COLOURS[4],
                    "mec": "white",
                    "mew": size / 10,
                    "ms": size,
                }
                axes.plot(x, y, "o", scalex=False, scaley=False, **dots)
            names = (
                ("Longitude (°)", "Latitude (°)")
                if grid.degrees
                else ("Easting (km)", "Northing (km)")
            )
            axes.set_xlabel(names[0], fontsize=9)
            if all_axes.index(axes) % _columns(count) == 0:  # between maps it would touch them
                axes.set_ylabel(names[1], fontsize=9)
            axes.tick_params(labelsize=8)
            axes.ticklabel_format(useOffset=False, style="plain")
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.set_title(plain(band) if count > 1 else "", fontsize=10)
        bar = figure.colorbar(
            image, ax=all_axes, shrink=0.8, format=FuncFormatter(lambda v, _: f"{v:.3g}")
        )
        if stepped:
            bar.set_ticks(list((edges[:-1] + edges[1:]) / 2), labels=CLASS_LABELS[surface.kind])
            bar.ax.tick_params(which="both", length=0)
        figure.suptitle(plain(surface.title, 110), fontsize=10)
        bar.ax.tick_params(labelsize=8)
        return figure

    return Chart(name, caption, None, draw, locations=True)
