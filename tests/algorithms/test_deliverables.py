"""The tutorial's job: the herd by sex and season, its core areas, and the printed map."""

from html import unescape
from pathlib import Path

import numpy as np
import pytest
import shapely
from package import INPUTS
from scipy import ndimage

from movehab.core.example_herd import SEASONS, TERMS

GROUPS = ["female, summer", "female, winter", "male, summer", "male, winter"]


@pytest.fixture(scope="module")
def project(qgis):
    from qgis.core import QgsProject

    return QgsProject.instance()


def load(qgis, project, tool, **parameters):
    """As a dialog does: the results, and the new layer group's layers by name from the top."""
    from qgis.core import QgsProcessing

    outputs = qgis.application.processingRegistry().algorithmById(f"movehab:{tool}")
    for output in outputs.destinationParameterDefinitions():
        if output.createByDefault() and output.name() != "REPORT":
            parameters.setdefault(output.name(), QgsProcessing.TEMPORARY_OUTPUT)
    before = {group.name() for group in project.layerTreeRoot().findGroups()}
    results = qgis.processing.runAndLoadResults(f"movehab:{tool}", {"REPORT": None} | parameters)
    (group,) = (g for g in project.layerTreeRoot().findGroups() if g.name() not in before)
    return results, group.name(), {node.name(): node.layer() for node in group.findLayers()}


@pytest.fixture(scope="module")
def data(qgis, project):
    return load(qgis, project, "example_data")[2]


@pytest.fixture(scope="module")
def fitted(qgis, project, data):
    return load(
        qgis,
        project,
        "map_selection",
        INPUT=data["herd"],
        COVARIATES=[data["dem"]],
        CATEGORICAL=[data["cover"]],
        LAYERS=[data["roads"]],
        FORMULA=" + ".join(TERMS),
        BY="sex, season",
        SEASONS=SEASONS,
        N_AVAILABLE=2000,
    )


@pytest.fixture(scope="module")
def use(fitted):
    return fitted[2]["male, summer: Relative use – RSF – herd"]


@pytest.fixture(scope="module")
def cores(qgis, project, data, use):
    return load(qgis, project, "core_areas", MAP=use, INPUT=data["herd"], MIN_AREA=0.5)[2]


def polygons(layer):
    return np.array([shapely.from_wkb(bytes(f.geometry().asWkb())) for f in layer.getFeatures()])


def test_the_herd_gives_back_its_truth_and_its_true_differences(qgis, data, fitted):
    truth = qgis.table(data["True selection of the herd"]).set_index(["group", "term"]).value
    table = qgis.table(fitted[2]["Coefficients – RSF – herd"]).set_index(["group", "term"])
    assert ((table.estimate - truth).abs() < 3 * table.se).sum() == 16
    tests = qgis.table(fitted[2]["Differences between groups – RSF – herd"])
    real = np.array(
        [truth[t.group, t.term] != truth[t.against, t.term] for t in tests.itertuples()]
    )
    assert (tests.p_holm[real] < 0.001).sum() == real.sum() == 4
    assert (tests.p_holm[~real] > 0.01).all()


def test_outputs_arrive_in_a_group_with_a_layer_for_each_band(fitted):
    _, group, layers = fitted
    assert group == "Map habitat selection (RSF) – herd"
    maps = list(layers)[:4]
    assert maps == [f"{group}: Relative use – RSF – herd" for group in GROUPS]
    assert [layers[name].renderer().usesBands() for name in maps] == [[1], [2], [3], [4]]


def test_the_likeliest_state_has_the_states_names_and_paler_colours(qgis, project, data):
    given = {"INPUT": data["Example track"], "COVARIATES": [data["forage"]], "N_STARTS": 1}
    _, group, layers = load(qgis, project, "map_behaviour", **given, STATE_NAMES="feed, go")
    fixes, states = list(layers.values())[:2]
    assert states.name() == "Likeliest state – HMM – Example track"
    classes, categories = states.renderer().classes(), fixes.renderer().categories()
    assert [c.label for c in classes] == [c.label() for c in categories] == ["feed", "go"]
    for ground, dots in zip(classes, categories, strict=True):
        assert ground.color.hslHue() == pytest.approx(dots.symbol().color().hslHue(), abs=2)
        assert ground.color.lightness() > dots.symbol().color().lightness() + 70
    assert load(qgis, project, "map_behaviour", **given)[1] == f"{group} (2)"


