"""What is known about the context, what is admissible, and what training draws from: three separate records."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, create_model, field_validator, model_validator

from envassay.manifests.inputs.axes import KINDS, Axis, Interval, TypedDistribution, axis_name, kind_of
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


_OPTIONAL_AXES: dict[str, Any] = {
    name: (AxisRequest | None, None) for name, kind in KINDS.items() if kind.group != "layout"
}
_AxisKeys = create_model("_AxisKeys", __base__=Record, **_OPTIONAL_AXES)


class ObjectAxes(Record):
    mass: AxisRequest | None = None
    friction: AxisRequest | None = None


# It has a key for each axis of `KINDS` that a request may declare.
class Randomisation(_AxisKeys):
    correlations: Annotated[tuple[Correlation, ...], Field(max_length=100)] = ()
    objects: dict[str, ObjectAxes] = Field(default_factory=dict)
    """The axes of each further object. The others are the first object's, the ground's or the robot's."""

    @property
    def declared(self) -> dict[str, AxisRequest]:
        declared = {name: given for name, given in self if isinstance(given, AxisRequest)}
        for entity, axes in self.objects.items():
            declared |= {axis_name(entity, kind): given for kind, given in axes if given}
        return declared

    @field_validator("*")
    @classmethod
    def _within_limits(cls, given: Any, info: Any) -> Any:
        if isinstance(given, AxisRequest) and given.range:
            kind = KINDS[info.field_name]
            low, high = kind.limits
            if given.range[0] < low - 1e-4 * abs(low) or given.range[1] > high + 1e-4 * abs(high):
                raise ValueError(f"should lie within [{low:g}, {high:g}], in {kind.unit}")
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
        ranges = [kind_of(name).limits, *(rule.range for rule in self.constraints if rule.axis == name)]
        return max(low for low, _ in ranges), min(high for _, high in ranges)


class TrainingDistribution(Stored):
    """What resets draw from. It is a decision, which the other two records inform."""

    axes: tuple[Axis, ...]
    correlations: tuple[Correlation, ...]
