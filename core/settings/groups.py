"""Settings for results by group."""

from dataclasses import dataclass

from .base import Settings, setting

OF_TIME = ("season", "month", "year", "night")


@dataclass(frozen=True)
class Grouping(Settings):
    by: str = setting(
        "", "Fields, or season, month, year or night, parted by commas: a result for each group."
    )
    seasons: str = setting("", "Defines season, like 'winter: 12-01..03-31; summer: 06-01..09-30'.")


def by_in_words(by: str) -> str:
    """Such as "sex, age and season"."""
    *others, last = [name.strip() for name in by.split(",") if name.strip()] or [""]
    return f"{', '.join(others)} and {last}" if others else last
