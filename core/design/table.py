"""Tables as the formulas see them: numbers as floats, times as seconds, text as objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from ..formats.schema import COVARIATES, START
from ..landscape.recipes import is_start, without_start
from ..runtime import spill
from ..runtime.types import Array
from ..tracks.times import seconds
from .formula import parse


def values_of(column: pd.Series) -> Array:
    if pd.api.types.is_datetime64_any_dtype(column):
        return seconds(column)
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    codes, values = pd.factorize(column)
    return np.array([*(str(value) or np.nan for value in values), np.nan], object)[codes]


def text_columns(frame: pd.DataFrame) -> set[str]:
    plain = frame.select_dtypes(["number", "bool", "datetime"]).columns
    return set(frame.columns.difference(plain))


def recorded_covariates(frame: pd.DataFrame) -> str:
    return str(next(iter(frame[COVARIATES].dropna()), "")) if COVARIATES in frame else ""


def recorded_names(frame: pd.DataFrame) -> set[str]:
    """The columns that 'Add covariates' sampled from layers."""
    return {term.values[0].name for term in parse(recorded_covariates(frame))}


class Table(Mapping[str, Array]):
    """Rows with columns of their own, and more that they share with an owner.

    Row i belongs to `owners.iloc[rows["owner"][i]]`; so each of a step's controls has the
    step's animal and time without storing them.
    """

    def __init__(self, rows: dict[str, Array], owners: pd.DataFrame) -> None:
        self.rows, self.owners = rows, owners
        self._shared: dict[str, Array] = {}

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Table:
        return cls({"owner": np.arange(len(frame))}, frame)

    @property
    def count(self) -> int:
        return len(self.rows["owner"])

    def source(self, name: str) -> str | None:
        """The owners' column behind a name. A step's fields are already those of its start."""
        if name in self.rows:
            return None
        if name in self.owners.columns:
            return name
        if not is_start(name):
            return None
        plain = without_start(name)
        if plain in self.owners.columns and plain not in self.rows:
            return plain
        # 'Add covariates' and amt write it with a suffix, unless that is another layer's name.
        written = plain + START
        return self.source(written) if written not in recorded_names(self.owners) else None

    def shared(self, name: str) -> Array:
        """One value for each owner."""
        if name not in self._shared:
            self._shared[name] = values_of(self.owners[self.source(name) or name])
        return self._shared[name]

    def part(self, chosen: slice | Array) -> Table:
        if not isinstance(chosen, slice) and chosen.dtype == bool:
            few = 4 * np.count_nonzero(chosen) <= len(chosen) < spill.LARGE // 8
            chosen = np.flatnonzero(chosen) if few else chosen  # quicker than the mask each time
        rows = {name: spill.where(values, chosen) for name, values in self.rows.items()}
        part = Table(rows, self.owners)
        part._shared = self._shared
        return part

    def complete(self, names: Iterable[str]) -> Array:
        """The rows that have all these values."""
        known = np.ones(self.count, bool)
        for name in names:
            values = self.rows[name] if name in self.rows else self.shared(name)
            given = ~pd.isna(values) if values.dtype == object else np.isfinite(values)
            if not given.all():
                known &= given if name in self.rows else given[self.rows["owner"]]
        return known

    def __getitem__(self, name: str) -> Array:
        return self.rows[name] if name in self.rows else self.shared(name)[self.rows["owner"]]

    def __contains__(self, name: object) -> bool:
        return name in self.rows or name in self.owners.columns

    def __iter__(self) -> Iterator[str]:
        return iter({*self.rows, *self.owners.columns})

    def __len__(self) -> int:
        return len({*self.rows, *self.owners.columns})
