"""How well the default use map predicts real animals, and how far corridors depend on the seed."""

import numpy as np
import package
from studies import held_out_score

from movehab.core import api
from movehab.core.example import example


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
