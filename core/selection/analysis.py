"""From a track to a selection model in one go: the small steps, composed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..inference.decoys import tracked_blocks
from ..landscape.landscape import Landscape
from ..ranges.polygons import Ranges, home_ranges
from ..runtime import limits, spill
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import stream, thread_count
from ..runtime.types import Array
from ..settings import Selection
from ..statespace.smooth import without_argos_error
from ..tracks import schedule as schedules
from ..tracks.ground import Frame
from ..tracks.steps import build_steps, irregular_steps
from ..tracks.times import seconds
from . import controls, points
from .crossings import first_density
from .fit import (
    Finish,
    SelectionResult,
    add_uncertainty,
    as_fitted,
    estimate,
    with_autocorrelation_weights,
    with_fix_weights,
    with_values,
)
from .kernel import Kernel
from .likelihood import Problem
from .model import SelectionModel, is_movement
from .pooled import Pooled
from .sample import Sample, keep_predictable

MOST_NOISE = 0.05  # how far a new seed may move a habitat estimate, in standard errors
_NOISE_ROWS = 60_000
_ROWS_IN_MEMORY, _MOST_WORK = 4_000_000, 7e9
_ROW_BYTES = 100  # on disk, beside the covariates: the places, their copy and the pull
_DENSEST_POINTS = 4  # times the usual number
_LARGEST_STRATUM = 4096  # a step and its controls
_AMPLE_STRATUM = 128  # the same in a large sample; its noise adds under 1 % to a variance
_GRID_NODES = 15**2 - 1  # around the observed step
_OWNER_KEY = ["animal", "time"]
# Draws a sample from the marked fixes or steps, with a seed and so many times the usual density.
Drawer = Callable[[pd.DataFrame, int, int, Journal], Sample]


def steps_of(
    fixes: pd.DataFrame, frame: Frame, settings: Selection, journal: Journal
) -> pd.DataFrame:
    fixes = without_argos_error(fixes, frame, settings.interval, journal)
    if settings.kind.irregular:
        return irregular_steps(fixes, frame, settings.interval, journal)
    schedule = schedules.choose_schedule(fixes, settings.interval, settings.tolerance, journal)
    return build_steps(schedules.resample(fixes, schedule, journal), frame, journal)


def prepare_step_sampling(
    steps: pd.DataFrame,
    frame: Frame,
    settings: Selection,
    journal: Journal,
    kernels: dict[str, Kernel] | None = None,
) -> tuple[pd.DataFrame, Drawer]:
    usable = controls.usable_steps(steps, frame, journal)
    return usable, _STEP_SAMPLERS[settings.kind.available](
        steps, usable, settings, kernels or {}, journal
    )


def _control_drawer(
    steps: pd.DataFrame,
    usable: pd.DataFrame,
    settings: Selection,
    kernels: dict[str, Kernel],
    journal: Journal,
) -> Drawer:
    """Animals with one of the `kernels` keep it; the others' are fitted to their `steps`."""
    tentative = controls.tentative_kernels(steps, usable, settings) | kernels
    count = settings.n_controls or controls.usual_controls(len(usable))
    return lambda used, seed, more, journal: controls.control_steps(
        used, tentative, (count + 1) * more - 1, seed, journal
    )


def _grid_drawer(
    steps: pd.DataFrame,
    usable: pd.DataFrame,
    settings: Selection,
    kernels: dict[str, Kernel],
    journal: Journal,
) -> Drawer:
    # A tenth of the mean step stands in for the pixel of Mercker et al.'s simulations.
    side = controls.grid_side(usable.step_length.mean() / 10)
    beyond = np.count_nonzero(usable.step_length > side / 2)
    journal.method(
        "The grids are {grid_side_m:,.0f} m wide; {n_beyond_grid:,} steps reach beyond theirs.",
        grid_side_m=side,
        n_beyond_grid=beyond,
    )
    journal.warn(
        "The square grid with one intercept pulls estimates towards zero. Use it to repeat "
        "published work, and METHOD=point_process for inference."
    )
    dummies = settings.n_controls or _GRID_NODES
    return lambda used, seed, _, __: controls.grid_steps(used, side, dummies, seed)


_STEP_SAMPLERS = {"controls": _control_drawer, "grid": _grid_drawer}


