"""False positives, power and coverage of the default inference, on simulated animals."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from simulated import as_fixes, fields, landscape_of, walk

from movehab.core.runtime.journal import Journal
from movehab.core.selection.analysis import analyse
from movehab.core.settings import Selection

HOMES = {"wandering": None, "resident": 700.0}
PER_LANDSCAPE = 10


def fitted(path, landscape, **settings):
    fixes = path if isinstance(path, pd.DataFrame) else as_fixes(path)
    return analyse(fixes, landscape, Selection(**settings), Journal()).model.estimates


def single_animals(number, kind, covariates, slope):
    rng = np.random.default_rng([number, covariates, len(kind), int(10 * slope)])
    values = fields(rng, covariates)
    landscape, rows = landscape_of(values), []
    for path in walk(rng, values[0], [slope] * PER_LANDSCAPE, home=HOMES[kind]).T:
        for method in ("rsf", "issf"):
            for row in fitted(path, landscape, method=method)[:covariates]:
                null = slope == 0 or row.term != "a"
                question = (
                    "power" if not null else "false positives" + " beside an effect" * (slope > 0)
                )
                rows.append((question, kind, covariates, method, row.p < 0.05, row.naive_p < 0.05))
    return rows


def population(number):
    """Eight animals whose slopes differ about a mean of 0.5."""
    rng = np.random.default_rng([number, 8])
    values = fields(rng)
    path = walk(rng, values[0], rng.normal(0.5, 0.4, 8), fixes=200)
    rows = []
    for how in ("auto", "two_step", "random_slopes", "pooled"):
        row = fitted(path, landscape_of(values), method="issf", population=how, n_controls=63)[0]
        rows.append((how, row.lower <= 0.5 <= row.upper, row.estimate))
    return rows


def missing_fixes(number):
    rng = np.random.default_rng([number, 40])
    values = fields(rng, scale=3)
    fixes = as_fixes(walk(rng, values[0], [0.8], fixes=500, candidates=500))
    fixes = fixes[rng.random(len(fixes)) >= 0.4]
    rows = []
    for method in ("point_process", "issf"):
        row = fitted(fixes, landscape_of(values), method=method, interval=60, n_controls=127)[0]
        rows.append(
            (method, row.estimate, (row.estimate - 0.8) ** 2, row.lower <= 0.8 <= row.upper)
        )
    return rows


def gathered(work, count, columns):
    with ProcessPoolExecutor() as pool:
        return pd.DataFrame(
            [row for rows in pool.map(work, range(count)) for row in rows], columns=columns
        )


def with_interval(hits, studies=None):
    """A percentage with its 95 % interval: Wilson's, widened if a study's tests agree."""
    share, count = np.mean(hits), len(hits)
    if studies is not None and 0 < share < 1:
        sums = (hits - share).groupby(studies).sum()
        count = min(count, share * (1 - share) * count**2 / np.sum(sums**2))
    middle = (share + 1.92 / count) / (1 + 3.84 / count)
    half = 1.96 * np.sqrt(share * (1 - share) / count + 0.96 / count**2) / (1 + 3.84 / count)
    return f"{100 * share:.1f} ({100 * (middle - half):.1f}–{100 * (middle + half):.1f})"


def false_positives():
    """500 tracks a case without selection, 100 with a slope of 0.5 on the first covariate."""
    keys, tables = ["question", "animal", "covariates", "method"], []
    for slope, tracks in ((0, 500), (0.5, 100)):
        for kind in HOMES:
            for covariates in (1, 3):
                work = partial(single_animals, kind=kind, covariates=covariates, slope=slope)
                tables.append(gathered(work, tracks // PER_LANDSCAPE, [*keys, "default", "naive"]))
    groups = pd.concat(tables).groupby(keys)
    print(groups.mean().round(3).assign(tests=groups.size()).to_string())


def coverage():
    table = gathered(population, 400, ["POPULATION", "covered", "estimate"])
    print("400 studies of 8 animals; the population's slope is 0.5")
    print(table.groupby("POPULATION").mean().round(3).to_string())


def irregular_fixes():
    table = gathered(missing_fixes, 200, ["METHOD", "estimate", "rmse", "covered"])
    means = table.groupby("METHOD").mean()
    print("200 tracks with 40 % of their fixes removed; the slope is 0.8")
    print(means.assign(rmse=means.rmse**0.5).round(3).to_string())
