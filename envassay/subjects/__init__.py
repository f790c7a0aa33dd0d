"""The environment under test, as probes see it."""
