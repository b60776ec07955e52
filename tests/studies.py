"""Real and simulated studies, and landscapes that have nothing to do with them."""

from functools import cache

import numpy as np
import package
import pandas as pd
import shapely
from scipy import fft
from scipy.signal import lfilter
from simulated import as_fixes, switching_walk

from movehab.core import api

REAL = {
    "elk": "elk/track.csv",
    "fishers": "fisher/track.csv",
    "ringed seal": "seal/track.csv",
    "boobies": "booby/track.csv",
    "mule deer": "mule_deer/track.csv",
    "reindeer": "reindeer/track.csv",
    "elephant seal": "elephant_seal/ellie.csv",
    "two elephant seals": "elephant_seal/sese.csv",
}


@cache
def real_track(name):
    """In metres. The elk have no times, and are taken as daily."""
    from pyproj import Proj

    table = pd.read_csv(package.SHARED / "data" / REAL[name], dtype={"lc": str})
    if name == "elk":
        days = pd.to_timedelta(table.groupby("ID").cumcount(), "D")
        table = table.assign(time=pd.Timestamp("2000-01-01") + days).drop(columns="dist_water")
    table = table.drop(columns=["lon_colony", "lat_colony"], errors="ignore")
    table = table.rename(columns={"longitude": "lon", "latitude": "lat"})
    if "lon" in table:
        x, y = table.pop("lon"), table.pop("lat")
        if name != "ringed seal":
            x, y = Proj(proj="laea", lon_0=x.median(), lat_0=y.median())(x, y)
        table = table.assign(x=x, y=y)
    return api.read_track(table, in_metres=True)


def gaussian_field(rng, shape, length):
    """White noise under a Gaussian filter with an SD of so many cells; its variance is 1."""
    padded = [fft.next_fast_len(int(size + 4 * length), True) for size in shape]
    squared = fft.fftfreq(padded[0])[:, None] ** 2 + fft.rfftfreq(padded[1]) ** 2
    spectrum = fft.rfft2(rng.normal(size=padded)) * np.exp(-2 * (np.pi * length) ** 2 * squared)
    field = fft.irfft2(spectrum, padded)[: shape[0], : shape[1]]
    return field * 2 * np.sqrt(np.pi) * max(length, 0.3)


def unrelated_rasters(rng, fixes, cells=400):
    """A fine and a broad field, two classes and a noisy gradient, scaled to the animals' ranges."""
    spread = fixes.groupby("animal")[["x", "y"]].var()
    radius = np.sqrt(spread.sum(axis=1)).median()
    west, north = fixes.x.min() - radius, fixes.y.max() + radius
    sides = np.array([np.ptp(fixes.y), np.ptp(fixes.x)]) + 2 * radius
    cell = max(radius / 50, np.sqrt(sides.prod()) / cells)
    shape = tuple(np.ceil(sides / cell).astype(int))
    fine, broad, cover = (gaussian_field(rng, shape, k * radius / cell) for k in (0.1, 0.5, 0.25))
    angle, (row, column) = rng.uniform(0, 2 * np.pi), np.indices(shape)
    plane = row * np.sin(angle) + column * np.cos(angle)
    gradient = plane / plane.std() + 0.1 * gaussian_field(rng, shape, 0.1 * radius / cell)
    values = {"fine": fine, "broad": broad, "cover": 1.0 + (cover > 0), "gradient": gradient}
    return [
        api.raster(name, band, west, north, cell, name == "cover") for name, band in values.items()
    ]


def land_cover(rng, fixes):
    """Ten unrelated classes, each about half as common as the last."""
    field = unrelated_rasters(rng, fixes)[0]
    edges = np.quantile(field.values, 1 - 0.5 ** np.arange(1, 10))
    classes = 1.0 + np.searchsorted(edges, field.values)
    return [api.raster("cover", classes, field.grid.west, field.grid.north, field.grid.dx, True)]


def wander(rng, fixes, animals, sd, memory):
    """(fixes, animals) places of an Ornstein-Uhlenbeck walk about 0; `memory` is in fixes."""
    kept = np.exp(-1 / memory)
    kicks = rng.normal(size=(fixes + 5 * memory, animals, 2)) @ [1, 1j] * np.sqrt(1 - kept**2)
    return sd * lfilter([1], [1, -kept], kicks, axis=0)[-fixes:]


def herd(rng, animals=8, fixes=300):
    return as_fixes(wander(rng, fixes, 1, 1500, 30) + wander(rng, fixes, animals, 80, 2))


