"""Rasters as users bring them, in real QGIS. The files' right results are in inputs/README.md."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from package import INPUTS

RASTERS = INPUTS / "rasters"
TRACK = INPUTS / "track_clean.csv"


@pytest.fixture(scope="module")
def fixes(qgis):
    return qgis.run("build_track", INPUT=TRACK, REPORT=None)["OUTPUT"]


@pytest.fixture(scope="module")
def added(qgis, fixes):
    def add(**layers):
        results = qgis.run("add_covariates", INPUT=fixes, **layers)
        return qgis.table(results["OUTPUT"]), results.log

    return add


@pytest.fixture(scope="module")
def forage(qgis):
    return qgis.bands(INPUTS / "forage.tif")[0]


@pytest.fixture(scope="module")
def hole(qgis):
    return np.isnan(qgis.bands(INPUTS / "forage_nodata.tif")[0])


def at_fixes(values, table):
    return values[
        ((6_659_500 - table.Y) // 100).astype(int), ((table.X - 495_500) // 100).astype(int)
    ]


def write(path, values, dtype="float32", edit=lambda dataset: None):
    """On the grid of forage.tif, without a NoData tag."""
    from osgeo import gdal, gdal_array

    array = np.asarray(values).astype(dtype)
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(array.dtype)
    array = array.reshape(-1, *array.shape[-2:])
    with gdal.GetDriverByName("GTiff").Create(str(path), *array.shape[::-1], kind) as dataset:
        dataset.SetGeoTransform((495_500, 100, 0, 6_659_500, 0, -100))
        dataset.SetProjection("EPSG:32633")
        edit(dataset)
        for number, band in enumerate(array, 1):
            dataset.GetRasterBand(number).WriteArray(band)
    return path


def layers_of(qgis, **given):
    from qgis.core import QgsProcessingContext

    from movehab.algorithms.layers.inputs import LayerInputs
    from movehab.algorithms.layers.outputs import Outputs
    from movehab.algorithms.run import Run
    from movehab.core.tools.landscapes import read_rasters

    algorithm = qgis.application.processingRegistry().algorithmById("movehab:add_covariates")
    parameters = {name: qgis.plain(value) for name, value in given.items()}
    run = Run(algorithm, parameters, QgsProcessingContext(), qgis.Log())
    return {layer.name: layer for layer in read_rasters(LayerInputs(run, Outputs(run)))}


@pytest.mark.parametrize("name", ["undeclared_nodata", "alpha_band"])
def test_masked_cells_are_no_values(added, name):
    table, _ = added(COVARIATES=[RASTERS / f"{name}.tif"])
    assert table.covariates[0] == name
    assert table[name].isna().sum() == 42
    assert table[name].astype(float).mean() == pytest.approx(1.8160, abs=1e-4)


def test_undeclared_nodata_gives_the_declared_fit_and_is_reported(qgis):
    declared, undeclared = (
        qgis.run("map_space_use", INPUT=TRACK, COVARIATES=[path], N_CONTROLS=15, REPORT=report)
        for path, report in (
            (INPUTS / "forage_nodata.tif", None),
            (RASTERS / "undeclared_nodata.tif", "TEMPORARY_OUTPUT"),
        )
    )
    assert undeclared["AIC"] == declared["AIC"]
    np.testing.assert_array_equal(qgis.bands(undeclared["MAP"]), qgis.bands(declared["MAP"]))
    assert "-9999 was taken as NoData" in Path(undeclared["REPORT"]).read_text("utf-8")


@pytest.mark.parametrize(
    ("dtype", "middle", "spread", "mark"),
    [
        ("int16", 800, 200, -32768),
        ("int16", -1000, 1300, -9999),
        ("int16", 5000, 1000, -3000),
        ("int16", 1500, 300, -99),
        ("int16", 800, 100, -500),
        ("uint16", 3000, 500, 65535),
        ("uint8", 50, 12, 255),
        ("float32", 0, 1, -999),
        ("float32", 0, 1, -99.9),
        ("float32", 280, 5, 1e20),
        ("float64", 0, 1, -7777),
        ("float32", 0, 1, 9.96921e36),
    ],
)
def test_other_marks_of_nodata(added, forage, hole, tmp_path, dtype, middle, spread, mark):
    values = np.where(hole, mark, middle + spread * forage)
    table, log = added(COVARIATES=[write(tmp_path / "a.tif", values, dtype)])
    assert table.a.isna().sum() == 42
    assert "taken as NoData" in log


def test_extreme_values_that_are_real_stay(added, forage, hole, tmp_path):
    rasters = {
        "mask": 255 * hole,
        "hillshade": np.clip(200 + 40 * forage, 0, 255).round(),
        "trench": np.where(hole, -9999, -9000 + 500 * forage).round(),
        "capped": np.clip(9000 + 900 * forage, 0, 9999),
        "biomass": np.where(forage > 1, 0, 150 + 5 * forage),
        "people": np.exp(3 * forage),
    }
    paths = [write(tmp_path / f"{name}.tif", values) for name, values in rasters.items()]
    table, log = added(COVARIATES=paths)
    assert "NoData" not in log
    for name, values in rasters.items():
        np.testing.assert_allclose(table[name], at_fixes(values, table), rtol=1e-6)


def test_the_zeros_around_a_warp_and_the_fill_of_classes(qgis, forage, tmp_path):
    outside = np.add.outer(np.arange(90), np.arange(90)) % 160 < 20
    outside |= outside[::-1]
    height = write(tmp_path / "height.tif", np.where(outside, 0, 1200 + 50 * forage))
    cover = write(tmp_path / "cover.tif", np.where(outside, 255, 10 + 200 * (forage > 0)), "uint8")
    for layer in layers_of(qgis, COVARIATES=[height], CATEGORICAL=[cover]).values():
        np.testing.assert_array_equal(np.isnan(layer.values), outside)


def test_a_mark_that_the_survey_of_a_large_raster_misses(qgis, tmp_path):
    values = np.random.default_rng(1).integers(0, 100, (1500, 1500))
    values[150:160, 150:160] = -9999
    (layer,) = layers_of(qgis, COVARIATES=[write(tmp_path / "a.tif", values, "int16")]).values()
    assert not np.isnan(layer.survey).any()
    assert np.isnan(layer.values).sum() == 100


def test_an_unticked_nodata_value_is_a_value(qgis, added):
    from qgis.core import QgsRasterLayer

    layer = QgsRasterLayer(str(INPUTS / "forage_nodata.tif"), "forage")
    layer.dataProvider().setUseSourceNoDataValue(1, False)
    assert (added(COVARIATES=[layer])[0].forage == -9999).sum() == 42


def test_a_fourth_band_is_alpha_only_if_it_masks(added, forage, hole, tmp_path):
    band = np.clip(40 * forage, 0, 250).round()
    masked = write(tmp_path / "a.tif", [band, band, band, 255 * ~hole], "uint8")
    measured = write(tmp_path / "b.tif", [band + 1, band, band, band[::-1]], "uint8")
    table, _ = added(COVARIATES=[masked, measured])
    assert table.covariates[0] == "a_1 + a_2 + a_3 + b_1 + b_2 + b_3 + b_4"
    assert (table.a_1.isna().sum(), table.b_1.isna().sum()) == (42, 0)


NAMES = {10: "Forest", 20: "Meadow", 30: "Bog", 80: "Water"}


@pytest.mark.parametrize("given_as", ["CATEGORICAL", "COVARIATES"])
def test_named_classes(qgis, added, given_as):
    given = {given_as: [RASTERS / "named_classes.tif"]}
    table, log = added(**given)
    assert table.covariates[0] == "factor(named_classes)"
    assert table.named_classes_name.value_counts().to_dict() == {
        "Bog": 76,
        "Forest": 66,
        "Meadow": 58,
    }
    assert ("taken as classes" in log) == (given_as == "COVARIATES")
    layer = layers_of(qgis, **given)["named_classes"]
    assert (layer.class_names, layer.class_colours[10]) == (NAMES, "#1e6428")


def with_attribute_table(qgis, path):
    from osgeo import gdal

    table = gdal.RasterAttributeTable()
    table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
    table.CreateColumn("Cover", gdal.GFT_String, gdal.GFU_Generic)
    for name, usage in (("R", gdal.GFU_Red), ("G", gdal.GFU_Green), ("B", gdal.GFU_Blue)):
        table.CreateColumn(name, gdal.GFT_Integer, usage)
    for row, (code, name) in enumerate(NAMES.items()):
        for column, value in enumerate((code, name, code, 0, 255)):
            table.SetValueAsString(row, column, str(value))
    with gdal.Open(str(path), gdal.GA_Update) as dataset:
        dataset.GetRasterBand(1).SetDefaultRAT(table)
    return path


def with_arcgis_table(qgis, path):
    from osgeo import ogr

    with ogr.GetDriverByName("ESRI Shapefile").CreateDataSource(f"{path}.vat.dbf") as dataset:
        layer = dataset.CreateLayer(f"{path.name}.vat", geom_type=ogr.wkbNone)
        for name in ("Value", "Count", "Red", "Green", "Blue", "LC_TYPE"):
            layer.CreateField(ogr.FieldDefn(name, ogr.OFTString if "_" in name else ogr.OFTInteger))
        for code, name in NAMES.items():
            feature = ogr.Feature(layer.GetLayerDefn())
            for at, value in enumerate((code, 5, code, 0, 255, name)):
                feature.SetField(at, value)
            layer.CreateFeature(feature)
    return path


def with_style(qgis, path):
    from qgis.core import QgsPalettedRasterRenderer, QgsRasterLayer
    from qgis.PyQt.QtGui import QColor

    layer = QgsRasterLayer(str(path), "cover")
    classes = [
        QgsPalettedRasterRenderer.Class(code, QColor(code, 0, 255), name)
        for code, name in NAMES.items()
    ]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
    return layer


def with_saved_style(qgis, path):
    with_style(qgis, path).saveNamedStyle(str(path.with_suffix(".qml")))
    return path


@pytest.mark.parametrize(
    "name_classes", [with_attribute_table, with_arcgis_table, with_style, with_saved_style]
)
def test_class_names_from_tables_and_styles(qgis, tmp_path, name_classes):
    path = Path(shutil.copyfile(INPUTS / "landcover_unused_class.tif", tmp_path / "cover.tif"))
    layer = layers_of(qgis, COVARIATES=[name_classes(qgis, path)])["cover"]
    assert layer.categorical
    assert (layer.class_names, layer.class_colours[20]) == (NAMES, "#1400ff")


def test_a_palette_over_a_percentage_leaves_it_continuous(qgis, forage, tmp_path):
    from osgeo import gdal

    ramp = gdal.ColorTable()
    ramp.CreateColorRamp(0, (255, 255, 255), 100, (0, 90, 0))
    path = write(
        tmp_path / "canopy.tif",
        np.clip(50 + 20 * forage, 0, 100),
        "uint8",
        lambda dataset: dataset.GetRasterBand(1).SetColorTable(ramp),
    )
    assert not layers_of(qgis, COVARIATES=[path])["canopy"].categorical


def test_aspect_is_a_direction(qgis, added):
    table, _ = added(COVARIATES=[RASTERS / "aspect.tif"])
    degrees = at_fixes(qgis.bands(RASTERS / "aspect.tif")[0], table)
    assert table.covariates[0] == "`cos(aspect)` + `sin(aspect)`"
    np.testing.assert_allclose(table.aspect, degrees)
    np.testing.assert_allclose(table["cos(aspect)"], np.cos(np.radians(degrees)), atol=1e-6)
    np.testing.assert_allclose(table["sin(aspect)"], np.sin(np.radians(degrees)), atol=1e-6)


def test_directions_by_any_name_in_any_unit_and_flat_ground(qgis, forage, hole, tmp_path):
    south, east = np.gradient(forage)
    angle = np.arctan2(-east, south) % (2 * np.pi)
    degrees = np.degrees(angle)
    rasters = {
        "output": np.where(hole, -1, degrees),
        "dem_asp": np.where(hole, -9999, degrees),
        "Exposition": np.where(hole, -1, angle),
    }
    others = {"height": 360 * (forage - forage.min()) / np.ptp(forage), "aspect_cos": np.cos(angle)}
    paths = [write(tmp_path / f"{name}.tif", values) for name, values in (rasters | others).items()]
    layers = layers_of(qgis, COVARIATES=paths)
    for name in rasters:
        northness = layers[f"cos({name})"].values
        np.testing.assert_allclose(northness, np.where(hole, 0, np.cos(angle)), atol=1e-5)
    assert {name for name, layer in layers.items() if not layer.in_default_formula} == set(rasters)


def days_since_september(table):
    return (table.time - pd.Timestamp("2023-09-30")) / pd.Timedelta(days=1)


@pytest.mark.parametrize("way", ["path", "layer", "continuous"])
def test_a_netcdf_time_axis(qgis, added, way):
    from qgis.core import QgsRasterLayer

    paths = [RASTERS / "sst_november.nc", RASTERS / "sst_october.nc"]
    given = [QgsRasterLayer(str(path), path.stem) for path in paths] if way == "layer" else paths
    table, _ = added(**{"COVARIATES" if way == "continuous" else "DATED": given})
    assert table.covariates[0] == "sst"
    assert (table.sst - days_since_september(table)).abs().max() <= 0.5


def test_a_netcdf_of_packed_variables_with_depths(added, tmp_path):
    from scipy.io import netcdf_file

    days = np.arange(22, 35)
    hours = (pd.Timestamp("2023-09-30") - pd.Timestamp("1900-01-01")).days * 24 + 24 * days
    axes = {
        "valid_time": (hours, "hours since 1900-01-01 00:00:00.0"),
        "depth": ([0, 50], "m"),
        "latitude": (np.arange(58, 62.0), "degrees_north"),
        "longitude": (np.arange(0, 360.0), "degrees_east"),
    }
    with netcdf_file(tmp_path / "ocean.nc", "w") as file:
        for name, (values, units) in axes.items():
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = values, units
        heat = file.createVariable("heat", "h", tuple(axes))
        heat[:], heat.scale_factor = np.add.outer(2 * days, [0, 200])[..., None, None], 0.5
        ice = file.createVariable("ice", "f", ("valid_time", "latitude", "longitude"))
        ice[:] = -days[:, None, None]
    table, _ = added(DATED=[tmp_path / "ocean.nc"])
    assert set(table.covariates[0].split(" + ")) == {"heat_depth_0", "heat_depth_50", "ice"}
    for values in (table.heat_depth_0, table.heat_depth_50 - 100, -table.ice):
        assert (values - days_since_september(table)).abs().max() <= 0.5


def test_dated_names_that_span_years_and_monthly_bands(added, forage, tmp_path):
    months = [
        write(tmp_path / f"ndvi_{year}_{month}.tif", 0 * forage + year + month / 100)
        for year in (2023, 2024)
        for month in (8, 9, 10)
    ]
    stack = write(tmp_path / "rain_2023.tif", [0 * forage + month for month in range(1, 13)])
    table, log = added(DATED=[*months, stack])
    assert table.covariates[0] == "ndvi + rain"
    np.testing.assert_allclose(table.ndvi, 2023.1)
    assert set(table.rain[table.time < "2023-10-31"]) == {10}
    assert "none between 2023-10-16 and 2024-08-16" in log


def test_open_options_control_points_and_rotation(qgis, added, forage, tmp_path):
    from osgeo import gdal

    corners = [
        gdal.GCP(495_500 + 100 * column, 6_659_500 - 100 * row, 0, column, row)
        for row in (0, 90)
        for column in (0, 90)
    ]
    gdal.Translate(
        str(tmp_path / "pinned.tif"),
        str(INPUTS / "forage.tif"),
        GCPs=corners,
        outputSRS="EPSG:32633",
    ).Close()
    turned = write(
        tmp_path / "turned.tif",
        forage.T,
        edit=lambda dataset: dataset.SetGeoTransform((495_500, 0, 100, 6_659_500, -100, 0)),
    )
    with_option = f"{INPUTS / 'forage.tif'}|option:NUM_THREADS=1"
    table, _ = added(COVARIATES=[with_option, tmp_path / "pinned.tif", turned])
    for name in ("forage", "pinned", "turned"):
        np.testing.assert_allclose(table[name].astype(float), at_fixes(forage, table))
