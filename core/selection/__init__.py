"""Resource and step selection."""
