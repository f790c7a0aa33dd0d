"""Reads an asset package into evidence. Nothing here writes."""
