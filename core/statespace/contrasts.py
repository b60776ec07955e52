"""The exact likelihood of a Gauss-Markov track, as a banded solve.

A contrast is a fix less what the two fixes before it foretell. Contrasts more than two fixes apart
are independent, so their covariance is banded, and its Cholesky factor does a Kalman filter's work
without a loop over fixes. The smoother and the home-range models both stand on it.

`errors` are (fixes, 3): var x, cov xy, var y. So is a `shape`, by which the movement is scaled.
Rates and variances may be (walks, 1), for several walks over the same gaps.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..runtime.types import Array

PerWalk = float | Array
WINDOW = 8  # x and y of the four contrasts that bear on one gap
_SHORTEST = 1e-4  # of the next gap: a velocity read from less would cancel to nothing


class Moves(NamedTuple):
    """For each gap: how position x and velocity v carry over it, and the noise that it adds."""

    x_from_x: Array
    x_from_v: Array
    v_from_x: Array
    v_from_v: Array
    var_x: Array
    cov_xv: Array
    var_v: Array


def damped_moves(gaps: Array, slow: PerWalk, fast: PerWalk, variance: PerWalk) -> Moves:
    """A velocity of that long-run variance, under x'' + (slow + fast) x' + slow fast x = noise.

    The rates are 1 / tau. With `slow` = 0 nothing pulls the animal home: a correlated random walk.
    """
    total = slow + fast
    product = slow * fast
    apart = np.maximum(fast - slow, 1e-12 * fast)
    strayed = np.expm1(-slow * gaps)
    home = np.exp(-np.minimum(slow * gaps, 200))  # never 0, since drift is a divisor
    drift = home * np.expm1(-apart * gaps) / -apart
    lost = slow * drift - np.expm1(-fast * gaps)
    squared = drift * drift
    elapsed = strayed * (2 + strayed) / -slow if np.any(slow) else 2 * gaps
    var_x = (elapsed - 2 * drift * home - total * squared) * (variance / fast)
    if (short := gaps < 1e-3 / fast).any():  # there the exact expression cancels to nothing
        series = 1 / 3 - total * gaps / 4 + (7 * total**2 - 4 * product) * gaps * gaps / 60
        var_x = np.where(short, 2 * total * variance * gaps * gaps * gaps * series, var_x)
    return Moves(
        x_from_x=home + slow * drift,
        x_from_v=drift,
        v_from_x=-product * drift,
        v_from_v=np.exp(-np.minimum(fast * gaps, 600)) - slow * drift,
        var_x=var_x,
        cov_xv=total * variance * squared,
        var_v=variance * (lost * (2 - lost) - product * squared),
    )


def space_gaps(gaps: Array, tau: PerWalk) -> Array:
    """Gaps, with fixes that are all but simultaneous moved a moment apart."""
    return np.maximum(gaps, _SHORTEST * np.minimum(np.append(gaps[1:], 0), tau))


@dataclass(frozen=True)
class Contrasts:
    """Contrast i is fix i + last[i] × fix (i - 1) + earlier[i] × fix (i - 2).

    Without location error it has `variance[i]`, and `covariance[i]` with contrast i + 1.
    """

    last: Array
    earlier: Array
    variance: Array
    covariance: Array

    @classmethod
    def without_velocity(cls, correlation: Array, noise: Array) -> Contrasts:
        """Positions of variance 1, from each gap's correlation and 1 - correlation²."""
        zeros = np.zeros(len(noise) + 1)
        return cls(np.append(0, -correlation), zeros, np.append(1, noise), zeros)

    @classmethod
    def of(cls, moves: Moves, first_x: float, first_v: PerWalk) -> Contrasts:
        """`first_x` and `first_v` are the variances of the first position and velocity.

        Several walks come end to end, as one long track whose parts are independent.
        """
        *walks, gaps = moves.var_x.shape
        contrasts = np.zeros((4, *walks, gaps + 1))
        last, earlier, variance, covariance = contrasts
        before = Moves(*(values[..., :-1] for values in moves))
        # The velocity at a gap's end is read from its two fixes, up to a remainder.
        reading, onward = before.v_from_v / before.x_from_v, moves.x_from_v[..., 1:]
        shared = before.cov_xv - reading * before.var_x
        remainder = before.var_v - reading * (before.cov_xv + shared)
        last[..., 1:] = -moves.x_from_x
        last[..., 2:] -= onward * reading
        earlier[..., 2:] = onward * (reading * before.x_from_x - before.v_from_x)
        variance[..., 0], variance[..., 1:] = first_x, moves.var_x
        variance[..., 1:2] += moves.x_from_v[..., :1] ** 2 * first_v
        variance[..., 2:] += onward * onward * remainder
        covariance[..., 1:-1] = onward * shared
        return cls(*contrasts.reshape(4, -1))

    def taken(self, values: Array) -> Array:
        """The contrasts of (..., fixes) values."""
        contrasts = values.copy()
        contrasts[..., 1:] += self.last[1:] * values[..., :-1]
        contrasts[..., 2:] += self.earlier[2:] * values[..., :-2]
        return contrasts

    def exact_products(self, values: Array) -> tuple[float, Array]:
        """log |K| and values K⁻¹ valuesᵀ, for K the covariance of fixes without error."""
        contrasts = self.taken(values)
        if not self.covariance.any():
            return np.log(self.variance).sum(), contrasts / self.variance @ contrasts.T
        pivots, _, solved, failed = lapack.dptsv(self.variance, self.covariance[:-1], contrasts.T)
        if failed:
            raise np.linalg.LinAlgError
        return np.log(pivots).sum(), contrasts @ solved

    def with_errors(self, shape: Array, errors: Array) -> Factor:
        errors = np.ascontiguousarray(errors.T)
        last = self.last
        earlier = self.earlier
        same = shape[:, None] * self.variance + errors
        same[:, 1:] += last[1:] ** 2 * errors[:, :-1]
        same[:, 2:] += earlier[2:] ** 2 * errors[:, :-2]
        second = earlier[2:] * errors[:, :-2]
        first = shape[:, None] * self.covariance[:-1] + last[1:] * errors[:, :-1]
        first[:, 1:] += last[1:-1] * second
        # LAPACK's lower band, with x and y interleaved.
        band = np.zeros((len(last), 2, 6))
        band[:, 0, 0:2], band[:, 1, 0] = same[:2].T, same[2]
        band[:-1, 0, 2:4], band[:-1, 1, 1:3] = first[:2].T, first[1:].T
        band[:-2, 0, 4:6], band[:-2, 1, 3:5] = second[:2].T, second[1:].T
        root, failed = lapack.dpbtrf(band.reshape(-1, 6).T, lower=1, overwrite_ab=1)
        if failed:
            raise np.linalg.LinAlgError
        return Factor(self, root)


