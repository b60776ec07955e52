"""Cancelling, full disks, overwritten inputs and other mishaps, in real QGIS."""

import locale
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from package import INPUTS, ROOT

SMALL = {"INPUT": INPUTS / "track_clean.csv", "COVARIATES": [INPUTS / "forage.tif"], "N_STARTS": 2}
FILES = {
    "MAP": "map.tif",
    "MODEL": "model.json",
    "REPORT": "report.html",
    "COEFFICIENTS": "coefficients.gpkg",
}


def into(folder):
    return {name: folder / file for name, file in FILES.items()}


def contents(folder):
    return {path.name: path.read_bytes() if path.is_file() else None for path in folder.iterdir()}


@pytest.mark.parametrize("tool", ["map_selection", "map_space_use", "map_behaviour"])
def test_cancelling_at_every_stage_keeps_the_earlier_outputs(qgis, tool, tmp_path):
    class Canceller(qgis.Log):
        def __init__(self, stage):
            super().__init__()
            self.stage, self.seen = stage, 0

        def setProgressText(self, text):
            self.seen += 1
            if self.seen == self.stage:
                self.cancel()

    counting = Canceller(0)
    qgis.run_with_some(tool, counting, **SMALL, **into(tmp_path))
    before = contents(tmp_path)
    assert counting.seen >= 5
    for stage in range(1, counting.seen + 1):
        assert qgis.run_with_some(tool, Canceller(stage), **SMALL, **into(tmp_path), SEED=2) == {}
        assert contents(tmp_path) == before


def in_background(qgis, *runs, meanwhile=lambda: None):
    """As the toolbox runs them: prepared here, then worked on in QGIS's own threads."""
    from qgis.core import (
        QgsApplication,
        QgsProcessingAlgRunnerTask,
        QgsProcessingContext,
        QgsProject,
    )

    finished, keep = {}, []
    for number, (name, parameters) in enumerate(runs):
        context, log = QgsProcessingContext(), qgis.Log()
        context.setProject(QgsProject.instance())
        algorithm = QgsApplication.processingRegistry().algorithmById(f"movehab:{name}")
        task = QgsProcessingAlgRunnerTask(
            algorithm, {key: qgis.plain(own) for key, own in parameters.items()}, context, log
        )
        task.executed.connect(lambda ok, results, number=number: finished.update({number: results}))
        keep.append((context, log, task))
        QgsApplication.taskManager().addTask(task)
    meanwhile()
    while len(finished) < len(runs):
        qgis.application.processEvents()
        time.sleep(0.01)
    return [finished[number] for number in range(len(runs))]


def test_two_tools_at_once_and_a_layer_removed_meanwhile(qgis):
    from qgis.core import QgsProject, QgsRasterLayer

    track = qgis.run_with_some("build_track", **SMALL, REPORT=None)["OUTPUT"]
    raster = QgsRasterLayer(str(INPUTS / "forage_wgs84.tif"), "forage")
    tools, parameters = (
        ("map_space_use", "map_behaviour"),
        SMALL | {"INPUT": track, "COVARIATES": [raster]},
    )
    alone = [qgis.run_with_some(tool, **parameters)["AIC"] for tool in tools]
    QgsProject.instance().addMapLayers([track, raster])
    parameters |= {"INPUT": track.id(), "COVARIATES": [raster.id()]}
    together = in_background(
        qgis,
        *((tool, parameters) for tool in tools),
        meanwhile=QgsProject.instance().removeAllMapLayers,
    )
    assert [own["AIC"] for own in together] == alone


def test_threads_do_not_change_the_result(qgis, example, monkeypatch):
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("MOVEHAB_THREADS", threads)
        found.append(qgis.run("map_space_use", **example, N_CONTROLS=300, REPORT=None))
    assert Path(found[0]["MODEL"]).read_text() == Path(found[1]["MODEL"]).read_text()
    np.testing.assert_array_equal(*(qgis.bands(own["MAP"]) for own in found))


@pytest.mark.parametrize("output", [*FILES, "STATES"])
def test_a_full_disk_keeps_the_earlier_output(qgis, output, tmp_path):
    only = dict.fromkeys([*FILES, "STATES"]) | {output: tmp_path / FILES.get(output, "states.csv")}
    qgis.run("map_behaviour", **SMALL, **only)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(0.7 * only[output].stat().st_size), limits[1]))
    try:
        qgis.run("map_behaviour", **SMALL, **only)
        message = ""
    except qgis.Refusal as error:
        message = str(error)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert "disk has room" in message
    assert contents(tmp_path) == before


