"""The exact continuous-time correlated random walk (Johnson et al. 2008), scored and smoothed.

Each axis has a velocity that forgets itself over `tau` and has the long-run SD `speed`. `fixes`
are (rows, 2) and `errors` (rows, 3): var x, cov xy, var y. A row without a fix has NaN.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from ..runtime.types import Array
from .contrasts import WINDOW, Contrasts, Factor, Moves, PerWalk, damped_moves, space_gaps, squares

_ANYWHERE = 1e60  # the variance of the first position
_VAGUE = 1e6  # the variance of a made-up fix, in units of the largest that matters
ROUND = np.array([1.0, 0.0, 1.0])


class Scores(NamedTuple):
    """Of several walks, given the first fix."""

    log_likelihoods: Array  # (walks,)
    terms: Array  # (walks, any); the products of their slopes add up to the Fisher information


def _factor_of(moves: Moves, variance: PerWalk, errors: Array) -> Factor:
    return Contrasts.of(moves, _ANYWHERE, variance).with_errors(ROUND, errors)


def scores_of(moves: Moves, variance: Array, fixes: Array, errors: Array) -> Scores:
    """`variance` is (walks, 1), of their velocities, and `errors` (walks, rows, 3)."""
    walks = len(errors)
    factor = _factor_of(moves, variance, errors.reshape(-1, 3))
    innovations = factor.innovations(np.tile(fixes.T, walks)[None]).reshape(walks, -1)[:, 2:]
    log_sds = np.log(factor.root[0].reshape(walks, -1)[:, 2:])
    costs = np.sum(log_sds + innovations**2 / 2, axis=1) + (len(fixes) - 1) * np.log(2 * np.pi)
    return Scores(-costs, np.hstack([innovations, log_sds]))


def walk_scores(taus: Array, speeds: Array, gaps: Array, fixes: Array, errors: Array) -> Scores:
    """The same for a `Walk` of each of these (walks, 1) parameters."""
    moves = damped_moves(space_gaps(gaps, taus), 0.0, 1 / taus, speeds**2)
    return scores_of(moves, speeds**2, fixes - fixes[0], errors)


@dataclass(frozen=True)
class Walk:
    tau: float
    speed: float

    def moves(self, gaps: Array) -> Moves:
        """Over these gaps, in the unit of `tau`."""
        return damped_moves(gaps, 0.0, 1 / self.tau, self.speed**2)

    def _factor(self, gaps: Array, errors: Array) -> Factor:
        return _factor_of(self.moves(gaps), self.speed**2, errors)

    def others(self, times: Array, fixes: Array, errors: Array) -> tuple[Array, Array]:
        """Each fix's position and its (2, 2) covariance, given all the other fixes."""
        factor = self._factor(space_gaps(np.diff(times), self.tau), errors)
        spread = np.linalg.inv(factor.precisions())
        misses = spread @ factor.scores(fixes - fixes[0])[:, :, None]
        return fixes - misses[:, :, 0], spread - squares(errors)

    def smoothed(self, times: Array, fixes: Array, errors: Array) -> tuple[Array, Array]:
        """Each row's position and its (2, 2) covariance, given all the fixes."""
        means, variances, links, factor, before = self._between(times, fixes, errors)
        return means, variances - links @ factor.inverse_windows(before) @ links.transpose(0, 2, 1)

    def _between(
        self, times: Array, fixes: Array, errors: Array
    ) -> tuple[Array, Array, Array, Factor, Array]:
        """A row's position is a mix of the fixes on either side, plus a detour.

        Returns the smoothed positions, the detours' variances, their (rows, 2, WINDOW) covariances
        with the contrasts, the factor of those, and the fix before each row.
        """
        knots, places, errors = self._enclosed_fixes(times, fixes, errors)
        gaps = space_gaps(np.diff(knots), self.tau)
        before = np.searchsorted(knots, times, "right") - 1
        factor, since = self._factor(gaps, errors), times - knots[before]
        whole, gone, left = (self.moves(s) for s in (gaps[before], since, gaps[before] - since))
        share = gone.x_from_v / whole.x_from_v
        with_end = gone.var_x + left.x_from_v * gone.cov_xv
        with_x = with_end - share * whole.var_x
        with_v = left.v_from_v * gone.cov_xv - share * whole.cov_xv
        onward = np.append(self.moves(gaps).x_from_v, 0)[before + 1]
        with_next = onward * (with_v - whole.v_from_v / whole.x_from_v * with_x)
        links = np.zeros((len(times), 4, 3))
        links[:, 1], links[:, 2] = np.outer(with_x, ROUND), np.outer(with_next, ROUND)
        variances = np.outer(gone.var_x - share * (with_end + with_x), ROUND)
        means = np.zeros((len(times), 2))
        for side, weight in enumerate((1 - share[:, None], share[:, None])):
            error = weight * errors[before + side]
            links[:, side : side + 3] -= factor.stencils(before + side)[:, :, None] * error[:, None]
            variances += weight * error
            means += weight * places[before + side]
        links = squares(links).transpose(0, 2, 1, 3).reshape(-1, 2, WINDOW)
        solved = factor.windows(before, factor.solved(places - places[0]))
        means += np.einsum("nak,nk->na", links, solved)
        return means, squares(variances), links, factor, before

    def _enclosed_fixes(
        self, times: Array, fixes: Array, errors: Array
    ) -> tuple[Array, Array, Array]:
        """The rows with a fix, between two made-up fixes that are too vague to matter."""
        seen = np.flatnonzero(np.isfinite(fixes[:, 0]))
        rows, margin = np.r_[seen[0], seen, seen[-1]], np.ptp(times) / len(times) or 1.0
        knots, errors = np.r_[times[0] - margin, times[seen], times[-1] + margin], errors[rows]
        reach = self.moves(np.diff(knots)[[0, -1]])
        spread = reach.var_x + (self.speed * reach.x_from_v) ** 2 + errors[[0, -1]] @ ROUND
        errors[[0, -1]] = np.outer(_VAGUE * spread, ROUND)
        return knots, fixes[rows], errors

    def path(self, times: Array, rng: np.random.Generator) -> Array:
        """(rows, 2) positions of a walk from the origin."""
        _, drift, _, kept, var_x, cov, var_v = np.array(self.moves(np.diff(times)))[:, :, None]
        one, other = rng.normal(size=(2, len(drift), 2))
        kicks = np.vstack([self.speed * rng.normal(size=2), np.sqrt(var_v) * one])
        recursion = [np.ones(len(times)), np.append(-kept, 0)]
        velocity = solve_banded((1, 0), recursion, kicks)[:-1]
        along = cov / np.sqrt(np.maximum(var_v, 1e-300))
        steps = drift * velocity + along * one + np.sqrt(np.maximum(var_x - along**2, 0)) * other
        return np.vstack([np.zeros(2), steps.cumsum(axis=0)])

    def drawn(self, times: Array, fixes: Array, errors: Array, rng: np.random.Generator) -> Array:
        """A path given the fixes, by Durbin & Koopman's (2002) mean correction."""
        path = self.path(times, rng)
        root = np.linalg.cholesky(squares(np.where(np.isnan(errors), ROUND, errors)))
        noise = (root @ rng.normal(size=(len(times), 2, 1)))[:, :, 0]
        return path + self._between(times, fixes - path - noise, errors)[0]
