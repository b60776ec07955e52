"""Checks of a fitted model, and comparisons between models."""
