"""What could this study detect? Animals like the user's, on the user's rasters and schedule."""

from __future__ import annotations

import re
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import special

from ..design.design import Design
from ..design.formula import parse, quoted
from ..landscape.grid import bounds_of
from ..landscape.landscape import Landscape
from ..maps.paths import simulate
from ..maps.surface import Scene, with_margin
from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import run_all
from ..runtime.types import Array
from ..selection.analysis import prepare_sampling
from ..selection.fit import add_uncertainty, estimate
from ..selection.model import SelectionModel
from ..selection.pooled import fit_design
from ..selection.sample import Sample, build_design
from ..selection.uncertainty import infer
from ..settings import Power, Selection
from ..tracks import schedule as schedules
from ..tracks.times import seconds, stamps
from .methods import first_term

METHODS = ["RSF", "RSF, naive", "SSF", "iSSF"]
AS_TRACKED = "as tracked"
QUICK_TEST = Selection("issf", n_available=2000, n_controls=31)  # ample for a test


@dataclass(frozen=True)
class PowerResult:
    """Effects are log-RSS for one standard deviation (`unit`) of the covariate."""

    covariate: str
    unit: float
    rates: pd.DataFrame  # design, method, effect, rate, lower, upper, failed
    detectable: pd.DataFrame


@dataclass(frozen=True)
class _Animal:
    """Its movement with no selection: its own kernel, and its pull towards its centre."""

    name: str
    model: SelectionModel
    start: complex
    first: float
    slots: Array  # the intervals after the first fix at which it has a fix


def _focal(landscape: Landscape, name: str) -> str:
    continuous = [name for name in landscape.layers if name not in landscape.categorical]
    if not continuous or (name and name not in continuous):
        raise MoveHabError(
            f"The power check needs one continuous covariate, but COVARIATE is '{name}' and the "
            f"layers are {listed(continuous)}. For a class, give a raster of 0 and 1."
        )
    return name or continuous[0]


def _effects(text: str, se: float) -> list[float]:
    if not text.strip():
        return [0.0, *(float(f"{times * se:.2g}") for times in (1.5, 3, 6))]
    try:
        effects = sorted({0.0, *map(float, re.split(r"[,;\s]+", text.strip()))}, key=abs)
    except ValueError:
        effects = [np.nan]
    if not (np.abs(effects) <= 10).all():
        raise MoveHabError(f"EFFECTS is '{text}'. List numbers up to 10, such as 0.25, 0.5, 1.")
    return effects


def _animals(
    fixes: pd.DataFrame, sample: Sample, fitted: SelectionModel, journal: Journal
) -> list[_Animal]:
    animals, minutes = [], fitted.origin.schedule.interval if fitted.origin.schedule else 60
    design = Design(f"x + y + x^2 + y^2 + {quoted(fitted.columns[0])}")
    for name, kernel in fitted.kernels.items():
        animal_fixes, time = fixes[fixes.animal == name], seconds(fixes.time[fixes.animal == name])
        steps = sample.of_owners((sample.owners.animal == name).to_numpy())
        x, y = animal_fixes.x.mean(), animal_fixes.y.mean()
        away = {"away": (steps["x"] - x) ** 2 + (steps["y"] - y) ** 2}
        steps = Sample(steps.rows | away, steps.owners, steps=True)
        terms = parse("away + step_length + log(step_length) + cos(turn_angle)")
        pull = min(
            fit_design(*build_design(steps, terms, journal), "softmax", journal).fit.coefficients[
                0
            ],
            0,
        )
        coefficients = pull * np.array([-2 * x, -2 * y, 1, 1, 0])
        model = replace(fitted, design=design, coefficients=coefficients, kernels={name: kernel})
        slots = np.cumsum(np.maximum(np.round(np.diff(time) / 60 / minutes), 1)).astype(int)
        animals.append(
            _Animal(
                name,
                model,
                complex(animal_fixes.x.iloc[0], animal_fixes.y.iloc[0]),
                time[0],
                np.r_[0, slots],
            )
        )
    return animals


def _detections(
    fixes: pd.DataFrame, landscape: Landscape, settings: Selection, journal: Journal
) -> Array:
    """For each method a p-value, below 0.05 if its test detects; NaN where the fit fails."""
    p_values = dict.fromkeys(METHODS, np.nan)
    rsf, ssf = replace(settings, method="rsf", interval=None), replace(settings, method="ssf")

    @cache
    def drawn(chosen: Selection) -> Sample:
        used, draw = prepare_sampling(fixes, landscape.frame, chosen, journal)
        return draw(used, chosen.seed, 1, journal)

    for method, chosen, sampling in (("RSF", rsf, rsf), ("SSF", ssf, ssf), ("iSSF", settings, ssf)):
        with suppress(MoveHabError):
            pooled = estimate(drawn(sampling), chosen, landscape, journal)
            p = first_term(pooled).p
            p_values |= {"RSF, naive": p} if chosen is rsf else {}
            # The default test is never bolder than the naive one, and costs far more.
            if p < 0.05:
                inference = infer(pooled, [], chosen, landscape, journal).inference
                p = inference.row("", pooled.fit, 0).p
            p_values[method] = p
    return np.array(list(p_values.values()))


