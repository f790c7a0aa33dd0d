"""Example projects, as data."""
