"""What a selection model found, in words: for each covariate, which way and how much."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..design.design import Block, Design
from ..fitting.estimates import Estimate
from ..formats.schema import START
from ..landscape.recipe_reader import recipe_named
from ..landscape.recipes import is_start, without_start
from ..runtime.errors import listed
from ..runtime.types import Columns
from ..selection.curves import conditions_of, log_rss, movement_curves, range_of
from ..selection.model import DURATION, MOVEMENT, SelectionModel, crossing_columns, is_movement
from ..tracks.rows import records
from .company import SELECTED, place_in_words
from .crossings import crossing_finding
from .effects import p_value
from .page import number

_MOST_SENTENCES = 24
_COORDINATES = {"x", "y"}
_FELT = 0.1  # of a decay's full effect
_NOTABLE_BEND = 0.05  # log-RSS by which a peak must stand above both ends


def _modifiers(model: SelectionModel) -> set[str]:
    """The columns that are the same for all places open to the animal, such as its sex."""
    return {*model.origin.fields, *model.origin.clock, *filter(is_start, model.design.columns)}


def habitat_blocks(model: SelectionModel) -> list[Block]:
    """Without the terms for movement, for position, and for how the fixes are spread in time."""
    others = MOVEMENT | DURATION | _modifiers(model)
    return [
        block
        for block in model.design.blocks
        if block.term.columns - others and not block.term.columns & _COORDINATES
    ]


def rows_of(model: SelectionModel, blocks: list[Block]) -> list[Estimate]:
    labels = {label for block in blocks for label in (*block.labels, block.term.text(False))}
    return [row for row in model.estimates if row.term in labels]


def habitat_rows(model: SelectionModel) -> list[Estimate]:
    return rows_of(model, habitat_blocks(model))


def findings(model: SelectionModel) -> list[str]:
    sentences = habitat_findings(model)
    if len(sentences) > _MOST_SENTENCES:
        more = len(sentences) - _MOST_SENTENCES
        sentences = [*sentences[:_MOST_SENTENCES], f"The table has {more} more terms."]
    sentences += _movement_findings(model)
    if overstated := [row.term for row in habitat_rows(model) if row.naive_p < 0.05 <= row.p]:
        sentences.append(
            f"A naive test, which takes every {'step' if model.moves else 'fix'} as independent, "
            f"would call {listed(overstated, 6)} significant. The evidence does not carry that."
        )
    habitat = habitat_blocks(model)
    nuisance = [
        block.term.text(False)
        for block in model.design.blocks
        if block not in habitat and not is_movement(block)
        if block.term.columns & _COORDINATES or not block.term.columns & MOVEMENT
    ]
    if nuisance:
        sentences.append(
            f"Not findings: {', '.join(nuisance)}. Such terms only adjust for where and when the "
            "fixes were taken."
        )
    return sentences


def habitat_findings(model: SelectionModel) -> list[str]:
    """The clear ones first."""
    blocks = habitat_blocks(model)
    others = MOVEMENT | DURATION | _modifiers(model)
    judged: list[tuple[bool, str]] = []
    for name in (name for name in model.design.columns if name not in others):
        if not (with_it := [block for block in blocks if name in block.term.columns]):
            continue
        rows = rows_of(model, with_it)
        if any(block.learned for block in with_it):
            continue  # words for its curve would make findings of its wiggles
        if any(block.term.columns - DURATION != {name} for block in with_it):
            judged.append(_interaction(model, name, with_it))
        elif name in crossing_columns(model.design) and len(rows) == 1:
            judged.append((rows[0].p < 0.05, crossing_finding(rows[0])))
        elif name in model.design.classes:
            judged += _classes(model, name, rows)
        elif len(rows) == 1 and np.isfinite(rows[0].estimate) and not _bends(model, name, {}):
            judged.append(_slope(model, name, rows[0]))
        else:
            judged.append(_curve(model, name, rows))
    return [sentence for _, sentence in sorted(judged, key=lambda pair: not pair[0])]


def middle_half(design: Design, name: str) -> tuple[float, float]:
    """The quartiles of the used values; wider where most values are the same."""
    span = design.spans[name]
    options = (span.quantiles[1:4:2], span.quantiles[::4], [span.low, span.high])
    low, high = next((pair for pair in options if pair[0] < pair[1]), options[-1])
    return low, high


def least_p(rows: list[Estimate]) -> float:
    """That none of the rows has an effect, by Bonferroni's rule."""
    tested = [row.p for row in rows if np.isfinite(row.p)]
    return min(min(tested) * len(tested), 1.0) if tested else np.nan


