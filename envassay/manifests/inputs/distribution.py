"""What is known about the context, what is admissible, and what training draws from: three separate records."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from envassay.manifests.inputs.axes import KINDS, Axis, Interval, TypedDistribution
from envassay.manifests.record import Record, Stored


class AxisRequest(Record):
    """`[low, high]` is short for `{range: [low, high]}`."""

    range: tuple[FiniteFloat, FiniteFloat] | None = None
    """In SI units. The recorded range by default."""
    distribution: TypedDistribution | None = None
    """The recorded one by default, or else uniform."""
    provenance: Literal["feasibility"] | None = None
    """Claims that the range is one that a trained policy tolerates, which the feasibility gate then tests."""

    @model_validator(mode="before")
    @classmethod
    def _from_bounds(cls, given: Any) -> Any:
        if not isinstance(given, dict | list | tuple | AxisRequest):
            raise ValueError("should be [low, high], or a mapping with range and distribution")
        return {"range": given} if isinstance(given, list | tuple) else given

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.range and self.range[0] > self.range[1]:
            raise ValueError("should be [low, high]")
        return self


class Correlation(Record):
    axes: tuple[str, str]
    rho: Annotated[float, Field(gt=-1, lt=1)]
    """Of a Gaussian copula, which leaves each axis its own distribution."""


class Randomisation(Record):
    mass: AxisRequest | None = None
    friction: AxisRequest | None = None
    centre_of_mass_x: AxisRequest | None = None
    centre_of_mass_y: AxisRequest | None = None
    centre_of_mass_z: AxisRequest | None = None
    contact_stiffness: AxisRequest | None = None
    joint_damping: AxisRequest | None = None
    joint_friction: AxisRequest | None = None
    asset_joint_damping: AxisRequest | None = None
    asset_joint_friction: AxisRequest | None = None
    drive_stiffness: AxisRequest | None = None
    drive_damping: AxisRequest | None = None
    latency: AxisRequest | None = None
    scale: AxisRequest | None = None
    hue: AxisRequest | None = None
    brightness: AxisRequest | None = None
    distractor: AxisRequest | None = None
    correlations: Annotated[tuple[Correlation, ...], Field(max_length=100)] = ()

    @property
    def declared(self) -> dict[str, AxisRequest]:
        return {name: given for name, given in self if isinstance(given, AxisRequest)}

    @field_validator("*")
    @classmethod
    def _within_limits(cls, given: Any, info: Any) -> Any:
        if isinstance(given, AxisRequest) and given.range:
            low, high = KINDS[info.field_name].limits
            if not (low - 1e-4 * abs(low) <= given.range[0] and given.range[1] <= high + 1e-4 * abs(high)):
                raise ValueError(f"should lie within [{low:g}, {high:g}], in {KINDS[info.field_name].unit}")
        return given


class RandomisationDesign(Stored):
    wanted: Randomisation


def named(axes: Sequence[Axis], name: str) -> Axis | None:
    return next((axis for axis in axes if axis.name == name), None)


class ContextPrior(Stored):
    """What is known about each axis. The request's own range stands in only where no record gives one."""

    axes: tuple[Axis, ...]


class Constraint(Record):
    axis: str
    range: Interval
    reason: str


class Admissibility(Stored):
    """The values for which the task is still the same task, as far as records can tell. Variants measure the rest."""

    constraints: tuple[Constraint, ...]

    def limits(self, name: str) -> Interval:
        ranges = [KINDS[name].limits, *(rule.range for rule in self.constraints if rule.axis == name)]
        return max(low for low, _ in ranges), min(high for _, high in ranges)


class TrainingDistribution(Stored):
    """What resets draw from. It is a decision, which the other two records inform."""

    axes: tuple[Axis, ...]
    correlations: tuple[Correlation, ...]
