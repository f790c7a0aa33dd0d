"""Reads and writes USD."""
