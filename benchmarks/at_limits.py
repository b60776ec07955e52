"""Input just within each stated limit, through processing.run. Needs 25 GB of disk, and 16 of
memory."""

import os
import tempfile
from pathlib import Path

import numpy as np
import package  # noqa: F401
import pandas as pd
from osgeo import gdal
from scale import large_study, show, write_raster, write_track

SIDE = 20_000  # metres, of the small study


def small_study(folder, fixes=2000):
    rasters = [write_raster(folder / "a.tif", 1000, 0)]
    return write_track(folder / "track.csv", fixes, 2, SIDE) | {"COVARIATES": rasters}


def sample_rows(folder):
    """99,980,000 rows of eight terms, and so as many values as a model matrix may have."""
    return "map_space_use", large_study(folder, 10_000_000) | {"N_CONTROLS": 9}


def text_bytes(folder):
    """Ten million rows of 199 bytes, with the further columns of a collar's export."""
    track = write_track(folder / "track.csv", 10_000_000, 1000)
    rng, path = np.random.default_rng(1), folder / "export.csv"
    words = {"sensor": "gps", "species": "Rangifer tarandus", "study": "Herds of the north" * 5}
    for number, rows in enumerate(pd.read_csv(track["INPUT"], chunksize=500_000)):
        readings = {
            name: rng.integers(1000, 9999, len(rows)) / 10
            for name in ("height", "voltage", "activity", "temperature", "pressure", "heading")
        }
        rows.assign(**readings, **words).to_csv(path, index=False, mode="a", header=not number)
    print(f"  {path.stat().st_size:,} bytes")
    return "build_track", track | {"INPUT": path}


def simulated_fixes(folder):
    study, model = small_study(folder), folder / "model.json"
    show("its model", "map_space_use", study | {"MODEL": model})
    return "simulate_paths", study | {"MODEL": model, "N_PATHS": 10_000, "PATH_STEPS": 999}


def controls(folder):
    return "map_space_use", small_study(folder) | {"N_CONTROLS": 10_000}


def states(folder):
    return "fit_hmm", small_study(folder) | {"N_STATES": 10, "COVARIATES": None}


def classes(folder):
    study, path = small_study(folder, 20_000), str(folder / "cover.tif")
    with gdal.Translate(path, study["COVARIATES"][0]) as cover:
        cover.WriteArray(np.random.default_rng(1).integers(0, 100, (1000, 1000)).astype(float))
    return "map_selection", study | {"CATEGORICAL": [path]}


def terms(folder):
    rasters = [write_raster(folder / f"r{number}.tif", 1000, number) for number in range(100)]
    return "map_selection", small_study(folder) | {"COVARIATES": rasters}


def coefficients(folder):
    """22 x 22 curves, less one, and 17 of another covariate."""
    study = small_study(folder)
    study["COVARIATES"] += [write_raster(folder / f"{name}.tif", 1000, ord(name)) for name in "bc"]
    return "map_selection", study | {"FORMULA": "te(a, b, k=22) + s(c, k=18)"}


CASES = (controls, classes, terms, coefficients, states, simulated_fixes, text_bytes, sample_rows)


def run():
    for case in CASES:
        if case.__name__ in os.environ.get("ONLY", case.__name__).split():
            with tempfile.TemporaryDirectory() as folder:
                show(case.__name__, *case(Path(folder)))
