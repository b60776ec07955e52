"""Fixes and survey counts in one likelihood, each weighted by what it really tells.

Each source's log-likelihood keeps its maximum, but is stretched until its curvature matches that
source's tested errors (Chandler & Bate 2007). Their sum is maximised.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import eigh
from scipy.special import chdtrc

from ..design.design import Design
from ..design.formula import formula_text
from ..design.table import Table
from ..fitting.estimates import Z95, critical
from ..fitting.newton import Fit, Objective, Pass, maximise, with_penalty
from ..fitting.penalties import inverse
from ..inference.moves import MOVES, Group, draw_moves
from ..inference.result import Inference, curves_of
from ..inference.support import labelled_terms
from ..landscape.landscape import Landscape
from ..landscape.recipes import without_start
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from .likelihood import Problem, add_passes
from .model import POSITION
from .pooled import Pooled
from .survey import SurveyFit
from .thinning import fewer_points, fewer_steps

ALL_TERMS = "all terms"
_UNTESTED = 1e6  # times the variance, by which a source that cannot test a term leaves it be
_MOVES_AT_ONCE = 5


def shared_design(design: Design, landscape: Landscape) -> tuple[Design, Array]:
    """The terms that weigh a place, which counts can tell of; and their coefficients' positions."""
    placed = {name for name in design.columns if landscape.depends_on(name) == "place"} - POSITION
    blocks = [block for block in design.blocks if block.term.columns & placed]
    if not blocks:
        raise MoveHabError(
            "SURVEY needs the habitat's layers, to look them up at its sites. Give those of the "
            "formula in COVARIATES, CATEGORICAL and the like, also to 'Fit selection model'."
        )
    for block in blocks:
        if others := sorted(map(without_start, block.term.columns - placed)):
            raise MoveHabError(
                f"In '{block.term.text(False)}' the habitat's effect depends on '{others[0]}', "
                "which counts do not tell. Remove that term, or leave SURVEY empty."
            )
    formula = formula_text(replace(block.term, random=False) for block in blocks)
    return replace(design, formula=formula), np.flatnonzero(design.mask(blocks))


@dataclass(frozen=True)
class _Source:
    """The fixes or the counts. `at` are the places of the `design`'s coefficients in its fit."""

    objective: Objective
    fit: Fit
    inference: Inference
    design: Design
    at: Array

    @property
    def estimate(self) -> Array:
        return self.inference.coefficients[self.at]

    @property
    def tested(self) -> Array:
        return ~np.isin(self.at, list(self.inference.notes))

    @cached_property
    def naive(self) -> Array:
        return self.fit.covariance[np.ix_(self.at, self.at)]

    @cached_property
    def covariance(self) -> Array:
        """With the tested intervals' widths. Correlations from a few animals would be noise."""
        inference = self.inference
        widths = [inference.error(at) * critical(inference.dof[at]) / Z95 for at in self.at]
        factors = np.fmax(widths / np.sqrt(np.diag(self.naive)), 1)
        for curve in curves_of(self.design, np.arange(len(self.at))[None]):
            factors[curve] = factors[curve].max()
        return self.naive * np.outer(factors, factors)

    @cached_property
    def precision(self) -> Array:
        doubts = np.diag(self.covariance) * _UNTESTED * ~self.tested
        return inverse(self.covariance + np.diag(doubts))

    @cached_property
    def following(self) -> Array:
        """(all coefficients, shared ones): how the best values of all move with the shared."""
        return self.fit.covariance[:, self.at] @ inverse(self.naive)

    @cached_property
    def _stretch(self) -> Array:
        units = np.sqrt(np.diag(self.naive))
        scales = np.outer(units, units)
        information = inverse(self.naive / scales)
        ratios, axes = eigh(self.precision * scales, information)
        stretch = axes * np.sqrt(ratios.clip(0)) @ axes.T @ information
        return self.following @ (units[:, None] * stretch / units)

    def __call__(self, shared: Array) -> Pass:
        """The stretched log-likelihood."""
        stretch, objective = self._stretch, with_penalty(self.objective, self.fit.penalty)
        value, score, information = objective(
            self.fit.coefficients + stretch @ (shared - self.estimate)
        )
        return Pass(value, score @ stretch, stretch.T @ information @ stretch)

    def p(self, columns: Array) -> float:
        return self.inference.term_row("", self.fit, self.at[columns]).p


def _power(correlations: Array, exponent: float) -> Array:
    sizes, axes = np.linalg.eigh(correlations)
    return axes * np.where(sizes > 1e-9, np.abs(sizes) + 1e-300, 1) ** exponent @ axes.T


