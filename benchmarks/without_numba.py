"""The behaviour tools in a QGIS as shipped on Windows and macOS, against one with numba."""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import package  # noqa: F401
import pandas as pd
from measure import apart

SIZES = {300: 1, 3000: 1, 100_000: 10}  # steps: animals
CONTROLS = 5  # few, so that the chain is a large share of an HMM-SSF's work
CORNER, CELLS = (300_000, 6_900_000), 400


def three_state_track(steps, animals):
    from simulated import as_fixes

    rng, shape = np.random.default_rng(steps), (steps // animals + 1, animals)
    states = np.cumsum((rng.random(shape) < 0.12) * rng.integers(1, 3, shape), axis=0) % 3
    lengths = rng.gamma(2.5, np.array([15, 90, 450])[states] / 2.5)
    headings = rng.vonmises(0, np.array([0.2, 0.8, 3])[states]).cumsum(axis=0)
    return as_fixes(np.cumsum(lengths * np.exp(1j * headings), axis=0))


def write_inputs(folder, steps, animals):
    """The parameters that give the tools a track, its steps, and its steps with controls."""
    import toolbox
    from simulated import fields

    fixes, stem = three_state_track(steps, animals), Path(folder) / str(steps)
    cell = 1.2 * max(np.ptp(fixes.x), np.ptp(fixes.y)) / CELLS
    fixes["x"] += CORNER[0] + cell * CELLS / 12 - fixes.x.min()
    fixes["y"] += CORNER[1] - cell * CELLS / 12 - fixes.y.max()
    stem.mkdir()
    fixes.to_csv(stem / "track.csv", index=False)
    forage = fields(np.random.default_rng(1), size=CELLS)
    rasters = {"COVARIATES": [toolbox.write_raster(stem / "forage.tif", forage, CORNER, cell)]}

    def saved(tool, source, **options):
        return toolbox.run_with_some(tool, INPUT=source, OUTPUT=stem / f"{tool}.gpkg", **options)[
            "OUTPUT"
        ]

    track = saved("build_track", stem / "track.csv", CRS="EPSG:32633")
    sample = saved("available_steps", track, N_CONTROLS=CONTROLS)
    return fixes, {"INPUT": track} | rasters, saved("build_steps", track), sample


def cpu_seconds(work, *arguments, **options):
    began = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - began, result


def time_tools(inputs, missing):
    """Rows of tool, steps, states and CPU seconds, with these packages hidden."""
    sys.modules.update(dict.fromkeys(missing))
    import toolbox

    from movehab.core import api

    def rows_for(size):
        fixes, track, steps, sample = inputs[size]
        for states in (2, 3):
            yield "api.fit_hmm", states, cpu_seconds(api.fit_hmm, fixes, n_states=states)[0]
            sources = {"map_behaviour": track["INPUT"], "fit_hmm_ssf": sample, "fit_hmm": steps}
            for tool, source in sources.items():
                parameters = track | {"INPUT": source, "N_STATES": states}
                if tool != "map_behaviour":  # maps and figures would hide the fit's own ratio
                    parameters |= {"MAP": None, "REPORT": None}
                seconds, fit = cpu_seconds(toolbox.run_with_some, tool, **parameters)
                yield tool, states, seconds
            seconds, _ = cpu_seconds(toolbox.run, "decode_states", **track, MODEL=fit["MODEL"])
            yield "decode_states", states, seconds
        seconds, _ = cpu_seconds(toolbox.run, "move_persistence", INPUT=track["INPUT"])
        yield "move_persistence", 0, seconds

    list(rows_for(min(inputs)))  # imports and compiling are not timed, which favours numba
    return [(size, *row) for size in inputs for row in rows_for(size)]


def run(sizes=SIZES):
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):
        for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # each run must rein BLAS in
            os.environ.pop(name, None)
        inputs = {size: apart(write_inputs, folder, size, sizes[size])[0] for size in sizes}
        seconds = {
            label: pd.DataFrame(
                apart(time_tools, inputs, missing)[0], columns=["steps", "tool", "states", label]
            ).set_index(["tool", "steps", "states"])[label]
            for label, missing in (("with", ()), ("without", ("numba", "threadpoolctl")))
        }
    table = pd.DataFrame(seconds).assign(ratio=seconds["without"] / seconds["with"])
    print("CPU seconds with and without numba and threadpoolctl, worst ratio first")
    print(table.sort_values("ratio", ascending=False).round(2).reset_index().to_string(index=False))
