"""Animals with known parameters, simulated without any of the product's own movement code."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.signal import lfilter

from movehab.core.design.design import Design, Span
from movehab.core.design.origin import Origin
from movehab.core.landscape.grid import Grid
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.rasters import Raster
from movehab.core.runtime.compiled import kernel
from movehab.core.selection.haunts import Haunts
from movehab.core.selection.kernel import Kernel
from movehab.core.selection.model import SelectionModel
from movehab.core.settings import Selection

CELL = 100.0


def fields(rng, count=1, size=256, scale=5.0, correlation=0.7):
    """Standardised random fields, (count, rows, columns), correlated in pairs."""
    noise = ndimage.gaussian_filter(
        rng.normal(size=(count + 1, size, size)), (0, scale, scale), mode="wrap"
    )
    mixed = np.sqrt(correlation) * noise[0] + np.sqrt(1 - correlation) * noise[1:]
    return (mixed - mixed.mean(axis=(1, 2), keepdims=True)) / mixed.std(axis=(1, 2), keepdims=True)


def landscape_of(values, names="abc"):
    rows, columns = values.shape[1:]
    grid = Grid(0, rows * CELL, CELL, CELL, columns, rows)
    return Landscape.of(
        Raster.of(name, grid, band) for name, band in zip(names, values, strict=False)
    )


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
    times = np.round(np.cumsum(rng.exponential(gap, count) + 120))
    clock = np.arange(0, times[-1] + 2 * fine, fine)
    kept = np.exp(-fine / tau)
    kicks = rng.normal(size=(len(clock), 2)) @ [1, 1j] * speed * np.sqrt(1 - kept**2)
    places = np.cumsum(lfilter([1], [1, -kept], kicks)) * fine
    return times, lambda at: np.interp(at, clock, places)


def known_model(slope, kappa, size, method="issf"):
    """A model of the covariate 'a', with gamma(2, 100 m) steps, on a square of so many cells."""
    origin = Origin("", (0, 0, size * CELL, size * CELL), 0.0, None, ["a000"], 1, "", [])
    design, kernels = (
        Design("a", {"a": Span(-9, 9, [0] * 5)}),
        {"a000": Kernel("gamma", 2, 100, kappa)},
    )
    return SelectionModel(
        Selection(method),
        origin,
        design,
        np.array([slope]),
        np.eye(1),
        np.ones(1),
        "",
        [],
        0,
        1,
        kernels=kernels,
    )


# Of patches in cells, and the terms with their slopes.
UNSOLVABLE = {
    "speed": (3, {"a": 0.5, "start(b):log(step_length)": -0.35}),
    "hour": (2, {"a": 0.3, "b:cos(hour)": 0.9}),
    "turns": (0.7, {"a": 0.4, "start(a):log(step_length)": -0.25, "start(b):cos(turn_angle)": 0.6}),
}


def tiled_walk(name, side, tiles):
    """A model whose use must be simulated, with ranges all over its rasters, which repeat."""
    scale, slopes = UNSOLVABLE[name]
    rng, size = np.random.default_rng(1), side * tiles
    values = np.tile(fields(rng, 2, side, scale, 0.2), (1, tiles, tiles))
    typical = {"step_length": 200, "hour": 12}
    design = Design(" + ".join(slopes))
    spans = {column: Span(-1e4, 1e4, [typical.get(column, 0)] * 5) for column in design.columns}
    places = rng.uniform(0.25, 0.75, (2, 400)) * size * CELL
    haunts = replace(Haunts.of(places, *np.zeros((2, 400), int), True), sd=np.full(400, 1500.0))
    model = replace(
        known_model(0, 1, size),
        design=replace(design, spans=spans),
        coefficients=np.array(list(slopes.values())),
        haunts=haunts,
    )
    return model, values


@kernel
def _rejection_walk(rng, chances, kappa, x, y, steps, burn_in):
    size = len(chances)
    counts = np.zeros((size, size))
    for walker in range(len(x)):
        east, north, heading = x[walker], y[walker], rng.uniform(-np.pi, np.pi)
        for step in range(steps):
            while True:
                turn = rng.uniform(-np.pi, np.pi)
                if np.log(rng.random()) > kappa * np.cos(turn) - abs(kappa):
                    continue
                length = -100 * np.log(rng.random() * rng.random())
                u, v = (
                    east + length * np.cos(heading + turn),
                    north + length * np.sin(heading + turn),
                )
                row, column = int(np.floor(size - v / CELL)), int(np.floor(u / CELL))
                if 0 <= row < size and 0 <= column < size and rng.random() < chances[row, column]:
                    break
            east, north, heading = u, v, heading + turn
            counts[row, column] += step >= burn_in
    return counts


def exact_use(rng, log_weights, kappa, walkers, steps, burn_in, start=None):
    """Visits to each cell after the burn-in. Steps are drawn by rejection, so they are exact."""
    chances = np.nan_to_num(np.exp(log_weights - np.nanmax(log_weights)))
    size = len(chances)
    row, column = np.divmod(rng.choice(size**2, walkers, p=chances.ravel() / chances.sum()), size)
    places = np.full(walkers, start) if start else CELL * (column + 0.5 + 1j * (size - row - 0.5))
    return _rejection_walk(
        rng, chances, float(kappa), places.real.copy(), places.imag.copy(), steps, burn_in
    )


def total_variation(one, other, block=4):
    shares = [np.nan_to_num(use) / np.nansum(use) for use in (one, other)]
    count = len(one) // block
    return (
        np.abs((shares[0] - shares[1]).reshape(count, block, count, block).sum(axis=(1, 3))).sum()
        / 2
    )


def argos_fixes(rng, count=300, ellipses=False):
    """Noisy fixes as Argos reports them, and the function that gives the true places."""
    times, truth = noisy_walk(rng, count)
    if ellipses:
        major, minor, degrees = (
            rng.uniform(500, 6000, count),
            rng.uniform(100, 500, count),
            rng.uniform(0, 180, count),
        )
        errors = (major * rng.normal(size=count) + 1j * minor * rng.normal(size=count)) / np.sqrt(2)
        errors, columns = (
            errors * np.exp(1j * np.radians(90 - degrees)),
            {"smaj": major, "smin": minor, "eor": degrees},
        )
    else:
        kind = rng.integers(4, size=count)
        east, north = np.array([[1, 3.72, 23.9, 44.22], [1, 2.55, 22, 32.53]])[:, kind]
        errors = 120 * east * rng.normal(size=count) + 90j * north * rng.normal(size=count)
        columns = {"lc": np.array(list("31AB"), object)[kind]}
    places = truth(times) + errors
    table = {
        "animal": "a",
        "time": (times * 1000).astype("datetime64[ms]"),
        "x": places.real,
        "y": places.imag,
    }
    return pd.DataFrame(table | columns), truth


def covered(track, truth):
    """Whether each position's 95 % ellipse holds the true one."""
    off = track.x + 1j * track.y - truth(track.time.to_numpy("datetime64[s]").astype(float))
    u, v, r = off.to_numpy().real / track.x_se, off.to_numpy().imag / track.y_se, track.xy_corr
    return (u**2 - 2 * r * u * v + v**2) / (1 - r**2) < -2 * np.log(0.05)
