"""Coordinate systems by pyproj, for work without QGIS. Bare metres do not need it."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.types import Array
from .projections import Projections
from .rows import CrsText

if TYPE_CHECKING:
    from pyproj import CRS, Transformer


@lru_cache(64)
def _system(text: str) -> CRS | None:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS(text.removeprefix("PROJ:").removeprefix("WKT:"))
    except CRSError:
        return None


@lru_cache(64)
def _transformer(source: str, target: str) -> Transformer:
    from pyproj import Transformer

    return Transformer.from_crs(source, target, always_xy=True)


class PyprojProjections(Projections):
    def __init__(self) -> None:
        super().__init__()
        self._known: dict[str, CRS] = {}

    def named(self, text: str) -> str:
        if not text or (system := _system(text)) is None:
            return ""
        for key, known in list(self._known.items()):
            if known.equals(system, ignore_axis_order=True):
                return key
        self._known[system.to_wkt()] = system
        return system.to_wkt()

    def title(self, key: str) -> str:
        return self._known[key].name

    def is_geographic(self, key: str) -> bool:
        return bool(key) and self._known[key].is_geographic

    def metres_per_unit(self, key: str) -> float:
        return self._known[key].axis_info[0].unit_conversion_factor if key else 1.0

    def degrees_of(self, key: str) -> str:
        geodetic = self._known[key].geodetic_crs
        return "" if geodetic is None else self.named(geodetic.to_wkt())

    def transform(self, source: str, target: str, points: Array) -> Array:
        from pyproj.exceptions import ProjError

        try:
            transformer = _transformer(source, target)
        except ProjError:  # such as from a local grid, which has no place on Earth
            return np.full_like(points, np.nan)
        # pyproj takes an array of one value for a scalar, so spare points go along.
        x, y = np.vstack([points, np.zeros((2, 2))]).T
        return np.column_stack(transformer.transform(x, y))[: len(points)]


def crs_text(key: str) -> CrsText:
    if not key or (system := _system(key)) is None:
        return CrsText()
    authority = system.to_authority(min_confidence=100)
    return CrsText(key, ":".join(authority) if authority else f"WKT:{key}")
