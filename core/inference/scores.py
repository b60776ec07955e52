"""Scores of a model's terms where the track lies, and after each move of it.

A score is the sum over rows of a covariate times the residual of the model without it. A model
may have several channels, each with coefficients and residuals of its own: an HMM's switches, or
its states. A selection model has one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ..design.design import Block, Design
from ..design.table import Table
from ..fitting.sums import run_sums
from ..landscape.landscape import Landscape
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array, Columns
from ..tracks.sharing import sharing_groups
from .moves import MOVES, Body, Group, draw_moves

_BATCH_ROWS = 210_000  # rows times moves at once, which stays within the processor's cache
_WIDE_ROWS = 6_500_000  # the same for sampling rasters that must be read anew for each batch
_MOST_ROWS = 50_000  # of a chain, that are moved one by one
_QUANTILES = np.linspace(0, 1, 25)


@dataclass(frozen=True)
class ScoredRows:
    """Rows in the order of animal, with x, y and the design's columns."""

    table: Table
    design: Design
    movable: list[str]  # the columns that belong to the landscape
    animal: Array  # (rows,) numbers from 0
    used: Array  # (rows,) true where an animal was
    weights: Array  # (channels, rows) variance of each residual, under a model without habitat
    strata: Array | None = None  # first rows of the sets that compete; None for one intercept
    nuisance: Array | None = None  # (terms, rows), fitted to each animal apart

    @cached_property
    def blocks(self) -> list[Block]:
        return [block for block in self.design.blocks if block.term.columns & set(self.movable)]

    @cached_property
    def places(self) -> Array:
        return self.table["x"] + 1j * self.table["y"]


@dataclass(frozen=True)
class Hypothesis:
    """That some of the design's `columns` have no effect."""

    columns: Array
    residuals: Array  # (channels, rows), of the fit without them
    directions: Array  # (scores, channels, columns): the combinations of their scores to judge
    together: bool = False  # whether a channel's scores are judged as one, like a smooth's


class _Sums(NamedTuple):
    """Of the moved columns. The first axis is the real track and then each move."""

    scores: Array  # (moves, moved columns, hypotheses * channels)
    gram: Array  # (moves, channels, moved columns, moved columns)
    cross: Array  # (moves, channels, moved columns, real columns)


class _Task(NamedTuple):
    """Some moves of some of a group's animals, whose rows are the `body`."""

    group: Group
    body: Body
    animals: list[_Animal]
    moves: slice


