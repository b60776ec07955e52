"""Rasters and vector layers as covariates."""
