"""A table's rows, with the types that pandas cannot know."""

from collections.abc import Iterator
from typing import Any, cast

import pandas as pd

from ..runtime.types import Array


def rows_by_animal(table: pd.DataFrame, sort: bool = True) -> dict[str, Array]:
    """The positions of each animal's rows."""
    return cast(dict[str, Array], table.groupby("animal", sort=sort).indices)


def records(table: pd.DataFrame) -> Iterator[Any]:
    """Each row as a named tuple, with its label in `Index`."""
    return table.itertuples()


def split_by(table: pd.DataFrame, column: str) -> list[tuple[str, pd.DataFrame]]:
    """The rows of each text in a column, in the order in which the texts first occur."""
    return [(str(text), rows) for text, rows in table.groupby(column, sort=False)]
