"""One used-versus-available likelihood: a softmax within strata.

    log L = sum over used rows of w * (eta - log sum over the stratum's rows of weight * exp(eta))

A step competes with itself and its controls; a fix, with the available points alone. Logistic
and Poisson regression, the textbook forms, are the same rows under a row-by-row objective.
"""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..design.design import Design
from ..fitting.newton import Pass
from ..fitting.sums import cross_sums, run_sums
from ..runtime import limits, spill
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from . import pull
from .model import crossing_columns
from .pull import Passes, Profile, Pulls
from .sample import Sample

INTERCEPT = "(Intercept)"
AVAILABLE_WEIGHT = 1000.0  # of the "weighted" form
_CHUNK_CELLS = 80_000  # stays within the processor's cache
_THREADED_CELLS = 3_000_000
_THREADED_CHUNK_CELLS = 300_000  # on smaller ones, threads would mostly wait for Python's lock
_SINGLE_CELLS = 30_000_000  # a larger matrix is kept in single precision, and summed in double


class StratumScores(NamedTuple):
    log_likelihoods: Array  # (strata,)
    scores: Array  # (coefficients, strata)


@dataclass(frozen=True)
class Chunk:
    """Whole strata of one animal. `matrix` is (coefficients, rows)."""

    animal: int
    matrix: Array
    case: Array  # (rows,): whether the row was used
    used: Array  # the weight of each used row
    offset: Array | None  # (rows,): the log of the weight of each as an available place
    starts: Array  # (strata,): the first row of each
    sizes: Array  # (strata,): rows in each
    totals: Array  # (strata,): used weight in each
    used_sum: Array  # (coefficients,): the weighted sum of the used rows

    def shares(self, coefficients: Array) -> tuple[Array, Array]:
        """Each row's expected used weight, and each stratum's log denominator."""
        eta = coefficients @ self.matrix
        if self.offset is not None:
            eta += self.offset
        top = eta.max()
        share = eta - top
        np.exp(share, out=share)
        sums = run_sums(share, self.starts)
        if not sums.min() > 1e-200:  # strata differ too much to share one scale
            top = np.maximum.reduceat(eta, self.starts)
            share = np.exp(eta - np.repeat(top, self.sizes))
            sums = run_sums(share, self.starts)
        share *= np.repeat(self.totals / sums, self.sizes)
        return share, top + np.log(sums)

    def used_by_stratum(self) -> Array:
        rows = np.flatnonzero(self.case)
        weighted = self.matrix.take(rows, axis=1) * self.used
        if len(rows) == len(self.starts):
            return weighted
        return np.add.reduceat(weighted, np.searchsorted(rows, self.starts), axis=1)

    def by_stratum(self, coefficients: Array) -> StratumScores:
        share, log_sums = self.shares(coefficients)
        used = self.used_by_stratum()
        expected = run_sums(self.matrix * share, self.starts)
        return StratumScores(coefficients @ used - self.totals * log_sums, used - expected)

    def softmax(self, coefficients: Array) -> Pass:
        if len(self.starts) == 1:  # as in an RSF; a matrix times itself takes half the work
            share, log_sums = self.shares(coefficients)
            rooted = self.matrix * np.sqrt(share, out=share)
            expected, squares = cross_sums(rooted, share[None]), cross_sums(rooted, rooted)
        elif self.matrix.dtype != float:
            return replace(self, matrix=self.matrix.astype(float)).softmax(coefficients)
        else:
            share, log_sums = self.shares(coefficients)
            weighted = self.matrix * share
            expected, squares = run_sums(weighted, self.starts), cross_sums(weighted, self.matrix)
        return Pass(
            coefficients @ self.used_sum - self.totals @ log_sums,
            self.used_sum - expected.sum(axis=1),
            squares - cross_sums(expected / self.totals, expected),
        )

    def logistic(self, coefficients: Array, available_weight: float) -> Pass:
        eta, trials = coefficients @ self.matrix, np.full(len(self.case), available_weight)
        trials[self.case] = self.used
        chance = expit(eta)
        mean = trials * chance
        return self._rowwise(coefficients, trials @ np.logaddexp(0, eta), mean, mean * (1 - chance))

    def poisson(self, coefficients: Array) -> Pass:
        mean = np.exp(coefficients @ self.matrix + (0 if self.offset is None else self.offset))
        return self._rowwise(coefficients, mean.sum(), mean, mean)

    def _rowwise(self, coefficients: Array, cost: float, mean: Array, variance: Array) -> Pass:
        return Pass(
            float(coefficients @ self.used_sum - cost),
            self.used_sum - self.matrix @ mean,
            cross_sums(self.matrix * variance, self.matrix),
        )