def doubt(p: float) -> str:
    return "" if p < 0.05 else ", which may be chance" if p >= 0 else ", which is untested"


def _times(log_ratio: float) -> str:
    ratio = float(np.exp(np.clip(log_ratio, -50, 50)))
    return f"{ratio:.2g}" if ratio < 10 or ratio > 1e6 else f"{ratio:,.0f}"


def _numbers(row: Estimate) -> str:
    if np.isnan(row.p):
        return f"{number(row.estimate)}; no p-value" + (f", because {row.note}" if row.note else "")
    interval = f"95 % interval {number(row.lower)} to {number(row.upper)}"
    return f"{number(row.estimate)}, {interval}, {p_value(row.p)}"


def _interval(contrast: Any) -> str:
    if np.isnan(contrast.lower):
        return "untested"
    return f"95 % interval {_times(contrast.lower)} to {_times(contrast.upper)}"


def _at(model: SelectionModel, name: str, value: float) -> str:
    """Nobody thinks in the values of decay(), so they are given as distances."""
    if name in model.origin.from_tracks:
        return place_in_words(name, value)
    recipe = recipe_named(name)
    if recipe and recipe.function == "decay" and recipe.radius and value > 0:
        return f"{abs(recipe.radius * np.log(value)):,.0f} m from {recipe.level or recipe.layer}"
    return f"at {number(value)}"


def _contrast(model: SelectionModel, name: str, one: float, other: float, at: Columns) -> Any:
    return log_rss(model, name, np.array([one]), other, at).iloc[0]


def _excludes_zero(contrast: Any) -> bool:
    return bool(contrast.lower > 0 or contrast.upper < 0)


def _slope(model: SelectionModel, name: str, row: Estimate) -> tuple[bool, str]:
    low, high = middle_half(model.design, name)
    recipe = recipe_named(name)
    if recipe and recipe.function == "decay" and high < _FELT:  # both quartiles are far away
        high = max(high, model.design.spans[name].quantiles[-1])
    rise = _contrast(model, name, high, low, {}).estimate
    what = f"{'higher' if rise > 0 else 'lower'} values of {name}"
    if recipe and recipe.function == "decay":
        what = f"places {'near' if rise > 0 else 'far from'} {recipe.level or recipe.layer}"
    if name in model.origin.from_tracks:
        what = SELECTED[name][int(rise < 0)]
    slope = "slope" if what.endswith(f" of {row.term}") else f"slope of {row.term}"
    numbers = f"{slope} {_numbers(row)}"
    amount = (
        f"place {_at(model, name, high)} is {_times(rise)} times as likely to be chosen as one "
    )
    amount += f"{_at(model, name, low)}."
    if row.p < 0.05:
        return True, f"The animals selected {what} ({numbers}). A {amount}"
    verdict = "No clear evidence of" if row.p >= 0 else "Untested"
    return False, f"{verdict} selection for {name} ({numbers}). By the estimate, a {amount}"


def _classes(model: SelectionModel, name: str, rows: list[Estimate]) -> Iterator[tuple[bool, str]]:
    classes = model.design.classes[name]
    reference = classes.name_of(classes.levels[0])
    for level in map(classes.name_of, classes.levels[1:]):
        for row in (row for row in rows if row.term.endswith(f"={level}")):
            yield (
                row.p < 0.05,
                f"Class {level} of {name} was chosen {_times(row.estimate)} times as readily as "
                f"class {reference}{doubt(row.p)} (coefficient {_numbers(row)}).",
            )


def _bends(model: SelectionModel, name: str, at: Columns) -> tuple[float, bool] | None:
    """Where the curve turns within the used values, and whether that is a peak."""
    lowest, highest = model.design.spans[name].quantiles[::4]
    values = np.linspace(lowest, highest, 61)
    curve = log_rss(model, name, values, None, at).estimate.to_numpy()
    ends = curve[[0, -1]]
    above = curve.max() - ends.max()
    below = ends.min() - curve.min()
    if not max(above, below) > _NOTABLE_BEND:
        return None
    return float(values[curve.argmax() if above > below else curve.argmin()]), above > below


