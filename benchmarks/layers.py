"""What layers cost: a modeler chain against the one dialog, and large outputs. CPU seconds."""

import os
import tempfile
import time
from pathlib import Path

from measure import apart
from scale import write_raster, write_track

CHAIN_FIXES = int(os.environ.get("CHAIN_FIXES", 20_000))
TRACK_FIXES = int(os.environ.get("TRACK_FIXES", 1_000_000))


def cpu_seconds(tool, parameters):
    import toolbox

    toolbox.run("example_data", FIXES=20)  # loads the scientific packages
    began = time.process_time()
    toolbox.run_with_some(tool, **parameters)
    return time.process_time() - began


def show(label, tool, parameters):
    seconds, peak = apart(cpu_seconds, tool, parameters)
    print(f"{label}: {seconds:.1f} s, {peak:.0f} MB", flush=True)
    return seconds


def chain(folder):
    rasters = [write_raster(folder / f"r{number}.tif", 1000, number) for number in range(2)]
    given = write_track(folder / "herd.csv", CHAIN_FIXES, 10, 20_000) | {"COVARIATES": rasters}
    outputs = dict.fromkeys(("map", "model", "report", "coefficients"), "TEMPORARY_OUTPUT")
    dialog = show(f"Map space use, {CHAIN_FIXES:,} fixes", "map_space_use", given)
    chained = show("The same as a modeler chain", "model:movehab_issf", given | outputs)
    print(f"The chain takes {chained / dialog:.1f} times as long.")


def outputs(folder):
    given = write_track(folder / "large.csv", TRACK_FIXES) | {"REPORT": None}
    saved = str(folder / "track.gpkg")
    show(f"Build track, {TRACK_FIXES:,} fixes, no layer", "build_track", given | {"OUTPUT": None})
    show("  with its default outputs", "build_track", given | {"REPORT": "TEMPORARY_OUTPUT"})
    show("  to a GeoPackage", "build_track", given | {"OUTPUT": saved})
    show("  from it, no layer", "build_track", {"INPUT": saved, "OUTPUT": None, "REPORT": None})


def run():
    with tempfile.TemporaryDirectory() as folder:
        chain(Path(folder))
        outputs(Path(folder))
