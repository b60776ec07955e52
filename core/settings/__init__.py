"""Every choice that a user can make, with its default.

A tool's parameter is the field's name in capitals. None means "work it out from the data".
The toolbox reads this package while QGIS starts, so it imports nothing heavy.
"""

from .base import DEFAULT_SEED, choices
from .models import Behaviour, Mapping, Power, Selection, Study, Validation
from .tracks import Filters, Reading, Smoothing

__all__ = [
    "DEFAULT_SEED",
    "Behaviour",
    "Filters",
    "Mapping",
    "Power",
    "Reading",
    "Selection",
    "Smoothing",
    "Study",
    "Validation",
    "choices",
]
