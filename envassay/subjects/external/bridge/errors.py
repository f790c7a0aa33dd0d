"""Failures that are not the environment's fault. Any other exception is."""


class Unusable(Exception):
    """The target cannot be audited. The message says what to change."""


class BadPolicy(Exception):
    """The user's policy did not load, or did not give an action."""


class Unsupported(Exception):
    """The audit asked for something beyond reset and step, which this environment does not offer."""
