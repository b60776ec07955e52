"""How animals get from place to place, and what a change of the landscape would do."""
