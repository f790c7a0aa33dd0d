"""The modules that run inside an exported package, beside copies of the envassay modules that they import."""
