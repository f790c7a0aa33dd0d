"""Everything about Asset Factory Blueprint's format."""
