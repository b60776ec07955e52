"""False positives of the defaults: real and simulated studies on landscapes that they never saw."""

import zlib
from functools import partial

import numpy as np
import package
import pandas as pd
from error_rates import gathered, with_interval
from studies import FITS, REAL, SIMULATED, habitat_tests, study, unrelated_rasters

LANDSCAPES = 100
COLUMNS = ["study", "landscape", "model", "term", "p", "naive_p", "note"]


def tests_on(number, name, models=FITS):
    rng = np.random.default_rng([number, zlib.crc32(name.encode())])
    fixes = study(name, rng)
    rasters, rows = unrelated_rasters(rng, fixes), []
    for model in models:
        table = habitat_tests(FITS[model](fixes, rasters), rasters)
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
