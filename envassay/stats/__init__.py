"""Statistics over runs and tasks."""
