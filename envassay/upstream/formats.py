"""The files of an Asset Factory Blueprint project, with only the fields that envassay reads."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from envassay.manifests.evidence.asset import ForeignRuntime, Origin, Quantity

SIMREADY = "simready-asset-manifest"
PHYSICS = "physics-articulation-manifest"
MATERIAL = "material-inference-manifest"
NONVISUAL = "nonvisual-material-manifest"
LAYOUT = "asset-layout-manifest"

PROMOTED = frozenset({"validated", "released"})
ACCEPTED = PROMOTED | {"pass", "passed", "approved", "authored", "accepted"}

# Strict, so that `true` is not read as 1.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
PositiveNumber = Annotated[Number, Field(gt=0)]
Magnitude = Annotated[Number, Field(ge=0)]
Triple = tuple[Number, Number, Number]
Quadruple = tuple[Number, Number, Number, Number]


def manifest_path(name: str) -> str:
    return f"manifests/{name}.json"


class Open(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Reviewed(Open):
    """A record whose status sits under one of several keys."""

    validation_status: str | None = None
    status: str | None = None
    review_status: str | None = None
    authoring_status: str | None = None

    @property
    def stated_status(self) -> str:
        """Return the first status given, unless another key holds an outright refusal."""
        statuses = (self.validation_status, self.status, self.review_status, self.authoring_status)
        given = [status for status in statuses if status]
        refusals = [status for status in given if status in ("blocked", "rejected")]
        if refusals:
            return refusals[0]
        return given[0] if given else "unstated"

    @property
    def accepted(self) -> bool:
        return self.stated_status in ACCEPTED


class ListedFile(Open):
    path: str
    sha256: str


class ChecksumList(Open):
    algorithm: Literal["sha256"] = "sha256"
    files: tuple[ListedFile, ...]


class UpstreamEvidenceItem(Open):
    evidence_id: str
    uri: str
    checksum: str


class DraftExtension(Open):
    """Marks a package that envassay drafted."""

    format_version: Literal[1]
    origins: tuple[Origin, ...] = ()
    losses: tuple[str, ...] = ()
    foreign_runtimes: tuple[ForeignRuntime, ...] = ()
    inferred: dict[str, Quantity] = Field(default_factory=dict)


class UpstreamExtensions(Open):
    envassay: DraftExtension | None = None


class UpstreamManifest(Reviewed):
    asset_id: str = ""
    blocked_reasons: tuple[str, ...] = ()
    evidence: tuple[UpstreamEvidenceItem, ...] = ()
    extensions: UpstreamExtensions = Field(default_factory=UpstreamExtensions)


class Profile(Open):
    profile_id: str
    profile_version: str


class ReportLink(Open):
    report_path: str | None = None
    report_sha256: str | None = None


class Conformance(Open):
    runtime_validation: ReportLink = Field(default_factory=ReportLink)


class SimreadyManifest(UpstreamManifest):
    usd_root_path: str = Field(min_length=1)
    usd_layer_stack: tuple[str, ...] = ()
    units_policy: str
    axis_policy: str
    simready_profile: Profile
    simready_conformance: Conformance = Field(default_factory=Conformance)
    isaac_sim_load_check: ReportLink = Field(default_factory=ReportLink)
    promotion_status: str | None = None


class Uncertainty(Open):
    """Absolute half-widths."""

    mass: Magnitude | None = None


class MassProperties(Reviewed):
    prim_path: str
    mass: PositiveNumber | None = None
    center_of_mass: Triple | None = None
    diagonal_inertia: Triple | None = None
    principal_axes: Quadruple | None = None
    method: str | None = None
    unit_policy: str | dict[str, Any] | None = None
    uncertainty: Uncertainty | None = None


class SealedMass(MassProperties):
    mass: PositiveNumber
    evidence: tuple[ListedFile, ...] = ()
    evidence_fingerprint: str = ""


class MassBinding(Open):
    """Its other fields repeat the sealed record without being signed, so they are not read."""

    attested_evidence: SealedMass | None = None


class Collider(Reviewed):
    method: str | None = None
    approximation: str | None = None


class PhysicsMaterial(Reviewed):
    static_friction: Magnitude | None = None
    dynamic_friction: Magnitude | None = None
    method: str | None = None


class JointEntry(Reviewed):
    joint_name: str
    joint_type: str
    body0: str | None = None
    body1: str | None = None
    axis: str | None = None
    local_pos0: Triple | None = None
    local_rot0: Quadruple | None = None
    local_pos1: Triple | None = None
    local_rot1: Quadruple | None = None
    lower_limit: Number | None = None
    upper_limit: Number | None = None
    limit_unit: str | None = None
    method: str | None = None


class LimitEntry(Open):
    joint_name: str
    lower_limit: Number | None = None
    upper_limit: Number | None = None
    unit: str | None = None


class DriveEntry(Open):
    joint_name: str
    type: str | None = None
    stiffness: Number | None = None
    damping: Number | None = None
    max_force: Number | None = None
    target_position: Number | None = None


class GraspPoint(Reviewed):
    grasp_id: str = Field(min_length=1)
    frame: tuple[Number, Number, Number, Number, Number, Number, Number]
    frame_space: Literal["asset"] = "asset"
    quaternion_order: Literal["wxyz"] = "wxyz"
    approach_vector: Triple
    gripper_width: PositiveNumber
    confidence: Annotated[Number, Field(ge=0, le=1)]
    link: str | None = None
    method: str | None = None


class ViewpointEntry(Reviewed):
    """Our addition: upstream records no viewpoints."""

    viewpoint_id: str
    position: Triple
    target: Triple
    method: str | None = None


class Affordances(Open):
    grasp_points: tuple[GraspPoint, ...] = ()
    viewpoints: tuple[ViewpointEntry, ...] = ()


class Scenario(Open):
    scenario: str
    status: str = ""


class PhysicsManifest(UpstreamManifest):
    colliders: tuple[Collider, ...] = ()
    physics_materials: tuple[PhysicsMaterial, ...] = ()
    mass_properties: tuple[MassProperties, ...] = ()
    joints: tuple[JointEntry, ...] = ()
    limits: tuple[LimitEntry, ...] = ()
    drives: tuple[DriveEntry, ...] = ()
    affordances: Affordances = Field(default_factory=Affordances)
    tuning_scenarios: tuple[Scenario, ...] = ()
    validation_scenarios: tuple[Scenario, ...] = ()


class PropertyRecord(Reviewed):
    """Upstream's schemas say `property_name` and `range_low`; its RL lane says `property` and `range`."""

    property_name: str = Field(validation_alias=AliasChoices("property_name", "property"))
    prim_path: str | None = None
    value: Any = None
    unit: str | None = None
    range_low: Number | None = None
    range_high: Number | None = None
    range: tuple[Number | None, Number | None] | None = None
    distribution: Any = None
    method: str | None = None


