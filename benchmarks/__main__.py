"""Run benchmarks by name: scripts/benchmark [NAME ...]. Without a name, those beside the peers."""

import importlib
import os
import sys
from pathlib import Path

BENCHMARKS = {
    "peers": "peers.compare",
    "every_tool": "every_tool.run",
    "scale": "scale.million_fixes",
    "ten_million": "scale.ten_million_fixes",
    "limits": "at_limits.run",
    "rasters": "scale.large_rasters",
    "false_positives": "unrelated.false_positives",
    "pooled_moves": "unrelated.pooled_moves",
    "rare_classes": "unrelated.rare_classes",
    "states_that_select": "unrelated.states_that_select",
    "noise": "unrelated.noise",
    "maps": "maps.run",
    "simulated_maps": "maps.simulated_maps",
    "power": "power.with_effects",
    "radius_coverage": "radii.coverage",
    "radius_false_positives": "radii.false_positives",
    "derived": "derived.ten_covariates",
    "company_recovery": "company.recovery",
    "company_false_positives": "company.false_positives",
    "company_real_tracks": "company.real_tracks",
    "company_cost": "company.cost",
    "coverage": "error_rates.coverage",
    "irregular_fixes": "error_rates.irregular_fixes",
    "optima": "recovery.optima",
    "ellipses": "recovery.ellipses",
    "use_maps": "recovery.use_maps",
    "checks": "recovery.checks",
    "grid_power": "grid_power.explain",
    "workers": "grid_power.workers",
    "groups": "groups.run",
    "screen": "screen.run",
    "layers": "layers.run",
    "home_ranges": "home_ranges.run",
    "corridors": "corridors.run",
    "connectivity": "connectivity.speed",
    "journeys": "connectivity.walkers",
    "wide_maps": "connectivity.wide_maps",
    "scenarios": "connectivity.coverage",
    "crossings": "connectivity.false_positives",
    "location_error": "location_error.run",
    "straightening": "straightening.run",
    "learners": "learners.run",
    "surveys": "surveys.run",
}

# Before numpy loads: the peers run on one thread too.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MOVEHAB_THREADS="1")
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
importlib.import_module("package")

if __name__ == "__main__":
    for name in sys.argv[1:] or ["peers"]:
        if name not in BENCHMARKS:
            sys.exit(f"Unknown benchmark '{name}'. Choose from: {', '.join(BENCHMARKS)}")
        module, function = BENCHMARKS[name].split(".")
        print(f"\n## {name}", flush=True)
        getattr(importlib.import_module(module), function)()
