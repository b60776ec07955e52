"""The moved-track test: would a term look as strong, had the track lain anywhere else?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigh

from ..design.design import Block, Design
from ..fitting.estimates import Z95
from ..fitting.newton import Fit
from ..fitting.penalties import inverse
from ..landscape.landscape import Landscape
from ..runtime.journal import Journal
from ..runtime.types import Array
from .moves import MOVES
from .rows import Hypothesis, ScoredRows
from .scores import moved_scores

METHOD = (
    f"Habitat terms were tested against {MOVES} random rotations and shifts of the tracks over "
    "the landscape, in which animals that share space move together."
)
_FEWEST_MOVES = 39
_TAIL_POWER = 4  # heavier than the tail of any moved scores that we measured
_LEAST_INFLATION = 0.5  # less shows a likelihood far from a parabola, not a precise estimate
_FEWEST_CURVES = 4  # a smooth is tested on so many of its simplest shapes, or on a third of all

# The (channels, rows) residuals of the model without some columns of the design.
Residuals = Callable[[Array], Array]


@dataclass(frozen=True)
class Verdict:
    """On one coefficient, or on all those of a smooth.

    For one coefficient, `observed` and `moved` are sizes of the estimate in naive standard errors.
    """

    coefficients: Array  # their places in the fit
    observed: float
    moved: Array  # (moves,)
    inflation: float  # the standard error over the naive one

    @property
    def valid(self) -> bool:
        return len(self.moved) >= _FEWEST_MOVES and bool(np.isfinite(self.observed))

    @property
    def p(self) -> float:
        """The real track's rank. Beyond the best of the moves, p falls as a power."""
        if not self.valid:
            return np.nan
        rank = (1 + np.count_nonzero(self.moved >= self.observed)) / (1 + len(self.moved))
        return float(rank * min(self.moved.max() / max(self.observed, 1e-300), 1) ** _TAIL_POWER)


@dataclass(frozen=True)
class Verdicts:
    terms: list[Verdict]
    joint_p: float  # that habitat has no effect at all


def moved_track_test(
    rows: ScoredRows,
    fit: Fit,
    places: Array,
    residuals_without: Residuals,
    landscape: Landscape,
    seed: int,
    journal: Journal,
    n_moves: int = MOVES,
) -> Verdicts:
    """`places` is (channels, design columns): where each coefficient stands in the `fit`."""
    every = np.flatnonzero(rows.design.mask(rows.blocks))
    tested = list(_tested_columns(rows.blocks, by_column=len(places) == 1))
    hypotheses: list[Hypothesis] = []
    naive_spreads = []
    for columns, block in tested:
        journal.tick(0.2 * len(hypotheses) / len(tested))
        directions, spreads = _directions(rows.design, block, fit, places[:, columns])
        residuals = residuals_without(columns)
        hypotheses.append(Hypothesis(columns, residuals, directions, bool(block.term.smooth)))
        naive_spreads.append(spreads)
    if len(hypotheses) > 1:
        hypotheses.append(_joint_hypothesis(hypotheses, every, residuals_without(every)))
    scores = moved_scores(rows, hypotheses, landscape, seed, journal.part(0.2, 1), n_moves)
    verdicts: list[Verdict] = []
    for (columns, block), term_scores, spreads in zip(tested, scores, naive_spreads, strict=False):
        at, ratios = places[:, columns], term_scores / spreads
        if block.term.smooth:
            verdicts += map(_jointly, at, np.split(ratios, len(at), axis=1))
        else:
            verdicts += [_singly(fit, *pair) for pair in zip(at.ravel(), ratios.T, strict=True)]
    return Verdicts(verdicts, _jointly(places[:, every].ravel(), scores[-1]).p)


def _tested_columns(blocks: list[Block], by_column: bool) -> Iterator[tuple[Array, Block]]:
    """What each refit leaves out. With several channels refits are dear, so a term goes whole."""
    for block in blocks:
        columns = np.r_[block.columns]
        if by_column and not block.term.smooth:
            yield from ((column, block) for column in columns[:, None])
        else:
            yield columns, block


