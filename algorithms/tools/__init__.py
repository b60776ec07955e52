"""What each algorithm does: read, call the core, write."""
