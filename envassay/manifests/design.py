"""The slices of a project that stages receive. A stage is rerun only when a slice that it names changes."""

from typing import Literal

from envassay.manifests.asset import Cited, Grasp
from envassay.manifests.record import Digest, Quat, Record, Stored, Vec3
from envassay.manifests.request import (
    Action,
    EvaluationProtocol,
    ObservationGroups,
    Placement,
    Rewards,
    Success,
    Timing,
    Training,
    Wandb,
)
from envassay.manifests.robot import Attestation, Embodiment, Safety

Files = dict[str, Digest]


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


class TaskDesign(Stored):
    task: str
    placement: Placement
    success: Success
    timing: Timing
    action: Action
    mass: tuple[float, float] | None
    friction: tuple[float, float] | None


class RewardDesign(Stored):
    terms: Rewards | None
    code: Files
    """The project's Python files, when a term needs them."""


class ObservationDesign(Stored):
    groups: ObservationGroups
    code: Files


class ProbeDesign(Stored):
    seed: int
    gamma: float


class Axis(Record):
    name: str
    unit: str
    range: tuple[float, float]
    provenance: Literal["evidence", "policy_default"]
    source: str
    recorded: tuple[float, float] | None = None
    """The evidence's own range."""


class Need(Record):
    name: str
    fact: Cited | None
    fix: str


class Reconciliation(Stored):
    """What the behaviour needs, beside what the records hold."""

    task: str
    needs: tuple[Need, ...]
    conflicts: tuple[str, ...]
    """Why the asset cannot serve the behaviour at all."""
    grasp: Grasp | None
    axes: tuple[Axis, ...]
    commanded_speed: float
    max_tool_speed: float

    @property
    def buildable(self) -> bool:
        """Proposals are enough to simulate, which lets an engineer see them work before accepting them."""
        return not self.conflicts and all(need.fact for need in self.needs)


class Scene(Stored):
    """Everything that an environment is built from, apart from its terms."""

    mjcf: Digest
    """A self-contained model in the store."""
    design: TaskDesign
    embodiment: Embodiment
    safety: Safety
    axes: tuple[Axis, ...]
    grasp: Grasp
    """With the tool's offset and the half turn that suits the arm applied."""
    object_pos: Vec3
    object_quat: Quat
    object_size: Vec3
    """Of the asset's colliders along its own axes, as its USD gives them."""
    tool_quat: Quat
    """The orientation that the action term keeps."""
    reach_error: float
    """The worst distance between the grasp and where the arm can bring the tool, over the start square."""

    def axis(self, name: str) -> Axis:
        return next(axis for axis in self.axes if axis.name == name)


class LoadDesign(Stored):
    dt: float
    quat: Quat


class RuntimeDesign(Stored):
    worlds: int
    seeds: tuple[int, ...]


class TrainingDesign(Stored):
    name: str
    worlds: int
    training: Training
    wandb: Wandb


class EvaluationDesign(Stored):
    protocol: EvaluationProtocol
    max_penetration: float
