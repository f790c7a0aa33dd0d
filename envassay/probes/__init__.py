"""Experiments on an environment."""
