"""An HMM's terms for memory and other animals, set against their decoys."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..design.design import Design
from ..design.table import Table
from ..fitting.newton import Fit
from ..fitting.penalties import inverse
from ..inference import decoys
from ..inference.copies import Copies
from ..inference.decoys import Adjustment, Comparison, Decoys, Refit
from ..inference.result import Inference, curves_of
from ..landscape.company import Company
from ..landscape.landscape import Landscape
from ..landscape.recipes import GROUP_BEARING
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.likelihood import Problem
from ..selection.sample import Sample
from ..selection.thinning import fewer_controls
from .chain import GROUP_ANGLE, Chain, lay_out
from .likelihood import Likelihood
from .model import SELECTION, STRENGTH, Predictor, Structure
from .scores import choice_scores, row_scores
from .search import climb, climb_without, whitening
from .uncertainty import information_at

_MOST_FIXES, _RUN = 30_000, 200  # a longer chain is thinned to runs of consecutive fixes
_GROUP_DECOYS = "group decoys"


def against_decoys(
    likelihood: Likelihood, fit: Fit, inference: Inference, company: Company, journal: Journal
) -> Inference:
    structure = likelihood.structure
    tested = _tested_places(structure, company)
    if not tested:
        return inference
    at = np.concatenate([places.ravel() for places in tested.values()])
    chain, plain = _smaller(likelihood.chain), (fit.coefficients, fit.covariance)
    if chain is not likelihood.chain:
        plain = _refit(Likelihood(structure, chain, journal), fit.coefficients, fit.penalty)
    extended, copies = _with_nuisances(structure, chain, company, journal)
    kept = _kept_places(structure, extended.structure)
    start = np.zeros(extended.structure.size)
    penalty = np.zeros((extended.structure.size,) * 2)
    start[kept], penalty[np.ix_(kept, kept)] = plain[0], fit.penalty
    coefficients, covariance, doubt = _refit_with_doubt(extended, start, penalty)
    scores = []
    for name, places in tested.items():
        null = _without(extended, name, kept[places].ravel(), coefficients, penalty)
        scores.append(_scores(extended, name, copies[name], null, kept[places[0]]))
    comparison = Comparison(
        at,
        Refit.of(*plain, at),
        Refit.of(coefficients, covariance + np.diag(doubt**2), kept[at]),
        decoys.inflation(np.hstack(scores), covariance[np.ix_(kept[at], kept[at])]),
        min(len(one.values) for one in copies.values()),
    )
    curves = [curve for pair in structure.covariate_places for curve in curves_of(*pair)]
    names = company.among(structure.whole_design.columns)
    names += [GROUP_BEARING] if GROUP_ANGLE in structure.pulls else []
    inference = comparison.applied(inference, fit, curves)
    return replace(inference, method=f"{decoys.in_words(names, company)} {inference.method}")


def _tested_places(structure: Structure, company: Company) -> dict[str, Array]:
    """By the part of the model: (states or switches, columns)."""

    def of_tracks(design: Design) -> Array:
        return np.flatnonzero(design.mask(decoys.tracked_blocks(design, company)))

    columns = {
        predictor.name: np.flatnonzero([pull == GROUP_ANGLE for pull in predictor.pulls])
        if predictor.pulls
        else 1 + of_tracks(predictor.design)
        for predictor in structure.predictors
    }
    if structure.selection is not None:
        columns[SELECTION] = of_tracks(structure.selection)
    places = {name: structure.places[name][:, at] for name, at in columns.items()}
    return {name: at for name, at in places.items() if at.size}


def _smaller(chain: Chain) -> Chain:
    if (count := len(chain.real)) > _MOST_FIXES:
        chain = chain.of_fixes(np.arange(count) // _RUN % (1 + count // _MOST_FIXES) == 0)
    return chain if chain.sample is None else replace(chain, sample=fewer_controls(chain.sample))


def _newton_step(likelihood: Likelihood, start: Array, penalty: Array) -> tuple[Array, Array]:
    """Where it leads, and the covariance at its start."""
    axes = whitening(likelihood.curvature(start))
    _, slope, information = information_at(likelihood, start, axes)
    covariance = inverse(information + penalty)
    return start + covariance @ (slope - penalty @ start), covariance


def _refit(likelihood: Likelihood, start: Array, penalty: Array) -> tuple[Array, Array]:
    """The coefficients and their covariance."""
    optimum = climb(likelihood, start, penalty).coefficients
    return optimum, _newton_step(likelihood, optimum, penalty)[1]


def _refit_with_doubt(
    likelihood: Likelihood, start: Array, penalty: Array
) -> tuple[Array, Array, Array]:
    """The coefficients, their covariance, and how far each lies from the optimum of a parabola.

    Where two pulls cancel the heading, the likelihood has narrow peaks by chance. So a pull counts
    only as far as it is found again from a start at which its decoys have it all.
    """
    optimum, covariance = _refit(likelihood, start, penalty)
    expected = _newton_step(likelihood, start, penalty)[0]
    doubt = np.fmin(np.abs(optimum - expected), np.abs(optimum - start))
    for predictor in likelihood.structure.predictors:
        if _GROUP_DECOYS in predictor.pulls:
            places, swapped = likelihood.structure.places[predictor.name], start.copy()
            real, decoy = (
                places[:, predictor.pulls.index(n)] for n in (GROUP_ANGLE, _GROUP_DECOYS)
            )
            swapped[real], swapped[decoy] = 0, start[real]
            other = climb(likelihood, swapped, penalty).coefficients
            doubt[real] = np.fmax(doubt[real], np.abs(optimum - other)[real])
    return optimum, covariance, doubt


def _without(
    likelihood: Likelihood, name: str, held: Array, coefficients: Array, penalty: Array
) -> Array:
    """The fit without these coefficients. With them, a real covariate that follows a shared rhythm
    would take up what its decoys should show. A pull stays, since its likelihood has many peaks."""
    if any(one.name == name and one.pulls for one in likelihood.structure.predictors):
        return coefficients
    return climb_without(likelihood, coefficients, penalty, held)


def _group_decoys(fixes: Table, company: Company) -> Decoys:
    """Unit vectors towards the group's centre, seen from the animal's heading."""
    heading = Landscape(company=company).at(fixes)[GROUP_BEARING] - fixes[GROUP_ANGLE]
    copies = Copies(company, [GROUP_BEARING], fixes)
    angles = np.array([[decoy[GROUP_BEARING] - heading] for decoy in copies.decoys()])
    real = np.exp(1j * fixes[GROUP_ANGLE])[None]
    return Decoys(real, np.exp(1j * angles), copies.weights[:, None, None])


def _with_nuisances(
    structure: Structure, chain: Chain, company: Company, journal: Journal
) -> tuple[Likelihood, dict[str, Decoys]]:
    # An HMM's covariates are at the fixes, whatever else the rows hold.
    fixes = Table.of(chain.fixes.drop(columns=["x_start", "y_start"], errors="ignore"))
    tested = _tested_places(structure, company)
    sample = chain.sample
    selection = structure.selection
    copies: dict[str, Decoys] = {}
    columns: dict[str, Array] = {}

    def extend(predictor: Predictor) -> Predictor:
        name = predictor.name
        if name not in tested:
            return predictor
        if predictor.pulls:
            copies[name] = _group_decoys(fixes, company)
            (mean,) = copies[name].mean
            columns.update({_GROUP_DECOYS: np.angle(mean), _GROUP_DECOYS + STRENGTH: np.abs(mean)})
            return replace(predictor, pulls=[*predictor.pulls, _GROUP_DECOYS])
        copies[name] = Decoys.of(predictor.design, fixes, company, journal)
        columns.update(nuisance := copies[name].nuisance(name))
        return replace(predictor, design=decoys.with_nuisance(predictor.design, nuisance))

    if SELECTION in tested and sample is not None and selection is not None:
        copies[SELECTION] = Decoys.of(selection, sample, company, journal)
        nuisance = copies[SELECTION].nuisance(SELECTION)
        sample = Sample(sample.rows | nuisance, sample.owners, steps=True)
        selection = decoys.with_nuisance(selection, nuisance)
    extended = replace(_with_predictors(structure, extend), selection=selection)
    return Likelihood(extended, lay_out(chain.fixes.assign(**columns), sample), journal), copies


def _with_predictors(structure: Structure, change: Callable[[Predictor], Predictor]) -> Structure:
    streams = [
        replace(stream, predictors=list(map(change, stream.predictors)))
        for stream in structure.streams
    ]
    return replace(structure, streams=streams, transitions=change(structure.transitions))


def _kept_places(structure: Structure, extended: Structure) -> Array:
    """Where each coefficient stands once the nuisances follow the terms of their part."""
    ends = {
        predictor.name: len(predictor.labels) - predictor.gap_term
        for predictor in structure.predictors
    }
    kept = np.zeros(structure.size, int)
    for name, places in structure.places.items():
        wider, end = extended.places[name], ends.get(name, places.shape[1])
        kept[places] = np.delete(wider, np.s_[end : end + wider.shape[1] - places.shape[1]], axis=1)
    return kept


def _scores(
    likelihood: Likelihood, name: str, copies: Decoys, coefficients: Array, tested: Array
) -> Array:
    """(decoys, states or switches × columns). `tested` are the places of the first's columns."""
    structure, chain, strata = likelihood.structure, likelihood.chain, None
    others = ~np.isin(structure.places[name][0], tested)
    if name == SELECTION and chain.sample is not None and structure.selection is not None:
        sample, strata = chain.sample, chain.sample.starts
        choice = Problem(sample, structure.selection, likelihood.journal)
        residuals, weights = choice_scores(likelihood, choice, sample.sizes, coefficients)
        fitted = structure.selection.matrix(sample, sample.count)
    else:
        predictor = next(one for one in structure.predictors if one.name == name)
        known = chain.table.complete(predictor.design.columns)
        scores = row_scores(likelihood, predictor, known, coefficients)
        residuals, weights = (values[:, chain.real] for values in scores)
        fitted = likelihood.matrices[name][:, chain.real]
        if predictor.pulls:
            headings = 1 + coefficients[structure.places[name]] @ fitted
            states = zip(headings, residuals, weights, strict=True)
            return np.hstack([_pull_scores(copies, fitted[others], *state) for state in states])
    return np.hstack(
        [
            copies.scores(of_state, Adjustment(variances, fitted[others], strata))
            for of_state, variances in zip(residuals, weights, strict=True)
        ]
    )


def _pull_scores(
    copies: Decoys, pulls: Array, heading: Array, residuals: Array, variances: Array
) -> Array:
    """Only the part of a pull that lies across the state's mean `heading` turns the animal."""
    across = np.where(np.isfinite(copies.values), (copies.values / heading).imag, np.nan)
    sideways = Decoys((copies.real / heading).imag, across, copies.weights)
    return sideways.scores(residuals, Adjustment(variances, (pulls / heading).imag))
