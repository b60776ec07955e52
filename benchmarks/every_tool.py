"""Every tool by every route, with and without numba, in CPU seconds. The worst ratios come first.

ONLY names cases, which then get every run of PLAN, and SIZES the inputs. ROUTES names other runs,
each with and without numba. THREADS sets the number of threads, 1 by default.
"""

import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import pandas as pd
from measure import apart
from package import INPUTS, ROOT
from tool_inputs import RASTERS, SIZES, TRACK, located, write_study

STUDY, SAMPLE = TRACK | RASTERS, {"INPUT": "sample.gpkg"} | RASTERS
ISSF, HMM = {"MODEL": "issf.json"} | RASTERS, {"MODEL": "hmm.json"} | RASTERS
JOURNEY = ISSF | {"FROM": "west.geojson", "TO": "east.geojson", "CELL_SIZE": 150}
# A case is a tool, or "tool:feature". Settings are the defaults, but for counts of repeats.
CASES = {
    "example_data": {},
    "build_track": TRACK,
    "resample_track": TRACK,
    "smooth_track": TRACK,
    "map_home_range": TRACK,
    "home_range": TRACK,
    "map_selection": STUDY,
    "map_space_use": STUDY,
    "map_behaviour": STUDY,
    "move_persistence": TRACK,
    "split_track": TRACK,
    "map_corridors": TRACK,
    "map_connectivity": JOURNEY,
    "compare_scenarios": JOURNEY | {"ADD": ["fence.geojson"], "ADD_TO": "barriers"},
    "predict_raster": ISSF,
    "simulate_paths": ISSF,
    "validate_model": TRACK | HMM,
    "compare_methods": STUDY,
    "compare_models": SAMPLE | {"FORMULAS": "food; food + cover"},
    "fit_with_error": STUDY | {"N_DRAWS": 3},
    "power_check": STUDY | {"EFFECTS": "0", "REPLICATES": 1, "MORE_ANIMALS": 1},
    "simulation_study": {"LANDSCAPES": 1, "TRIPS": 1, "METHODS": "iSSM", "DUMMIES": "8"},
    "core_areas": {"MAP": "use.tif"} | TRACK,
    "effect_curves": {"MODEL": "issf.json"},
    "print_map": {"MAP": "use.tif"},
    "add_covariates": {"INPUT": "bare.gpkg"} | RASTERS,
    "available_points": TRACK,
    "available_steps": {"INPUT": "steps.gpkg", "N_CONTROLS": 15},
    "build_steps": TRACK,
    "decode_states": TRACK | HMM,
    "fit_hmm": STUDY,
    "fit_selection": SAMPLE,
    "fit_hmm_ssf": SAMPLE,
    "map_selection:groups": STUDY | {"BY": "sex"},
    "map_selection:maxent": STUDY | {"LEARNER": "maxent"},
    "map_selection:forest": STUDY | {"LEARNER": "forest"},
    "map_selection:survey": STUDY | {"SURVEY": "survey.csv"},
    "map_space_use:memory": STUDY | {"FORMULA": "food + familiarity"},
    "map_space_use:neighbours": STUDY
    | {"FORMULA": "food + neighbour_distance + other_distance", "OTHERS": "wolves.csv"},
    "map_space_use:by_length": STUDY | {"TURN_DISTRIBUTION": "by_length"},
    "map_space_use:simulated": STUDY | {"FORMULA": "food + food:night"},
    "map_behaviour:three_states": STUDY | {"N_STATES": 3},
    "smooth_track:argos_chain": STUDY,
}
ON_REQUEST = {  # too long for every run
    "power_check:defaults": STUDY,
}
# The chain that does a case's work step by step.
CHAINS = {
    "map_selection": "movehab_rsf",
    "map_space_use": "movehab_issf",
    "map_behaviour": "movehab_hmm",
    "smooth_track:argos_chain": "movehab_argos_hmm",  # which no one dialog does
}
HIDDEN = ("numba", "threadpoolctl")  # as in QGIS on Windows and macOS
ALL, TOOLS = ".*", r"\w+"
MAP_TOOLS = "map_selection|map_space_use|map_behaviour"
WITH_STATES = "map_behaviour.*|decode_states|validate_model"  # which numba speeds up
# Size, route, whether those are hidden, and which cases. All combinations would take an hour.
PLAN = [
    ("small", "run", False, TOOLS),
    ("small", "api", False, ALL),
    ("small", "api", True, ALL),
    ("small", "qgis_process", False, TOOLS),
    ("small", "chain", False, ALL),
    ("large", "run", False, TOOLS),
    ("large", "chain", False, MAP_TOOLS),
    ("large", "api", False, f"{MAP_TOOLS}|{WITH_STATES}"),
    ("large", "api", True, f"{MAP_TOOLS}|{WITH_STATES}"),
    ("large", "qgis_process", False, "map_space_use"),
]
MOST_WITHOUT_NUMBA, MOST_AS_CHAIN = 4, 5


