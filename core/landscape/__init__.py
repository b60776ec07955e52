"""Covariates, home ranges and what was available to the animal."""
