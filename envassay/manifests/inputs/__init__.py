"""The files that people write, and the slices of them that stages receive."""
