"""Many places in another CRS, from a few of them.

Over a study area a change of CRS is all but a polynomial, which is far quicker and leaves threads
free. Where it is none, as across a pole or the antimeridian, each place is moved by itself.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev

from ..runtime.types import Array
from .grid import bounds_of
from .plane import Reproject

_MANY = 50_000
_PIECE = 30_000
_TERMS = 6  # along each axis
_NODES = chebyshev.chebpts1(_TERMS)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS - 1))
_CHECKS = np.linspace(-1, 1, 17)
# The error that is let pass: for scattered places a share of their extent, 1 mm in 100 km; for a
# map's cells a share of one, within which the kinks of a national datum shift mostly stay.
_OF_EXTENT, _OF_CELL = 1e-8, 1e-3


def _terms(at: Array) -> Array:
    """(terms, places), for places from -1 to 1."""
    return chebyshev.chebvander(at.ravel(), _TERMS - 1).T


def _on_lattice(series: Array, across: Array, down: Array) -> Array:
    return _terms(down).T @ series @ _terms(across)


def warp(reproject: Reproject, source: str, target: str, x: Array, y: Array) -> tuple[Array, Array]:
    """As `reproject`, for x and y that broadcast."""
    x, y = np.asarray(x), np.asarray(y)
    if np.broadcast(x, y).size >= _MANY and (moved := _by_series(reproject, source, target, x, y)):
        return moved
    return reproject(source, target, *np.broadcast_arrays(x, y))


def _by_series(
    reproject: Reproject, source: str, target: str, x: Array, y: Array
) -> tuple[Array, Array] | None:
    west, south, east, north = bounds_of(x, y)
    if not (0 < east - west < np.inf and 0 < north - south < np.inf):
        return None
    middle, half = np.array([[west + east, south + north], [east - west, north - south]]) / 2
    steps = np.append(_NODES, _CHECKS)
    known = np.array(np.meshgrid(*(middle[:, None] + half[:, None] * steps)))
    exact = np.array(reproject(source, target, *known))
    if np.array_equal(exact, known):  # two names of one plane
        return x, y
    if not np.isfinite(exact).all():
        return None
    origin = exact[:, :1, :1]
    series = _TO_SERIES @ (exact - origin)[:, :_TERMS, :_TERMS] @ _TO_SERIES.T
    series[:, :1, :1] += origin
    is_lattice = x.ndim == y.ndim == 2 and x.shape[0] == y.shape[1] == 1
    share = _OF_CELL / max(x.size, y.size) if is_lattice else _OF_EXTENT
    errors = np.abs(_on_lattice(series, _CHECKS, _CHECKS) - exact[:, _TERMS:, _TERMS:])
    if errors.max() > share * np.ptp(exact, axis=(1, 2)).max():
        return None
    across, down = (x - middle[0]) / half[0], (y - middle[1]) / half[1]
    moved = (_on_lattice if is_lattice else _scattered)(series, across, down)
    return moved[0], moved[1]


def _scattered(series: Array, across: Array, down: Array) -> Array:
    shape = np.broadcast(across, down).shape
    across, down = (np.broadcast_to(axis, shape).ravel() for axis in (across, down))
    moved = np.empty((2, len(across)))
    for first in range(0, len(across), _PIECE):
        some = slice(first, first + _PIECE)
        by_down = np.dot(series.reshape(-1, _TERMS), _terms(across[some])).reshape(2, _TERMS, -1)
        np.einsum("akn,kn->an", by_down, _terms(down[some]), out=moved[:, some])
    return moved.reshape(2, *shape)
