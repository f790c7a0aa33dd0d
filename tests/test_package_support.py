"""Small packages to corrupt, shared by the package tests."""

import json
import shutil

import numpy as np
import trimesh

from envassay.assets.model import AssetModel, Drive, Inertial, Joint, Link
from envassay.manifests.evidence.asset import Grasp
from envassay.manifests.inputs.measurements import Measurements
from envassay.manifests.record import file_sha256
from envassay.upstream.seals import ISAAC, MASS
from envassay.upstream.writing.package import attest_package, draft_package

SIMREADY = "manifests/simready-asset-manifest.json"
PHYSICS = "manifests/physics-articulation-manifest.json"
MATERIAL = "manifests/material-inference-manifest.json"
NONVISUAL = "manifests/nonvisual-material-manifest.json"
CHECKSUMS = "evidence/checksums.json"

KEYS = {
    MASS.key_variable: "public-fixture-physics-key-not-a-secret-0001",
    ISAAC.key_variable: "public-fixture-runtime-key-not-a-secret-0001",
}
MEASURED = {
    "mass": {"value": 0.2, "range": [0.18, 0.23], "unit": "kg", "method": "measured"},
    "friction": {"value": 0.9, "range": [0.7, 1.1], "method": "assumed"},
    "accept_proposals": True,
}


def measurements(**changes):
    return Measurements.model_validate(MEASURED | changes)


def box_link(name, size=0.05, at=(0, 0, 0), mass=None):
    box = trimesh.creation.box([size] * 3).apply_translation(at)
    inertial = Inertial(mass, np.array(at, dtype=float), np.eye(3) * mass * size**2 / 8) if mass else None
    return Link(name, (box,), (box,), inertial)


def block(mass=None):
    return AssetModel("block", (box_link("block", mass=mass),), losses=("Colours are left out.",))


def chest(masses=(3.0, 1.0)):
    links = (box_link("case", 0.2, mass=masses[0]), box_link("lid", 0.1, (0, 0, 0.15), mass=masses[1]))
    hinge = Joint("hinge", "hinge", "case", "lid", np.array([0.05, 0, 0.1]), np.eye(3)[1], (0, 1.5), Drive(0, 0.1, 4))
    return AssetModel("chest", links, (hinge,))


def grasp(name):
    pose = {"pos": (0, 0, 0), "quat": (0, 1, 0, 0), "width": 0.05, "confidence": 0.8}
    return Grasp(source="draft", status="proposal", validated=False, method="antipodal", id=name, **pose)


def drafted(folder, model=None):
    folder.mkdir(exist_ok=True)
    source = folder / "scan.stl"
    source.write_bytes(b"scan")
    draft_package(folder / "asset", model or block(), [grasp("top"), grasp("side")], source)
    return folder / "asset"


def attested(folder, model=None):
    root = drafted(folder, model)
    attest_package(root, measurements(), "Ada")
    return root


def upstream_copy(data, name, folder):
    root = folder / name
    shutil.copytree(data / "upstream" / name, root, copy_function=shutil.copyfile)
    for path in (root, *root.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    return root


def set_keys(monkeypatch, present):
    for variable, key in KEYS.items():
        monkeypatch.setenv(variable, key if present else "")


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def edit(root, path, field, value):
    """Sets one dotted field of a JSON file, and brings the recorded digests up to date."""
    document = json.loads((root / path).read_text())
    *parents, last = (int(part) if part.isdigit() else part for part in field.split("."))
    node = document
    for part in parents:
        node = node[part]
    node[last] = value
    (root / path).write_text(json.dumps(document))
    relist(root)


def edit_text(root, path, old, new):
    text = (root / path).read_text()
    assert old in text
    (root / path).write_text(text.replace(old, new))
    relist(root)


def relist(root):
    """Recomputes every unsigned digest, as anyone who edits a package can."""
    lists = [(path, "evidence", "uri", "checksum") for path in (SIMREADY, PHYSICS, MATERIAL)]
    for path, key, name, digest in (*lists, (CHECKSUMS, "files", "path", "sha256")):
        document = json.loads((root / path).read_text())
        for entry in document[key]:
            if (root / entry[name]).is_file():
                entry[digest] = file_sha256(root / entry[name])
        (root / path).write_text(json.dumps(document))