def prepare_sampling(
    fixes: pd.DataFrame,
    frame: Frame,
    settings: Selection,
    journal: Journal,
    ranges: Ranges | None = None,
    kernels: dict[str, Kernel] | None = None,
) -> tuple[pd.DataFrame, Drawer]:
    """The fixes or steps that will be used, and the way to draw their available places."""
    if settings.kind.moves:
        steps = steps_of(fixes, frame, settings, journal)
        usable, draw = prepare_step_sampling(steps, frame, settings, journal, kernels)
        if left_out := sorted(set(fixes.animal.unique()) - set(usable.animal.unique())):
            journal.warn(f"Left out for having too few steps: {listed(left_out)}.")
        return usable, draw
    if settings.interval:
        schedule = schedules.choose_schedule(fixes, settings.interval, settings.tolerance, journal)
        fixes = schedules.resample(fixes, schedule, journal, strict=True)
    areas = ranges or home_ranges(fixes, settings, journal)
    return fixes, lambda used, seed, more, journal: points.available_points(
        used, areas, replace(settings, seed=seed), journal, more
    )


def analyse(
    fixes: pd.DataFrame,
    landscape: Landscape,
    settings: Selection,
    journal: Journal,
    ranges: Ranges | None = None,
    finish: Finish = as_fitted,
) -> SelectionResult:
    """Unless the user fixed their number, available places are added until the seed is moot."""
    landscape.require_overlap(fixes.x.to_numpy(), fixes.y.to_numpy(), seconds(fixes.time))
    used, draw = prepare_sampling(fixes, landscape.frame, settings, journal, ranges)
    rsf = not settings.kind.moves
    automatic = points.is_automatic(settings) if rsf else settings.n_controls is None
    more = first_density(settings.formula, len(used)) if automatic and not rsf else 1
    while True:
        attempt = journal.draft()
        work = attempt.part(0.05, 0.6, "Sampling available places and fitting")
        pooled = estimate(draw(used, settings.seed, more, work), settings, landscape, work)
        noises = _seed_noise(pooled, used, draw, settings, more, landscape, work.aside())
        result = add_uncertainty(
            pooled, settings, landscape, attempt.part(0.6, 1, "Measuring the uncertainty")
        )
        errors = np.array([result.inference.error(at) for at in noises])
        naive = np.sqrt(np.diag(pooled.fit.covariance))[list(noises)]
        noise = max(np.fromiter(noises.values(), float) * naive / errors, default=np.nan)
        denser = _DENSEST_POINTS / more if rsf else _LARGEST_STRATUM // pooled.sample.sizes.max()
        room = min(_most_rows(len(used), len(pooled.problem.labels)) / pooled.sample.count, denser)
        if not (automatic and noise > MOST_NOISE and room >= 2):
            break
        # The noise of evenly spread points falls about as their number to the power -0.7.
        more *= 2 ** int(min(np.ceil(np.log2(noise / MOST_NOISE) / 0.7), np.log2(room)))
        del pooled, result
    journal.adopt(attempt)
    _record_sample(pooled.sample, noise, journal)
    return finish(pooled, result, journal.part(1, 1))


def _most_rows(used: int, coefficients: int) -> float:
    """That a sample may grow to. A pass over it costs as the square of the coefficients."""
    on_disk = spill.free_bytes() / (_ROW_BYTES + 12 * coefficients)
    affordable = min(limits.SAMPLE_ROWS.most, _MOST_WORK / coefficients**2, on_disk)
    return max(min(affordable, _AMPLE_STRATUM * used), _ROWS_IN_MEMORY)


def _record_sample(sample: Sample, noise: float, journal: Journal) -> None:
    """`noise` is what the draw adds to the habitat estimates, in standard errors, or NaN."""
    used = np.count_nonzero(sample.case)
    if sample.steps:
        journal.method(
            "We compared {n_used:,} steps with {n_available:,} controls, {n_controls:,} each.",
            n_used=used,
            n_available=sample.count - used,
            n_controls=sample.sizes.max() - 1,
        )
    else:
        journal.method(
            "We compared {n_used:,} fixes with {n_available:,} available points.",
            n_used=used,
            n_available=sample.count - used,
        )
    wording = (
        "Another seed would move the habitat estimates by about {seed_noise:.3f} standard errors "
        "at most."
    )
    if noise > 2 * MOST_NOISE and np.isfinite(noise):
        journal.warn(wording, seed_noise=noise)
    elif np.isfinite(noise):
        journal.method(wording, seed_noise=noise)


