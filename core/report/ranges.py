"""The report on home ranges."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..maps.surface import Surface
from ..ranges.results import KM2, Range, model_table
from ..ranges.variogram import variogram
from ..tracks.rows import records
from ..tracks.times import DAY
from .charts import Chart, Plot, axes_named, logarithmic_x, map_chart
from .page import Page, Section, number
from .range_maps import each_range_chart, outline_chart
from .segments import count_of

_MOST_SENTENCES, _MOST_PAIRS = 8, 40


def _three_digits(value: float) -> str:
    return number(float(f"{value:.3g}"))


def _area_in_words(area: float, lower: float, upper: float) -> str:
    interval = f"{_three_digits(lower)} to {_three_digits(upper)}"
    return f"{_three_digits(area)} km² (95 % interval {interval})"


def _summary(ranges: list[Range], mean_area: pd.DataFrame, percent: float) -> list[str]:
    (mean,) = records(mean_area[mean_area.percent == percent])
    animals = int(mean.animals)
    sentences = [f"{count_of(len(ranges), 'range')} of {count_of(animals, 'animal')}."]
    for home in ranges if len(ranges) <= _MOST_SENTENCES else []:
        stay, (lower, area, upper) = home.stay, home.area(percent)
        who = f"'{stay.animal}'" if stay.whole else f"'{stay.animal}' from {stay.dates}"
        sentences.append(
            f"The {percent:g} % range of {who} is {_area_in_words(area, lower, upper)}, from "
            f"{len(stay.rows):,} fixes that are worth {home.fit.model.n_effective:,.1f} "
            "independent ones."
        )
    if animals > 1:
        mean_words = _area_in_words(mean.area_km2, mean.lower_km2, mean.upper_km2)
        seasonal = "" if all(home.stay.whole for home in ranges) else " of a settled period"
        if mean.variation:
            caveat = f"Animals differ by {100 * mean.variation:.0f} % (coefficient of variation)."
        else:
            caveat = "That takes the animals as alike: these data cannot show how they differ."
        sentences.append(f"The mean {percent:g} % range{seasonal} is {mean_words}. {caveat}")
    return sentences


def _comparing_charts(
    ranges: list[Range], fixes: pd.DataFrame, surface: Surface, percent: float
) -> list[Chart]:
    if len(ranges) == 1:
        return []
    rows = [(home.stay.label, *home.area(percent)) for home in ranges]
    table = pd.DataFrame(rows, columns=["range", "lower", "area_km2", "upper"])
    plot = Plot("range", "area_km2", axes_named("", f"{percent:g} % range (km²)"), level="range")
    (areas,) = plot.chart("areas", "Areas with their 95 % intervals.", table)

    def draw() -> Figure:
        figure = areas.draw()
        if table.upper.max() > 30 * table.lower.min():
            logarithmic_x(figure.axes[0])
        return figure

    return [
        outline_chart(ranges, fixes, percent),
        map_chart("use", "The use of all the ranges together, with animals alike.", surface),
        replace(areas, draw=draw),
    ]


def _variogram_charts(ranges: list[Range]) -> list[Chart]:
    tables = []
    for home in ranges:
        fit, process = home.fit, home.fit.model.process
        least = 20 * np.median(np.diff(fit.times))
        longest = min(max(12 * process.tau_position, least), np.ptp(fit.times) / 2)
        seen = variogram(fit.times, fit.places, longest)
        lags = np.linspace(0, 1, 50) ** 2 * longest
        expected = np.trace(process.sigma) / 2 * (1 - process.correlation(lags)) / KM2
        for series, columns in {
            "fixes": {"days": seen.lag / DAY, "semivariance_km2": seen.semivariance / KM2},
            "model": {"days": lags / DAY, "semivariance_km2": expected},
        }.items():
            tables.append(pd.DataFrame({"range": home.stay.label, "series": series, **columns}))
    labels = axes_named("Time apart (days)", "Semivariance (km²)")
    plot = Plot("days", "semivariance_km2", labels, "range", "series", titled=True)
    caption = (
        "How far apart fixes lie, by the time between them. For a resident the curve levels off "
        "after a few crossing times; one that keeps rising means that the range is still growing."
    )
    return plot.chart("variograms", caption, pd.concat(tables, ignore_index=True))


def _habitat_section(ranges: list[Range]) -> list[Section]:
    tables = [h.selection.assign(range=h.stay.label) for h in ranges if not h.selection.empty]
    if not tables:
        return []
    text = (
        "Each range leans towards the habitat that its animal selects. 'Applied' is the estimate "
        "shrunk by its uncertainty, and 0 if it is under two standard errors. The range keeps out "
        "of NoData as far as the animal did, but does not stop at a raster's edge."
    )
    table = pd.concat(tables, ignore_index=True)[["range", "term", "estimate", "se", "applied"]]
    return [Section("Habitat", [text], [], {"selection": table})]


def _methods(ranges: list[Range], animals: int) -> list[str]:
    sentences = [
        "Continuous-time movement models (IID, OU, OUF and OUf, isotropic or not; Fleming et al. "
        "2014) were fitted by pHREML (Fleming et al. 2019) and selected by AICc.",
        "Ranges are autocorrelated kernel densities (Fleming et al. 2015), corrected for "
        "oversmoothing (Fleming & Calabrese 2017). Their 95 % intervals are χ² intervals on the "
        "effective sample size, with the upper limit raised to reach that coverage in simulation.",
    ]
    if not all(home.stay.whole for home in ranges):
        sentences.append("Animals that moved between ranges got one for each settled period.")
    if weighted := sum(home.fit.bandwidth.weighted for home in ranges):
        sentences.append(
            f"In {count_of(weighted, 'range')} with uneven sampling, fixes were optimally weighted "
            "(Fleming et al. 2018)."
        )
    if any(not home.selection.empty for home in ranges):
        sentences.append(
            "Each kernel was tilted by the animal's own resource selection function, whose "
            "coefficients were shrunk by their uncertainty."
        )
    if detailed := sum(home.detailed is not home.utilisation for home in ranges):
        sentences.append(
            f"In the map of {count_of(detailed, 'range')}, use was shifted along the contours "
            "towards revisited places, by narrower kernels chosen by blocked cross-validation."
        )
    if len(ranges) > 1:
        sentences.append("Overlap is the debiased Bhattacharyya coefficient (Winner et al. 2018).")
    if animals > 1:
        sentences.append(
            "The mean area is from a χ²–inverse-Gaussian meta-analysis (Fleming et al. 2022)."
        )
    return sentences


def ranges_page(
    ranges: list[Range],
    polygons: pd.DataFrame,
    parameters: pd.DataFrame,
    overlap: pd.DataFrame,
    mean_area: pd.DataFrame,
    surface: Surface,
    fixes: pd.DataFrame,
) -> Page:
    percent = min(ranges[0].contours, key=lambda level: abs(level - 95))
    animals = polygons.animal.nunique()
    areas = polygons.drop(columns=["geometry", "chi2_upper_km2", "model", "n_fixes"]).assign(
        resident=np.where(polygons.resident, "yes", "no"),
        start=polygons.start.dt.strftime("%Y-%m-%d"),
        end=polygons.end.dt.strftime("%Y-%m-%d"),
    )
    movement = parameters.filter(regex="^(animal|period|model|n_|crossing|speed|heading_min|note)")
    sections = [
        Section(
            "Ranges",
            [
                "A 95 % range is the smallest area in which the animal would spend 95 % of its "
                "time if it went on as it did. It is wider than the ground that the fixes cover, "
                "the more so the fewer times the animal crossed it."
            ],
            [*(_comparing_charts(ranges, fixes, surface, percent)), each_range_chart(ranges)],
            {"ranges": areas} | ({"mean_area": mean_area} if animals > 1 else {}),
        ),
        Section(
            "Movement",
            [
                "The crossing time is how long the animal takes to cross its range, and the "
                "heading time how long it keeps a course. Speed needs an OUF model, which needs "
                "fixes close enough to show the course. The last table gives each model's AICc "
                "above the best."
            ],
            _variogram_charts(ranges),
            {"movement": movement, "models": model_table(ranges).round(1)},
        ),
        *_habitat_section(ranges),
    ]
    if len(overlap):
        text = "1 is the same use of space and 0 none in common."
        if len(overlap) > _MOST_PAIRS:
            text += f" The {_MOST_PAIRS} greatest of {len(overlap):,} pairs are shown."
        greatest = overlap.nlargest(_MOST_PAIRS, "overlap").round(3)
        sections.append(Section("Overlap", [text], [], {"overlap": greatest}))
    return Page(
        "Home ranges", _summary(ranges, mean_area, percent), sections, _methods(ranges, animals)
    )
