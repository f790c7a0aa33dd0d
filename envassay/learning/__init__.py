"""Training with skrl, policies and W&B."""
