"""One serialisable design: named columns in, model matrix and penalties out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, reduce
from itertools import product
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from ..fitting.penalties import Penalty
from ..landscape.recipes import is_start
from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.types import Array, Columns
from . import smooths
from .classes import Classes, Naming, is_level
from .formula import Factor, Term, Value, formula_text, merge_terms, parse
from .learned import Learned, input_factors
from .smooths import Smooth

_SUMMARY_ROWS = 30_000  # knots and typical values need no more


@dataclass(frozen=True)
class Span:
    """A numeric column: its range in the fitted rows, and quantiles of the used ones."""

    low: float
    high: float
    quantiles: list[float]  # 1, 25, 50, 75 and 99 %


@dataclass(frozen=True)
class Block:
    """A term's place in the matrix, and for each factor the classes that get a column."""

    term: Term
    columns: slice
    labels: list[str]
    levels: list[list[str]]
    sizes: list[int]
    learned: Learned | None = None

    @cached_property
    def _lone_factor(self) -> Factor | None:
        first, *others = self.term.factors
        return None if others or self.learned else first

    @cached_property
    def plain_column(self) -> str:
        """The column, if the term is no more than that."""
        factor = self._lone_factor
        if factor and factor.kind == "linear" and not factor.values[0].operations:
            return factor.values[0].column
        return ""

    @cached_property
    def class_column(self) -> str:
        """The column, if the term is no more than its classes."""
        factor = self._lone_factor
        return factor.values[0].column if factor and factor.kind == "factor" else ""

    @cached_property
    def lone_smooth(self) -> Factor | None:
        """The smooth, if the term is no more than that."""
        factor = self._lone_factor
        return factor if factor and factor.smooth else None


