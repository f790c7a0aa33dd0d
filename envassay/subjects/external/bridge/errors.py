"""Failures that are not the environment's fault. Any other exception is."""


class Unusable(Exception):
    """The target cannot be audited. The message says what to change."""


class BadPolicy(Exception):
    """The user's policy did not load, or did not give an action."""


class BadObjective(Exception):
    """The user's objective did not load, or did not give a score."""


class BadQuantity(Exception):
    """A declared range or safety limit names something that cannot be read."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")


class Unsupported(Exception):
    """The audit asked for something beyond reset and step, which this environment does not offer."""
