"""The exact continuous-time correlated random walk (Johnson et al. 2008), filtered and smoothed.

Each axis has a velocity that forgets itself over `tau` and has the long-run SD `speed`. The state
is (x, y, u, v). `errors` are (rows, 3): var x, cov xy, var y. A row without a fix has NaN.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..compiled import kernel
from ..types import Array

_DIFFUSE = 1e7  # the first position's variance, in units of the largest that matters
_SQUARE = np.array([[0, 1, 3, 4], [1, 2, 5, 6], [3, 5, 7, 8], [4, 6, 8, 9]])


@dataclass(frozen=True)
class Walk:
    tau: float
    speed: float

    def moves(self, gaps: Array) -> Array:
        """(5, gaps): drift per velocity, velocity kept, and the noise's var x, cov xu, var u."""
        z = gaps / self.tau
        lost = -np.expm1(-z)
        # For a short gap the exact expression cancels to nothing; its series does not.
        spread = np.where(
            z < 1e-3, z**3 * (2 / 3 - z / 2 + 7 * z**2 / 30), 2 * (z - lost) - lost**2
        )
        noise = np.array([self.tau**2 * spread, self.tau * lost**2, lost * (2 - lost)])
        return np.vstack([self.tau * lost, 1 - lost, self.speed**2 * noise])

    def filtered(self, times: Array, fixes: Array, errors: Array) -> tuple[float, Array]:
        """The log-likelihood given the first fix, and each row's 4 means and 10 covariances."""
        moves, first = self.moves(np.abs(np.diff(times))), int(np.argmax(np.isfinite(fixes[:, 0])))
        reach = self.moves(np.abs(times[first : first + 1] - times[0]))[2, 0]
        wide = _DIFFUSE * (errors[first, 0] + errors[first, 2] + reach)
        return _filter(moves, fixes, errors, fixes[first], wide, self.speed**2)

    def others(self, times: Array, fixes: Array, errors: Array) -> tuple[Array, Array]:
        """Each row's position and its (2, 2) covariance, given the fixes of all other rows.

        The walk is the same backwards with its velocity reversed, so the filter runs both ways.
        """
        back = [np.ascontiguousarray(own[::-1]) for own in (times, fixes, errors)]
        sides = self.filtered(times, fixes, errors)[1], self.filtered(*back)[1][::-1]
        origin = sides[0][:, :2]
        precision = np.zeros((len(times), 4, 4)) - np.diag([0, 0, 1, 1]) / self.speed**2
        pull = np.zeros((len(times), 4, 1))
        for side, sign in zip(sides, (np.ones(4), np.array([1, 1, -1, -1])), strict=True):
            own = _inverse(side[:, 4:][:, _SQUARE] * np.outer(sign, sign))
            precision += own
            pull += own @ (np.hstack([side[:, :2] - origin, side[:, 2:4]]) * sign)[:, :, None]
        covariance = _inverse(precision)
        return origin + (covariance @ pull)[:, :2, 0], covariance[:, :2, :2]

    def smoothed(self, times: Array, fixes: Array, errors: Array) -> tuple[Array, Array]:
        means, covariances = self.others(times, fixes, errors)
        seen = np.isfinite(fixes[:, 0])
        before = covariances[seen]
        gain = before @ np.linalg.inv(before + squares(errors[seen]))
        means[seen] += (gain @ (fixes - means)[seen, :, None])[:, :, 0]
        covariances[seen] = gain @ squares(errors[seen])
        return means, covariances

    def path(self, times: Array, rng: np.random.Generator) -> Array:
        """(rows, 2) positions of a walk from the origin."""
        drift, kept, var_x, cov, var_u = self.moves(np.diff(times))[:, :, None]
        one, other = rng.normal(size=(2, len(drift), 2))
        kicks = np.vstack([self.speed * rng.normal(size=2), np.sqrt(var_u) * one])
        velocity = _accumulate(kept[:, 0].copy(), kicks)[:-1]
        along = cov / np.sqrt(np.maximum(var_u, 1e-300))
        steps = drift * velocity + along * one + np.sqrt(np.maximum(var_x - along**2, 0)) * other
        return np.vstack([np.zeros(2), steps.cumsum(axis=0)])

    def drawn(self, times: Array, fixes: Array, errors: Array, rng: np.random.Generator) -> Array:
        """A path given the fixes, by Durbin & Koopman's (2002) mean correction."""
        path = self.path(times, rng)
        root = np.linalg.cholesky(squares(np.where(np.isnan(errors), [1, 0, 1], errors)))
        noise = (root @ rng.normal(size=(len(times), 2, 1)))[:, :, 0]
        return path + self.smoothed(times, fixes - path - noise, errors)[0]