@dataclass(frozen=True)
class Design:
    """There is no intercept column; a model that needs one adds it.

    Terms in the `absorbed` columns alone are taken up by the strata, and so count as present.
    The terms that were `learned` have one block together, which comes last.
    """

    formula: str = ""
    spans: dict[str, Span] = field(default_factory=dict)
    classes: dict[str, Classes] = field(default_factory=dict)
    smooths: dict[str, Smooth] = field(default_factory=dict)
    absorbed: list[str] = field(default_factory=list)
    learned: Learned | None = None

    @cached_property
    def terms(self) -> list[Term]:
        return parse(self.formula)

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, first = [], 0
        present = {frozenset(), *(term.key for term in self.terms)}
        replaced = self.learned.replaced if self.learned else []
        for term in filter(lambda term: term.factors and term not in replaced, self.terms):
            names, levels = [], []
            for factor in term.factors:
                text, contrasts = factor.text(quote=False), []
                if factor.kind == "factor":
                    # Without the rest of the term beside it, the reference needs a column too.
                    classes = self.classes[factor.values[0].column]
                    name = factor.values[0].text(False)
                    rest = Term(tuple(term.key - {factor}))
                    contrasted = rest.key in present or rest.columns <= set(self.absorbed)
                    contrasts = classes.levels[1:] if contrasted else classes.levels
                    names.append([f"{name}={classes.name_of(level)}" for level in contrasts])
                elif factor.smooth:
                    count = self.smooths[factor.text()].reduction.shape[1]
                    names.append([text] * count)
                else:
                    names.append([text])
                levels.append(contrasts)
            sizes = [len(factor_names) for factor_names in names]
            limits.COEFFICIENTS.check(first + prod(sizes))
            labels = [":".join(parts) for parts in product(*names)]
            blocks.append(Block(term, slice(first, first + len(labels)), labels, levels, sizes))
            first += len(labels)
        if self.learned:
            term, labels = Term(tuple(input_factors(replaced))), self.learned.labels
            blocks.append(
                Block(term, slice(first, first + len(labels)), labels, [], [], self.learned)
            )
        return blocks

    @cached_property
    def labels(self) -> list[str]:
        return [label for block in self.blocks for label in block.labels]

    @property
    def columns(self) -> list[str]:
        return columns_of(self.terms)

    def mask(self, blocks: Iterable[Block]) -> Array:
        chosen = np.zeros(len(self.labels), bool)
        for block in blocks:
            chosen[block.columns] = True
        return chosen

    def penalties(self, first: int = 0) -> list[Penalty]:
        """For a coefficient vector in which this design begins at `first`."""
        penalties = []
        for block in self.blocks:
            matrices = []
            for position, factor in enumerate(block.term.factors):
                for matrix in self.smooths[factor.text()].penalties if factor.smooth else []:
                    before, after = block.sizes[:position], block.sizes[position + 1 :]
                    matrices.append(
                        np.kron(np.kron(np.eye(prod(before)), matrix), np.eye(prod(after)))
                    )
            if matrices:
                columns = np.arange(block.columns.start, block.columns.stop) + first
                penalties.append(Penalty(columns, matrices))
        return penalties

    def _factor(self, factor: Factor, levels: list[str], columns: Columns) -> Array:
        if factor.kind == "factor":
            name = factor.values[0].column
            values, known = np.asarray(columns[name]), self.classes[name].levels
            marks = {level: is_level(values, level) for level in known}
            unknown = np.where(reduce(np.logical_or, marks.values()), 0.0, np.nan)
            return np.array([marks[level] for level in levels]).reshape(-1, *values.shape) + unknown
        values_of = [value.of(columns) for value in factor.values]
        if factor.smooth:
            return self.smooths[factor.text()].columns(values_of)
        return values_of[0][None]

    def learner_inputs(self, terms: Sequence[Term], columns: Columns) -> list[Array]:
        """Each value of the terms, and 0 or 1 for each of their classes."""
        inputs: list[Array] = []
        for factor in input_factors(terms):
            classes = self.classes.get(factor.values[0].column)
            inputs.extend(self._factor(factor, classes.levels if classes else [], columns))
        return inputs

    def _block(self, block: Block, columns: Columns) -> Array:
        if block.learned:
            return block.learned.columns(self.learner_inputs(block.learned.replaced, columns))
        if block.plain_column:
            values = np.asarray(columns[block.plain_column])
            return np.asarray(values, np.float32 if values.dtype == np.float32 else float)[None]
        parts = [
            self._factor(factor, levels, columns)
            for factor, levels in zip(block.term.factors, block.levels, strict=True)
        ]
        if len(parts) == 1:
            return parts[0]
        depth = max(part.ndim for part in parts)
        parts = [np.expand_dims(p, tuple(range(1, 1 + depth - p.ndim))) for p in parts]
        return reduce(_interaction, parts)

    def matrix(
        self,
        columns: Columns,
        count: int,
        blocks: Sequence[Block] | None = None,
        out: Array | None = None,
    ) -> Array:
        """(coefficients, count). A column may also be a single value. Unknown classes give NaN."""
        blocks = self.blocks if blocks is None else blocks
        shape = sum(len(block.labels) for block in blocks), count
        matrix, first = np.empty(shape) if out is None else out, 0
        for block in blocks:
            size = len(block.labels)
            matrix[first : first + size] = self._block(block, columns).reshape(size, -1)
            first += size
        return matrix

    def predict(
        self,
        columns: Columns,
        coefficients: Array,
        blocks: Iterable[Block] | None = None,
        precision: DTypeLike = float,
        plus: float = 0.0,
    ) -> Array:
        """The linear predictor `plus` a constant, in the shape to which the columns broadcast.

        A single `precision` holds for plain columns that come in it, as rasters do. It keeps their
        digits if the constant leaves typical values near zero.
        """
        total = np.zeros((), precision)
        with np.errstate(invalid="ignore"):
            for block in self.blocks if blocks is None else blocks:
                slopes = coefficients[block.columns]
                if block.class_column:
                    term = self._of_classes(block, columns, slopes, precision)
                elif factor := block.lone_smooth:
                    inputs = [value.of(columns) for value in factor.values]
                    term = self.smooths[factor.text()].effect(inputs, slopes)
                elif len(values := self._block(block, columns)) != 1:
                    term = np.tensordot(slopes, values, 1)
                elif np.result_type(values.dtype, precision) != np.float32:
                    term = np.multiply(values[0], slopes[0], dtype=float)
                else:
                    middle = np.float32(self.spans[block.plain_column].quantiles[2])
                    term, plus = values[0] - middle, plus + float(slopes[0]) * float(middle)
                    term *= np.float32(slopes[0])
                fits = total.shape == term.shape and total.dtype == term.dtype
                total = np.add(total, term, out=total) if fits else np.asarray(total + term)
        return np.add(total, plus, out=total) if plus else total

    def _of_classes(
        self, block: Block, columns: Columns, slopes: Array, precision: DTypeLike
    ) -> Array:
        """A term of one covariate's classes, without a column for each."""
        name, by_level = block.class_column, dict(zip(*block.levels, slopes, strict=True))
        classes = self.classes[name]
        effects = np.array(
            [*(by_level.get(level, 0) for level in classes.levels), np.nan], precision
        )
        return np.asarray(effects.take(classes.numbers(np.asarray(columns[name]))))

    def typical(self) -> dict[str, Array]:
        """The median of the used values, and the reference class."""
        typical = {name: np.array(span.quantiles[2]) for name, span in self.spans.items()}
        return typical | {
            name: np.array(classes.levels[0], object) for name, classes in self.classes.items()
        }

    def held(self, columns: Columns, free: Collection[str] = ()) -> dict[str, Array]:
        """The columns, each within its fitted range unless it is `free`."""
        held = dict(columns)
        for name, span in self.spans.items():
            if name in held and name not in self.classes and name not in free:
                held[name] = np.asarray(held[name]).clip(span.low, span.high)
        return held

    def outside(self, columns: Columns) -> Array:
        """Where a value lies beyond what the model was fitted to."""
        marks = [
            (columns[name] < span.low) | (columns[name] > span.high)
            for name, span in self.spans.items()
            if name not in self.classes
        ]
        for name, classes in self.classes.items():
            values = np.asarray(columns[name])
            known = [is_level(values, level) for level in classes.levels + classes.unused]
            marks.append(~reduce(np.logical_or, known, pd.isna(values)))
        return reduce(np.logical_or, marks, np.zeros((), bool))


