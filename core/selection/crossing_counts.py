"""What a fitted model says of its crosses() terms: how often, where, and at what odds."""

from __future__ import annotations

from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd

from ..fitting.estimates import Estimate
from ..landscape.crossings import Crossing
from ..landscape.landscape import Landscape
from .model import crossing_columns
from .pooled import Pooled

NEVER_CROSSED = "never crossed, so the interval has only an upper end"


def with_bounds(estimates: list[Estimate], pooled: Pooled) -> list[Estimate]:
    design, never = pooled.design, pooled.problem.never_crossed
    alone = {block.labels[0] for block in design.blocks if block.term.columns <= set(never)}
    return [
        replace(row, lower=nan, note=row.note or NEVER_CROSSED) if row.term in alone else row
        for row in estimates
    ]


def crossing_tables(
    pooled: Pooled, estimates: list[Estimate], landscape: Landscape
) -> dict[str, pd.DataFrame]:
    """Expected crossings are those of the same model, had the lines no effect on a step."""
    sample, design, problem = pooled.sample, pooled.design, pooled.problem
    if not (columns := crossing_columns(design)):
        return {}
    blocks = [block for block in design.blocks if block.term.columns & set(columns)]
    coefficients = pooled.fit.coefficients
    shares = problem.shares(coefficients) / np.exp(design.predict(sample, coefficients, blocks))
    shares /= np.repeat(np.add.reduceat(shares, sample.starts), sample.sizes)
    rows, counts, places = {row.term: row for row in estimates}, [], []
    for name, label in columns.items():
        crossed, row = sample[name] > 0, rows.get(label, Estimate(label))
        steps = sample.part(crossed & sample.case)
        owners = sample.owners.iloc[steps.rows["owner"]]
        lower = row.lower if steps.count else -np.inf
        odds = np.exp([row.estimate, lower, row.upper])
        expected = shares[crossed].sum()
        counts.append((label, steps.count, expected, owners.animal.nunique(), *odds, row.p))
        if isinstance(covariate := landscape.covariate(name), Crossing):
            starts, ends = steps["x_start"] + 1j * steps["y_start"], steps["x"] + 1j * steps["y"]
            at = starts + covariate.lines.crossing_shares(starts, ends) * (ends - starts)
            places.append(owners[["animal", "time"]].assign(term=label, x=at.real, y=at.imag))
    names = ["term", "observed", "expected", "animals", "odds", "lower", "upper", "p"]
    tables = {"crossings": pd.DataFrame(counts, columns=names)}
    return tables | ({"crossing_places": pd.concat(places, ignore_index=True)} if places else {})
