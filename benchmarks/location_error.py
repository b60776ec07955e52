"""The correction for location error: recovery, false positives, and SIMEX beside it."""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import package
import pandas as pd
from error_rates import gathered, with_interval
from error_studies import Scenario
from studies import habitat_tests, real_track, unrelated_rasters

from movehab.core import api
from movehab.core.landscape.landscape import Landscape
from movehab.core.runtime.journal import Journal
from movehab.core.selection.analysis import prepare_sampling
from movehab.core.selection.fit import estimate
from movehab.core.settings import Behaviour, Selection, Smoothing
from movehab.core.workflows.imputation import fit_with_error

STEPS, POINTS = (Scenario(method, error=100, grain=200, fixes=800) for method in ("issf", "rsf"))
STATES = Scenario("hmm", error=15, grain=50, slope=1.0, fixes=1200)
CLASS = {"cover": 0.1, "slope": 1.0}
# Each with its number of studies.
SCENARIOS = {
    "iSSF": (STEPS, 50),
    "iSSF, error 50 m, grain 80 m": (replace(STEPS, error=50, grain=80), 20),
    "iSSF, error 200 m, grain 400 m": (replace(STEPS, error=200, grain=400), 20),
    "iSSF, rare class": (replace(STEPS, **CLASS), 20),
    "iSSF, error not stated": (replace(STEPS, stated=False), 20),
    "iSSF, half missing, uneven errors": (replace(STEPS, argos=True), 20),
    "iSSF, error 200 m, grain 100 m": (replace(STEPS, error=200, grain=100), 10),
    "RSF": (POINTS, 20),
    "RSF, error 200 m": (replace(POINTS, error=200), 20),
    "RSF, rare class, 5 animals": (replace(POINTS, **CLASS, animals=5, fixes=160), 20),
    "RSF, half missing, uneven errors": (replace(POINTS, argos=True), 20),
    "HMM": (STATES, 20),
    "HMM, error 30 m": (replace(STATES, error=30), 20),
    "HMM, error 60 m": (replace(STATES, error=60), 10),
    "iSSF, error 10 m, not stated": (replace(STEPS, error=10, stated=False), 10),
    "RSF, error not stated": (replace(POINTS, stated=False), 20),
    "HMM, error 30 m, not stated": (replace(STATES, error=30, stated=False), 20),
}
SEALS = {"elephant seal": 1440, "two elephant seals": 1440}  # with their intervals in minutes


def slope_of(scenario, fixes, landscape):
    """With the fixes taken as exact."""
    if scenario.method == "hmm":
        model = api.fit_hmm(fixes, list(landscape.layers.values()), **scenario.sampling)
        return api.coefficients(model).estimate[scenario.term]
    settings, journal = Selection(scenario.method, **scenario.sampling), Journal()
    used, draw = prepare_sampling(fixes, landscape.frame, settings, journal)
    return estimate(draw(used, 1, 1, journal), settings, landscape, journal).fit.coefficients[0]


def simulated(number, name):
    scenario = SCENARIOS[name][0]
    true, seen, rasters = scenario.simulate(
        np.random.default_rng([number, zlib.crc32(name.encode())])
    )
    return scenario, true, seen, Landscape.of(rasters)


def recovered(number, name):
    scenario, true, seen, landscape = simulated(number, name)
    smoothing = Smoothing(60, error_field="sd" if scenario.stated else "", n_draws=10)
    if scenario.method == "hmm":
        settings, truth = Behaviour(**scenario.sampling), -scenario.slope
    else:
        settings, truth = Selection(scenario.method, **scenario.sampling), scenario.slope
    seen = seen.drop(columns=[] if scenario.stated else "sd").reset_index(drop=True)
    table = fit_with_error(seen, landscape, smoothing, settings, Journal()).tables["location_error"]
    plain, row = table[table.term == scenario.term].itertuples()
    shares = np.array([slope_of(scenario, true, landscape), plain.estimate, row.estimate]) / truth
    return [
        (*shares, row.information_kept, *(one.lower < truth < one.upper for one in (plain, row)))
    ]


def recovery(names=SCENARIOS):
    print("Mean estimates as shares of the truth, and the studies whose interval covers it")
    for name in names:
        columns = ["exact", "uncorrected", "corrected", "kept", "covered_before", "covered"]
        table = gathered(partial(recovered, name=name), SCENARIOS[name][1], columns)
        means = ", ".join(f"{column} {table[column].mean():.2f}" for column in columns[:4])
        print(
            f"{name}: {means}; corrected - exact ± {(table.corrected - table.exact).sem():.3f}; "
            f"covered {table.covered_before.sum()} then {table.covered.sum()} of {len(table)}",
            flush=True,
        )


def extrapolated(number, name):
    """SIMEX: more error is added to the fixes, and a parabola leads back to none."""
    scenario, true, seen, landscape = simulated(number, name)
    rng, added, slopes = np.random.default_rng(number), [0, 0.5, 0.5, 1, 1, 2, 2], []
    for share in added:
        x, y = rng.normal(0, scenario.error * np.sqrt(share), (2, len(seen)))
        slopes.append(slope_of(scenario, seen.assign(x=seen.x + x, y=seen.y + y), landscape))
    simex = np.polyval(np.polyfit(added, slopes, 2), -1)
    return [np.array([slope_of(scenario, true, landscape), slopes[0], simex]) / scenario.slope]


def simex():
    for name in ("iSSF", "iSSF, rare class"):
        table = gathered(partial(extrapolated, name=name), 20, ["exact", "as seen", "SIMEX"])
        print(name, table.mean().round(2).to_dict(), f"± {(table.SIMEX - table.exact).sem():.3f}")


def unrelated(number):
    name, method = list(SEALS)[number % 2], ("issf", "rsf", "hmm")[number % 3]
    fixes, options = real_track(name), Scenario(method, 0, 0).sampling
    rasters = unrelated_rasters(np.random.default_rng([number, 2]), fixes, 200)[:3]
    try:
        model = api.fit_with_error(fixes, rasters, method, SEALS[name], 5, **options)
    except api.MoveHabError as error:
        print(f"Refused: {name}, landscape {number}, {method}. {error}")
        return []
    tests = habitat_tests(model, rasters).dropna(subset="p")
    return [(number, method, row.p < 0.05, row.lower * row.upper > 0) for row in tests.itertuples()]


def absent(number):
    scenario = replace((STEPS, POINTS)[number % 2], slope=0.0, fixes=300)
    row = scenario.fit(*scenario.simulate(np.random.default_rng([number, 3]))[1:], 5).estimates[0]
    return [(number, scenario.method, row.p < 0.05, row.lower * row.upper > 0)]


def false_positives():
    for work, count in [(absent, 60), *([(unrelated, 60)] if package.SHARED.is_dir() else [])]:
        table = gathered(work, count, ["study", "model", "significant", "excludes_zero"])
        for model, rows in pd.concat([table, table.assign(model="all")]).groupby("model"):
            rate = with_interval(rows.significant, rows.study)
            print(
                f"{work.__name__}, {model}: p < 0.05 in {rate} % of {len(rows)}; the interval "
                f"excludes 0 in {rows.excludes_zero.sum()}",
                flush=True,
            )


def run():
    recovery()
    false_positives()
    simex()
