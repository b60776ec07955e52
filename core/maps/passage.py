"""Which moves of a lattice are open, and how readily animals take those that cross a line."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..design.design import Block
from ..design.mix import Condition
from ..landscape.crossings import Crossing
from ..landscape.lines import Lines
from ..runtime.types import Array
from ..selection.model import SelectionModel
from .lattice import Lattice
from .surface import Scene

_AS_IT_IS = (Condition(1.0),)
_LEAST_ODDS = 1e-6  # keeps the network within what double precision can solve


def crossed_lines(model: SelectionModel, scene: Scene) -> dict[str, Lines]:
    """The lines behind each of the model's crosses() columns."""
    covariates = {name: scene.landscape.covariate(name) for name in model.columns}
    return {name: one.lines for name, one in covariates.items() if isinstance(one, Crossing)}


def is_crossing(block: Block, scene: Scene) -> bool:
    """Whether the term depends on nothing but the lines that a step crosses."""
    names = block.term.columns - set(scene.fields)
    return bool(names) and all(isinstance(scene.landscape.covariate(n), Crossing) for n in names)


class Passage:
    """Between the open `cells`."""

    def __init__(self, model: SelectionModel, scene: Scene, lattice: Lattice, cells: Array) -> None:
        self._design, self._scene, self.lattice = model.design, scene, lattice
        self._blocks = [block for block in model.design.blocks if is_crossing(block, scene)]
        self._lines, self.cells = crossed_lines(model, scene), cells
        self.adjacent = lattice.joining(cells)
        self.open = self.adjacent & ~lattice.crossing(scene.walls.lines)

    @cached_property
    def _crossings(self) -> tuple[Array, dict[str, Array]]:
        """The open links that cross a line of the model's, and which lines each crosses."""
        marks = {name: self.lattice.crossing(lines) for name, lines in self._lines.items()}
        links = np.flatnonzero(np.any(list(marks.values()), axis=0) & self.open)
        return links, {name: crossed.flat[links] * 1.0 for name, crossed in marks.items()}

    @property
    def is_free(self) -> bool:
        return not self._blocks and np.array_equal(self.open, self.adjacent)

    def in_sight(self, starts: Array, ends: Array) -> Array:
        """Whether no wall lies between."""
        return ~self._scene.walls.lines.crossed(starts, ends)

    def odds(self, coefficients: Array, conditions: Sequence[Condition] = _AS_IT_IS) -> Array:
        """Of each link against one in the open, on average over the conditions."""
        odds = self.open.astype(np.float32)
        if self._blocks:
            (links, columns), mean = self._crossings, np.zeros(())
            for condition in conditions:
                known = {**self._scene.fields, **condition.columns}
                crossed, clear = (
                    self._design.predict(known | values, coefficients, self._blocks)
                    for values in (columns, dict.fromkeys(columns, np.zeros(1)))
                )
                mean = mean + condition.share * np.exp(crossed - clear)
            odds.flat[links] = np.clip(mean, _LEAST_ODDS, 1 / _LEAST_ODDS)
        return odds
