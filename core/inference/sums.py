"""What one animal's rows add to the scores and their variances, at home and after a move."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.spatial import KDTree

from ..design.design import Block
from ..design.table import Table
from ..fitting.sums import run_sums
from ..landscape.landscape import Landscape
from ..runtime.types import Array, Columns
from .rows import Hypothesis, ScoredRows

_MOST_ROWS = 50_000  # of a chain, that are moved one by one
_QUANTILES = np.linspace(0, 1, 25)
_FEWEST_COUNTED = 5  # columns of a term of classes; fewer are quicker to multiply out


class Sums(NamedTuple):
    """Of the moved columns. The first axis is the real track and then each move."""

    scores: Array  # (moves, moved columns, hypotheses * channels)
    gram: Array  # (moves, channels, moved columns, moved columns)
    cross: Array  # (moves, channels, moved columns, real columns)


def add_sums(parts: Iterable[Sums]) -> Sums:
    return reduce(lambda one, other: Sums(*map(np.add, one, other)), parts)


class Pools(NamedTuple):
    """Sets of an animal's rows that are moved as one."""

    order: Array  # of the rows
    starts: Array  # in that order
    table: Table  # one row of each, at its mean place

    def sums(self, values: Array) -> Array:
        if len(self.starts) == len(self.order):
            return values
        return run_sums(values.take(self.order, axis=1), self.starts)


