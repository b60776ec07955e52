"""The classes of a categorical covariate: their names, and which is the reference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.types import Array

_RARE = 0.05  # of the used places; against so few, every other class would look uncertain


@dataclass(frozen=True)
class Classes:
    """The first level is the reference. `unused` ones were available but never used.

    `names` are by level, where the layer has them. `shares` are the levels' among the available
    places, and `expected` is how often each unused class would have been used were it like them.
    """

    levels: list[str]
    unused: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    shares: list[float] = field(default_factory=list)
    expected: list[float] = field(default_factory=list)

    def name_of(self, level: str) -> str:
        return self.names.get(level, level)

    def numbers(self, values: Array) -> Array:
        """Each value's place among the levels; one past the last for any other."""
        count = len(self.levels)
        numbers = np.full(values.shape, count, np.min_scalar_type(count))
        for number, level in enumerate(self.levels):
            numbers -= is_level(values, level) * numbers.dtype.type(count - number)
        return numbers

    def level_of(self, text: str, covariate: str, setting: str) -> str:
        """The level that the user means by its name or its code."""
        for level in self.levels:
            if text.casefold() in (level.casefold(), self.name_of(level).casefold()):
                return level
        raise MoveHabError(
            f"{setting} has '{covariate} = {text[:80]}', but the classes in use are "
            f"{listed(map(self.name_of, self.levels), 30)}. Choose one of them."
        )


@dataclass(frozen=True)
class Naming:
    """By column: the names of its codes, and the reference class that the user asked for."""

    names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    references: Mapping[str, str] = field(default_factory=dict)

    def classes(self, column: str, values: Array, used: Array | None) -> Classes:
        codes = levels_in(column, values)
        levels = [level_name(code) for code in codes]
        known = self.names.get(column, {})
        names = {level: known[level] for level in levels if level in known}
        if len({names.get(level, level) for level in levels}) < len(levels):
            names = {level: f"{name} ({level})" for level, name in names.items()}
        if len(levels) < 2:
            raise MoveHabError(
                f"'{column}' has only the class {names.get(levels[0], levels[0])} where the "
                "animals were, so there is nothing to compare. Remove it from the model."
            )
        shares = pd.Series(values if used is None else values[used]).value_counts(normalize=True)
        common = shares.reindex(codes, fill_value=0).to_numpy() >= min(_RARE, shares.max())
        classes = Classes(levels, names=names)
        reference = levels[int(common.argmax())]
        if column in self.references:
            reference = classes.level_of(self.references[column], column, "REFERENCE_CLASSES")
        return replace(
            classes, levels=[reference, *(level for level in levels if level != reference)]
        )


def level_name(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float | np.floating) else str(value)


def is_level(values: Array, level: str) -> Array:
    if values.dtype.kind in "OU":
        return np.asarray(values == level)
    try:
        return values == np.array(float(level)).astype(np.result_type(values, np.float32))
    except ValueError:
        return np.zeros(values.shape, bool)


def levels_in(name: str, values: Array) -> Array:
    levels = np.sort(pd.unique(values[~pd.isna(values)]))
    replace(limits.LEVELS, what=f"classes of '{name}'").check(len(levels))
    return levels
