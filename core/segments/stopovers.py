"""Where a journey pauses, judged by the pace of the rest of it."""

from __future__ import annotations

import numpy as np

from ..types import Array
from .bridges import Bridges
from .stays import DAY
from .trips import runs_of

_LEGS_ACROSS = 20  # a leg is this fraction of the journey's extent
_SLOWER = 5  # a stopover's leg takes this many times as long as a leg of travel


def find_stopovers(bridges: Bridges, shortest: float | None) -> list[Bridges]:
    """The steps of each stopover. `shortest` is in seconds.

    The path is cut into legs, each of which ends when the animal is a set distance from its start.
    Unless `shortest` is given, a stopover lasts a day, so that a night's rest is none, or a
    twentieth of a journey that is over within two days.
    """
    ends, durations = bridges.ends, bridges.durations
    extent = float(np.hypot(*np.ptp(ends.reshape(-1, 2), axis=0)))
    radius = max(extent / _LEGS_ACROSS, 4 * float(np.median(bridges.errors)))
    starts = _leg_starts(bridges, radius)
    if len(starts) < 3:
        return []
    stops = np.append(starts[1:], len(bridges))
    leg_times = np.add.reduceat(durations, starts)
    progress = np.maximum(np.hypot(*(ends[stops - 1, 1] - ends[starts, 0]).T), radius)
    travel_time = np.quantile(leg_times * radius / progress, 0.25)
    # The step that leaves the circle is travel, so a leg of one step is never slow.
    lingering = leg_times - durations[stops - 1]
    if shortest is None:
        shortest = DAY if durations.sum() > 2 * DAY else durations.sum() / 20
    slow = lingering > max(_SLOWER * travel_time, shortest / 2)
    stopovers = [
        _without_approach(bridges.part(slice(starts[first], stops[stop - 1])))
        for first, stop in runs_of(slow)
    ]
    return [steps for steps in stopovers if len(steps) and steps.durations.sum() >= shortest]


def _leg_starts(bridges: Bridges, radius: float) -> Array:
    origins, targets = ((bridges.ends[:, end] @ np.array([1, 1j])).tolist() for end in (0, 1))
    starts, anchor = [0], origins[0]
    for step, target in enumerate(targets[:-1]):
        if abs(target - anchor) > radius:
            starts.append(step + 1)
            anchor = origins[step + 1]
    return np.array(starts)


def _without_approach(steps: Bridges) -> Bridges:
    """Without the steps that come in and go out, which the first and the last leg include."""
    distances = np.linalg.norm(steps.ends - np.median(steps.ends[:, 0], axis=0), axis=2)
    near = np.flatnonzero(distances.max(axis=1) <= 1.5 * np.quantile(distances[:, 0], 0.75))
    return steps.part(slice(near[0], near[-1] + 1) if len(near) else slice(0))
