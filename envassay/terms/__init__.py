"""State and the term catalogue. This package imports only torch."""
