"""From noisy, irregular fixes to a regular track with standard errors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..formats.schema import RESERVED, SCHEDULE
from ..runtime import limits
from ..runtime.errors import MoveHabError, listed
from ..runtime.journal import Journal
from ..runtime.parallel import generator, run_all
from ..runtime.types import Array
from ..settings import Smoothing
from ..tracks import argos, columns
from ..tracks import schedule as schedules
from ..tracks.ground import Frame
from ..tracks.numbers import to_numbers
from ..tracks.rows import rows_by_animal
from ..tracks.times import seconds, stamps
from .contrasts import squares
from .errors import Errors, recognise
from .gps_error import size_of_error
from .kalman import Scores, Walk, walk_scores
from .search import likeliest_walk

SMOOTHING = (
    "True positions were estimated with a continuous-time correlated random walk (Johnson et al. "
    "2008), fitted to each animal by maximum likelihood."
)
# Beside an estimated position: the fix as it was seen, and its error's covariance.
SEEN = ["seen x", "seen y", "error xx", "error xy", "error yy"]
_FEWEST_FIXES = 10
_OUTLIER = 25.0  # squared distance in SDs, which 4 good fixes in a million exceed
_ROUNDS = 8
_SPIKE = 3.0  # the way to a fix and back, each against that between its neighbours
_FEWEST_POSITIONS = 60  # for each animal, when the interval is lengthened
_ROLES_OF_A_FIX = {"x", "y", "time", "date", "dop", "argos_class", "sensor"}
_ROLES_OF_A_FIX |= {"major", "minor", "orientation"}
_LEAST_SIGNAL = 2.0  # the median step, in standard errors of a position
_LONGEST_GAP = 4  # intervals, or times the animal's upper-quartile gap if that is longer


@dataclass(frozen=True)
class Fitted:
    """One animal, on the union of its fix times and the regular times that are `wanted`."""

    animal: str
    walk: Walk
    scales: Array
    log_likelihood: float
    outliers: Array  # rows of the track
    times: Array
    fixes: Array
    errors: Array
    wanted: Array


@dataclass(frozen=True)
class Outliers:
    """For the journal: fixes in the track's plane that the smoother rejected, with a `reason`."""

    fixes: pd.DataFrame


@dataclass(frozen=True)
class Smoothed:
    track: pd.DataFrame
    outliers: pd.DataFrame
    parameters: pd.DataFrame
    animals: list[Fitted]
    fixes: pd.DataFrame  # those that were kept, in the order of `animals`
    guessed_errors: bool  # whether no column gave their size, or their class

    def draw(self, seed: int, number: int) -> pd.DataFrame:
        """One of the tracks that the fixes allow."""
        rng = generator(seed, "draw", number)
        paths = [
            animal.walk.drawn(animal.times, animal.fixes, animal.errors, rng)[animal.wanted]
            for animal in self.animals
        ]
        x, y = np.vstack(paths).T
        return self.track.assign(x=x, y=y)

    def at_fixes(self) -> pd.DataFrame:
        """The fixes at their most likely places, with the columns SEEN."""
        parts = []
        for animal in self.animals:
            likely = animal.walk.smoothed(animal.times, animal.fixes, animal.errors)[0]
            rows = np.hstack([likely, animal.fixes, animal.errors])
            parts.append(rows[np.isfinite(animal.fixes[:, 0])])
        return self.fixes.assign(**dict(zip(["x", "y", *SEEN], np.vstack(parts).T, strict=True)))


class WalkFit(NamedTuple):
    walk: Walk
    scales: Array  # metres, for each of the errors' `scaled` parts
    log_likelihood: float
    start: Array  # for the next fit


