"""Every file in inputs/ gives the result or the message in its README, however it is passed."""

import time

import numpy as np
import pandas as pd
import pytest
from package import INPUTS
from references import TEXTBOOK

CLEAN = (200, 2, 198, 2, 25833.5)
FIRST = pd.Timestamp("2023-10-24")
# File, parameters, (fixes, animals, steps, bursts, metres), and what the log must say.
CASES = [
    ("clean.csv", {}, CLEAN, []),
    (
        "movebank.csv",
        {},
        (193, 2, 186, 7, 24312.0),
        ["3 rows: hidden", "4 rows: blank", "individual-local-identifier"],
    ),
    ("date_and_time_columns.csv", {}, CLEAN, ["UTC_Date"]),
    ("day_first.csv", {}, CLEAN, ["day first"]),
    ("ambiguous_dates.csv", {"DATE_ORDER": "day_first"}, CLEAN, ["2023-11-02"]),
    (
        "ambiguous_dates.csv",
        {"DATE_ORDER": "month_first"},
        (200, 2, 182, 18, None),
        ["2023-02-11 to 2023-10-11"],
    ),
    ("semicolon_decimal_comma.csv", {"CRS": "EPSG:32633"}, CLEAN, []),
    ("utc_offsets.csv", {}, CLEAN, []),
    ("local_time_no_offset.csv", {"TIME_ZONE": "Europe/Stockholm"}, CLEAN, ["2 ambiguous"]),
    (
        "local_time_no_offset.csv",
        {},
        (200, 2, 196, 4, 25603.9),
        ["taken as UTC", "2 intervals of typically 1 h"],
    ),
    ("unsorted.csv", {}, CLEAN, []),
    ("duplicates.csv", {}, CLEAN, ["3 rows: duplicate (exact", "2 rows: duplicate time"]),
    ("zero_steps.csv", {}, (200, 2, 198, 2, 25543.0), []),
    ("jitter_and_gaps.csv", {}, (183, 2, 177, 6, 23187.3), ["2 h", "4 gaps"]),
    ("zero_zero_fixes.csv", {}, (196, 2, 192, 4, 24981.7), ["4 rows: failed fix at 0,0"]),
    ("antimeridian.csv", {}, CLEAN, []),
    ("short_animals.csv", {}, (203, 4, 199, 3, 25894.2), []),
    ("logger.gpx", {}, CLEAN, ["track_fid"]),
]


@pytest.fixture(params=["UTC", "Europe/Stockholm"])
def computer_zone(request, monkeypatch):
    monkeypatch.setenv("TZ", request.param)
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def delimited(path, extra=""):
    """As QGIS's 'Add delimited text layer' would load it."""
    from qgis.core import QgsVectorLayer

    header = path.read_bytes().splitlines()[0].decode("latin-1")
    pairs = [
        pair
        for pair in (("lon", "lat"), ("location-long", "location-lat"))
        if pair[0] in header.split(",")
    ]
    geometry = "xField={}&yField={}&crs=EPSG:4326".format(*pairs[0]) if pairs else "geomType=none"
    separator = "delimiter=;" if ";" in header else "type=csv"
    return QgsVectorLayer(
        f"{path.as_uri()}?{separator}&detectTypes=yes&{geometry}{extra}", "fixes", "delimitedtext"
    )


def ways(path):
    from qgis.core import QgsVectorLayer

    yield path
    yield QgsVectorLayer(
        f"{path}|layername=track_points" if path.suffix == ".gpx" else str(path), "fixes"
    )
    if path.suffix == ".csv":
        yield delimited(path)


def track(qgis, source, **parameters):
    return qgis.run("build_track", INPUT=source, REPORT=None, **parameters)


def counts(results):
    return tuple(results[name] for name in ("N_FIXES", "N_ANIMALS", "N_STEPS", "N_BURSTS"))


def assert_clean(qgis, results):
    assert counts(results) == CLEAN[:4]
    assert results["LENGTH_M"] == pytest.approx(CLEAN[4], rel=0.005)
    assert qgis.table(results["OUTPUT"]).time.min() == FIRST


