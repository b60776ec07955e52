"""A place's habitat weight, as maps, walks and their validation all read it from a model."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logsumexp

from ..design.classes import is_level
from ..design.design import Block
from ..runtime.types import Array, Columns
from .model import DURATION, MOVEMENT, POSITION, SelectionModel


def log_habitat(
    model: SelectionModel,
    columns: Columns,
    held: bool,
    blocks: Iterable[Block] | None = None,
    precision: DTypeLike = float,
    plus: float = 0.0,
) -> Array:
    """The linear predictor; NaN where it has no value. `held` keeps terms to their fitted range."""
    design = model.design
    blocks = design.blocks if blocks is None else list(blocks)
    names = {name for block in blocks for name in block.term.columns}
    values = {name: np.asarray(columns[name]) for name in names}
    if held:  # a walk needs its pull towards a centre most where it has strayed furthest
        values = design.held(values, MOVEMENT | DURATION | (POSITION if model.moves else set()))
    offset = np.zeros(())
    for name in names & set(design.classes):
        classes, codes = design.classes[name], values[name]
        for level, log_weight in zip(classes.unused, _unused_weights(model, name), strict=True):
            unused = is_level(codes, level)
            reference = classes.levels[0] if codes.dtype == object else float(classes.levels[0])
            values[name] = np.where(unused, np.array(reference, codes.dtype), values[name])
            offset = np.where(unused, offset + (log_weight if held else -np.inf), offset)
    eta = design.predict(values, model.coefficients, blocks, precision, plus)
    eta[np.isinf(eta)] = np.nan
    return np.asarray(eta + offset) if offset.any() else eta


def _unused_weights(model: SelectionModel, name: str) -> Array:
    """Against the reference class, for each class that was on offer but never used.

    Had it been like the other classes, it would have had E independent uses. Under an exponential
    prior about their average, none leaves it 1 / (1 + E) of that average.
    """
    design, classes = model.design, model.design.classes[name]
    if not classes.expected:  # a model file of format 1 does not say how much was on offer
        return np.full(len(classes.unused), -np.inf)
    blocks = [block for block in design.blocks if name in block.term.columns]
    levels = design.typical() | {name: np.array(classes.levels, object)}
    effects = design.predict(levels, model.coefficients, blocks)
    dispersions = model.support.overdispersion
    labels = [label for block in blocks for label in block.labels if label in dispersions]
    dispersion = max(np.median([dispersions[label] for label in labels] or 1), 1)
    average = logsumexp(effects - effects[0], b=classes.shares)
    return average - np.log1p(np.array(classes.expected) / dispersion)