def sample_for(
    model: SelectionModel,
    fixes: pd.DataFrame,
    landscape: Landscape,
    journal: Journal,
    ranges: Ranges | None = None,
) -> Sample:
    """Other fixes, sampled as the model's were. Animals that it knows keep their kernels."""
    settings, schedule = model.settings, model.origin.schedule
    if model.moves and schedule is not None:
        settings = replace(settings, interval=schedule.interval, tolerance=schedule.tolerance)
    fixes = model.origin.with_clock_free(fixes)
    used, draw = prepare_sampling(fixes, landscape.frame, settings, journal, ranges, model.kernels)
    sample = draw(used, settings.seed, 1, journal)
    sample = with_values(sample, model.columns, landscape, journal, settings.textbook)
    if absent := [name for name in model.columns if name not in sample and not sample.source(name)]:
        raise MoveHabError(
            f"The model was fitted with {listed(absent)}, but the covariates given are "
            f"{listed(landscape.names)}. Give layers or fields with the model's names."
        )
    sample = keep_predictable(with_fix_weights(sample, settings, journal), model.design, journal)
    return with_autocorrelation_weights(sample, settings, journal)


def _seed_noise(
    pooled: Pooled,
    used: pd.DataFrame,
    draw: Drawer,
    settings: Selection,
    more: int,
    landscape: Landscape,
    journal: Journal,
) -> dict[int, float]:
    """Each habitat coefficient's SD between seeds in naive standard errors, from fresh samples."""
    sample, design, fit = pooled.sample, pooled.design, pooled.fit
    habitat = design.mask(b for b in design.blocks if not is_movement(b) and not b.term.smooth)
    # Their errors already hold the noise of the few controls on which their decoys are fitted.
    habitat &= ~design.mask(tracked_blocks(design, landscape.company))
    untested = pooled.problem.form != "softmax" or settings.learner != "linear"
    if untested or not habitat.any() or fit.flat.any():
        return {}
    stride = 1 + sample.count // _NOISE_ROWS
    animal, animals = sample.animal_of_stratum
    judged = (np.arange(len(animal)) // 100 if sample.steps else animal) % stride == 0
    at_used = np.flatnonzero(sample.case)[judged[sample.stratum_of_used]]
    key = ["stratum"] if sample.steps else _OWNER_KEY

    def keys_of(owners: pd.DataFrame, rows: Array | slice = slice(None)) -> pd.Index:
        columns = [owners[name].array[rows] for name in key]
        return pd.Index(columns[0]) if sample.steps else pd.MultiIndex.from_arrays(columns)

    weights = pd.Series(
        sample.weights_at(at_used), keys_of(sample.owners, sample.rows["owner"][at_used])
    )
    if sample.steps:
        used = used[used.stratum.isin(weights.index)].reset_index(drop=True)
    else:
        used = used[used.animal.isin(animals[::stride])]

    def draw_again(replicate: int) -> Sample:
        fresh = draw(used, settings.seed + replicate, more, journal)
        fresh = with_values(fresh, design.columns, landscape, journal, settings.textbook)
        fresh = keep_predictable(fresh, design, journal)
        shares = weights.reindex(keys_of(fresh.owners), fill_value=0.0).to_numpy()
        fresh = fresh.with_weights(shares)
        return fresh if shares.all() else fresh.of_owners(shares > 0)

    def strata_of(rows: Sample) -> Array:
        return rows.owners.stratum.to_numpy()[rows.rows["owner"][rows.starts]]

    problem, labels, scores = pooled.problem, [], []
    if sample.steps:  # each step's controls are a replicate of their own, so the fitted ones serve
        labels.append(strata_of(sample)[judged])
        scores.append(problem.by_stratum(fit.coefficients, only=judged).scores)
    for fresh in stream(draw_again, range(1, 2 if sample.steps else 5), thread_count()):
        labels.append(strata_of(fresh))
        other = Problem(fresh, design, journal, pulls=problem.pulls)
        scores.append(problem.by_stratum(fit.coefficients, other).scores)
    stratum, stacked = pd.factorize(np.concatenate(labels))[0], np.hstack(scores)
    means = np.array([np.bincount(stratum, row) for row in stacked]) / np.bincount(stratum)
    deviations = stacked - means[:, stratum]
    share = np.sum(weights.to_numpy() ** 2) / np.sum(sample.used_weights**2)
    spread = deviations @ deviations.T / (len(scores) - 1) / share
    ratios = np.diag(fit.covariance @ spread @ fit.covariance) / np.diag(fit.covariance)
    return {int(at): float(np.sqrt(ratios[at])) for at in np.flatnonzero(habitat)}
