"""State: what a term may read, and a note of what it did read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

Frame = dict[str, Tensor]
"""Every field of a state, each with the worlds first. Recorded episodes are frames."""


@dataclass(frozen=True)
class Constants:
    """What all states of an environment share."""

    dt: float
    gamma: float
    bodies: Mapping[str, int]
    contacts: Mapping[tuple[str, str], list[int]]
    """Columns of the frame's `touching` for each pair of names that is sensed."""
    lift_goal: float
    hold_steps: int


class Body(NamedTuple):
    pos: Tensor
    quat: Tensor
    lin_vel: Tensor
    ang_vel: Tensor


class Field:
    """A tensor of the frame, with the records that it depends on."""

    def __init__(self, *records: str, privileged: bool = False) -> None:
        self.records, self.privileged = records, privileged

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, state: "State", owner: type | None = None) -> Tensor:
        state._reads.add(self.name)
        # A copy, so that a term which works in place cannot change what the next one sees.
        return state._frame[self.name].clone()


class State:
    """One control step of every world. SI units, world frame, quaternions wxyz."""

    tcp_pos = Field("tool_frame")
    tcp_quat = Field("tool_frame")
    tcp_lin_vel = Field("tool_frame")
    object_pos = Field("geometry")
    """The centre of mass."""
    object_quat = Field("geometry")
    object_lin_vel = Field("geometry")
    object_ang_vel = Field("geometry")
    object_lift = Field("geometry")
    """Height of the centre of mass above where it rests."""
    grasp_pos = Field("grasp")
    """Where the recorded grasp puts the tool, given where the object is now."""
    grasp_quat = Field("grasp")
    joint_pos = Field("limits")
    joint_vel = Field("limits")
    joint_effort = Field("limits")
    gripper_width = Field("tool_frame")
    gripper_closing = Field()
    """Whether the gripper was last told to close."""
    asset_joint_pos = Field("geometry")
    command = Field()
    action = Field()
    elapsed = Field()
    """Control steps since the reset."""
    grasped = Field("geometry", "tool_frame")
    """Both jaws press on the object from opposite sides."""
    held = Field("geometry", "tool_frame", privileged=True)
    """Consecutive steps for which the goal has been met."""
    success = Field("geometry", "tool_frame")
    failed = Field("safety")
    object_mass = Field("mass", privileged=True)
    object_friction = Field("friction", privileged=True)
    body_states = Field("geometry", "limits")
    touching = Field("geometry")

    def __init__(self, frame: Frame, constants: Constants, before: Frame | None, reads: set[str] | None = None) -> None:
        self._frame, self._before, self.constants = frame, before, constants
        self._reads = set() if reads is None else reads

    @property
    def dt(self) -> float:
        """Seconds in a control step."""
        return self.constants.dt

    @property
    def gamma(self) -> float:
        return self.constants.gamma

    @property
    def previous(self) -> "State":
        """The state one step ago; at a reset, this state."""
        if self._before is None:
            raise AttributeError("previous is one step deep; keep a longer history in a stateful term")
        return State(self._before, self.constants, None, self._reads)

    def body(self, name: str) -> Body:
        if name not in self.constants.bodies:
            raise KeyError(f"no body is named {name!r}; the scene has {', '.join(self.constants.bodies)}")
        return Body(*self.body_states[:, self.constants.bodies[name]].split([3, 4, 3, 3], -1))

    def contact(self, a: str, b: str) -> Tensor:
        """Whether two bodies touch. One of them is `object` or `table`; `robot` and `gripper` name groups."""
        columns = self.constants.contacts.get((a, b), self.constants.contacts.get((b, a)))
        if columns is None:
            names = ", ".join(sorted({name for pair in self.constants.contacts for name in pair}))
            raise KeyError(f"contact({a!r}, {b!r}) is not sensed; pair 'object' or 'table' with one of {names}")
        return self.touching[:, columns].any(-1)


FIELDS = {name: field for name, field in vars(State).items() if isinstance(field, Field)}
