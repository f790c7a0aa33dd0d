"""The stages that plan and run training."""