def colony(rng, animals=8, fixes=300):
    """Trips of 20 fixes to a few shared feeding grounds, and back."""
    grounds = rng.uniform(2000, 5000, 3) * np.exp(2j * np.pi * rng.random(3))
    goals = rng.choice(grounds, (fixes // 20, animals)).repeat(20, axis=0)
    away = np.sin(np.arange(fixes) % 20 / 20 * np.pi)[:, None]
    return as_fixes(goals * away + wander(rng, fixes, animals, 300, 3) * (0.1 + away))


def shared_range(rng, animals=8, fixes=300):
    """Independent animals that keep returning to the same few places."""
    sites = rng.normal(0, 1000, (4, 2)) @ [1, 1j]
    goals = rng.choice(sites, (fixes // 15, animals)).repeat(15, axis=0)
    return as_fixes(lfilter([0.4], [1, -0.6], goals, axis=0) + wander(rng, fixes, animals, 300, 4))


def separate_ranges(rng, animals=8, fixes=300):
    centres = 7000 * (np.arange(animals) % 3 + 1j * (np.arange(animals) // 3))
    return as_fixes(centres + wander(rng, fixes, animals, 700, 10))


def unlike_animals(rng, animals=6, fixes=300):
    """They differ in how often they switch, and each has a region of its own."""
    rates = np.exp(rng.normal(-2.3, 0.8, (2, animals))).clip(max=0.6)
    track = switching_walk(rng, fixes, animals, leave=lambda state, _, which: rates[state, which])
    offsets = rng.normal(0, 8000, (animals, 2)).repeat(fixes, axis=0)
    return track.assign(x=track.x + offsets[:, 0], y=track.y + offsets[:, 1]).drop(columns="truth")


SIMULATED = {
    "herd": herd,
    "colony": colony,
    "shared range": shared_range,
    "separate ranges": separate_ranges,
    "unlike animals": unlike_animals,
}
FITS = {"RSF": api.fit_rsf, "iSSF": api.fit_issf, "HMM": api.fit_hmm}


def habitat_tests(model, rasters):
    table = api.coefficients(model)
    return table[table.index.str.contains("|".join(raster.name for raster in rasters))]


def study(name, rng):
    return real_track(name) if name in REAL else SIMULATED[name](rng)


SD, CELL, SIDE = 1000.0, 50.0, 240  # a resident's range on each axis, and the rasters


def raster_of(name, values):
    return api.raster(name, values, 0, len(values) * CELL, CELL)


def residents(rng, log_weights, animals=1, fixes=600, memory=3):
    """(fixes, animals) places whose stationary law is a Gaussian times exp(log_weights).

    Each proposal is an Ornstein-Uhlenbeck step, which Metropolis' rule accepts by habitat alone.
    """
    side, substeps = len(log_weights) * CELL, 4
    centres = side / 2 * (1 + 1j) + rng.uniform(-1, 1, (animals, 2)) @ [1, 1j] * (side / 2 - 5 * SD)
    kept, place, path = np.exp(-1 / memory / substeps), centres, []

    def habitat(places):
        row, column = (side - places.imag) // CELL, places.real // CELL
        return log_weights[tuple(np.clip([row, column], 0, len(log_weights) - 1).astype(int))]

    kicks = rng.normal(size=((fixes + 30) * substeps, animals, 2)) @ [1, 1j]
    for kick, chance in zip(kicks, np.log(rng.random(kicks.shape)), strict=True):
        proposed = centres + kept * (place - centres) + SD * np.sqrt(1 - kept**2) * kick
        place = np.where(chance < habitat(proposed) - habitat(place), proposed, place)
        path.append(place)
    return np.array(path[30 * substeps :: substeps])


def habitat_switchers(rng, field, slope, animals=1, fixes=500):
    """Two-state animals on a field that wraps around; it changes their odds of settling."""
    place = rng.uniform(0.4, 0.6, (animals, 2)) @ [1, 1j] * len(field) * CELL
    heading, fast, path = np.zeros(animals), np.zeros(animals, bool), []
    for _ in range(fixes):
        row, column = (len(field) - place.imag / CELL) // 1, place.real // CELL
        here = field[tuple(np.mod([row, column], len(field)).astype(int))]
        fast ^= rng.random(animals) < 1 / (1 + np.exp(1.8 - slope * here * fast))
        path.append(place)
        heading = heading + rng.vonmises(0, np.where(fast, 2, 0.3))
        place = place + rng.gamma(2.5, np.where(fast, 60, 12)) * np.exp(1j * heading)
    return as_fixes(np.array(path))


def held_out_score(animal):
    """A fisher's second half under the use map of its first, against a flat map of its box."""
    folder = package.SHARED / "data" / "fisher"
    fixes = api.read_track(folder / "track.csv", crs=5070)
    fixes = fixes[fixes.animal == animal]
    first, second = fixes.iloc[: len(fixes) // 2], fixes.iloc[len(fixes) // 2 :]
    rasters = [folder / "elevation.tif", folder / "popden.tif"]
    box = shapely.box(
        fixes.x.min() - 500, fixes.y.min() - 500, fixes.x.max() + 500, fixes.y.max() + 500
    )
    (use,), grid = api.predict_map(api.fit_issf(first, rasters), rasters, area=box)
    row, column = grid.position(second.x.to_numpy(), second.y.to_numpy())
    relative = np.nan_to_num(use / np.nanmean(use))[row.astype(int), column.astype(int)]
    return np.log(0.01 + 0.99 * relative).mean()
