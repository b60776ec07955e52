"""Default inference for few animals, from scores of the track moved over the landscape."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..design.design import Design
from ..fitting.estimates import Z95
from ..fitting.newton import Fit, maximise
from ..fitting.penalties import Penalty
from ..journal import Journal
from ..landscape.landscape import Landscape
from ..types import Array
from .inference import Inference
from .likelihood import Problem
from .model import is_movement
from .moves import FEWEST_MOVES, MOVES, Baseline, Moves
from .sample import Sample

_MOST_USED = 20_000  # fixes of each animal, or steps in all
_CHANCE_SPREAD = 1.1  # the RMS of 199 standard scores exceeds this one time in forty


def test_points(
    sample: Sample, design: Design, fit: Fit, landscape: Landscape, seed: int, journal: Journal
) -> Inference:
    """The RSF's test: each term's score, under the model without it, among the moved ones.

    Only the part of a term that the others do not explain is moved (Freedman & Lane 1983), so
    that selection for one covariate does not count for a correlated one.
    """
    method = (
        f"Intervals and p-values come from {MOVES} random rotations and shifts of the track over "
        "the landscape, which allow for autocorrelation."
    )
    every, sample = np.arange(len(fit.coefficients)), _fewer_points(sample)
    result = Inference.naive(fit, method).without(
        every >= len(design.labels), "an intercept only reflects the number of available points"
    )
    moves = Moves(sample, design, landscape)
    groups = []
    for block in design.blocks:
        if reason := moves.obstacle(block):
            result = result.without(np.isin(every, np.r_[block.columns]), reason)
        else:
            groups += [np.r_[block.columns]] if block.term.smooth else list(np.c_[block.columns])
    if not groups:
        return replace(result, method="No valid test exists for these terms; see their notes.")
    problem = Problem(sample, design, journal)
    start = fit.coefficients[: len(design.labels)]
    full = maximise(problem, start, design.penalties(), fit.strengths)
    nulls = [_without(group, problem, design, full, moves.columns) for group in groups]
    scores, observed = moves.scores(nulls, seed, journal)
    naive, inflation, tests = np.sqrt(np.diag(fit.covariance)), np.ones(len(every)), {}
    for columns, own in zip(groups, _places(groups), strict=True):
        valid = np.abs(scores[np.isfinite(scores[:, own]).all(axis=1)][:, own])
        if len(valid) < FEWEST_MOVES or not np.isfinite(observed[own]).all():
            reason = "too few moved tracks fall where this covariate has values that vary"
            result = result.without(np.isin(every, columns), reason)
            continue
        beaten = np.sum(np.sum(valid**2, axis=1) >= np.sum(observed[own] ** 2))
        at, bound = int(columns[0]), np.quantile(valid, 0.95, method="higher") / Z95
        if len(columns) == 1:
            # The secant from score to coefficient makes the interval agree with the test.
            score = abs(observed[own[0]])
            unit = (
                abs(full.coefficients[at]) / score
                if score > 0.2
                else full.covariance[at, at] ** 0.5
            )
            bound *= unit / naive[at]
        inflation[columns] = max(bound, 1.0)
        tests[at] = (float(inflation[at] * naive[at]), float((1 + beaten) / (1 + len(valid))))
    return replace(_widened(result, design, inflation), tests=tests)


def test_steps(
    sample: Sample, design: Design, fit: Fit, landscape: Landscape, seed: int, journal: Journal
) -> Inference:
    """Widen the likelihood's intervals if the moved scores spread more than they should.

    Under a right model they have an SD of 1. They spread more when something that the model lacks
    steers the animal, above all the pull of its home range, which passes for selection.
    """
    result = Inference.naive(fit, "Intervals and p-values are those of the likelihood.")
    steps, sample = len(sample.starts), _fewer_steps(sample)
    moves = Moves(sample, design, landscape)
    blocks = [
        block for block in design.blocks if not is_movement(block) and not moves.obstacle(block)
    ]
    if not blocks:
        return result
    problem = Problem(sample, design, journal)
    full = maximise(
        problem, fit.coefficients[: len(design.labels)], design.penalties(), fit.strengths
    )
    groups = [
        g for b in blocks for g in ([np.r_[b.columns]] if b.term.smooth else np.c_[b.columns])
    ]
    contrasts = full.covariance[np.concatenate(groups)] * moves.columns
    baseline = Baseline(problem.shares(full.coefficients), full.covariance, contrasts)
    scores, inflation = moves.scores([baseline], seed, journal)[0], np.ones(len(fit.coefficients))
    for columns, own in zip(groups, _places(groups), strict=True):
        valid = scores[np.isfinite(scores[:, own]).all(axis=1)][:, own]
        if len(valid) >= FEWEST_MOVES and (square := np.mean(valid**2)) > _CHANCE_SPREAD**2:
            # The excess is a bias, whose share grows with the steps that were left out here.
            inflation[columns] = np.sqrt(1 + (square - 1) * steps / len(sample.starts))
    method = (
        f"Intervals and p-values are those of the likelihood, checked by {MOVES} random rotations "
        "and shifts of the track, which "
        + (
            f"widened them up to {inflation.max():.1f} times for movement that the model does not "
            "explain."
            if inflation.max() > 1
            else "showed no need to widen them."
        )
    )
    return replace(_widened(result, design, inflation), method=method)


def _places(groups: list[Array]) -> list[Array]:
    """Where each group's columns stand among the scores."""
    sizes = [len(group) for group in groups]
    return np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])


