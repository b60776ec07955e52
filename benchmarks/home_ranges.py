"""Home ranges: beside ctmm, the coverage of intervals, held-out halves, and a million fixes.

ONLY names the parts to run. R is the Rscript on the PATH, or the one that RSCRIPT names.
FISHERS names the animals that ctmm is timed on.
"""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import package
import pandas as pd
from measure import apart
from simulated_ranges import HOUR, as_track, held_out_score, resident, true_area

from movehab.core.landscape.landscape import Landscape
from movehab.core.ranges.akde import fit_range
from movehab.core.ranges.bandwidth import Bandwidth
from movehab.core.ranges.density import Kernels, NoRange
from movehab.core.ranges.intervals import chi_square_interval
from movehab.core.runtime.journal import Journal
from movehab.core.settings.ranges import HomeRange
from movehab.core.tracks.times import seconds
from movehab.core.workflows.home_range import map_home_range

# Crossings, fixes, and the heading time as a share of the crossing time.
DESIGNS = [
    (5, 200, 0),
    (7, 200, 0.05),
    (10, 200, 0),
    (15, 200, 0.05),
    (22, 300, 0),
    (30, 300, 0.05),
    (60, 300, 0),
    (5e4, 25, 0),
    (200, 1000, 0.1),
]


def fishers():
    table = pd.read_csv(package.SHARED / "data/fisher/track.csv", parse_dates=["timestamp"])
    table = table.assign(animal=table.id, time=table.timestamp.dt.tz_localize(None))
    return dict(list(table[["animal", "time", "x", "y"]].groupby("animal")))


def ctmm():
    """Selection and AKDE with equal weights, in CPU seconds. Ours does not use numba."""
    rscript = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
    for animal in os.environ.get("FISHERS", "F1 F2").split():
        fixes, taken = fishers()[animal], []
        times, places = seconds(fixes.time), fixes[["x", "y"]].to_numpy()
        for _ in range(3):
            began = time.process_time()
            fit = fit_range(times, places, None, Journal(), weights=False)
            utilisation = fit.kernels(None, Journal()).utilisation()
            area = utilisation.outline(utilisation.area(95)).area
            taken.append(time.process_time() - began)
        ours = np.median(taken)
        print(f"{animal}: {ours:.3f} s, N {fit.model.n_effective:.2f}, {area / 1e6:.3f} km²")
        if not rscript:
            print("  R is not installed")
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "track.csv"
            fixes[["x", "y"]].assign(t=times)[["t", "x", "y"]].to_csv(path, index=False)
            script = Path(__file__).with_suffix(".R")
            done = subprocess.run([rscript, script, path], capture_output=True, text=True)
        if done.returncode:
            print(f"  ctmm failed: {done.stderr[-300:]}")
            continue
        theirs, count, their_area = map(float, done.stdout.split()[-3:])
        print(
            f"  ctmm: {theirs:.1f} s, N {count:.2f}, {their_area / 1e6:.3f} km²; "
            f"{theirs / ours:,.0f} times as fast",
            flush=True,
        )
        if abs(area / their_area - 1) > 0.01:
            raise SystemExit("The areas disagree.")


def coverage(replicates=400):
    """Of the true 95 % and 50 % areas, among the tracks that get a range."""
    rng, tau = np.random.default_rng(77), 24 * HOUR
    for crossings, count, heading in DESIGNS:
        rows = []
        for _ in range(replicates):
            track = resident(rng, count, crossings * tau / count, tau, heading * tau)
            try:
                fit = fit_range(*track, None, Journal())
            except NoRange:
                continue
            utilisation, row = fit.kernels(None, Journal()).utilisation(), [fit.model.n_effective]
            for percent in (95, 50):
                area, truth = utilisation.area(percent), true_area(percent)
                plain = chi_square_interval(area, 2 * fit.model.n_effective)
                row += [
                    ends.lower < truth < ends.upper
                    for ends in (fit.model.area_interval(area), plain)
                ]
            rows.append(row)
        outer, plain, core, _ = 100 * np.mean(rows, axis=0)[1:]
        print(
            f"{crossings:g} crossings, {count} fixes, heading {heading}: median N "
            f"{np.median(rows, axis=0)[0]:.1f}, {len(rows)} ranges; 95 % area {outer:.1f} "
            f"(χ² alone {plain:.1f}), 50 % area {core:.1f}",
            flush=True,
        )


def held_out():
    """Fitted to the first half of each fisher's fixes and scored on the second."""
    scores = {}
    for animal, fixes in fishers().items():
        half, places = len(fixes) // 2, fixes[["x", "y"]].to_numpy()
        (home,) = map_home_range(fixes[:half], Landscape(), HomeRange(), Journal()).ranges
        scott, alike = np.cov(places[:half].T) * half ** (-1 / 3), np.full(half, 1 / half)
        plain = Kernels(places[:half], scott, Bandwidth(0, 1, alike), None, Journal()).utilisation()
        maps = {"default": home.detailed, "DETAIL=none": home.utilisation, "plain kernel": plain}
        scores[animal] = {
            name: held_out_score(use, places, places[half:]) for name, use in maps.items()
        }
    table = pd.DataFrame(scores)
    print(table.assign(mean=table.mean(axis=1)).round(2))


def _whole_tool(path):
    os.environ["MOVEHAB_THREADS"] = "2"
    import toolbox

    began, cpu = time.perf_counter(), time.process_time()
    results = toolbox.run("map_home_range", INPUT=path, CRS="EPSG:32633")
    taken = time.perf_counter() - began, time.process_time() - cpu
    return *taken, len(toolbox.table(results["OUTPUT"])) // 2


def scale(animals=100, count=10_000):
    """The tool in QGIS on two threads, from a CSV file to every default output."""
    rng, tracks = np.random.default_rng(1), []
    for number in range(animals):
        times, places = resident(rng, count * 6 // 5, HOUR / 2, 24 * HOUR, HOUR / 4)
        kept, dop = np.sort(rng.choice(len(times), count, replace=False)), rng.uniform(1, 4, count)
        places = places[kept] + rng.normal(0, 10, (count, 2)) * dop[:, None]
        centre = np.add([500_000, 6_650_000], rng.uniform(0, 20_000, 2))
        tracks.append(as_track(times[kept], places, f"a{number}", centre).assign(hdop=dop))
    fixes = pd.concat(tracks).round({"x": 1, "y": 1, "hdop": 1})
    with tempfile.TemporaryDirectory() as folder:
        for name, table in (("exact", fixes.drop(columns="hdop")), ("with HDOP", fixes)):
            table.to_csv(path := Path(folder) / "track.csv", index=False)
            (wall, cpu, ranges), peak = apart(_whole_tool, path)
            print(
                f"{name}: {ranges} ranges, {wall:.0f} s, {cpu:.0f} CPU s, {peak:.0f} MB", flush=True
            )


def run():
    only = os.environ.get("ONLY", "").split()
    for part in (ctmm, held_out, coverage, scale):
        if only and part.__name__ not in only:
            continue
        if part in (ctmm, held_out) and not package.SHARED.is_dir():
            print(f"{part.__name__}: skipped, because ../shared is absent")
            continue
        print(f"### {part.__name__}", flush=True)
        part()
