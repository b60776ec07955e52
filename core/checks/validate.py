"""How well each kind of model predicts data that it was not fitted to."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..behaviour.chain import Chain
from ..behaviour.decode import chain_for, decode
from ..behaviour.model import BehaviourModel
from ..design.classes import is_level
from ..landscape.landscape import Landscape
from ..maps.conditions import mix_for, picked_values
from ..ranges.polygons import Ranges
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array
from ..selection.analysis import sample_for
from ..selection.fit import refit, weight_animals
from ..selection.folds import folds
from ..selection.model import SelectionModel
from ..selection.moved import judge_selection, movable_columns
from ..selection.sample import FEWEST_USED, Sample
from ..settings import Validation
from . import held_out, states
from .check import Check
from .learners import region_check
from .predictions import Predictions, cross_validated
from .use_map import use_map_check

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
    journal.method(
        "In {n_folds} folds, each {fold_unit} was predicted from a fit to the rest.",
        n_folds=fold.max() + 1,
        fold_unit=what,
    )
    names = animals if what == "animal" else [f"{what} {k + 1}" for k in range(fold.max() + 1)]
    return fold, np.array(names, object), blocks


def selection_checks(
    model: SelectionModel,
    fixes: pd.DataFrame,
    test: pd.DataFrame | None,
    landscape: Landscape,
    settings: Validation,
    ranges: Ranges | None,
    journal: Journal,
) -> list[Check]:
    """Cross-validate on `fixes`, or with `test`, judge the model as it is on those."""
    separate, fixes = test is not None, fixes if test is None else test
    sample = sample_for(model, fixes, landscape, journal.part(0, 0.3), ranges)
    # Layers that the model lacks are calibrated too: that is how a missing covariate shows.
    sample = sample.with_columns(landscape.layers, landscape, journal.part(0.3, 0.4))
    names = [name for name in landscape.layers if sample.complete([name])[sample.case].any()]
    fold, fold_names, blocks = _splits(sample.owners, settings, separate, journal)
    sample, design = weight_animals(sample, model.design, model.settings), model.design
    models = [model] * len(fold_names)
    if not separate:
        if model.survey_counts:
            journal.warn(
                "The model was fitted with SURVEY, but each fold is refitted to fixes alone. To "
                "judge the joint model as it is, give other fixes in TEST."
            )
        models = cross_validated(model, sample, fold, journal.part(0.4, 0.7))
    mix = mix_for(model, design, settings.map_at, model.origin.clock if model.moves else ())
    journal.method("The ranks are those of the map{mapped_at}.", mapped_at=mix.words)
    predictions = Predictions(models, sample, fold, mix, journal)
    judged, blocks = (
        _mapped_owners(model, sample, settings.map_at),
        blocks[sample.rows["owner"][sample.case]],
    )
    testing, regions = journal.part(0.7, 0.8).aside(), None
    if design.learned:
        regions, doubt = region_check(model, design.learned, sample, testing)
    else:
        doubt = _habitat_doubt(model, sample, landscape, testing)
    rows = judged[sample.rows["owner"]]
    checks = held_out.skill_checks(predictions, rows, fold_names, blocks, doubt)
    checks += [regions] if regions else []
    if names:
        categorical = landscape.categorical | set(design.classes)
        checks.append(held_out.calibration_check(predictions, names, categorical, blocks))
    # A map of these animals' ranges says nothing of other animals.
    if model.haunts is not None and set(sample.used.animal) <= set(model.origin.animals):
        arguments = judged, separate, landscape, settings.map_at, journal.part(0.8, 1)
        checks.append(use_map_check(model, sample, *arguments))
    return checks


def _mapped_owners(model: SelectionModel, sample: Sample, map_at: str) -> Array:
    """Which fixes or steps are of the classes that MAP_AT picks."""
    judged = np.zeros(len(sample.owners), bool)
    used = sample.part(sample.case)
    levels = picked_values(model, map_at).classes
    matching = [is_level(used[name], level) for name, level in levels.items()]
    judged[used.rows["owner"]] = np.all(matching, axis=0)
    if judged.sum() < FEWEST_USED:
        raise MoveHabError(
            f"MAP_AT is '{map_at[:80]}', which only {judged.sum()} of the fixes are. Pick commoner "
            "values, or leave it empty."
        )
    return judged


def _habitat_doubt(
    model: SelectionModel, sample: Sample, landscape: Landscape, journal: Journal
) -> str:
    """Empty unless the judged sample fails the moved-track test of all habitat terms together."""
    if not movable_columns(sample, model.design, landscape):
        return ""
    pooled, seed = refit(sample, model.design, model.settings, journal), model.settings.seed
    verdicts, _ = judge_selection(pooled, landscape, seed, journal)
    doubt = (
        " But tracks moved elsewhere on the landscape often fit as well "
        f"(p = {verdicts.joint_p:.2g}), so this may be chance."
    )
    return doubt if verdicts.joint_p > 0.05 else ""


def _chain(
    model: BehaviourModel, fixes: pd.DataFrame, landscape: Landscape, journal: Journal
) -> Chain:
    steppers = model.state_models()
    data = sample_for(steppers[0], fixes, landscape, journal) if steppers else fixes
    return chain_for(model, data, landscape, journal)


def state_checks(
    model: BehaviourModel,
    fixes: pd.DataFrame,
    test: pd.DataFrame | None,
    landscape: Landscape,
    settings: Validation,
    journal: Journal,
) -> list[Check]:
    """Cross-validate on `fixes`, or with `test`, judge the model as it is on those."""
    chain = _chain(model, fixes, landscape, journal)
    test_chain = None if test is None else _chain(model, test, landscape, journal)
    judged = test_chain or chain
    splits = _splits(judged.fixes, settings, test is not None, journal)
    checks = [states.forecast_check(model, chain, test_chain, *splits, journal)]
    if model.structure.streams:
        checks.append(states.residual_check(model, decode(model, judged, journal)))
    return checks


def as_table(checks: list[Check]) -> pd.DataFrame:
    rows = [(c.name, c.measure, c.value, "pass" if c.passed else "fail", c.reading) for c in checks]
    return pd.DataFrame(rows, columns=["check", "measure", "value", "result", "reading"])
