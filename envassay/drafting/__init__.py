"""A user's files into a proposed project."""
