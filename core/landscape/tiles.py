"""Rasters that are computed from others, tile by tile, and only where they are asked for."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..runtime.types import Array
from .covariates import Layer
from .grid import Grid
from .plane import Window
from .rasters import Raster
from .series import Series
from .tile_store import Compute, TileStore, whole_window

_HELD_WHOLE = 2_500_000  # cells


def read_padded(raster: Raster, window: Window) -> Array:
    """A new array, with NaN beyond the raster's edges."""
    values = np.full((window.rows, window.columns), np.nan)
    if inside := window.shared_with(whole_window(raster.grid)):
        values[inside.within(window)] = raster.read(*inside)
    return values


def computed_raster(grid: Grid, compute: Compute, store: TileStore | None = None) -> Raster:
    single = np.dtype(np.float32)
    raster = Raster("", grid, (store or TileStore()).reader(grid, compute, single))
    raster.held_whole, raster.dtype = grid.size <= _HELD_WHOLE, single
    return raster


def at_each_date(source: Layer, plan: Callable[[Raster, TileStore], Compute]) -> Layer:
    """A raster computed from a raster, or a series from a series."""
    store = TileStore()
    rasters = [
        computed_raster(raster.grid, plan(raster, store), store) for raster in rasters_of(source)
    ]
    return source.with_rasters(rasters) if isinstance(source, Series) else rasters[0]


def rasters_of(layer: Layer) -> list[Raster]:
    layers = layer.rasters if isinstance(layer, Series) else [layer]
    return [raster for raster in layers if isinstance(raster, Raster)]


def interpolate(values: Array, rows: Array, columns: Array) -> Array:
    """Bilinear, on the last two axes, at every pair of these fractional rows and columns."""
    for axis, positions in ((-1, columns), (-2, rows[:, None])):
        first = np.clip(positions.astype(int), 0, max(values.shape[axis] - 2, 0))
        low = values.take(first.ravel(), axis)
        high = values.take(first.ravel() + 1, axis, mode="clip")
        values = low + (high - low) * (positions - first).astype(values.dtype)
    return values
