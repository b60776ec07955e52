"""Home ranges."""
