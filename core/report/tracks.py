"""Reports on tracks: their sampling, their smoothing and their move persistence."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ..maps.legend import COLOURS
from ..runtime.types import Array
from ..statespace.smooth import SMOOTHING, Smoothed
from ..tracks.schedule import Schedule, in_words, times_by_animal, usual_interval
from ..tracks.times import DAY
from .charts import Chart, Plot, axes_named, plain
from .page import Page, Section
from .selection import animals_of

_MOST_HISTOGRAMS = 12


def sampling_table(fixes: pd.DataFrame, times: dict[str, Array]) -> pd.DataFrame:
    animals = fixes.groupby("animal", sort=False)
    table = animals.time.agg(fixes="size", first="min", last="max")
    table["usual_interval"] = [
        in_words(usual_interval(t)) if len(t) > 1 else "" for t in times.values()
    ]
    table["steps"] = table.fixes - animals.burst.nunique()
    table["longest_gap_h"] = [np.diff(t).max(initial=0) / 3.6e6 for t in times.values()]
    return table.reset_index()


def _intervals(times: dict[str, Array]) -> pd.DataFrame:
    gaps = {name: np.diff(t) / 60_000 for name, t in times.items() if len(t) > 1}
    if not gaps:
        return pd.DataFrame()
    every = np.concatenate(list(gaps.values()))
    if len(gaps) > _MOST_HISTOGRAMS:  # the sampling table has each animal's usual interval
        gaps = {"All animals": every}
    edges = np.geomspace(every.min() / 1.5, every.max() * 1.5, 42)
    middles = np.sqrt(edges[1:] * edges[:-1])
    return pd.concat(
        pd.DataFrame({"animal": name, "minutes": middles, "count": np.histogram(minutes, edges)[0]})
        for name, minutes in gaps.items()
    )


def _coverage(times: dict[str, Array]) -> Chart:
    counts = {
        name: np.unique(t.astype("datetime64[ms]").astype("datetime64[D]"), return_counts=True)
        for name, t in times.items()
    }
    days = pd.DataFrame(
        {
            "animal": [name for name, (dates, _) in counts.items() for _ in range(len(dates))],
            "time": np.concatenate([dates for dates, _ in counts.values()]).astype("datetime64[s]"),
            "fixes": np.concatenate([sizes for _, sizes in counts.values()]),
        }
    )

    def draw() -> Figure:
        row, names = pd.factorize(days.animal)
        figure = Figure((8.4, float(np.clip(1.3 + 0.25 * len(names), 2, 25))), layout="constrained")
        axes = figure.add_subplot()
        size = 0.8 * days.fixes / days.groupby("animal").fixes.transform("max")
        starts = date2num(days.time.to_numpy("datetime64[s]"))
        bars = np.empty((len(days), 4, 2))
        bars[..., 0] = starts[:, None] + [0, 1, 1, 0]
        bars[..., 1] = row[:, None] + np.outer(size, [-0.5, -0.5, 0.5, 0.5])
        outline = Path.make_compound_path_from_polys(bars)  # one artist; there may be 100,000 days
        axes.add_artist(PathPatch(outline, color=COLOURS[0], linewidth=0.2))
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.set_xlim(starts.min() - 1, starts.max() + 2)
        axes.set_yticks(range(len(names)), [plain(name, 30) for name in names])
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="Date (UTC)")
        axes.tick_params(labelsize=8)
        return figure

    return Chart("coverage", "Fixes per day, relative to each animal's fullest day.", days, draw)


def track_page(fixes: pd.DataFrame, rejected: int, schedule: Schedule, suggested: Schedule) -> Page:
    series = times_by_animal(fixes)
    firsts = np.cumsum([0, *map(len, series[:-1])])
    times = dict(zip(fixes.animal.iloc[firsts], series, strict=True))
    table = sampling_table(fixes, times)
    summary = [
        f"{len(fixes):,} fixes of {animals_of(len(table))} were kept, and {rejected:,} rows "
        "rejected.",
        f"The suggested interval, which suits most of the data, is {suggested} "
        f"(INTERVAL={suggested.interval:g}, TOLERANCE={suggested.tolerance:.3g}).",
        f"Without thinning, {table.steps.sum():,} pairs of consecutive fixes are {schedule} apart.",
    ]
    plot = Plot(
        "minutes",
        "count",
        axes_named("Interval (min)", "Count"),
        "animal",
        bars=True,
        log_x=True,
        titled=True,
    )
    charts = [
        *plot.chart("intervals", "Time between consecutive fixes.", _intervals(times)),
        _coverage(times),
    ]
    return Page("Track", summary, [Section("Sampling", [], charts, {"sampling": table})], [])


def _paths(smoothed: Smoothed, fixes: pd.DataFrame) -> Chart:
    def draw() -> Figure:
        figure = Figure((7, 5.5), layout="constrained")
        axes = figure.add_subplot(
            aspect="equal", adjustable="datalim", xlabel="Easting (km)", ylabel="Northing (km)"
        )
        some, outliers = fixes.iloc[:: 1 + len(fixes) // 20_000], smoothed.outliers
        axes.plot(some.x / 1000, some.y / 1000, ".", color="#bbbbbb", markersize=3, label="fixes")
        for number, (_, positions) in enumerate(smoothed.track.groupby("animal")):
            x, y = (
                positions[["x", "y"]].mask(positions.burst.diff() > 0, axis=0).to_numpy().T / 1000
            )
            axes.plot(
                x, y, color=COLOURS[number % 4], linewidth=1, label="" if number else "smoothed"
            )
        axes.plot(
            outliers.x / 1000,
            outliers.y / 1000,
            "x",
            color=COLOURS[4],
            markersize=4,
            label="outliers",
        )
        axes.legend(frameon=False)
        return figure

    return Chart("track", "The fixes and the smoothed track.", None, draw, locations=True)


def smoothing_page(smoothed: Smoothed, fixes: pd.DataFrame) -> Page:
    track = smoothed.track
    summary = [
        f"{len(fixes):,} fixes gave {len(track):,} regular positions of "
        f"{animals_of(len(smoothed.animals))}.",
        f"Their median standard error is {np.median([track.x_se, track.y_se]):,.0f} m on each "
        "axis. "
        f"{len(smoothed.outliers):,} outliers were removed first.",
    ]
    text = (
        "Smoothed positions are estimates. 'Fit with location error' carries their uncertainty "
        "into a model."
    )
    return Page(
        "Smoothed track",
        summary,
        [Section("Track", [text], [_paths(smoothed, fixes)], {"parameters": smoothed.parameters})],
        [SMOOTHING],
    )


def persistence_page(index: pd.DataFrame, parameters: pd.DataFrame) -> Page:
    days = (index.time - index.groupby("animal").time.transform("min")).dt.total_seconds() / DAY
    table = index[["animal", "persistence"]].assign(
        day=days, lower=index.p_lower, upper=index.p_upper
    )
    plot = Plot(
        "day",
        "persistence",
        axes_named("Days since the first fix", "Move persistence"),
        "animal",
        titled=True,
        y_range=(0, 1),
    )
    summary = [
        f"Move persistence of {len(index):,} fixes from {animals_of(len(parameters))}; the median "
        f"is {index.persistence.median():.2f}.",
        "Near 1 the animal keeps its speed and direction, as in travel; near 0 it changes them, "
        "as in searching or resting.",
    ]
    charts = plot.chart(
        "persistence", "The index with its 95 % band.", table.iloc[:: 1 + len(table) // 50_000]
    )
    methods = [
        "Time-varying move persistence (Jonsen et al. 2019) was fitted to each animal by Laplace "
        "approximation."
    ]
    return Page(
        "Move persistence",
        summary,
        [Section("Through time", [], charts, {"parameters": parameters})],
        methods,
    )
