"""The sampling interval, and bursts of fixes that keep to it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import MoveHabError
from ..journal import Journal
from ..types import Array

_ROUND_MINUTES = np.sort(
    [1 / 60, 2 / 60, 5 / 60, 1 / 6, 0.25, 1 / 3, 0.5, 1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30, 45, 90]
    + [60 * hours for hours in (*range(1, 14), 24, 48, 72, 168)]
)
RECORD = ("step_mins", "tol_mins")  # the columns in which a schedule travels between tools
_FEWEST_FIXES = 10  # an animal with fewer has no say in the interval


@dataclass(frozen=True)
class Schedule:
    """Minutes between the fixes of a step, and how far they may be off."""

    interval: float
    tolerance: float

    def __str__(self) -> str:
        return f"{in_words(self.interval)} ± {in_words(self.tolerance)}"

    @property
    def window(self) -> tuple[int, int]:
        """The shortest and the longest step in milliseconds, which keeps the ends exact."""
        return (
            max(1, round((self.interval - self.tolerance) * 60_000)),
            round((self.interval + self.tolerance) * 60_000),
        )


def in_words(minutes: float) -> str:
    if minutes >= 60:
        return f"{minutes / 60:.4g} h"
    return f"{minutes:.4g} min" if minutes >= 1 or minutes == 0 else f"{minutes * 60:.4g} s"


def times_by_animal(fixes: pd.DataFrame) -> list[Array]:
    """Milliseconds, for fixes ordered by animal and time."""
    times = fixes.time.to_numpy("datetime64[ms]").astype("int64")
    return np.split(times, np.flatnonzero(np.diff(pd.factorize(fixes.animal)[0])) + 1)


def choose_schedule(
    fixes: pd.DataFrame, interval: float | None, tolerance: float | None, journal: Journal
) -> Schedule:
    """What the user set, else what an earlier tool recorded, else what suits every animal."""
    source = "as set"
    if not interval:
        earlier = recorded_schedule(fixes)
        if earlier is None:
            interval, source = suggest_interval(fixes), "found from the data"
        else:
            interval, source = earlier.interval, "as recorded in the layer"
            tolerance = earlier.tolerance if tolerance is None else tolerance
    schedule = Schedule(interval, _usual_tolerance(interval) if tolerance is None else tolerance)
    if not 0 <= schedule.tolerance < schedule.interval:
        raise MoveHabError(
            f"TOLERANCE ({schedule.tolerance:g} min) must be at least 0 and less than INTERVAL "
            f"({schedule.interval:g} min). Lower it, or leave it empty."
        )
    journal.method(f"The interval between fixes was {schedule}, {source}.")
    return schedule


def recorded(table: pd.DataFrame, schedule: Schedule) -> pd.DataFrame:
    return table.assign(**{RECORD[0]: schedule.interval, RECORD[1]: schedule.tolerance})


def recorded_schedule(table: pd.DataFrame) -> Schedule | None:
    if set(RECORD) <= set(table.columns):
        pairs = table[list(RECORD)].apply(pd.to_numeric, errors="coerce")
        pairs = pairs.drop_duplicates()
        if len(pairs) == 1 and pairs.notna().all(axis=None):
            return Schedule(*map(float, pairs.iloc[0]))
    return None


def _usual_tolerance(interval: float) -> float:
    """A tenth of a short interval, a twentieth of a long one."""
    return min(interval / 10, max(interval / 20, 2.0))


def round_interval(minutes: float) -> float:
    """The nearest interval upwards that divides a day, or is whole days."""
    fitting = _ROUND_MINUTES[(1440 % _ROUND_MINUTES < 1e-6) | (_ROUND_MINUTES > 1440)]
    return float(fitting[np.searchsorted(fitting[:-1], 0.95 * minutes)])


def usual_interval(times: Array) -> float:
    """One animal's commonest interval in minutes, as a round figure if one is near."""
    gaps = np.sort(np.diff(times)) / 60_000
    alike = np.searchsorted(gaps, gaps * 1.1, "right") - np.searchsorted(gaps, gaps / 1.1)
    peak = gaps[alike.argmax()]
    usual = float(np.median(gaps[(gaps >= peak / 1.1) & (gaps <= peak * 1.1)]))
    nearest = float(_ROUND_MINUTES[np.abs(np.log(_ROUND_MINUTES / usual)).argmin()])
    return nearest if abs(nearest - usual) <= _usual_tolerance(nearest) / 2 else usual


