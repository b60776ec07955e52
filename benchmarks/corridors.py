"""Brownian bridges beside adehabitatHR, a large herd, and how often a track is split rightly.

R is the Rscript on the PATH, or the one that RSCRIPT names.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import package
import pandas as pd
from journeys import along, as_table, clock, migrant, wander
from measure import apart

from movehab.core.landscape.grid import Grid, bounds_of
from movehab.core.runtime.journal import Journal
from movehab.core.segments.bridges import Bridges, occurrence
from movehab.core.segments.variance import Misses, constant_variance
from movehab.core.settings.segments import Splitting
from movehab.core.tracks.ground import Frame
from movehab.core.workflows.splitting import split_track

CELL, ERROR = 50.0, 20.0


def run():
    beside_adehabitat()
    classes()
    large_herd()


def _bridged(times, xy, grid):
    errors, ends = np.full(len(times), ERROR), np.c_[0 : len(times) - 1, 1 : len(times)]
    variance = constant_variance(Misses.of(times, xy, errors, np.ones(len(ends), bool)))
    bridges = Bridges(times[ends], xy[ends], errors[ends], np.full(len(ends), variance))
    density = occurrence(bridges, grid, Journal())
    areas = [CELL**2 * (density.use >= density.level(percent)).sum() for percent in (95, 50)]
    return np.sqrt(variance), *areas


def beside_adehabitat():
    """Variance, density and areas of each fisher, on the same grid and with all gaps bridged."""
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    source = package.SHARED / "data/fisher/track.csv"
    if not (rscript and source.exists()):
        print("The comparison needs R with adehabitatHR, and the fishers in ../shared.")
        return
    print("| Fisher | Fixes | adehabitatHR, s | MoveHab, s | Ratio | sig1 | 95 % km² | 50 % km² |")
    for name, fixes in pd.read_csv(source).query("id in ('F1', 'F2', 'M4')").groupby("id"):
        times = (pd.to_datetime(fixes.timestamp) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        xy = fixes[["x", "y"]].to_numpy()
        grid = Grid.over(bounds_of(*xy.T, 1000), CELL)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "track.csv"
            fixes.assign(seconds=times).to_csv(path, index=False)
            layout = map(str, (*grid.bounds[:2], grid.columns, grid.rows))
            command = [rscript, Path(__file__).with_suffix(".R"), path, *layout]
            printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        their_seconds, *theirs = map(float, printed.splitlines()[-1].split())
        began = time.process_time()
        ours = _bridged(times.to_numpy(), xy, grid)
        seconds = time.process_time() - began
        pairs = [
            f"{our / unit:.3f} / {their / unit:.3f}"
            for our, their, unit in zip(ours, theirs, (1, 1e6, 1e6), strict=True)
        ]
        print(
            f"| {name} | {len(xy):,} | {their_seconds:.1f} | {seconds:.3f} | "
            f"{their_seconds / seconds:,.0f} | {' | '.join(pairs)} |",
            flush=True,
        )


def classes(replicates=200):
    """A year of fixes every 6 hours. Ranges have an SD of 1 km."""
    rng, times = np.random.default_rng(1), clock(365, 6)

    def moving(*waypoints):
        return lambda: wander(rng, times, days=5) + along(times, *waypoints)

    scenarios = {
        "resident, 50 crossings": lambda: wander(rng, times, days=365 / 50),
        "resident, 10 crossings": lambda: wander(rng, times, days=365 / 10),
        "resident, 4 crossings": lambda: wander(rng, times, days=365 / 4),
        "random walk": lambda: rng.normal(0, 500, (len(times), 2)).cumsum(axis=0),
        **{
            f"migrant, {km} km": moving((100, 0, 0), (110, km, 0), (280, km, 0), (290, 0, 0))
            for km in (5, 10, 30)
        },
        "disperser, 30 km": moving((100, 0, 0), (110, 30, 0)),
    }
    print("\n| Truth | Split | Classes |")
    for name, simulate in scenarios.items():
        fixes = as_table(**{str(number): (times, simulate()) for number in range(replicates)})
        years = split_track(fixes, Frame(), Splitting("migration"), Journal()).summary
        tally = ", ".join(f"{n} {kind}" for kind, n in Counter(years["class"]).most_common())
        print(f"| {name} | {(years.migrations > 0).sum()} of {replicates} | {tally} |", flush=True)


def _run_tool(tool, folder, outputs):
    os.environ["MOVEHAB_THREADS"] = "2"
    import toolbox

    files = {name: Path(folder) / f"{tool}_{name}.{suffix}" for name, suffix in outputs.items()}
    began = time.perf_counter(), time.process_time()
    toolbox.run(tool, INPUT=Path(folder) / "herd.csv", CRS="EPSG:32633", **files)
    return time.perf_counter() - began[0], time.process_time() - began[1]


def large_herd():
    """100 migrants of 10,000 fixes, from a CSV file to every default output, on two threads."""
    rng, times = np.random.default_rng(1), clock(365, 365 * 24 / 10_000).round()
    herd = {f"deer{n}": (times, migrant(rng, times, rng.normal(0, 8))) for n in range(100)}
    polygons = dict.fromkeys(("CORRIDORS", "ROUTES", "STOPOVERS"), "gpkg")
    tools = {
        "split_track": {"OUTPUT": "gpkg", "SEGMENTS": "gpkg", "REPORT": "html"},
        "map_corridors": {"MAP": "tif", "REPORT": "html", **polygons},
    }
    print("\n| Tool | Wall s | CPU s | Peak MB |")
    with tempfile.TemporaryDirectory() as folder:
        as_table(**herd).to_csv(Path(folder) / "herd.csv", index=False)
        for tool, outputs in tools.items():
            (wall, cpu), peak = apart(_run_tool, tool, folder, outputs)
            print(f"| {tool} | {wall:.0f} | {cpu:.0f} | {peak:,.0f} |", flush=True)