def fit_walk(
    times: Array, fixes: Array, errors: Errors, journal: Journal, start: Array | None = None
) -> WalkFit:
    """`times` are seconds, and `fixes` (rows, 2) ground metres."""
    gaps = np.diff(times)
    gap = np.median(gaps)
    stride = np.median(np.hypot(*np.diff(fixes, axis=0).T)) + 1e-3
    # The search is over the logs of tau, the speed and the errors' scales, in these units.
    units = np.array([gap, stride / gap, *[errors.usual] * len(errors.scaled)])

    def scores(logs: Array) -> Scores:
        taus, speeds, scales = np.hsplit(units * np.exp(logs), [1, 2])
        return walk_scores(taus, speeds, gaps, fixes, errors.total(scales))

    longest = np.log(10 * np.ptp(times) / gap)
    bounds = [(-5, longest), (-10, 10)] + [(-5, 10)] * len(errors.scaled)
    noisy = np.log(stride / 2 / errors.usual)
    starts = [
        np.r_[memory, -0.5, [noise] * len(errors.scaled)] for memory, noise in ((0, 0), (2, noisy))
    ]
    if start is not None and len(start) == len(bounds):
        starts = [start]
    logs, value = likeliest_walk(scores, starts, bounds, len(times), journal)
    tau, speed, *scales = units * np.exp(logs)
    return WalkFit(Walk(tau, speed), np.array(scales), value, logs)


def _surprises(walk: Walk, times: Array, fixes: Array, errors: Array) -> Array:
    """Fixes far from where all the others put them. One bad fix makes its neighbours look bad."""
    means, covariances = walk.others(times, fixes, errors)
    off = (fixes - means)[:, :, None]
    distance = np.sum(off * np.linalg.solve(covariances + squares(errors), off), axis=(1, 2))
    worst = np.lib.stride_tricks.sliding_window_view(np.pad(distance, 2), 5).max(axis=1)
    return (distance > _OUTLIER) & (distance == worst)


def _is_spike(fixes: Array) -> Array:
    """Whether the track jumps to a fix and straight back. An end has only its jump."""
    steps = np.hypot(*np.diff(fixes, axis=0).T)
    across = np.hypot(*(fixes[2:] - fixes[:-2]).T)
    return np.r_[True, np.minimum(steps[1:], steps[:-1]) > _SPIKE * across, True]


