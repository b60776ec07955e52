"""From a step model and a landscape to the network of cells that its animals walk, and its chain.

With uniform turns and habitat weights w, a step from i to j has the chance K w_j / Z_i, and in the
long run it is taken K w_i w_j times, each way alike: a network. For a straighter walk, the network
gets the faster spread and weaker hold of habitat that it has over many steps, and the chain has the
headings themselves. Terms of the step, such as a speed that depends on habitat, are evaluated for
every move from every cell.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import shapely

from ..design.design import Block
from ..landscape.grid import Grid
from ..landscape.recipes import without_start
from ..maps.conditions import Mix
from ..maps.lattice import Lattice, shift_windows
from ..maps.passage import Passage, is_crossing
from ..maps.surface import Scene
from ..maps.terrain import Terrain, merged_weights
from ..maps.walker import is_static
from ..maps.weights import cell_columns, no_cell
from ..runtime.errors import MoveHabError
from ..runtime.journal import Journal
from ..runtime.types import Array, Columns
from ..selection.habitat import log_habitat
from ..selection.model import DURATION, MOVEMENT, POSITION, SelectionModel, is_movement
from ..selection.movement import step_columns
from .chain import Chain
from .network import Network, circuit_of
from .turns import NODES, Turns, straightness

_FAINTEST = 1e-5  # of the best cell's weight; double precision cannot follow fainter traffic
_LEAK = 1e-8  # of a cell's traffic; it only fixes the level of a solution
_NEARLY_UNIFORM = 0.1  # straightness of the turns
_MOST_HEADED = 100_000  # cells of a chain
_WIDEST_CELL, _WIDEST_MERGED = 4 / 3, 2  # of a chain, in mean steps
_FACING = 0.1  # weight of a stay that faces a wall; so coarse cells give the times of fine ones
_MOST_SAMPLED = 4_500_000  # places at which habitat is read


def settled_scene(model: SelectionModel, scene: Scene, mix: Mix, held: bool) -> Scene:
    """With all that follows from the time alone among its fields."""
    west, south, east, north = model.origin.tracked
    here = scene.at({"x": np.array((west + east) / 2), "y": np.array((south + north) / 2)})
    first = mix.conditions[0].columns
    clock = {name: here[name] for name in model.origin.clock if name not in first}
    return replace(scene, fields={**scene.fields, **clock, **first}, held=held)


def mapped_blocks(model: SelectionModel) -> list[Block]:
    """Terms of position and of a central place are the pull of the range, and are left out."""
    return [
        block
        for block in model.design.blocks
        if not (is_movement(block) or POSITION & set(map(without_start, block.term.columns)))
    ]


def step_blocks(model: SelectionModel, scene: Scene) -> list[Block]:
    """The terms that are neither a weight of the step's end nor odds of crossing."""
    return [b for b in mapped_blocks(model) if not (is_static(b, scene) or is_crossing(b, scene))]


def _in_series(odds: Array, excess: float) -> Array:
    """The odds for moves that meet a line so many times too often. The line and the ground around
    it are resistances in series."""
    return odds / np.where(odds < 1, odds + np.float32(excess) * (1 - odds), 1)