class Problem:
    """A sample under a design. Forms other than "softmax" have an intercept, which comes last.

    With `pulls`, each animal's range is a nuisance that is profiled out. Such a problem remembers
    its last call, so each thread needs a `copy` of its own. A `quick` one saves about half of the
    passes, and its estimates are within a hundredth of a standard error.
    """

    def __init__(
        self,
        sample: Sample,
        design: Design,
        journal: Journal,
        form: str = "softmax",
        pulls: Pulls | None = None,
        quick: bool = False,
    ) -> None:
        self.form, self._journal = form, journal
        self.labels = design.labels + ([] if form == "softmax" else [INTERCEPT])
        cells = sample.count * len(self.labels)
        limits.DESIGN_CELLS.check(cells)
        self._threaded = cells > _THREADED_CELLS
        animal, self.animals = sample.animal_of_stratum
        edges = np.append(sample.starts, sample.count)
        self._pulls, self._profile, width = pulls or {}, None, len(self.labels)
        if pulls:
            none = np.zeros(pull.TERMS)
            starts = [pulls[name].coefficients if name in pulls else none for name in self.animals]
            self._profile, width = Profile(starts, width, quick), width + pull.TERMS
        chunk_cells = _THREADED_CHUNK_CELLS if self._threaded else _CHUNK_CELLS
        height = max(chunk_cells // max(width, 4), 2000)
        opens = np.diff(animal, prepend=-1) | np.diff(sample.starts // height, prepend=-1)
        store = None
        if form == "softmax" and sample.count * width > _SINGLE_CELLS:
            store = spill.empty(sample.count * width, np.float32)

        def chunk(strata: tuple[int, int]) -> Chunk:
            journal.tick()
            first, last = strata
            rows = sample.part(slice(edges[first], edges[last]))
            case, matrix = rows["case"], np.empty((width, rows.count))
            at_used = np.flatnonzero(case)
            used = sample.weights_at(edges[first] + at_used)
            design.matrix(rows, rows.count, out=matrix[: len(design.labels)])
            if pulls and (of_range := pulls.get(self.animals[animal[first]])):
                of_range.terms(rows["x"], rows["y"], out=matrix[-pull.TERMS :])
            elif pulls:
                matrix[-pull.TERMS :] = 0
            offset = np.log(rows["weight"]) if "weight" in rows.rows else None
            if form == "softmax":
                # The softmax ignores a shift, and rounding is smaller without it. A constant
                # column becomes exactly zero.
                with np.errstate(invalid="ignore"):
                    matrix -= matrix[:, :1].copy()
                if not sample.steps:
                    offset = np.where(case, -np.inf, 0.0 if offset is None else offset)
            else:
                matrix[-1] = 1
            if store is not None:
                kept = store[edges[first] * width : edges[last] * width].reshape(matrix.shape)
                kept[:], matrix = matrix, kept
            starts = (edges[first:last] - edges[first]).astype(np.int32)
            totals = np.add.reduceat(used, np.searchsorted(at_used, starts))
            totals = used if sample.steps else totals  # the same numbers, kept once
            sizes = np.diff(edges[first : last + 1]).astype(np.int32)
            used_sum = matrix.take(at_used, axis=1) @ used
            return Chunk(animal[first], matrix, case, used, offset, starts, sizes, totals, used_sum)

        bounds = list(pairwise([*np.flatnonzero(opens), len(animal)]))
        self.chunks = run_all(chunk, bounds) if self._threaded else list(map(chunk, bounds))
        self.never_crossed = [
            name for name in crossing_columns(design) if not sample[name][sample.case].any()
        ]
        for name in self.never_crossed:
            terms = design.mask(block for block in design.blocks if name in block.term.columns)
            self._lend_crossing(sample[name], np.flatnonzero(terms))

    def _lend_crossing(self, crossed: Array, columns: Array) -> None:
        """Credit lines that no step crossed with up to half a crossing, as Jeffreys' prior does.

        Where E were expected, their odds are then 0.5 / (E + 0.5) instead of having no estimate.
        """
        ends = np.cumsum([len(chunk.case) for chunk in self.chunks])
        expected = [
            chunk.shares(np.zeros(len(chunk.matrix)))[0] * marks
            for chunk, marks in zip(self.chunks, np.split(crossed, ends[:-1]), strict=True)
        ]
        odds = 0.5 / (sum(rows.sum() for rows in expected) + 0.5)
        for chunk, rows in zip(self.chunks, expected, strict=True):
            chunk.used_sum[columns] += odds * chunk.matrix[columns] @ rows

    @property
    def start(self) -> Array:
        start = np.zeros(len(self.labels))
        if self.form != "softmax":
            used = sum(chunk.totals.sum() for chunk in self.chunks)
            expected = used - self(start).score[-1]
            start[-1] = np.log(used / expected / (1 if self.form == "poisson" else 2))
        return start

    @cached_property
    def column_ranges(self) -> Array:
        return np.max(
            [np.ptp(chunk.matrix[: len(self.labels)], axis=1) for chunk in self.chunks], 0
        )

    def _pass(self, chunk: Chunk, coefficients: Array) -> Pass:
        self._journal.tick()
        with np.errstate(all="ignore"):
            if self.form == "softmax":
                return chunk.softmax(coefficients)
            if self.form == "poisson":
                return chunk.poisson(coefficients)
            return chunk.logistic(
                coefficients, AVAILABLE_WEIGHT if self.form == "weighted" else 1.0
            )

    def _passes(self, each: Array, wanted: Array) -> Passes:
        count, size = each.shape
        chunks = [chunk for chunk in self.chunks if wanted[chunk.animal]]
        groups = [chunks[first : first + 4] for first in range(0, len(chunks), 4)]

        def work(group: list[Chunk]) -> list[Pass]:
            return [self._pass(chunk, each[chunk.animal]) for chunk in group]

        passes = run_all(work, groups) if self._threaded else map(work, groups)
        sums = Passes(np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size)))
        for chunk, parts in zip(chunks, chain.from_iterable(passes), strict=True):
            for into, part in zip(sums, parts, strict=True):
                into[chunk.animal] += part
        return sums

    def by_animal(self, coefficients: Array) -> Passes:
        """Each animal's log-likelihood, score and information, at its row of coefficients."""
        each = np.broadcast_to(coefficients, (len(self.animals), len(self.labels)))
        with np.errstate(all="ignore"):  # a step too far overflows, and the solver steps back
            if self._profile is None:
                return self._passes(each, np.ones(len(each), bool))
            return self._profile(each, self._passes)

    def __call__(self, coefficients: Array) -> Pass:
        values, scores, informations = self.by_animal(coefficients)
        return Pass(float(values.sum()), scores.sum(axis=0), informations.sum(axis=0))

    def __copy__(self) -> Problem:
        twin = object.__new__(Problem)
        twin.__dict__ = self.__dict__ | {"_profile": copy(self._profile)}
        return twin

    @property
    def pulls(self) -> Pulls:
        """As fitted in the last call."""
        fitted = self._profile.pulls if self._profile else np.empty(0)
        return {
            name: replace(self._pulls[name], coefficients=coefficients)
            for name, coefficients in zip(self.animals, fitted, strict=False)
            if name in self._pulls
        }

    def pull_terms(self) -> Array | None:
        """(terms, rows), or None without pulls."""
        if self._profile is None:
            return None
        return np.hstack([chunk.matrix[-pull.TERMS :] for chunk in self.chunks])

    def of_animal(self, animal: int, start: Array) -> Problem:
        alone = copy(self)
        alone.animals = [self.animals[animal]]
        alone.chunks = [replace(chunk, animal=0) for chunk in self.chunks if chunk.animal == animal]
        if self._profile is not None:
            alone._profile = self._profile.of_animal(animal, start)
        return alone

    def never_used(self) -> Array:
        """Marks the columns of two values a unit apart, like a class's, whose higher one is on
        offer but was never used."""
        size = len(self.labels)
        unused, offered = np.full(size, not self.never_crossed), np.zeros(size, bool)
        for chunk in self.chunks:
            matrix = chunk.matrix[:size]
            used = matrix.take(np.flatnonzero(chunk.case), axis=1)
            for column in np.flatnonzero(unused := unused & (np.ptp(used, axis=1) == 0)):
                above = matrix[column] - used[column, 0]
                unused[column] = ((above == 0) | (above == 1)).all()
                offered[column] |= above.any()
        return unused & offered

    def _with_pulls(self, coefficients: Array) -> Array:
        """(animals, the chunks' columns)."""
        each = np.broadcast_to(coefficients, (len(self.animals), len(self.labels)))
        if self._profile is None:
            return each
        if not self._profile.is_near(each):
            self.by_animal(each)
        return np.hstack([each, self._profile.predicted(each)])

    def by_stratum(
        self, coefficients: Array, other: Problem | None = None, only: Array | None = None
    ) -> StratumScores:
        """Each stratum's log-likelihood, and its score less what the pull would take up.

        The strata may be those of an `other` sample of these animals, under this one's pulls;
        or `only` those that are marked.
        """
        each = self._with_pulls(coefficients)
        size, chunks = len(self.labels), self.chunks
        if other is not None:
            places = [self.animals.index(animal) for animal in other.animals]
            chunks = [replace(chunk, animal=places[chunk.animal]) for chunk in other.chunks]
        values, scores = [], []
        ends = np.cumsum([len(chunk.starts) for chunk in chunks])
        only = np.ones(ends[-1], bool) if only is None else only
        for chunk, marks in zip(chunks, np.split(only, ends[:-1]), strict=True):
            if not marks.any():
                continue
            value, score = chunk.by_stratum(each[chunk.animal])
            if self._profile is not None:
                score = score[:size] - self._profile.response[chunk.animal].T @ score[size:]
            values.append(value[marks])
            scores.append(score[:, marks])
        return StratumScores(np.concatenate(values), np.hstack(scores))

    def shares(self, coefficients: Array) -> Array:
        """(rows,): each row's expected used weight."""
        each = self._with_pulls(coefficients)
        return np.concatenate([chunk.shares(each[chunk.animal])[0] for chunk in self.chunks])


def add_passes(passes: Iterable[Pass]) -> Pass:
    values, scores, informations = zip(*passes, strict=True)
    return Pass(float(sum(values)), np.sum(scores, axis=0), np.sum(informations, axis=0))