@pytest.mark.parametrize(("name", "parameters", "expected", "said"), CASES)
def test_tracks(qgis, computer_zone, name, parameters, expected, said):
    for source in ways(INPUTS / f"track_{name}"):
        results = track(qgis, source, **parameters)
        assert counts(results) == expected[:4]
        assert expected[4] is None or results["LENGTH_M"] == pytest.approx(expected[4], rel=0.005)
        assert [text for text in said if text not in results.log] == []
        assert not results.warnings
        if name.endswith(".csv"):
            rows = len((INPUTS / f"track_{name}").read_bytes().strip().splitlines()) - 1
            assert results["OUTPUT"].featureCount() + results["REJECTED"].featureCount() == rows
        if expected == CLEAN and "ambiguous" not in name:
            assert_clean(qgis, results)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("ambiguous_dates.csv", {}, "2 November 2023.*11 February 2023.*DATE_ORDER"),
        ("semicolon_decimal_comma.csv", {}, "cannot be degrees"),
        ("semicolon_decimal_comma.csv", {"CRS": "EPSG:4326"}, "cannot be degrees"),
        ("date_only.shp", {}, "dates only.*200 fixes.*18 animal-days.*original export"),
        ("clean.csv", {"TIME_ZONE": "Mars/Olympus"}, "TIME_ZONE.*Mars/Olympus.*IANA"),
        ("clean.csv", {"ID_FIELD": "nobody"}, "ID_FIELD.*nobody.*'animal'"),
    ],
)
def test_messages(qgis, name, parameters, message):
    for source in ways(INPUTS / f"track_{name}"):
        with pytest.raises(qgis.Refusal, match=message):
            track(qgis, source, **parameters)


def test_empty_waypoints_name_the_track_points(qgis):
    with pytest.raises(qgis.Refusal, match="empty.*track_points"):
        track(qgis, f"{INPUTS / 'track_logger.gpx'}|layername=waypoints")


def test_names_and_other_columns_are_kept(qgis):
    names = qgis.table(
        track(qgis, INPUTS / "track_semicolon_decimal_comma.csv", CRS="EPSG:32633")["OUTPUT"]
    ).animal
    assert set(names) == {"Käthe", "Björn"}
    kept = qgis.table(track(qgis, INPUTS / "track_movebank.csv")["OUTPUT"])
    assert kept["gps:hdop"].iloc[0] == 2.1
    assert kept["study-name"].iloc[0] == "Invented deer study"


def test_a_field_with_one_of_our_names_changes_nothing(qgis, tmp_path):
    table = pd.read_csv(INPUTS / "track_clean.csv")
    table.assign(weight=0, period=np.arange(200) % 7, duration=3).to_csv(
        tmp_path / "own.csv", index=False
    )
    for step in ("available_steps", "available_points"):
        aics = []
        for path in (INPUTS / "track_clean.csv", tmp_path / "own.csv"):
            sample = qgis.run_with_some(step, INPUT=path, N_CONTROLS=7, N_AVAILABLE=500)["OUTPUT"]
            rasters = [INPUTS / "forage.tif"]
            aics.append(
                qgis.run("fit_selection", INPUT=sample, COVARIATES=rasters, REPORT=None)["AIC"]
            )
        assert aics[0] == aics[1]
        assert "weight_input" in sample.fields().names()


def test_ids_stay_as_typed(qgis, tmp_path):
    text = (INPUTS / "track_clean.csv").read_text().replace("F01", "007").replace("M02", "7")
    (tmp_path / "ids.csv").write_text(text)
    for source in ways(tmp_path / "ids.csv"):
        assert set(qgis.table(track(qgis, source)["OUTPUT"]).animal) == {"007", "7"}


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "xlsx", "csv"])
def test_own_output_reads_back(qgis, computer_zone, tmp_path, suffix):
    first = track(qgis, INPUTS / "track_clean.csv", OUTPUT=tmp_path / f"track.{suffix}")
    assert_clean(
        qgis,
        track(
            qgis,
            first["OUTPUT"],
            X_FIELD="lon" * (suffix in ("csv", "xlsx")),
            Y_FIELD="lat" * (suffix in ("csv", "xlsx")),
        ),
    )


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:3857",
        "EPSG:3006",
        "EPSG:3035",
        "EPSG:4258",
        "PROJ:+proj=utm +zone=33 +datum=WGS84 +units=us-ft",
    ],
)
def test_any_crs_and_unit(qgis, crs):
    clean = track(qgis, INPUTS / "track_clean.csv")["OUTPUT"]
    moved = qgis.run("native:reprojectlayer", INPUT=clean, TARGET_CRS=crs, OUTPUT="memory:")[
        "OUTPUT"
    ]
    assert_clean(qgis, track(qgis, moved))


