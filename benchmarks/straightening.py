"""Turns that depend on the step's length: recovery, false positives, and maps."""

import zlib
from functools import partial

import numpy as np
import package
import pandas as pd
from error_rates import gathered, with_interval
from kernel_studies import (
    by_length,
    selecting_walk,
    straightening_model,
    two_gaits,
    visits,
    with_shifted_turns,
)
from simulated import as_fixes, fields, landscape_of, total_variation
from studies import habitat_tests, real_track, unrelated_rasters

from movehab.core import api
from movehab.core.maps.predict import predict
from movehab.core.maps.surface import scene_for
from movehab.core.maps.terrain import Terrain
from movehab.core.maps.use import local_use
from movehab.core.runtime.journal import Journal
from movehab.core.selection.movement import STRAIGHTENING
from movehab.core.settings import Mapping

# The kernel, its straightening if it has one, and the number of tracks.
TRUTHS = {
    "straightening 1": (by_length(0.8, 1), 1, 60),
    "straightening 0": (by_length(0.8, 0), 0, 200),
    "two gaits": (two_gaits, np.nan, 60),
}
TRACKS = ("elk", "fishers", "ringed seal", "boobies", "mule deer", "reindeer")
fit = partial(api.fit_issf, turn_distribution="by_length", n_controls=15)


def recovered(number, name):
    rng = np.random.default_rng([number, zlib.crc32(name.encode())])
    (kernel, straightening, _), values = TRUTHS[name], fields(rng, scale=3)[0]
    fixes = as_fixes(selecting_walk(rng, values / 2, kernel, 400, 1))
    table = api.coefficients(fit(fixes, [api.raster("a", values, 0, 25_600, 100)]))
    return [
        (name, term, table.estimate[term], table.lower[term] < truth < table.upper[term])
        for term, truth in (("a", 0.5), (STRAIGHTENING, straightening))
        if np.isfinite(truth)
    ]


def some_animals(number, rng):
    """Up to six animals of a real study."""
    fixes = real_track(TRACKS[number % len(TRACKS)])
    chosen = rng.permutation(fixes.animal.unique())[: rng.integers(1, 7)]
    return fixes[fixes.animal.isin(chosen)].groupby("animal").head(400)


def unrelated(number):
    rng = np.random.default_rng([number, 1])
    fixes = some_animals(number, rng)
    rasters = unrelated_rasters(rng, fixes, 150)[:3]
    return [(number, p < 0.05) for p in habitat_tests(fit(fixes, rasters), rasters).p.dropna()]


def shifted(number):
    rng = np.random.default_rng([number, 2])
    model = fit(with_shifted_turns(rng, some_animals(number, rng)), [])
    return [(number, api.coefficients(model).p[STRAIGHTENING] < 0.05)]


def maps():
    values, rows = fields(np.random.default_rng(1), size=48, scale=3), []
    for straightening in (0.5, 2.0):
        kernel, rng = by_length(0.5, straightening), np.random.default_rng(1)
        path = selecting_walk(rng, values[0] / 2, kernel, 1500, 3000)[500:]
        halves, exact = [visits(half, 48) for half in np.split(path, 2, axis=1)], visits(path, 48)
        model, plain = (straightening_model(0.5, 0.5, slope, 48) for slope in (straightening, 0))
        scene = scene_for(model, landscape_of(values))
        uses = {
            "solved": predict(model, scene, Mapping(), Journal()).array()[0],
            "simulated": predict(
                model, scene, Mapping(map_type="simulated_use"), Journal()
            ).array()[0],
            "local": local_use(Terrain.of(model, scene), Mapping(), Journal()),
            "independent": predict(plain, scene, Mapping(), Journal()).array()[0],
        }
        row = {name: total_variation(use, exact) for name, use in uses.items()}
        rows.append({"straightening": straightening, **row, "noise": total_variation(*halves) / 2})
    print("Total variation on 4 x 4 blocks of 48 x 48 cells, against 3 million exact steps")
    print(pd.DataFrame(rows).round(3).to_string(index=False))


def recovery():
    columns = ["truth", "term", "estimate", "covered"]
    table = pd.concat(
        gathered(partial(recovered, name=name), TRUTHS[name][2], columns) for name in TRUTHS
    )
    print("Tracks of 400 fixes; the habitat's slope is 0.5")
    summary = {"estimate": "mean", "covered": with_interval}
    print(table.groupby(columns[:2], sort=False).agg(summary).round(3).to_string())


def false_positives():
    if not package.SHARED.is_dir():
        print("Skipped: the real tracks in ../shared are absent.")
        return
    for work, count in ((unrelated, 60), (shifted, 180)):
        table = gathered(work, count, ["study", "significant"])
        rate = with_interval(table.significant, table.study)
        print(f"{work.__name__}: {rate} % of {len(table)} tests")


def run():
    recovery()
    false_positives()
    maps()
