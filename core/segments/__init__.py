"""Trips, migrations and the corridors that they follow."""
