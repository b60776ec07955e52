"""Long-run use from walkers, where it cannot be solved."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..selection.haunts import Haunts
from ..tracks.times import DAY
from .denoise import Denoiser, step_patterns
from .ranges import range_use
from .senses import Senses
from .steady import block_sums
from .terrain import Terrain, scatter_places
from .walker import choose, release_herd

_CHAIN_WALKERS = 512
_SHORTEST_CHAIN, _LONGEST_CHAIN = 256, 8192  # steps
_SHORTEST_DENOISED = 512  # such chains could agree before they have felt the broad patches
_LONGEST_MEMORY = 1024  # walkers that keep to what they know gain little from more
_AGREEMENT = 0.05  # total variation between two chains


def _denoiser(terrain: Terrain) -> Denoiser:
    factor, cells, kernel = terrain.factor, terrain.cells, terrain.kernel
    patterns = list(step_patterns(terrain.model, terrain.scene, terrain.grid, kernel))
    if terrain.passage is not None:
        patterns.append(np.log(terrain.beside_lines().clip(0.01, 100)))
    means = [block_sums(pattern, factor) / factor**2 for pattern in patterns]
    step = np.sum(kernel.chances() * kernel.lengths) / np.sqrt(cells.dx * cells.dy)
    return Denoiser(block_sums(terrain.weights, factor), means, float(step))


def simulated_use(
    terrain: Terrain,
    shared_out: Callable[[Array], Array],
    haunts: Haunts | None,
    seed: int,
    journal: Journal,
) -> Array:
    """Two chains from different starts, doubled in length until the maps that they give agree.

    Their second halves count. Within `haunts` they forget their starts sooner, so all but the first
    quarter does, and what they show of one place holds for like ones.
    """
    cells, weights = terrain.cells, terrain.weights
    rngs = [generator(seed, "chain", number) for number in range(2)]
    walker = terrain.walker(rngs[0])
    herds = [
        release_herd(scatter_places(terrain.grid, start, _CHAIN_WALKERS, rng), rng)
        for start, rng in zip((1.0 * (weights > 0), weights**2), rngs, strict=True)
    ]
    senses = [Senses(terrain.model, terrain.scene) for _ in herds]
    longest = _LONGEST_MEMORY if senses[0].remember else _LONGEST_CHAIN
    phases = np.linspace(0, DAY, _CHAIN_WALKERS, endpoint=False)

    def run(chain: int, first: int, last: int) -> Array:
        counts, pending = np.zeros(cells.size), []
        for number in range(first, last):
            journal.tick(np.sqrt(number / longest))
            # One day repeats, so that seasons and dated rasters stay at the map's time.
            time = terrain.scene.time + (phases + number * terrain.minutes * 60) % DAY - DAY / 2
            senses[chain].arrive(herds[chain].places, time)
            pending.append(walker.options(herds[chain], time, rngs[chain], sense=senses[chain].at))
            herds[chain] = choose(herds[chain], *pending[-1], rngs[chain])
            if len(pending) == 16:
                counts += terrain.tally(*map(np.concatenate, zip(*pending, strict=True)))
                pending = []
        return counts.reshape(cells.rows, cells.columns)

    def by_island(counts: Array) -> Array:
        return shared_out(np.kron(counts, np.ones((terrain.factor,) * 2)))

    def as_shown(use: Array) -> Array:
        if haunts is None:
            return use
        use = range_use(haunts, haunts.share, terrain.masked(use), cells)
        return use / max(use.sum(), 1e-300)

    denoise = None if haunts is None else _denoiser(terrain)
    shortest = _SHORTEST_CHAIN if denoise is None else _SHORTEST_DENOISED
    first, last, rounds = 0, _SHORTEST_CHAIN // 2, deque[list[Array]](maxlen=2 if denoise else 1)
    block = max(1, round(np.sqrt(cells.size) / 48))
    while True:
        rounds.append(run_all(partial(run, first=first, last=last), range(2)))
        if last >= shortest:
            one, other = map(by_island, np.sum(rounds, axis=0))
            if denoise:
                one, other = map(by_island, denoise(one, other))
            apart = np.abs(block_sums(as_shown(one) - as_shown(other), block)).sum() / 2
            if apart <= _AGREEMENT or last >= longest:
                break
        first, last = last, 2 * last
    wording = (
        "Long-run use was simulated: the maps of two independent chains of {chain_steps:,} steps "
        "differ by {chain_difference:.3f} in total variation."
    )
    chain_steps = _CHAIN_WALKERS * last
    if denoise:
        journal.method("The simulation's noise was removed by pooling cells of like covariates.")
    if apart <= _AGREEMENT:
        journal.method(wording, chain_steps=chain_steps, chain_difference=apart)
    else:
        wording += " They do not yet agree on the broad pattern; map a smaller AREA."
        journal.warn(wording, chain_steps=chain_steps, chain_difference=apart)
    return (one + other) / 2
