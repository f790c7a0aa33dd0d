"""Probes an environment that envassay did not build, through a process of its own."""
