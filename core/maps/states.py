"""The map of the likeliest state."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..landscape.grid import Grid
from ..runtime.types import Array
from .legend import COLOURS, pale
from .surface import Surface


def likeliest_state(probabilities: Surface) -> Surface:
    """From a band for each state to each cell's state, counted from 1."""

    def states(part: Grid) -> Array:
        values = probabilities.evaluate(part)
        return np.where(np.isnan(values[0]), np.nan, np.nan_to_num(values).argmax(axis=0) + 1)[None]

    classes = tuple(
        (number + 1, name, pale(COLOURS[number % len(COLOURS)]))
        for number, name in enumerate(probabilities.bands)
    )
    title, contents = "Likeliest state", replace(probabilities.contents, classes=classes)
    return Surface(title, "classes", probabilities.grid, [title], states, contents)