class Walk:
    """A model on a grid, ready to be evaluated at any coefficients. `scene` is a settled one."""

    def __init__(self, terrain: Terrain, grid: Grid, mix: Mix, journal: Journal) -> None:
        model, scene = terrain.model, terrain.scene
        if scene.area is not None and scene.area.equals(scene.area.envelope):
            # Whole cells, or those on the rim would hold less habitat.
            scene = replace(scene, area=shapely.box(*grid.bounds))
        self.model, self.scene, self._terrain, self._mix = model, scene, terrain, mix
        self.lattice, self._conditions = Lattice.of(terrain.kernel, grid), mix.conditions
        self._blocks = [block for block in mapped_blocks(model) if not is_crossing(block, scene)]
        self._of_steps, self._journal = step_blocks(model, scene), journal
        split = replace(terrain, cells=grid, factor=1).split
        self.split = max(min(split, int(np.sqrt(_MOST_SAMPLED / grid.size))), 1)
        self.columns = cell_columns(model.design, scene, grid.finer(self.split))
        logs = self._log_weights(model.coefficients)
        if not np.isfinite(logs).any():
            raise no_cell(model.columns)
        self.known = ~np.isnan(merged_weights(logs - np.nanmax(logs), self.split))
        self.passage = Passage(model, scene, self.lattice, self.known)

    def _mean_logs(self, coefficients: Array, columns: Columns, blocks: list[Block]) -> Array:
        """Over the hours, seasons and kinds of animal of the mix."""
        model, varied = replace(self.model, coefficients=coefficients), self._conditions[0].columns
        changing = [block for block in blocks if block.term.columns & set(varied)]
        constant = [block for block in blocks if not block.term.columns & set(varied)]
        logs = log_habitat(model, columns, self.scene.held, constant)
        for condition in self._conditions if changing else []:
            self._journal.tick()
            values = {**columns, **condition.columns}
            logs = logs + condition.share * log_habitat(model, values, self.scene.held, changing)
        return logs

    def _log_weights(self, coefficients: Array) -> Array:
        logs = self._mean_logs(coefficients, self.columns, self._blocks)
        return np.where(self.columns["inside"], logs, np.nan)

    def top(self, coefficients: Array) -> float:
        """The highest log weight."""
        return float(np.nanmax(self._log_weights(coefficients)))

    def weights(self, coefficients: Array, top: float | None = None) -> Array:
        """Habitat weights, in which a log weight of `top` is 1; 0 where no animal can be."""
        logs = self._log_weights(coefficients)
        weights = merged_weights(logs - (np.nanmax(logs) if top is None else top), self.split)
        return np.where(self.known, np.fmax(weights, _FAINTEST), 0.0)

    def crossing_odds(self, coefficients: Array) -> Array:
        return self.passage.odds(coefficients, self._conditions)

    def network(self, coefficients: Array, top: float | None = None) -> Network:
        lattice, weights = self.lattice, self.weights(coefficients, top)
        odds = self.crossing_odds(coefficients)
        reach = lattice.within_reach(weights, odds) + 1e-300 * self.known
        evening = np.maximum(reach, _FAINTEST) ** (lattice.sharpness - 2)
        ends = (weights * np.sqrt(evening)).astype(np.float32)
        traffic, excess = odds.copy(), lattice.crossing_excess
        for number, here, there in lattice.windows():
            links = traffic[number][here]
            links[:] = _in_series(links, excess)
            links *= np.float32(lattice.speed * lattice.shares[number]) * ends[here] * ends[there]
        if self._of_steps:
            reach = self._add_step_terms(traffic, weights, odds, coefficients)
        return Network(lattice, weights * reach * evening, traffic)

    @cached_property
    def is_reversible(self) -> bool:
        """Whether the network is the model's own chain, and not its behaviour over many steps."""
        return not self._of_steps and straightness(self._terrain.kernel) < _NEARLY_UNIFORM

    @cached_property
    def _turns_vary(self) -> bool:
        return any("turn_angle" in block.term.columns for block in self._of_steps)

    @property
    def _most_headed(self) -> int:
        return _MOST_HEADED // (3 if self._turns_vary else 1)

    @cached_property
    def merged(self) -> int:
        """So many cells by so many are one cell of the chain."""
        grid = self.lattice.grid
        return round(grid.at_most(self._most_headed).dx / grid.dx)

    @cached_property
    def headed(self) -> Walk | None:
        """The walk on the cells of its chain. None if it needs none, or they are too wide."""
        grid, merged = self.lattice.grid, self.merged
        widest = (_WIDEST_CELL if merged == 1 else _WIDEST_MERGED) * self.lattice.mean_step
        if self.is_reversible:
            return None
        if merged * grid.dx > widest:
            self._require_even_turns()
            return None
        walk = self
        if merged > 1:
            walk = Walk(self._terrain, grid.at_most(self._most_headed), self._mix, self._journal)
            walk.merged, walk.headed = 1, walk
        return walk

    def _require_even_turns(self) -> None:
        for block in self._of_steps:
            names = block.term.columns - set(self.scene.fields)
            if "turn_angle" in names and not names <= MOVEMENT | DURATION:
                raise MoveHabError(
                    f"With the term {block.term.text(quote=False)}, turns depend on the ground. "
                    f"That cannot be followed with steps of {self.lattice.mean_step:,.0f} m on so "
                    "wide a map, or such wide cells. Set a smaller AREA and leave CELL_SIZE empty, "
                    "or fit the model without that term."
                )

    @cached_property
    def turns(self) -> Turns:
        return Turns.of(self._terrain.kernel, self.lattice)

    def chain(self, coefficients: Array, top: float | None, guess: Network, level: Array) -> Chain:
        lattice = self.lattice
        turns = self.turns
        pairs = len(self.lattice.moves)
        odds = self.crossing_odds(coefficients)
        links = _in_series(odds, turns.crossing_excess)
        weights = np.zeros((len(turns.moves), *lattice.shape))
        for number, here, there in lattice.windows():
            weights[number][here] = weights[pairs + number][there] = links[number][here]
        # Real steps come ever nearer to a wall, and must turn. Stays would face it for too long.
        for heading in range(turns.count):
            ahead = np.minimum(weights[turns.shortest(heading)], 1)
            weights[2 * pairs + heading] = _FACING + (1 - _FACING) * ahead
        habitat = self.weights(coefficients, top)
        nodes = NODES if self._turns_vary else [self._usual_turn]
        layers = np.zeros((len(nodes), *weights.shape))
        weighed = self._step_term_weights(coefficients)
        for number, (down, right) in enumerate(turns.moves):
            here, there = shift_windows(lattice.shape, down, right)
            layers[:, number, here[0], here[1]] = weights[number][here] * habitat[there]
            move = complex(right * lattice.grid.dx, -down * lattice.grid.dy)
            for layer, turn in zip(layers, nodes if self._of_steps else [], strict=False):
                logs = self._step_logs(coefficients, move, turns.lengths[number], turn)
                layer[number][here] *= np.exp(np.nan_to_num(logs[here] - weighed[there]))
        speed = max(lattice.speed, 1)
        gains = speed * _in_series(odds, speed) / np.maximum(odds, 1e-30)
        return Chain(turns, layers, guess, gains, level, self._journal)

    @property
    def _usual_turn(self) -> float:
        return float(np.arccos(self.lattice.persistence))

    def _step_term_weights(self, coefficients: Array) -> Array:
        """What the terms of the step have already added to each cell's weight."""
        if not self._of_steps:
            return np.zeros(self.lattice.shape)
        columns = cell_columns(self.model.design, self._step_scene, self.lattice.grid)
        logs = self._mean_logs(coefficients, columns, self._of_steps)
        return np.broadcast_to(logs, self.lattice.shape)

    @cached_property
    def _step_scene(self) -> Scene:
        return replace(self.scene, landscape=self.scene.landscape.baked(self.lattice.grid, True))

    def _step_logs(self, coefficients: Array, move: complex, length: float, turn: float) -> Array:
        """What the terms of the step add to such a move from each cell."""
        self._journal.tick()
        design, blocks, starts = self.model.design, self._of_steps, self.lattice.centres
        step = step_columns(np.array(length), np.array(turn))
        ends = starts + move
        known = {"x": ends.real, "y": ends.imag, "x_start": starts.real, "y_start": starts.imag}
        here = self._step_scene.at(known | step)
        columns = {name: here[name] for block in blocks for name in block.term.columns}
        # The kernel already holds these terms as they are in typical habitat.
        mixed = [block for block in blocks if block.term.columns & MOVEMENT]
        drawn = design.predict(design.typical() | step, coefficients, mixed)
        return np.broadcast_to(self._mean_logs(coefficients, columns, blocks) - drawn, starts.shape)

    def _add_step_terms(
        self, traffic: Array, weights: Array, odds: Array, coefficients: Array
    ) -> Array:
        """Changes the traffic, and gives the weight within reach that goes with it.

        Use is shifted until, to first order, as many steps enter each cell as leave it.
        """
        lattice, weighed = self.lattice, self._step_term_weights(coefficients)
        logs = partial(self._step_logs, coefficients, turn=self._usual_turn)
        staying = np.nan_to_num(logs(0, lattice.lengths[-1]) - weighed)
        reach = lattice.shares[-1] * weights * np.exp(staying)
        surplus = np.zeros(lattice.shape)
        for number, here, there in lattice.windows():
            move, length = lattice.vectors[number], lattice.lengths[number]
            out = np.nan_to_num(logs(move, length)[here] - weighed[there])
            back = np.nan_to_num(logs(-move, length)[there] - weighed[here])
            chances, links = lattice.shares[number] * odds[number][here], traffic[number][here]
            reach[here] += chances * weights[there] * np.exp(out)
            reach[there] += chances * weights[here] * np.exp(back)
            links *= np.exp((out + back) / 2)
            surplus[here] += links * (back - out)
            surplus[there] -= links * (back - out)
        leaks = _LEAK * Network(lattice, weights, traffic).totals(self.known)
        shifts = circuit_of(lattice, traffic, leaks).solve(surplus.ravel(), self._journal)
        factors = np.exp(shifts / 2).reshape(lattice.shape)
        for number, here, there in lattice.windows():
            traffic[number][here] *= factors[here] * factors[there]
        return reach * factors**2
