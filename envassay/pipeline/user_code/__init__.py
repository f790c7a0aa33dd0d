"""Finds what a project's own code reads, and holds it to that while it runs."""
