"""Keys, signatures and the decisions that reviewers sign."""
