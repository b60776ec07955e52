"""Animals among lines, simulated without any of the product's own movement or crossing code."""

from dataclasses import replace

import numpy as np
import shapely
from simulated import CELL, known_model, landscape_of, lookup

from movehab.core.connectivity.ground import terrain_of
from movehab.core.connectivity.walk import Walk
from movehab.core.design.design import Design, Span
from movehab.core.landscape.vectors import Features
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Mapping

CANDIDATES = 40


def fence(x, low, high):
    return shapely.LineString([(x, low), (x, high)])


def over(line, starts, ends):
    """Whether steps cross a line that runs from south to north."""
    x, low, _, high = line.bounds
    with np.errstate(all="ignore"):
        y = starts.imag + (ends - starts).imag * (x - starts.real) / (ends - starts).real
    return ((starts.real < x) != (ends.real < x)) & (y >= low) & (y <= high)


def stepped(rng, places, headings, surface, kappa, lines=(), speeds=None, candidates=CANDIDATES):
    """Steps are gamma(2, 100 m). `lines` are pairs of a line and the log odds of crossing it.

    `speeds` is a surface of what is added to the gamma's shape, at the step's start.
    """
    shape = len(places), candidates
    headings = headings[:, None] + rng.vonmises(np.pi * (kappa < 0), abs(kappa), shape)
    shapes = 2 if speeds is None else 2 + lookup(speeds, places)[:, None]
    ends = places[:, None] + rng.gamma(shapes, 100, shape) * np.exp(1j * headings)
    eta = lookup(surface, ends)
    for line, log_odds in lines:
        eta = eta + np.where(over(line, places[:, None], ends), log_odds, 0)
    picked = np.arange(len(places)), np.argmax(eta + rng.gumbel(size=shape), axis=1)
    return np.where(np.isfinite(eta[picked]), ends[picked], places), headings[picked]


def tracks(rng, surface, lines, animals=4, fixes=400, kappa=0.5):
    """(fixes, animals) places."""
    places = rng.uniform(0.3, 0.7, (animals, 2)) @ [1, 1j] * len(surface) * CELL
    headings, path = rng.uniform(-np.pi, np.pi, animals), []
    for _ in range(fixes):
        places, headings = stepped(rng, places, headings, surface, kappa, lines, candidates=150)
        path.append(places)
    return np.array(path)


def journeys(rng, surface, starts, goal, kappa, lines=(), speeds=None):
    """Each walker's steps to a `goal` cell, and their mean net flow (east + i north)."""
    places, headings = starts, rng.uniform(-np.pi, np.pi, len(starts))
    size, times, flow, step = len(surface), [], np.zeros(surface.size, complex), 0
    while len(places):
        ends, headings = stepped(rng, places, headings, surface, kappa, lines, speeds)
        moves, step = (ends - places) / CELL, step + 1
        for share in (np.arange(4) + rng.random()) / 4:
            at = places / CELL + share * moves
            cells = (size - at.imag).astype(int) * size + at.real.astype(int)
            flow += np.bincount(cells, moves.real / 4, size**2)
            flow += 1j * np.bincount(cells, moves.imag / 4, size**2)
        going = lookup(goal * 1.0, ends) < 1
        times += [step] * np.count_nonzero(~going)
        places, headings = ends[going], headings[going]
    return np.array(times), flow.reshape(surface.shape) / len(starts)


def model_of(terms, size, kappa=0.0):
    """With the coefficients of `terms`, each of which has a standard error of 0.1."""
    model = known_model(0, kappa, size)
    columns = Design(" + ".join(terms)).columns
    spans = {name: Span(-9, 9, [0] * 5) for name in columns}
    spans |= {"step_length": Span(1e-9, 1e9, [170] * 5)} if "step_length" in spans else {}
    return replace(
        model,
        design=Design(" + ".join(terms), spans),
        coefficients=np.array(list(terms.values()), float),
        covariance=0.01 * np.eye(len(terms)),
        dof=np.full(len(terms), 1e9),
    )


def ground(values, roads=(), barriers=()):
    """A raster 'a', with lines 'roads'."""
    landscape = replace(landscape_of(values[None]), barriers=np.array(barriers, object))
    return landscape.with_layer(Features("roads", np.array(roads, object))) if roads else landscape


def walk_of(model, landscape):
    """On the raster's own cells."""
    grid = landscape.layers["a"].grid
    settings = Mapping(map_effects="as_fitted")
    terrain, mix = terrain_of(model, landscape, None, shapely.box(*grid.bounds), settings)
    return Walk(terrain, grid, mix, Journal())
