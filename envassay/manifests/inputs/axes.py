"""What can be randomised, and how a number between 0 and 1 becomes a value on an axis."""

import math
import re
from collections.abc import Callable
from statistics import NormalDist
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator

from envassay.manifests.record import Record

Distribution = Literal["uniform", "log_uniform", "normal", "triangular"]
TypedDistribution = Annotated[Distribution, BeforeValidator(lambda text: distribution_named(text) or text)]
Provenance = Literal["evidence", "feasibility", "posterior", "policy_default"]
Interval = tuple[float, float]
Requirement = Literal["object", "touch", "asset_joint", "free_object", "position_servo", "servo", "floating_base"]
MAX_LATENCY = 1.0
SCALE_LEVELS = 9


class Kind(NamedTuple):
    """What records and gates know of an axis. Its class in `mdp/axes/` does everything that needs the simulator."""

    unit: str
    nominal: float
    """The value at which the axis changes nothing."""
    limits: Interval
    group: Literal["physics", "layout", "appearance"] = "physics"
    """A layout axis is set under `scene`, and any other under `randomisation`. Appearance needs a camera."""
    relative: bool = False
    """Whether it is explored by factors rather than by differences."""
    needs: tuple[Requirement, ...] = ()
    """What the task and the robot must have, or the axis would have no effect."""
    levels: Callable[[Interval, float], tuple[float, ...]] | None = None
    """From a range and the physics step to the only values that the simulator can hold. It may raise `ValueError`."""


def _whole_steps(ends: Interval, dt: float) -> tuple[float, ...]:
    """Return the delays within a range, in seconds."""
    low, high = ends
    fewest = math.ceil(low / dt - 1e-6)
    most = math.floor(high / dt + 1e-6)
    delays = tuple(steps * dt for steps in range(fewest, most + 1))
    needed = 2 if high > low else 1
    if len(delays) < needed:
        raise ValueError(f"a delay is a whole number of steps of runtime.dt = {dt:g} s; widen the range")
    return delays


def _few_sizes(ends: Interval, dt: float) -> tuple[float, ...]:
    """Return a few evenly spaced sizes, since each needs its own copy of the meshes."""
    low, high = ends
    return tuple(sorted({low + (high - low) * step / (SCALE_LEVELS - 1) for step in range(SCALE_LEVELS)}))


KINDS = {
    "mass": Kind("kg", math.nan, (1e-6, 1e6), relative=True, needs=("object", "touch")),
    "friction": Kind("1", math.nan, (0, 100), relative=True, needs=("touch",)),
    "x": Kind("m", 0, (-10, 10), "layout"),
    "y": Kind("m", 0, (-10, 10), "layout"),
    "yaw": Kind("rad", 0, (-math.pi, math.pi), "layout"),
    "centre_of_mass_x": Kind("m", 0, (-10, 10), needs=("object", "touch")),
    "centre_of_mass_y": Kind("m", 0, (-10, 10), needs=("object", "touch")),
    "centre_of_mass_z": Kind("m", 0, (-10, 10), needs=("object", "touch")),
    "contact_stiffness": Kind("×", 1, (1e-3, 100), relative=True, needs=("object", "touch")),
    "joint_damping": Kind("N m s/rad", 0, (0, 1e4)),
    "joint_friction": Kind("N m", 0, (0, 1e4)),
    "asset_joint_damping": Kind("N m s/rad", 0, (0, 1e4), needs=("touch", "asset_joint")),
    "asset_joint_friction": Kind("N m", 0, (0, 1e4), needs=("touch", "asset_joint")),
    "drive_stiffness": Kind("×", 1, (0.01, 100), relative=True, needs=("position_servo",)),
    "drive_damping": Kind("×", 1, (0.01, 100), relative=True, needs=("servo",)),
    "latency": Kind("s", 0, (0, MAX_LATENCY), levels=_whole_steps),
    "scale": Kind("×", 1, (0.1, 10), needs=("free_object",), levels=_few_sizes),
    "hue": Kind("rad", 0, (-math.pi, math.pi), "appearance", needs=("object",)),
    "brightness": Kind("×", 1, (0, 1), "appearance", needs=("object",)),
    "distractor": Kind("rad", math.nan, (-math.pi, math.pi), "appearance", needs=("object",)),
    "payload": Kind("kg", 0, (0, 1e4)),
    "motor_strength": Kind("×", 1, (0.01, 100), relative=True, needs=("servo",)),
    "push": Kind("m/s", 0, (0, 100), needs=("floating_base",)),
    "joint_start_1": Kind("rad", 0, (-10, 10), "layout"),
    "joint_start_2": Kind("rad", 0, (-10, 10), "layout"),
    "joint_start_3": Kind("rad", 0, (-10, 10), "layout"),
}
"""A context has five columns that depend on the kind of scene, and then one for each further axis.

Add an axis at the end: the order is that of the random draws and of the request's keys.
"""
CENTRE_OF_MASS = tuple(name for name in KINDS if name.startswith("centre_of_mass"))
JOINT_STARTS = tuple(name for name in KINDS if name.startswith("joint_start"))


def axis_name(entity: str, kind: str) -> str:
    """Name an axis of a further object, such as `lid.mass`. Any other axis is named by its kind alone."""
    return f"{entity}.{kind}"


def kind_of(axis: str) -> Kind:
    return KINDS[axis.rpartition(".")[2]]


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
        """Return the value below which a share of the draws lie.

        A normal distribution is cut off at the range, which is four standard deviations wide.
        """
        low, high = self.range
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
        """Invert `quantile`. The result is 0 on an axis that does not vary."""
        if not self.varies:
            return 0.0
        if self.distribution == "uniform":
            return min(max((value - self.range[0]) / self.width, 0), 1)
        low, high = 0.0, 1.0
        for _ in range(40):
            middle = (low + high) / 2
            if self.quantile(middle) < value:
                low = middle
            else:
                high = middle
        return round(high, 9)

    def holds(self, value: float) -> bool:
        slack = 1e-6 * max(map(abs, self.range))
        return self.range[0] - slack <= value <= self.range[1] + slack


def distribution_named(text: object) -> Distribution | None:
    """Return the distribution that a text names, if any. Upstream's word for it is free text."""
    spellings: dict[str, Distribution] = {"uniform": "uniform", "loguniform": "log_uniform", "triangular": "triangular"}
    spellings |= dict.fromkeys(("normal", "gaussian", "truncatednormal"), "normal")
    return spellings.get(re.sub(r"[\s_-]", "", str(text).lower()))
