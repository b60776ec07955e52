"""The mix of sexes, seasons and hours among the fixes, over which a map is averaged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..runtime.types import Array, Columns
from .classes import level_name
from .design import Design

_MOST_CONDITIONS = 48
_MOST_BINS = 12
_FEW_VALUES = 4  # a number with so few values is kept exact, like a class


@dataclass(frozen=True)
class Condition:
    """One combination of the covariates that have no layer, and its share of the fixes."""

    share: float
    numbers: dict[str, float] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, Array]:
        numbers = {name: np.array(value) for name, value in self.numbers.items()}
        return numbers | {name: np.array(level, object) for name, level in self.classes.items()}


def mix_of(table: Columns, names: Sequence[str], design: Design) -> tuple[list[Condition], Array]:
    """The commonest conditions, and each row's number among them, or -1.

    Numbers are cut into bins of equal count, and a bin stands at its median.
    """
    count = len(table["owner"])
    if not names:
        return [], np.zeros(count, int)
    values = pd.DataFrame({name: table[name] for name in names})
    exact = [n for n in names if n in design.classes or values[n].nunique() <= _FEW_VALUES]
    binned = [name for name in names if name not in exact]
    room = _MOST_CONDITIONS / 2 / (len(values[exact].drop_duplicates()) if exact else 1)
    bins = int(np.clip(room ** (1 / max(len(binned), 1)), 1, _MOST_BINS))
    keys = values.assign(**{n: np.ceil(values[n].rank(pct=True) * bins - 1e-9) for n in binned})
    group = keys.groupby(list(names)).ngroup().fillna(-1).to_numpy(int)
    counts = np.bincount(group[group >= 0])
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CONDITIONS]
    conditions, numbers = [], np.full(count, -1)
    for number, kept in enumerate(commonest):
        rows, numbers[group == kept] = values[group == kept], number
        conditions.append(
            Condition(
                float(counts[kept] / counts[commonest].sum()),
                {n: float(rows[n].median()) for n in names if n not in design.classes},
                {n: level_name(rows[n].iloc[0]) for n in names if n in design.classes},
            )
        )
    return conditions, numbers
