"""What every model remembers of the data behind it."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..formats.schema import START
from ..landscape.company import Company
from ..landscape.covariates import Covariate
from ..landscape.grid import bounds_of
from ..landscape.landscape import Landscape
from ..landscape.memory import Memory
from ..landscape.recipes import GROUP_BEARING, OF_MEMORY, without_start
from ..runtime import spill
from ..runtime.errors import MoveHabError
from ..runtime.types import Array, Bounds
from ..tracks.ground import Frame
from ..tracks.schedule import Schedule, recorded_schedule
from ..tracks.times import seconds
from .design import Design
from .mix import Condition, mix_of
from .table import Table, recorded_names

_FEWEST_PLACES, _MOST_JUDGED = 10, 200_000
_AGREEING = 0.99  # share of the rows
_AS_COORDINATE = 0.9  # share of the variance that a plane explains; rounded degrees reach it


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
    mix: list[Condition] = field(default_factory=list)  # of those fields and of the time of day
    positions: list[str] = field(default_factory=list)  # columns whose values give away a place
    clock: list[str] = field(default_factory=list)  # columns that follow from the time alone
    barriers: bool = False  # whether the fit had any
    from_tracks: list[str] = field(default_factory=list)  # covariates of memory and other animals
    memory: Memory | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        design: Design,
        landscape: Landscape,
        places: Array,
        *content: Array,
        streams: Sequence[str] = (),
    ) -> tuple[Origin, Array]:
        """Also the place of each of the table's rows in the mix.

        `places` is (2, rows); `content`, the numbers that the likelihood describes.
        """
        digest = hashlib.sha256()
        for values in content:
            flat = np.ravel(values)
            for piece in spill.pieces(len(flat)):
                digest.update(np.round(np.nan_to_num(np.asarray(flat[piece], float)), 3) + 0.0)
        present = np.flatnonzero(np.bincount(table.rows["owner"]))
        owners = spill.rows_at(table.owners, present)
        fields, clock = _without_layers(table, design, landscape)
        mix, condition = mix_of(table, fields + [n for n in clock if table.source(n)], design)
        numeric = [
            name for name in (*design.spans, *streams) if name in table or table.source(name)
        ]
        some = slice(None, None, 1 + table.count // _MOST_JUDGED)
        rows = table.part(some).rows  # with owners of their own, or all would be converted
        judged = Table(
            rows | {"owner": np.arange(len(rows["owner"]))}, table.owners.iloc[rows["owner"]]
        )
        positions = [
            name for name in numeric if _gives_place(judged[name], places[:, some], landscape.frame)
        ]
        from_tracks = sorted(set(map(without_start, landscape.company.among(design.columns))))
        origin = cls(
            landscape.frame.crs,
            bounds_of(*(places if np.isfinite(places).all() else np.nan_to_num(places))),
            float(
                np.median(np.nan_to_num(seconds(owners.time.iloc[:: 1 + len(owners) // 1_000_000])))
            ),
            recorded_schedule(owners),
            owners.animal.unique().tolist(),
            places.shape[1],
            digest.hexdigest()[:16],
            fields,
            mix,
            positions,
            clock,
            len(landscape.barriers) > 0,
            from_tracks,
            landscape.company.memory if set(from_tracks) & set(OF_MEMORY) else None,
        )
        return origin, condition

    def in_company(self, company: Company) -> Company:
        """Other tracks, from which the model's covariates are measured as in its fit."""
        minutes = self.schedule.interval if self.schedule else None
        names = (*self.from_tracks, GROUP_BEARING)
        return replace(company, names=names, minutes=minutes, stored=self.memory)

    def with_clock_free(self, fixes: pd.DataFrame) -> pd.DataFrame:
        """Other fixes, whose own 'hour' must not stand in for the one that the model means."""
        taken = {name: f"{name}_input" for name in self.clock if name in fixes}
        return fixes.drop(columns=list(taken.values()), errors="ignore").rename(columns=taken)


def _without_layers(
    table: Table, design: Design, landscape: Landscape
) -> tuple[list[str], list[str]]:
    """The columns that came with the fixes, and those that follow from the time alone."""
    sampled = recorded_names(table.owners)
    sampled |= {name + START for name in sampled}
    fields, clock = [], []
    for name in design.columns:
        covariate = landscape.covariate(name)
        if covariate and covariate.implied and table.source(name):
            covariate = covariate if _agrees(covariate, table[name], table, landscape) else None
        if covariate and covariate.depends_on == "time":
            clock.append(name)
        elif not covariate and table.source(name) and without_start(name) not in sampled:
            fields.append(name)
    return fields, clock


def _agrees(covariate: Covariate, values: Array, table: Table, landscape: Landscape) -> bool:
    """Whether a field holds what MoveHab means by its name. A user's 'hour' may be local time."""
    if values.dtype == object:
        return False
    try:
        ours = covariate.evaluate(landscape.at(table))
    except MoveHabError:
        return False
    return bool(np.isclose(values, ours, atol=1e-3, equal_nan=True).mean() > _AGREEING)


def _gives_place(values: Array, places: Array, frame: Frame) -> bool:
    """Whether the values are as good as a coordinate, in the track's plane or in degrees."""
    some = np.flatnonzero(np.isfinite(values + places.sum(axis=0)))[:: 1 + len(values) // 2000]
    if len(some) < _FEWEST_PLACES or not np.ptp(values[some]):
        return False
    values, systems = values[some] - values[some].mean(), [places[:, some]]
    if frame.to_lonlat is not None:
        systems.append(np.array(frame.to_lonlat(*places[:, some])))
    for axes in systems:
        centred = (axes - axes.mean(axis=1, keepdims=True)).T
        rest = values - centred @ np.linalg.lstsq(centred, values, rcond=None)[0]
        if rest @ rest < (1 - _AS_COORDINATE) * (values @ values):
            return True
    return False
