"""Data files as tables of numbers."""
