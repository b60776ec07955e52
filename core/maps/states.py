"""The map of the likeliest state."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..landscape.grid import Grid
from ..runtime.types import Array
from .legend import COLOURS, pale
from .surface import Surface

_MOST_KEPT_CELLS = 250_000_000  # of one byte each


def with_likeliest_state(probabilities: Surface) -> tuple[Surface, Surface]:
    """The same map with a band for each state, and that of each cell's state, counted from 1.

    The first is written first, and keeps its states so that the rasters need not be read again.
    """
    kept: dict[Grid, Array] = {}

    def shares(part: Grid) -> Array:
        values = probabilities.evaluate(part)
        if probabilities.grid.size <= _MOST_KEPT_CELLS:
            kept[part] = _likeliest(values)
        return values

    def states(part: Grid) -> Array:
        numbers = kept.pop(part) if part in kept else _likeliest(probabilities.evaluate(part))
        values = numbers.astype(np.float32)
        values[numbers == 0] = np.nan
        return values[None]

    classes = tuple(
        (number + 1, name, pale(COLOURS[number % len(COLOURS)]))
        for number, name in enumerate(probabilities.bands)
    )
    title, contents = "Likeliest state", replace(probabilities.contents, classes=classes)
    likeliest = Surface(title, "classes", probabilities.grid, [title], states, contents)
    return replace(probabilities, evaluate=shares), likeliest


def _likeliest(values: Array) -> Array:
    """0 for NoData. Several times as quick as argmax over the bands."""
    numbers, best = (~np.isnan(values[0])).view(np.uint8), values[0]
    for number, band in enumerate(values[1:], 2):
        np.maximum(numbers, (band > best) * np.uint8(number), out=numbers)
        best = np.maximum(best, band) if number < len(values) else best
    return numbers
