"""Assets and robots into one scene."""
