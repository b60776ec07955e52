"""Settings for trips, migrations and corridors."""

from dataclasses import dataclass
from typing import Literal

from .base import Settings, setting


@dataclass(frozen=True)
class Splitting(Settings):
    into: Literal["auto", "trips", "migration"] = setting("auto", "What to look for.")
    radius: float | None = setting(None, "Of the central place.", "metres")
    min_trip: float | None = setting(None, "The shortest trip.", "minutes")
    min_stay: float | None = setting(None, "The shortest stay that makes a range.", "days")


@dataclass(frozen=True)
class SegmentChoice(Settings):
    use_segments: Literal["auto", "all", "trip", "range", "migration"] = setting(
        "auto", "The parts of the track to use."
    )


@dataclass(frozen=True)
class Bridging(Settings):
    variance: Literal["dynamic", "constant"] = setting(
        "dynamic", "Whether the motion variance changes along a journey."
    )
    max_gap: float | None = setting(None, "The longest gap to bridge.", "hours")
    location_error: float | None = setting(None, "A standard deviation on each axis.", "metres")
    cell_size: float | None = setting(None, "Of the map.", "metres")
    route_percent: float = setting(
        99.0, "The share of a journey's use within its route.", "per cent", low=1, high=99.99
    )
    shares: str = setting("10, 20, 50", "The percentages of the animals that make a corridor.")
    min_stopover: float | None = setting(None, "The shortest stopover.", "hours")
