"""How much the animals differ, as uncertainty about their population."""

from __future__ import annotations

import numpy as np
from scipy.special import chdtrc

from ..fitting.newton import Fit
from ..fitting.penalties import inverse
from ..runtime.types import Array
from .result import Inference

ENOUGH_ANIMALS = 5  # for the variation between them to count by default
_FEWEST_INFORMATIVE = 1.5  # effective animals, below which one animal holds all the information


def jackknife(fit: Fit, scores: Array, informations: Array) -> tuple[Inference, Array]:
    """One-step refits without each animal in turn, and the coefficients that rest on one animal.

    `scores` are (animals, coefficients); `informations`, (animals, coefficients, coefficients).
    """
    count, whole = len(scores), fit.information + fit.penalty
    whole = whole + 1e-9 * np.diag(np.diag(whole))
    scores = scores - scores.mean(axis=0)
    shifts = np.array(
        [inverse(whole - part) @ score for part, score in zip(informations, scores, strict=True)]
    )
    shifts -= shifts.mean(axis=0)
    covariance = shifts.T @ shifts * (count - 1) / count
    # Few animals can agree by chance, but cannot be surer than their steps allow.
    covariance += np.diag(np.maximum(np.diag(fit.covariance - covariance), 0))
    shares = np.abs(np.einsum("ij,ajk,ki->ai", fit.covariance, informations, fit.covariance))
    effective = shares.sum(axis=0) ** 2 / np.maximum(np.sum(shares**2, axis=0), 1e-300)
    method = (
        f"Intervals and p-values reflect the variation between the {count} animals (jackknife "
        "over animals, t distribution), so they speak of the population."
    )
    inference = Inference(fit.coefficients, covariance, np.maximum(effective - 1, 1), method)
    return inference, effective < _FEWEST_INFORMATIVE


def differ(fit: Fit, scores: Array, informations: Array, at: Array) -> bool:
    """A score test of whether these coefficients are the same for all animals.

    One animal's information is too noisy to invert, so each gets its share of the whole.
    """
    at = at[~fit.flat[at]]
    if not len(at):
        return False
    parts = informations[:, at[:, None], at]
    spread = inverse(parts.sum(axis=0) + fit.penalty[np.ix_(at, at)])
    shares = np.einsum("ij,aji->a", spread, parts) / len(at)
    deviations = scores[:, at] - np.outer(shares, scores[:, at].sum(axis=0))
    statistic = np.sum(np.sum(deviations @ spread * deviations, axis=1) / shares.clip(1e-9))
    return bool(chdtrc((len(scores) - 1) * len(at), statistic) < 0.05)


def only_these(count: int) -> str:
    whom = "this animal" if count == 1 else f"these {count} animals"
    return f"Intervals and p-values describe {whom} only."