def test_core_areas_hold_their_share_of_each_groups_use_and_count_its_fixes(qgis, data, use, cores):
    layer = cores["Core areas – herd"]
    patches, shapes = qgis.table(layer), polygons(layer)
    classes = qgis.table(cores["Area by class – herd"]).set_index(["group", "class"])
    fixes = qgis.table(data["herd"])
    label = fixes.sex + np.where(fixes.time.dt.month.between(5, 10), ", summer", ", winter")
    x, y = np.meshgrid(503_025 + 50 * np.arange(240), 6_664_975 - 50 * np.arange(240))
    assert shapely.area(shapes).min() >= 0.5e6
    np.testing.assert_allclose(patches.area_km2, shapely.area(shapes) / 1e6)
    for group, band in zip(GROUPS, qgis.bands(use.source()), strict=True):
        whole, row = (
            shapely.union_all(shapes[patches.group == group]),
            classes.loc[group, "50 % core"],
        )
        assert np.nansum(band[shapely.contains_xy(whole, x, y)]) == pytest.approx(0.5, abs=0.02)
        assert (
            row.fixes
            == shapely.contains_xy(whole, *fixes[label == group][["X", "Y"]].T.values).sum()
        )
        assert classes.loc[group].fixes.sum() == (label == group).sum()
        ranked = np.sort(band, axis=None)[::-1]
        fragments = ndimage.label(band >= ranked[ranked.cumsum().searchsorted(0.5)])[1]
        assert row.patches < fragments


def test_core_areas_are_ground_areas_in_any_crs(qgis, tmp_path):
    """A Gaussian of 1 km on the ground at 60° N, where a degree of longitude is half as long."""
    east, north = np.meshgrid(np.arange(-99.5, 100) * 0.002, np.arange(99.5, -100, -1) * 0.002)
    values = np.exp(-((east * 55.80) ** 2 + (north * 111.41) ** 2) / 2)
    path = qgis.write_raster(tmp_path / "use.tif", values, (14.8, 60.2), 0.002, 4326)
    results = qgis.run("core_areas", MAP=path, PERCENT=95)
    (circle,) = polygons(results["OUTPUT"])
    assert circle.area / 1e6 == pytest.approx(-2 * np.pi * np.log(0.05), rel=0.01)
    assert qgis.table(results["CLASSES"]).area_km2[0] == pytest.approx(circle.area / 1e6, rel=0.002)


def test_the_reports_call_repeats_the_run_and_an_empty_core_is_explained(qgis, tmp_path):
    islands = np.full((40, 40), np.nan)
    islands[::10, ::10] = np.arange(1, 17).reshape(4, 4)
    path = qgis.write_raster(tmp_path / "use.tif", islands)
    results = qgis.run("core_areas", MAP=path, MIN_AREA=0.03)
    assert results["OUTPUT"].featureCount() == 0
    assert "lies in patches below MIN_AREA" in results.warnings[0]
    assert f"'MAP': {path!r}," in unescape(Path(results["REPORT"]).read_text("utf-8"))


def test_what_has_no_core_is_refused(qgis, use, tmp_path):
    flat = qgis.write_raster(tmp_path / "flat.tif", 1 + np.arange(81).reshape(9, 9) / 1000)
    for parameters, message in (
        ({"MAP": flat}, "all alike"),
        ({"MAP": INPUTS / "forage.tif"}, "negative values"),
        ({"MAP": use, "PERCENT": "100"}, "PERCENT is '100'"),
        ({"MAP": use, "MIN_AREA": 50_000}, "square kilometres"),
        ({"MAP": use, "BAND": 5}, "Choose 1 to 4"),
        ({"MAP": use, "INPUT": INPUTS / "track_clean.csv"}, "must be parted alike|lies on the map"),
    ):
        with pytest.raises(qgis.Refusal, match=message):
            qgis.run("core_areas", **parameters)


def outline_pixels(frame):
    """Which pixels of a panel have the colour of a core's outline."""
    from qgis.core import QgsLayoutExporter

    image = QgsLayoutExporter(frame.layout()).renderRegionToImage(
        frame.sceneBoundingRect(), dpi=200
    )
    bits = image.constBits()
    bits.setsize(image.sizeInBytes())
    pixels = np.frombuffer(bits, np.uint8).reshape(image.height(), -1, 4).astype(int)
    return (np.abs(pixels[..., :3] - [0x1F, 0x12, 0xC1]).sum(axis=2) < 90).copy()


