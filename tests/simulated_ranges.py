"""Residents with a known Gaussian range."""

import numpy as np
import pandas as pd
from scipy.linalg import expm

from movehab.core.landscape.grid import Grid

SIGMA = np.array([[1.0e6, 2.0e5], [2.0e5, 5.0e5]])
HOUR = 3600.0


def true_area(percent=95, sigma=SIGMA):
    return -2 * np.pi * np.log(1 - percent / 100) * np.sqrt(np.linalg.det(sigma))


def resident(rng, count, gap, tau_position, tau_velocity=0.0, sigma=SIGMA):
    """Times, and (count, 2) places of an OU or OUF process."""
    if tau_velocity:
        rate = 1 / (tau_position * tau_velocity)
        carry = expm(gap * np.array([[0, 1], [-rate, -1 / tau_position - 1 / tau_velocity]]))
        steady = np.diag([1, rate])
    else:
        carry, steady = np.array([[np.exp(-gap / tau_position)]]), np.eye(1)
    kicks = np.linalg.cholesky(steady - carry @ steady @ carry.T) @ rng.normal(
        size=(count, len(carry), 2)
    )
    state, places = np.sqrt(steady) @ rng.normal(size=(len(carry), 2)), np.empty((count, 2))
    for row, kick in enumerate(kicks):
        state = carry @ state + kick
        places[row] = state[0]
    return gap * np.arange(count), places @ np.linalg.cholesky(sigma).T


def as_track(times, places, animal="a", centre=(500_000, 6_650_000)):
    x, y = (places + centre).T
    time = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.round(times), unit="s")
    return pd.DataFrame({"animal": animal, "time": time, "x": x, "y": y})


def held_out_score(utilisation, places, held_out):
    """Mean log density over a flat map of the track's box plus 500 m, mixed with 1 % flat."""
    low, high = places.min(axis=0) - 500, places.max(axis=0) + 500
    grid = Grid.of_size((*low, *high), 300**2)
    use, (rows, columns) = utilisation.on(grid), grid.position(*held_out.T)
    density = use[rows.astype(int), columns.astype(int)] / use.mean()
    return float(np.log(0.99 * density + 0.01).mean())
