"""Blocks for cross-validation. Neighbouring fixes are alike, so rows are never shuffled."""

import numpy as np
import pandas as pd

from ..runtime.journal import Journal
from ..runtime.types import Array

_MOST_ANIMAL_FOLDS = 20


def folds(table: pd.DataFrame, by_animal: bool, count: int, journal: Journal) -> tuple[Array, str]:
    """Each row's fold, and what a fold is, for rows in the order of animal and time."""
    animal, names = pd.factorize(table.animal)
    if by_animal and len(names) > _MOST_ANIMAL_FOLDS:
        return animal % _MOST_ANIMAL_FOLDS, "group of animals"
    if by_animal and len(names) > 1:
        return animal, "animal"
    if by_animal:
        journal.note("One animal cannot be left out, so blocks of time were left out instead.")
    position = table.groupby(animal).cumcount().to_numpy()
    return position * count // np.bincount(animal)[animal], "block of time"
