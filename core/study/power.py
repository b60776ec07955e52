"""What could this study detect? Animals like the user's, on the user's rasters and schedule."""

from __future__ import annotations

import re
from collections.abc import Callable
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
from ..maps.surface import Scene, with_margin
from ..maps.walker import Walker, release_herd
from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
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
QUICK_TEST = Selection("issf", n_available=1000, n_controls=7)  # evenly spread, so few serve
MOVES = 60  # with the real track, a rank in the top three gives p < 0.05
_REAL_CONTROLS = 31
_CANDIDATES = 48
_LOOKS = 7  # times that a case is asked whether its rates are settled
_LEAST_SHARE = 0.25  # of the replicates
WANTED_POWER = 0.8


@dataclass(frozen=True)
class PowerResult:
    """Effects are log-RSS for one standard deviation (`unit`) of the covariate."""

    covariate: str
    unit: float
    rates: pd.DataFrame  # design, method, effect, rate, lower, upper, failed, studies
    detectable: pd.DataFrame


@dataclass(frozen=True)
class _Animal:
    """Its movement with no selection: its own kernel, and its pull towards its centre."""

    name: str
    model: SelectionModel  # of the covariate alone
    centre: complex
    pull: float  # log weight per square metre from the centre
    start: complex
    first: float
    slots: Array  # the intervals after the first fix at which it has a fix

    def times(self, slots: Array) -> Array:
        schedule = self.model.origin.schedule
        return self.first + slots * 60 * (schedule.interval if schedule else 60)


def _focal_covariate(landscape: Landscape, name: str) -> str:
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
    design = Design(quoted(fitted.columns[0]))
    for name, kernel in fitted.kernels.items():
        animal_fixes, time = fixes[fixes.animal == name], seconds(fixes.time[fixes.animal == name])
        steps = sample.of_owners((sample.owners.animal == name).to_numpy())
        x, y = animal_fixes.x.mean(), animal_fixes.y.mean()
        away = {"away": (steps["x"] - x) ** 2 + (steps["y"] - y) ** 2}
        steps = Sample(steps.rows | away, steps.owners, steps=True)
        terms = parse("away + step_length + log(step_length) + cos(turn_angle)")
        fit = fit_design(*build_design(steps, terms, journal), "softmax", journal).fit
        model = replace(fitted, design=design, coefficients=np.zeros(1), kernels={name: kernel})
        slots = np.cumsum(np.maximum(np.round(np.diff(time) / 60 / minutes), 1)).astype(int)
        start = complex(animal_fixes.x.iloc[0], animal_fixes.y.iloc[0])
        pull = min(fit.coefficients[0], 0)
        animals.append(_Animal(name, model, complex(x, y), pull, start, time[0], np.r_[0, slots]))
    return animals


def _detections(
    landscape: Landscape,
    methods: list[str],
    journal: Journal,
    study: tuple[Selection, pd.DataFrame],
) -> dict[str, float]:
    """For each method a p-value, below 0.05 if its test detects; NaN where the fit fails."""
    settings, fixes = study
    p_values = dict.fromkeys([*methods, *["RSF, naive"] * ("RSF" in methods)], np.nan)
    rsf = replace(settings, method="rsf", interval=None)
    ssf = replace(settings, method="ssf")
    fitted_and_sampled = {"RSF": (rsf, rsf), "SSF": (ssf, ssf), "iSSF": (settings, ssf)}

    @cache
    def draw_sample(chosen: Selection) -> Sample:
        used, draw = prepare_sampling(fixes, landscape.frame, chosen, journal)
        return draw(used, chosen.seed, 1, journal)

    for method in methods:
        chosen, sampling = fitted_and_sampled[method]
        with suppress(MoveHabError):
            pooled = estimate(draw_sample(sampling), chosen, landscape, journal)
            p = first_term(pooled).p
            p_values |= {"RSF, naive": p} if chosen is rsf else {}
            # The default test is never bolder than the naive one, and costs far more.
            if p < 0.05:
                inference = infer(pooled, [], chosen, landscape, journal, MOVES).inference
                p = inference.row("", pooled.fit, 0).p
            p_values[method] = p
    return p_values


