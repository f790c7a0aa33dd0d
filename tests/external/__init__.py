"""External environments: those with planted faults, and the public ones."""
