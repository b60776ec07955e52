"""Smooth terms: columns, and penalties on their wiggliness.

Beyond the range of the data a smooth keeps its last value.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy.interpolate import CubicSpline, PPoly
from scipy.linalg import null_space

from ..fitting.quasirandom import unit_square
from ..landscape.recipes import PERIODS
from ..runtime import limits
from ..runtime.errors import MoveHabError
from ..runtime.types import Array
from .formula import Factor

_USUAL_SIZE = {"cubic": 10, "cyclic": 8, "tensor": 5, "thin_plate": 30, "lattice": 12}
_PLATE_KNOTS = 120
_FEWEST_VALUES = 5


@dataclass(frozen=True)
class Smooth:
    """`knots` has one array for each variable. `reduction` turns raw columns into the term's."""

    kind: str
    knots: list[Array]
    reduction: Array
    penalties: list[Array]

    @cached_property
    def _splines(self) -> list[CubicSpline]:
        return [_cardinal(knots, self.kind == "cyclic") for knots in self.knots]

    def columns(self, values: Sequence[Array]) -> Array:
        """(columns, *shape of the values)."""
        return self._mixed(values, self.reduction)

    def effect(self, values: Sequence[Array], slopes: Array) -> Array:
        """The columns times their slopes, without a column for each."""
        return self._mixed(values, self.reduction @ slopes[:, None])[0]

    def _mixed(self, values: Sequence[Array], mix: Array) -> Array:
        """`mix` is (raw columns, wanted ones)."""
        values = np.broadcast_arrays(*values)
        flat = [self._held(np.ravel(v), k) for v, k in zip(values, self.knots, strict=True)]
        if self.kind in ("cubic", "cyclic"):
            (spline,) = self._splines
            mixed = PPoly.construct_fast(spline.c @ mix, spline.x)(flat[0]).T
        else:
            mixed = mix.T @ self._raw(flat).T
        return mixed.reshape(len(mixed), *values[0].shape)

    def _held(self, values: Array, knots: Array) -> Array:
        cyclic = self.kind == "cyclic"
        return values % knots[-1] if cyclic else values.clip(knots.min(), knots.max())

    def _raw(self, values: Sequence[Array]) -> Array:
        if self.kind == "thin_plate":
            return _plate(values, self.knots)
        if self.kind == "lattice":
            margins = [_cells(v, edges) for v, edges in zip(values, self.knots, strict=True)]
        else:
            margins = [spline(v) for spline, v in zip(self._splines, values, strict=True)]
        return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), margins)


def build(factor: Factor, values: Sequence[Array], knots: Sequence[Array] = ()) -> Smooth:
    """The smooth for a factor, centred over the given values."""
    kind = {"te": "tensor", "icar": "lattice"}.get(factor.kind, "cubic")
    if factor.kind == "s" and len(values) == 2:
        kind = "thin_plate"
    elif factor.kind == "s" and factor.values[0].text() in PERIODS:
        kind = "cyclic"
    distinct = [np.unique(value) for value in values]
    fewest = min(map(len, distinct))
    if fewest < _FEWEST_VALUES:
        raise MoveHabError(
            f"{factor.text()} needs at least {_FEWEST_VALUES} distinct values, but there are only "
            f"{fewest}. Use a linear term or factor() instead."
        )
    size = factor.size or _USUAL_SIZE[kind]
    if kind == "thin_plate":
        knots, reduction, penalties = _thin_plate(values, size)
    else:
        limits.COEFFICIENTS.check(size ** len(values))
        if kind == "cyclic" and not knots:
            period = PERIODS[factor.values[0].name]
            knots = [np.linspace(0, period, min(size, fewest) + 1)]
        knots = knots or [_knots(kind, values, size) for values in distinct]
        penalties = _margin_penalties(kind, knots)
        reduction = np.eye(len(penalties[0]))
    means = Smooth(kind, list(knots), reduction, []).columns(values).mean(axis=1)
    centring = null_space(means[None, :])
    penalties = [centring.T @ penalty @ centring for penalty in penalties]
    return Smooth(kind, list(knots), reduction @ centring, penalties)


def _knots(kind: str, distinct: Array, size: int) -> Array:
    if kind == "lattice":
        return np.linspace(distinct[0], distinct[-1], size + 1)
    size = min(size, len(distinct))
    return np.quantile(distinct, np.linspace(0, 1, size))


def _cardinal(knots: Array, cyclic: bool) -> CubicSpline:
    """One cubic spline for each knot, which is 1 there and 0 at the others."""
    if cyclic:
        heights = np.eye(len(knots) - 1)
        return CubicSpline(knots, np.vstack([heights, heights[:1]]), bc_type="periodic")
    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")


def _cells(values: Array, edges: Array) -> Array:
    cell = np.searchsorted(edges[1:-1], values)
    return (cell[:, None] == np.arange(len(edges) - 1)) + 0 * values[:, None]  # NaN stays NaN


def _margin_penalties(kind: str, knots: Sequence[Array]) -> list[Array]:
    margins = []
    for places in knots:
        if kind == "lattice":  # intrinsic autoregression: squared differences of neighbours
            differences = np.diff(np.eye(len(places) - 1), axis=0)
            margins.append(differences.T @ differences)
        else:  # the integral of the squared second derivative, which is linear between knots
            bend = _cardinal(places, kind == "cyclic")(places, 2)
            width = np.diff(places)[:, None]
            left, right = bend[:-1], bend[1:]
            margins.append(
                (left.T @ (width * (2 * left + right)) + right.T @ (width * (left + 2 * right))) / 6
            )
    if len(margins) == 1:
        return margins
    both = [
        np.kron(margins[0], np.eye(len(margins[1]))),
        np.kron(np.eye(len(margins[0])), margins[1]),
    ]
    return [both[0] + both[1]] if kind == "lattice" else both


def _plate(values: Sequence[Array], knots: Sequence[Array]) -> Array:
    """r² log r to each knot, then 1, x and y, in units of the knots' span."""
    span = max(np.ptp(axis) for axis in knots)
    x, y = ((v - k.mean()) / span for v, k in zip(values, knots, strict=True))
    u, v = ((k - k.mean()) / span for k in knots)
    squared = (x[:, None] - u) ** 2
    squared += (y[:, None] - v) ** 2 + 1e-300
    return np.column_stack([squared * np.log(squared), np.ones(len(x)), x, y])


def _thin_plate(values: Sequence[Array], size: int) -> tuple[list[Array], Array, list[Array]]:
    """Wood's (2003) regression spline: the leading eigenvectors of a plate through many knots."""
    points = np.unique(np.column_stack(values), axis=0)
    picks = unit_square(max(_PLATE_KNOTS, 2 * size), np.random.default_rng(0))[0] * len(points)
    extremes = [*points.argmin(axis=0), *points.argmax(axis=0)]
    knots = list(points[np.unique([*picks.astype(int), *extremes])].T)
    raw = _plate(knots, knots)
    energy, plane = raw[:, :-3], raw[:, -3:]
    sizes, vectors = np.linalg.eigh(energy)
    leading = vectors[:, np.argsort(-np.abs(sizes))[:size]]
    bends = leading @ null_space(plane.T @ leading)
    count = bends.shape[1]
    reduction = np.zeros((raw.shape[1], count + 3))
    reduction[:-3, :count], reduction[-3:, count:] = bends, np.eye(3)
    return knots, reduction, [np.pad(bends.T @ energy @ bends, (0, 3))]