@dataclass(frozen=True)
class Factor:
    """The Cholesky factor of the covariance of the contrasts of fixes with errors."""

    contrasts: Contrasts
    root: Array  # (6, 2 × fixes); row 0 holds the SDs of the innovations

    def innovations(self, tracks: Array) -> Array:
        """(2 × fixes, tracks) independent standard normals, from (tracks, 2, fixes) positions."""
        contrasts = self.contrasts.taken(tracks).transpose(0, 2, 1).reshape(len(tracks), -1)
        return lapack.dtbtrs(self.root, contrasts.T, uplo="L")[0]

    def solved(self, fixes: Array) -> Array:
        """(fixes, 2): the contrasts of (fixes, 2) positions, divided by their covariance."""
        contrasts = self.contrasts.taken(fixes.T).T.ravel()
        return lapack.dpbtrs(self.root, contrasts, lower=1)[0].reshape(-1, 2)

    def stencils(self, rows: Array) -> Array:
        """(rows, 3): the part that each of these fixes has in its own and the next contrasts."""
        last, earlier = np.pad([self.contrasts.last, self.contrasts.earlier], ((0, 0), (0, 2)))
        return np.column_stack([np.ones(len(rows)), last[rows + 1], earlier[rows + 2]])

    def windows(self, rows: Array, values: Array) -> Array:
        """(rows, WINDOW): `solved` values from each of these contrasts onward."""
        return np.append(values, np.zeros(WINDOW))[2 * rows[:, None] + np.arange(WINDOW)]

    def inverse_windows(self, rows: Array) -> Array:
        """(rows, WINDOW, WINDOW): the inverse covariance, from each of these contrasts onward."""
        block, offset = np.divmod(2 * rows, WINDOW)
        inverses = np.empty((len(rows), WINDOW, WINDOW))
        for start in range(0, WINDOW, 2):
            window = slice(start, start + WINDOW)
            inverses[offset == start] = self._inverse_pairs[block[offset == start], window, window]
        return inverses

    @cached_property
    def _inverse_pairs(self) -> Array:
        """The inverse covariance of each block of WINDOW rows with the next (Takahashi et al.)."""
        size, blocks = self.root.shape[1], self.root.shape[1] // WINDOW + 2
        band = np.zeros((6, blocks * WINDOW))
        band[0, size:] = 1
        for below in range(min(6, size)):
            band[below, : size - below] = self.root[below, : size - below]
        columns = np.arange(WINDOW)
        dense = np.zeros((blocks, 2 * WINDOW, WINDOW))
        for below in range(6):
            dense[:, columns + below, columns] = band[below].reshape(blocks, WINDOW)
        inverse = np.linalg.inv(dense[:, :WINDOW].transpose(0, 2, 1))
        carry = -inverse @ dense[:, WINDOW:].transpose(0, 2, 1)
        diagonal = inverse @ inverse.transpose(0, 2, 1)
        for block in range(blocks - 2, -1, -1):
            diagonal[block] += carry[block] @ diagonal[block + 1] @ carry[block].T
        across = carry[:-1] @ diagonal[1:]
        return np.block([[diagonal[:-1], across], [across.transpose(0, 2, 1), diagonal[1:]]])

    def scores(self, fixes: Array) -> Array:
        """(fixes, 2): K⁻¹ fixes, for K their covariance. Times its error, a fix's likely miss."""
        rows = np.arange(len(fixes))
        windows = self.windows(rows, self.solved(fixes)).reshape(-1, 4, 2)
        return np.einsum("nk,nka->na", self.stencils(rows), windows[:, :3])

    def precisions(self) -> Array:
        """(fixes, 2, 2): the diagonal blocks of K⁻¹."""
        rows = np.arange(self.root.shape[1] // 2)
        parts = np.kron(self.stencils(rows)[:, None], np.eye(2))
        return parts @ self.inverse_windows(rows)[:, :6, :6] @ parts.transpose(0, 2, 1)


def squares(errors: Array) -> Array:
    return errors[..., [[0, 1], [1, 2]]]
