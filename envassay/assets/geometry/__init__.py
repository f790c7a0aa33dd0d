"""Surfaces, solids, hulls and inertias. Nothing here knows a file format."""
