"""What can be randomised, and how a number between 0 and 1 becomes a value on an axis."""

import math
import re
from statistics import NormalDist
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator

from envassay.manifests.record import Record

Distribution = Literal["uniform", "log_uniform", "normal", "triangular"]
TypedDistribution = Annotated[Distribution, BeforeValidator(lambda text: distribution_named(text) or text)]
Provenance = Literal["evidence", "feasibility", "posterior", "policy_default"]
Interval = tuple[float, float]
MAX_LATENCY = 1.0
SCALE_LEVELS = 9


class Kind(NamedTuple):
    unit: str
    nominal: float
    """The value at which the axis changes nothing."""
    limits: Interval
    group: Literal["physics", "layout", "appearance"] = "physics"
    relative: bool = False
    """Whether it is explored by factors rather than by differences."""


KINDS = {
    "mass": Kind("kg", math.nan, (1e-6, 1e6), relative=True),
    "friction": Kind("1", math.nan, (0, 100), relative=True),
    "x": Kind("m", 0, (-10, 10), "layout"),
    "y": Kind("m", 0, (-10, 10), "layout"),
    "yaw": Kind("rad", 0, (-math.pi, math.pi), "layout"),
    **{f"centre_of_mass_{axis}": Kind("m", 0, (-10, 10)) for axis in "xyz"},
    "contact_stiffness": Kind("×", 1, (1e-3, 100), relative=True),
    "joint_damping": Kind("N m s/rad", 0, (0, 1e4)),
    "joint_friction": Kind("N m", 0, (0, 1e4)),
    "asset_joint_damping": Kind("N m s/rad", 0, (0, 1e4)),
    "asset_joint_friction": Kind("N m", 0, (0, 1e4)),
    "drive_stiffness": Kind("×", 1, (0.01, 100), relative=True),
    "drive_damping": Kind("×", 1, (0.01, 100), relative=True),
    "latency": Kind("s", 0, (0, MAX_LATENCY)),
    "scale": Kind("×", 1, (0.1, 10)),
    "hue": Kind("rad", 0, (-math.pi, math.pi), "appearance"),
    "brightness": Kind("×", 1, (0, 1), "appearance"),
    "distractor": Kind("rad", math.nan, (-math.pi, math.pi), "appearance"),
}
"""A context has a column for the first five always, and then for those of the others that a request declares."""
CENTRE_OF_MASS = tuple(name for name in KINDS if name.startswith("centre_of_mass"))


class Axis(Record):
    name: str
    unit: str
    range: Interval
    provenance: tuple[Provenance, Provenance]
    """Of the lower and of the upper bound."""
    source: str
    distribution: Distribution = "uniform"
    centre: float | None = None
    """The peak of a normal or triangular distribution. The middle of the range by default."""
    levels: tuple[float, ...] = ()
    """If the simulator can hold only these values, a draw goes to the nearest."""

    @property
    def varies(self) -> bool:
        return self.range[1] > self.range[0]

    @property
    def width(self) -> float:
        return self.range[1] - self.range[0]

    def quantile(self, share: float) -> float:
        """A normal distribution is cut off at the range, which is four standard deviations wide."""
        (low, high) = self.range
        width = self.width
        if self.distribution == "uniform" or not width or share in (0, 1):
            return low + width * share
        if self.distribution == "log_uniform":
            return low * math.pow(high / low, share)
        peak = low + width / 2 if self.centre is None else min(max(self.centre, low), high)
        if self.distribution == "normal":
            bell = NormalDist(peak, width / 4)
            return bell.inv_cdf(bell.cdf(low) + share * (bell.cdf(high) - bell.cdf(low)))
        if share * width < peak - low:
            return low + math.sqrt(share * width * (peak - low))
        return high - math.sqrt((1 - share) * width * (high - peak))

    def value(self, share: float) -> float:
        wanted = self.quantile(share)
        return min(self.levels, key=lambda level: abs(level - wanted), default=wanted)

    def share(self, value: float) -> float:
        """The inverse of `quantile`. It is 0 on an axis that does not vary."""
        if not self.varies or self.distribution == "uniform":
            return min(max((value - self.range[0]) / self.width, 0), 1) if self.varies else 0.0
        low, high = 0.0, 1.0
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (middle, high) if self.quantile(middle) < value else (low, middle)
        return round(high, 9)

    def holds(self, value: float) -> bool:
        slack = 1e-6 * max(map(abs, self.range))
        return self.range[0] - slack <= value <= self.range[1] + slack


def distribution_named(text: object) -> Distribution | None:
    """Upstream's word for it is free text."""
    spellings: dict[str, Distribution] = {"uniform": "uniform", "loguniform": "log_uniform", "triangular": "triangular"}
    spellings |= dict.fromkeys(("normal", "gaussian", "truncatednormal"), "normal")
    return spellings.get(re.sub(r"[\s_-]", "", str(text).lower()))


def levels_of(name: str, ends: Interval, dt: float) -> tuple[float, ...]:
    """A delay is a whole number of physics steps, and each size needs its own copy of the meshes."""
    low, high = ends
    if name == "latency":
        return tuple(steps * dt for steps in range(math.ceil(low / dt - 1e-6), math.floor(high / dt + 1e-6) + 1))
    if name == "scale":
        return tuple(sorted({low + (high - low) * step / (SCALE_LEVELS - 1) for step in range(SCALE_LEVELS)}))
    return ()
