"""All the checks that suit a model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..behaviour.chain import Chain
from ..behaviour.decode import chain_for, decode
from ..behaviour.model import BehaviourModel, Model
from ..landscape.landscape import Landscape
from ..ranges.polygons import Ranges
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.analysis import sample_for
from ..selection.folds import folds
from ..selection.model import SelectionModel
from ..settings import Validation
from . import held_out, states
from .check import Check
from .movement import movement_check

_BLOCKS = 20


def _splits(
    table: pd.DataFrame, settings: Validation, separate: bool, journal: Journal
) -> tuple[Array, Array, Array]:
    """Each row's fold, the folds' names, and the blocks from which errors are measured."""
    animal, animals = pd.factorize(table.animal)
    each = 1 if len(animals) >= 8 else -(-_BLOCKS // len(animals))
    blocks = animal * each + folds(table, False, each, journal)[0]
    if separate:
        journal.method("The model was tested, without refitting, on a separate layer of fixes.")
        return animal, np.array(animals, object), blocks
    if not 2 <= settings.n_folds <= 100:
        raise MoveHabError(f"N_FOLDS is {settings.n_folds}. Ask for 2 to 100.")
    fold, what = folds(table, settings.blocks == "animal", settings.n_folds, journal)
    fold = np.unique(fold, return_inverse=True)[1]
    journal.method(f"In {fold.max() + 1} folds, each {what} was predicted from a fit to the rest.")
    names = animals if what == "animal" else [f"{what} {k + 1}" for k in range(fold.max() + 1)]
    return fold, np.array(names, object), blocks


def _selection(
    model: SelectionModel,
    fixes: pd.DataFrame,
    separate: bool,
    landscape: Landscape,
    settings: Validation,
    ranges: Ranges | None,
    journal: Journal,
) -> list[Check]:
    sample = sample_for(model, fixes, landscape, journal.part(0, 0.3), ranges)
    # Layers that the model lacks are calibrated too: that is how a missing covariate shows.
    sample = sample.with_columns(landscape.layers, landscape, journal.part(0.3, 0.4))
    names = [name for name in landscape.layers if sample.complete([name])[sample.case].any()]
    fold, fold_names, blocks = _splits(sample.owners, settings, separate, journal)
    fitted = np.tile(model.coefficients, (len(fold_names), 1))
    if not separate:
        fitted = held_out.cross_validated(model, sample, fold, journal.part(0.4, 0.9))
    found = held_out.Predictions(model, sample, fold, fitted)
    categorical = landscape.categorical | set(model.design.classes)
    return held_out.selection_checks(found, names, categorical, fold_names, blocks)


def _chain(
    model: BehaviourModel, fixes: pd.DataFrame, landscape: Landscape, journal: Journal
) -> Chain:
    steppers = model.state_models()
    data = sample_for(steppers[0], fixes, landscape, journal) if steppers else fixes
    return chain_for(model, data, landscape, journal)


def validate(
    model: Model,
    fixes: pd.DataFrame,
    landscape: Landscape,
    settings: Validation,
    journal: Journal,
    test: pd.DataFrame | None = None,
    ranges: Ranges | None = None,
) -> list[Check]:
    """Cross-validate on `fixes`, or with `test`, judge the model as it is on those."""
    judged, work = fixes if test is None else test, journal.part(0, 0.8, "Predicting left-out data")
    if isinstance(model, SelectionModel):
        checks = _selection(model, judged, test is not None, landscape, settings, ranges, work)
    else:
        chain = _chain(model, fixes, landscape, work)
        other = None if test is None else _chain(model, test, landscape, work)
        splits = _splits((other or chain).fixes, settings, test is not None, journal)
        checks = [states.forecast_check(model, chain, other, *splits, work)]
        if model.structure.streams:
            checks.append(states.residual_check(model, decode(model, other or chain, work)))
    if isinstance(model, BehaviourModel) or model.moves:
        simulating = journal.part(0.8, 1, "Simulating tracks")
        checks += movement_check(model, judged, landscape, settings.seed, simulating)
    return checks


def as_table(checks: list[Check]) -> pd.DataFrame:
    rows = [(c.name, c.measure, c.value, "pass" if c.passed else "fail", c.reading) for c in checks]
    return pd.DataFrame(rows, columns=["check", "measure", "value", "result", "reading"])