def _widened(result: Inference, design: Design, inflation: Array) -> Inference:
    """The terms of one curve must widen alike, or their strong correlations would distort it."""
    widened = inflation.copy()
    for block in design.blocks:
        if not is_movement(block) and not any(f.kind == "factor" for f in block.term.factors):
            kin = design.mask(
                own for own in design.blocks if own.term.columns == block.term.columns
            )
            widened[block.columns] = inflation[: len(kin)][kin].max()
    return replace(result, covariance=result.covariance * np.outer(widened, widened))


def _fewer_points(sample: Sample) -> Sample:
    """Spread from west to east, whatever the order of the table."""
    kept = np.zeros(sample.count, bool)
    animal = np.repeat(sample.animal_of_stratum[0], sample.sizes)
    for number in range(animal[-1] + 1):
        used, available = (
            np.flatnonzero((animal == number) & c) for c in (sample.case, ~sample.case)
        )
        for rows, most in (
            (used, _MOST_USED),
            (available, np.clip(2 * len(used), 4000, _MOST_USED)),
        ):
            rows = rows[np.argsort(sample.rows["x"][rows], kind="stable")]
            kept[rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]] = True
    return sample.take(kept)


def _fewer_steps(sample: Sample) -> Sample:
    """Runs of consecutive steps, each with about 16 controls that are a lattice of their own."""
    stratum = np.repeat(np.arange(len(sample.starts)), sample.sizes)
    stride = 2 ** int(np.log2(max(sample.sizes.max() / 16, 1)))
    position = np.arange(sample.count) - sample.starts[stratum]
    runs = stratum // 200 % (1 + len(sample.starts) // _MOST_USED) == 0
    return sample.take(runs & (position % stride == 0))


def _without(columns: Array, problem: Problem, design: Design, full: Fit, moved: Array) -> Baseline:
    held = Penalty(columns, [np.diag(1 / np.diag(full.covariance)[columns])])
    start = full.coefficients.copy()
    start[columns] = 0
    fit = maximise(problem, start, [*design.penalties(), held], np.append(full.strengths, 1e12))
    explained = (fit.covariance @ fit.information[:, columns]).T * moved
    return Baseline(
        problem.shares(fit.coefficients), fit.covariance, np.eye(len(start))[columns] - explained
    )
