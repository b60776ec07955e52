"""Simulated residents, migrants and central-place foragers, whose true segments are known."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

DAY = 86_400.0
ORIGIN = np.array([500_000.0, 6_600_000.0])  # in EPSG:32633


def clock(days, hours):
    return np.arange(0, days * DAY, hours * 3600.0)


def wander(rng, times, sd=1000.0, days=2.0):
    """An Ornstein-Uhlenbeck range, on evenly spaced times."""
    memory = np.exp(-(times[1] - times[0]) / (days * DAY))
    shocks = rng.normal(size=(len(times), 2))
    shocks[1:] *= np.sqrt(1 - memory**2)
    return sd * lfilter([1], [1, -memory], shocks, axis=0)


def along(times, *waypoints):
    """Straight travel through (day, east km, north km)."""
    days, *axes = np.transpose(waypoints)
    return np.column_stack([1000 * np.interp(times / DAY, days, axis) for axis in axes])


def migrant(rng, times, north=0.0):
    """Leaves on day 100, stops over from 103 to 111, arrives on 114; returns from 280 to 286."""
    spring = (100, 0, 0), (103, 30, north), (111, 30, north), (114, 60, 0)
    return wander(rng, times, 600, 1) + along(times, *spring, (280, 60, 0), (286, 0, 0))


def forager(rng, times, trips, error=10.0):
    """Loops from a nest at 0, 0. Each trip is (start hour, hours, reach km, bearing)."""
    xy = rng.normal(0, error, (len(times), 2))
    for start, hours, reach, bearing in trips:
        phase = np.clip((times / 3600 - start) / hours, 0, 1)
        out = 1000 * reach * np.sin(np.pi * phase)
        angle = np.radians(bearing) + 0.4 * (phase - 0.5)
        xy += out[:, None] * np.column_stack([np.sin(angle), np.cos(angle)])
    return xy


def as_table(**animals):
    """Fixes from name=(seconds, metres), starting on 1 January 2021."""
    return pd.concat(
        [
            pd.DataFrame(
                {
                    "animal": name,
                    "time": pd.Timestamp("2021-01-01") + pd.to_timedelta(times, unit="s"),
                    "x": xy[:, 0] + ORIGIN[0],
                    "y": xy[:, 1] + ORIGIN[1],
                }
            )
            for name, (times, xy) in animals.items()
        ],
        ignore_index=True,
    )