def squares(errors: Array) -> Array:
    return errors[:, [[0, 1], [1, 2]]]


def _inverse(matrices: Array) -> Array:
    scale = np.abs(np.diagonal(matrices, axis1=1, axis2=2)) ** -0.5
    both = scale[:, :, None] * scale[:, None, :]
    return np.linalg.inv(matrices * both) * both


@kernel
def _accumulate(kept: Array, kicks: Array) -> Array:
    for t in range(len(kept)):
        for axis in range(2):
            kicks[t + 1, axis] += kept[t] * kicks[t, axis]
    return kicks


@kernel
def _filter(
    moves: Array, fixes: Array, errors: Array, start: Array, wide: float, variance: float
) -> tuple[float, Array]:
    forecasts, total, begun = np.empty((len(fixes), 14)), 0.0, False
    x, y, u, v = start[0], start[1], 0.0, 0.0
    xx, xy, yy, uu, uv, vv = wide, 0.0, wide, variance, 0.0, variance
    xu, xv, yu, yv = 0.0, 0.0, 0.0, 0.0
    for t in range(len(fixes)):
        if t:
            g, e, q_x, q_c, q_u = (
                moves[0, t - 1],
                moves[1, t - 1],
                moves[2, t - 1],
                moves[3, t - 1],
                moves[4, t - 1],
            )
            x, y, u, v = x + g * u, y + g * v, e * u, e * v
            xx += g * (2 * xu + g * uu) + q_x
            xy += g * (xv + yu + g * uv)
            yy += g * (2 * yv + g * vv) + q_x
            xu, yv = e * (xu + g * uu) + q_c, e * (yv + g * vv) + q_c
            xv, yu = e * (xv + g * uv), e * (yu + g * uv)
            uu, uv, vv = e * e * uu + q_u, e * e * uv, e * e * vv + q_u
        for column, value in enumerate((x, y, u, v, xx, xy, yy, xu, xv, yu, yv, uu, uv, vv)):
            forecasts[t, column] = value
        if np.isnan(fixes[t, 0]):
            continue
        r_x, r_c, r_y = errors[t, 0], errors[t, 1], errors[t, 2]
        size = (xx + r_x) * (yy + r_y) - (xy + r_c) ** 2
        a, b, c = (yy + r_y) / size, -(xy + r_c) / size, (xx + r_x) / size
        dx, dy = fixes[t, 0] - x, fixes[t, 1] - y
        if begun:
            total -= (np.log(size * 4 * np.pi**2) + a * dx * dx + 2 * b * dx * dy + c * dy * dy) / 2
        begun = True
        kxx, kxy, kyx, kyy = xx * a + xy * b, xx * b + xy * c, xy * a + yy * b, xy * b + yy * c
        kux, kuy, kvx, kvy = xu * a + yu * b, xu * b + yu * c, xv * a + yv * b, xv * b + yv * c
        x, y = x + kxx * dx + kxy * dy, y + kyx * dx + kyy * dy
        u, v = u + kux * dx + kuy * dy, v + kvx * dx + kvy * dy
        uu, uv, vv = uu - kux * xu - kuy * yu, uv - kux * xv - kuy * yv, vv - kvx * xv - kvy * yv
        # Gain times error: the same as the usual difference, without its cancellation.
        xx, xy, yy = kxx * r_x + kxy * r_c, kxx * r_c + kxy * r_y, kyx * r_c + kyy * r_y
        xu, yu = kux * r_x + kuy * r_c, kux * r_c + kuy * r_y
        xv, yv = kvx * r_x + kvy * r_c, kvx * r_c + kvy * r_y
    return total, forecasts
