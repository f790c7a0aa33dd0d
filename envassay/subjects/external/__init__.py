"""An environment that envassay did not build, in a process of its own."""
