"""The records of review and release."""

from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from envassay.manifests.evidence.learning import Evaluation, WandbPlan
from envassay.manifests.evidence.mutations import Proxy
from envassay.manifests.evidence.policy_audits import AxisIntervals, Identifiability
from envassay.manifests.evidence.simulation import RuntimeIdentity, Sensor, Simulated
from envassay.manifests.evidence.survey import Description
from envassay.manifests.evidence.verdicts import GateResult
from envassay.manifests.inputs.declarations import Intents, Limits, Ranges
from envassay.manifests.inputs.design import Files, Plan
from envassay.manifests.inputs.distribution import Admissibility, ContextPrior, TrainingDistribution
from envassay.manifests.inputs.external import EnvironmentSource, ExternalProfile
from envassay.manifests.inputs.objective import Objective, Reference
from envassay.manifests.inputs.request import Action, Success
from envassay.manifests.inputs.robot import Safety
from envassay.manifests.inputs.strategies import Curriculum, Strategy
from envassay.manifests.inputs.terms import RewardTerm
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.record import Backend, Digest, Record, Stored

MANIFEST = "manifests/rl-environment-manifest.json"
SIGNATURE = "signature.dsse.json"
CARDS = {"md": "cards/environment-card.md", "html": "cards/environment-card.html"}
PREDICATE_TYPE = "urn:envassay:decision:v1"


def is_in_release(project: Path) -> bool:
    return project.resolve().name == "project" and (project.resolve().parent / SIGNATURE).exists()


class Contract(Record):
    """A command to run in the project's folder. It refuses a project that is not the recorded one."""

    argv: tuple[str, ...]
    argv_digest: Digest


class Contracts(Stored):
    environment: Digest
    """Of the request and every input file."""
    seeds: tuple[int, ...]
    wandb_project: str
    smoke: Contract
    train: Contract
    evaluate: Contract


class SmokeRun(Simulated):
    frames: int
    """Of zero actions, and then as many of random ones."""
    worlds: int
    episodes_ended: int


class CardDraft(Stored):
    """The card without its decision. The text itself is written only by a release."""

    evidence: Digest
    markdown: Digest
    html: Digest
    sections: tuple[str, ...]


class PendingReview(Stored):
    """What the last run put before the reviewer."""

    evidence: Digest
    backends: tuple[Backend, ...]
    records: Files
    gpu: bool = False
    """Whether MuJoCo Warp ran on one, which the reviewer's machine need not have."""


class Rejection(Record):
    """A refusal that came before an approval."""

    evidence: Digest
    reviewer: str
    key_fingerprint: str
    decided_at: AwareDatetime
    reason: str
    envelope: Digest
    """Of the file that its reviewer signed, which the release holds."""

    @property
    def path(self) -> str:
        return f"review/rejection-{self.envelope[:12]}.dsse.json"


class Decision(Stored):
    decision: Literal["approve", "reject"]
    evidence: Digest
    reviewer: str
    key_fingerprint: str
    throwaway_key: bool
    decided_at: AwareDatetime
    reason: str
    rejections: tuple[Rejection, ...] = ()
    """Of an approval: those of this evidence, and those of any other since the project's last release."""

    @property
    def overruled(self) -> list[Rejection]:
        return [rejection for rejection in self.rejections if rejection.evidence == self.evidence]


class EvidenceItem(Record):
    evidence_id: str
    kind: Literal["record", "object", "input", "card", "report"]
    uri: str
    checksum: Digest


class EnvironmentSummary(Record):
    """The design as it was checked. The records that it summarises are among the manifest's evidence."""

    format_version: Literal[1] = 1
    envassay_version: str
    task: str
    embodiment: str
    gate_set: int
    profile: Literal["built"] = "built"
    thresholds: Thresholds
    gates: tuple[GateResult, ...]
    runtime: tuple[RuntimeIdentity, ...]
    adaptation_mode: Literal["robust", "adaptive"]
    """As trained: robust also when adaptive was requested and no axis is identifiable."""
    identifiability: Identifiability
    action: Action
    plan: Plan
    """The action terms, the command with its payload for inference, the resets and the success test."""
    sensors: tuple[Sensor, ...]
    sources: dict[str, str]
    """The manifest field behind each record that a sensor names."""
    rewards: dict[str, RewardTerm]
    success: Success
    terminations: tuple[str, ...]
    safety: Safety
    context_prior: ContextPrior
    admissibility: Admissibility
    randomisation: TrainingDistribution
    feasibility: tuple[AxisIntervals, ...]
    curriculum: Curriculum
    strategy: Strategy
    evaluation: Evaluation
    proxy_audit: dict[Proxy, tuple[int, int]]
    """Successes and episodes."""
    wandb: WandbPlan
    commands: Contracts
    decision: Decision


class ExternalSummary(Record):
    """An environment that envassay did not build, as it was checked."""

    format_version: Literal[1] = 1
    envassay_version: str
    gate_set: int
    profile: ExternalProfile
    unassessed: tuple[str, ...]
    """The gates that the profile leaves out whole. The card also lists the parts of others."""
    thresholds: Thresholds
    intended: Intents
    gates: tuple[GateResult, ...]
    environment: EnvironmentSource
    identity: Digest
    """Of the record that lists each file which it loaded, with the versions."""
    versions: dict[str, str]
    description: Description | None
    objective: Objective
    reference: Reference | None
    ranges: Ranges
    safety: Limits
    evaluation: Evaluation
    wandb: WandbPlan
    commands: Contracts
    decision: Decision


class Extensions(Record):
    envassay: EnvironmentSummary | ExternalSummary


class Manifest(Record):
    """Upstream's envelope, with everything of ours under `extensions.envassay`."""

    id: str
    version: Literal["1.0"] = "1.0"
    asset_id: str
    project_id: str
    status: Literal["released"] = "released"
    review_status: Literal["approved"] = "approved"
    evidence: tuple[EvidenceItem, ...]
    extensions: Extensions
