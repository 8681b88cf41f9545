"""Pure functions from fits to tables."""
