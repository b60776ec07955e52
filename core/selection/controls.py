"""Control steps: where the animal could have gone instead."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..fitting.quasirandom import lattices_through
from ..formats.schema import KERNEL, PLACE, STRAIGHTENING, is_irregular
from ..runtime import limits, spill
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..settings import Controls
from ..tracks.ground import Frame, wrap
from ..tracks.rows import rows_by_animal
from .kernel import LENGTHS, Kernel, Quantiles, fit_kernel, with_straightening
from .sample import FEWEST_USED, Sample

# A step with its controls. Every second or fourth of so many is a lattice too.
_SIZES = np.array([4, 8, 12, 16, 32, 64, 128, 256, 512, 1024])
_MOST_DISTORTION = 0.05
_BITS = 12


def usual_controls(steps: int) -> int:
    """Short tracks can afford more. `analyse` adds to them if the seed still matters."""
    size = max(400_000 // steps, min(4_000_000 // steps, 64), min(40_000_000 // steps, 12), 4)
    return int(_SIZES[np.searchsorted(_SIZES, size, "right") - 1]) - 1


def usable_steps(steps: pd.DataFrame, frame: Frame, journal: Journal) -> pd.DataFrame:
    """The steps that follow a turn, of the animals that have enough of them."""
    if frame.scale_error > _MOST_DISTORTION:
        raise MoveHabError(
            f"The track is so wide that a flat map is up to {frame.scale_error:.0%} off, too much "
            "for control steps. Analyse it region by region, or season by season."
        )
    turned = ~np.isnan(steps.turn_angle.to_numpy(float)) & (steps.step_length.to_numpy(float) > 0)
    journal.drop((~turned).sum(), "steps", "no turning angle (first of a burst, or by a zero step)")
    animal = pd.factorize(steps.animal, sort=True)[0]
    counts = np.bincount(animal[turned], minlength=animal.max(initial=0) + 1)
    if not (counts >= FEWEST_USED).any():
        raise MoveHabError(
            f"Too few steps: no animal has {FEWEST_USED} with a turning angle (the most is "
            f"{counts.max()}). Check INTERVAL and TOLERANCE, or use "
            "METHOD=point_process, which takes irregular fixes."
        )
    few = counts < FEWEST_USED
    journal.drop(counts[few].sum(), "steps", f"their animal has fewer than {FEWEST_USED}")
    kept = np.flatnonzero(turned & ~few[animal])
    kept = kept[np.lexsort((steps.time.to_numpy()[kept], animal[kept]))]
    usable = spill.rows_at(steps, kept).reset_index(drop=True)
    return usable.assign(stratum=np.arange(1, len(usable) + 1))


def tentative_kernels(
    steps: pd.DataFrame, usable: pd.DataFrame, settings: Controls
) -> dict[str, Kernel]:
    lengths, turns = steps.step_length.to_numpy(float), steps.turn_angle.to_numpy(float)
    durations = steps.duration.to_numpy(float) if is_irregular(steps) else None
    animals = set(usable.animal.unique())
    kernels = {
        str(animal): fit_kernel(
            lengths[rows],
            turns[rows],
            settings.step_distribution,
            settings.turn_distribution == "uniform",
            None if durations is None else durations[rows],
        )
        for animal, rows in rows_by_animal(steps).items()
        if animal in animals
    }
    if settings.turn_distribution == "by_length":
        return with_straightening(kernels, usable)
    return kernels


def recorded_kernels(owners: pd.DataFrame) -> dict[str, Kernel]:
    """The kernels that travel with a sample; none if it came from elsewhere."""
    if not set(KERNEL) <= set(owners.columns):
        return {}
    fields = [name for name in (*KERNEL, STRAIGHTENING) if name in owners]
    animal, names = pd.factorize(owners.animal, use_na_sentinel=False)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(animal), prepend=-1))
    families, *numbers = (np.asarray(owners[name].array.take(firsts)) for name in fields)
    blank = names.hasnans or any(pd.isna(values).any() for values in numbers)
    if blank or not set(families) <= set(LENGTHS):
        raise MoveHabError(f"The fields {listed(fields)} were changed. Draw new controls.")
    return {
        name: Kernel(family, *map(float, values))
        for name, family, *values in zip(names, families, *numbers, strict=True)
    }


def _sample(steps: pd.DataFrame, rows: dict[str, Array], kernels: dict[str, Kernel]) -> Sample:
    """`rows` are (steps, 1 + controls). The observed step, first, keeps its exact values."""
    count, size = rows["x"].shape
    for name in PLACE:
        rows[name][:, 0] = steps[name]
    flat = {name: values.ravel() for name, values in rows.items()}
    flat["case"] = np.tile(np.arange(size) == 0, count)
    flat["owner"] = spill.empty(count * size, np.int32)
    flat["owner"].reshape(count, size)[:] = np.arange(count, dtype=np.int32)[:, None]
    animal, names = pd.factorize(steps.animal)
    recorded = zip(*(vars(kernels[name]).values() for name in names), strict=True)
    fields = dict(zip([*KERNEL, STRAIGHTENING], recorded, strict=True))
    if not any(kernel.straightening for kernel in kernels.values()):
        del fields[STRAIGHTENING]
    renamed = {"weight": "weight_input"}  # it would pass for an area
    replaced = {*PLACE, *KERNEL, STRAIGHTENING, *flat} - set(renamed)
    owners = {renamed.get(n, n): steps[n] for n in steps.columns if n not in replaced}
    table = spill.rows_at(pd.DataFrame(fields), animal).set_axis(steps.index)
    sample = Sample(flat, pd.DataFrame(owners | dict(table.items()), copy=False), steps=True)
    sample.starts = np.arange(count) * size
    sample.animal_of_stratum = animal.astype(np.int32), names.tolist()
    return sample


def _geometry(steps: pd.DataFrame, rows: slice = slice(None)) -> Array:
    """x and y of the start, and the heading on arrival there; each a column."""
    x, y, x_end, y_end, turn = (
        steps[name].to_numpy(float)[rows] for name in ("x_start", "y_start", "x", "y", "turn_angle")
    )
    return np.array([x, y, np.arctan2(y_end - y, x_end - x) - turn])[:, :, None]


def _check_size(steps: int, controls: int) -> None:
    if controls < 1:
        raise MoveHabError(f"N_CONTROLS is {controls}. Ask for at least 1, or leave it empty.")
    limits.CONTROLS.check(controls)
    limits.SAMPLE_ROWS.check(steps * (controls + 1))


def control_steps(
    steps: pd.DataFrame, kernels: dict[str, Kernel], controls: int, seed: int, journal: Journal
) -> Sample:
    """Controls from each animal's kernel, spread evenly over its quantiles."""
    _check_size(len(steps), controls)
    rows = {name: spill.empty((len(steps), controls + 1)) for name in PLACE}
    lengths, turns = steps.step_length.to_numpy(float), steps.turn_angle.to_numpy(float)
    durations = steps.duration.to_numpy(float) if is_irregular(steps) else np.ones(len(steps))

    def draw(group: tuple[str, Array]) -> None:
        animal, members = group
        kernel, rng = kernels[animal], generator(seed, "controls", animal)
        table = Quantiles(kernel, 2**_BITS)
        length_at, turn_at = table.lengths, table.turns
        cos_at, sin_at = np.cos(turn_at), np.sin(turn_at)
        geometry = _geometry(steps, slice(members[0], members[-1] + 1))
        height = max(1, 30_000 // (controls + 1))
        for first in range(members[0], members[-1] + 1, height):
            journal.tick(first / len(steps))
            at = slice(first, min(first + height, members[-1] + 1))
            growth = durations[at] ** kernel.stretch
            observed = table.shares(lengths[at] / growth, turns[at])
            one, other = lattices_through(observed, controls + 1, _BITS, rng).astype(np.intp)
            other = table.turn_rows(one, other)
            length = np.multiply(length_at.take(one), growth[:, None], out=rows["step_length"][at])
            rows["turn_angle"][at] = turn_at.take(other)
            ahead, left = length * cos_at.take(other), length * sin_at.take(other)
            x, y, heading = geometry[:, at.start - members[0] : at.stop - members[0]]
            cos, sin = np.cos(heading), np.sin(heading)
            np.subtract(x + ahead * cos, left * sin, out=rows["x"][at])
            np.add(y + ahead * sin, left * cos, out=rows["y"][at])

    run_all(draw, rows_by_animal(steps).items())
    return _sample(steps, rows, kernels)


def grid_steps(steps: pd.DataFrame, side: float, dummies: int, seed: int) -> Sample:
    """Mercker et al.'s quadrature: a randomly rotated square grid around each step's start.

    The grid is odd, and the observed step takes the place of its middle node.
    """
    across = max(3, 2 * int((np.sqrt(dummies + 1) - 1) / 2 + 0.5) + 1)
    _check_size(len(steps), across**2 - 1)
    line = (np.arange(across) - across // 2) * side / across
    nodes = np.roll((line[:, None] + 1j * line).ravel(), -(across**2 // 2))
    x, y, heading = _geometry(steps)
    spin = generator(seed, "grid").uniform(0, 2 * np.pi, heading.shape)
    moves = nodes * np.exp(1j * spin)
    rows = {"x": x + moves.real, "y": y + moves.imag, "step_length": np.abs(moves)}
    rows["turn_angle"] = wrap(np.angle(nodes) + spin - heading)
    rows["weight"] = np.full(moves.shape, (side / across) ** 2)
    disc = Kernel("disc", 1.0, side / 2, 0.0)
    return _sample(steps, rows, dict.fromkeys(steps.animal.unique(), disc))


def grid_side(unit: float) -> float:
    """Mercker et al.'s search: widen by 2.5 units until the likelihood changes by 1 % or less.

    With 8 dummies of equal weight, the side enters the maximised likelihood only through the
    intercept, so the search needs no refitting; it is done for the model without covariates.
    """
    sides = 2.5 * np.arange(1, 1000)
    per_step = -1 - 2 * np.log(sides)
    settled = np.abs(np.diff(per_step) / per_step[:-1]) <= 0.01
    return float(unit * sides[1:][settled][0])
