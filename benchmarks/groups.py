"""False differences between groups: on real tracks without selection, and on a herd with it."""

import zlib
from functools import partial

import numpy as np
import package
import pandas as pd
from error_rates import gathered, with_interval
from studies import real_track, unrelated_rasters

from movehab.core import api
from movehab.core.api.inputs import PythonInputs
from movehab.core.example_herd import SEASONS, TERMS, herd_truth
from movehab.core.tools import all_tools

LANDSCAPES, HERDS = 3, 3
STUDIES = ("elk", "fishers", "ringed seal", "boobies", "mule deer", "reindeer")
# Fewer available places and starts than by default. The tests are the default ones.
TOOLS = {
    "RSF": ("map_selection", {"n_available": 2000}),
    "iSSF": ("map_space_use", {"method": "issf", "n_controls": 15}),
    "HMM": ("map_behaviour", {"n_starts": 1}),
}
COLUMNS = ["study", "run", "model", "split", "term", "p", "p_holm"]
_MOST_FIXES = 400  # of each animal, in one stretch


def splits_of(fixes, rng):
    """As sexes, seasons, and day and night would part the fixes."""
    animals, order = fixes.animal.unique(), fixes.groupby("animal").cumcount()
    splits = {
        "halves of the time": order >= fixes.groupby("animal").x.transform("size") / 2,
        "bouts of 8 fixes": order // 8 % 2 == 1,
    }
    if len(animals) > 1:
        splits["halves of the animals"] = fixes.animal.isin(rng.permutation(animals)[::2])
    return splits


def tests_on(number, name, models=TOOLS):
    rng = np.random.default_rng([number, zlib.crc32(name.encode())])
    fixes = real_track(name).groupby("animal").head(_MOST_FIXES).reset_index(drop=True)
    rasters, rows = unrelated_rasters(rng, fixes, cells=250), []
    for split, second in splits_of(fixes, rng).items():
        track = fixes.assign(part=np.where(second, "b", "a"))
        for model in models:
            table = differences(*TOOLS[model], track, rasters)
            table = table[table.term.str.contains("fine|broad|cover|gradient")]
            rows += [
                (name, f"{name} {number}", model, split, row.term, row.p, row.p_holm)
                for row in table.itertuples()
            ]
    return rows


def differences(tool, options, track, rasters):
    """Without the maps, which would take most of the time."""
    keywords = {"input": track, "covariates": rasters, "by": "part", "in_metres": True}
    inputs = PythonInputs(keywords | options | {"screen": "off", "use_segments": "all"})
    return all_tools()[tool](inputs).tables["DIFFERENCES"]


def print_rates(tests):
    print(f"{tests.p.notna().sum():,} tests; {tests.p.isna().sum():,} terms had none")
    tests = tests.dropna(subset="p")
    print("False differences (%) by the unadjusted p, with 95 % intervals")
    for factor in ("model", "split", "study"):
        for level, rows in tests.groupby(factor, sort=False):
            print(f"  {level}: {with_interval(rows.p < 0.05, [rows.run])} of {len(rows)}")
    print(f"  all: {with_interval(tests.p < 0.05, [tests.run])}")
    claims = tests.groupby(["run", "model", "split"]).p_holm.min() < 0.05
    print(f"Reports that claim any difference: {claims.sum()} of {len(claims)}")


def herd_tests(seed):
    data = api.tools.example_data(seed=seed)
    table = api.tools.map_selection(
        data["herd"],
        covariates={"dem": data["dem"]},
        categorical={"cover": data["cover"]},
        layers={"roads": data["roads"]},
        formula=" + ".join(TERMS),
        by="sex, season",
        seasons=SEASONS,
        n_available=2000,
    )
    truth = herd_truth().set_index(["group", "term"]).value
    estimates = table["coefficients"].join(truth, on=["group", "term"], how="inner")
    covered = estimates.value.between(estimates.lower, estimates.upper)
    rows = [("interval", seed, hit) for hit in covered]
    for row in table["differences"].itertuples():
        if truth[row.group, row.term] == truth[row.against, row.term]:
            rows += [("false", seed, row.p < 0.05), ("false, by Holm", seed, row.p_holm < 0.05)]
        else:
            rows.append(("true, by Holm", seed, row.p_holm < 0.05))
    return rows


def run():
    if package.SHARED.is_dir():
        parts = [gathered(partial(tests_on, name=name), LANDSCAPES, COLUMNS) for name in STUDIES]
        print_rates(pd.concat(parts, ignore_index=True))
    print("\nThe example herd: intervals that cover the truth, and differences that are found")
    herds = gathered(herd_tests, HERDS, ["what", "seed", "hit"])
    print(herds.groupby("what").hit.agg(["sum", "size"]).to_string())
