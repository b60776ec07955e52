"""Every choice that a user can make, with its default, range and unit, in a record for each job.

A tool's parameter is the field's name in capitals, and the API's keyword is the name itself. None
means "work it out from the data". The toolbox reads this package while QGIS starts, so it imports
nothing heavy.
"""

from .availability import Controls, ControlSteps, Outline, Points
from .base import DEFAULT_SEED, Settings, declarations
from .models import (
    Behaviour,
    Candidates,
    Curves,
    ExampleSize,
    Mapping,
    Power,
    Selection,
    Study,
    SwitchingSelection,
    Validation,
)
from .tracks import Annotation, Filters, Reading, Resampling, Scheduling, Smoothing, Stepping

__all__ = [
    "DEFAULT_SEED",
    "Annotation",
    "Behaviour",
    "Candidates",
    "ControlSteps",
    "Controls",
    "Curves",
    "ExampleSize",
    "Filters",
    "Mapping",
    "Outline",
    "Points",
    "Power",
    "Reading",
    "Resampling",
    "Scheduling",
    "Selection",
    "Settings",
    "Smoothing",
    "Stepping",
    "Study",
    "SwitchingSelection",
    "Validation",
    "declarations",
]
