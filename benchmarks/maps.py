"""How well the default use map predicts real animals, and how much noise simulated maps have."""

import numpy as np
import package
import pandas as pd
from simulated import UNSOLVABLE, landscape_of, tiled_walk, total_variation
from studies import held_out_score

from movehab.core import api
from movehab.core.example import example
from movehab.core.maps.predict import predict
from movehab.core.maps.ranges import range_use
from movehab.core.maps.surface import scene_for
from movehab.core.runtime.journal import Journal
from movehab.core.settings import Mapping


def run():
    data = example(seed=1)
    rasters = [data.forage, data.landcover]
    model = api.fit_issf(data.fixes, rasters)
    maps = [api.predict_map(model, rasters, map_type="corridor", seed=seed)[0] for seed in (1, 2)]
    one, other = (values[np.isfinite(values)] for values in maps)
    print(f"Two seeds' corridors on the example correlate at {np.corrcoef(one, other)[0, 1]:.3f}")
    if not package.SHARED.is_dir():
        print("Skipped: the fishers in ../shared are absent.")
        return
    scores = {animal: held_out_score(animal) for animal in ("F1", "F2", "M1", "M4")}
    scores["mean"] = np.mean(list(scores.values()))
    print("Held-out score of the use map:", ", ".join(f"{k} {v:.2f}" for k, v in scores.items()))


def _errors_of(name):
    """The truth is the long simulation, averaged over the inner 36 tiles."""
    model, values = tiled_walk(name, side=64, tiles=8)
    scene = scene_for(model, landscape_of(values))
    plain, use = (
        predict(model, scene, Mapping(map_type=kind), Journal())
        for kind in ("potential_use", "use")
    )
    (simulated,) = plain.array()
    tile = simulated.reshape(8, 64, 8, 64)[1:-1, :, 1:-1].sum(axis=(0, 2))
    truth, *others = (
        range_use(model.haunts, model.haunts.share, potential, use.grid)
        for potential in (np.tile(tile, (8, 8)), simulated, np.ones(simulated.shape))
    )
    return [total_variation(one, truth, 1) for one in (use.array()[0], *others)]


def simulated_maps():
    errors = pd.DataFrame(map(_errors_of, UNSOLVABLE), UNSOLVABLE, ["default", "long", "ranges"])
    print("Total variation from the truth on 512 x 512 cells: of the default map, of the longest")
    print("simulation without pooling, and of the ranges alone")
    print(errors.round(3).to_string())
