"""Aspect and other compass directions, where 359 degrees lies beside 1.

A direction is offered as its cosine and sine (northness and eastness), both 0 on flat ground.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.ndimage import binary_fill_holes

from ..runtime.journal import Journal
from ..runtime.types import Array
from .covariates import Layer
from .rasters import Raster
from .series import Series
from .vectors import Features

COMPONENTS = {"cos": np.cos, "sin": np.sin}
_FLAT = -1  # as ArcGIS writes it
_MARGIN = 256  # cells around a window within which flat ground is recognised
_NAMED = re.compile(
    r"aspe[ckt]|exposi|esposiz|orienta|azimut|richtung|direction|bearing"
    r"|(?<![a-z])(?:asp|w?dir|expo)(?![a-z])"
)
_TRANSFORMED = re.compile(r"(?<![a-z])(?:cos|sin|cosine|sine)(?![a-z])|northness|eastness")


def component_name(function: str, name: str) -> str:
    return f"{function}({name})"


def with_directions(layers: Iterable[Layer | Features], journal: Journal) -> list[Layer | Features]:
    """The layers, each direction followed by its two components."""
    result: list[Layer | Features] = []
    for layer in layers:
        result.append(layer)
        if isinstance(layer, Features):
            continue
        rasters = layer.rasters if isinstance(layer, Series) else [layer]
        first = rasters[0]
        if layer.categorical or not isinstance(first, Raster):
            continue
        if not (turn := _full_turn(layer.name, first.survey)):
            continue
        layer.in_default_formula = False
        signed = bool(np.nanmin(first.survey) < 1.5 * _FLAT)
        # QGIS and GDAL leave flat ground as NoData. A dated direction is no aspect.
        read = first.read if isinstance(layer, Series) else partial(_with_flats, first)
        for function, of_angle in COMPONENTS.items():
            name = component_name(function, layer.name)
            component = partial(_component, of_angle, turn, signed)
            if isinstance(layer, Series):
                dated = [
                    Raster(name, one.grid, partial(component, one.read))
                    for one in rasters
                    if isinstance(one, Raster)
                ]
                result.append(layer.with_rasters(dated, name))
            else:
                result.append(Raster(name, first.grid, partial(component, read)))
        journal.method(
            "'{direction_layer}' was taken as a direction in {direction_unit}, and entered as its "
            "cosine and sine (northness and eastness), both 0 on flat ground.",
            direction_layer=layer.name,
            direction_unit="degrees" if turn == 360 else "radians",
        )
    return result


def _full_turn(name: str, survey: Array) -> float:
    """360 or 2 pi for a direction, by its name and range or by its values alone; else 0."""
    values = survey[np.isfinite(survey)]
    if values.size == 0 or values.min() < -180 or values.max() > 361:
        return 0
    low = float(values.min())
    high = float(values.max())
    if _NAMED.search(name.lower()) and not _TRANSFORMED.search(name.lower()):
        if high > 45:
            return 360
        if high - low > 4 and high < 6.3 and low > -3.2 and (values % 1).any():
            return 2 * np.pi
    if low < _FLAT or high <= 355:
        return 0
    # Neighbouring cells on either side of north differ by nearly a whole turn.
    jumps = np.abs(np.concatenate([np.diff(survey, axis=axis).ravel() for axis in (0, 1)]))
    across_north = (jumps > 320).sum()
    opposite = (np.abs(jumps - 180) < 20).sum()
    all_round = np.histogram(values, 12, (0, 360))[0].min() > 0.01 * values.size
    wraps = across_north > max(2.0 * float(opposite), 0.002 * values.size)
    return 360 if all_round and wraps else 0


def _with_flats(raster: Raster, row: int, column: int, rows: int, columns: int) -> Array:
    """A window in which NoData that values enclose is infinite, to mark it as flat."""
    values = raster.read(row, column, rows, columns)
    if not np.isnan(values).any():
        return values
    top, left = max(row - _MARGIN, 0), max(column - _MARGIN, 0)
    bottom = min(row + rows + _MARGIN, raster.grid.rows)
    right = min(column + columns + _MARGIN, raster.grid.columns)
    enclosed = binary_fill_holes(~np.isnan(raster.read(top, left, bottom - top, right - left)))
    enclosed = enclosed[row - top :, column - left :][:rows, :columns]
    return np.where(enclosed & np.isnan(values), np.inf, values)


def _component(
    of_angle: Callable[[Array], Array],
    turn: float,
    signed: bool,
    read: Callable[..., Array],
    *window: int,
) -> Array:
    angles = read(*window)
    flat = angles > turn + 0.5
    if not signed:
        flat |= angles < 0
    return np.where(flat, 0, of_angle(np.where(flat, 0, angles) * (2 * np.pi / turn)))
