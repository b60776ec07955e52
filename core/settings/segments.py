"""Settings for trips, migrations and corridors."""

from dataclasses import dataclass
from typing import Literal

from .base import Settings


@dataclass(frozen=True)
class Splitting(Settings):
    into: Literal["auto", "trips", "migration"] = "auto"
    radius: float | None = None  # metres around the central place
    min_trip: float | None = None  # minutes
    min_stay: float | None = None  # days that make a range


@dataclass(frozen=True)
class SegmentChoice(Settings):
    use_segments: Literal["auto", "all", "trip", "range", "migration"] = "auto"


@dataclass(frozen=True)
class Bridging(Settings):
    variance: Literal["dynamic", "constant"] = "dynamic"
    max_gap: float | None = None  # hours
    location_error: float | None = None  # metres, as a standard deviation on each axis
    cell_size: float | None = None  # metres
    route_percent: float = 99.0
    shares: str = "10, 20, 50"  # per cent of the animals
    min_stopover: float | None = None  # hours