def test_the_printed_map_has_its_parts_and_each_panel_its_own_group(
    qgis, project, data, use, cores, tmp_path
):
    from qgis.core import QgsLayoutItemLegend, QgsLayoutItemScaleBar

    overlays = [cores["Core areas – herd"], data["roads"]]
    title = "Deer [% 1 + 1 %]"
    qgis.run("print_map", MAP=use, OVERLAYS=overlays, TITLE=title, OUTPUT=tmp_path / "map.pdf")
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")
    layout = project.layoutManager().layoutByName(title)
    assert "1 + 1" in layout.itemById("Title").currentText()
    assert "EPSG:32633" in layout.itemById("Caption").text()
    assert "resource selection function" in layout.itemById("Caption").text()
    assert isinstance(layout.itemById("Legend"), QgsLayoutItemLegend)
    assert not layout.itemById("North arrow").isMissingImage()
    bar = layout.itemById("Scale bar")
    assert isinstance(bar, QgsLayoutItemScaleBar)
    parts = [layout.itemById(name) for name in ("Title", "Caption", "Legend", "North arrow")]
    frames = [layout.itemById(f"Map {number}") for number in range(1, 5)]
    boxes = [
        item.sceneBoundingRect().adjusted(0.3, 0.3, -0.3, -0.3) for item in [*parts, bar, *frames]
    ]
    assert all(layout.pageCollection().page(0).rect().contains(box) for box in boxes)
    assert sum(one.intersects(other) for one in boxes for other in boxes) == len(boxes)
    patches, shapes = qgis.table(overlays[0]), polygons(overlays[0])
    for number, (frame, group) in enumerate(zip(frames, GROUPS, strict=True), 1):
        assert layout.itemById(f"Title {number}").text() == group
        rows, columns = np.nonzero(red := outline_pixels(frame))
        drawn = shapely.points(
            503_000 + 12_000 * columns[::20] / red.shape[1],
            6_665_000 - 12_000 * rows[::20] / len(red),
        )
        outlines = shapely.union_all(shapes[patches.group == group]).boundary
        assert len(drawn) > 50
        assert shapely.distance(drawn, outlines).max() < 150


def test_a_file_is_printed_in_true_metres_and_joins_the_project(qgis, project, tmp_path):
    from qgis.PyQt.QtGui import QImage

    for _ in range(2):
        qgis.run("print_map", MAP=INPUTS / "forage_wgs84.tif", DPI=50, OUTPUT=tmp_path / "map.png")
    size = QImage(str(tmp_path / "map.png")).size()
    assert sorted((size.width(), size.height())) == pytest.approx([413, 585], abs=1)
    frame = project.layoutManager().layoutByName("forage_wgs84 (2)").referenceMap()
    assert frame.crs().authid() == "EPSG:32633"
    assert frame.layers()[0].project() is project
    assert frame.layers()[0].renderer().type() == "singlebandpseudocolor"


def test_a_failed_print_leaves_nothing(qgis, project, use, tmp_path):
    before = len(project.layoutManager().layouts())
    for change, message in (
        ({"OUTPUT": tmp_path / "map.svg"}, r"\.pdf or \.png"),
        ({"EXTENT": "0,1,0,1 [EPSG:32633]"}, "does not overlap"),
        ({"CAPTION": "word " * 5000}, "no room"),
    ):
        with pytest.raises(qgis.Refusal, match=message):
            qgis.run("print_map", **{"MAP": use, "OUTPUT": tmp_path / "map.pdf"} | change)
    assert (list(tmp_path.iterdir()), len(project.layoutManager().layouts())) == ([], before)


def test_an_output_keeps_its_crs_after_the_dialogs_thread_has_idled(qgis, tmp_path):
    """In a CRS that no other test builds, since QGIS keeps the first of each."""
    from qgis.core import QgsProcessingAlgRunnerTask, QgsProcessingContext, QgsProcessingFeedback
    from qgis.PyQt.QtTest import QTest

    rows = [f"2024-01-01 0{hour}:00,{-68 + hour / 100},-30" for hour in range(9)]
    (tmp_path / "fixes.csv").write_text("\n".join(["time,lon,lat", *rows]))
    tasks, finished = qgis.application.taskManager(), []
    tasks.threadPool().setExpiryTimeout(20)
    context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
    tool = qgis.application.processingRegistry().algorithmById("movehab:resample_track")
    parameters = {"INPUT": str(tmp_path / "fixes.csv"), "OUTPUT": "memory:"}
    task = QgsProcessingAlgRunnerTask(tool, parameters, context, feedback)
    task.executed.connect(lambda _, results: finished.append(results))
    tasks.addTask(task)
    while not finished:
        QTest.qWait(50)
    QTest.qWait(500)
    assert "UTM zone 19S" in context.getMapLayer(finished[0]["OUTPUT"]).crs().toWkt()
