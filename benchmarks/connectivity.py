"""Connectivity beside walkers and peers, and the error rates of crossings and scenarios.

R is the Rscript that RSCRIPT names, with samc; JAXSCAPE names a Python that has JAXScape.
"""

import os
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import package  # noqa: F401
import pandas as pd
import shapely
from measure import apart
from scipy import sparse
from simulated import as_fixes, fields
from studies import real_track
from walks import circling, fence, ground, journeys, model_of, step_terms, stepped, tracks, walk_of

from movehab.core.connectivity import walk as walk_module
from movehab.core.connectivity.chain import HeadedJourneys
from movehab.core.connectivity.changes import Changes
from movehab.core.connectivity.circuit import Circuit
from movehab.core.connectivity.network import Journeys
from movehab.core.connectivity.places import Place, Places
from movehab.core.connectivity.travel import Routes, Travel, how_solved
from movehab.core.landscape.landscape import Landscape
from movehab.core.landscape.vectors import Features
from movehab.core.maps.steady import block_sums
from movehab.core.runtime.errors import MoveHabError
from movehab.core.runtime.journal import Journal
from movehab.core.selection.analysis import analyse
from movehab.core.settings import Selection
from movehab.core.settings.connectivity import Connectivity, Scenario
from movehab.core.workflows.connectivity import compare_scenarios, map_connectivity
from movehab.core.workflows.places import MapRequest

HERE = Path(__file__).parent
_LANDSCAPES = dict.fromkeys(("elk", "ringed seal", "reindeer"), range(100, 150))
_LANDSCAPES |= dict.fromkeys(("fishers", "boobies", "mule deer"), range(15))


def speed():
    (taken, cells), memory = apart(_million_cells)
    print(f"map_connectivity on {cells:,} cells: {taken:.1f} s, {memory:,.0f} MB")
    beside_peers()
    many_lines()


def _short_lines(rng, count, side):
    bends = rng.normal(0, 60, (count, 10, 2)) + rng.normal(0, 60, (count, 1, 2))
    return shapely.linestrings(rng.uniform(0, side, (count, 1, 2)) + bends.cumsum(axis=1))


def _million_cells(kappa=3):
    """Straight steps of 6 cells, for the most moves and headings; with roads and fences."""
    rng = np.random.default_rng(1)
    model = model_of({"a": 0.7, "crosses(roads)": -1.5}, 1000, kappa)
    model = replace(model, kernels={"a000": replace(model.kernels["a000"], scale=300)})
    roads, fences = (list(_short_lines(rng, 1000, 1e5)) for _ in range(2))
    landscape = ground(fields(rng, 1, 1000, 8.0)[0], roads, fences)
    places = [[Place("", shapely.Point(at, at))] for at in (15_000, 85_000)]
    began = time.process_time()
    result = map_connectivity(
        model,
        Journal(),
        landscape=landscape,
        places=Places(*places),
        settings=Connectivity(),
        request=MapRequest(),
        wanted={"RESISTANCE"},
    )
    return time.process_time() - began, result.maps["MAP"].array()[0].size


def _resistance(values, first, second):
    size, flat = len(values), values.ravel()
    cell = np.arange(size**2).reshape(size, size)
    one = np.r_[cell[:-1].ravel(), cell[:, :-1].ravel()]
    other = np.r_[cell[1:].ravel(), cell[:, 1:].ravel()]
    links = sparse.csr_matrix(((flat[one] + flat[other]) / 2, (one, other)), (size**2,) * 2)
    leaks, currents = np.zeros((2, size**2))
    leaks[second], currents[first] = 1, 1
    potentials = Circuit(links, leaks, *np.divmod(cell.ravel(), size)).solve(currents, Journal())
    return potentials[first] - potentials[second]


