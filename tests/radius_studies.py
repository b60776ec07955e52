"""Animals that respond to a known radius, and layers that have nothing to do with a track."""

import numpy as np
import shapely
from scipy import signal
from simulated import as_fixes, walk
from studies import (
    CELL,
    SIDE,
    gaussian_field,
    habitat_switchers,
    raster_of,
    residents,
    unrelated_rasters,
)

from movehab.core import api

RADIUS = 300.0


def random_roads(rng, bounds, count):
    """Winding lines, each about as long as the area is wide."""
    low, high = np.reshape(bounds, (2, 2))
    headings = rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.25, (count, 30)).cumsum(axis=1)
    paths = (np.exp(1j * headings) * (high - low).max() / 30).cumsum(axis=1)
    paths += (rng.uniform(low, high, (count, 2)) @ [1, 1j] - paths[:, 15])[:, None]
    return shapely.multilinestrings(shapely.linestrings(paths.real, paths.imag))


def known_response(rng, function):
    """A term, its layers, and the log weight of each cell, computed without MoveHab."""
    if function == "decay":
        roads = random_roads(rng, (0, 0, SIDE * CELL, SIDE * CELL), 10)
        y, x = (np.indices((SIDE, SIDE)) + 0.5) * CELL
        metres = shapely.distance(shapely.points(x, y[::-1]), roads)
        return (
            "decay(roads, auto)",
            {"rasters": [], "layers": {"roads": roads}},
            -2.5 * np.exp(-metres / RADIUS),
        )
    field = gaussian_field(rng, (SIDE, SIDE), 1.5)
    disc = np.hypot(*np.mgrid[-6:7, -6:7]) * CELL <= RADIUS
    means = signal.convolve(field, disc, "same") / signal.convolve(1 + 0 * field, disc, "same")
    return "mean(ndvi, auto)", {"rasters": [raster_of("ndvi", field)]}, 0.6 * means / means.std()


def track_on(rng, log_weights, model, animals=1, fixes=600):
    if model == "RSF":
        return as_fixes(residents(rng, log_weights, animals, fixes))
    if model == "HMM":  # many short tracks, which keep to the raster
        return habitat_switchers(rng, log_weights / log_weights.std(), 1.5, animals * 4, fixes // 4)
    # `walk` has cells twice as large, so its steps are doubled and its places halved.
    return as_fixes(
        walk(rng, log_weights, [1] * animals, fixes, home=2000, scale=250, candidates=60) / 2
    )


def unrelated_layers(rng, fixes):
    """The rasters of the other studies, and roads about half a range apart."""
    rasters = unrelated_rasters(rng, fixes)
    bounds = rasters[0].grid.bounds
    radius = np.sqrt(fixes.groupby("animal")[["x", "y"]].var().sum(axis=1)).median()
    count = int(np.clip(2 * min(bounds[2] - bounds[0], bounds[3] - bounds[1]) / radius, 5, 200))
    return {"rasters": rasters, "layers": {"roads": random_roads(rng, bounds, count)}}


def fitted(model, fixes, layers, formula, **options):
    fit = {"RSF": api.fit_rsf, "iSSF": api.fit_issf, "HMM": api.fit_hmm}[model]
    return fit(fixes, formula=formula, **layers, **options)