class MaterialManifest(UpstreamManifest):
    physical_property_proposals: tuple[PropertyRecord, ...] = ()


class NonvisualManifest(UpstreamManifest):
    properties: tuple[PropertyRecord, ...] = ()


class UpstreamRuntime(Open):
    physics_backend: str


class RuntimeParameters(Open):
    physics_dt: PositiveNumber


class IsaacEvidence(Open):
    status: Literal["pass", "blocked"]
    runtime_identity: UpstreamRuntime
    physics_dt: PositiveNumber
    validation_parameters: RuntimeParameters
    usd_path: str
    usd_label: str = ""
    usd_sha256: str
    package_inventory: tuple[ListedFile, ...]


class PrimEdit(Open):
    prim_path: str
    target_layer: str


class Placed(PrimEdit):
    asset_id: str = ""
    position: Triple | None = None


class LayoutManifest(Reviewed):
    placements: tuple[Placed, ...]
    method: str | None = None


class UpstreamMutationPlan(Open):
    operations: tuple[PrimEdit, ...]


UPSTREAM_RECORDS: dict[str, type[BaseModel]] = {
    SIMREADY: SimreadyManifest,
    PHYSICS: PhysicsManifest,
    MATERIAL: MaterialManifest,
    NONVISUAL: NonvisualManifest,
    "isaac-runtime-evidence": IsaacEvidence,
    LAYOUT: LayoutManifest,
    "mutation-plan": UpstreamMutationPlan,
    "physics-evidence-binding": MassBinding,
    "checksums": ChecksumList,
}
