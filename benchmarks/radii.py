"""Radii written as auto: the coverage of their intervals, and their false positives."""

import os

import numpy as np
import package
import pandas as pd
from radius_studies import RADIUS, fitted, known_response, track_on, unrelated_layers
from studies import study

from movehab.core import api

REPLICATES = int(os.environ.get("REPLICATES", 24))
SAMPLE = {"RSF": {"n_available": 6000}, "iSSF": {"n_controls": 15}, "HMM": {"n_starts": 2}}
UNRELATED = "mean(fine, auto)", "share(cover=2, auto)", "decay(roads, auto)"


def coverage():
    rows = []
    for function in ("mean", "decay"):
        for number in range(REPLICATES):
            rng = np.random.default_rng([1, number])
            term, layers, log_weights = known_response(rng, function)
            for model in ("RSF", "iSSF", "HMM") if function == "mean" else ("RSF", "iSSF"):
                fixes = track_on(rng, log_weights, model, animals=1 + number % 2 * 2)
                (radius,) = fitted(model, fixes, layers, term, **SAMPLE[model]).radii
                covered = radius.lower <= RADIUS <= radius.upper
                rows.append(
                    (
                        term,
                        model,
                        radius.clear,
                        covered,
                        radius.estimate,
                        radius.upper / radius.lower,
                    )
                )
    table = pd.DataFrame(rows, columns=["term", "model", "clear", "covered", "estimate", "width"])
    summary = {"clear": "mean", "covered": "mean", "estimate": "median", "width": "median"}
    print(table.groupby(["term", "model"]).agg(summary).round(2).to_string())
    print(f"All {len(table)}: {table.covered.mean():.1%} covered;", end=" ")
    print(f"of those with a clear effect {table.covered[table.clear].mean():.1%}")


def false_positives():
    names = ["herd", "separate ranges"]
    if (package.SHARED / "data").is_dir():
        names += ["ringed seal", "elk", "fishers", "reindeer"]
    rows = []
    for name in os.environ.get("ONLY", ",".join(names)).split(","):
        for number in range(REPLICATES // 2):
            rng = np.random.default_rng([2, number, *name.encode()])
            fixes = study(name, rng).groupby("animal").head(300)
            layers = unrelated_layers(rng, fixes)
            for model in ("RSF", "iSSF", "HMM") if number % 4 == 0 else ("RSF", "iSSF"):
                table = api.coefficients(
                    fitted(model, fixes, layers, UNRELATED[number % 3], **SAMPLE[model])
                )
                tests = table[table.index.str.contains("auto") & table.p.notna()]
                rows += [
                    (name, model, row.p < 0.05, row.naive_p < 0.05) for row in tests.itertuples()
                ]
    table = pd.DataFrame(rows, columns=["track", "model", "found", "naive"])
    for key in ("track", "model"):
        print(table.groupby(key)[["found", "naive"]].agg(["mean", "size"]).round(3).to_string())
    print(f"All {len(table)} tests: {table.found.mean():.1%}; naive {table.naive.mean():.1%}")