def _fit_animal(
    animal: str,
    rows: Array,
    table: pd.DataFrame,
    errors: Errors,
    minutes: float,
    settings: Smoothing,
    journal: Journal,
) -> Fitted:
    all_times = seconds(table.time)
    places = table[["x", "y"]].to_numpy()
    kept = rows
    start, size = None, None
    for number in range(_ROUNDS + 1):
        times = all_times[kept]
        fixes = places[kept]
        kept_errors = errors.part(kept)
        if errors.from_gps:
            size = size_of_error(times, fixes, kept_errors, journal, size)
            scales, settled = size.scales, kept_errors.settled(size.scales)
            walk, _, value, start = fit_walk(times, fixes, settled, journal, start)
        else:
            walk, scales, value, start = fit_walk(times, fixes, kept_errors, journal, start)
        spread = kept_errors.total(scales)
        if not settings.remove_outliers or number == _ROUNDS:
            break
        bad = _surprises(walk, times, fixes, spread)
        if errors.from_gps:  # a sudden flight surprises the walk too, but is the animal's own
            bad &= _is_spike(fixes)
        if not bad.any() or len(kept) - bad.sum() < _FEWEST_FIXES:
            break
        kept = kept[~bad]
    interval = minutes * 60
    first = times[0] - times[0] % min(interval, 3600)
    limits.FIXES.check((times[-1] - first) / interval)
    regular = np.round(first + interval * np.arange((times[-1] - first) // interval + 1), 3)
    longest = _LONGEST_GAP * max(interval, np.quantile(np.diff(times), 0.75))
    longest = settings.max_gap * 3600 if settings.max_gap else longest
    after = np.clip(np.searchsorted(times, regular), 1, len(times) - 1)
    regular = regular[(np.diff(times)[after - 1] <= longest) | np.isin(regular, times)]
    union = np.union1d(times, regular)
    all_fixes, all_errors = np.full((len(union), 2), np.nan), np.full((len(union), 3), np.nan)
    all_fixes[np.isin(union, times)], all_errors[np.isin(union, times)] = fixes, spread
    outliers = np.setdiff1d(rows, kept)
    wanted = np.isin(union, regular)
    return Fitted(animal, walk, scales, value, outliers, union, all_fixes, all_errors, wanted)


def _regular_track(animal: Fitted, minutes: float) -> pd.DataFrame:
    means, covariances = (
        part[animal.wanted]
        for part in animal.walk.smoothed(animal.times, animal.fixes, animal.errors)
    )
    seen, times = animal.times[np.isfinite(animal.fixes[:, 0])], animal.times[animal.wanted]
    near = np.searchsorted(seen, times + minutes * 30, "right") - np.searchsorted(
        seen, times - minutes * 30
    )
    x_se, y_se = np.sqrt(covariances[:, 0, 0]), np.sqrt(covariances[:, 1, 1])
    return pd.DataFrame(
        {"animal": animal.animal, "time": stamps(times), "x": means[:, 0], "y": means[:, 1]}
        | {"x_se": x_se, "y_se": y_se, "xy_corr": covariances[:, 0, 1] / (x_se * y_se)}
        | {"interpolated": (near == 0).astype("int64")}
    )


def _default_interval(fixes: pd.DataFrame) -> float:
    animals = schedules.times_by_animal(fixes)
    intervals = [schedules.filling_interval(times) for times in animals]
    days = [np.ptp(times) // 86_400_000 + 1 for times in animals]
    # The median over the tracked days, so that one short or sparse track does not set it for all.
    return schedules.round_interval(np.median(np.repeat(intervals, days)))


def _with_other_fields(track: pd.DataFrame, fixes: pd.DataFrame) -> pd.DataFrame:
    """Each position with the user's fields of the fix that is nearest in time.

    Fields on a fix's own place, time and error say nothing true of the estimate.
    """
    stale = {*track.columns, *RESERVED, *SCHEDULE, "step_length", "turn_angle"}
    fields = [
        name
        for name in fixes.columns
        if name not in stale
        and not (columns.roles_among([name.removesuffix("_input")]) & _ROLES_OF_A_FIX)
    ]
    fix_times, times = seconds(fixes.time), seconds(track.time)
    nearest = np.zeros(len(track), int)
    fixes_by_animal = rows_by_animal(fixes)
    for animal, positions in rows_by_animal(track).items():
        rows = fixes_by_animal[animal]
        midpoints = (fix_times[rows[1:]] + fix_times[rows[:-1]]) / 2
        nearest[positions] = rows[np.searchsorted(midpoints, times[positions])]
    return track.join(fixes[fields].iloc[nearest].set_axis(track.index))


def smooth_track(
    fixes: pd.DataFrame, frame: Frame, settings: Smoothing, journal: Journal
) -> Smoothed:
    groups = rows_by_animal(fixes)
    few = [animal for animal, rows in groups.items() if len(rows) < _FEWEST_FIXES]
    if len(few) == len(groups):
        raise MoveHabError(f"Too few fixes: no animal has {_FEWEST_FIXES}. Check ID_FIELD.")
    journal.drop(fixes.animal.isin(few).sum(), "fixes", f"too few of {listed(few)} to fit a walk")
    groups = {animal: rows for animal, rows in groups.items() if animal not in few}
    minutes = settings.interval or _default_interval(fixes[~fixes.animal.isin(few)])
    journal.method(
        "Positions were estimated every {smoothed_interval}.",
        smoothed_interval=schedules.in_words(minutes),
    )
    errors, table = (
        recognise(fixes, frame, settings.error_field, journal),
        fixes[["time", "x", "y"]],
    )
    if errors.from_gps:
        journal.method(
            "Their size came from a walk that could also diffuse and keep to a range, so that "
            "sharp turns did not pass for error, with a weak log-normal prior about "
            "{usual_error_m:g} m.",
            usual_error_m=errors.usual,
        )
    animals = run_all(
        lambda group: _fit_animal(*group, table, errors, minutes, settings, journal.aside()),
        groups.items(),
    )
    outliers = fixes.iloc[np.concatenate([animal.outliers for animal in animals])]
    reason = "outlier (too far from where the other fixes put the animal)"
    journal.drop(len(outliers), "fixes", reason)
    journal.attach(Outliers(outliers.assign(reason=reason)))
    track = pd.concat([_regular_track(animal, minutes) for animal in animals], ignore_index=True)
    if len(track) < 2:
        raise MoveHabError("No regular track is left. Shorten INTERVAL or lengthen MAX_GAP.")
    track = _with_other_fields(track, fixes.drop(index=outliers.index))
    schedule = schedules.Schedule(minutes, minutes / 100)
    track = schedules.record_schedule(schedules.with_bursts(track, schedule, journal), schedule)
    journal.note(
        f"{track.interpolated.sum():,} of {len(track):,} positions have no fix within half an "
        "interval."
    )
    rows = [
        (
            animal.animal,
            animal.walk.tau / 3600,
            animal.walk.speed * 3.6,
            np.append(animal.scales, np.nan)[0],
            animal.log_likelihood,
            len(animal.outliers),
        )
        for animal in animals
    ]
    names = [
        "animal",
        "persistence_h",
        "speed_sd_kmh",
        "error_scale_m",
        "log_likelihood",
        "outliers",
    ]
    kept = [np.setdiff1d(groups[animal.animal], animal.outliers) for animal in animals]
    return Smoothed(
        track,
        outliers.assign(reason=reason),
        pd.DataFrame(rows, columns=names),
        animals,
        fixes.iloc[np.concatenate(kept)],
        errors.from_gps,
    )


def swamping_error(track: pd.DataFrame) -> str:
    """For a smoothed track whose steps are lost in its error, a sentence that says so."""
    if not {"x_se", "y_se"} <= set(track.columns):
        return ""
    same = track.animal == track.animal.shift()
    step = pd.Series(np.hypot(track.x.diff(), track.y.diff()))[same].median()
    error = np.median(to_numbers(track.x_se, track.y_se))
    if not step < _LEAST_SIGNAL * error:
        return ""
    return (
        f"The location error swamps the steps: positions are uncertain by {error:,.0f} m even "
        f"after smoothing, and the median step is {step:,.0f} m."
    )


def without_argos_error(
    fixes: pd.DataFrame, frame: Frame, interval: float | None, journal: Journal
) -> pd.DataFrame:
    """Raw Argos fixes as a smoothed track, fit for steps. Any other fixes come back as they are."""
    if not argos.is_raw(fixes):
        if problem := swamping_error(fixes):
            journal.warn(f"{problem} The steps may reflect the smoother more than the animal.")
        return fixes
    journal.method("The fixes were raw Argos positions.")
    journal.method(SMOOTHING)
    minutes = interval
    while True:  # longer steps stand out from the error more clearly
        attempt = journal.draft()
        track = smooth_track(fixes, frame, Smoothing(minutes), attempt).track
        problem = swamping_error(track)
        if interval or not problem or len(track) < 2 * _FEWEST_POSITIONS * track.animal.nunique():
            break
        minutes = 2 * float(track[SCHEDULE[0]].iloc[0])
    journal.adopt(attempt)
    if problem:
        raise MoveHabError(
            f"These are raw Argos fixes. {problem} A model of these steps would describe the "
            "error, not the animal. Use 'Smooth track' to see the error, and 'Fit with location "
            "error' to allow for it."
        )
    journal.warn(
        "These are raw Argos fixes, so they were smoothed to a regular track first. The intervals "
        "leave out the uncertainty of its positions; 'Fit with location error' includes it."
    )
    return track
