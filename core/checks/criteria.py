"""Rank models of the same data by AIC and BIC."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..behaviour.model import BehaviourModel, Model
from ..design.design import class_columns, columns_of
from ..landscape.landscape import Landscape
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..selection.fit import fit_selection, form_of, with_values
from ..selection.sample import Sample, complete, with_used_classes
from ..selection.terms import selection_terms
from ..settings import Selection


def _kind(model: Model) -> tuple[object, ...]:
    if isinstance(model, BehaviourModel):
        return ("states", model.structure.selection is None)
    return form_of(model.settings), model.moves, model.settings.autocorrelation_weights


def _formula(model: Model) -> str:
    if isinstance(model, BehaviourModel):
        parts = [
            f"{own.name} ~ {own.design.formula}"
            for own in model.structure.predictors
            if own.design.formula
        ]
        return "; ".join(
            [model.name, *(own.distribution for own in model.structure.streams), *parts]
        )
    return model.design.formula


def ranking(models: dict[str, Model], journal: Journal) -> pd.DataFrame:
    if len(models) < 2:
        raise MoveHabError("There is nothing to compare. Give at least two MODELS or FORMULAS.")
    (name, first), *rest = models.items()
    if other := [key for key, model in rest if _kind(model) != _kind(first)]:
        raise MoveHabError(
            f"{listed(other)} and '{name}' are different kinds of model, whose likelihoods cannot "
            "be compared. 'Compare methods' sets different kinds side by side."
        )
    if other := [
        key for key, model in rest if model.origin.fingerprint != first.origin.fingerprint
    ]:
        raise MoveHabError(
            f"{listed(other)} and '{name}' were fitted to different fixes or controls, so their "
            "likelihoods cannot be compared. A covariate with NoData or another seed is enough. "
            "Give one sample as INPUT and the candidates as FORMULAS."
        )
    if not (isinstance(first, BehaviourModel) or first.moves):
        journal.warn(
            "An RSF's AIC takes fixes as independent, so on tracks it favours too many terms."
        )
    table = pd.DataFrame(
        [(key, _formula(own), own.parameters, own.log_likelihood) for key, own in models.items()],
        columns=["model", "formula", "df", "log_likelihood"],
    )
    for criterion, cost in (("AIC", 2), ("BIC", np.log(first.origin.observations))):
        values = cost * table.df - 2 * table.log_likelihood
        support = np.exp((values.min() - values) / 2)
        table[criterion], table[f"delta_{criterion}"] = values, values - values.min()
        table[f"{criterion}_weight"] = support / support.sum()
    return table.sort_values("AIC", kind="stable", ignore_index=True)


def fit_candidates(
    sample: Sample,
    formulas: Sequence[str],
    settings: Selection,
    landscape: Landscape,
    journal: Journal,
) -> dict[str, Model]:
    """Each formula, on the rows that all of them can use."""
    terms = [term for own in formulas for term in selection_terms(sample, own, landscape)]
    sample = with_values(sample, columns_of(terms), landscape, journal)
    sample = complete(sample, columns_of(terms), journal)
    sample, _ = with_used_classes(sample, class_columns(terms), journal)
    models: dict[str, Model] = {}
    for number, formula in enumerate(formulas):
        part = journal.part(number / len(formulas), (number + 1) / len(formulas)).draft()
        models[f"formula {number + 1}"] = fit_selection(
            sample, replace(settings, formula=formula), landscape, part
        ).model
    return models
