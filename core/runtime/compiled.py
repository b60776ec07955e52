"""Compile sequential loops with numba where it is installed; the same source runs without."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

try:
    import numba
except ImportError:
    numba = None

AVAILABLE = numba is not None and not numba.config.DISABLE_JIT
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Release the GIL so that QGIS stays responsive. Numba's own threads can abort QGIS."""
    if numba is None:
        return function
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # no folder for the cache is writable
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))
