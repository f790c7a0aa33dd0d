"""The probes that need an environment which envassay built."""
