"""Steps of a model: what they leave out, and the tables that they hand on in memory."""

from itertools import count
from threading import Timer

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def model_of(*steps):
    """Each step is an algorithm's id and its settings, and takes the last one's OUTPUT."""
    from qgis.core import (
        QgsProcessingModelAlgorithm,
        QgsProcessingModelChildAlgorithm,
        QgsProcessingModelChildParameterSource,
    )

    model, source = QgsProcessingModelAlgorithm("mine"), QgsProcessingModelChildParameterSource
    for number, (name, values) in enumerate(steps):
        child = QgsProcessingModelChildAlgorithm(name)
        child.setChildId(f"step{number}")
        for key, value in values.items():
            child.addParameterSources(key, [source.fromStaticValue(value)])
        if number:
            child.addParameterSources(
                "INPUT", [source.fromChildOutput(f"step{number - 1}", "OUTPUT")]
            )
        model.addChildAlgorithm(child)
    return model


def results_of(qgis, *steps):
    results = qgis.processing.run(model_of(*steps), {}, feedback=qgis.Log())["CHILD_RESULTS"]
    return [results[f"step{number}"] for number in range(len(steps))]


@pytest.fixture
def script(qgis):
    """Registers `work(layer, context)` as the algorithm mine:script, which passes its layer on."""
    from qgis.core import (
        QgsProcessingAlgorithm,
        QgsProcessingOutputVectorLayer,
        QgsProcessingParameterVectorLayer,
        QgsProcessingProvider,
    )

    works, instances = [], []

    class Script(QgsProcessingAlgorithm):
        def name(self):
            return "script"

        displayName = name

        def createInstance(self):
            instances.append(Script())
            return instances[-1]

        def initAlgorithm(self, configuration=None):
            self.addParameter(QgsProcessingParameterVectorLayer("INPUT"))
            self.addOutput(QgsProcessingOutputVectorLayer("OUTPUT"))

        def processAlgorithm(self, parameters, context, feedback):
            works[0](self.parameterAsVectorLayer(parameters, "INPUT", context), context)
            return {"OUTPUT": parameters["INPUT"]}

    class Provider(QgsProcessingProvider):
        def id(self):
            return "mine"

        name = id

        def loadAlgorithms(self):
            self.addAlgorithm(Script())

    provider, registry = Provider(), qgis.application.processingRegistry()
    registry.addProvider(provider)
    yield works.append
    registry.removeProvider(provider)


@pytest.fixture
def files_read(qgis, monkeypatch):
    """The layers that are read from their files, when every table counts as large."""
    from movehab.algorithms.layers import features

    names, batches = [], features.batches
    monkeypatch.setattr("movehab.algorithms.layers.sinks.MOST_SCRATCH_ROWS", 100)
    monkeypatch.setattr(features, "batches", lambda one: names.append(one.name) or batches(one))
    return names


def test_a_step_makes_no_output_that_the_model_has_no_use_for(qgis, example):
    first, last = results_of(
        qgis, ("movehab:build_track", {"INPUT": example["INPUT"]}), ("movehab:fit_hmm", {})
    )
    assert "OUTPUT" in first and "REPORT" not in first
    assert np.isfinite(last["LOG_LIKELIHOOD"]) and "REPORT" not in last


def test_a_script_within_a_model_still_gets_the_default_outputs(qgis, example, script):
    inner = {}

    def work(layer, context):
        inner.update(
            qgis.processing.run(
                "movehab:build_track", {"INPUT": layer}, context=context, is_child_algorithm=True
            )
        )

    script(work)
    results_of(qgis, ("movehab:build_track", {"INPUT": example["INPUT"]}), ("mine:script", {}))
    assert {"OUTPUT", "REPORT"} <= set(inner)


def test_tables_handed_on_give_the_fit_of_tables_read_from_files(qgis, example, files_read):
    rasters = {name: example[name] for name in ("COVARIATES", "CATEGORICAL")}
    steps = [
        ("movehab:build_steps", {"INPUT": example["INPUT"]}),
        ("movehab:available_steps", {"N_CONTROLS": 5}),
        ("movehab:add_covariates", rasters),
        ("movehab:fit_selection", rasters),
    ]
    handed = results_of(qgis, *steps)[-1]
    assert len(files_read) == 1
    results = {"OUTPUT": example["INPUT"]}
    for name, values in steps:
        results = qgis.run(name, **values | {"INPUT": results["OUTPUT"]})
    assert len(files_read) == 5
    assert handed["LOG_LIKELIHOOD"] == results["LOG_LIKELIHOOD"]


