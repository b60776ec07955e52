"""The test of covariates that come from tracks, and so cannot be judged by moving the track.

A decoy is the same covariate with the animal's memory displaced a little, or with the other animals
shifted in time. It keeps all that ranges and habitat explain, and loses only the effect. The mean
of the real covariate and its decoys is fitted as a nuisance, so the coefficient is what the real
one has over them. The decoys' own scores then show how much larger than naive its error is.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..design.design import Block, Design, Span
from ..design.formula import formula_text, parse
from ..design.table import Table
from ..fitting.newton import Fit
from ..fitting.penalties import inverse
from ..landscape.company import Company
from ..landscape.recipes import is_start, quoted
from ..runtime.journal import Journal
from ..runtime.types import Array
from .copies import Copies, memory_columns, time_shifts
from .result import Inference, widen_errors

_INDISTINCT = 1e3  # times the variance without the nuisance
_NO_CONTRAST = "it is much the same when memory is displaced or the others are shifted in time"


@dataclass(frozen=True)
class Decoys:
    real: Array  # (columns, rows)
    values: Array  # (decoys, columns, rows); NaN where a decoy has none
    weights: Array  # (decoys, columns, 1)
    further: Sequence[Array] = ()  # nuisances beside the decoys' mean

    @classmethod
    def of(cls, design: Design, table: Table, company: Company, journal: Journal) -> Decoys:
        """Of the design's columns that `tracked_blocks` gives."""
        blocks = tracked_blocks(design, company)
        copies = Copies(company, company.among(design.columns), table)
        real = {name: table[name] for block in blocks for name in block.term.columns}

        def matrix(copy: dict[str, Array]) -> Array:
            journal.tick()
            return design.matrix(real | design.held(copy), table.count, blocks)

        def having(names: Iterable[str]) -> Array:
            marked = design.mask(block for block in blocks if block.term.columns & set(names))
            return marked[design.mask(blocks)]

        further: list[Array] = []
        if copies.remembered and "x_start" in table:
            # An animal that rests where it has long been is slow there, whatever it selects.
            at_end = having(name for name in copies.remembered if not is_start(name))
            further = list(np.mean([matrix(copy)[at_end] for copy in copies.turned()], axis=0))
        shifted = having(set(company.among(design.columns)) - set(copies.remembered))
        weights = np.where(shifted, copies.weights[:, None], 1.0)[:, :, None]
        return cls(matrix({}), np.array(list(map(matrix, copies.decoys()))), weights, further)

    @cached_property
    def mean(self) -> Array:
        """The real covariate counts as a typical decoy, so that it has no edge over them."""
        weights = np.isfinite(self.values) * self.weights
        total = weights.sum(axis=0)
        share = (np.sum(weights**2, axis=0) + 1e-12) / (total + 1e-12)
        return (share * self.real + np.nansum(weights * self.values, axis=0)) / (share + total)

    def nuisance(self, prefix: str) -> dict[str, Array]:
        every = [*self.mean, *self.further]
        return {f"{prefix} decoys {number}": values for number, values in enumerate(every)}

    def scores(self, residuals: Array, adjustment: Adjustment) -> Array:
        """(decoys, columns), each scaled to the variance that the real one has under the model.

        The `adjustment` is for all the fitted columns but these.
        """

        def contrast_of(values: Array) -> tuple[Array, Array]:
            contrast = adjustment.unexplained(np.nan_to_num(values - self.mean))
            return contrast @ residuals, contrast**2 @ adjustment.weights

        scores, variances = np.swapaxes(list(map(contrast_of, self.values)), 0, 1)
        with np.errstate(all="ignore"):
            return scores * np.sqrt(contrast_of(self.real)[1] / variances)


def inflation(scores: Array, covariance: Array) -> Array:
    """The SD of the estimates that the decoys' `scores` would give, over the naive errors.

    The `covariance` turns scores into estimates. An HMM's is wider than its scores' variances
    suggest, since these take the states as known.
    """
    estimates = np.nan_to_num(scores[np.isfinite(scores).any(axis=1)]) @ covariance
    if len(estimates) < 2:
        return np.ones(len(covariance))
    return estimates.std(axis=0, ddof=1) / np.sqrt(np.abs(np.diag(covariance)))


def tracked_blocks(design: Design, company: Company) -> list[Block]:
    return [block for block in design.blocks if company.among(block.term.columns)]


def with_nuisance(design: Design, nuisance: dict[str, Array]) -> Design:
    """Its columns come after the design's."""
    terms = [*design.terms, *parse(" + ".join(map(quoted, nuisance)))]
    spans = {
        name: Span(-np.inf, np.inf, [float(np.nanmedian(values))] * 5)
        for name, values in nuisance.items()
    }
    return replace(design, formula=formula_text(terms), spans=design.spans | spans)


