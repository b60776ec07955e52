"""What is known of a raster file before it is opened."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from .legends import Legend


@dataclass(frozen=True)
class BandSettings:
    """What the user set in the layer's properties."""

    nodata: list[tuple[float, float]] = field(default_factory=list)  # added ranges
    uses_source_nodata: bool = True
    legend: Legend = field(default_factory=Legend)


@dataclass
class RasterSource:
    """`uri` is as the user gave it, `dataset` and `options` are GDAL's, and `crs` is WKT.

    Without a `crs` or `bands`, those of the file count.
    """

    name: str
    uri: str
    path: Path | None
    crs: str
    bands: list[BandSettings]
    dataset: str
    options: list[str]