def test_bad_destinations_are_refused_before_any_work(qgis, tmp_path):
    track, raster = (
        Path(shutil.copy(INPUTS / name, tmp_path)) for name in ("track_clean.csv", "forage.tif")
    )
    (tmp_path / "link.tif").symlink_to(raster)
    before = contents(tmp_path)
    cases = [
        ({"MAP": raster}, "MAP.*would overwrite an input"),
        ({"MAP": tmp_path / "link.tif"}, "would overwrite an input"),
        ({"COEFFICIENTS": track}, "would overwrite an input"),
        ({"MODEL": tmp_path / "a.json", "REPORT": tmp_path / "a.json"}, "Give each its own file"),
        ({"MAP": tmp_path / "absent" / "map.tif"}, "MAP cannot be written"),
        ({"REPORT": track / "report.html"}, "REPORT cannot be written"),
    ]
    for outputs, message in cases:
        log = qgis.Log()
        with pytest.raises(qgis.Refusal, match=message):
            qgis.run("map_selection", log, INPUT=track, COVARIATES=[raster], **outputs)
        assert "Animal" not in " ".join(log.lines) and contents(tmp_path) == before


def test_a_second_layer_may_join_the_inputs_geopackage(qgis, tmp_path):
    path = qgis.run_with_some("build_track", **SMALL, OUTPUT=tmp_path / "study.gpkg", REPORT=None)[
        "OUTPUT"
    ]
    for source in (path, f"{path}|layername=study"):
        with pytest.raises(qgis.Refusal, match="overwrite an input"):
            qgis.run(
                "build_steps", INPUT=source, OUTPUT=f"ogr:dbname='{path}' table=\"study\" (geom)"
            )
    qgis.run("build_steps", INPUT=path, OUTPUT=f"ogr:dbname='{path}' table=\"steps\" (geom)")
    assert [
        qgis.layer(f"{path}|layername={name}").featureCount() for name in ("study", "steps")
    ] == [200, 198]


def test_accents_spaces_and_a_decimal_comma(qgis, tmp_path):
    from qgis.PyQt.QtCore import QLocale

    expected, folder = (
        qgis.run_with_some("map_space_use", **SMALL, INTERVAL=120.5)["AIC"],
        tmp_path / "Élan d'été 鹿",
    )
    shutil.copytree(INPUTS, folder)
    shutil.copy(folder / "forage.tif", folder / "forêt dense.tif")
    QLocale.setDefault(QLocale("de_DE"))
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        if "de_DE.utf8" in subprocess.run(["locale", "-a"], capture_output=True, text=True).stdout:
            locale.setlocale(locale.LC_NUMERIC, "de_DE.utf8")
        made = qgis.run(
            "map_space_use",
            INPUT=folder / "track_clean.csv",
            COVARIATES=[folder / "forêt dense.tif"],
            INTERVAL=120.5,
            **into(folder),
        )
    finally:
        QLocale.setDefault(QLocale.c())
        locale.setlocale(locale.LC_NUMERIC, before)
    assert made["AIC"] == expected and qgis.coefficients(made).index[0] == "forêt dense"


def test_unloading_and_loading_again(qgis):
    registry = qgis.application.processingRegistry()

    def ours():
        ids = (algorithm.id() for algorithm in registry.algorithms())
        return sorted(name for name in ids if name.startswith(("movehab:", "model:")))

    before = ours()
    registry.providerById("model").refreshAlgorithms()
    assert ours() == before and sum(name.startswith("model:") for name in before) == 4
    qgis.plugin.unload()
    assert ours() == []
    qgis.plugin.initGui()
    assert ours() == before and qgis.run_with_some("build_steps", **SMALL)["N_STEPS"] == 198


