"""Estimated ranges, and the tables that are made of them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import shapely

from ..runtime.journal import Journal
from ..runtime.types import Array
from ..tracks.times import DAY, stamps
from .akde import RangeFit
from .density import Utilisation
from .intervals import Interval, chi_square_interval
from .overlap import Ellipse, overlap, shared_use
from .population import mean_area

KM2 = 1e6
_MOST_PAIRS = 50_000


@dataclass(frozen=True)
class Stay:
    """The fixes that get one range: an animal's whole track, or one settled period of it."""

    animal: str
    period: int  # from 1 within the animal
    whole: bool
    rows: Array
    start: float
    end: float

    @property
    def label(self) -> str:
        if self.whole:
            return self.animal
        start, end = pd.to_datetime([self.start, self.end], unit="s")
        months = f"{start.month_name()[:3]}–{end.month_name()[:3]} {end.year}"
        return f"{self.animal} ({self.period}: {months})"

    @property
    def dates(self) -> str:
        start, end = pd.to_datetime([self.start, self.end], unit="s")
        return f"{start:%Y-%m-%d} to {end:%Y-%m-%d}"

    def columns(self) -> dict[str, object]:
        start, end = stamps(np.array([self.start, self.end]))
        return {"period": self.period, "start": start, "end": end, "n_fixes": len(self.rows)}


@dataclass(frozen=True)
class Range:
    """`detailed` is the utilisation as it is mapped. `contours` are by percentage."""

    stay: Stay
    fit: RangeFit
    utilisation: Utilisation
    detailed: Utilisation
    contours: dict[float, shapely.Geometry]
    selection: pd.DataFrame  # empty without rasters

    def area(self, percent: float) -> Interval:
        """In km²."""
        return self.fit.model.area_interval(self.contours[percent].area / KM2)


def polygon_table(ranges: list[Range]) -> pd.DataFrame:
    """With a `geometry`. Wide contours come first, so that the cores are drawn over them."""
    rows = []
    for percent in sorted(ranges[0].contours, reverse=True):
        for home in ranges:
            model, area = home.fit.model, home.area(percent)
            rows.append(
                {
                    "animal": home.stay.animal,
                    "percent": percent,
                    "area_km2": area.estimate,
                    "lower_km2": area.lower,
                    "upper_km2": area.upper,
                    "n_effective": model.n_effective,
                    "model": model.form.name,
                    "resident": home.stay.whole,
                    **home.stay.columns(),
                    "chi2_upper_km2": chi_square_interval(
                        area.estimate, 2 * model.n_effective
                    ).upper,
                    "geometry": home.contours[percent],
                }
            )
    return pd.DataFrame(rows)


def limit_table(ranges: list[Range], journal: Journal) -> pd.DataFrame:
    """The contours whose areas are the ends of each interval, where the density reaches so far."""
    rows = []
    for home in ranges:
        for percent in home.contours:
            journal.tick()
            area = home.area(percent)
            rows += [
                (
                    home.stay.animal,
                    home.stay.period,
                    percent,
                    limit,
                    size,
                    home.utilisation.outline(size * KM2),
                )
                for limit, size in (("upper", area.upper), ("lower", area.lower))
                if size * KM2 < home.utilisation.whole_area
            ]
    names = ["animal", "period", "percent", "limit", "area_km2", "geometry"]
    return pd.DataFrame(rows, columns=names)


def _with_ends(name: str, unit: str, interval: Interval) -> dict[str, float]:
    return {
        f"{name}_{unit}": interval.estimate,
        f"{name}_lower": interval.lower,
        f"{name}_upper": interval.upper,
    }


def parameter_table(stays: list[Stay], outcomes: list[Range | str]) -> pd.DataFrame:
    """A row for every stay. One without a range has the reason as its `note`."""
    rows = []
    for stay, home in zip(stays, outcomes, strict=True):
        row = {"animal": stay.animal, **stay.columns(), "days": (stay.end - stay.start) / DAY}
        if isinstance(home, str):
            rows.append(row | {"resident": False, "note": home})
            continue
        model, bandwidth = home.fit.model, home.fit.bandwidth
        note = ""
        if 0 < model.process.tau_velocity < np.median(np.diff(home.fit.times)) / 3:
            note = "fixes are too far apart to measure speed, which is extrapolated"
        rows.append(
            row
            | {"resident": stay.whole, "model": model.form.name, "n_effective": model.n_effective}
            | _with_ends("crossing", "h", model.timescale("tau_position").times(1 / 3600))
            | _with_ends("heading", "min", model.timescale("tau_velocity").times(1 / 60))
            | _with_ends("speed", "km_day", model.speed().times(DAY / 1000))
            | {
                "gaussian95_km2": model.process.gaussian_area(95) / KM2,
                "error_scale_m": np.append(model.process.error_scales, np.nan)[0],
                "bandwidth": bandwidth.h,
                "bias": bandwidth.bias,
                "weights": "time" if bandwidth.weighted else "equal",
                "log_likelihood": model.log_likelihood,
                "aicc": model.aicc,
                "note": note,
            }
        )
    table = pd.DataFrame(rows)
    return table[[*table.columns.drop("note"), "note"]]


def model_table(ranges: list[Range]) -> pd.DataFrame:
    """AICc above the best, with a row for each range and a column for each model."""
    return pd.DataFrame(
        {"range": home.stay.label}
        | {model.form.name: model.aicc - home.fit.model.aicc for model in home.fit.models}
        for home in ranges
    )


def overlap_table(ranges: list[Range], journal: Journal) -> pd.DataFrame:
    names = ["animal", "period", "other_animal", "other_period", "overlap", "lower", "upper"]
    if (pairs := len(ranges) * (len(ranges) - 1) // 2) > _MOST_PAIRS:
        journal.warn(
            f"Overlap was left out: {pairs:,} pairs are more than the limit of {_MOST_PAIRS:,}. "
            "Run fewer animals at once."
        )
        ranges = []
    rows, ellipses = [], [Ellipse(home.fit.model) for home in ranges]
    for number, (i, j) in enumerate(combinations(range(len(ranges)), 2)):
        journal.tick(number / pairs)
        one, other = ranges[i], ranges[j]
        shared = shared_use(one.utilisation, other.utilisation)
        if shared == 0 and (one.utilisation.walls or other.utilisation.walls):
            lower = estimate = upper = 0.0  # Gaussian ranges would overlap across the barrier
        else:
            lower, estimate, upper = overlap(ellipses[i], ellipses[j], shared)
        who = one.stay.animal, one.stay.period, other.stay.animal, other.stay.period
        rows.append((*who, estimate, lower, upper))
    return pd.DataFrame(rows, columns=names)


def mean_area_table(polygons: pd.DataFrame) -> pd.DataFrame:
    """The population's mean at each level. An animal counts once, with its periods' mean."""
    rows = []
    for percent, level in polygons.groupby("percent"):
        areas = level.groupby("animal").area_km2
        variances = (level.area_km2**2 / level.n_effective).groupby(level.animal).sum()
        mean = mean_area(areas.mean().to_numpy(), (areas.sum() ** 2 / variances).to_numpy())
        lower, estimate, upper = mean.area
        rows.append((percent, areas.ngroups, estimate, lower, upper, mean.variation))
    names = ["percent", "animals", "area_km2", "lower_km2", "upper_km2", "variation"]
    return pd.DataFrame(rows, columns=names)
