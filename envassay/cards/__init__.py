"""The environment card and the gate report."""
