"""Settings for reading, screening and smoothing fixes."""

from dataclasses import dataclass
from typing import Literal

from .base import Settings


@dataclass(frozen=True)
class Reading(Settings):
    """How to read a table. Empty names are recognised."""

    id_field: str = ""
    time_field: str = ""
    x_field: str = ""
    y_field: str = ""
    time_zone: str = "UTC"
    date_order: Literal["auto", "day_first", "month_first"] = "auto"
    encoding: str = ""  # of a text file
    class_field: str = ""  # Argos location classes


@dataclass(frozen=True)
class Filters(Settings):
    """Screens for implausible fixes. None turns one off. Speeds are in km/h."""

    skip_days: float | None = None
    max_dop: float | None = None
    dop_field: str = ""
    max_speed: float | None = None
    spike_speed: float | None = None
    spike_angle: float = 15.0  # degrees between the way out and the way back
    screen: Literal["auto", "off"] = "auto"  # for fixes that cannot be the living animal's


@dataclass(frozen=True)
class Smoothing(Settings):
    interval: float | None = None
    max_gap: float | None = None  # hours
    error_field: str = ""
    remove_outliers: bool = True
    n_draws: int = 20