def is_settled(p_values: list[float], replicates: int, searching: bool) -> bool:
    """Whether a rate needs no more studies.

    One near 0 or 1 is soon known as well as one of a half is from all the replicates. In a search
    for the smallest detectable effect, one that is clearly below the wanted power hardly matters.
    """
    _, lower, upper, _, studies = _rate(p_values)
    if searching and upper < WANTED_POWER and studies >= _LEAST_SHARE * replicates:
        return True
    return bool(upper - lower <= np.ptp(_interval(replicates // 2, replicates)))


def until_settled(
    tested: Callable[[list[str], range], list[dict[str, float]]],
    replicates: int,
    settled: Callable[[list[float]], bool] | None,
) -> dict[str, list[float]]:
    """Each method's p-values. `tested` gives those of some methods, in some of the replicates."""
    p_values: dict[str, list[float]] = {method: [] for method in METHODS}
    methods, size = ["RSF", "SSF", "iSSF"], -(-replicates // _LOOKS) if settled else replicates
    for first in range(0, replicates, size):
        for study in tested(methods, range(first, min(first + size, replicates))):
            for method, p in study.items():
                p_values[method].append(p)
        methods = [method for method in methods if not (settled and settled(p_values[method]))]
        if not methods:
            break
    return p_values


def power_check(
    fixes: pd.DataFrame, landscape: Landscape, settings: Power, journal: Journal
) -> PowerResult:
    name, replicates = _focal_covariate(landscape, settings.covariate), settings.replicates
    if replicates < 1 or settings.more_animals < 1 or settings.longer_interval < 1:
        raise MoveHabError("REPLICATES, MORE_ANIMALS and LONGER_INTERVAL must be at least 1.")
    landscape = landscape.only([name])
    landscape.require_overlap(fixes.x.to_numpy(), fixes.y.to_numpy(), seconds(fixes.time))
    schedule = schedules.choose_schedule(fixes, settings.interval, settings.tolerance, journal)
    fixes = schedules.resample(fixes, schedule, journal)
    base = replace(QUICK_TEST, formula=quoted(name), seed=settings.seed)
    sampling = replace(base, n_controls=_REAL_CONTROLS)
    used, draw = prepare_sampling(fixes, landscape.frame, sampling, journal.draft())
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
    settled = partial(is_settled, replicates=replicates, searching=not settings.effects.strip())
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
            track = partial(_track, animals, paths, count, every, replicates)
            tested = partial(_tested, track, landscape, scenario, part.aside())
            # The false positives of the user's own design are always counted in full.
            p_values = until_settled(tested, replicates, settled if number or step else None)
            rows += [(label, method, effect, *_rate(p)) for method, p in p_values.items()]
    columns = ["design", "method", "effect", "rate", "lower", "upper", "failed", "studies"]
    rates = pd.DataFrame(rows, columns=columns)
    return PowerResult(name, unit, rates, _detectable_effects(rates))


def _tested(
    track: Callable[[int], pd.DataFrame],
    landscape: Landscape,
    settings: Selection,
    journal: Journal,
    methods: list[str],
    replicates: range,
) -> list[dict[str, float]]:
    # Each study has moves of its own, or their chance would not average out.
    studies = ((replace(settings, seed=settings.seed + at), track(at)) for at in replicates)
    return run_all(partial(_detections, landscape, methods, journal), studies, journal.executor)


def _walk(
    landscape: Landscape, slope: float, paths: int, seed: int, journal: Journal, animal: _Animal
) -> Array:
    """(fixes, paths) places."""
    model = replace(animal.model, coefficients=np.array([slope]))
    rng = generator(seed, animal.name, slope)
    walker = Walker(model, Scene(landscape, animal.first, {}), _CANDIDATES, rng)
    herd, centre = release_herd(np.full(paths, animal.start), rng), animal.centre

    def homing(x: Array, y: Array) -> Array:
        return animal.pull * ((x - centre.real) ** 2 + (y - centre.imag) ** 2)

    places = [herd.places]
    for time in animal.times(np.arange(animal.slots[-1])):
        journal.tick()
        herd = walker.step(herd, time, rng, homing)
        places.append(herd.places)
    return np.array(places)[animal.slots]


def _track(
    animals: list[_Animal],
    paths: list[Array],
    count: int,
    every: int,
    replicates: int,
    replicate: int,
) -> pd.DataFrame:
    """The replicate's animals; beyond the user's own, each is repeated with a fresh path."""
    tables = []
    for number in range(count):
        copy, at = divmod(number, len(animals))
        animal = animals[at]
        kept = animal.slots % every == 0
        places = paths[at][kept, copy * replicates + replicate]
        time = stamps(animal.times(animal.slots[kept]))
        tables.append(
            pd.DataFrame(
                {"animal": f"{number:05}", "time": time, "x": places.real, "y": places.imag}
            )
        )
    return pd.concat(tables, ignore_index=True)


def _interval(hits: int, studies: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95 % interval of a rate."""
    misses = studies - hits
    lower = special.betaincinv(hits, misses + 1, 0.025) if hits else 0.0
    upper = special.betaincinv(hits + 1, misses, 0.975) if misses else 1.0
    return float(lower), float(upper)


def _rate(p_values: list[float]) -> tuple[float, float, float, int, int]:
    """With its interval, the failed fits, which detect nothing, and the number of studies."""
    hits = sum(p < 0.05 for p in p_values)
    studies = len(p_values)
    return hits / studies, *_interval(hits, studies), int(np.isnan(p_values).sum()), studies


def _detectable_effects(rates: pd.DataFrame) -> pd.DataFrame:
    """The effect at 80 % power, between the simulated ones. Only an honest method has one."""
    rows, nulls = [], rates[(rates.effect == 0) & (rates.lower > 0.05)]
    for (design, method), cell in rates.groupby(["design", "method"], sort=False):
        power = np.maximum.accumulate(cell.rate.to_numpy())
        sizes = cell.effect.abs()
        # The design as tracked has the most studies without an effect, and so speaks for all.
        bold = nulls.design[nulls.method == method].isin([design, AS_TRACKED]).any()
        note = "too many false positives" if bold else ""
        note = note or ("larger than any simulated" if power[-1] < WANTED_POWER else "")
        above = int(np.argmax(power >= WANTED_POWER))
        between = slice(max(above - 1, 0), above + 1)
        effect = np.nan if note else np.interp(WANTED_POWER, power[between], sizes.iloc[between])
        if not note and above == 1 and power[1] == 1:  # nothing says where the curve rose
            effect, note = sizes.iloc[1], "or less"
        rows.append((design, method, cell.rate.iloc[0], effect, note))
    return pd.DataFrame(
        rows, columns=["design", "method", "false_positives", "detectable_effect", "note"]
    )
