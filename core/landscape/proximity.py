"""How near a place is to the features of a vector layer."""

from __future__ import annotations

import numpy as np

from ..runtime.types import Array
from .covariates import Layer
from .plane import Plane
from .recipes import Recipe
from .vectors import Features


class _OfDistance(Layer):
    """The distance itself, or with a radius, exp(-distance / radius)."""

    def __init__(self, name: str, metres: Layer, radius: float | None) -> None:
        self.name, self._metres, self._radius = name, metres, radius

    def sample(self, x: Array, y: Array, time: Array, mirror: bool = False) -> Array:
        metres = self._metres.sample(x, y, time, mirror)
        return metres if self._radius is None else np.exp(-metres / self._radius)


def distance(recipe: Recipe, source: Features, plane: Plane) -> Layer:
    return _OfDistance(recipe.text(), source.distance, None)


def decay(recipe: Recipe, source: Features, plane: Plane) -> Layer:
    return _OfDistance(recipe.text(), source.distance, recipe.radius)
