"""Coverage of the default intervals on simulated animals, and what the other benchmarks share."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from simulated import as_fixes, fields, landscape_of, walk

from movehab.core.runtime.journal import Journal
from movehab.core.selection.analysis import analyse
from movehab.core.settings import Selection


def fitted(path, landscape, **settings):
    fixes = path if isinstance(path, pd.DataFrame) else as_fixes(path)
    return analyse(fixes, landscape, Selection(**settings), Journal()).model.estimates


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
    return f"{100 * share:.1f} ({100 * max(middle - half, 0):.1f}–{100 * (middle + half):.1f})"


def coverage():
    table = gathered(population, 200, ["POPULATION", "covered", "estimate"])
    print("200 studies of 8 animals; the population's slope is 0.5")
    print(table.groupby("POPULATION").mean().round(3).to_string())


def irregular_fixes():
    table = gathered(missing_fixes, 100, ["METHOD", "estimate", "rmse", "covered"])
    means = table.groupby("METHOD").mean()
    print("100 tracks with 40 % of their fixes removed; the slope is 0.8")
    print(means.assign(rmse=means.rmse**0.5).round(3).to_string())