def delete_an_animal(layer, context):
    ids = [one.id() for one in layer.getFeatures("animal = 'A01'")]
    assert layer.dataProvider().deleteFeatures(ids)


def rename_an_animal(layer, context):
    field = layer.fields().indexOf("animal")
    changes = {one.id(): {field: "A02"} for one in layer.getFeatures("animal = 'A01'")}
    assert layer.dataProvider().changeAttributeValues(changes)


def delete_without_saving(layer, context):
    layer.startEditing()
    assert layer.deleteFeatures([one.id() for one in layer.getFeatures("animal = 'A01'")])


def filter_an_animal(layer, context):
    assert layer.setSubsetString("animal <> 'A01'")


@pytest.mark.parametrize(
    "edit", [delete_an_animal, rename_an_animal, delete_without_saving, filter_an_animal]
)
def test_an_edit_between_two_steps_counts(qgis, example, files_read, script, edit):
    script(edit)
    first, _, last = results_of(
        qgis,
        ("movehab:build_track", {"INPUT": example["INPUT"]}),
        ("mine:script", {}),
        ("movehab:build_track", {}),
    )
    assert last["N_ANIMALS"] == first["N_ANIMALS"] - 1


def test_a_table_that_no_step_takes_is_let_go(qgis, example, files_read, script, monkeypatch):
    from movehab.algorithms.layers import handover

    timers = []
    monkeypatch.setattr(handover, "Timer", lambda *given: timers.append(given) or Timer(0, int))
    script(lambda *_: None)
    results_of(qgis, ("movehab:build_track", {"INPUT": example["INPUT"]}), ("mine:script", {}))
    ((_, expire, arguments),) = timers
    assert len(handover._waiting) == 1
    expire(*arguments)
    assert not handover._waiting


COLUMNS = {
    "float64": st.floats(),
    "float32": st.floats(width=32),
    "int32": st.integers(-1000, 1000),
    "Int64": st.none() | st.integers(-1000, 1000),
    "bool": st.booleans(),
    "object": st.sampled_from([None, np.nan, "", "a", "é'", "007", 7]),
    "category": st.sampled_from([None, "wood", "field"]),
    "string": st.sampled_from([None, "wood", "field"]),
    "datetime64[ns]": st.none() | st.datetimes(pd.Timestamp("1960"), pd.Timestamp("2060")),
}
FILES = count()


@settings(max_examples=25)
@given(data=st.data(), run=st.sampled_from([1, 40, 300]), vertices=st.sampled_from([1, 2]))
def test_rows_in_memory_are_those_of_their_file(qgis, tmp_path_factory, data, run, vertices):
    from movehab.core.io.formats import GEOPACKAGE
    from movehab.core.io.rows import CrsText, Rows
    from movehab.core.io.stored_layers import StoredLayer
    from movehab.core.io.vector_data import VectorData, gather
    from movehab.core.io.vector_files import write_file
    from movehab.core.runtime.journal import Journal

    def four(values):
        return data.draw(st.lists(values, min_size=4, max_size=4))

    table = pd.DataFrame({kind: pd.Series(four(one), dtype=kind) for kind, one in COLUMNS.items()})
    table = table.iloc[np.repeat(range(4), run)].assign(animal="A", time=pd.Timestamp("2020"))
    shapes = np.arange(len(table) * 2.0 * vertices).reshape(len(table), -1)
    shapes[0, 0] = data.draw(st.sampled_from([0, np.nan]))
    rows = Rows.of(table, CrsText(), shapes)
    path = tmp_path_factory.getbasetemp() / f"rows{next(FILES)}.gpkg"
    write_file(rows, path, GEOPACKAGE, Journal(), lambda: None)
    stored, names = StoredLayer("", str(path), 0), list(rows.table.columns)
    read = gather(stored.batches(*stored.open(), names), names, 0, True, False)
    held = VectorData.of_rows(rows)
    pd.testing.assert_frame_equal(held.table, read.table, check_exact=True)
    np.testing.assert_array_equal(held.ends, read.ends)
    np.testing.assert_array_equal(held.ids, read.ids)
    assert (held.dimension, held.most_vertices) == (read.dimension, read.most_vertices)