def _batches(count: int, most: int) -> list[slice]:
    """Of about one size; in eights where they can be, which BLAS multiplies quickest."""
    most = most // 8 * 8 or max(most, 1)
    size = min(-(-count // -(-count // most) // 8) * 8, most)
    return [slice(first, first + size) for first in range(0, count, size)]


def _add_sums(parts: Iterable[_Sums]) -> _Sums:
    return reduce(lambda one, other: _Sums(*map(np.add, one, other)), parts)


class _Pools(NamedTuple):
    """Sets of an animal's rows that are moved as one."""

    order: Array  # of the rows
    starts: Array  # in that order
    table: Table  # one row of each, at its mean place

    def sums(self, values: Array) -> Array:
        if len(self.starts) == len(self.order):
            return values
        return run_sums(values.take(self.order, axis=1), self.starts)


def _pools(rows: ScoredRows, span: slice, landscape: Landscape) -> _Pools:
    """Rows alike in place, and in all else that a moved term depends on: the leaves of a tree."""
    table, size = rows.table.part(span), -(-rows.table.count // _MOST_ROWS)
    order = np.arange(table.count)
    if size == 1 or rows.strata is not None:
        return _Pools(order, order, table)
    places = np.array([table["x"], table["y"]])
    others = {name for block in rows.blocks for name in block.term.columns} - set(rows.movable)
    columns = [table[name] for name in sorted(others)] + [
        landscape.only(rows.movable).period(table["time"])
    ]
    ranks = [pd.factorize(np.broadcast_to(column, table.count), sort=True)[0] for column in columns]
    axes = [*places / (places.std(axis=1).max() or 1), *(r / r.std() for r in ranks if r.std())]
    order = KDTree(np.transpose(axes), size).indices
    edges = np.array([0, table.count])
    while np.diff(edges).max() > size:  # as the tree halves them
        edges = np.union1d(edges, (edges[:-1] + edges[1:]) // 2)
    pooled = table.part(order[edges[:-1]])
    x, y = run_sums(places.take(order, axis=1), edges[:-1]) / np.diff(edges)
    pooled.rows |= {"x": x, "y": y}
    return _Pools(order, edges[:-1], pooled)


def moved_scores(
    rows: ScoredRows,
    hypotheses: Sequence[Hypothesis],
    landscape: Landscape,
    seed: int,
    journal: Journal,
    n_moves: int = MOVES,
) -> list[Array]:
    """For each hypothesis, (1 + moves, scores): the real track's first. NaN tells nothing.

    Each moved score is scaled to the variance that the real one has under the model, so that a
    move to more varied ground does not count for more.

    In a long chain, rows that lie close together move as one, so that every residual still counts.
    """
    design = rows.design
    edges = np.searchsorted(rows.animal, np.arange(rows.animal[-1] + 2))
    spans = [slice(*span) for span in pairwise(edges)]
    pools = run_all(lambda span: _pools(rows, span, landscape), spans)
    rows_moved, used, owner = rows.table, rows.used, rows.animal
    if any(len(pool.starts) < len(pool.order) for pool in pools):
        rows_moved = rows.table.part(slice(0))
        rows_moved.rows = {
            name: np.concatenate([pool.table[name] for pool in pools])
            for name in {*rows.table.rows, "x", "y"}
        }
        owner = np.repeat(np.arange(len(pools)), [len(pool.starts) for pool in pools])
        used = np.ones(len(owner), bool)
    means = np.nan_to_num(design.matrix(rows_moved, rows_moved.count)).mean(axis=1)
    animals = run_all(
        lambda pair: _Animal(rows, *pair, means, hypotheses), list(zip(spans, pools, strict=True))
    )
    labels = sharing_groups((rows_moved["x"] + 1j * rows_moved["y"])[used], owner[used])
    count = labels.max() + 1
    tasks: list[_Task] = []
    for number in range(count):
        member = labels[owner] == number
        table = rows_moved.part(member)
        herd = list(compress(animals, labels == number))
        group = Group(table, used[member], rows.movable, landscape, count)
        sets = [(table, herd)] if group.is_wide else [(one.table, [one]) for one in herd]
        for table, together in sets:
            at_once = (_WIDE_ROWS if group.is_wide else _BATCH_ROWS) // table.count
            body = group.body(table)
            tasks += [_Task(group, body, together, moves) for moves in _batches(n_moves, at_once)]
    rotations, shifts = draw_moves(seed, n_moves)

    def moved_block(number: int) -> _Sums:
        journal.tick(number / len(tasks))
        group, body, together, moves = tasks[number]
        sampled = group.columns(body, rotations[moves], shifts[moves])
        ends = pairwise(np.cumsum([0, *(animal.table.count for animal in together)]))
        return _add_sums(
            animal.moved_sums({name: values[:, first:last] for name, values in sampled.items()})
            for animal, (first, last) in zip(together, ends, strict=True)
        )

    at_home = _add_sums(animal.real_sums for animal in animals)
    totals = _Sums(
        *(np.concatenate([part, np.zeros((n_moves, *part.shape[1:]))]) for part in at_home)
    )
    for task, sums in zip(tasks, run_all(moved_block, range(len(tasks))), strict=True):
        for total, part in zip(totals, sums, strict=True):
            total[1:][task.moves] += part
    information = np.sum([animal.information for animal in animals], axis=0)
    movable = design.mask(rows.blocks)
    channels = len(rows.weights)
    return [
        _standardised_scores(
            hypothesis,
            totals._replace(scores=totals.scores[:, :, first : first + channels]),
            information,
            movable,
        )
        for hypothesis, first in zip(
            hypotheses, range(0, len(hypotheses) * channels, channels), strict=True
        )
    ]


def _standardised_scores(
    hypothesis: Hypothesis, sums: _Sums, information: Array, movable: Array
) -> Array:
    """Only the part of a term that the others do not explain is moved (Freedman & Lane 1983).

    Else selection for one covariate would count for a correlated one.
    """
    others = np.setdiff1d(np.arange(information.shape[1]), hypothesis.columns)
    tracks, size = len(sums.scores), len(hypothesis.directions)
    scores = np.zeros((tracks, size))
    covariances = np.zeros((tracks, size, size))
    for channel, gram in enumerate(information):
        scale = 1 / np.sqrt(np.maximum(np.diag(gram)[others], 1e-300))
        scale *= np.diag(gram)[others] > 0
        balanced = gram[np.ix_(others, others)] * np.outer(scale, scale)
        spread = np.linalg.pinv(balanced, 1e-10, hermitian=True) * np.outer(scale, scale)
        contrasts = np.zeros((len(hypothesis.directions), len(gram)))
        contrasts[:, hypothesis.columns] = hypothesis.directions[:, channel]
        contrasts[:, others] = -contrasts @ gram[:, others] @ spread
        contrasts = contrasts[:, :-1][:, movable]
        scores += sums.scores[:, :, channel] @ contrasts.T
        explained = contrasts @ sums.cross[:, channel][:, :, others]
        covariances += contrasts @ sums.gram[:, channel] @ contrasts.T
        covariances -= explained @ spread @ explained.swapaxes(1, 2)
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    varied = (variances > 1e-8 * variances[0]) & (variances > 0)
    scales = np.where(varied, 1 / np.sqrt(np.abs(variances) + 1e-300), 0)
    scores = scores * scales
    if hypothesis.together:  # only the real track's are uncorrelated, which would set it apart
        sizes, axes = np.linalg.eigh(covariances * scales[:, :, None] * scales[:, None])
        whitening = axes / np.sqrt(sizes.clip(1e-3))[:, None] @ axes.swapaxes(1, 2)
        scores = np.einsum("mij,mj->mi", whitening, scores)
    return np.where(varied, scores * np.sqrt(np.abs(variances[0])), np.nan)


class _Animal:
    """One animal's rows, with all that does not change from move to move."""

    def __init__(
        self,
        rows: ScoredRows,
        span: slice,
        pools: _Pools,
        means: Array,
        hypotheses: Sequence[Hypothesis],
    ) -> None:
        self._rows, self.table = rows, rows.table.part(span)
        self._weights, self._strata = rows.weights[:, span], None
        real = np.nan_to_num(rows.design.matrix(self.table, self.table.count)) - means[:, None]
        real = np.vstack([real, np.ones(self.table.count)])
        residuals = np.concatenate([hypothesis.residuals[:, span] for hypothesis in hypotheses])
        movable = rows.design.mask(rows.blocks)
        self._means = means[movable]
        if rows.strata is not None:
            inside = (rows.strata >= span.start) & (rows.strata < span.stop)
            self._strata = rows.strata[inside] - span.start
            self._totals = np.add.reduceat(self._weights, self._strata, axis=1) + 1e-300
        nuisance = np.empty((0, self.table.count))
        if rows.nuisance is not None:
            nuisance = rows.nuisance[:, span]
        # Per channel: the real columns free of strata and nuisances, then orthonormal nuisances.
        self._width = len(real) + len(nuisance)
        bases = [residuals]
        informations = []
        for channel, weights in enumerate(self._weights):
            columns, terms = (self._centre_columns(part, channel) for part in (real, nuisance))
            if len(terms):
                sizes, vectors = np.linalg.eigh(terms * weights @ terms.T)
                terms = (vectors / np.sqrt(sizes.clip(0) + 1e-10 * sizes[-1] + 1e-300)).T @ terms
                columns = columns - (columns * weights @ terms.T) @ terms
            informations.append(columns * weights @ columns.T)
            bases += [columns * weights, terms * weights]
        self.information = np.array(informations)
        self._basis = np.concatenate(bases).T
        self._residual_count, self._real_count = len(residuals), len(real)
        self.real_sums = self._sums(real[:-1][movable, None])
        self.table, self._weights = pools.table, pools.sums(self._weights)
        self._basis = pools.sums(self._basis.T).T.copy()
        self._fixed = {name: self.table[name] for name in rows.design.columns}
        self._quantiles = {
            name: np.nanquantile(self._fixed[name], _QUANTILES)
            for block in rows.blocks
            for factor in block.term.factors
            for name in (value.column for value in factor.values)
            if factor.smooth and name in rows.movable
        }

    def _centre_columns(self, columns: Array, channel: int) -> Array:
        if self._strata is None or not len(columns):
            return columns
        columns = columns - columns[:, :1]  # so that a constant becomes exactly zero
        sums = run_sums(columns * self._weights[channel], self._strata)
        sizes = np.diff(self._strata, append=columns.shape[1])
        return columns - np.repeat(sums / self._totals[channel], sizes, axis=1)

    def moved_sums(self, sampled: dict[str, Array]) -> _Sums:
        """`sampled` holds the movable columns, each (moves, rows)."""
        columns = {**self._fixed, **self._spread_alike(sampled)}
        shape = next(iter(sampled.values())).shape
        moved = self._rows.design.matrix(columns, shape[0] * shape[1], self._rows.blocks)
        moved -= self._means[:, None]
        if not np.isfinite(np.vdot(moved, moved)):  # a class or value that the model does not know
            moved[~np.isfinite(moved)] = 0
        return self._sums(moved.reshape(-1, *shape))

    def _spread_alike(self, columns: dict[str, Array]) -> Columns:
        """A smooth's knots suit the real values, so the moved ones get their distribution."""
        for name, quantiles in self._quantiles.items():
            theirs = np.quantile(columns[name][:, :: 1 + self.table.count // 500], _QUANTILES, 1)
            matched = [
                np.interp(values, knots, quantiles)
                for values, knots in zip(columns[name], theirs.T, strict=True)
            ]
            columns[name] = np.array(matched)
        return columns

    def _sums(self, moved: Array) -> _Sums:
        """`moved` is (columns, moves, rows)."""
        size, moves, count = moved.shape
        products = (
            np.dot(moved.reshape(-1, count), self._basis).reshape(size, moves, -1).swapaxes(0, 1)
        )
        cross = products[:, :, self._residual_count :].reshape(moves, size, -1, self._width)
        cross, nuisance = np.split(cross.swapaxes(1, 2), [self._real_count], axis=3)
        gram = -nuisance @ nuisance.swapaxes(2, 3)
        for channel, weights in enumerate(self._weights):
            weighted = moved * weights
            gram[:, channel] += weighted.swapaxes(0, 1) @ moved.transpose(1, 2, 0)
            if self._strata is not None:
                sums = run_sums(weighted, self._strata).swapaxes(0, 1)
                gram[:, channel] -= sums / self._totals[channel] @ sums.swapaxes(1, 2)
        return _Sums(products[:, :, : self._residual_count], gram, cross)