def power_check(
    fixes: pd.DataFrame, landscape: Landscape, settings: Power, journal: Journal
) -> PowerResult:
    name, replicates = _focal(landscape, settings.covariate), settings.replicates
    if replicates < 1 or settings.more_animals < 1 or settings.longer_interval < 1:
        raise MoveHabError("REPLICATES, MORE_ANIMALS and LONGER_INTERVAL must be at least 1.")
    landscape = landscape.only([name])
    landscape.require_overlap(fixes.x.to_numpy(), fixes.y.to_numpy(), seconds(fixes.time))
    schedule = schedules.choose_schedule(fixes, settings.interval, settings.tolerance, journal)
    fixes = schedules.resample(fixes, schedule, journal)
    base = replace(QUICK_TEST, formula=quoted(name), seed=settings.seed)
    used, draw = prepare_sampling(fixes, landscape.frame, base, journal.draft())
    real = estimate(draw(used, base.seed, 1, journal.aside()), base, landscape, journal.aside())
    model = add_uncertainty(real, base, landscape, journal.aside()).model
    unit = float(np.std(real.sample[name][~real.sample.case]))
    effects = _effects(settings.effects, model.estimates[0].se * unit)
    animals = _animals(fixes, real.sample, model, journal.aside())
    more = int(np.ceil(settings.more_animals * len(animals)))
    copies = -(-more // len(animals))
    limits.STUDY_TRACKS.check(3 * replicates * len(effects))
    limits.SIMULATED_FIXES.check(replicates * copies * sum(animal.slots[-1] for animal in animals))
    tracked = bounds_of(fixes.x.to_numpy(), fixes.y.to_numpy())
    landscape = landscape.portable(with_margin(tracked, max(np.ptp(fixes[["x", "y"]], axis=0))))
    designs = {AS_TRACKED: (len(animals), 1)}
    designs |= {f"{more} animals": (more, 1)} if more > len(animals) else {}
    if (longer := settings.longer_interval) > 1:
        designs[f"a fix every {schedules.in_words(longer * schedule.interval)}"] = (
            len(animals),
            longer,
        )
    rows = []
    for number, effect in enumerate(effects):
        part = journal.part(
            number / len(effects), (number + 1) / len(effects), f"Effect {effect:g}"
        )
        walk = partial(
            _walk, landscape, effect / unit, replicates * copies, settings.seed, part.aside()
        )
        paths = run_all(walk, animals)
        for step, (label, (count, every)) in enumerate(designs.items()):
            part.tick(step / len(designs))
            scenario = replace(
                base, interval=every * schedule.interval, tolerance=schedule.interval / 10
            )
            tracks = [
                _track(animals, paths, count, every, at, replicates) for at in range(replicates)
            ]
            test = partial(
                _detections, landscape=landscape, settings=scenario, journal=part.aside()
            )
            p_values = np.array(run_all(test, tracks, journal.executor))
            rows += [
                (label, m, effect, *_rate(p)) for m, p in zip(METHODS, p_values.T, strict=True)
            ]
    rates = pd.DataFrame(
        rows, columns=["design", "method", "effect", "rate", "lower", "upper", "failed"]
    )
    return PowerResult(name, unit, rates, _detectable(rates))


def _walk(
    landscape: Landscape, slope: float, paths: int, seed: int, journal: Journal, animal: _Animal
) -> Array:
    model = replace(animal.model, coefficients=np.append(animal.model.coefficients[:-1], slope))
    scene, starts = Scene(landscape, animal.first, {}), np.full(paths, animal.start)
    animal_seed = zlib.crc32(f"{seed} {animal.name} {slope}".encode())
    return simulate(model, scene, paths, animal.slots[-1], animal_seed, journal, starts)["place"][
        animal.slots
    ]


def _track(
    animals: list[_Animal],
    paths: list[Array],
    count: int,
    every: int,
    replicate: int,
    replicates: int,
) -> pd.DataFrame:
    """The replicate's animals; beyond the user's own, each is repeated with a fresh path."""
    tables = []
    for number in range(count):
        copy, at = divmod(number, len(animals))
        animal, schedule = animals[at], animals[at].model.origin.schedule
        kept = animal.slots % every == 0
        places = paths[at][kept, copy * replicates + replicate]
        time = stamps(
            animal.first + animal.slots[kept] * 60 * (schedule.interval if schedule else 60)
        )
        tables.append(
            pd.DataFrame(
                {"animal": f"{number:05}", "time": time, "x": places.real, "y": places.imag}
            )
        )
    return pd.concat(tables, ignore_index=True)


def _rate(p: Array) -> tuple[float, float, float, int]:
    """With its exact (Clopper-Pearson) 95 % interval. A failed fit detects nothing."""
    hits, misses = np.count_nonzero(p < 0.05), np.count_nonzero(~(p < 0.05))
    lower = special.betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    upper = special.betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return hits / len(p), float(lower), float(upper), int(np.isnan(p).sum())


def _detectable(rates: pd.DataFrame) -> pd.DataFrame:
    """The effect at 80 % power, between the simulated ones. Only an honest method has one."""
    rows = []
    for (design, method), cell in rates.groupby(["design", "method"], sort=False):
        power, sizes, null = (
            np.maximum.accumulate(cell.rate.to_numpy()),
            cell.effect.abs(),
            cell.iloc[0],
        )
        note = "too many false positives" if null.lower > 0.05 else ""
        note = note or ("larger than any simulated" if power[-1] < 0.8 else "")
        above = int(np.argmax(power >= 0.8))
        between = slice(max(above - 1, 0), above + 1)
        effect = np.nan if note else np.interp(0.8, power[between], sizes.iloc[between])
        rows.append((design, method, null.rate, effect, note))
    return pd.DataFrame(
        rows, columns=["design", "method", "false_positives", "detectable_effect", "note"]
    )
