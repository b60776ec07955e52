"""Finite effects where a few fixes would set them: rare switches, and classes that a state shuns.

The likelihood then has no maximum, and a map would show a sharp edge drawn by two or three fixes.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..fitting.newton import Fit
from ..runtime.journal import Journal
from ..runtime.types import Array
from .likelihood import Likelihood
from .model import SELECTION, TRANSITIONS, Structure
from .search import CLASS_SD, NEVER, climb, drop_idle_effects
from .uncertainty import finish

_PRIOR_SD = 1.25  # for each SD of a covariate; by that measure, a rare class would get no prior
_UNBOUNDED = 8.0  # a switch's standard error, in SDs of its prior


def _switch_precisions(likelihood: Likelihood, fit: Fit) -> Array:
    """Of each coefficient's prior. All 0, unless a switch that happens has an unbounded effect."""
    design, chain = likelihood.structure.transitions.design, likelihood.chain
    places, precisions = likelihood.structure.places[TRANSITIONS], np.zeros(len(fit.flat))
    linear = np.flatnonzero(design.mask(b for b in design.blocks if not b.term.smooth))
    slopes = places[:, 1 + linear]
    if not slopes.size:
        return precisions
    table = chain.table.part(chain.some_rows)
    spreads = np.nanstd(design.matrix(table, table.count)[linear], axis=1)
    wanted = (
        np.where(likelihood.structure.of_classes[slopes], 1 / CLASS_SD, spreads / _PRIOR_SD) ** 2
    )
    unbounded = fit.flat[slopes] | (
        np.abs(np.diag(fit.covariance))[slopes] * wanted > _UNBOUNDED**2
    )
    if unbounded[fit.coefficients[places[:, 0]] != NEVER].any():
        precisions[slopes] = wanted
    return precisions


def _selection_precisions(structure: Structure, fit: Fit) -> Array:
    """All 0, unless the data say less about some class than the prior does.

    A resting animal seldom leaves its cell, so one long step can set its odds for a class.
    """
    precisions = np.zeros(len(fit.flat))
    if structure.selection is not None:
        places = structure.places[SELECTION]
        classes = places[structure.of_classes[places]]
        if (fit.flat | (np.abs(np.diag(fit.covariance)) > CLASS_SD**2))[classes].any():
            precisions[classes] = CLASS_SD**-2
    return precisions


def with_finite_effects(
    likelihood: Likelihood, fit: Fit, without_covariates: Array, journal: Journal
) -> Fit:
    """The same fit, unless some effect needs a prior."""
    switches = _switch_precisions(likelihood, fit)
    selection = _selection_precisions(likelihood.structure, fit)
    if switches.any():
        journal.method(
            "Some switches were too rare for finite estimates, so their covariates got a weak "
            "normal prior (on the logit scale, SD {prior_sd:g} for each SD of a covariate and "
            "{class_sd:g} for a class). AIC is that of the plain fit.",
            prior_sd=_PRIOR_SD,
            class_sd=CLASS_SD,
        )
    if selection.any():
        journal.method(
            "Some state met a class or a line too seldom to weigh it, so the selection of classes "
            "and crossings got a weak normal prior (SD {class_sd:g} on the log scale). AIC is that "
            "of the plain fit.",
            class_sd=CLASS_SD,
        )
    prior = np.diag(switches + selection)
    if not prior.any():
        return fit
    start = without_covariates if switches.any() else fit.coefficients
    optimum = climb(likelihood, start, fit.penalty + prior)
    steadied = finish(likelihood, drop_idle_effects(likelihood, optimum.coefficients), prior)
    flat, places = steadied.flat.copy(), likelihood.structure.places[TRANSITIONS]
    flat[places] |= flat[places[:, :1]]  # the prior alone holds a switch that never happens
    return replace(steadied, flat=flat)
