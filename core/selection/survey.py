"""Counts with effort, and what they say of the habitat by themselves.

    expected count = effort * a constant * mean over the site of exp(log density)

The constant holds the abundance and the chance of detection, so the likelihood is that of how the
animals counted are shared out among the sites.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_softmax, logsumexp

from ..design.design import Design
from ..design.table import Table
from ..fitting.newton import Fit, Objective, Pass, maximise
from ..fitting.penalties import Penalty
from ..inference.animals import jackknife
from ..inference.moved_test import moved_track_test
from ..inference.result import Inference, curves_of
from ..inference.rows import ScoredRows
from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.types import Array
from .folds import clusters

FEWEST_SITES, _FEWEST_OCCUPIED = 20, 5
_BLOCKS = 30  # of neighbouring sites, for the jackknife
_MOVED_PLACES = 20_000  # of all sites together, though each has one at least
_PRIOR_SD = 5.0  # of a slope for each SD; it only keeps finite a class where none were counted
_ROUNDS = 8


@dataclass(frozen=True)
class Survey:
    """`places` is (sites, places in each) as x + iy. Any first few of them are spread evenly."""

    name: str
    counts: Array
    effort: Array
    places: Array
    time: Array  # seconds since 1970; it matters only for dated rasters

    def values(self, names: list[str], landscape: Landscape, places: Array) -> dict[str, Array]:
        """At (sites, ...) places, in their shape."""
        time = np.broadcast_to(self.time.reshape(-1, *[1] * (places.ndim - 1)), places.shape)
        here = landscape.at({"x": places.real.copy(), "y": places.imag.copy(), "time": time})
        return {name: here[name] for name in names}

    def require_overlap(self, landscape: Landscape) -> None:
        values = self.values(list(landscape.layers), landscape, self.places[:, :4])
        if empty := [name for name, sampled in values.items() if pd.isna(sampled).all()]:
            raise MoveHabError(
                f"SURVEY is '{self.name}', which lies outside {listed(empty)}: none of its sites "
                "has a value. Check its CRS, or give rasters that cover it. A table's coordinates "
                "must be degrees, or in the CRS of the fixes."
            )

    def within(self, design: Design, landscape: Landscape, journal: Journal) -> Survey:
        """The sites of which at least half has every value."""
        values = self.values(design.columns, landscape, self.places)
        known = np.isfinite(design.predict(values, np.ones(len(design.labels))))
        kept = known.mean(axis=1) >= 0.5
        reason = "outside the rasters, or in a class that the fixes never used"
        journal.drop((~kept).sum(), "survey sites", reason)
        sites = len(np.unique(self.places[kept, 0]))
        occupied = np.count_nonzero(self.counts[kept])
        if sites < FEWEST_SITES or occupied < _FEWEST_OCCUPIED:
            lost = "" if kept.all() else f" Of its rows, {(~kept).sum():,} are {reason}."
            raise MoveHabError(
                f"SURVEY has {sites:,} usable sites and {occupied:,} counts above zero, but needs "
                f"{FEWEST_SITES} and {_FEWEST_OCCUPIED}.{lost} Give more, or leave SURVEY empty."
            )
        return Survey(
            self.name, self.counts[kept], self.effort[kept], self.places[kept], self.time[kept]
        )


@dataclass(frozen=True)
class Reach:
    """How a step model's habitat weight w turns into density.

    It is w times the mean of w within a step, to the power `sharpness` - 1. An RSF has 1.
    """

    sharpness: float = 1.0
    steps: Array | None = None  # (sites, places, steps) as x + iy, drawn from the kernel


class _Means:
    """The log of the mean weight over the last axis of some places, and its gradient."""

    def __init__(self, design: Design, values: dict[str, Array], shape: tuple[int, ...]) -> None:
        flat = {name: column.ravel() for name, column in values.items()}
        matrix = design.matrix(flat, int(np.prod(shape))).reshape(-1, *shape)
        self.known = np.isfinite(matrix).all(axis=0)
        self.matrix = np.where(self.known, matrix, 0.0)

    def of(self, logs: Array, gradients: Array) -> tuple[Array, Array]:
        counts = self.known.sum(axis=-1)
        logs = np.where(self.known | (counts == 0)[..., None], logs, -np.inf)
        sums = logsumexp(logs, axis=-1)
        shares = np.exp(logs - sums[..., None])
        return sums - np.log(np.maximum(counts, 1)), np.sum(gradients * shares, axis=-1)


@dataclass(frozen=True)
class Counts:
    """The survey's likelihood. A site's log mean is `offset` + coefficients @ `matrix`."""

    counts: Array
    offset: Array
    matrix: Array

    def expected(self, coefficients: Array) -> Array:
        return self.counts.sum() * np.exp(log_softmax(self.offset + coefficients @ self.matrix))

    def centred(self, expected: Array) -> Array:
        return self.matrix - (self.matrix @ expected / expected.sum())[:, None]

    def __call__(self, coefficients: Array) -> Pass:
        logs = log_softmax(self.offset + coefficients @ self.matrix)
        expected = self.counts.sum() * np.exp(logs)
        centred = self.centred(expected)
        return Pass(
            float(self.counts @ logs), centred @ self.counts, centred * expected @ centred.T
        )


@dataclass(frozen=True)
class SurveyFit:
    """`rows` are places of the sites, and `residuals` each one's share of its site's."""

    objective: Objective
    fit: Fit
    inference: Inference
    rows: Table
    residuals: Array


def _fit_counts(
    survey: Survey, design: Design, reach: Reach, landscape: Landscape, penalty: Array
) -> tuple[Counts, Fit]:
    """A mean of weights is not log-linear, so each round takes its tangent at the last estimate."""

    def means_at(places: Array) -> _Means:
        return _Means(design, survey.values(design.columns, landscape, places), places.shape)

    sites = means_at(survey.places)
    site_power = min(reach.sharpness, 1)
    near = None if reach.steps is None else means_at(survey.places[..., None] + reach.steps)
    variances = sites.matrix[:, sites.known].var(axis=1)
    penalty = penalty + np.diag(np.where(variances > 1e-20, variances, 1) / _PRIOR_SD**2)
    held = [Penalty(np.arange(len(penalty)), [penalty])]
    coefficients = np.zeros(len(penalty))
    for _ in range(_ROUNDS):
        gradients = site_power * sites.matrix
        logs = np.tensordot(coefficients, gradients, 1)
        if near is not None:
            around, slopes = near.of(np.tensordot(coefficients, near.matrix, 1), near.matrix)
            power = reach.sharpness - site_power
            logs, gradients = logs + power * around, gradients + power * slopes
        logs, matrix = sites.of(logs, gradients)
        counts = Counts(survey.counts, np.log(survey.effort) + logs - coefficients @ matrix, matrix)
        fit = maximise(counts, coefficients, held, np.ones(1))
        change, coefficients = fit.coefficients - coefficients, fit.coefficients
        if change @ fit.information @ change < 0.01:
            break
    return counts, fit


def _between_blocks(survey: Survey, counts: Counts, fit: Fit, seed: int) -> Inference:
    """A jackknife over blocks of neighbouring sites, which sees a few large counts."""
    places = survey.places.mean(axis=1)
    block = clusters(places, places, min(_BLOCKS, len(places) // 2), seed)
    expected = counts.expected(fit.coefficients)
    centred = counts.centred(expected)
    members = [block == number for number in np.unique(block)]
    scores = np.array([centred[:, rows] @ (survey.counts - expected)[rows] for rows in members])
    informations = [centred[:, rows] * expected[rows] @ centred[:, rows].T for rows in members]
    inference, lone = jackknife(fit, scores, np.array(informations))
    return inference.without(lone, "nearly all that the survey says of it comes from one spot")


def fit_survey(
    survey: Survey,
    design: Design,
    reach: Reach,
    landscape: Landscape,
    penalty: Array,
    seed: int,
    journal: Journal,
) -> SurveyFit:
    """Counts come in herds and neighbours are alike, so the sites are moved as tracks are."""
    counts, fit = _fit_counts(survey, design, reach, landscape, penalty)
    places = survey.places[:, : max(_MOVED_PLACES // len(survey.counts), 1)]
    values = survey.values(design.columns, landscape, places)
    known = np.isfinite(design.predict(values, np.ones(len(design.labels))))
    owner = np.nonzero(known)[0]
    columns = {name: column[known] for name, column in values.items()}
    columns |= {"owner": owner, "x": places.real[known], "y": places.imag[known]}
    rows = Table(columns, pd.DataFrame({"time": survey.time}))
    share = reach.sharpness / np.bincount(owner)[owner]

    def residuals_at(coefficients: Array) -> Array:
        return (survey.counts - counts.expected(coefficients))[owner] * share

    def residuals_without(left_out: Array) -> Array:
        held = fit.penalty.copy()
        held[left_out, left_out] += 1e9 * np.diag(fit.information + fit.penalty)[left_out]
        penalties = [Penalty(np.arange(len(held)), [held])]
        return residuals_at(maximise(counts, 0 * held[0], penalties, np.ones(1)).coefficients)[None]

    weights = counts.expected(np.zeros(len(penalty)))[owner] * share * reach.sharpness
    everywhere = np.ones(rows.count, bool)
    columns_at = np.arange(len(penalty))[None]
    scored = ScoredRows(rows, design, design.columns, 0 * owner, everywhere, weights[None])
    verdicts = moved_track_test(
        scored, fit, columns_at, residuals_without, landscape, seed, journal
    ).terms
    inference, _ = _between_blocks(survey, counts, fit, seed).beside(fit, verdicts)
    binding = np.ones(len(penalty), bool)
    inference = inference.judged(fit, verdicts, curves_of(design, columns_at), binding)
    return SurveyFit(counts, fit, inference, rows, residuals_at(fit.coefficients))
