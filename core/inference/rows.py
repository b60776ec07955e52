"""What the moved-track test is given: a model's rows, and the hypotheses to judge on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from ..design.design import Block, Design
from ..design.table import Table
from ..runtime.types import Array


@dataclass(frozen=True)
class ScoredRows:
    """Rows in the order of animal, with x, y and the design's columns."""

    table: Table
    design: Design
    movable: list[str]  # the columns that belong to the landscape
    animal: Array  # (rows,) numbers from 0
    used: Array  # (rows,) true where an animal was
    weights: Array  # (channels, rows) variance of each residual, under a model without habitat
    strata: Array | None = None  # first rows of the sets that compete; None for one intercept
    nuisance: Array | None = None  # (terms, rows), fitted to each animal apart

    @cached_property
    def blocks(self) -> list[Block]:
        return [block for block in self.design.blocks if block.term.columns & set(self.movable)]

    @cached_property
    def places(self) -> Array:
        return self.table["x"] + 1j * self.table["y"]


@dataclass(frozen=True)
class Hypothesis:
    """That some of the design's `columns` have no effect."""

    columns: Array
    residuals: Array  # (channels, rows), of the fit without them
    directions: Array  # (scores, channels, columns): the combinations of their scores to judge
    together: bool = False  # whether a channel's scores are judged as one, like a smooth's
