"""Tests and intervals that hold on real tracks, the same for every model."""
