"""The records of an exported task package, and of its check in the framework."""

from typing import Literal

from pydantic import BaseModel, Field

from envassay.manifests.evidence.learning import EpisodeList, Outcome
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.evidence.verdicts import GateResult, Verdict
from envassay.manifests.inputs.design import Files, ObservationDesign, PolicyOracle, RewardDesign, Scene
from envassay.manifests.inputs.strategies import Curriculum, Training
from envassay.manifests.record import Digest, Record, Stored

Target = Literal["mjlab", "isaaclab"]
EXPORT_MANIFEST = "export-manifest.json"
EXPORTED_TASK = "task.json"


class ExportedEntity(Record):
    """A tree of the scene's bodies that can move, as an asset of the framework's."""

    name: str
    body: str
    """The top of the tree, as the scene names it."""
    prefix: str
    """What the scene's names lose in the entity's own file."""


class ExportedTask(Stored):
    """Everything that a package builds its task from."""

    target: Target
    task_id: str
    package: str
    substeps: int
    """The framework's physics steps in one of the release's."""
    worlds: int
    seeds: tuple[int, ...]
    wandb_project: str
    scene: Scene
    rewards: RewardDesign
    observations: ObservationDesign
    training: Training
    curriculum: Curriculum
    episodes: EpisodeList
    max_penetration: float
    reward_weights: dict[str, float]
    channels: dict[Literal["policy", "critic"], tuple[tuple[str, int], ...]]
    """Each group's terms and their sizes, in the order of its columns."""
    failures: tuple[str, ...]
    policies: dict[int, Digest]
    oracle_starts: Digest | None
    files: Files
    """By path beside this record."""
    entities: tuple[ExportedEntity, ...] = ()
    """The robots come first."""
    scenery: str = "table"
    """The name of all that is fixed to the world."""
    integrator: str = "discrete"
    """The release's own."""
    trained_oracle: PolicyOracle | None = None
    """The policy that stands in for the oracle of a release that has none."""


class ExportContract(Record):
    argv: tuple[str, ...]
    argv_digest: Digest
    runs_in: str
    run_by_export: Literal[False] = False
    """Exporting runs none of them; only the record of a check says that anything ran."""
    note: str = ""


class ExportManifest(Stored):
    target: Target
    requires: str
    task_id: str
    package: str
    release_id: str
    release: Digest
    """Of the release's manifest, which holds the checksum of every other file."""
    released_with: str
    exported_with: str
    """Versions of envassay. The package's code is a copy of the second."""
    seeds: tuple[int, ...]
    wandb_project: str
    commands: dict[str, ExportContract]
    differences: tuple[str, ...]
    """What the framework does otherwise than the release did."""
    runtimes: dict[str, Literal["not_checked"]]
    generated: Files
    """Every file that exporting again replaces. All others are the user's."""


class FrameworkRun(Stored):
    """What a package reports from inside the framework, beside the arrays of its trace."""

    versions: dict[str, str]
    device: str
    health: Health
    episodes: tuple[int, ...]
    """Those of the release's episode list that were run."""
    oracle: tuple[Outcome, ...]
    policies: dict[int, tuple[Outcome, ...]]
    """By seed. Like the oracle's, in the order of `episodes`."""
    scores: dict[int, tuple[float, ...]] = Field(default_factory=dict)
    """Each of those episodes' score by the objective."""


class ModelComparison(Stored):
    properties: int
    differences: tuple[str, ...]


class StepComparison(Stored):
    """Each of the framework's steps, taken again by envassay from the same state with the same action."""

    steps: int
    """Over all worlds."""
    endings: dict[str, int]
    errors: dict[str, float]
    """Given the state that the framework reached: each output's largest difference, over 1 + its largest value then."""
    gaps: dict[str, float]
    """Between the states that the two reached, in metres, as the 95th percentile."""
    disagreements: dict[str, float]
    """The share of steps on which the two differ about a contact or a failure."""
    force_errors: dict[str, float]
    """For each contact that carried a load, the median difference of its force, as a share of that force."""
    sensor_errors: dict[str, float] = Field(default_factory=dict)
    """The same for each of the model's own sensors whose readings depend on the solver or on collisions."""


class ExportCheck(Stored):
    release: Digest
    package: Digest
    """Of the export manifest and the package's files, the user's among them."""
    runtimes: dict[str, Verdict]
    gates: tuple[GateResult, ...]
    model: ModelComparison
    steps: StepComparison | None
    run: FrameworkRun | None
    """Both are absent if the models differ."""


EXPORT_RECORDS: dict[str, type[BaseModel]] = {
    kind.__name__: kind for kind in (ExportedTask, ExportManifest, ExportCheck)
}
