"""What honesty costs: bias, coverage and power of the defaults where there is an effect."""

from functools import partial

import numpy as np
import pandas as pd
from error_rates import gathered, with_interval
from simulated import as_fixes
from studies import (
    CELL,
    SD,
    SIDE,
    gaussian_field,
    habitat_switchers,
    raster_of,
    residents,
)

from movehab.core import api

BROAD = 0.5 * np.sqrt(2) * SD / CELL  # half the RMS radius, in cells


def outcome(model, term, truth):
    row = api.coefficients(model).loc[term]
    return [(row.estimate, row.lower <= truth <= row.upper, row.p < 0.05, row.naive_p < 0.05)]


def on_a_broad_covariate(number, animals, slope=0.5, longest=1):
    rng = np.random.default_rng([number, animals])
    field = gaussian_field(rng, (SIDE + 40 * (animals - 1),) * 2, BROAD)
    fixes = as_fixes(residents(rng, slope * field, animals, 600 if longest == 1 else 100 * longest))
    if longest > 1:
        fixes = fixes[(fixes.animal == "a000") | (fixes.groupby("animal").cumcount() < 100)]
    return outcome(api.fit_rsf(fixes, [raster_of("a", field)]), "a", slope)


def beside_a_road(number, slope=-1.5):
    rng = np.random.default_rng([number, 300])
    distance = np.abs(np.indices((SIDE, SIDE))[0] + 0.5 - SIDE / 2) * CELL
    road = np.exp(-distance / 300)
    fixes = as_fixes(residents(rng, slope * road))
    return outcome(api.fit_rsf(fixes, [raster_of("road", road)]), "road", slope)


def switching(number, animals, slope):
    rng = np.random.default_rng([number, animals, 2])
    field = gaussian_field(rng, (3 * SIDE,) * 2, 6)
    fixes = habitat_switchers(rng, field, slope, animals, 600 // animals)
    return outcome(api.fit_hmm(fixes, [raster_of("a", field)]), "2->1:a", slope)


CASES = {
    "RSF, one resident, 0.5": (partial(on_a_broad_covariate, animals=1), 200),
    "RSF, eight residents, 0.5": (partial(on_a_broad_covariate, animals=8), 100),
    "RSF, one of six tracked ten times as long, 0.5": (
        partial(on_a_broad_covariate, animals=6, longest=10),
        100,
    ),
    "RSF, a road, -1.5": (beside_a_road, 100),
    "HMM, one animal, 0.4": (partial(switching, animals=1, slope=0.4), 300),
    "HMM, six animals, 0.4": (partial(switching, animals=6, slope=0.4), 200),
}


def with_effects():
    rows = {}
    for name, (work, count) in CASES.items():
        table = gathered(work, count, ["estimate", "covered", "power", "naive power"])
        half = 1.96 * table.estimate.sem()
        rows[name] = {"studies": count, "mean": f"{table.estimate.mean():.2f} ± {half:.2f}"}
        rows[name] |= {key: with_interval(table[key]) for key in table.columns[1:]}
    print(pd.DataFrame(rows).T.to_string())
