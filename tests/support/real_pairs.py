"""Drafts and attests a project for a robot and an object of the test data."""

from pathlib import Path

import trimesh

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.drafting.project import draft_project

ROBOTS = {
    "Panda": "robots/franka_emika_panda/panda.xml",
    "SO-101 MJCF": "robots/so101/so101_new_calib.xml",
    "SO-101 URDF": "robots/so101/so101_new_calib.urdf",
}


OBJECTS = {
    "foam brick": ("objects/061_foam_brick.stl", 0.028),
    "soup can": ("objects/005_tomato_soup_can.stl", 0.349),
    "mug": ("objects/025_mug.stl", 0.118),
    "bowl": ("objects/024_bowl.stl", 0.147),
    "cracker box": ("objects/003_cracker_box.stl", 0.411),
    "grasp_block": ("upstream/grasp_block", 0.2),
    "grasp_block_after_load_check": ("upstream/grasp_block_after_load_check", 0.2),
    "hinged_cabinet": ("upstream/hinged_cabinet", 8.0),
    "30 mm cube": (None, 0.02),
}
"""Each with its listed mass in kilograms. The cube is generated, and its mass invented."""


def draft(
    folder: Path,
    data: Path,
    robot: str,
    asset: str,
    force: float | None = None,
    task: str = "pick",
    joint: str | None = None,
) -> Path:
    """`init`, measurements.yaml and `attest`, for a project inside `folder`."""
    (source, mass) = OBJECTS[asset]
    project = folder / "project"
    if source is None:
        trimesh.creation.box((0.03, 0.03, 0.03)).export(folder / "cube.stl")
    draft_project(project, data / source if source else folder / "cube.stl", data / ROBOTS[robot], task, joint=joint)
    update_yaml(project / "request.yaml", {"runtime.backends": ["mujoco"]})
    measurements = {
        "mass": {"value": mass, "range": [0.95 * mass, 1.05 * mass], "unit": "kg", "method": "assumed"},
        "friction": {"value": 0.9, "range": [0.7, 1.1], "method": "assumed"},
        "accept_proposals": True,
    }
    update_yaml(project / "measurements.yaml", measurements)
    attest(project, force)
    return project


def attest(project: Path, force: float | None = None) -> None:
    if force:
        rated = {"value": force, "unit": "N", "method": "manufacturer_specification"}
        update_yaml(project / "measurements.yaml", {"grip_force": rated})
    attest_project(project, "the benchmark")
