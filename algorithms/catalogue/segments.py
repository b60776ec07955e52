"""Trips, migrations and corridors."""

from ..algorithm import Tool

TOOLS: list[Tool] = []