def beside_peers(size=500):
    """The one problem that all three solve: four neighbours, joined by their mean conductance."""
    values = np.exp(fields(np.random.default_rng(1), 1, size, 8.0)[0])
    cells = [at * (size + 1) for at in (size // 5, 4 * size // 5)]
    began = time.process_time()
    ours = _resistance(values, *cells)
    taken = time.process_time() - began
    print(f"{size**2:,} cells. MoveHab: {taken:.2f} s, resistance {ours:.5f}")
    peers = [
        ("JAXSCAPE", "connectivity_jaxscape.py", ["PyAMGSolver", "CholmodSolver"]),
        ("RSCRIPT", "connectivity.R", ["direct"]),
    ]
    with tempfile.TemporaryDirectory() as folder:
        values.tofile(path := Path(folder) / "conductance")
        for variable, script, solvers in peers:
            for solver in solvers if variable in os.environ else []:
                call = [
                    os.environ[variable],
                    HERE / script,
                    path,
                    *map(str, [size, *cells]),
                    solver,
                ]
                output = subprocess.run(call, capture_output=True, text=True, check=True).stdout
                seconds, theirs = map(float, output.split()[-2:])
                ratio = seconds / taken
                print(f"{script} {solver}: {seconds:.2f} s ({ratio:.1f} times), {theirs:.5f}")


def many_lines():
    rng = np.random.default_rng(1)
    values, lines = fields(rng, 1, 500, 5.0)[0], list(_short_lines(rng, 10_000, 5e4))
    places, headings, path = rng.uniform(5e3, 45e3, (50, 2)) @ [1, 1j], np.zeros(50), []
    for _ in range(2002):
        places, headings = stepped(rng, places, headings, 0.3 * values, 0.5, candidates=10)
        path.append(places)
    for name, formula, landscape in (
        ("no lines", "a", ground(values)),
        ("10,000 lines as BARRIERS", "a", ground(values, barriers=lines)),
        ("10,000 lines in crosses()", "a + crosses(roads)", ground(values, lines)),
    ):
        began = time.process_time()
        analyse(as_fixes(np.array(path)), landscape, Selection("issf", formula=formula), Journal())
        print(f"iSSF of 100,000 steps, {name}: {time.process_time() - began:.1f} s")


def _likeness(*flows):
    """On 12 by 12 blocks."""
    return np.corrcoef([np.abs(block_sums(one, len(one) // 12)).ravel() for one in flows])[0, 1]


def walkers(size=24):
    """A square 12 mean steps wide, on the cells that the tool would choose: a quarter of a step."""
    rng, side = np.random.default_rng(1), size * 100
    values, (start, goal) = fields(rng, 1, size, 2.0)[0], np.zeros((2, 2 * size, 2 * size), bool)
    start[6:12, 4:10], goal[30:42, 34:46] = True, True
    road, wall = fence(900, -10, side + 10), fence(1400, -10, 0.6 * side)
    lines, released = [(road, -1.5), (wall, -np.inf)], start / start.sum()
    models = [(0, ""), (1, ""), (3, ""), *((1, name) for name in step_terms(values) if name)]
    for kappa, name in models:
        terms, term = step_terms(values)[name]
        model = model_of({"a": 0.4, "crosses(roads)": -1.5} | terms, size, kappa)
        walk = walk_of(model, ground(values, [road], [wall]), 2)
        travel = Travel(walk, model.coefficients, Journal())
        routes, count = Routes(travel, goal), {0: 1500, 1: 2000, 3: 4000}[kappa]
        starts = rng.uniform(200, 500, count) + 1j * (side - rng.uniform(300, 600, count))
        surface, ends = 0.4 * values, goal[::2, ::2]
        times, walked, spent = journeys(rng, surface, starts, ends, kappa, lines, term)
        flow = mapped = Journeys(travel.network, goal, Journal()).passage(released)[0]
        if chain := travel.chain:
            headed = HeadedJourneys(chain, goal, Journal())
            flow, mapped = chain.flow(headed.visits(released)), headed.passage(released)[0]
        print(
            f"kappa {kappa} {name}: {times.mean():.0f} ± {times.std() / np.sqrt(count):.0f} steps, "
            f"solved {routes.mean_times()[start].mean():.0f}; {np.mean(times <= 200):.3f} within "
            f"200, solved {routes.chances(200)[start].mean():.3f}; flows correlate at "
            f"{_likeness(flow, walked):.3f}, and with the map at {_likeness(mapped, walked):.3f}",
            flush=True,
        )
        if kappa == 3:
            onward = walked - spent * circling(rng, surface, kappa, lines, 1000, 1000)
            print(f"  without the walkers' rounds, at {_likeness(mapped, onward):.3f}")


def wide_maps(size=96):
    """Merged cells and the diffusion beside the full chain, among sharp edges and many fences."""
    rng, side = np.random.default_rng(1), size * 100
    values = np.digitize(fields(rng, 1, size, 3.0)[0], [-0.5, 0.7]) - 1.0
    walls = [
        rng.uniform(0, side, 2) + np.array([(0, 0), rng.normal(0, 1500, 2)]) for _ in range(16)
    ]
    landscape = ground(values, [fence(side / 2, -10, side + 10)], shapely.linestrings(walls))
    start, goal = np.zeros((2, 2 * size, 2 * size), bool)
    start[136:152, 40:56], goal[40:56, 136:152] = True, True
    for kappa in (1, 3):
        model, results = model_of({"a": 1, "crosses(roads)": -1.5}, size, kappa), {}
        for merged in (1, 2, 4, 8, 2 * size):
            with patch.object(walk_module, "_MOST_HEADED", (2 * size // merged) ** 2):
                travel = Travel(walk_of(model, landscape, 2), model.coefficients, Journal())
            routes = Routes(travel, goal)
            flow, steps = routes.passage(start / start.sum())[0], routes.mean_times()[start].mean()
            results[merged] = block_sums(flow, 8).ravel(), steps
            print(
                f"kappa {kappa}, {how_solved(travel.walk)}, cells of {merged / 4} steps: flows "
                f"correlate at {np.corrcoef(results[merged][0], results[1][0])[0, 1]:.3f}, "
                f"time {100 * (steps / results[1][1] - 1):+.1f} %"
            )


def _impact(model, landscape, changes, settings):
    places = Places(*([Place("", shapely.Point(x, 2500))] for x in (700, 4300)))
    table = compare_scenarios(
        model,
        Journal(),
        landscape=landscape,
        changes=changes,
        places=places,
        zones=[],
        settings=settings,
        request=MapRequest(area=shapely.box(0, 0, 5000, 5000)),
    ).tables["IMPACT"]
    wanted = (table.zone == "whole map") | (table.from_m == 0)
    return table[wanted].set_index(["measure", "zone"])


def coverage(studies=range(100), with_scenarios=40):
    """Four animals of 300 steps each. They shun two roads, and cross them at odds of 0.22."""
    covered, roads = defaultdict(list), [fence(x, -10, 5010) for x in (1800, 3300)]
    truth = {"a": 0.5, "decay(roads, 300)": -0.8, "crosses(roads)": -1.5}
    x, formula = (np.arange(50) + 0.5) * 100, " + ".join(truth)
    near = np.exp(-np.minimum(np.abs(x - 1800), np.abs(x - 3300)) / 300)
    scenarios = {
        "new road": (Changes([Features("bypass", np.array([fence(2500, -10, 5010)]))]), ""),
        "cleared patch": (Changes(polygons=shapely.box(2000, 1500, 3000, 3500)), "a = -1.5"),
    }
    for seed in studies:
        rng = np.random.default_rng(seed)
        values = fields(rng, 1, 50, 2.0)[0]
        landscape = ground(values, roads)
        surface = 0.5 * values - 0.8 * near
        path = tracks(rng, surface, [(road, -1.5) for road in roads], 4, 300)
        settings = Selection("issf", formula=formula, n_controls=63, seed=seed)
        model = analyse(as_fixes(path), landscape, settings, Journal()).model
        row = next(row for row in model.estimates if row.term == "crosses(roads)")
        covered["crossing odds"].append(not (row.lower > -1.5 or row.upper < -1.5))
        exact = replace(model_of(truth, 50, 0.5), covariance=np.zeros((3, 3)), haunts=model.haunts)
        for name, (changes, set_to) in scenarios.items() if seed < with_scenarios else ():
            settings = Scenario(set_to=set_to, distances="300", cell_size=100, place_radius=200)
            fitted, true = (_impact(one, landscape, changes, settings) for one in (model, exact))
            for key, percent in true.percent.items():
                covered[(name, *key)].append(fitted.lower[key] <= percent <= fitted.upper[key])
    for name, hits in covered.items():
        print(f"{name}: {100 * np.mean(hits):.0f} % of {len(hits)}")


def _unrelated_lines(rng, fixes):
    """Scaled to the animals' ranges, and spread well beyond the tracks."""
    radius = np.sqrt(fixes.groupby("animal")[["x", "y"]].var().sum(axis=1)).median()
    low, high = (pick(fixes[["x", "y"]].to_numpy(), axis=0) for pick in (np.min, np.max))
    low, high = low - 2 * radius, high + 2 * radius
    ranges = np.prod(high - low) / radius**2

    def wandering(length, bend, density):
        count = int(np.ceil(density * ranges / length))
        headings = rng.uniform(0, 2 * np.pi, (count, 1)) + rng.normal(0, bend, (count, 30)).cumsum(
            1
        )
        places = (np.exp(1j * headings) * length * radius / 30).cumsum(axis=1)
        places += (rng.uniform(low, high, (count, 2)) @ [1, 1j] - places[:, 15])[:, None]
        return shapely.linestrings(np.stack([places.real, places.imag], axis=-1))

    corners = rng.uniform(low, high, (int(ranges), 2))
    return {
        "highways": wandering(6, 0.03, 1),
        "rivers": wandering(3, 0.5, 2),
        "fences": wandering(0.3, 0.1, 4),
        "paddocks": shapely.box(*corners.T, *(corners + 0.4 * radius).T),
    }


def false_positives(landscapes=_LANDSCAPES):
    """Each fit tests four kinds of line. Long tracks are cut to 600 fixes an animal."""
    rows = []
    for name, seeds in landscapes.items():
        fixes = real_track(name).groupby("animal").head(600).reset_index(drop=True)
        for seed in seeds:
            lines = _unrelated_lines(np.random.default_rng(seed), fixes)
            landscape = Landscape.of(Features(*pair) for pair in lines.items())
            terms = [f"crosses({kind})" for kind in lines]
            while True:
                settings = Selection("issf", formula=" + ".join(terms), n_controls=31, seed=seed)
                try:
                    model = analyse(fixes, landscape, settings, Journal()).model
                    break
                except MoveHabError as error:
                    if "comes to a line" not in str(error):
                        raise
                    terms = [term for term in terms if term not in str(error)]
            rows += [(name, r.term, r.p, r.naive_p) for r in model.estimates if r.term in terms]
    table = pd.DataFrame(rows, columns=["tracks", "lines", "p", "naive_p"])
    print(f"{table.p.isna().sum()} of {len(table)} terms had no p-value")
    table = table.dropna().assign(every="all")
    table = table.assign(ours=100 * (table.p < 0.05), naive=100 * (table.naive_p < 0.05))
    for by in ("tracks", "lines", "every"):
        print(
            table.groupby(by)
            .agg(tests=("p", "size"), ours=("ours", "mean"), naive=("naive", "mean"))
            .round(1)
        )
    return table