def in_fresh_qgis(code, **environment):
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n{code}\nimport os; "
            "sys.stdout.flush(); os._exit(0)",
        ],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def test_loading_imports_nothing_heavy_and_a_missing_package_gets_its_install_step(qgis):
    from movehab.algorithms.requirements import install_advice

    said = in_fresh_qgis(
        "sys.modules.update(dict.fromkeys(['scipy', 'shapely', 'numba', 'matplotlib', 'jinja2']))\n"
        "import toolbox\n"
        "try: toolbox.run('example_data')\n"
        "except toolbox.Refusal as error: print(error)"
    )
    assert "needs the Python package" in said and "restart QGIS" in said and "Traceback" not in said
    assert "OSGeo4W" in install_advice("numba", "win32") and "QGIS.app" in install_advice(
        "numba", "darwin"
    )


def test_the_tools_agree_without_numba_and_with_nowhere_to_cache(qgis):
    """Stands in for a read-only plugin folder and home, which root could write to anyway."""
    tools, small = (
        ("map_selection", "map_space_use", "map_behaviour"),
        {key: qgis.plain(own) for key, own in SMALL.items()},
    )
    expected = [qgis.run_with_some(tool, **SMALL, REPORT=None)["AIC"] for tool in tools]
    code = (
        f"import toolbox\nfor tool in {tools}: print(toolbox.run_with_some(tool, **{small}, "
        "REPORT=None)['AIC'])"
    )
    setups = ["sys.modules.update(numba=None, statsmodels=None)\n"]
    if "numba" in sys.modules and sys.modules["numba"]:
        setups.append("import numba.core.caching as c; c.CacheImpl._locator_classes = []\n")
    for setup in setups:
        assert list(map(float, in_fresh_qgis(setup + code).split())) == pytest.approx(
            expected, abs=1e-4
        )


LIMITS = """
import resource, toolbox
small, folder = {small}, {folder!r}
model = toolbox.run_with_some('map_space_use', **small, REPORT=None, MAP=None)['MODEL']
open(folder + '/big.csv', 'w').truncate(3_000_000_000)
open(folder + '/big.json', 'w').truncate(60_000_000)
open(folder + '/long.csv', 'w').write('time,x,y' + '\\n1,2,3' * 10_100_000)
used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 1_500_000_000, -1))
for tool, change in [
    ('build_track', dict(INPUT=folder + '/big.csv')),
    ('build_track', dict(INPUT=folder + '/long.csv')),
    ('map_space_use', dict(N_CONTROLS=10**6)),
    ('map_selection', dict(N_AVAILABLE=10**9)),
    ('map_selection', dict(FORMULA='forage +' * 2000)),
    ('map_selection', dict(FORMULA='+'.join(f'forage^{{n}}' for n in range(200)))),
    ('map_selection', dict(FORMULA='te(x, y, k=40)')),
    ('map_selection', dict(FORMULA='factor(forage)')),
    ('map_selection', dict(FORMULA='te(x, y, k=20)', N_AVAILABLE=700_000)),
    ('map_behaviour', dict(N_STATES=500)),
    ('predict_raster', dict(MODEL=folder + '/big.json')),
    ('simulate_paths', dict(MODEL=model, N_PATHS=10**6)),
    ('simulation_study', dict(LANDSCAPES=10**6)),
]:
    try: print('ran', toolbox.run_with_some(tool, **small | change))
    except toolbox.Refusal as error: print(str(error).strip())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_input_past_each_limit_is_refused_under_a_memory_cap(qgis, tmp_path):
    small = {key: qgis.plain(own) for key, own in SMALL.items()}
    said = in_fresh_qgis(LIMITS.format(small=small, folder=str(tmp_path))).splitlines()
    assert len(said) == 13 and [line for line in said if "more than the limit of" not in line] == []


def test_the_last_of_two_runs_gives_numpy_its_threads_back():
    threadpoolctl = pytest.importorskip("threadpoolctl", "3.7")
    from movehab.core.runtime import blas

    def threads():
        found = threadpoolctl.threadpool_info()
        return {own["num_threads"] for own in found if own["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2, "blas"):
        first, second = blas.one_thread(), blas.one_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_a_script_may_hold_a_large_temporary_layer_to_its_end(qgis):
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r}); import toolbox\n"
        "from movehab.algorithms.layers import sinks; sinks.MOST_SCRATCH_ROWS = 10\n"
        f"layer = toolbox.run('build_steps', INPUT={str(SMALL['INPUT'])!r})['OUTPUT']"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