def _moved_scores(
    pooled: Pooled,
    counted: SurveyFit,
    design: Design,
    landscape: Landscape,
    seed: int,
    journal: Journal,
) -> Array:
    """(2, coefficients, moves): the scores of fixes and of counts, when both move as one body."""
    sample, pulls = pooled.sample, pooled.problem.pulls
    sample = fewer_steps(sample) if sample.steps else fewer_points(sample, pulls)
    problem = Problem(sample, pooled.design, journal, pulls=pulls)
    residuals = -problem.shares(pooled.fit.coefficients[: len(pooled.design.labels)])
    residuals[sample.case] += sample.used_weights
    names = ["x", "y", "time", *design.columns]
    rows = {name: np.append(sample[name], counted.rows[name]) for name in names}
    table = Table(rows | {"owner": np.zeros(len(rows["x"]), int)}, pd.DataFrame(index=[0]))
    both = np.zeros((table.count, 2))
    both[: sample.count, 0], both[sample.count :, 1] = residuals, counted.residuals
    visited = np.append(sample.case, np.ones(counted.rows.count, bool))
    group = Group(table, visited, design.columns, landscape, 1)
    body = group.body(table)
    means = np.nanmean(design.matrix(table, table.count), axis=1, keepdims=True)
    scores: list[Array] = []
    for moves in np.split(np.array(draw_moves(seed)), MOVES // _MOVES_AT_ONCE, axis=1):
        journal.tick(len(scores) * _MOVES_AT_ONCE / MOVES)
        matrix = design.matrix(group.columns(body, *moves), _MOVES_AT_ONCE * table.count) - means
        matrix[~np.isfinite(matrix)] = 0  # a class or a value that the model does not know
        scores.append(matrix.reshape(len(means), _MOVES_AT_ONCE, -1) @ both)
    return np.concatenate(scores, axis=1).transpose(2, 0, 1)


def _shared_error(sources: list[_Source], scores: Array) -> Array:
    """The covariance of the fixes' estimates with the counts'.

    Both see the same animals, so a haunt that the model lacks misleads both in the same way.
    """
    errors = []
    for source, moved in zip(sources, scores, strict=True):
        shifts = source.naive @ (moved - moved.mean(axis=1, keepdims=True))
        shifts /= np.linalg.norm(shifts, axis=1, keepdims=True) + 1e-300
        widths = np.sqrt(np.diag(source.covariance))
        root = _power(source.covariance / np.outer(widths, widths), 0.5)
        errors.append(widths[:, None] * (root @ _power(shifts @ shifts.T, -0.5) @ shifts))
    return errors[0] @ errors[1].T


def _disagreement(fixes: _Source, counts: _Source, columns: Array) -> tuple[float, float]:
    """Wald's chi-square per coefficient, and its p-value; NaN unless both sources test them."""
    columns = columns[(fixes.tested & counts.tested)[columns]]
    if not len(columns):
        return np.nan, np.nan
    gap = (counts.estimate - fixes.estimate)[columns]
    statistic = (
        gap @ inverse((fixes.covariance + counts.covariance)[np.ix_(columns, columns)]) @ gap
    )
    return float(statistic / len(columns)), float(chdtrc(len(columns), statistic))


def joint_inference(
    pooled: Pooled,
    tracked: Inference,
    counted: SurveyFit,
    landscape: Landscape,
    seed: int,
    journal: Journal,
) -> tuple[Inference, pd.DataFrame]:
    """In place of the `tracked` one. The table sets the two sources side by side."""
    design, at = shared_design(pooled.design, landscape)
    every = np.arange(len(at))
    fixes = _Source(pooled.problem, pooled.fit, tracked, design, at)
    counts = _Source(counted.objective, counted.fit, counted.inference, design, every)
    sources, spread = [fixes, counts], inverse(fixes.precision + counts.precision)
    of_fixes, of_counts = (spread @ source.precision for source in sources)
    start = of_fixes @ fixes.estimate + of_counts @ counts.estimate
    estimate = maximise(lambda trial: add_passes(one(trial) for one in sources), start).coefficients

    apart = of_fixes @ fixes.covariance @ of_fixes.T + of_counts @ counts.covariance @ of_counts.T
    scores = _moved_scores(pooled, counted, design, landscape, seed, journal)
    shared = of_fixes @ _shared_error(sources, scores) @ of_counts.T
    factors = np.sqrt(1 + np.maximum(2 * np.diag(shared) / np.diag(apart), 0))
    rows, least_p = [], dict(tracked.least_p)
    for label, columns in labelled_terms(design.blocks, every):
        ratio, p = _disagreement(fixes, counts, columns)
        if p < 0.05:  # a compromise between them is no surer than their distance allows
            factors[columns] *= np.sqrt(ratio)
        # Normal tails would promise more than the moves of either source can show.
        alone = np.nan_to_num([source.p(columns) for source in sources], nan=1)
        least_p[at[columns[0]]] = alone.prod() if len(columns) == 1 else min(2 * alone.min(), 1)
        rows.append(_row(label, sources, columns, np.diag(of_counts)[columns].mean(), p))
    for curve in curves_of(design, every[None]):
        factors[curve] = factors[curve].max()
    rows.append({"term": ALL_TERMS, "p_difference": _disagreement(fixes, counts, every)[1]})

    following, dof = fixes.following, tracked.dof.copy()
    rest = np.eye(len(following))
    rest[:, at] -= following
    covariance = following @ (apart * np.outer(factors, factors)) @ following.T
    dof[at], judged = np.inf, set(at[counts.tested].tolist())
    joint = replace(
        tracked,
        coefficients=tracked.coefficients + following @ (estimate - fixes.estimate),
        covariance=covariance + rest @ tracked.covariance @ rest.T,
        dof=dof,
        notes={place: note for place, note in tracked.notes.items() if place not in judged},
        errors={place: error for place, error in tracked.errors.items() if place not in at},
        least_p=least_p,
    )
    return joint, pd.DataFrame(rows)


def _row(
    label: str, sources: list[_Source], columns: Array, weight: float, p: float
) -> dict[str, object]:
    row: dict[str, object] = {"term": label}
    for name, source in zip(("fixes", "survey"), sources, strict=True):
        alone = source.inference.term_row(label, source.fit, source.at[columns])
        row |= {name: alone.estimate, f"{name}_lower": alone.lower, f"{name}_upper": alone.upper}
    return row | {"survey_percent": 100 * float(np.clip(weight, 0, 1)), "p_difference": p}
