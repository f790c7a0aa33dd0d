"""What is measured about the safety monitors, and with them."""

from envassay.manifests.evidence.simulation import Simulated
from envassay.manifests.record import Record

MONITORS = ("workspace_exit", "joint_speed", "torque", "contact_force", "tool_speed")
"""Each is a cost and a termination."""
SAFETY_RULES = ("joint_limit", "illegal_contact")
"""Breaking one of these is a violation too, though it has no load."""
FAILURES = (*MONITORS, *SAFETY_RULES, "diverged")
"""The built-in terminations besides success and the time-out."""


class Trial(Record):
    """One control step into which a known load was injected."""

    monitor: str
    what: str
    injected: float
    """As a share of the recorded limit."""
    cost: float
    terminated: bool
    named: bool
    """Whether the monitor was among the reasons given."""
    is_rule: bool = False
    """Whether it breaks a rule that has no load, and so no cost."""


class Ceiling(Record):
    """A joint's actuator, commanded far beyond its recorded effort."""

    joint: str
    recorded: float
    measured: float


class SafetyEvidence(Simulated):
    trials: tuple[Trial, ...]
    ceilings: tuple[Ceiling, ...]
    untried: tuple[str, ...]
    """Trials that could not be set up."""


class Violations(Record):
    """Of one monitor, over every evaluation episode of every seed."""

    peak: float
    """As a share of the limit."""
    violations: int
    episodes: int
    upper_bound: float
    """On the rate an episode: exact and one-sided, at 95%."""
