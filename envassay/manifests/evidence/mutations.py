"""Single variants of a scene, the plans that derive one from another, and what the oracle made of them."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from envassay.manifests.record import Digest, Record, Stored, canonical_json, sha256

HANDLE_SHIFT = "handle_shift"
"""Metres by which a handle moves along its panel. Only a mutation sets it; it is never an axis of training."""
Proxy = Literal["position", "distractor", "handle"]


class PointVariant(Record):
    id: str
    values: dict[str, float]
    checksum: Digest
    """Of the values and the scene's model."""


def point_variant(id: str, values: Mapping[str, float], model: str) -> PointVariant:
    return PointVariant(id=id, values=values, checksum=variant_checksum(values, model))


def variant_checksum(values: Mapping[str, float], model: str) -> str:
    return sha256(canonical_json([model, {name: float(value) for name, value in values.items()}]))


class Operation(Record):
    operation_id: str
    target_layer: Literal["scene"] = "scene"
    action: Literal["set_value"] = "set_value"
    prim_path: str
    axis: str
    value: float


class Parent(Record):
    evidence_id: str
    kind: Literal["variant"] = "variant"
    uri: str
    checksum: Digest


class MutationPlan(Record):
    """In the form of upstream's mutation plan. It changes no file."""

    id: str
    version: Literal["1.0"] = "1.0"
    validate_only: bool
    operations: tuple[Operation, ...]
    rollback_notes: str
    evidence: tuple[Parent]


def plan_mutation(id: str, parent: PointVariant, changes: Mapping[str, float]) -> MutationPlan:
    undo = (
        f"set {axis} back to {parent.values[axis]:.6g}" if axis in parent.values else f"remove {axis}"
        for axis in changes
    )
    return MutationPlan(
        id=id,
        validate_only=True,
        operations=[
            Operation(operation_id=f"{id}-{axis}", prim_path="/World", axis=axis, value=value)
            for axis, value in changes.items()
        ],
        rollback_notes=f"To return to {parent.id}, {' and '.join(undo)}.",
        evidence=[Parent(evidence_id=parent.id, uri=f"urn:envassay:variant:{parent.id}", checksum=parent.checksum)],
    )


def mutated(parent: PointVariant, plan: MutationPlan, model: str) -> PointVariant:
    return point_variant(plan.id, parent.values | {step.axis: step.value for step in plan.operations}, model)


class VariantCheck(Record):
    """The oracle's episodes on one variant."""

    variant: PointVariant
    episodes: int
    successes: int
    steps: float
    """The mean length of its episodes."""
    closest: float
    """The median of the least distance between the tool and the grasp, in metres."""
    clearance: float | None
    """By how much the open gripper is wider than the grasp."""
    seen: bool | None
    """Whether the camera had a clear view of the affordance in most episodes. None if the policy gets no images."""
    ended_by: tuple[str, ...]
    by_learner: bool = False
    """Whether a trained policy stood in for the oracle."""
    idle_ended_by: tuple[str, ...] = ()
    """The failures that end all of its starts while nothing acts. Only a project without an oracle measures them."""


class Variants(Stored):
    """Each end of each axis that varies, with the other axes in their middle."""

    images: bool
    """Whether the policy sees any."""
    checks: tuple[VariantCheck, ...]


class VariantPool(Stored):
    """The candidates for replay. It is empty unless the curriculum replays."""

    checks: tuple[VariantCheck, ...]


class Mutation(Record):
    plan: MutationPlan
    check: VariantCheck


class ProxyList(Stored):
    """Variants in which the goal and something that went with it in training part ways."""

    parent: PointVariant
    variants: dict[Proxy, tuple[Mutation, ...]]
    untested: dict[Proxy, str]
    """Why a proxy has no variants in this scene."""


class PhaseRun(Record):
    episodes: int
    width: float
    """The narrowest middle share of the distributions that holds every episode which started from home."""


class CurriculumRun(Record):
    """Counted from the contexts that the environment held, and not from what the curriculum asked for."""

    episodes: int
    phases: tuple[PhaseRun, ...] = ()
    """Those of the schedule, and then the whole distribution."""
    plays: dict[Digest, int] = Field(default_factory=dict)
    """Episodes by the checksum of their variant."""
    regrets: dict[Digest, float] = Field(default_factory=dict)
    """The last estimates."""
    edits: tuple[Mutation, ...] = ()
