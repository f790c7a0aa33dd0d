"""One file a gate. A gate is a pure function from records to a verdict."""
