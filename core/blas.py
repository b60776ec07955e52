"""Keep the linear algebra library to one thread while MoveHab works on threads of its own.

Its threads wait for each other by spinning, so on a busy computer a run can take ten times as long.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  (it may bring a library of its own, which must be loaded by now)

try:
    import threadpoolctl
except ImportError:
    threadpoolctl = None

_lock, _limit = threading.Lock(), ExitStack()
_runs = 0


def _can_limit() -> bool:
    """Before 3.7, threadpoolctl can deadlock with another thread, which would freeze QGIS."""
    version = threadpoolctl.__version__ if threadpoolctl else "0.0"
    return tuple(map(int, version.split(".")[:2])) >= (3, 7)


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit holds for the whole process, so the last of several runs lifts it."""
    global _runs
    with _lock:
        if not _runs and _can_limit():
            _limit.enter_context(threadpoolctl.threadpool_limits(1, "blas"))
        _runs += 1
    try:
        yield
    finally:
        with _lock:
            _runs -= 1
            if not _runs:
                _limit.close()
