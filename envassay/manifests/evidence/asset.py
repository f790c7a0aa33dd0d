"""What an asset package establishes, in SI units and independent of how upstream spells it."""

import math
from typing import Literal

from envassay.manifests.inputs.axes import Distribution
from envassay.manifests.record import Digest, Quat, Record, Stored, Vec3

CHECKSUMS_PATH = "evidence/checksums.json"
"""The file in which a package lists the digests of its other files."""

# USD stores single precision, and people round to five digits or so.
RELATIVE_TOLERANCE = 1e-4


def agree(a: float, b: float, floor: float = 1e-12) -> bool:
    return math.isclose(a, b, rel_tol=RELATIVE_TOLERANCE, abs_tol=floor)


class Cited(Record):
    """A fact with the manifest field it was read from."""

    source: str
    """For example `physics-articulation-manifest:mass_properties[0]`."""
    status: str
    """The status word as recorded, or why a recorded validation does not hold."""
    validated: bool
    method: str


class Quantity(Cited):
    value: float
    range: tuple[float, float] | None
    unit: str
    distribution: Distribution = "uniform"


class Grasp(Cited):
    """A tool pose in the asset's frame: z is the approach direction, and the jaws close along y."""

    id: str
    pos: Vec3
    quat: Quat
    width: float
    confidence: float
    link: str | None = None


class Viewpoint(Cited):
    """Where a camera should be, and the point on the surface that it should see, in the asset's frame."""

    id: str
    pos: Vec3
    target: Vec3


class Placements(Cited):
    positions: tuple[Vec3, ...]
    """Of copies of the asset, in the layout's frame."""


class RecordedJoint(Cited):
    name: str
    kind: Literal["hinge", "slide", "fixed"]
    range: tuple[float, float] | None
    """Radians or metres."""
    has_drive: bool
    link: str | None
    """The one that it moves."""


class ManifestState(Record):
    name: str
    path: str
    digest: Digest | None
    """None when the manifest is absent."""
    status: str
    reasons: tuple[str, ...] = ()


class DigestMismatch(Record):
    path: str
    recorded_in: str
    recorded: str | None
    """None for a file that is consumed but not listed."""
    actual: str | None
    """None for a file that is listed but absent."""


class Seal(Record):
    subject: Literal["mass", "isaac-runtime"]
    path: str
    state: Literal["valid", "invalid", "unverified"]
    key_variable: str
    detail: str


class Disagreement(Record):
    """Two places in the package that state the same thing differently."""

    field: str
    message: str
    recorded: float | None = None
    found: float | None = None


class ForeignRuntime(Record):
    """Runtime evidence for an engine that envassay does not run. It never stands in for a backend."""

    engine: str
    status: str
    physics_dt: float
    path: str


class Origin(Record):
    """What a drafted package was made from."""

    name: str
    digest: Digest
    kind: Literal["file", "package", "revision", "log", "posterior"]


class Vouched(Record):
    """What a drafted package says that it was attested with."""

    by: str
    quantities: dict[str, Quantity]
    """By their entries in measurements.yaml, before any posterior."""
    layout: tuple[tuple[float, float], ...]
    posterior: str | None
    accepted: tuple[str, ...]
    """Out of `geometry`, `viewpoints` and the ids of drafted grasps."""


class AssetEvidence(Stored):
    asset_id: str
    usd_root: str
    """Relative to the package."""
    fingerprint: Digest
    """Of every file in the package."""
    profile: tuple[str, str]
    """SimReady profile id and version."""
    manifests: tuple[ManifestState, ...]
    """The consumed manifests."""
    files_checked: int
    mismatches: tuple[DigestMismatch, ...]
    seals: tuple[Seal, ...]
    disagreements: tuple[Disagreement, ...]
    geometry: Cited
    """The shapes and colliders."""
    mass: Quantity | None
    friction: Quantity | None
    grasps: tuple[Grasp, ...]
    joints: tuple[RecordedJoint, ...]
    viewpoints: tuple[Viewpoint, ...]
    layout: Placements | None
    nonvisual: dict[str, Quantity]
    """Those that a sensor model can use, in SI units."""
    inferred: dict[str, Quantity]
    """An accepted posterior's axes, besides mass and friction."""
    scenarios: tuple[str, ...]
    foreign_runtimes: tuple[ForeignRuntime, ...]
    origins: tuple[Origin, ...]
    unused: tuple[str, ...]
    """A sentence for each thing that was read and that the environment does not use, import losses included."""
    vouched: Vouched | None = None
    """None for a package that nobody attested, or whose files do not match their digests."""
    volume: float | None = None
    """Of its convex hull, in m³. Gate set 1 recorded none."""


class FurtherEvidence(Stored):
    """What the packages of the objects besides the first establish, by name."""

    objects: dict[str, AssetEvidence]
