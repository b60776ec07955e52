"""One used-versus-available likelihood: a softmax within strata.

    log L = sum over used rows of w * (eta - log sum over the stratum's rows of weight * exp(eta))

A step competes with itself and its controls; a fix, with the available points alone. Logistic
and Poisson regression, the textbook forms, are the same rows under a row-by-row objective.
"""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
from scipy.special import expit

from .. import limits
from ..design.design import Design
from ..journal import Journal
from ..parallel import run_all
from ..types import Array
from .sample import Sample

USED_WEIGHT = "used_weight"  # an owners' column: how much each fix counts
AVAILABLE_WEIGHT = 1000.0  # of the "weighted" form
_CHUNK_CELLS = 80_000  # stays within the processor's cache
_THREADED_CELLS = 3_000_000

Pass = tuple[float, Array, Array]


@dataclass(frozen=True)
class Chunk:
    """Whole strata of one animal. `matrix` is (coefficients, rows)."""

    animal: int
    matrix: Array
    case: Array
    used: Array  # the weight of each used row
    offset: Array | None
    starts: Array
    sizes: Array
    totals: Array  # used weight in each stratum
    used_sum: Array

    def shares(self, coefficients: Array) -> tuple[Array, Array]:
        """Each row's expected used weight, and each stratum's log denominator."""
        eta = coefficients @ self.matrix
        if self.offset is not None:
            eta += self.offset
        top = eta.max()
        share = np.exp(eta - top)
        sums = np.add.reduceat(share, self.starts)
        if not sums.min() > 1e-200:  # strata differ too much to share one scale
            top = np.maximum.reduceat(eta, self.starts)
            share = np.exp(eta - np.repeat(top, self.sizes))
            sums = np.add.reduceat(share, self.starts)
        share *= np.repeat(self.totals / sums, self.sizes)
        return share, top + np.log(sums)

    def used_by_stratum(self) -> Array:
        first = np.searchsorted(np.flatnonzero(self.case), self.starts)
        return np.add.reduceat(self.matrix[:, self.case] * self.used, first, axis=1)

    def by_stratum(self, coefficients: Array) -> tuple[Array, Array]:
        """Each stratum's log-likelihood and score."""
        share, log_sums = self.shares(coefficients)
        used = self.used_by_stratum()
        expected = np.add.reduceat(self.matrix * share, self.starts, axis=1)
        return coefficients @ used - self.totals * log_sums, used - expected

    def softmax(self, coefficients: Array) -> Pass:
        share, log_sums = self.shares(coefficients)
        weighted = self.matrix * share
        expected = np.add.reduceat(weighted, self.starts, axis=1)
        return (
            coefficients @ self.used_sum - self.totals @ log_sums,
            self.used_sum - expected.sum(axis=1),
            weighted @ self.matrix.T - (expected / self.totals) @ expected.T,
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
        return (
            float(coefficients @ self.used_sum - cost),
            self.used_sum - self.matrix @ mean,
            (self.matrix * variance) @ self.matrix.T,
        )


class Problem:
    """A sample under a design. Forms other than "softmax" have an intercept, which comes last."""

    def __init__(
        self, sample: Sample, design: Design, journal: Journal, form: str = "softmax"
    ) -> None:
        self.form, self._journal = form, journal
        self.labels = design.labels + ["(Intercept)"] * (form != "softmax")
        cells = sample.count * len(self.labels)
        limits.DESIGN_CELLS.check(cells)
        self._threaded = cells > _THREADED_CELLS
        animal, self.animals = sample.animal_of_stratum
        edges = np.append(sample.starts, sample.count)
        height = max(_CHUNK_CELLS // max(len(self.labels), 4), 2000)
        opens = np.diff(animal, prepend=-1) | np.diff(sample.starts // height, prepend=-1)

        def chunk(strata: tuple[int, int]) -> Chunk:
            journal.tick()
            first, last = strata
            rows = sample.part(slice(edges[first], edges[last]))
            case, matrix = rows["case"], design.matrix(rows, rows.count)
            used = np.ones(np.count_nonzero(case))
            if USED_WEIGHT in rows:
                used = rows[USED_WEIGHT][case]
            offset = np.log(rows["weight"]) if "weight" in rows.rows else None
            if form == "softmax":
                # The softmax ignores a shift, and rounding is smaller without it. A constant
                # column becomes exactly zero.
                with np.errstate(invalid="ignore"):
                    matrix -= matrix[:, :1].copy()
                if not sample.steps:
                    offset = np.where(case, -np.inf, 0.0 if offset is None else offset)
            else:
                matrix = np.vstack([matrix, np.ones(rows.count)])
            starts = edges[first:last] - edges[first]
            totals = np.add.reduceat(used, np.searchsorted(np.flatnonzero(case), starts))
            sizes, used_sum = np.diff(edges[first : last + 1]), matrix[:, case] @ used
            return Chunk(animal[first], matrix, case, used, offset, starts, sizes, totals, used_sum)

        bounds = list(pairwise([*np.flatnonzero(opens), len(animal)]))
        self.chunks = run_all(chunk, bounds) if self._threaded else list(map(chunk, bounds))

    @property
    def start(self) -> Array:
        start = np.zeros(len(self.labels))
        if self.form != "softmax":
            used = sum(chunk.totals.sum() for chunk in self.chunks)
            expected = used - self(start)[1][-1]
            start[-1] = np.log(used / expected / (1 if self.form == "poisson" else 2))
        return start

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

    def by_animal(self, coefficients: Array) -> tuple[Array, Array, Array]:
        """Each animal's log-likelihood, score and information, at its row of coefficients."""
        count, size = len(self.animals), len(self.labels)
        each = np.broadcast_to(coefficients, (count, size))
        groups = [self.chunks[first : first + 16] for first in range(0, len(self.chunks), 16)]

        def work(group: list[Chunk]) -> list[Pass]:
            return [self._pass(chunk, each[chunk.animal]) for chunk in group]

        found = run_all(work, groups) if self._threaded else map(work, groups)
        sums = np.zeros(count), np.zeros((count, size)), np.zeros((count, size, size))
        with np.errstate(all="ignore"):  # a step too far overflows, and the solver steps back
            for chunk, parts in zip(self.chunks, chain.from_iterable(found), strict=True):
                for into, part in zip(sums, parts, strict=True):
                    into[chunk.animal] += part
        return sums

    def __call__(self, coefficients: Array) -> Pass:
        values, scores, informations = self.by_animal(coefficients)
        return float(values.sum()), scores.sum(axis=0), informations.sum(axis=0)

    def of_animal(self, animal: int) -> Problem:
        own = copy(self)
        own.animals = [self.animals[animal]]
        own.chunks = [replace(chunk, animal=0) for chunk in self.chunks if chunk.animal == animal]
        return own

    def by_stratum(self, coefficients: Array) -> tuple[Array, Array]:
        values, scores = zip(
            *(chunk.by_stratum(coefficients) for chunk in self.chunks), strict=True
        )
        return np.concatenate(values), np.hstack(scores)

    def shares(self, coefficients: Array) -> Array:
        return np.concatenate([chunk.shares(coefficients)[0] for chunk in self.chunks])


def added(passes: Iterable[Pass]) -> Pass:
    values, scores, informations = zip(*passes, strict=True)
    return float(sum(values)), np.sum(scores, axis=0), np.sum(informations, axis=0)
