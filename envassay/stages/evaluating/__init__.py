"""The stages that measure trained policies."""
