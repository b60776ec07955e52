"""One processing.run as a user's first of the day. Nothing here may load numpy or the plugin."""

import os
import sys
import time
from typing import NamedTuple

from measure import apart, timed, watch_private_mb


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    private_mb: float
    log_likelihood: float
    log: str


def clicked(tool, parameters, threads):
    """For a process of its own. The time includes loading scipy, matplotlib and the core."""
    for name in ("MOVEHAB_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):  # as users run it
        os.environ.pop(name)
    os.environ.update({"MOVEHAB_THREADS": str(threads)} if threads else {})
    sys.modules["numba"] = None  # as in the QGIS that most users have
    import toolbox

    if "scipy.optimize" in sys.modules:
        raise SystemExit("The packages were loaded before the clock started.")
    peaks, began = watch_private_mb(), time.process_time()
    seconds, results = timed(lambda: toolbox.run_with_some(tool, **parameters))
    cpu_seconds = time.process_time() - began
    return Run(seconds, cpu_seconds, peaks[-1], results.get("LOG_LIKELIHOOD"), results.log)


def show(label, tool, parameters, threads=None):
    run, peak = apart(clicked, tool, parameters, threads)
    print(
        f"{label}, {tool}: {run.seconds:.1f} s, {run.cpu_seconds:.1f} CPU s; "
        f"{run.private_mb:.0f} MB, or {peak:.0f} with mapped files",
        *(f"  {line}" for line in run.log.splitlines() if "seed" in line or "compared" in line),
        sep="\n",
        flush=True,
    )
    return run
