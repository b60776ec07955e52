"""Large GeoPackages, which are written while the other outputs are."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ...core.io.formats import GEOPACKAGE
from ...core.io.rows import Rows
from ...core.io.vector_files import add_spatial_index, write_file
from ...core.runtime.parallel import thread_count
from ..run import Run


class LargeLayers:
    """Rows and charts both need Python's lock; maps and spatial indexes hardly do. So the rows are
    written beside the maps, and indexed beside the report."""

    def __init__(self, run: Run, ending: ExitStack) -> None:
        self._run, self._ending = run, ending
        self._begun: list[Future[None]] = []
        self._unindexed: list[Path] = []

    def write(self, rows: Rows, path: Path, indexed: bool) -> None:
        journal = self._run.journal
        self._begin(partial(write_file, rows, path, GEOPACKAGE, journal, journal.tick, False))
        if indexed and rows.shapes is not None:
            self._unindexed.append(path)

    def index(self) -> None:
        self._wait()
        while self._unindexed:
            self._begin(partial(add_spatial_index, self._unindexed.pop()))

    def finish(self) -> None:
        self.index()
        self._wait()

    def _begin(self, work: Callable[[], None]) -> None:
        self._begun.append(self._run.begin(work))
        # When a run fails, the file must be closed before it can be removed.
        self._ending.callback(wait, self._begun[-1:])
        self._ending.callback(self._run.journal.cancel)
        if thread_count() < 2:
            self._wait()

    def _wait(self) -> None:
        while self._begun:
            self._run.result_of(self._begun.pop())