def _shape(model: SelectionModel, name: str, at: Columns) -> tuple[bool, str]:
    """Whether the interval shows it, and the curve in words."""
    if bend := _bends(model, name, at):
        turn, peak = bend
        ends = model.design.spans[name].quantiles[::4]
        sides = [_contrast(model, name, turn, end, at) for end in ends]
        return all(map(_excludes_zero, sides)), (
            f"is {'highest' if peak else 'lowest'} {_at(model, name, turn)}: a place there is "
            f"{_times(sides[0].estimate)} times as likely to be chosen as one "
            f"{_at(model, name, ends[0])}, and {_times(sides[1].estimate)} times as likely as one "
            f"{_at(model, name, ends[1])}"
        )
    low, high = middle_half(model.design, name)
    rise = _contrast(model, name, high, low, at)
    return _excludes_zero(rise), (
        f"{'rises' if rise.estimate > 0 else 'falls'}: a place {_at(model, name, high)} is "
        f"{_times(rise.estimate)} times as likely to be chosen as one {_at(model, name, low)} "
        f"({_interval(rise)})"
    )


def _curve(model: SelectionModel, name: str, rows: list[Estimate]) -> tuple[bool, str]:
    shown, shape = _shape(model, name, {})
    p = least_p(rows)
    # The coefficients of a and a^2 stand in for each other, so each alone may look uncertain.
    clear = p < 0.05 or (shown and len(rows) > 1 and p >= 0)
    test = f" ({p_value(p)})" if p < 0.05 or not clear else ""
    return clear, f"Along {name}, selection {shape}{'' if clear else doubt(p)}{test}."


def _interaction(model: SelectionModel, name: str, blocks: list[Block]) -> tuple[bool, str]:
    design, clauses, shown = model.design, [], False
    for condition, at in conditions_of(design, name):
        if name in design.classes:
            contrasts = log_rss(model, name, range_of(design, name), None, at)
            reference, others = contrasts.level.iloc[0], list(records(contrasts.iloc[1:]))
            shown |= any(map(_excludes_zero, others))
            ratios = [f"{row.level} {_times(row.estimate)} ({_interval(row)})" for row in others]
            clauses.append(f"At {condition}, against 1 for {reference}: {', '.join(ratios)}.")
        else:
            clear, shape = _shape(model, name, at)
            shown |= clear
            clauses.append(f"At {condition}, it {shape}.")
    joint = [block for block in blocks if block.term.columns - DURATION != {name}]
    partners = [n for n in design.columns if any(n in b.term.columns - {name} for b in joint)]
    with_what = " and ".join(partner for partner in partners if partner not in DURATION)
    opening = f"Selection for {name} is fitted by {with_what}."
    # Only beside its main effect is an interaction's row a test of the difference.
    if len(joint) < len(blocks) and np.isfinite(p := least_p(rows_of(model, joint))):
        verdict = "changes" if p < 0.05 else "does not clearly change"
        opening = f"Selection for {name} {verdict} with {with_what} ({p_value(p)})."
    return shown, " ".join([opening, *clauses])


def _movement_findings(model: SelectionModel) -> list[str]:
    """How speed and straightness change with the time of day, the sex or a step's start."""
    design, sentences = model.design, []
    fields = {
        without_start(name) + START if is_start(name) else name: name for name in _modifiers(model)
    }
    for curve in movement_curves(model):
        quantity, field = curve.quantity.iloc[0], curve.covariate.iloc[0]
        if (name := fields.get(field, field)) not in _modifiers(model):
            continue
        if name in design.classes:
            places = curve.level.tolist()
            values = curve.estimate.to_numpy()
        elif name in model.origin.clock:
            ranked = curve.dropna(subset="estimate").sort_values("estimate")
            extremes = ranked.iloc[:: max(len(ranked) - 1, 1)]
            places = extremes.value.tolist()
            values = extremes.estimate.to_numpy()
        else:
            places = list(middle_half(design, name))
            values = np.interp(places, curve.value, curve.estimate)
        of_length = quantity == "mean_step_m"
        moved = {"turn_angle"} if not of_length else MOVEMENT - {"turn_angle"}
        blocks = [b for b in design.blocks if name in b.term.columns and b.term.columns & moved]
        p, unit = least_p(rows_of(model, blocks)), " m" if of_length else ""
        amounts = [
            f"{number(value)}{unit} at {name} = {number(place)}"
            for place, value in zip(places, values, strict=True)
            if np.isfinite(value)
        ]
        if len(amounts) > 1:
            subject = "The mean step" if of_length else "Straightness (the mean cosine of a turn)"
            sentences.append(f"{subject} is {', and '.join(amounts)}{doubt(p)} ({p_value(p)}).")
    return sentences
