"""The search for an episode that fails the objective and earns what a good one does."""