def test_times_without_a_zone_ignore_the_computers(qgis, computer_zone, tmp_path):
    """02:00 on 26 March 2023 does not exist in Stockholm, but does in UTC."""
    from osgeo import ogr

    dataset = ogr.GetDriverByName("GeoJSON").CreateDataSource(str(tmp_path / "spring.geojson"))
    layer = dataset.CreateLayer("fixes")
    layer.CreateField(ogr.FieldDefn("timestamp", ogr.OFTDateTime))
    for hour in range(12):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetField("timestamp", 2023, 3, 26, hour, 0, 0, 0)
        feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POINT({15 + hour / 1000} 60)"))
        layer.CreateFeature(feature)
    dataset.Close()
    times = qgis.table(track(qgis, tmp_path / "spring.geojson")["OUTPUT"]).time
    assert times.tolist() == pd.date_range("2023-03-26", periods=12, freq="h").tolist()


def test_a_spreadsheet_with_a_title(qgis, tmp_path):
    from osgeo import ogr

    dataset = ogr.GetDriverByName("XLSX").CreateDataSource(str(tmp_path / "fixes.xlsx"))
    layer = dataset.CreateLayer("fixes")
    for number in range(4):
        layer.CreateField(ogr.FieldDefn(f"Field{number + 1}", ogr.OFTString))
    for line in ["Deer study", "", *(INPUTS / "track_clean.csv").read_text().splitlines()]:
        feature = ogr.Feature(layer.GetLayerDefn())
        for number, cell in enumerate(line.split(",")):
            feature.SetField(number, cell)
        layer.CreateFeature(feature)
    dataset.Close()
    assert_clean(qgis, track(qgis, tmp_path / "fixes.xlsx"))


def test_selections_and_filters(qgis):
    from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject

    path = INPUTS / "track_unsorted.csv"
    for layer in [*list(ways(path))[1:], track(qgis, path)["OUTPUT"]]:
        QgsProject.instance().addMapLayer(layer)
        layer.selectByExpression("animal = 'M02'")
        selected = QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
        filtered = QgsProcessingFeatureSourceDefinition(
            layer.id(), filterExpression="animal = 'M02'"
        )
        subsets = [track(qgis, source) for source in (selected, filtered)]
        layer.setSubsetString("animal = 'M02'")
        for results in [*subsets, track(qgis, layer)]:
            assert counts(results) == (100, 1, 99, 1)
            assert set(qgis.table(results["OUTPUT"]).animal) == {"M02"}
        QgsProject.instance().removeMapLayer(layer)


