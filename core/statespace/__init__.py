"""True positions and move persistence behind noisy, irregular fixes."""
