"""Whole analyses, composed from the other folders."""
