"""Fields for results by group."""

from __future__ import annotations

from ...core.settings.groups import Grouping
from .parameters import drawn_as, setting, sink

SEASONS = setting(
    Grouping,
    "SEASONS",
    "Seasons",
    "Month-day spans, such as: winter: 12-01..03-31; summer: 06-01..09-30. They define season, "
    "for groups and formulas.",
)
BY = drawn_as(
    "by",
    setting(
        Grouping,
        "BY",
        "A result for each",
        "Fields such as sex, state or segment_type, or season, month, year or night, parted by "
        "commas. The report compares the groups.",
    ),
)
GROUPS = [BY, SEASONS]
DIFFERENCES = sink(
    "DIFFERENCES", "Differences between groups", "With groups: each difference, and its test."
)
