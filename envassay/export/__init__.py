"""Runnable task packages for other frameworks, and their comparison with the release."""