def suggest_interval(fixes: pd.DataFrame) -> float:
    """The shortest interval at which every animal's steps cover much of its tracked time."""
    animals = times_by_animal(fixes)
    voters = [times for times in animals if len(times) >= _FEWEST_FIXES]
    voters = voters or [times for times in animals if len(times) > 1]
    if not voters:
        return 60.0  # no animal has a step at any interval
    usual = sorted({usual_interval(times) for times in voters})
    options = sorted({*usual[-8:], *(usual[-1] * multiple for multiple in range(2, 7))})
    steps = np.array(
        [
            [_regular(times, Schedule(option, _usual_tolerance(option)))[1] for times in voters]
            for option in options
        ]
    )
    covered = steps * np.array(options)[:, None]
    suited = (covered >= 0.25 * covered.max(axis=0)).sum(axis=1)
    return float(options[suited.argmax()])


def thin(times: Array, shortest: int) -> Array:
    """From the first fix, keep each next one that is at least `shortest` after the last kept."""
    following = np.searchsorted(times, times + shortest).tolist()
    kept, position = [], 0
    while position < len(following):
        kept.append(position)
        position = following[position]
    return np.array(kept, dtype=int)


def one_in(fixes: pd.DataFrame, every: int, journal: Journal) -> pd.DataFrame:
    """Each animal's first fix, and every so many after it."""
    if every == 1:
        return fixes
    kept = fixes.groupby("animal").cumcount() % every == 0
    journal.drop((~kept).sum(), "fixes", f"thinned to one in {every}")
    return fixes[kept].drop(columns=list(RECORD), errors="ignore").reset_index(drop=True)


def _on_schedule(times: Array, schedule: Schedule) -> Array:
    shortest, longest = schedule.window
    gaps = np.diff(times)
    return (gaps >= shortest) & (gaps <= longest)


def _regular(times: Array, schedule: Schedule) -> tuple[Array, int]:
    """The fixes to keep and the steps that they give. Thinning must not cost steps."""
    thinned = thin(times, schedule.window[0])
    options = (thinned, np.arange(len(times)))
    counts = [int(_on_schedule(times[kept], schedule).sum()) for kept in options]
    return options[int(np.argmax(counts))], max(counts)


def resample(
    fixes: pd.DataFrame, schedule: Schedule, journal: Journal, strict: bool = False
) -> pd.DataFrame:
    """The fixes thinned to the schedule, with their bursts.

    `strict` always thins, as amt does, even where that costs steps.
    """
    kept, first = [], 0
    for times in times_by_animal(fixes):
        rows = thin(times, schedule.window[0]) if strict else _regular(times, schedule)[0]
        kept.append(first + rows)
        first += len(times)
    regular = fixes.iloc[np.concatenate(kept)].reset_index(drop=True)
    journal.drop(len(fixes) - len(regular), "fixes", f"thinned to one every {schedule}")
    regular = with_bursts(regular, schedule, journal)
    return recorded(regular, schedule)


def with_bursts(fixes: pd.DataFrame, schedule: Schedule, journal: Journal) -> pd.DataFrame:
    """Number the runs of fixes that keep to the schedule. A lone fix has a number of its own."""
    animals = times_by_animal(fixes)
    opens = [np.r_[True, ~_on_schedule(times, schedule)] for times in animals]
    gaps = np.concatenate([np.diff(times) for times in animals])
    long, short = gaps[gaps > schedule.window[1]], gaps[gaps < schedule.window[0]]
    if len(long):
        journal.note(
            f"{len(long):,} gaps, the longest {in_words(long.max() / 60_000)}; no step spans one."
        )
    if len(short):
        journal.note(
            f"{len(short):,} intervals of typically {in_words(np.median(short) / 60_000)} are "
            "too short to be steps."
        )
    return fixes.assign(burst=np.cumsum(np.concatenate(opens)))
