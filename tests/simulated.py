"""Animals with known parameters, simulated without any of the product's own movement code."""

import numpy as np
import pandas as pd
from scipy import ndimage

from movehab.core.landscape.grid import Grid
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.rasters import Raster

CELL = 100.0


def fields(rng, count=1, size=256, scale=5.0, correlation=0.7):
    """Standardised random fields, (count, rows, columns), correlated in pairs."""
    noise = ndimage.gaussian_filter(rng.normal(size=(count + 1, size, size)), (0, scale, scale), mode="wrap")
    mixed = np.sqrt(correlation) * noise[0] + np.sqrt(1 - correlation) * noise[1:]
    return (mixed - mixed.mean(axis=(1, 2), keepdims=True)) / mixed.std(axis=(1, 2), keepdims=True)


def landscape_of(values, names="abc"):
    rows, columns = values.shape[1:]
    grid = Grid(0, rows * CELL, CELL, CELL, columns, rows)
    return Landscape.of(Raster.of(name, grid, own) for name, own in zip(names, values, strict=False))


def lookup(surface, places):
    """The cell's value, and -inf off the raster."""
    row = np.floor(len(surface) - places.imag / CELL).astype(int)
    column = np.floor(places.real / CELL).astype(int)
    inside = (row >= 0) & (row < surface.shape[0]) & (column >= 0) & (column < surface.shape[1])
    return np.where(inside, surface[row * inside, column * inside], -np.inf)


def walk(rng, surface, slopes, fixes=300, home=None, kappa=0.8, scale=100.0, candidates=200):
    """(fixes, animals) places as x + iy. Steps are gamma(2, scale); `home` is a range's SD."""
    slopes = np.asarray(slopes, float)[:, None]
    count, middle = len(slopes), len(surface) * CELL / 2
    centre = middle * (1 + 1j) + rng.uniform(-0.2, 0.2, (count, 2)) @ [middle, 1j * middle]
    place, heading, path = centre, rng.uniform(-np.pi, np.pi, count), []
    for _ in range(fixes + 20):
        headings = heading[:, None] + rng.vonmises(0, kappa, (count, candidates))
        ends = place[:, None] + rng.gamma(2, scale, (count, candidates)) * np.exp(1j * headings)
        value = lookup(surface, ends)
        eta = np.where(np.isfinite(value), slopes * np.nan_to_num(value, neginf=0), -np.inf)
        if home:
            eta -= np.abs(ends - centre[:, None]) ** 2 / (4 * home**2)
        picked = np.arange(count), np.argmax(eta + rng.gumbel(size=eta.shape), axis=1)
        place, heading = ends[picked], headings[picked]
        path.append(place)
    return np.array(path[20:])


def as_fixes(path):
    """Hourly fixes of the columns of a path."""
    path = path.reshape(len(path), -1)
    times = np.datetime64("2024-03-01", "ms") + np.arange(len(path)) * np.timedelta64(1, "h")
    names = [f"a{number:03}" for number in range(path.shape[1])]
    return pd.DataFrame(
        {
            "animal": np.repeat(names, len(path)).astype(object),
            "time": np.tile(times, path.shape[1]),
            "x": path.T.ravel().real,
            "y": path.T.ravel().imag,
        }
    )


def switching_walk(rng, fixes=1000, animals=1, means=(50, 500), leave=None, kappas=(0.3, 3)):
    """Two-state tracks and their states. `leave(state, t, animal)` is the chance of a switch."""
    leave = leave or (lambda state, t, animal: 0.1)
    states = np.zeros((fixes, animals), int)
    for t in range(1, fixes):
        switches = rng.random(animals) < leave(states[t - 1], t, np.arange(animals))
        states[t] = states[t - 1] ^ switches
    lengths = rng.gamma(2.5, np.array(means)[states] / 2.5)
    headings = rng.vonmises(0, np.array(kappas)[states]).cumsum(axis=0)
    moves = lengths * np.exp(1j * headings)
    return as_fixes(moves.cumsum(axis=0) - moves).assign(truth=states.T.ravel() + 1)


def noisy_walk(rng, count=300, tau=6 * 3600.0, speed=0.8, gap=3 * 3600.0, fine=60.0):
    """Irregular times, and a function that gives the true place at any time (Euler, by minutes)."""
    from scipy.signal import lfilter

    times = np.round(np.cumsum(rng.exponential(gap, count) + 120))
    clock = np.arange(0, times[-1] + 2 * fine, fine)
    kept = np.exp(-fine / tau)
    kicks = rng.normal(size=(len(clock), 2)) @ [1, 1j] * speed * np.sqrt(1 - kept**2)
    places = np.cumsum(lfilter([1], [1, -kept], kicks)) * fine
    return times, lambda at: np.interp(at, clock, places)