def pools_of(rows: ScoredRows, span: slice, landscape: Landscape) -> Pools:
    """Rows alike in place, and in all else that a moved term depends on: the leaves of a tree."""
    table, size = rows.table.part(span), -(-rows.table.count // _MOST_ROWS)
    order = np.arange(table.count)
    if size == 1 or rows.strata is not None:
        return Pools(order, order, table)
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
    return Pools(order, edges[:-1], pooled)


class _Products(NamedTuple):
    """Of the moved columns, before strata and nuisances are taken out. Lists go by channel."""

    with_basis: Array  # (moves, moved columns, basis)
    squares: list[Array]  # (moves, moved columns, moved columns)
    by_stratum: list[Array]  # (moves, moved columns, strata); none without strata


class _Counted(NamedTuple):
    """A term of many classes, such as a land cover."""

    block: Block
    values: Array  # (its columns, classes and the unknown one), less their means
    order: Array  # brings the other moved columns and then these into the design's order


def _block_to_count(rows: ScoredRows, means: Array) -> _Counted | None:
    design = rows.design
    many = [b for b in rows.blocks if b.class_column and len(b.labels) >= _FEWEST_COUNTED]
    if not many:
        return None
    block = max(many, key=lambda block: len(block.labels))
    levels = np.array(design.classes[block.class_column].levels, object)
    values = design.matrix({block.class_column: levels}, len(levels), [block])
    values = np.pad(values - means[block.columns, None], [(0, 0), (0, 1)])
    last = design.mask([block])[design.mask(rows.blocks)]
    return _Counted(block, values, np.argsort(np.argsort(last, kind="stable")))


class ScoredAnimal:
    """One animal's rows, with all that does not change from move to move."""

    def __init__(
        self,
        rows: ScoredRows,
        span: slice,
        pools: Pools,
        means: Array,
        hypotheses: Sequence[Hypothesis],
    ) -> None:
        self._rows, self.table = rows, rows.table.part(span)
        self._weights, self._strata = rows.weights[:, span], None
        real = np.nan_to_num(rows.design.matrix(self.table, self.table.count)) - means[:, None]
        real = np.vstack([real, np.ones(self.table.count)])
        residuals = np.concatenate([hypothesis.residuals[:, span] for hypothesis in hypotheses])
        movable = rows.design.mask(rows.blocks)
        self._counted = counted = _block_to_count(rows, means)
        self._multiplied = [b for b in rows.blocks if not (counted and b is counted.block)]
        self._means = means[rows.design.mask(self._multiplied)]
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
        self.real_sums = self._sums(self._products(real[:-1][movable, None]))
        self.table, self._weights = pools.table, pools.sums(self._weights)
        self._basis = pools.sums(self._basis.T).T.copy()
        firsts = [0] if self._strata is None else self._strata
        self._stratum = np.searchsorted(firsts, np.arange(self.table.count), "right") - 1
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

    def moved_sums(self, sampled: dict[str, Array]) -> Sums:
        """`sampled` holds the movable columns, each (moves, rows)."""
        columns = {**self._fixed, **self._spread_alike(sampled)}
        shape = next(iter(sampled.values())).shape
        moved = self._rows.design.matrix(columns, shape[0] * shape[1], self._multiplied)
        moved -= self._means[:, None]
        if not np.isfinite(np.vdot(moved, moved)):  # a class or value that the model does not know
            moved[~np.isfinite(moved)] = 0
        moved = moved.reshape(len(moved), *shape)
        products = self._products(moved)
        if self._counted is not None:
            products = self._with_classes(products, moved, self._counted, columns)
        return self._sums(products)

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

    def _products(self, moved: Array) -> _Products:
        """`moved` is (columns, moves, rows)."""
        size, moves, count = moved.shape
        with_basis = np.dot(moved.reshape(size * moves, count), self._basis)
        squares, by_stratum = [], []
        for weights in self._weights:
            weighted = moved * weights
            squares.append(weighted.swapaxes(0, 1) @ moved.transpose(1, 2, 0))
            if self._strata is not None:
                by_stratum.append(run_sums(weighted, self._strata).swapaxes(0, 1))
        with_basis = with_basis.reshape(size, moves, self._basis.shape[1]).swapaxes(0, 1)
        return _Products(with_basis, squares, by_stratum)

    def _with_classes(
        self, products: _Products, moved: Array, counted: _Counted, columns: Columns
    ) -> _Products:
        """A row is of one class, so adding up each class's rows replaces a product for each."""
        _, moves, count = moved.shape
        name, values, order = counted.block.class_column, counted.values, counted.order
        kinds, strata = values.shape[1], self._stratum[-1] + 1
        numbers = self._rows.design.classes[name].numbers(columns[name])
        slots = numbers + kinds * np.arange(moves)[:, None]  # each move's classes, end to end

        def joined(multiplied: Array, by_class: Array) -> Array:
            """`by_class` has a sum for each class, where `multiplied` has one for each column."""
            of_columns = values @ by_class.reshape(moves, kinds, -1)
            return np.concatenate([multiplied, of_columns], axis=1)[:, order]

        squares, by_stratum = [], []
        cells = (slots * strata + self._stratum).ravel()
        for channel, weights in enumerate(self._weights):
            totals = np.bincount(cells, np.tile(weights, moves), moves * kinds * strata)
            mixed = np.empty((moves, kinds, len(moved)))
            for number, column in enumerate(moved * weights):
                mixed[:, :, number].flat = np.bincount(slots.ravel(), column.ravel(), moves * kinds)
            with_itself = totals.reshape(moves, kinds, strata).sum(axis=2, keepdims=True) * values.T
            upper = np.dstack([products.squares[channel], (values @ mixed).swapaxes(1, 2)])
            squares.append(joined(upper, np.dstack([mixed, with_itself]))[:, :, order])
            if self._strata is not None:
                by_stratum.append(joined(products.by_stratum[channel], totals))
        marks = np.ones(slots.size), slots.T.ravel(), np.arange(count + 1) * moves
        with_basis = csc_array(marks, (moves * kinds, count)) @ self._basis
        return _Products(joined(products.with_basis, with_basis), squares, by_stratum)

    def _sums(self, products: _Products) -> Sums:
        with_basis, residuals = products.with_basis, self._residual_count
        cross = with_basis[:, :, residuals:].reshape(*with_basis.shape[:2], -1, self._width)
        cross, nuisance = np.split(cross.swapaxes(1, 2), [self._real_count], axis=3)
        gram = np.stack(products.squares, axis=1) - nuisance @ nuisance.swapaxes(2, 3)
        for channel, sums in enumerate(products.by_stratum):
            gram[:, channel] -= sums / self._totals[channel] @ sums.swapaxes(1, 2)
        return Sums(with_basis[:, :, :residuals], gram, cross)
