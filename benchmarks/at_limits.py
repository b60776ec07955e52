"""Input just within each stated limit, through processing.run. Needs 25 GB of disk, and 16 of
memory."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from first_run import show
from osgeo import gdal
from scale import NORTH, WEST, large_study, write_raster, write_track

from movehab.core.io.model_files import GroupModels, load_model, model_text
from movehab.core.runtime import limits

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


def fitted(study, folder):
    study = study | {"MODEL": folder / "model.json"}
    show("its model", "map_space_use", study)
    return study


def simulated_fixes(folder):
    return "simulate_paths", fitted(small_study(folder), folder) | {
        "N_PATHS": 10_000,
        "PATH_STEPS": 999,
    }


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


def formula_characters(folder):
    """Of 80 terms, on layers with very long names."""
    names = [f"r{number:02}_".ljust(122, "x") for number in range(80)]
    rasters = [write_raster(folder / f"{name}.tif", 1000, at) for at, name in enumerate(names)]
    formula = " + ".join(names)
    print(f"  {len(formula):,} characters")
    return "map_selection", small_study(folder) | {"COVARIATES": rasters, "FORMULA": formula}


def model_bytes(folder):
    """Many groups, each with a copy of one model of 400 animals."""
    study = small_study(folder) | write_track(folder / "track.csv", 40_000, 400, SIDE)
    study = fitted(study, folder)
    model = load_model(study["MODEL"])
    size = len(model_text(GroupModels("herd", "", {"herd 000": model})))
    groups = {f"herd {number:03}": model for number in range(limits.MODEL_BYTES.most // size)}
    written = study["MODEL"].write_text(model_text(GroupModels("herd", "", groups)))
    print(f"  {written:,} bytes, {len(groups)} groups")
    return "predict_raster", study | {"MAP_TYPE": "habitat_weight"}


def map_cells(folder):
    study = small_study(folder) | {"MODEL": folder / "model.json"}
    show("its model", "map_selection", study)
    (folder / "wide").mkdir()
    wide = write_raster(folder / "wide/a.tif", 31_000, 0)
    return "predict_raster", study | {"COVARIATES": [wide], "MAP": folder / "map.tif"}


def scattered(count, seed):
    """(count, 2) places within the small study."""
    return np.random.default_rng(seed).uniform(0.05, 0.95, (count, 2)) * [SIDE, -SIDE] + [
        WEST,
        NORTH,
    ]


def write_shapes(path, kind, shapes):
    features = [
        {"type": "Feature", "geometry": {"type": kind, "coordinates": shape.tolist()}}
        for shape in shapes
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return str(path)


def survey_rows(folder):
    sites = pd.DataFrame(scattered(100_000, 1), columns=["x", "y"])
    sites.assign(count=np.random.default_rng(1).poisson(2, len(sites))).to_csv(
        folder / "survey.csv", index=False
    )
    return "map_selection", small_study(folder) | {"SURVEY": str(folder / "survey.csv")}


def journeys(folder, starts, ends):
    return fitted(small_study(folder), folder) | {
        "FROM": write_shapes(folder / "from.geojson", "Point", scattered(starts, 1)),
        "TO": write_shapes(folder / "to.geojson", "Point", scattered(ends, 2)),
        "EXTENT": f"{WEST},{WEST + SIDE},{NORTH - SIDE},{NORTH} [EPSG:32633]",
    }


def places(folder):
    return "map_connectivity", journeys(folder, 1000, 50)


def network_cells(folder):
    return "map_connectivity", journeys(folder, 1, 1) | {"CELL_SIZE": 14.2}


def impact_zones(folder):
    square = 300 * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    zones = scattered(1000, 3)[:, None, None] + square
    fence = np.array([[[WEST + SIDE / 2, NORTH - 8000], [WEST + SIDE / 2, NORTH - 12_000]]])
    return "compare_scenarios", journeys(folder, 1, 1) | {
        "ADD": [write_shapes(folder / "fence.geojson", "LineString", fence)],
        "ADD_TO": "barriers",
        "IMPACT_ZONES": write_shapes(folder / "zones.geojson", "Polygon", zones),
    }


def study_tracks(folder):
    """Simulating them all would take a day, so it resumes from copies of its first landscapes."""
    study = {"FOLDER": folder / "study", "TRIPS": 100, "METHODS": "SSM", "DUMMIES": "8"}
    show("its first landscapes", "simulation_study", study | {"LANDSCAPES": 2})
    manifest = json.loads((folder / "study/study.json").read_text())
    (folder / "study/study.json").write_text(json.dumps(manifest | {"landscapes": 5000}))
    first = json.loads((folder / "study/landscape_00001.json").read_text())
    for number in range(3, 4999):
        rows = [row | {"landscape": number} for row in first]
        (folder / f"study/landscape_{number:05}.json").write_text(json.dumps(rows))
    return "simulation_study", study | {"LANDSCAPES": 5000}


CASES = (
    *(controls, classes, terms, coefficients, formula_characters, states, survey_rows),
    *(model_bytes, map_cells, places, network_cells, impact_zones, study_tracks),
    *(simulated_fixes, text_bytes, sample_rows),
)


def run():
    for case in CASES:
        if case.__name__ in os.environ.get("ONLY", case.__name__).split():
            with tempfile.TemporaryDirectory() as folder:
                show(case.__name__, *case(Path(folder)))
