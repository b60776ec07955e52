"""The tentative movement kernel, from which control steps are drawn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.optimize import brentq

from ..runtime.errors import MoveHabError
from ..runtime.types import Array

Shape = tuple[float, float]
Law = Callable[[Array, float], Array]  # of (length / scale, shape)


@dataclass(frozen=True)
class Lengths:
    """A family of step lengths. `correct` adds the coefficients of `terms` to (shape, scale)."""

    fit: Callable[[Array], Shape]
    cdf: Law
    quantile: Law
    log_density: Law  # up to a constant
    terms: tuple[str, ...] = ()
    correct: Callable[..., Shape] | None = None


def _fit_gamma(lengths: Array) -> Shape:
    gap = np.log(lengths.mean()) - np.log(lengths).mean()
    shape = brentq(lambda k: np.log(k) - special.digamma(k) - gap, 0.4 / gap, 1.1 / gap)
    return shape, lengths.mean() / shape


def _correct_lognormal(shape: float, scale: float, linear: float, square: float) -> Shape:
    variance = 1 / (1 / shape**2 - 2 * square)
    return np.sqrt(variance), np.exp(variance * (np.log(scale) / shape**2 + linear))


LENGTHS = {
    "gamma": Lengths(
        _fit_gamma,
        lambda z, shape: special.gammainc(shape, z),
        lambda p, shape: special.gammaincinv(shape, p),
        lambda z, shape: (shape - 1) * np.log(z) - z,
        ("step_length", "log(step_length)"),
        lambda shape, scale, linear, log: (shape + log, 1 / (1 / scale - linear)),
    ),
    "exponential": Lengths(
        lambda lengths: (1.0, lengths.mean()),
        lambda z, _: -np.expm1(-z),
        lambda p, _: -np.log1p(-p),
        lambda z, _: -z,
        ("step_length",),
        lambda shape, scale, linear: (1.0, 1 / (1 / scale - linear)),
    ),
    "lognormal": Lengths(
        lambda lengths: (np.log(lengths).std(), np.exp(np.log(lengths).mean())),
        lambda z, shape: special.ndtr(np.log(z) / shape),
        lambda p, shape: np.exp(shape * special.ndtri(p)),
        lambda z, shape: -np.log(z) - (np.log(z) / shape) ** 2 / 2,
        ("log(step_length)", "log(step_length)^2"),
        _correct_lognormal,
    ),
    "halfnormal": Lengths(
        lambda lengths: (1.0, np.sqrt(np.mean(lengths**2))),
        lambda z, _: special.erf(z / np.sqrt(2)),
        lambda p, _: np.sqrt(2) * special.erfinv(p),
        lambda z, _: -(z**2) / 2,
        ("step_length^2",),
        lambda shape, scale, square: (1.0, 1 / np.sqrt(1 / scale**2 - 2 * square)),
    ),
    # Even over a disc of radius `scale`: what the square grid of the point process stands for.
    "disc": Lengths(
        lambda lengths: (1.0, lengths.max()),
        lambda z, _: np.minimum(z**2, 1),
        lambda p, _: np.sqrt(p),
        lambda z, _: np.where(z <= 1, np.log(z), -np.inf),
    ),
}


@dataclass(frozen=True)
class Kernel:
    """Turns are von Mises about 0; a negative `kappa` puts their mode at pi.

    With irregular fixes, the scale grows as the step's duration to the power `stretch`.
    """

    family: str
    shape: float
    scale: float
    kappa: float
    stretch: float = 0.0

    def length_cdf(self, lengths: Array) -> Array:
        return LENGTHS[self.family].cdf(lengths / self.scale, self.shape)

    def length_quantile(self, shares: Array) -> Array:
        return self.scale * LENGTHS[self.family].quantile(shares, self.shape)

    def length_log_density(self, lengths: Array) -> Array:
        return LENGTHS[self.family].log_density(lengths / self.scale, self.shape)

    def turn_table(self) -> tuple[Array, Array]:
        """Angles from -pi to pi and the distribution function at each."""
        angles = np.linspace(-np.pi, np.pi, 2049)
        mass = np.exp(self.kappa * np.cos((angles[1:] + angles[:-1]) / 2) - abs(self.kappa))
        return angles, np.append(0, mass.cumsum()) / mass.sum()


def concentration(mean_cosine: float) -> float:
    """The von Mises kappa with this mean cosine."""
    target = np.clip(mean_cosine, -0.999, 0.999)
    return float(brentq(lambda k: special.i1e(k) / special.i0e(k) - target, -600, 600, xtol=1e-13))


def fit_kernel(
    lengths: Array, turns: Array, family: str, uniform: bool, durations: Array | None = None
) -> Kernel:
    """Maximum likelihood, from the steps of positive length and the turns that are known."""
    moved, stretch = lengths > 0, 0.0
    lengths = lengths[moved]
    if durations is not None and np.ptp(durations[moved]) > 0:
        slope = np.polyfit(np.log(durations[moved]), np.log(lengths), 1)[0]
        stretch = float(np.clip(slope, 0, 1))
        lengths = lengths / durations[moved] ** stretch
    if np.log(lengths).std() < 1e-4:
        raise MoveHabError(
            f"All steps of an animal are {lengths[0]:.4g} m long, so no distribution fits them. "
            "The track was probably interpolated; use the original fixes."
        )
    shape, scale = LENGTHS[family].fit(lengths)
    kappa = 0.0 if uniform else concentration(np.nanmean(np.cos(turns)))
    return Kernel(family, float(shape), float(scale), kappa, stretch)