def tool_of(case):
    return case.partition(":")[0]


def announce(case, seconds):
    print(f"  {case}: {seconds:.1f} s", file=sys.stderr, flush=True)


def prepare(folder, size, cases):
    """Each case's parameters. It also compiles the study's kernel."""
    import toolbox

    provider = toolbox.application.processingRegistry().providerById("movehab")
    if lacking := {tool.name() for tool in provider.algorithms()} - set(CASES):
        raise SystemExit(f"These tools have no case: {', '.join(sorted(lacking))}")
    write_study(folder, size)
    if "simulation_study" in cases:
        by_api("simulation_study", CASES["simulation_study"])
    return {case: located(parameters, folder) for case, parameters in cases.items()}


def by_run(case, parameters):
    import toolbox

    toolbox.run(tool_of(case), **parameters)


def by_chain(case, parameters):
    import toolbox

    chain = toolbox.application.processingRegistry().algorithmById(f"model:{CHAINS[case]}")
    outputs = {one.name(): "TEMPORARY_OUTPUT" for one in chain.destinationParameterDefinitions()}
    toolbox.run(chain.id(), **parameters, **outputs)


def by_api(case, parameters):
    """Maps are computed, but nothing is drawn or written."""
    from movehab.core import api
    from movehab.core.tools import all_tools

    known = all_tools()[tool_of(case)].arguments
    keywords = {
        name.lower() + "_" * (f"{name.lower()}_" in known): value
        for name, value in parameters.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        keywords |= {"folder": folder} if "folder" in known else {}
        for surface in getattr(api.tools, tool_of(case))(**keywords).maps.values():
            surface.array()


def in_one_process(route, cases, bare):
    """The seconds of each case, once the packages and the HMM's kernel have loaded."""
    sys.modules.update(dict.fromkeys(HIDDEN if bare else ()))
    logging.getLogger("movehab").disabled = True
    warm = by_api if route is by_api else by_run
    for states in (2, 3):
        quick = {"INPUT": INPUTS / "track_clean.csv", "N_STATES": states, "N_STARTS": 1}
        warm("fit_hmm", quick | ({"REPORT": None} if warm is by_run and states == 3 else {}))
    seconds = {}
    for case, parameters in cases.items():
        began = time.process_time()
        route(case, parameters)
        seconds[case] = time.process_time() - began
        announce(case, seconds[case])
    return seconds


def by_qgis_process(cases, bare):
    """The seconds of each case, with those of starting QGIS and loading the packages."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        plugins = folder / "profiles/default/python/plugins"
        plugins.mkdir(parents=True)
        (plugins / "movehab").symlink_to(ROOT)
        for package in HIDDEN if bare else ():
            (plugins / f"{package}.py").write_text("raise ImportError")
        options = {"env": os.environ | {"QGIS_CUSTOM_CONFIG_PATH": name}, "cwd": folder}

        def call(*words, given=""):
            began = sum(os.times()[2:4])
            command = ["qgis_process", *words]
            done = subprocess.run(command, input=given, capture_output=True, text=True, **options)
            if done.returncode:
                raise SystemExit(f"{' '.join(command)} failed: {done.stderr[-2000:]}")
            return sum(os.times()[2:4]) - began

        call("plugins", "enable", "movehab")
        outputs, seconds = apart(default_outputs, cases)[0], {}
        for case, parameters in cases.items():
            given = json.dumps({"inputs": outputs[case] | parameters})
            seconds[case] = call("run", f"movehab:{tool_of(case)}", "-", given=given)
            announce(case, seconds[case])
        return seconds


def default_outputs(cases):
    """Those that a dialog would make; qgis_process makes only what it is asked for."""
    import toolbox

    registry, outputs = toolbox.application.processingRegistry(), {}
    for case in cases:
        tool = registry.algorithmById(f"movehab:{tool_of(case)}")
        made = [one for one in tool.destinationParameterDefinitions() if one.createByDefault()]
        outputs[case] = {one.name(): "TEMPORARY_OUTPUT" for one in made}
    return outputs


def timings(route, cases, bare):
    """Each case's seconds by this route, and the peak MB of one that has a process to itself."""
    if route == "chain":
        for case in filter(CHAINS.get, cases):
            seconds, peak = apart(in_one_process, by_chain, {case: cases[case]}, bare)
            yield case, seconds[case], peak
        return
    cases = {case: given for case, given in cases.items() if not case.endswith("_chain")}
    if route == "api":
        cases.pop("print_map", None)  # it needs QGIS
    if bare:
        cases.pop("map_selection:forest", None)  # scikit-learn comes with threadpoolctl
    if not cases:
        return
    if route == "qgis_process":
        seconds = by_qgis_process(cases, bare)
    else:
        seconds = apart(in_one_process, {"run": by_run, "api": by_api}[route], cases, bare)[0]
    yield from ((case, taken, None) for case, taken in seconds.items())


def ratios(rows):
    """Of each run to the same with numba, and of each route to the next plainer one."""
    seconds = {(case, size, route, bare): taken for case, size, route, bare, taken, _ in rows}
    plainer = {"chain": "run", "qgis_process": "run", "run": "api"}
    for (case, size, route, bare), taken in seconds.items():
        base = route if bare else plainer.get(route)
        if against := seconds.get((case, size, base, False)):
            what = f"{route} without numba" if bare else f"{route} / {base}"
            most = MOST_WITHOUT_NUMBA if bare else MOST_AS_CHAIN if route == "chain" else None
            yield case, size, what, taken, against, taken / against, most


def show(rows):
    columns = ["case", "size", "what", "seconds", "against", "ratio", "most"]
    table = pd.DataFrame(ratios(rows), columns=columns).sort_values("ratio", ascending=False)
    bound = table.most.notna()
    for title, part in (
        ("Without numba and threadpoolctl, and as a chain", table[bound]),
        ("Routes, which differ in what they start, draw and write", table[~bound].iloc[:, :-1]),
    ):
        print(f"\n{title}: the worst ratios\n{part.head(15).round(2).to_string(index=False)}")
    times = pd.DataFrame(rows, columns=["case", "size", "route", "bare", "seconds", "MB"])
    times["route"] += times.bare.map({True: "*", False: ""})
    wide = times.pivot(index="case", columns=["size", "route"], values="seconds")
    print(f"\nCPU seconds; * is without numba\n{wide.round(1).to_string(na_rep='')}")
    peaks = times.dropna(subset="MB")[["case", "size", "route", "MB"]]
    print(f"\nPeak memory\n{peaks.round().to_string(index=False)}")
    if (table.ratio[bound] > table.most[bound]).any():
        raise SystemExit("Some ratios are above their limit.")


def run():
    only, routes, sizes = (os.environ.get(name, "").split() for name in ("ONLY", "ROUTES", "SIZES"))
    if unknown := set(only) - set(CASES | ON_REQUEST):
        raise SystemExit(
            f"ONLY has {', '.join(unknown)}. Choose from: {', '.join(CASES | ON_REQUEST)}"
        )
    cases = {case: (CASES | ON_REQUEST)[case] for case in only or CASES}
    plan = [step for step in PLAN if step[0] in (sizes or SIZES)]
    if routes:
        plan = list(product(sizes or SIZES, routes, (False, True), [ALL]))
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # each run must rein BLAS in itself
        os.environ.pop(name, None)
    os.environ["MOVEHAB_THREADS"] = os.environ.get("THREADS", "1")
    rows, given = [], {}
    with tempfile.TemporaryDirectory() as name:
        for size, route, bare, pattern in plan:
            if size not in given:
                (Path(name) / size).mkdir()
                given[size] = apart(prepare, Path(name) / size, size, cases)[0]
            print(f"{size}, {route}{', without numba' * bare}", file=sys.stderr, flush=True)
            chosen = {
                case: given[size][case] for case in cases if only or re.fullmatch(pattern, case)
            }
            for case, taken, peak in timings(route, chosen, bare):
                rows.append((case, size, route, bare, taken, peak))
    show(rows)
