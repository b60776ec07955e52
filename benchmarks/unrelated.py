"""False positives of the defaults: real and simulated studies on landscapes that they never saw."""

import os
import zlib
from functools import partial
from unittest.mock import patch

import numpy as np
import package
import pandas as pd
from error_rates import gathered, with_interval
from studies import (
    FITS,
    REAL,
    SIMULATED,
    habitat_tests,
    land_cover,
    real_track,
    study,
    unrelated_rasters,
)

from movehab.core import api
from movehab.core.api.inputs import PythonInputs
from movehab.core.checks.criteria import ranking
from movehab.core.inference import sums
from movehab.core.tools.fit import fit_hmm_ssf

LANDSCAPES = int(os.environ.get("LANDSCAPES", 100))
COLUMNS = ["study", "landscape", "model", "term", "p", "naive_p", "note"]


def switching_ssf(fixes, rasters):
    """Without the maps, which would take most of the time."""
    fixes = fixes.groupby("animal").head(9000 // fixes.animal.nunique())
    sample = api.tools.available_steps(fixes, n_controls=31)["output"]
    return fit_hmm_ssf(PythonInputs({"input": sample, "covariates": rasters}, ())).model


ALL_FITS = FITS | {"HMM-SSF": switching_ssf}


def tests_on(number, name, models=FITS, rasters_for=unrelated_rasters):
    rng = np.random.default_rng([number, zlib.crc32(name.encode())])
    fixes = study(name, rng)
    rasters, rows = rasters_for(rng, fixes), []
    for model in models:
        try:
            table = habitat_tests(ALL_FITS[model](fixes, rasters), rasters)
        except api.MoveHabError as error:
            print(f"Refused: {name}, landscape {number}, {model}. {error}")
            continue
        rows += [
            (name, number, model, term, row.p, row.naive_p, row.note)
            for term, row in table.iterrows()
        ]
    return rows


def print_rates(tests):
    untested = tests[tests.p.isna()]
    tests = tests.dropna(subset="p")

    def rate(rows, column="p"):
        return with_interval(rows[column] < 0.05, [rows.study, rows.landscape])

    both = pd.concat(
        [tests, tests.assign(study="all", landscape=tests.study + tests.landscape.map(str))]
    )
    for column in ("p", "naive_p"):
        print(f"\nFalse positives (%) with 95 % intervals, by {column}")
        groups = both.groupby(["study", "model"], sort=False)
        print(pd.Series({key: rate(rows, column) for key, rows in groups}).unstack().to_string())
    print(f"\nOf {len(tests) + len(untested):,} terms, these had no test")
    covariate = untested.term.str.extract("(fine|broad|cover|gradient)", expand=False)
    print(untested.groupby(["study", "model", covariate]).size().to_string())


def false_positives():
    names = [*(REAL if package.SHARED.is_dir() else []), *SIMULATED]
    print_rates(
        pd.concat(
            [gathered(partial(tests_on, name=name), LANDSCAPES, COLUMNS) for name in names],
            ignore_index=True,
        )
    )


def pooled_tests_on(number, name):
    """The HMM's test as on a million fixes, where twenty nearby fixes move as one."""
    with patch.object(sums, "_MOST_ROWS", len(real_track(name)) // 20):
        return tests_on(number, name, ["HMM"])


def pooled_moves():
    if not package.SHARED.is_dir():
        print("Skipped: the real tracks in ../shared are absent.")
        return
    works = (partial(pooled_tests_on, name=name) for name in ("fishers", "mule deer", "reindeer"))
    print_rates(pd.concat([gathered(work, 20, COLUMNS) for work in works], ignore_index=True))


def on_four_studies(models, rasters_for):
    if not package.SHARED.is_dir():
        print("Skipped: the real tracks in ../shared are absent.")
        return
    work = partial(tests_on, models=models, rasters_for=rasters_for)
    names = "fishers", "boobies", "mule deer", "reindeer"
    tables = [gathered(partial(work, name=name), LANDSCAPES, COLUMNS) for name in names]
    print_rates(pd.concat(tables, ignore_index=True))


def rare_classes():
    on_four_studies(ALL_FITS, land_cover)


def states_that_select():
    on_four_studies(["HMM-SSF"], unrelated_rasters)


def noise_on(number, name):
    """What a comparison, a smooth's test and the checks make of one unrelated covariate."""
    rng = np.random.default_rng([number, zlib.crc32(name.encode()), 1])
    fixes = real_track(name)
    fixes = fixes[fixes.animal == fixes.animal.unique()[number % fixes.animal.nunique()]].head(1000)
    rasters, rows = unrelated_rasters(rng, fixes)[:2], []
    noisy = rasters[number % 2].name
    other = rasters[1 - number % 2].name
    for kind, fit, size in (
        ("RSF", api.fit_rsf, {"n_available": 10_000}),
        ("iSSF", api.fit_issf, {"n_controls": 63}),
    ):
        formulas = other, f"{other} + {noisy}", f"s({noisy})"
        without, with_it, smooth = (fit(fixes, rasters, formula=text, **size) for text in formulas)
        table = ranking({"without": without, "with": with_it})
        outcomes = {
            "wins by QAIC": table.model[0] == "with",
            "wins by AIC": with_it.aic < without.aic,
            "smooth has p < 0.05": smooth.estimates[0].p < 0.05,
        }
        if kind == "RSF":
            checks = api.validate(without, fixes, rasters).set_index("check").result
            outcomes |= {f"passes: {check}": checks[check] == "pass" for check in checks.index[:3]}
        rows += [(kind, question, outcome) for question, outcome in outcomes.items()]
    return rows


def noise():
    if not package.SHARED.is_dir():
        print("Skipped: the real tracks in ../shared are absent.")
        return
    names, columns = ("elk", "fishers", "mule deer", "reindeer"), ["model", "question", "outcome"]
    table = pd.concat(gathered(partial(noise_on, name=name), 25, columns) for name in names)
    print("Percent of 100 real animals, each with an unrelated covariate")
    print(table.groupby(columns[:2], sort=False).outcome.agg(with_interval).to_string())
