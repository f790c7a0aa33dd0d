"""Faults of a scene with several objects, each of which touches only the second one."""

from pathlib import Path

import torch

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.manifests.inputs.folders import read_request
from envassay.mdp.axes.mass import AssetMass
from envassay.mdp.monitors import Monitors
from tests.faults.harness import Case
from tests.faults.patches import around
from tests.faults.reward_faults import SUCCESS, term

PLINTH = slice(6, 9)
"""The plinth's place among the points that the workspace monitor watches."""


def edit_the_second_package(project: Path) -> None:
    shape = next((project / "asset-2").rglob("*.usda"))
    shape.write_text(shape.read_text() + "\n# edited\n")


def forget_the_second_friction(project: Path) -> None:
    mass = {"value": 0.3, "range": [0.25, 0.35], "unit": "kg", "method": "example"}
    update_yaml(project / "measurements.yaml", {"objects": {"plinth": {"mass": mass}}})
    attest_project(project, "the benchmark")


def let_the_starts_overlap(project: Path) -> None:
    scene = read_request(project).scene
    gap = abs(scene.objects["plinth"].xy[1] - scene.object_xy[1])
    update_yaml(project / "request.yaml", {"scene.objects.plinth.spread": gap})


@around(AssetMass, "apply")
def only_the_first_mass_varies(original, axis, setup, value):
    if axis.layout.focus == axis.layout.scene.object:
        original(axis, setup, value)


@around(Monitors, "__init__")
def workspace_ignores_the_second_object(original, monitors, *args):
    original(monitors, *args)
    monitors.half[PLINTH] = torch.inf


def stacking(name: str, gate: str, check: str, **how) -> Case:
    return Case(f"stack: {name}", gate, check, example="stack", **how)


ENTITY_FAULTS = [
    stacking("the second package is edited", "lineage", "checksums", edit=edit_the_second_package),
    stacking("the second object has no friction", "reconciliation", "friction", edit=forget_the_second_friction),
    stacking(
        "the objects can start inside each other", "reset-feasibility", "penetration", edit=let_the_starts_overlap
    ),
    stacking(
        "the second mass never varies",
        "randomisation-realised",
        "frozen-across-worlds",
        patch=only_the_first_mass_varies,
    ),
    stacking("the workspace ignores the second object", "safety", "trip", patch=workspace_ignores_the_second_object),
    stacking(
        "holding it over the target pays",
        "reward-audit",
        "keep-hold",
        request={"rewards": SUCCESS | {"culprit": term("closeness", 1)}},
    ),
]
