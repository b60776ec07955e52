"""The plane of the track, and the way to and from a layer's own CRS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..runtime.types import Array
from ..tracks.ground import Frame

Reproject = Callable[[str, str, Array, Array], tuple[Array, Array]]  # from, to, x, y


def same_plane(source: str, target: str, x: Array, y: Array) -> tuple[Array, Array]:
    return x, y


@dataclass(frozen=True)
class Plane:
    frame: Frame
    reproject: Reproject
