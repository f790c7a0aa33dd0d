"""`measurements.yaml`: what a person measured, and which drafts they accept."""

import json
import math
import operator
import re
from collections.abc import Sequence
from textwrap import indent
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, ValidationInfo, field_validator, model_validator

from envassay.manifests.evidence.asset import AssetEvidence, Quantity
from envassay.manifests.inputs.axes import TypedDistribution
from envassay.manifests.inputs.si_units import NONVISUAL_UNITS, SiUnit, to_si
from envassay.manifests.record import Positive, Record, Stored, Vec3

MAX_PLACEMENTS = 32
MAX_OWN_GRASPS = 64
PROPOSALS = ("geometry", "grasps", "tool_frame", "limits", "safety", "viewpoints", "camera")
Method = Literal["measured", "manufacturer_specification", "computed_from_measured_density", "assumed", "example"]

_DECIMAL_COMMA = "has a decimal comma, which YAML reads as a separator; write a point, as in 0.028"
_YES_OR_NO = {"true": True, "yes": True, "all": True, "false": False, "no": False, "none": False}


def _number(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("should be a number")
    if isinstance(given, str) and re.search(r"\d,\d", given):
        raise ValueError(_DECIMAL_COMMA)
    return given


def _keyword(given: Any) -> Any:
    return re.sub(r"[\s_-]+", "_", given.strip().lower()) if isinstance(given, str) else given


def _is_empty(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return all(map(_is_empty, given))
    return given in (None, "")


def _filled(given: Any) -> Any:
    """Return an entry, or None if it holds no more than the template does."""
    if isinstance(given, dict):
        values = [value for key, value in given.items() if key not in ("unit", "method")]
        return None if _is_empty(values) else given
    return None if _is_empty(given) else given


Amount = Annotated[Positive, BeforeValidator(_number)]
GraspId = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]


class Measured(Record):
    """`value` and `range` are in `unit`, as typed; `si_value` and `si_range` are converted."""

    si_unit: ClassVar[SiUnit]

    value: Amount
    range: tuple[Amount, Amount] | None = None
    unit: str | None = None
    method: Annotated[Method, BeforeValidator(_keyword)]

    @property
    def si_value(self) -> float:
        return to_si(self.value, self.unit, self.si_unit)

    @property
    def si_range(self) -> tuple[float, float]:
        """Return the range in SI units, which has no width when none was given."""
        low, high = self.range or (self.value, self.value)
        return to_si(low, self.unit, self.si_unit), to_si(high, self.unit, self.si_unit)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # YAML reads `{value: 0,028}` as a value of 0 and a key 028.
        if any(str(key)[:1].isdigit() and value is None for key, value in given.items()):
            raise ValueError(_DECIMAL_COMMA)
        return {key: value for key, value in given.items() if key not in cls.model_fields or not _is_empty(value)}

    @field_validator("range", mode="before")
    @classmethod
    def _two_ends(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 2:
            return given
        if isinstance(given, list) and len(given) in (3, 4) and not any(isinstance(end, float) for end in given):
            raise ValueError(f"should be [low, high] but holds {len(given)} numbers; it probably {_DECIMAL_COMMA}")
        raise ValueError("should be two numbers, [low, high], with decimal points and not decimal commas")

    @field_validator("range")
    @classmethod
    def _holds_value(cls, ends: tuple[float, float], info: ValidationInfo) -> tuple[float, float]:
        low, high = ends
        if low > high:
            raise ValueError(f"should be [low, high], but {low:g} is above {high:g}")
        if "value" in info.data and not low <= info.data["value"] <= high:
            raise ValueError(f"[{low:g}, {high:g}] does not contain the value {info.data['value']:g}")
        return ends

    @field_validator("unit", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> str:
        return str(given)

    @model_validator(mode="after")
    def _known_unit(self) -> Self:
        to_si(self.value, self.unit, self.si_unit)
        return self


class Ranged(Measured):
    range: tuple[Amount, Amount]
    distribution: TypedDistribution = "uniform"


class Mass(Ranged):
    si_unit: ClassVar[SiUnit] = "kg"


class Friction(Ranged):
    si_unit: ClassVar[SiUnit] = "dimensionless"


class MeasuredGripForce(Measured):
    si_unit: ClassVar[SiUnit] = "N"


class ThermalConductivity(Measured):
    si_unit: ClassVar[SiUnit] = "W/(m K)"


class AcousticAbsorption(Measured):
    si_unit: ClassVar[SiUnit] = "dimensionless"
    value: Annotated[Amount, Field(le=1)]


class ElectricalConductivity(Measured):
    si_unit: ClassVar[SiUnit] = "S/m"


class MeasuredLayout(Record):
    positions: Annotated[tuple[tuple[FiniteFloat, FiniteFloat], ...], Field(min_length=1, max_length=MAX_PLACEMENTS)]
    """Where copies of the asset stand, as x and y in metres."""
    method: Annotated[Method, BeforeValidator(_keyword)]


class OwnGrasp(Record):
    """A grasp that a person worked out, in the asset's frame and in metres."""

    position: Vec3
    """The point midway between the two faces that the jaws close on."""
    approach: Vec3
    """The direction in which the hand moves towards it."""
    closing: Vec3
    """The direction along which the jaws close."""
    width: Annotated[Amount, Field(le=1)]
    link: str | None = None
    """Of an articulated asset: the link that has the handle."""

    @model_validator(mode="after")
    def _square(self) -> Self:
        lengths = math.hypot(*self.approach) * math.hypot(*self.closing)
        if not lengths or abs(sum(map(operator.mul, self.approach, self.closing))) > 0.1 * lengths:
            raise ValueError("approach and closing should be two directions at right angles to each other")
        return self


class ObjectMeasurements(Record):
    mass: Mass | None = None
    friction: Friction | None = None

    @field_validator("mass", "friction", mode="before")
    @classmethod
    def _unfilled_is_absent(cls, given: Any) -> Any:
        return _filled(given)


class Measurements(Stored):
    mass: Mass | None = None
    friction: Friction | None = None
    """Both are of the task's first object. Without one, the friction is the ground's."""
    objects: dict[str, ObjectMeasurements] = Field(default_factory=dict)
    """Of each further object."""
    grip_force: MeasuredGripForce | None = None
    grasps: Annotated[dict[GraspId, OwnGrasp], Field(max_length=MAX_OWN_GRASPS)] = Field(default_factory=dict)
    """Besides the drafted ones. Whoever writes one vouches for it."""
    thermal_conductivity: ThermalConductivity | None = None
    acoustic_absorption: AcousticAbsorption | None = None
    electrical_conductivity: ElectricalConductivity | None = None
    layout: MeasuredLayout | None = None
    posterior: Annotated[str, Field(pattern=r"^p[0-9a-f]{11}$")] | None = None
    """The id of a result of `envassay posterior`, whose ranges then replace the recorded ones."""
    accept_proposals: bool | tuple[str, ...] = False
    """All of them, none, or a list out of PROPOSALS and single grasp ids."""

    @property
    def named_grasps(self) -> tuple[str, ...]:
        """Return whatever the list holds besides the fixed names. Attestation refuses one that is not a grasp's id."""
        listed = () if isinstance(self.accept_proposals, bool) else self.accept_proposals
        return tuple(name for name in listed if name not in PROPOSALS)

    def filled_from(self, stated: "Measurements") -> "Measurements":
        """Take each mass and friction that is not given here from `stated`."""

        def filled(own: ObjectMeasurements | Measurements, other: ObjectMeasurements | Measurements) -> dict[str, Any]:
            return {"mass": own.mass or other.mass, "friction": own.friction or other.friction}

        objects = {
            name: ObjectMeasurements(**filled(self.objects.get(name, other), other))
            for name, other in stated.objects.items()
        }
        return self.model_copy(update={**filled(self, stated), "objects": self.objects | objects})

    def of_object(self, name: str) -> "Measurements":
        """Return what concerns one further object, which is never grasped or looked at."""
        own = self.objects.get(name, ObjectMeasurements())
        accepted = ("geometry",) if self.accepts("geometry") else False
        return Measurements(mass=own.mass, friction=own.friction, accept_proposals=accepted)

    def accepts(self, name: str) -> bool:
        """Say whether one of PROPOSALS, or a grasp id, is accepted.

        A grasp is accepted with the geometry it was drafted on.
        """
        if isinstance(self.accept_proposals, bool):
            return self.accept_proposals
        if name in self.accept_proposals:
            return True
        if name == "geometry":
            return bool({"grasps", "viewpoints"} & set(self.accept_proposals) or self.named_grasps)
        return name not in PROPOSALS and "grasps" in self.accept_proposals

    @field_validator("mass", "friction", "grip_force", "layout", "posterior", *NONVISUAL_UNITS, mode="before")
    @classmethod
    def _unfilled_is_absent(cls, given: Any) -> Any:
        return _filled(given)

    @field_validator("grasps", mode="before")
    @classmethod
    def _unfilled_is_empty(cls, given: Any) -> Any:
        return {} if _is_empty(given) else given

    @field_validator("accept_proposals", mode="before")
    @classmethod
    def _answer_or_names(cls, given: Any) -> bool | tuple[str, ...]:
        if isinstance(given, bool) or _is_empty(given):
            return given is True
        if isinstance(given, str):
            if _keyword(given) in _YES_OR_NO:
                return _YES_OR_NO[_keyword(given)]
            given = given.split(",")
        if not isinstance(given, list | tuple) or not all(isinstance(name, str) for name in given):
            raise ValueError(f"should be true, false or a list out of {', '.join(PROPOSALS)} and grasp ids")
        return tuple(_keyword(name) if _keyword(name) in PROPOSALS else name.strip() for name in given)


_HEADING = """\
# Fill in what you know, then run `envassay attest`. An entry left empty counts as not given.
# Write numbers with a decimal point. A range is [low, high], contains the value, and is what training randomises over.
# method: measured, manufacturer_specification, computed_from_measured_density or assumed.
# Mass and friction may also have a distribution: uniform (the default), log_uniform, normal or triangular.
"""
_MASS = "mass:\n  value:\n  range: []\n  unit: kg\n  method:\n"
_FRICTION = "friction:\n  value:\n  range: []\n  method:\n"
_GRIP_FORCE = """\
# Optional: the gripper's rated force, applied at any jaw width. Left empty, the robot model's own force is used.
grip_force:
  value:
  unit: N
  method:
"""
_OPTIONAL = """\
# Optional: thermal_conductivity in W/(m K), acoustic_absorption and electrical_conductivity in S/m, written like
# grip_force. Each enables a sensor channel.

# Optional: grasps of your own, in the asset's frame and in metres. `envassay redraft DIR --grasp ID` then uses one.
# For example:
# grasps:
#   stem: {position: [0, 0, 0.07], approach: [1, 0, 0], closing: [0, 1, 0], width: 0.03}

# For navigate, or resets from placements: where copies of the asset stand, as [[x, y], ...] in metres.
layout:
  positions: []
  method:
"""


def measurements_template(
    evidence: AssetEvidence | None, further: Sequence[str] = (), walks: bool = False, is_stated: bool = False
) -> str:
    """Return the text of a file with every value empty. What is already known appears only in comments.

    `is_stated` says that the project is a whole scene, whose file gives what is left empty.
    """
    parts = [_HEADING]
    if is_stated:
        parts[0] += (
            "# A mass or friction left empty is the scene's own, in robot/stated.yaml, if you accept its geometry.\n"
        )
    if evidence:
        parts.append(f"# The whole object, in kg, g or lb.{_hint(evidence.mass, ' kg')}\n{_MASS}")
        surface = f"# The coefficient of sliding friction of the object's surface.{_hint(evidence.friction, '')}"
        parts.append(f"{surface}\n{_FRICTION}")
    if further:
        entries = "".join(f"  {json.dumps(name)}:\n{indent(_MASS + _FRICTION, '    ')}" for name in further)
        parts.append(f"# The same for each further object.\nobjects:\n{entries}")
    if walks:
        parts.append(f"# The coefficient of sliding friction between the feet and the ground.\n{_FRICTION}")
    accept = f"# true accepts everything that was drafted. Or list {'single grasps, or ' if evidence else ''}some of:\n"
    accept += f"# {', '.join(PROPOSALS)}.\n"
    if evidence:
        parts += [_GRIP_FORCE, _OPTIONAL]
        drafted = ", ".join(grasp.id for grasp in evidence.grasps if not grasp.validated) or "none"
        accept += f"# Accepting a grasp accepts the geometry it was drafted on. Drafted grasps: {drafted}.\n"
    return "\n".join([*parts, f"{accept}accept_proposals: false\n"])


def _hint(known: Quantity | None, unit: str) -> str:
    if known is None:
        return ""
    stated = f"{known.value:g}{unit}"
    if known.range:
        low, high = known.range
        stated += f", from {low:g} to {high:g}"
    if not known.validated:
        return f"\n# The source states {stated}, which is not validated."
    if known.range is None:
        return f"\n# Validated as {stated}, but without a range: enter it again with one."
    return f"\n# Already validated: {stated}. Leave the entry empty to keep that."
