"""What every model remembers of the data behind it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .design.formula import parse
from .landscape.grid import bounds_of
from .landscape.landscape import Landscape
from .table import Table, recorded_covariates
from .tracks.schedule import Schedule, recorded_schedule
from .tracks.steps import START
from .tracks.times import seconds
from .types import Array, Bounds


@dataclass(frozen=True)
class Origin:
    """Lengths are metres in `crs`. Equal fingerprints mean likelihoods that can be compared."""

    crs: str
    tracked: Bounds
    time: float  # the median, in seconds since 1970
    schedule: Schedule | None
    animals: list[str]
    observations: int
    fingerprint: str
    fields: list[str]  # columns that came with the fixes, and so have no layer to map them from

    @classmethod
    def of(
        cls,
        table: Table,
        columns: Iterable[str],
        landscape: Landscape,
        places: Array,
        *content: Array,
    ) -> Origin:
        """`places` is (2, observations); `content`, the numbers that the likelihood describes."""
        digest = hashlib.sha256()
        for values in content:
            digest.update(np.round(np.nan_to_num(np.asarray(values, float)), 3) + 0.0)
        owners = table.owners[np.bincount(table.rows["owner"], minlength=len(table.owners)) > 0]
        sampled = {term.values[0].name for term in parse(recorded_covariates(owners))}
        fields = [
            name
            for name in columns
            if table.source(name) and not landscape.provides(name)
            if name.removesuffix(START) not in sampled
        ]
        return cls(
            landscape.frame.crs,
            bounds_of(*np.nan_to_num(places)),
            float(np.median(np.nan_to_num(seconds(owners.time)))),
            recorded_schedule(owners),
            owners.animal.unique().tolist(),
            places.shape[1],
            digest.hexdigest()[:16],
            fields,
        )
