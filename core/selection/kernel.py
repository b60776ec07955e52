"""The tentative movement kernel, from which control steps are drawn."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from numpy.polynomial import chebyshev
from scipy import special
from scipy.optimize import brentq, minimize

from ..formats.schema import is_irregular
from ..runtime.errors import MoveHabError
from ..runtime.types import Array

_TURN_BANDS = 96  # of step length, within which controls share their turns' distribution
_NODES = 32
_MOST_KAPPA, _MOST_STRAIGHTENING = 600.0, 50.0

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
    # The terms by which turns may depend on the length. The family's tail must outweigh them.
    with_turns: str = "log({0}) + sqrt({0})"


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
        "log({0})",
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

    With irregular fixes, the scale grows as the step's duration to the power `stretch`. `kappa` is
    that of the median step, and rises by `straightening` with each unit of log length.
    """

    family: str
    shape: float
    scale: float
    kappa: float
    stretch: float = 0.0
    straightening: float = 0.0

    def length_cdf(self, lengths: Array) -> Array:
        """`lengths` are metres, here and below."""
        return LENGTHS[self.family].cdf(lengths / self.scale, self.shape)

    def length_quantile(self, shares: Array) -> Array:
        return self.scale * LENGTHS[self.family].quantile(shares, self.shape)

    def length_log_density(self, lengths: Array) -> Array:
        return LENGTHS[self.family].log_density(lengths / self.scale, self.shape)

    def log_ratios(self, lengths: Array) -> Array:
        """To the median step."""
        return np.log(lengths / self.length_quantile(np.array(0.5)))

    def kappa_at(self, lengths: Array) -> Array:
        if not self.straightening:
            return np.array(self.kappa)
        return self.kappa + self.straightening * self.log_ratios(lengths)

    def log_density(self, lengths: Array, turns: Array) -> Array:
        """Up to a constant."""
        kappa = self.kappa_at(lengths)
        logs = self.length_log_density(lengths) + kappa * np.cos(turns)
        return logs - log_bessel(kappa) if self.straightening else logs


def log_bessel(kappa: Array) -> Array:
    """The log of the von Mises normaliser, I0."""
    return np.log(special.i0e(kappa)) + np.abs(kappa)


@cache
def _interpolation(count: int) -> tuple[Array, Array]:
    """A few shares, and the (count, few) weights that carry a curve from them to even shares.

    A gamma's quantiles are slow to compute, and their logs are smooth in the normal score.
    """
    scores = special.ndtri((np.arange(count) + 0.5) / count)
    nodes = chebyshev.chebpts1(_NODES)
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, _NODES - 1))
    between = chebyshev.chebvander(scores / scores[-1], _NODES - 1) @ to_series
    return special.ndtr(nodes * scores[-1]), between


class Quantiles:
    """A kernel on a table of evenly spaced shares, so that a point of the unit square is a step.

    The first share gives the length, and the second the turn of a step of that length.
    """

    def __init__(self, kernel: Kernel, count: int) -> None:
        shares = (np.arange(count) + 0.5) / count
        self._kernel = kernel
        self._count = count
        nodes, between = _interpolation(count)
        self.lengths = np.exp(between @ np.log(np.maximum(kernel.length_quantile(nodes), 1e-300)))
        kappas = np.array([kernel.kappa])
        self._band = np.zeros(count, np.intp)
        if kernel.straightening:
            exact = kernel.kappa_at(np.maximum(self.lengths, 1e-300))
            kappas = np.linspace(exact[0], exact[-1], _TURN_BANDS)
            self._band = np.abs(exact[:, None] - kappas).argmin(axis=1)
        self._angles = angles = np.linspace(-np.pi, np.pi, 2049)
        kappas = kappas[:, None]
        mass = np.exp(kappas * np.cos((angles[1:] + angles[:-1]) / 2) - np.abs(kappas))
        self._cumulative = np.pad(mass.cumsum(axis=1), [(0, 0), (1, 0)]) / mass.sum(axis=1)[:, None]
        self.turns = np.concatenate([np.interp(shares, row, angles) for row in self._cumulative])

    def shares(self, lengths: Array, turns: Array) -> Array:
        """(2, steps): where these steps lie in the unit square."""
        by_length = self._kernel.length_cdf(lengths)
        by_turn = np.empty(len(turns))
        bands = self._band[np.minimum(by_length * self._count, self._count - 1).astype(np.intp)]
        for band in np.flatnonzero(np.bincount(bands)):
            within = bands == band
            by_turn[within] = np.interp(turns[within], self._angles, self._cumulative[band])
        return np.array([by_length, by_turn])

    def turn_rows(self, length_rows: Array, shares: Array) -> Array:
        """Rows of `turns`, for rows of `lengths` and the numbers of the second shares."""
        if not self._kernel.straightening:
            return shares
        return self._band[length_rows] * self._count + shares


def mean_cosine_of(kappa: Array) -> Array:
    """Of von Mises turns with this concentration."""
    return special.i1e(kappa) / special.i0e(kappa)


def concentration(mean_cosine: float) -> float:
    """The von Mises kappa with this mean cosine."""
    target = np.clip(mean_cosine, -0.999, 0.999)
    return float(
        brentq(lambda k: mean_cosine_of(k) - target, -_MOST_KAPPA, _MOST_KAPPA, xtol=1e-13)
    )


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


def with_straightening(kernels: dict[str, Kernel], steps: pd.DataFrame) -> dict[str, Kernel]:
    """The kernels, with turns that depend on the length, by maximum likelihood.

    Each animal has its kappa, and all share the straightening. The model's correction of it is then
    the same for all, so its uncertainty includes how the animals differ.
    """
    animal = pd.Index(list(kernels)).get_indexer(pd.Index(steps.animal.astype(str)))
    medians = np.array([kernel.length_quantile(np.array(0.5)) for kernel in kernels.values()])
    ratios = np.log(steps.step_length.to_numpy(float) / medians[animal])
    if is_irregular(steps):
        stretches = np.array([kernel.stretch for kernel in kernels.values()])
        ratios -= stretches[animal] * np.log(steps.duration.to_numpy(float))
    cosines = np.cos(steps.turn_angle.to_numpy(float))
    units = np.sqrt(np.append(np.bincount(animal), ratios @ ratios))  # about 1 / standard error

    def cost(scaled: Array) -> tuple[float, Array]:
        values = scaled / units
        kappa = values[animal] + values[-1] * ratios
        misses = mean_cosine_of(kappa) - cosines
        gradient = np.append(np.bincount(animal, misses), misses @ ratios)
        return log_bessel(kappa).sum() - kappa @ cosines, gradient / units

    start = np.append([kernel.kappa for kernel in kernels.values()], 0.0)
    most = np.append(np.full(len(kernels), _MOST_KAPPA), _MOST_STRAIGHTENING) * units
    best = minimize(cost, start * units, jac=True, method="L-BFGS-B", bounds=np.c_[-most, most])
    *kappas, slope = (best.x / units).tolist()
    return {
        name: replace(kernel, kappa=kappa, straightening=slope or 1e-9)  # 0 means independent
        for (name, kernel), kappa in zip(kernels.items(), kappas, strict=True)
    }
