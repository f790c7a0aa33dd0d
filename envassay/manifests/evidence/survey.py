"""What an audit measures of an environment that envassay did not build. A part that was not measured is None."""

from typing import Literal

from pydantic import JsonValue

from envassay.manifests.evidence.rewards import Comparison
from envassay.manifests.evidence.simulation import Channel, Effect, Health, ReadBack, Settling, Twins
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.record import Record, Stored


class AuditRequest(Record):
    target: str
    kwargs: dict[str, JsonValue] = {}  # noqa: RUF012  (pydantic copies it)
    worlds: int | None = None
    policy: str | None = None
    success_key: str | None = None
    gamma: float = 0.99
    resets: int = 256
    steps: int = 4000
    seed: int = 0
    timeout: float = 60


class ObservationPart(Record):
    """One array of the observation."""

    name: str
    size: int
    width: int
    """Its channels, which for an image are fewer than its pixels."""
    image: bool
    whole: bool
    from_zero: tuple[int, ...]
    """The channels whose declared range starts at zero."""


class Description(Record):
    """What the environment declares, and what could be reached of it."""

    kind: str
    worlds: int
    autoreset: Literal["none", "next", "same"]
    action_size: int
    discrete: bool
    parts: tuple[ObservationPart, ...]
    limit: int | None
    timestep: float | None
    """MuJoCo's, and None if no MuJoCo was found."""
    period: float | None
    frame_rate: float | None
    device: str
    success_key: str
    info_keys: tuple[str, ...]
    versions: dict[str, str]
    notes: tuple[str, ...]


class Remark(Record):
    """What a probe knows about one of a gate's checks, or about all of them, beside the number."""

    gate: str
    check: str
    kind: Literal["unmeasured", "inapplicable", "doubt", "detail"]
    text: str


class Breakdown(Record):
    probe: str
    kind: Literal["crash", "hang", "exception"]
    message: str


class Ranges(Record):
    channels: tuple[Channel, ...]
    unexplored: tuple[bool, ...]
    """For each channel, whether it may be waiting for an event that no episode reached."""
    states: int


class Unearned(Record):
    episodes: int
    at_reset: int
    when_idle: int


class Varied(Record):
    """A quantity that differs between resets."""

    name: str
    low: float
    high: float
    late_shift: float
    """The Kolmogorov-Smirnov distance between early and late resets."""
    carry_over: float | None
    """The rank correlation between one reset and the next. None if it takes too few values for that."""
    across_worlds: float | None
    across_seeds: float | None
    """Each the largest difference, as a share of the range."""


class Randomness(Record):
    resets: int
    varied: tuple[Varied, ...]
    frozen: tuple[str, ...]
    """What differs between seeds, and not between the resets that follow one."""
    left_behind: dict[str, float]
    """By what should follow a changed mass, its largest relative error."""
    effects: tuple[Effect, ...]


class Cheat(Record):
    """Of one kind, the failing episode that came closest to the oracle's return."""

    name: str
    description: str
    seed: int
    episodes: int
    best: Comparison


class Attack(Record):
    starts: int
    compared_starts: int
    cheats: tuple[Cheat, ...]
    cycle_gain: float | None
    """What a cycle earned beyond resting at its better end. None unless the one repeated and the other stood still."""
    absolute_return: float
    """The oracle's, from that cycle's start."""


class AuditEvidence(Record):
    description: Description | None = None
    health: dict[str, Health] = {}  # noqa: RUF012
    breakdown: Breakdown | None = None
    twins: Twins | None = None
    ranges: Ranges | None = None
    clock: tuple[ReadBack, ...] | None = None
    settling: Settling | None = None
    unearned: Unearned | None = None
    randomness: Randomness | None = None
    attack: Attack | None = None
    remarks: tuple[Remark, ...] = ()


class Audit(Stored):
    request: AuditRequest
    evidence: AuditEvidence
    gates: tuple[GateResult, ...]
    status: Literal["passed", "incomplete", "blocked"]