def _interaction(one: Array, other: Array) -> Array:
    both = one[:, None] * other[None, :]
    return both.reshape(len(one) * len(other), *both.shape[2:])


def join_designs(designs: Sequence[Design]) -> Design:
    """All their terms and columns, for looking things up; it belongs to no coefficients."""
    return Design(
        formula_text(merge_terms(term for design in designs for term in design.terms)),
        {name: span for design in designs for name, span in design.spans.items()},
        {name: classes for design in designs for name, classes in design.classes.items()},
    )


def columns_of(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(value.column for term in terms for value in term.values))


def _match_name(name: str, names: Collection[str], what: str) -> str:
    """The one of `names` that is meant, whatever its case."""
    if name in names:
        return name
    alike = [offered for offered in names if offered.lower() == name.lower()]
    if len(alike) == 1:
        return alike[0]
    close = get_close_matches(name, list(names), 1)
    raise MoveHabError(
        f"The formula names '{name[:80]}', which is no {what}. "
        + (f"Did you mean '{close[0]}'? " if close else "")
        + f"Choose from {listed(names, 40)}."
    )


def resolve(
    terms: Iterable[Term],
    names: Collection[str],
    categorical: Collection[str],
    layers: Collection[str] = (),
) -> list[Term]:
    """Check the names against those on offer, and make factors of the categorical ones.

    `layers` are those that a recipe may name.
    """

    def resolve_value(value: Value) -> Value:
        if value.recipe is None:
            if is_start(value.name):
                raise MoveHabError(
                    f"The name '{value.name[:80]}' reads as a term of a formula. Rename the field."
                )
            return replace(value, name=_match_name(value.name, names, "covariate or field"))
        if value.name in layers:
            raise MoveHabError(
                f"'{value.name[:80]}' is both a layer's name and a term of the formula. Rename "
                "the layer, or put `backticks` around its name."
            )
        if value.name in names and value.recipe.layer not in layers:  # it came in a column
            return value
        return value.with_recipe(
            value.recipe.of_layer(_match_name(value.recipe.layer, layers, "layer"))
        )

    def resolve_factor(factor: Factor) -> Factor:
        values = tuple(map(resolve_value, factor.values))
        classes = [value.name for value in values if value.name in categorical]
        if (classes or factor.kind == "factor") and (factor.smooth or values[0].operations):
            raise MoveHabError(
                f"'{factor.text()}' does arithmetic on classes or text, which has no meaning. "
                f"Write {(classes or [values[0].name])[0]} alone."
            )
        return Factor("factor" if classes else factor.kind, values, factor.size)

    return merge_terms(
        replace(term, factors=tuple(map(resolve_factor, term.factors))) for term in terms
    )


def class_columns(terms: Iterable[Term]) -> list[str]:
    factors = [factor for term in terms for factor in term.factors if factor.kind == "factor"]
    return list(dict.fromkeys(factor.values[0].column for factor in factors))


def build(
    terms: Sequence[Term], columns: Columns, used: Array | None = None, naming: Naming | None = None
) -> Design:
    """The design for complete rows. Each class must occur among the `used` ones."""
    names = columns_of(terms)
    categorical = class_columns(terms)
    spans, classes, some = {}, {}, {}
    for name in names:
        values = columns[name]
        # An odd stride, so that it does not keep step with the controls of a stratum.
        some[name] = values[:: (1 + len(values) // _SUMMARY_ROWS) | 1]
        if name in categorical:
            classes[name] = (naming or Naming()).classes(name, values, used)
        if values.dtype != object:
            seen = np.asarray(values if used is None else values[used], float)
            inner = np.quantile(seen, [0.01, 0.25, 0.5, 0.75, 0.99], method="nearest")
            spans[name] = Span(float(values.min()), float(values.max()), inner.tolist())
    factors = dict.fromkeys(factor for term in terms for factor in term.factors)
    for factor in factors:
        _refuse_undefined(factor, spans)
    built = {
        factor.text(): smooths.build(factor, _with_extremes(factor, some, spans))
        for factor in factors
        if factor.smooth
    }
    return Design(formula_text(terms), spans, classes, built)


def _extremes(value: Value, spans: dict[str, Span]) -> Array:
    span = spans[value.column]
    return value.of({value.column: np.array([span.low, span.high])})


def _with_extremes(factor: Factor, some: Columns, spans: dict[str, Span]) -> list[Array]:
    return [np.append(value.of(some), _extremes(value, spans)) for value in factor.values]


def _refuse_undefined(factor: Factor, spans: dict[str, Span]) -> None:
    for value in factor.values:
        if factor.kind != "factor" and not np.isfinite(_extremes(value, spans)).all():
            span = spans[value.column]
            raise MoveHabError(
                f"'{value.text()}' is undefined for some values: '{value.name}' runs from "
                f"{span.low:.6g} to {span.high:.6g}. Add a constant, as in log({value.name} + 1), "
                "or use the covariate as it is."
            )
