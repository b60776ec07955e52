"""Millions of fixes and very large rasters, through processing.run. Needs 20 GB of disk."""

import compileall
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import package
import pandas as pd
from first_run import clicked, show
from measure import apart, peak_mb, timed
from osgeo import gdal, osr
from simulated import fields, switching_walk

WEST, NORTH, CELL = 400_000, 6_700_000, 20
TOOLS = ("map_selection", "map_space_use", "map_behaviour")
ROUNDS = int(os.environ.get("ROUNDS", 3))


def write_raster(path, size, seed, cell=CELL):
    """A smooth field of 1,000 x 1,000 cells, repeated, in an ordinary tiled GeoTIFF."""
    gdal.UseExceptions()
    tile = fields(np.random.default_rng(seed), size=1000, scale=12)[0].astype(np.float32)
    dataset = gdal.GetDriverByName("GTiff").Create(
        str(path), size, size, 1, gdal.GDT_Float32, ["TILED=YES", "BIGTIFF=YES"]
    )
    dataset.SetGeoTransform((WEST, cell, 0, NORTH, 0, -cell))
    system = osr.SpatialReference()
    system.ImportFromEPSG(32633)
    dataset.SetSpatialRef(system)
    for row in range(0, size, 1000):
        dataset.GetRasterBand(1).WriteArray(np.tile(tile, size // 1000), 0, row)
        dataset.FlushCache()
    dataset.Close()
    return str(path)


def write_track(path, fixes, animals=100, side=200_000):
    """Two-state walkers, folded back at the edges of the rasters."""
    rng = np.random.default_rng(1)
    table = switching_walk(rng, fixes // animals, animals, means=(30, 200), kappas=(0.3, 1.5))
    places = table[["x", "y"]].to_numpy() + np.repeat(
        rng.uniform(0, side, (animals, 2)), fixes // animals, axis=0
    )
    inner = 0.98 * side
    places = np.abs((places + inner) % (2 * inner) - inner) + 0.01 * side
    table.assign(x=WEST + places[:, 0], y=NORTH - places[:, 1]).drop(columns="truth").round(
        {"x": 2, "y": 2}
    ).to_csv(path, index=False)
    return {"INPUT": str(path), "CRS": "EPSG:32633"}


def reading(track, rasters):
    """The floor: the seconds that the bare libraries take to read the input once."""
    gdal.UseExceptions()
    return timed(
        lambda: [pd.read_csv(track), *(gdal.Open(path).ReadAsArray().size for path in rasters)]
    )[0]


def large_study(folder, fixes):
    """Animals of 10,000 fixes, on five rasters of 10,000 x 10,000 cells."""
    rasters = [write_raster(folder / f"r{number}.tif", 10_000, number) for number in range(5)]
    track = write_track(folder / "track.csv", fixes, fixes // 10_000)
    outputs = {"MAP": folder / "map.tif", "STATES": folder / "states.gpkg"}
    return track | outputs | {"COVARIATES": rasters}


def chosen_tools():
    return os.environ.get("ONLY", "").split() or TOOLS


def side_by_side(tool, study):
    """Seconds for two runs at once, in a process and on one thread each.

    They share no lock and never wait, so no use of two threads could gain more.
    """

    def run(number):
        outputs = {name: study[name].with_stem(f"{name}{number}") for name in ("MAP", "STATES")}
        return apart(clicked, tool, study | outputs, 1)[0].seconds

    with ThreadPoolExecutor(2) as pool:
        return max(pool.map(run, range(2)))


def million_fixes():
    with tempfile.TemporaryDirectory() as folder:
        study = large_study(Path(folder), 1_000_000)
        for part in ("core", "algorithms"):  # as they are after a user's first run
            compileall.compile_dir(package.ROOT / part, quiet=1)
        rows = []
        for _, tool in product(range(ROUNDS), chosen_tools()):
            os.sync()  # or earlier files would be written beside these runs
            floor = apart(reading, study["INPUT"], study["COVARIATES"])[0]
            together, alone = show("all cores", tool, study), show("one thread", tool, study, 1)
            if alone.log_likelihood != together.log_likelihood:
                raise SystemExit(f"The result of {tool} depends on the number of threads.")
            seconds = floor, together.seconds, alone.seconds, side_by_side(tool, study)
            rows.append((tool, *seconds, together.private_mb))
    runs = pd.DataFrame(rows, columns=["tool", "floor", "seconds", "alone", "pair", "MB"])
    floor = runs.pop("floor")
    print(f"floor: {floor.median():.1f} s, from {floor.min():.1f} to {floor.max():.1f}")
    table = runs.groupby("tool", sort=False).median()
    table["times the floor"] = table.seconds / floor.median()
    table["gain from threads"] = table.alone / table.seconds
    table["gain from two runs"] = 2 * table.alone / table.pop("pair")
    print(f"Medians of {ROUNDS} rounds\n{table.round(2).to_string()}")


def ten_million_fixes():
    with tempfile.TemporaryDirectory() as folder:
        study = large_study(Path(folder), 10_000_000)
        for tool in chosen_tools():
            show("all cores", tool, study)


def sampling(path, count):
    from movehab.core.io.bands import open_bands
    from movehab.core.io.files import raster_sources
    from movehab.core.io.proj import PyprojProjections
    from movehab.core.runtime.journal import Journal

    (source,) = raster_sources("COVARIATES", str(path))
    raster = open_bands(source, PyprojProjections(), False, Journal())[0].raster
    x, y = np.random.default_rng(1).random((2, count)) * [[4e5], [-4e5]] + [[WEST], [NORTH]]
    before, (seconds, values) = peak_mb(), timed(lambda: raster.sample(x, y, 0))
    assert np.isfinite(values).all()
    return seconds, peak_mb() - before


def large_rasters():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "small").mkdir()
        small, large = (
            write_raster(folder / "small/r0.tif", 1000, 0, 50),
            write_raster(folder / "r0.tif", 20_000, 0),
        )
        for count in (500_000, 5_000_000):
            (seconds, extra), _ = apart(sampling, large, count)
            print(
                f"sampling {count:,} points from 20,000 x 20,000: {seconds:.1f} s, {extra:.0f} MB "
                "extra"
            )
        fitting = write_track(folder / "track.csv", 4000, 4, 50_000) | {
            "COVARIATES": [small],
            "MODEL": folder / "model.json",
        }
        show(
            "use map of 1,000 x 1,000, fit included",
            "map_space_use",
            fitting | {"EXTENT": f"{WEST},{WEST + 5e4},{NORTH - 5e4},{NORTH} [EPSG:32633]"},
        )
        show("fitting", "map_selection", fitting)
        tenth = {"EXTENT": f"{WEST},{WEST + 4e5},{NORTH - 4e4},{NORTH} [EPSG:32633]"}
        for label, extent in (("2,000 x 20,000", tenth), ("20,000 x 20,000", {})):
            show(
                label,
                "predict_raster",
                {
                    "MODEL": fitting["MODEL"],
                    "COVARIATES": [large],
                    "MAP": folder / "map.tif",
                    **extent,
                },
            )
