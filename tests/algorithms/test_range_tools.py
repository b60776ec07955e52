"""Home ranges from a track to their outputs: the workflow, and the tools in QGIS."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import ndimage
from simulated_ranges import HOUR, as_track, held_out_score, resident, true_area

from movehab.core.landscape.grid import Grid
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.rasters import Raster
from movehab.core.maps.legend import breaks
from movehab.core.ranges.barriers import Barriers
from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.settings.ranges import HomeRange
from movehab.core.workflows.home_range import map_home_range

X, Y = 500_000, 6_650_000


def settled(seed, animal="a", count=600, east=0):
    track = resident(np.random.default_rng(seed), count, HOUR, 8 * HOUR)
    return as_track(*track, animal, (X + east, Y))


def mapped(*tracks, layers=(), **settings):
    journal, fixes = Journal(), pd.concat(tracks, ignore_index=True)
    result = map_home_range(fixes, Landscape.of(layers), HomeRange(**settings), journal)
    return result, " ".join(map(str, journal.entries))


def share_within(result, polygon, band=0):
    inside = shapely.contains_xy(polygon, *result.map.grid.centres())
    return result.map.array()[band][inside].sum()


def test_each_animal_without_a_range_is_named_and_the_others_go_on():
    steps = np.arange(200.0)
    drift = np.random.default_rng(1).normal([30, 0], 60, (200, 2)).cumsum(axis=0)
    tracks = [
        settled(1, "few", 6),
        settled(1, "one", 1),
        as_track(steps * HOUR, np.outer(np.sin(steps), [300, 400]), "line"),
        as_track(steps * HOUR, np.zeros((200, 2)), "still"),
        as_track(steps * HOUR, drift, "drifter"),
    ]
    result, log = mapped(*tracks, settled(2, "good"))
    assert set(result.polygons.animal) == {"good"}
    notes = result.parameters.set_index("animal").note
    reasons = {"few": "too few", "one": "too few", "line": "one line", "still": "one place"}
    for animal, reason in (reasons | {"drifter": "never crossed"}).items():
        assert reason in notes[animal]
        assert f"No range for '{animal}'" in log
    assert "Dropped 607 fixes" in log
    with pytest.raises(MoveHabError, match="No range for 'few': too few fixes"):
        mapped(tracks[0])


@pytest.mark.parametrize("levels", ["100", "0.95", "core", "", "nan"])
def test_wrong_levels_are_refused(levels):
    with pytest.raises(MoveHabError, match=f"LEVELS is '{levels}'"):
        mapped(settled(1), levels=levels)


def disperser():
    times, places = resident(np.random.default_rng(1), 1500, 2 * HOUR, 12 * HOUR)
    places[:, 0] += np.interp(np.arange(1500), [720, 780], [0, 60_000])
    return as_track(times, places, "disperser")


def test_a_disperser_gets_a_range_for_each_settled_period():
    result, log = mapped(disperser(), settled(2, "resident"), levels="95")
    table = result.polygons
    assert table.resident.tolist() == [False, False, True]
    np.testing.assert_allclose(table.area_km2, true_area() / 1e6, rtol=0.3)
    assert "Not resident: 'disperser' migrated or dispersed" in log
    assert result.map.bands == [
        "All animals",
        "disperser (1: Mar–Apr 2021)",
        "disperser (2: May–Jul 2021)",
        "resident",
    ]
    assert share_within(result, table.geometry[1]) == pytest.approx(0.95 / 4, abs=0.02)
    apart, together, _ = result.overlap.overlap
    assert apart < 1e-6
    assert together > 0.95
    assert result.mean_area.animals.tolist() == [2]


def test_a_second_place_and_a_long_excursion_do_not_swell_a_seasons_range():
    times, places = resident(np.random.default_rng(1), 1440, 6 * HOUR, 12 * HOUR)
    days = times / (24 * HOUR)
    places[:, 0] += np.interp(days, [150, 155, 195, 196], [0, 162_000, 162_000, 150_000])
    places[:, 1] += np.interp(days, [60, 61, 75, 76], [0, 20_000, 20_000, 0])
    (result, log), (whole, _) = (
        mapped(as_track(times, places), levels="95", periods=how) for how in ("auto", "segments")
    )
    truth, table = true_area() / 1e6, result.polygons
    assert ((table.lower_km2 < truth) & (truth < table.upper_km2)).tolist() == [True] * 3
    assert "on long excursions" in log
    assert len(whole.polygons) == 2
    assert (whole.polygons.area_km2 > 2 * truth).all()


def test_a_central_place_is_named_and_a_resident_passes():
    fixes, hours = settled(1, "bird", 1200), np.arange(1200)
    reach = np.maximum(np.sin(hours * np.pi / 12), 0) * 40_000 * np.exp(1j * (hours // 24))
    fixes["x"], fixes["y"] = (fixes.x - X) / 100 + reach.real, (fixes.y - Y) / 100 + reach.imag
    assert "needs splitting: 'bird' made trips" in mapped(fixes, settled(2))[1]


def test_a_fence_that_the_animal_crosses_is_questioned():
    fixes, fence = settled(1), shapely.LineString([(X, Y - 9000), (X, Y + 9000)])
    for track, crossed in ((fixes, True), (fixes.assign(x=X + (fixes.x - X).abs()), False)):
        journal, barriers = Journal(), Barriers(np.array([fence]))
        map_home_range(track, Landscape(), HomeRange(detail="none"), journal, barriers)
        assert ("steps of 'a' cross BARRIERS" in " ".join(map(str, journal.entries))) == crossed


def test_the_legend_of_a_range_follows_its_contours():
    use = mapped(settled(1))[0].map.array()
    shares = [use[use >= edge].sum() for edge in breaks("range", use)[1:-1]]
    assert shares == pytest.approx([0.99, 0.95, 0.75, 0.5, 0.25], abs=0.003)


def test_the_segments_of_a_split_track_are_followed():
    kinds = np.repeat(["range", "migration", "range"], [300, 800, 400])
    split = disperser().assign(segment=np.repeat([1, 2, 3], [300, 800, 400]), segment_type=kinds)
    assert mapped(split)[0].parameters.n_fixes.tolist() == [300, 400]
    away = np.arange(600) % 24 < 18
    trips = settled(1).assign(
        segment=np.cumsum(np.diff(away, prepend=False)),
        segment_type=np.where(away, "trip", "central_place"),
    )
    result, log = mapped(trips)
    assert result.parameters[["n_fixes", "resident"]].values.tolist() == [[450, True]]
    assert "Dropped 150 fixes: at the central place" in log
    assert mapped(trips, periods="none")[0].parameters.n_fixes.tolist() == [600]


def test_the_map_shows_a_den_and_the_contours_keep_their_shares():
    fixes = settled(1, count=1500)
    smooth = mapped(fixes)[0].ranges[0]
    assert smooth.detailed is smooth.utilisation
    at_den = np.arange(1500) % 48 < 8
    fixes.loc[at_den, ["x", "y"]] = np.random.default_rng(1).normal(
        [X + 700, Y], 20, (at_den.sum(), 2)
    )
    result, plain = (mapped(fixes, levels="50 80 95", detail=how)[0] for how in ("auto", "none"))
    pd.testing.assert_frame_equal(result.polygons, plain.polygons)
    den = shapely.Point(X + 700, Y).buffer(200)
    truth = shapely.contains_xy(den, fixes.x, fixes.y).mean()
    assert share_within(plain, den) < truth / 2 < share_within(result, den) < truth
    for row in result.polygons.itertuples():
        assert share_within(result, row.geometry) == pytest.approx(row.percent / 100, abs=0.005)


def test_a_range_follows_selected_habitat_and_ignores_the_rest():
    rng, grid = np.random.default_rng(1), Grid(X - 8000, Y + 8000, 50, 50, 320, 320)
    forest, noise = (ndimage.gaussian_filter(rng.normal(size=(320, 320)), 4) for _ in range(2))
    layers = [Raster.of("forest", grid, (forest > 0) * 1.0), Raster.of("noise", grid, noise)]
    fixes = settled(1, count=2500)
    in_forest = layers[0].sample(fixes.x.to_numpy(), fixes.y.to_numpy(), 0) > 0
    fixes = fixes[in_forest | (rng.random(2500) < np.exp(-2))]

    def in_forest_share(**options):
        result = mapped(fixes, detail="none", weighting="fixes", **options)[0]
        cover = layers[0].sample(*result.map.grid.centres(), 0)
        return np.nansum(cover * result.map.array()[0]), result.ranges[0].selection

    (informed, selection), (plain, _) = in_forest_share(layers=layers), in_forest_share()
    assert informed == pytest.approx(1 / (1 + np.exp(-2)), abs=0.05)
    assert plain < 0.65
    assert selection.set_index("term").applied["noise"] == 0


def test_a_range_keeps_out_of_a_class_that_the_animal_never_used():
    fixes, grid = settled(1), Grid(X - 8000, Y + 8000, 100, 100, 160, 160)
    fixes["x"] = X + (fixes.x - X).abs()
    cover = np.where(grid.centres()[0] < X, 3, np.random.default_rng(1).integers(1, 3, (160, 160)))
    result, _ = mapped(fixes, layers=[Raster.of("cover", grid, cover * 1.0, categorical=True)])
    lake = shapely.box(X - 9000, Y - 9000, X - 50, Y + 9000)
    assert share_within(result, lake) < share_within(mapped(fixes)[0], lake) / 2


def test_nodata_that_the_animal_keeps_out_of_is_a_coast():
    fixes = settled(1)
    fixes["x"] = X + (fixes.x - X).abs()
    grid = Grid(X - 8000, Y + 8000, 100, 100, 160, 160)
    depth = np.where(
        grid.centres()[0] < X, np.nan, np.random.default_rng(1).normal(size=(160, 160))
    )
    land = shapely.box(X - 9000, Y - 9000, X - 50, Y + 9000)
    assert share_within(mapped(fixes)[0], land) > 0.03
    assert share_within(mapped(fixes, layers=[Raster.of("depth", grid, depth)])[0], land) < 0.005


def test_the_fishers_held_out_halves_are_predicted_better_than_by_a_plain_kernel(shared):
    table = pd.read_csv(shared / "data/fisher/track.csv", parse_dates=["timestamp"])
    table = table.assign(animal=table.id, time=table.timestamp.dt.tz_localize(None))
    scores = []
    for _, fixes in table.groupby("animal"):
        half, places = len(fixes) // 2, fixes[["x", "y"]].to_numpy()
        (home,) = mapped(fixes[:half])[0].ranges
        scores.append(held_out_score(home.detailed, places, places[half:]))
    assert np.mean(scores) >= 0.90


@pytest.fixture
def two_animals(tmp_path):
    fixes = pd.concat([settled(1, "<b>$a$"), settled(2, "b", east=1500)])
    fixes.to_csv(tmp_path / "track.csv", index=False)
    return {"INPUT": tmp_path / "track.csv", "CRS": "EPSG:32633"}


def geometries(qgis, output):
    layer = qgis.layer(output)
    return [shapely.from_wkb(bytes(feature.geometry().asWkb())) for feature in layer.getFeatures()]


def test_the_tool_writes_every_output(qgis, two_animals, tmp_path):
    extras = dict.fromkeys(("LIMITS", "MEAN_AREA"), "TEMPORARY_OUTPUT")
    results = qgis.run("map_home_range", **two_animals, **extras, OUTPUT=tmp_path / "ranges.gpkg")
    table = qgis.table(results["OUTPUT"])
    assert table.percent.tolist() == [95, 95, 50, 50]
    assert table.resident.all()
    assert table.model.str.startswith("OU").all()
    np.testing.assert_allclose(
        shapely.area(geometries(qgis, results["OUTPUT"])), table.area_km2 * 1e6
    )
    np.testing.assert_allclose(table.area_km2, true_area(table.percent) / 1e6, rtol=0.3)
    assert ((table.lower_km2 < table.area_km2) & (table.chi2_upper_km2 < table.upper_km2)).all()
    limits = qgis.table(results["LIMITS"])
    assert len(limits) == 8
    np.testing.assert_allclose(
        shapely.area(geometries(qgis, results["LIMITS"])), limits.area_km2 * 1e6, 0.01
    )
    np.testing.assert_allclose(qgis.bands(results["MAP"]).sum(axis=(1, 2)), [1, 1, 1], 1e-4)
    (pair,) = qgis.table(results["OVERLAP"]).itertuples()
    assert pair.lower < np.exp(-(1500**2) * 5e5 / 4.6e11 / 8) < pair.upper
    parameters = qgis.table(results["PARAMETERS"])
    np.testing.assert_allclose(parameters.crossing_h, 8, rtol=0.3)
    assert qgis.table(results["MEAN_AREA"]).animals.tolist() == [2, 2]
    report = Path(results["REPORT"]).read_text("utf-8")
    assert "How far apart fixes lie" in report
    assert "Fleming et al. 2015. Rigorous" in report
    assert "<b>$a$" not in report


def test_the_tool_stops_at_barriers_and_coasts(qgis, two_animals):
    lake = shapely.Point(X - 1500, Y).buffer(400)
    sea = shapely.box(X - 20_000, Y - 1500, X + 20_000, Y + 20_000)
    results = qgis.run(
        "map_home_range",
        **two_animals,
        BARRIERS=[qgis.shapes("Polygon", lake.wkt)],
        CLIP=qgis.shapes("Polygon", sea.wkt),
        REPORT=None,
    )
    ranges = shapely.union_all(geometries(qgis, results["OUTPUT"]))
    assert ranges.intersection(lake).area < 1
    assert ranges.difference(sea).area < 1
    assert ranges.distance(lake) < 0.01
    assert "outside CLIP or within BARRIERS" in results.log
    with pytest.raises(qgis.Refusal, match="holds no lines or polygons"):
        qgis.run("map_home_range", **two_animals, BARRIERS=[qgis.shapes("Point", "POINT(0 0)")])


def test_akde_and_locoh_serve_the_plain_tool_and_the_rsf(qgis, two_animals, example):
    full = qgis.run("map_home_range", **two_animals, LEVELS="95", REPORT=None, MAP=None)
    akde, locoh = (
        qgis.table(qgis.run("home_range", **two_animals, HOME_RANGE=method)["OUTPUT"])
        for method in ("akde", "locoh")
    )
    np.testing.assert_allclose(akde.area_m2, qgis.table(full["OUTPUT"]).area_km2 * 1e6)
    assert (locoh.area_m2 / akde.area_m2).between(0.5, 1).all()
    for method in ("akde", "locoh"):
        fitted = qgis.run("map_selection", **example, HOME_RANGE=method, REPORT=None, MAP=None)
        assert qgis.coefficients(fitted).estimate["forage"] > 0


def test_the_plain_outline_names_a_disperser(qgis, tmp_path):
    pd.concat([disperser(), settled(2, "resident")]).to_csv(tmp_path / "track.csv", index=False)
    results = qgis.run("home_range", INPUT=tmp_path / "track.csv", CRS="EPSG:32633")
    assert "Not resident: 'disperser' migrated" in " ".join(results.warnings)


def test_mule_deer_get_summer_and_winter_ranges(qgis, shared):
    track = shared / "data/mule_deer/track.csv"
    results = qgis.run("map_home_range", INPUT=track, LEVELS="95", REPORT=None, MAP=None)
    table = qgis.table(results["OUTPUT"])
    assert not table.resident.any()
    for animal, ranges in table.groupby("animal"):
        assert animal in " ".join(results.warnings)
        winter, *_, summer, autumn = ranges.itertuples()
        assert summer.start.month in (6, 7)
        assert summer.end.month == 11
        assert summer.area_km2 < 15
        assert abs(summer.X - winter.X) > 30_000 > abs(autumn.X - winter.X)
