"""The records in a project's robot/ folder."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from envassay.manifests.inputs.request import UnitQuat
from envassay.manifests.record import Digest, NonNegative, Positive, Record, Stored, Vec3

Status = Literal["proposal", "validated"]


class Servo(Record):
    kp: Positive
    kv: NonNegative
    max_effort: Positive
    armature: NonNegative | None = None
    """Rotor inertia, for a model that states none."""


class ArmJoint(Record):
    name: str
    range: tuple[FiniteFloat, FiniteFloat] | None
    """Radians or metres; null for a joint that turns without end."""
    max_speed: Positive
    servo: Servo
    drive: Literal["position", "velocity", "effort"] = "position"
    """What the joint's actuator takes. A velocity drive uses only `kv`, and an effort drive neither gain."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range should be [low, high]")
        return self


class Arm(Record):
    status: Status
    joints: Annotated[tuple[ArmJoint, ...], Field(min_length=1)]


class Tool(Record):
    """The point between the jaws, in a body's frame: z is the approach direction, and the jaws close along y."""

    status: Status
    body: str
    pos: Vec3
    quat: UnitQuat
    radius: NonNegative = 0.0
    """Of an arm without a gripper: how far its last link reaches out sideways."""


class Opening(Record):
    length: FiniteFloat
    """Position of the driven joint or tendon."""
    width: FiniteFloat
    centre: FiniteFloat
    """Where the middle of the gap lies along the tool's y axis; it moves when one jaw is fixed."""


class GripForce(Record):
    newtons: Positive
    """What each jaw presses with, at any width."""
    method: str


class Gripper(Record):
    transmission: Literal["joint", "tendon"]
    driven: str
    servo: Servo
    followers: dict[str, FiniteFloat] = Field(default_factory=dict)
    """Joints that the model leaves independent, with their ratio to the driven joint."""
    jaws: tuple[Annotated[tuple[str, ...], Field(min_length=1)], Annotated[tuple[str, ...], Field(min_length=1)]]
    """The bodies on the tool's −y side and on its +y side."""
    pad: Positive
    """Distance from the tool frame to the fingertips."""
    openings: Annotated[tuple[Opening, ...], Field(min_length=2)]
    """From closed to open."""
    open_joint_pos: dict[str, FiniteFloat]
    closed_joint_pos: dict[str, FiniteFloat]
    grip_force: GripForce | None = None
    """Without one, the gripper squeezes as its servo does."""

    @property
    def max_width(self) -> float:
        return self.openings[-1].width


class Camera(Record):
    """It looks along its z axis, with x to the right of the image and y down."""

    status: Status
    body: str
    pos: Vec3
    quat: UnitQuat
    fov: Annotated[float, Field(gt=0, lt=3)]
    """The angle across the image, in radians."""


class Base(Record):
    """A mobile base: one rigid body on the joints x, y and yaw, as an onboard velocity controller presents it."""

    radius: Positive
    holonomic: bool = False
    """Whether it can move sideways."""


class Colliders(Record):
    """Convex pieces that replace the collision shapes of some bodies."""

    status: Status
    file: str


class Hulls(Stored):
    bodies: dict[str, tuple[Annotated[tuple[Vec3, ...], Field(min_length=4)], ...]]
    """The vertices of each piece, in its body's frame."""


class Embodiment(Stored):
    name: str
    model: str
    """An MJCF or URDF file, relative to robot/."""
    arm: Arm
    tool: Tool
    gripper: Gripper | None
    camera: Camera | None = None
    base: Base | None = None
    colliders: Colliders | None = None
    notes: tuple[str, ...] = ()
    """What drafting assumed or left out."""


class Box(Record):
    low: Vec3
    high: Vec3

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("low should be below high on every axis")
        return self


class Safety(Stored):
    """Each limit is a cost and a termination. Joint speeds and actuator ceilings are in the embodiment record."""

    status: Status
    workspace: Box
    """An episode fails when the tool or the object leaves it."""
    max_tool_speed: Positive
    """The deployment rate limit along each axis, in m/s. An action term that can command more is refused."""
    max_contact_force: Positive = 280.0
    """Newtons, on any one body of the robot and on the robot as a whole."""
    max_asset_force: Positive = 280.0
    """Newtons on the asset, from the table or from the robot."""
    max_joint_effort: dict[str, Positive] = Field(default_factory=dict)
    """Ceilings below those at which the actuators saturate."""


class Attestation(Stored):
    """Who attested the project, and what it held then."""

    by: str
    measurements: Digest
    robot_files: dict[str, Digest]
    """Record files count by their content, so that comments and line ends may change."""
    asset_checksums: Digest | None = None
    """Of the asset's list of digests, which covers each of its files that is read. Gate set 1 recorded none."""


class ConvertedFiles(Stored):
    """The files that differ from their recorded digests only in their line ends."""

    asset: tuple[str, ...]
    robot: tuple[str, ...]
