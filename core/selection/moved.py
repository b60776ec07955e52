"""The moved-track test of a selection model: which terms it can judge, and on which rows."""

from __future__ import annotations

from contextlib import suppress
from copy import copy
from dataclasses import replace

import numpy as np

from ..design.design import Block, Design
from ..design.table import recorded_names
from ..fitting.newton import Fit, maximise
from ..fitting.penalties import Penalty, inverse
from ..inference.moved_test import Verdicts, carried_over, moved_track_test
from ..inference.moves import MOVES
from ..inference.rows import ScoredRows
from ..landscape.landscape import Landscape
from ..landscape.recipes import without_start
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..tracks.sharing import centres_and_radii
from .likelihood import Problem
from .model import DURATION, MOVEMENT, POSITION
from .pooled import Pooled
from .sample import Sample
from .thinning import fewer_points, fewer_steps, sizes_to_try

_LINEAR = 0.97  # share of a covariate's variance that a plane through each range explains
_CENTRED = 0.95  # correlation with the distance from each animal's centroid
_ASTRAY = 10.0  # a change of log-RSS for each SD of a term, which no sound fit shows
_OWN_RANGE = "it is defined by the animal's own range, which moving the track cannot judge"
_SLOPES_EVENLY = (
    "it changes evenly across the range, so its effect cannot be told from where the range lies"
)


def movable_columns(sample: Sample, design: Design, landscape: Landscape) -> list[str]:
    """The covariates that belong to a place. Without coordinates, none can be moved."""
    if not sample.located:
        return []
    recorded = recorded_names(sample.owners)
    return [
        name
        for name in design.columns
        if name not in MOVEMENT | DURATION and without_start(name) not in POSITION
        if not landscape.company.among([name])
        if name in sample.rows
        or landscape.is_spatial(name, sample)
        or without_start(name) in recorded
    ]


def unmovable_reason(sample: Sample, block: Block) -> str:
    """Why an RSF's term that names no movable covariate has no test of its own."""
    if block.term.columns & POSITION:
        return _OWN_RANGE
    if block.term.columns & set(sample.rows):
        return "the test moves the track, and the sample has no coordinates"
    return "it only adjusts for how the fixes are spread over its values"


def confounded_terms(rows: ScoredRows, area: Array, pulled: bool) -> list[tuple[Block, str]]:
    """The terms that only repeat where the ranges lie, each with its reason.

    `area` is what each row stands for among the available places; 0 for a fix of an RSF.
    """
    animal, design = rows.animal, rows.design
    totals = np.bincount(animal, area)

    def centre_by_animal(values: Array) -> Array:
        return values - (np.bincount(animal, values * area) / totals)[animal]

    def products(one: Array, other: Array) -> Array:
        return np.bincount(animal, one * other * area)

    plane = [centre_by_animal(rows.places.real), centre_by_animal(rows.places.imag)]
    gram = np.array([[products(one, other) for one in plane] for other in plane]).transpose(2, 0, 1)
    centres, _ = centres_and_radii(rows.places[rows.used], animal[rows.used])
    distance, confounded = centre_by_animal(np.abs(rows.places - centres[animal])), []
    for block in rows.blocks:
        (value, *others) = block.term.values
        if others or value.column in design.classes:
            continue
        values = centre_by_animal(np.asarray(rows.table[value.column], float))
        variance = products(values, values).sum()
        slopes = np.array([products(values, axis) for axis in plane]).T
        linear = np.einsum("ai,aij,aj->", slopes, np.linalg.pinv(gram, 1e-9), slopes)
        radial = np.sum(products(values, distance) ** 2 / (products(distance, distance) + 1e-300))
        if pulled and linear > _LINEAR * variance:
            confounded.append((block, _SLOPES_EVENLY))
        elif radial > _CENTRED**2 * variance:
            confounded.append((block, _OWN_RANGE))
    return confounded


def _smaller_fit(pooled: Pooled, per_sd: Array, journal: Journal) -> tuple[Sample, Problem, Fit]:
    """The fit again, on as few rows as can stand for it."""
    if pooled.thinned:
        return pooled.thinned.sample, copy(pooled.thinned.problem), pooled.thinned.fit
    sample, design, whole, pulls = pooled.sample, pooled.design, pooled.fit, pooled.problem.pulls
    start = whole.coefficients[: len(per_sd)]
    scale = np.diag(whole.information)[: len(per_sd)]

    def fit_to(rows: Sample) -> tuple[Sample, Problem, Fit]:
        problem = Problem(rows, design, journal, pulls=pulls, quick=True)
        fit = maximise(problem, start, design.penalties(), whole.strengths, scale=scale)
        return rows, problem, fit

    if sample.steps:
        return fit_to(fewer_steps(sample))
    # Few available points may all miss a nest, whose habitat then seems selected without bounds.
    expected = pooled.problem.shares(whole.coefficients)
    for more in sizes_to_try(sample, design):
        with suppress(MoveHabError):
            rows, problem, fit = fit_to(fewer_points(sample, pulls, more, design, expected))
            shift = (fit.coefficients - start) * per_sd
            if fit.flat.sum() <= whole.flat.sum() and np.abs(shift).max() < _ASTRAY:
                return rows, problem, fit
    return fit_to(sample)


def judge_selection(
    pooled: Pooled, landscape: Landscape, seed: int, journal: Journal, n_moves: int = MOVES
) -> tuple[Verdicts, list[tuple[Block, str]]]:
    """The verdicts, and the terms that are confounded with the ranges."""
    sample, design, whole = pooled.sample, pooled.design, pooled.fit
    movable = movable_columns(sample, design, landscape)
    size = len(design.labels)
    penalties = design.penalties()
    scale = np.diag(whole.information)[:size]
    per_sd = np.sqrt(scale / sample.used_weights.sum())
    sample, problem, fit = _smaller_fit(pooled, per_sd, journal)
    used = np.zeros(sample.count)
    used[sample.case] = sample.used_weights
    fitted: dict[bytes, Array] = {}

    def expected_without(columns: Array) -> Array:
        if columns.tobytes() not in fitted:
            spread = fit.covariance[np.ix_(columns, columns)]
            start = fit.coefficients.copy()
            step = fit.covariance[:, columns] @ inverse(spread) @ start[columns]
            if not fit.flat.any() and np.abs(step * per_sd).max() < _ASTRAY:
                start -= step
            start[columns] = 0
            held = [*penalties, Penalty(columns, [np.diag(scale[columns])])]
            null = maximise(problem, start, held, np.append(fit.strengths, 1e12), scale=scale)
            fitted[columns.tobytes()] = problem.shares(null.coefficients)
        return fitted[columns.tobytes()]

    habitat = design.mask(block for block in design.blocks if block.term.columns & set(movable))
    rows = ScoredRows(
        table=sample,
        design=design,
        movable=movable,
        animal=sample.animal_of_row,
        used=sample.case,
        weights=expected_without(np.flatnonzero(habitat))[None],
        strata=sample.starts,
        nuisance=problem.pull_terms(),
    )
    verdicts = moved_track_test(
        rows,
        fit,
        np.arange(size)[None],
        lambda columns: (used - expected_without(columns))[None],
        landscape,
        seed,
        journal,
        n_moves,
    )
    terms = [carried_over(verdict, fit, whole, sample.steps) for verdict in verdicts.terms]
    area = np.ones(sample.count) if sample.steps else ~sample.case * sample["weight"]
    return replace(verdicts, terms=terms), confounded_terms(rows, area, bool(problem.pulls))
