"""The slices of a project that stages receive. A stage is rerun only when a slice that it names changes."""

from typing import Literal

from pydantic import Field

from envassay.manifests.evidence.asset import Cited, Grasp, Quantity, Viewpoint
from envassay.manifests.inputs.axes import Axis
from envassay.manifests.inputs.distribution import Correlation
from envassay.manifests.inputs.request import Action, EvaluationProtocol, Placement, Success, Timing, Wandb
from envassay.manifests.inputs.robot import Attestation, Embodiment, Gripper, Safety
from envassay.manifests.inputs.strategies import Adaptation, Curriculum, Training
from envassay.manifests.inputs.terms import Actions, CommandTerm, ObservationGroups, Rewards, Terms
from envassay.manifests.record import Digest, Quat, Record, Stored, Vec3

Files = dict[str, Digest]
Outside = dict[str, str]
"""What identifies each further library that the project's code imports, and each `$VARIABLE` that it reads."""


class AssetFiles(Stored):
    files: Files
    seal_keys: str


class RobotFiles(Stored):
    files: Files
    embodiment: Embodiment
    safety: Safety


class InputDigest(Stored):
    """Identifies the request and every input file."""

    value: Digest


class Attested(Stored):
    """The attestation beside what the project holds now."""

    attestation: Attestation | None
    measurements: Digest | None
    robot_files: Files


class ObservationDesign(Stored):
    groups: ObservationGroups
    code: Files
    outside: Outside = Field(default_factory=dict)


class PolicyOracle(Record):
    policy: Digest
    observations: ObservationDesign


class PlannedOracle(Record):
    """It repeats a planned episode, and so works only from the starts that were planned for."""

    actions: Digest
    """In the store, those starts' contexts, and the actions by step and start."""


class Oracle(Stored):
    """There is an oracle that acts from any start. A project without one of its own has it only after training."""

    trained: PolicyOracle | None = None


class TaskDesign(Stored):
    task: str
    oracle: str | PolicyOracle | None
    placement: Placement
    success: Success
    timing: Timing
    action: Action
    actions: Actions | None
    command: CommandTerm | None
    resets: Terms | None
    terminations: Terms
    code: Files
    """The project's files that the behaviour, the oracle and these terms import or name."""
    outside: Outside = Field(default_factory=dict)


class RewardDesign(Stored):
    terms: Rewards | None
    code: Files
    """The project's files that these terms import or name."""
    outside: Outside = Field(default_factory=dict)


class ProbeDesign(Stored):
    seed: int
    gamma: float


class Need(Record):
    name: str
    fact: Cited | None
    fix: str
    required: bool
    """By the behaviour. Any other record matters only if a term reads it."""


Setting = Literal["table", "articulated", "layout"]
"""A free object on the table, a fixed one with joints, or fixed copies that a base drives among."""


class Plan(Record):
    """What a behaviour makes of the request, with its defaults filled in."""

    setting: Setting
    starts_open: bool
    may_touch: bool
    fist: bool
    success: str
    """The success test, as a sentence."""
    actions: Actions
    command: CommandTerm
    payload: dict[str, int]
    """The parts of a command and their sizes: what a caller supplies at inference."""
    resets: Terms


class Reconciliation(Stored):
    """What the behaviour needs, beside what the records hold."""

    task: str
    plan: Plan
    needs: tuple[Need, ...]
    conflicts: tuple[str, ...]
    """Why the asset or the robot cannot serve the behaviour at all."""
    grasp: Grasp | None
    commanded_speed: float
    max_tool_speed: float

    @property
    def buildable(self) -> bool:
        """Proposals are enough to simulate, which lets an engineer see them work before accepting them."""
        return not self.conflicts and all(need.fact for need in self.needs if need.required)

    def requires(self, name: str) -> bool:
        return any(need.required and need.name == name for need in self.needs)


class Travel(Record):
    """The joint of an articulated asset that the behaviour moves."""

    joint: str
    body: str
    """Both as the scene names them."""
    hinged: bool
    axis: Vec3
    anchor: Vec3
    """Both in the asset's frame. The joint opens along or about the axis."""
    closed: float
    direction: Literal[-1, 1]
    start: float
    """How far it is open at a reset."""


class Scene(Stored):
    """Everything that an environment is built from, apart from its rewards and observations."""

    mjcf: Digest
    """A self-contained model in the store."""
    design: TaskDesign
    plan: Plan
    embodiment: Embodiment
    safety: Safety
    axes: tuple[Axis, ...]
    correlations: tuple[Correlation, ...]
    grasp: Grasp | None
    """With the tool's offset and the half turn that suits the arm applied."""
    travel: Travel | None
    viewpoints: tuple[Viewpoint, ...]
    placements: tuple[Vec3, ...]
    nonvisual: dict[str, Quantity]
    """The validated ones."""
    object_pos: Vec3
    object_quat: Quat
    bounds: tuple[Vec3, Vec3]
    """Of the asset's colliders along its own axes, as its USD gives them."""
    tool_quat: Quat
    """The orientation that the action term keeps."""
    reach_error: float
    """The worst distance between the grasp and where the arm can bring the tool, over the start square."""

    def axis(self, name: str) -> Axis:
        return next(axis for axis in self.axes if axis.name == name)

    @property
    def gripper(self) -> Gripper:
        """For behaviours that need one, which reconciliation has made sure of."""
        assert self.embodiment.gripper
        return self.embodiment.gripper


class LoadDesign(Stored):
    dt: float
    quat: Quat


class RuntimeDesign(Stored):
    worlds: int
    seeds: tuple[int, ...]


class Naming(Stored):
    name: str


class TrainingDesign(Stored):
    name: str = ""
    """Only releases of gate set 1 have it. A name changes no policy, so it is in `Naming`."""
    worlds: int
    training: Training
    wandb: Wandb


class CurriculumDesign(Stored):
    curriculum: Curriculum


class AdaptationDesign(Stored):
    adaptation: Adaptation


class EvaluationDesign(Stored):
    protocol: EvaluationProtocol
    max_penetration: float
