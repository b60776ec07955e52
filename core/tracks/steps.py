"""Steps between consecutive fixes of a burst."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..formats.schema import BESIDE_GROUP, START
from ..runtime import spill
from ..runtime.journal import Journal
from ..runtime.types import Array
from . import ground
from .ground import Frame
from .schedule import Schedule, in_words, record_schedule, times_by_animal

_LONGEST_STEP = 10  # usual intervals, for irregular steps
_ROUNDING = 1e-5  # metres; a shorter step is left by arithmetic on equal places


def displacement(
    x1: Array, y1: Array, x2: Array, y2: Array, frame: Frame
) -> tuple[Array, Array, Array]:
    """Length, and heading on leaving and on arriving (radians anticlockwise from east)."""
    if frame.to_lonlat is None or frame.scale_error <= ground.MOST_SCALE_ERROR:
        heading = np.arctan2(y2 - y1, x2 - x1)
        return np.hypot(x2 - x1, y2 - y1), heading, heading
    start, end = frame.to_lonlat(x1, y1), frame.to_lonlat(x2, y2)
    arrival = ground.wrap(ground.heading(*end, *start) + np.pi)
    return ground.distance(*start, *end), ground.heading(*start, *end), arrival


def with_movement(fixes: pd.DataFrame, frame: Frame) -> pd.DataFrame:
    """Add the step that leaves each fix and the turn made there. Left turns are positive.

    A zero-length step has no heading, so the turns at both of its ends are missing.
    """
    x, y, burst = (fixes[name].to_numpy() for name in ("x", "y", "burst"))
    length, leaving, arriving = displacement(x[:-1], y[:-1], x[1:], y[1:], frame)
    length = np.where(burst[:-1] == burst[1:], length * (length >= _ROUNDING), np.nan)
    leaving = np.append(np.where(length > 0, leaving, np.nan), np.nan)
    arriving = np.append(np.nan, np.where(length > 0, arriving, np.nan))
    return fixes.assign(
        step_length=np.append(length, np.nan), turn_angle=ground.wrap(leaving - arriving)
    )


def build_steps(fixes: pd.DataFrame, frame: Frame, journal: Journal) -> pd.DataFrame:
    """One row per step, from (x_start, y_start) to (x, y), with its first fix's other columns."""
    moving = with_movement(fixes, frame)
    note_zero_steps(moving.step_length.to_numpy(), journal)
    drop_lone_fixes(moving, journal)
    if BESIDE_GROUP in moving:
        moving["step_length"] = moving.step_length.mask(moving.pop(BESIDE_GROUP))
    steps = moving.step_length.count()
    journal.total(steps, "steps", f"The fixes gave {steps:,} steps.")
    return step_lines(moving)


def drop_lone_fixes(moving: pd.DataFrame, journal: Journal) -> Array:
    """Count the fixes that are part of no step as lost, and say which they are."""
    starts = moving.step_length.notna()
    lone = ~(starts | starts.shift(fill_value=False)).to_numpy()
    journal.drop(lone.sum(), "fixes", "neither the start nor the end of a step")
    return lone


def step_lines(moving: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a step, each ending at the next row unless it knows its own end."""
    if "x_end" in moving:
        return moving.assign(x=moving.x_end, y=moving.y_end).drop(columns=["x_end", "y_end"])
    rows = np.flatnonzero(moving.step_length.notna())
    first = spill.rows_at(moving, rows)
    second = spill.rows_at(moving[["x", "y", "time"]], rows + 1)
    first, second = first.reset_index(drop=True), second.reset_index(drop=True)
    return first.assign(
        x_start=first.x, y_start=first.y, x=second.x, y=second.y, time_end=second.time
    )


def irregular_steps(
    fixes: pd.DataFrame, frame: Frame, interval: float | None, journal: Journal
) -> pd.DataFrame:
    """Steps between the fixes as they are. `duration` is in usual intervals."""
    animals = times_by_animal(fixes)
    medians = [np.median(np.diff(times)) / 60_000 for times in animals if len(times) >= 10]
    usual = interval or float(np.median(medians or [60.0]))
    gaps = np.concatenate([np.append(np.inf, np.diff(times)) for times in animals]) / 60_000 / usual
    journal.method(
        "Irregular fixes were used as they are. The usual interval is {usual_interval}; no step "
        "spans more than {longest_step} of them.",
        usual_interval=in_words(usual),
        longest_step=_LONGEST_STEP,
    )
    fixes = fixes.assign(burst=np.cumsum(gaps > _LONGEST_STEP), duration=np.roll(gaps, -1))
    fixes = fixes.assign(duration_before=np.where(gaps > _LONGEST_STEP, np.nan, gaps))
    return build_steps(record_schedule(fixes, Schedule(usual, 0.0)), frame, journal)


def note_zero_steps(lengths: Array, journal: Journal) -> None:
    if count := np.count_nonzero(lengths == 0):
        journal.note(
            f"{count:,} steps have zero length and so no heading: the turns before and after "
            "them are missing. Step selection leaves them out; an HMM gives them a zero mass."
        )


def fixes_of(steps: pd.DataFrame, at_end: Iterable[str] = ()) -> pd.DataFrame:
    """The reverse of `build_steps`. Steps that were filtered out since become gaps.

    The columns `at_end` hold values at a step's end, and so belong to its second fix.
    """
    steps = steps.sort_values(["animal", "time"], kind="stable").reset_index(drop=True)
    joined = (steps.animal == steps.animal.shift()) & (steps.time == steps.time_end.shift())
    steps = steps.assign(burst=np.cumsum(~joined))
    at_end = list(at_end)
    for name in at_end:
        if name in steps.columns and name + START not in steps.columns:
            steps[name + START] = steps[name].shift().where(joined)
    # A user's 'trip' and 'trip_start' are no pair, nor are two layers of such names.
    paired = [name for name in ("x", "y", *at_end) if name in steps and name + START in steps]
    paired = [name for name in paired if name + START not in at_end]
    starts = steps.assign(**{name: steps[name + START] for name in paired})
    ends = steps[~joined.shift(-1, fill_value=False)]
    ends = ends.assign(time=ends.time_end)
    fixes = pd.concat([starts, ends]).sort_values(["burst", "time"], kind="stable")
    stale = ["time_end", "step_length", "turn_angle", *(name + START for name in paired)]
    return fixes.drop(columns=stale, errors="ignore").reset_index(drop=True)


def counts(fixes: pd.DataFrame, frame: Frame) -> dict[str, float]:
    """The steps, bursts and metres of fixes that have a `burst`."""
    moving = with_movement(fixes[["x", "y", "burst"]], frame)
    return {
        "N_STEPS": int(moving.step_length.count()),
        "N_BURSTS": int(moving.burst[moving.step_length.notna()].nunique()),
        "LENGTH_M": float(moving.step_length.sum()),
    }
