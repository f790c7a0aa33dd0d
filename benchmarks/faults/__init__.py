"""Faults planted in a working project, beside sound controls."""
