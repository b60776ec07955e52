"""Large layers, which are written while the maps and the report are."""

import sqlite3
import time
from contextlib import closing

import pandas as pd
import pytest
from runs import SMALL, contents, into


@pytest.fixture
def all_are_large(qgis, monkeypatch):
    monkeypatch.setattr("movehab.algorithms.layers.sinks.MOST_SCRATCH_ROWS", 100)
    monkeypatch.setenv("MOVEHAB_THREADS", "2")


def outputs(folder):
    return SMALL | into(folder) | {"STATES": folder / "states.gpkg"}


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("report", [True, False])
def test_it_has_the_rows_and_the_index_of_a_small_one(qgis, tmp_path, monkeypatch, threads, report):
    parameters = outputs(tmp_path) | ({} if report else {"REPORT": None})
    small = qgis.table(qgis.run("map_behaviour", **parameters)["STATES"])
    monkeypatch.setattr("movehab.algorithms.layers.sinks.MOST_SCRATCH_ROWS", 100)
    monkeypatch.setenv("MOVEHAB_THREADS", threads)
    path = qgis.run("map_behaviour", **parameters | {"STATES": tmp_path / "large.gpkg"})["STATES"]
    pd.testing.assert_frame_equal(qgis.table(path), small)
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM rtree_large_geom").fetchone() == (len(small),)


def test_a_failure_in_it_fails_the_run(qgis, tmp_path, monkeypatch, all_are_large):
    def disk_full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr("movehab.core.io.vector_files._fill", disk_full)
    with pytest.raises(qgis.Refusal, match="disk is full"):
        qgis.run("map_behaviour", **outputs(tmp_path))
    assert contents(tmp_path) == {}


@pytest.mark.parametrize("temporary", [True, False])
def test_cancelling_stops_it_and_leaves_nothing(
    qgis, tmp_path, monkeypatch, all_are_large, temporary
):
    from movehab.core.io import vector_files

    log, fill, stopped = qgis.Log(), vector_files._fill, []

    def until_cancelled(database, title, rows, poll):
        if len(rows.table) < 100:
            return fill(database, title, rows, poll)
        log.cancel()
        try:
            for _ in range(3000):
                time.sleep(0.01)
                poll()
        finally:
            time.sleep(0.2)
            stopped.append(title)

    monkeypatch.setattr(vector_files, "_fill", until_cancelled)
    monkeypatch.setattr(
        "movehab.algorithms.layers.sinks.temporary_file", lambda *_: tmp_path / "states.gpkg"
    )
    parameters = outputs(tmp_path) | ({"STATES": "TEMPORARY_OUTPUT"} if temporary else {})
    assert qgis.run("map_behaviour", log, **parameters) == {}
    assert (stopped, contents(tmp_path)) == (["states"], {})
