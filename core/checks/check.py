"""The outcome of one check."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..fitting.estimates import critical
from ..runtime.types import Array


@dataclass(frozen=True)
class Check:
    """`reading` says how to read the value, and `table` holds what is plotted."""

    name: str
    measure: str
    value: float
    passed: bool
    reading: str
    table: pd.DataFrame


def block_mean(
    values: Array, blocks: Array, weights: Array | float = 1.0
) -> tuple[Array, Array, int]:
    """The mean over the last axis, its standard error from whole blocks, and degrees of freedom."""
    codes, weights = pd.factorize(blocks)[0], weights / np.mean(weights)
    count, mean = int(codes.max()) + 1, np.mean(values * weights, axis=-1)
    deviations = (values - mean[..., None]) * weights
    sums = np.apply_along_axis(lambda row: np.bincount(codes, row), -1, deviations)
    variance = np.sum(sums**2, axis=-1) * count / max(count - 1, 1)
    return mean, np.sqrt(variance) / len(codes), max(count - 1, 1)


def log_score_check(
    gains: Array, fold: Array, blocks: Array, against: str, unit: str, weights: Array | float = 1.0
) -> Check:
    mean, se, dof = block_mean(gains, blocks, weights)
    half = critical(dof) * se
    table = pd.DataFrame({"fold": fold, "gain": gains}).groupby("fold", sort=False).gain
    return Check(
        "Out-of-sample log score",
        f"gain per {unit}",
        float(mean),
        bool(mean - half > 0),
        f"On data that it had not seen, the model scored {mean:.3f} (95 % interval "
        f"{mean - half:.3f} to {mean + half:.3f}) per {unit} more than {against}. Above zero it "
        "predicts better; an interval that reaches zero shows no such skill.",
        table.agg(["size", "mean"]).set_axis(["count", "gain"], axis=1).reset_index(),
    )
