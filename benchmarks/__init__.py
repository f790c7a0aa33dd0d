"""Measurements of envassay itself. docs/benchmarks.md gives their commands and results."""