def _directions(design: Design, block: Block, fit: Fit, at: Array) -> tuple[Array, Array]:
    """(scores, channels, columns) combinations of scores, and their SDs if the model is right."""
    square = np.ix_(at.ravel(), at.ravel())
    covariance = fit.covariance[square]
    if not block.term.smooth:  # each is one Newton step's estimate of a coefficient
        return covariance.reshape(-1, *at.shape), np.sqrt(np.abs(np.diag(covariance)))
    information = inverse(covariance) - fit.penalty[square]
    (penalty,) = (p for p in design.penalties() if p.columns[0] == block.columns.start)
    wiggliness = sum(matrix / np.trace(matrix) for matrix in penalty.matrices)
    size = at.shape[1]
    count = min(size, max(_FEWEST_CURVES, size // 3))
    directions = np.zeros((len(at), count, len(at), size))
    for channel, coefficients in enumerate(at):
        gram = fit.information[np.ix_(coefficients, coefficients)]
        gram = gram + 1e-9 * (np.trace(gram) + 1e-9) * np.eye(size)
        directions[channel, :, channel] = eigh(wiggliness, gram)[1][:, :count].T
    flat = directions.reshape(-1, at.size)
    spreads = np.sqrt(np.maximum(np.sum(flat @ information * flat, axis=1), 1e-6))
    return flat.reshape(-1, *at.shape), spreads


def _joint_hypothesis(hypotheses: list[Hypothesis], columns: Array, residuals: Array) -> Hypothesis:
    parts = []
    for hypothesis in hypotheses:
        directions = np.zeros((*hypothesis.directions.shape[:2], len(columns)))
        directions[:, :, np.searchsorted(columns, hypothesis.columns)] = hypothesis.directions
        parts.append(directions)
    return Hypothesis(columns, residuals, np.concatenate(parts))


def _inflation(moved: Array) -> float:
    """From the size that the real track must beat for p < 0.05, so that the interval agrees."""
    allowed = int(np.ceil(0.05 * (1 + len(moved)))) - 1
    return float(np.sort(moved)[-max(allowed, 1)] / Z95) if len(moved) else np.nan


def _singly(fit: Fit, at: int, ratios: Array) -> Verdict:
    sizes = np.abs(ratios)
    wald = abs(fit.coefficients[at]) / np.sqrt(abs(fit.covariance[at, at]))
    if max(sizes[0], wald) > 1:  # a score is the estimate only while the likelihood is a parabola
        sizes *= wald / max(sizes[0], 1e-9)
    moved = sizes[1:][np.isfinite(sizes[1:])]
    return Verdict(np.array([at]), float(sizes[0]), moved, max(_inflation(moved), _LEAST_INFLATION))


def _jointly(at: Array, ratios: Array) -> Verdict:
    """By Mahalanobis' distance among all the tracks, the real one included."""
    ratios = ratios[:, np.isfinite(ratios[0]) & (np.isfinite(ratios).sum(axis=0) > _FEWEST_MOVES)]
    if not ratios.size:
        return Verdict(at, np.nan, np.empty(0), np.nan)
    inflations = [_inflation(np.abs(moved[np.isfinite(moved)])) for moved in ratios[1:].T]
    ratios = np.nan_to_num(ratios[np.isfinite(ratios).any(axis=1)])
    ratios = ratios / np.maximum(np.linalg.norm(ratios, axis=0), 1e-300)
    leverage = np.sum(ratios @ np.linalg.pinv(ratios.T @ ratios, 1e-10, True) * ratios, axis=1)
    distances = np.sqrt(leverage / np.maximum(1 - leverage, 1e-12))
    inflation = float(np.sqrt(np.mean(np.square(inflations))))
    return Verdict(at, float(distances[0]), distances[1:], inflation)


def carried_over(verdict: Verdict, thinned: Fit, whole: Fit, independent: bool) -> Verdict:
    """A verdict from a thinned sample, for the fit to the whole one.

    If thinning added `independent` noise, most of that is taken out again; not all, since the
    moved scores' spread is itself an estimate.
    """
    if not verdict.valid:
        return verdict
    at = verdict.coefficients
    observed, kept = verdict.observed, 1.0
    if len(at) == 1:
        errors = [np.sqrt(fit.covariance[at[0], at[0]]) for fit in (thinned, whole)]
        ratio = errors[0] / errors[1]
        change = abs(whole.coefficients[at[0]]) - abs(thinned.coefficients[at[0]])
        observed = max(observed + change / errors[0], 0.0)
    else:
        sums = [np.diag(fit.information)[at].sum() for fit in (whole, thinned)]
        ratio = np.sqrt(sums[0] / sums[1])
    if independent and ratio > 1:
        kept = np.sqrt(1 - 0.8 * (1 - 1 / ratio**2) / max(verdict.inflation, 1) ** 2)
    moved = verdict.moved * (kept if len(at) == 1 else 1)
    return replace(
        verdict, observed=observed, moved=moved, inflation=verdict.inflation * kept * ratio
    )
