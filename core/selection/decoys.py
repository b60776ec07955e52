"""A step model's terms for memory and other animals, set against their decoys."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..design.design import Design
from ..fitting.newton import maximise
from ..inference import decoys
from ..inference.decoys import Adjustment, Comparison, Decoys, Refit
from ..inference.result import Inference, curves_of
from ..landscape.company import Company
from ..runtime.journal import Journal
from ..runtime.types import Array
from .likelihood import Problem
from .pooled import Pooled
from .sample import Sample, keep_and_count
from .thinning import fewer_steps


def with_tracks_known(
    sample: Sample, names: Iterable[str], company: Company, journal: Journal
) -> Sample:
    """Without the steps of the burn-in, and those during which nobody else was tracked."""
    for name in company.among(names):
        sample = keep_and_count(sample, sample.complete([name]), journal, company.why_unknown(name))
    return sample


def with_unfitted_steps(
    sample: Sample, design: Design, condition: Array
) -> tuple[Array, Array, Array]:
    """(2, steps) starts, with the number of each one's animal and condition, for a map of use.

    The animals were there during the burn-in too, and while nobody else was tracked. Such a step
    takes the condition of the next fitted one of its animal and its classes.
    """
    owners, fitted = sample.owners, sample.rows["owner"][sample.case]
    numbers = np.full((len(owners), 2), np.nan)
    numbers[fitted] = np.c_[sample.animal_of_stratum[0], condition]
    alike = [sample.shared(name) for name in ("animal", *design.classes) if sample.source(name)]
    filled = pd.DataFrame(numbers).groupby(alike).bfill().groupby(alike).ffill().dropna()
    filled = filled.sort_values(filled.columns[0], kind="stable")
    animal, conditions = filled.to_numpy(int).T
    return owners[["x_start", "y_start"]].to_numpy(float)[filled.index].T, animal, conditions


def against_decoys(
    pooled: Pooled, inference: Inference, company: Company, journal: Journal
) -> Inference:
    design, whole, pulls = pooled.design, pooled.fit, pooled.problem.pulls
    if not (names := company.among(design.columns)):
        return inference
    sample = fewer_steps(pooled.sample)
    size = len(design.labels)
    at = np.flatnonzero(design.mask(decoys.tracked_blocks(design, company)))
    plain = maximise(
        Problem(sample, design, journal, pulls=pulls),
        whole.coefficients[:size],
        design.penalties(),
        whole.strengths,
    )
    copies = Decoys.of(design, sample, company, journal)
    nuisance = copies.nuisance("selection")
    sample = Sample(sample.rows | nuisance, sample.owners, steps=True)
    extended = decoys.with_nuisance(design, nuisance)
    problem = Problem(sample, extended, journal, pulls=pulls)
    start = np.append(plain.coefficients, np.zeros(len(nuisance)))
    adjusted = maximise(problem, start, design.penalties(), whole.strengths)
    expected = problem.shares(adjusted.coefficients)
    used = np.zeros(sample.count)
    used[sample.case] = sample.used_weights
    apart = []
    if (terms := problem.pull_terms()) is not None:
        terms = Adjustment(expected, terms[:0], sample.starts).centred(terms)
        apart = [(rows, terms[:, rows]) for rows in sample.animal_spans]
    others = np.delete(extended.matrix(sample, sample.count), at, axis=0)
    scores = copies.scores(used - expected, Adjustment(expected, others, sample.starts, apart))
    comparison = Comparison(
        at,
        Refit.of(plain.coefficients, plain.covariance, at),
        Refit.of(adjusted.coefficients, adjusted.covariance, at),
        decoys.inflation(scores, adjusted.covariance[np.ix_(at, at)]),
        len(copies.values),
    )
    inference = comparison.applied(inference, whole, curves_of(design, np.arange(size)[None]))
    return replace(inference, method=f"{decoys.in_words(names, company)} {inference.method}")
