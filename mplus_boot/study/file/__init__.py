"""The study file: its keys, its templates and its data."""
