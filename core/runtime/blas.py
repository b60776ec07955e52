"""Keep the linear algebra library to one thread while MoveHab works on threads of its own.

Its threads wait for each other by spinning, so on a busy computer a run can take ten times as long.
QGIS ships without threadpoolctl on Windows and macOS; there OpenBLAS is told directly.
"""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import scipy
from numpy.linalg import _umath_linalg
from scipy.linalg import cython_blas  # scipy may bring a library of its own, which this loads

from .process import WhileRunning

try:
    import threadpoolctl
except ImportError:
    threadpoolctl = None


def _can_limit() -> bool:
    """Before 3.7, threadpoolctl can deadlock with another thread, which would freeze QGIS."""
    version = threadpoolctl.__version__ if threadpoolctl else "0.0"
    return tuple(map(int, version.split(".")[:2])) >= (3, 7)


def _library_files() -> list[Path]:
    """Files through which the OpenBLAS of numpy and of scipy can be reached.

    Linux and macOS look a function up in all that a module links to. Windows does not, so the
    libraries that the two packages bring along are named too.
    """
    files = [Path(module.__file__ or "") for module in (_umath_linalg, cython_blas)]
    for package in (np, scipy):
        folder = Path(package.__file__ or "").parent
        files += folder.with_suffix(".libs").glob("*openblas*")
    return files


@cache
def _openblas_controls() -> list[tuple[Callable[[], int], Callable[[int], object]]]:
    """The functions that get and set the number of threads, for each OpenBLAS in use."""
    controls = []
    for file in _library_files():
        try:
            library = ctypes.CDLL(str(file))
        except OSError:  # a leftover of another version; the run is right without it
            continue
        for prefix, suffix in product(("", "scipy_"), ("", "64_")):
            getter, setter = (
                f"{prefix}openblas_{verb}_num_threads{suffix}" for verb in ("get", "set")
            )
            if hasattr(library, setter):
                controls.append((getattr(library, getter), getattr(library, setter)))
    return controls


@WhileRunning
def one_thread(undo: ExitStack) -> None:
    if _can_limit():
        undo.enter_context(threadpoolctl.threadpool_limits(1, "blas"))
        return
    # Undone in reverse order, so a library that is listed twice still gets its threads back.
    for get_threads, set_threads in _openblas_controls():
        undo.callback(set_threads, get_threads())
        set_threads(1)