def test_longitudes_to_360_and_the_pole(qgis, tmp_path):
    table = pd.read_csv(INPUTS / "track_antimeridian.csv")
    table.assign(lon=table.lon % 360).to_csv(tmp_path / "east.csv", index=False)
    assert_clean(qgis, track(qgis, tmp_path / "east.csv"))
    areas = qgis.table(
        qgis.run("home_range", INPUT=INPUTS / "track_antimeridian.csv")["OUTPUT"]
    ).area_m2
    assert areas.max() < 1e8
    # Straight over the pole in steps of 0.01 degrees, which there are 1,116.9 m.
    along = np.arange(-10, 11) / 100
    polar = {
        "time": pd.date_range(FIRST, periods=21, freq="h"),
        "lon": np.where(along < 0, 20, -160),
        "lat": 90 - np.abs(along),
    }
    pd.DataFrame(polar).to_csv(tmp_path / "pole.csv", index=False)
    steps = qgis.table(qgis.run("build_steps", INPUT=tmp_path / "pole.csv")["OUTPUT"])
    np.testing.assert_allclose(steps.step_length, 1116.9, rtol=1e-3)
    np.testing.assert_allclose(steps.turn_angle[1:].astype(float), 0, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "missing", "mean"),
    [("forage", 0, 1.8967), ("forage_nodata", 42, 1.8160), ("forage_wgs84", 0, 1.8963)],
)
def test_raster_values(qgis, name, missing, mean):
    added = qgis.run(
        "add_covariates", INPUT=INPUTS / "track_clean.csv", COVARIATES=[INPUTS / f"{name}.tif"]
    )
    values = qgis.table(added["OUTPUT"])[name].astype(float)
    assert values.isna().sum() == missing
    assert values.mean() == pytest.approx(mean, abs=1e-4)


def space_use(qgis, name="clean", raster="forage", **parameters):
    return qgis.run(
        "map_space_use",
        INPUT=INPUTS / f"track_{name}.csv",
        COVARIATES=[INPUTS / f"{raster}.tif"],
        REPORT=None,
        **parameters,
    )


@pytest.mark.parametrize("raster", ["forage", "forage_wgs84"])
def test_the_known_selection_is_found(qgis, raster):
    results = space_use(qgis, raster=raster, **TEXTBOOK)
    row = qgis.coefficients(results).loc[raster]
    assert (row.estimate, row.naive_se) == pytest.approx((1.05, 0.13), abs=0.03)
    assert np.nansum(qgis.bands(results["MAP"])) == pytest.approx(1)


def test_steps_on_nodata_go_with_their_controls(qgis):
    results = space_use(qgis, raster="forage_nodata")
    assert "Dropped 42 steps: no value of 'forage_nodata'" in results.log
    assert "the fit allows steps over it" in results.log
    assert "154 steps" in results.log
    assert np.isnan(qgis.bands(results["MAP"])).sum() == 25


@pytest.mark.parametrize("tool", ["map_selection", "map_space_use"])
def test_a_class_that_is_never_used(qgis, tool):
    classes = INPUTS / "landcover_unused_class.tif"
    whole = {"EXTENT": qgis.extent_of(classes)}
    results = qgis.run_with_some(
        tool,
        INPUT=INPUTS / "track_clean.csv",
        CATEGORICAL=[classes],
        BUFFER=1000,
        REPORT=None,
        **whole,
    )
    assert "never used in 'landcover_unused_class': 80." in results.warnings[0]
    assert "reference class of 'landcover_unused_class' was 10" in results.log
    use, unused = qgis.bands(results["MAP"]), qgis.bands(classes) == 80
    assert 0 < use[unused].mean() < use[~unused].mean() / 2
    inputs = {"MODEL": results["MODEL"], "CATEGORICAL": [classes], "MAP_TYPE": "habitat_weight"}
    plain = qgis.run("predict_raster", **inputs, MAP_EFFECTS="as_fitted")
    np.testing.assert_array_equal(qgis.bands(plain["MAP"]) == 0, unused)


def test_zero_steps_fit_everywhere(qgis):
    for tool in ("map_space_use", "map_behaviour"):
        results = qgis.run_with_some(
            tool, INPUT=INPUTS / "track_zero_steps.csv", COVARIATES=[INPUTS / "forage.tif"]
        )
        assert "6 steps have zero length" in results.log
        assert np.isfinite(results["AIC"])
    assert (
        qgis.table(
            qgis.run("build_steps", INPUT=INPUTS / "track_zero_steps.csv")["OUTPUT"]
        ).turn_angle.count()
        == 187
    )


def test_short_animals_are_named(qgis):
    assert "'F03', 'M04'" in space_use(qgis, "short_animals").warnings[0]


def test_no_overlap(qgis):
    with pytest.raises(qgis.Refusal, match="do not overlap"):
        space_use(qgis, "antimeridian")
