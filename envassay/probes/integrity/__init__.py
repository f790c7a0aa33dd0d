"""Runs that should agree, or differ, if seeds, resets and time-outs behave as a learner assumes."""
