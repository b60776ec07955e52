"""The large table that a model's step has just written, so that the next need not read it again.

The file is written all the same, since the next step may be any of QGIS's tools.
"""

from __future__ import annotations

from pathlib import Path
from threading import Timer

from qgis.core import QgsProcessingContext

from ...core.io.rows import Rows
from ...core.io.vector_data import VectorData
from .sources import VectorSource, file_of

Stamp = list[tuple[int, int]]
_PATIENCE = 30.0  # seconds; a step that wants the table asks at once
_waiting: dict[Path, tuple[Stamp, Rows]] = {}  # the latest table alone, to bound the memory


def _stamp(path: Path) -> Stamp:
    """Changes with any edit, which SQLite may first put in a log beside the file."""
    files = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
    return [(file.st_size, file.st_mtime_ns) for file in files if file.st_size]


def offer(rows: Rows, identity: str, context: QgsProcessingContext) -> None:
    """The rows of a finished temporary layer."""
    _waiting.clear()
    layer = context.getMapLayer(identity)
    if layer is not None and (path := file_of(layer)[0]):
        _waiting[path] = _stamp(path), rows
        expiry = Timer(_PATIENCE, _waiting.pop, (path, None))
        expiry.daemon = True
        expiry.start()


def take(source: VectorSource) -> VectorData | None:
    """None unless the source shows just what was written."""
    path = source.path
    offered = _waiting.pop(path, None) if path else None
    _waiting.clear()
    if not (path and offered) or source.stored is None or source.partial:
        return None
    stamp, rows = offered
    return VectorData.of_rows(rows) if stamp == _stamp(path) else None
