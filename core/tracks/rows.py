"""A table's rows, with the types that pandas cannot know."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.types import Array


def rows_by_animal(table: pd.DataFrame, sort: bool = True) -> dict[str, Array]:
    """The positions of each animal's rows."""
    codes, names = pd.factorize(table.animal, sort=sort)
    order = np.argsort(codes, kind="stable")
    firsts = np.searchsorted(codes[order], np.arange(len(names)))  # rows without one come first
    return dict(zip(names, np.split(order, firsts)[1:], strict=True))


def records(table: pd.DataFrame) -> Iterator[Any]:
    """Each row as a named tuple, with its label in `Index`."""
    return table.itertuples()


def split_by(table: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each text in a column, in the order in which the texts first occur."""
    return [(str(text), rows) for text, rows in table.groupby(column, sort=False)]