class Adjustment:
    """Takes out of a column what the fit would: the strata, and the `fitted` columns.

    `weights` are the residuals' variances. `apart` are terms that are fitted to each span of rows.
    """

    def __init__(
        self,
        weights: Array,
        fitted: Array,
        strata: Array | None = None,
        apart: Iterable[tuple[slice, Array]] = (),
    ) -> None:
        self.weights, self._strata = weights, np.zeros(1, int) if strata is None else strata
        self._sizes = np.diff(self._strata, append=len(weights))
        self._totals = np.add.reduceat(weights, self._strata) + 1e-300
        self._bases: list[tuple[slice, Array]] = []
        for rows, terms in apart:
            self._bases.append((rows, self._orthonormal(terms, rows)))
        every = slice(None)
        self._bases.append((every, self._orthonormal(self.unexplained(fitted), every)))

    def centred(self, columns: Array) -> Array:
        means = np.add.reduceat(columns * self.weights, self._strata, axis=1) / self._totals
        return columns - np.repeat(means, self._sizes, axis=1)

    def _orthonormal(self, terms: Array, rows: slice) -> Array:
        weights = self.weights[rows]
        terms = terms / np.sqrt(terms**2 @ weights + 1e-300)[:, None]
        sizes, vectors = np.linalg.eigh(terms * weights @ terms.T)
        return (vectors[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9])).T @ terms

    def unexplained(self, columns: Array) -> Array:
        columns = self.centred(columns)
        for rows, basis in self._bases:
            columns[:, rows] -= columns[:, rows] * self.weights[rows] @ basis.T @ basis
        return columns


class Refit(NamedTuple):
    """The tested coefficients alone."""

    coefficients: Array
    covariance: Array

    @classmethod
    def of(cls, coefficients: Array, covariance: Array, at: Array) -> Refit:
        return cls(coefficients[at], covariance[np.ix_(at, at)])


@dataclass(frozen=True)
class Comparison:
    """Two fits to the same rows, which may be only some: without the nuisance, and with it."""

    at: Array  # the tested coefficients' places in the whole fit
    plain: Refit
    adjusted: Refit
    inflation: Array
    decoys: int

    def applied(self, inference: Inference, fit: Fit, curves: Iterable[Array]) -> Inference:
        """The other coefficients follow these. No interval gets narrower."""
        variances = np.diag(self.adjusted.covariance), np.diag(self.plain.covariance)
        distinct = (variances[0] > 0) & (variances[0] < _INDISTINCT * variances[1])
        kept = distinct & ~fit.flat[self.at]
        inference = inference.without(self.at[~kept], _NO_CONTRAST)
        if not kept.any():
            return inference
        at, some = self.at[kept], np.ix_(kept, kept)
        naive = fit.covariance[np.ix_(at, at)]
        following = fit.covariance[:, at] @ inverse(naive)
        shift = following @ (self.adjusted.coefficients - self.plain.coefficients)[kept]
        scale = np.outer(*[np.sqrt(np.diag(naive))] * 2)
        extra = (self.adjusted.covariance - self.plain.covariance)[some] / scale
        sizes, vectors = np.linalg.eigh(extra)
        extra = vectors * sizes.clip(0) @ vectors.T * scale
        covariance = inference.covariance + following @ extra @ following.T
        factors = np.ones(len(shift))
        dof = inference.dof.copy()
        needed = self.inflation[kept] * np.sqrt(np.diag(naive + extra) / np.diag(covariance)[at])
        factors[at] = np.maximum(needed, 1)
        dof[at] = np.minimum(dof[at], np.where(needed > 1, self.decoys - 1, np.inf))
        for curve in curves:
            factors[curve] = factors[curve].max()
        covariance = widen_errors(covariance, at, factors)
        added = np.diag(covariance - inference.covariance).clip(0)
        return replace(
            inference,
            coefficients=inference.coefficients + shift,
            covariance=covariance,
            dof=dof,
            errors={k: float(np.sqrt(se**2 + added[k])) for k, se in inference.errors.items()},
        )


def in_words(columns: Sequence[str], company: Company) -> str:
    """For the methods text."""
    sentences = []
    if memory_columns(columns):
        sentences.append(
            "Memory was measured and tested against copies of each animal's past that were "
            "displaced by about two radii, so that keeping to a range does not pass for it."
        )
    if len(memory_columns(columns)) < len(columns):
        shifts = time_shifts(company)[0] / 3600
        sentences.append(
            f"Responses to other animals were measured and tested against {2 * len(shifts)} shifts "
            f"of their tracks in time, by {shifts.min():.3g} to {shifts.max():.3g} hours, so that "
            "sharing a range does not pass for attraction."
        )
    return " ".join(sentences)
