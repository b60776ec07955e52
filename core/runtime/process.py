"""Settings of the whole process, which are changed only while MoveHab is at work."""

import gc
import threading
from collections.abc import Callable
from contextlib import ExitStack

_NEW_OBJECTS = 30_000  # between two collections


class WhileRunning:
    """The first of several runs makes the change, and the last undoes it."""

    def __init__(self, change: Callable[[ExitStack], None]) -> None:
        self._change, self._undo = change, ExitStack()
        self._lock, self._runs = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._runs:
                self._change(self._undo)
            self._runs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._undo.close()


@WhileRunning
def rare_collections(undo: ExitStack) -> None:
    """Imports, charts and features make many small objects, and each full collection of garbage
    then walks through all of scipy, pandas and QGIS."""
    young, *older = gc.get_threshold()
    undo.callback(gc.set_threshold, young, *older)
    gc.set_threshold(young and max(young, _NEW_OBJECTS), *older)  # 0 means never
