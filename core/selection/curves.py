"""What a selection model says about each covariate, as tables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..design.classes import level_name
from ..design.design import Design
from ..fitting.estimates import critical
from ..formats.schema import START
from ..landscape.recipes import is_start, without_start
from ..runtime.types import Array, Columns
from .model import DURATION, LENGTH, MOVEMENT, SelectionModel
from .movement import Movement, step_columns

COLUMNS = ["quantity", "covariate", "series", "value", "level", "estimate", "se", "lower", "upper"]
_SPEEDS = ("slow", "median", "fast")


def range_of(design: Design, name: str, points: int = 61) -> Array:
    """The classes of a column, or values across its fitted range."""
    if name in design.classes:
        return np.array(design.classes[name].levels, object)
    span = design.spans[name]
    if name in MOVEMENT:
        return np.linspace(span.quantiles[0], span.quantiles[-1], points)
    if {span.low, span.high, *span.quantiles} == {0, 1}:
        return np.array([0.0, 1.0])
    return np.linspace(span.low, span.high, points)


def named_values(design: Design, name: str, values: Array) -> Array:
    """Classes by their names, where the layer has them; numbers as they are."""
    if name not in design.classes:
        return values
    return np.array([design.classes[name].name_of(level) for level in values], object)


def rows_of(
    quantity: str, name: str, series: str, values: Array, estimate: Array, se: Array, reach: float
) -> pd.DataFrame:
    place = {"level": values, "value": np.nan} if values.dtype == object else {"value": values}
    table = pd.DataFrame({"level": "", **place, "estimate": estimate, "se": se})
    table = table.assign(lower=estimate - reach * se, upper=estimate + reach * se)
    name = without_start(name) + START if is_start(name) else name  # as tables name the field
    return table.assign(quantity=quantity, covariate=name, series=series)[COLUMNS]


def _spread(model: SelectionModel, gradients: Array) -> tuple[Array, float]:
    """Standard errors of linear combinations, and how many of them make a 95 % band."""
    touched = np.abs(np.nan_to_num(gradients)).max(axis=1) > 1e-12
    relevant = gradients[touched]
    variance = np.sum(relevant * (model.covariance[np.ix_(touched, touched)] @ relevant), axis=0)
    return np.sqrt(np.maximum(variance, 0)), critical(model.dof[touched].min(initial=np.inf))


def log_rss(
    model: SelectionModel,
    name: str,
    values: Array,
    reference: float | None = None,
    at: Columns | None = None,
    series: str = "",
) -> pd.DataFrame:
    """Log relative selection strength of two places that differ only in this covariate."""
    design = model.design
    others = design.typical() | dict.fromkeys(DURATION, np.ones(())) | dict(at or {})
    if reference is not None and name not in design.classes:
        others[name] = np.array(reference)
    contrast = design.matrix(others | {name: values}, len(values)) - design.matrix(others, 1)
    estimate = model.coefficients @ contrast
    shown = named_values(design, name, values)
    return rows_of("log_rss", name, series, shown, estimate, *_spread(model, contrast))


def _partners(design: Design, names: set[str]) -> list[str]:
    """The other columns of the terms that have one of these."""
    terms = [term for term in design.terms if term.columns & names]
    return [n for n in design.columns if n not in names and any(n in t.columns for t in terms)]


def conditions_of(design: Design, name: str) -> Iterator[tuple[str, Columns]]:
    partners = [other for other in _partners(design, {name}) if other not in DURATION]
    if not partners:
        yield "", {}
    for other in partners:
        values = range_of(design, other)
        if values.dtype != object and len(values) > 2:
            values = np.array(design.spans[other].quantiles[1:4])
        for number, value in enumerate(values[:8]):
            classes = design.classes.get(other)
            shown = classes.name_of(value) if classes else level_name(float(f"{value:.3g}"))
            if other in LENGTH:
                yield f"{_SPEEDS[number]} step ({value:,.0f} m)", dict.fromkeys(LENGTH, value)
            else:
                yield f"{other} = {shown}", {other: np.array(value, values.dtype)}


def habitat_columns(model: SelectionModel) -> list[str]:
    """The covariates that differ between the places open to the animal."""
    design = model.design
    alone = {name for term in design.terms if len(term.factors) == 1 for name in term.columns}
    modifiers = {*model.origin.clock, *model.origin.fields, *filter(is_start, design.columns)}
    skipped = MOVEMENT | DURATION | {"x", "y"} | modifiers
    return [name for name in design.columns if name not in skipped and (name in alone or not alone)]


def movement_curves(model: SelectionModel) -> list[pd.DataFrame]:
    """Mean step length and mean cosine of the turn, against what modifies them."""
    design, tables = model.design, []
    names = [name for name in _partners(design, MOVEMENT) if name not in DURATION]
    if not (names and model.kernels):
        return []
    kernel = Movement(model)
    lengths, turns = np.broadcast_arrays(kernel.lengths, kernel.turns)
    steps = step_columns(lengths.ravel(), turns.ravel())
    measures = {"mean_step_m": (lengths, LENGTH), "directionality": (np.cos(turns), {"turn_angle"})}
    for name in names:
        values = range_of(design, name, 15)
        shown = {
            key: measure for key, (measure, by) in measures.items() if name in _partners(design, by)
        }
        means: dict[str, list[float]] = {key: [] for key in shown}
        gradients: dict[str, list[Array]] = {key: [] for key in shown}
        for value in values:
            at = {name: np.array(value, values.dtype)}
            chances = kernel.by_animal(at)
            matrix = design.matrix(design.typical() | at | steps, lengths.size)
            matrix -= matrix[:, :1].copy()
            for key, measure in shown.items():
                average = np.sum(chances * measure, axis=(1, 2), keepdims=True)
                means[key].append(average.mean())
                gradients[key].append(matrix @ (chances * (measure - average)).mean(axis=0).ravel())
        for key in shown:
            spread = _spread(model, np.array(gradients[key]).T)
            named = named_values(design, name, values)
            tables.append(rows_of(key, name, "", named, np.array(means[key]), *spread))
    return tables


def selection_curves(
    model: SelectionModel, references: dict[str, float] | None = None
) -> pd.DataFrame:
    design = model.design
    tables = [
        log_rss(model, name, range_of(design, name), (references or {}).get(name), at, series)
        for name in habitat_columns(model)
        for series, at in conditions_of(design, name)
    ]
    tables += movement_curves(model)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
