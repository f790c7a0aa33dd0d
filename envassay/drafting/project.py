"""A new project from an asset and a robot."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from importlib.resources import as_file, files
from pathlib import Path

from envassay.assets import names
from envassay.assets.kinematics import ArmKinematics
from envassay.assets.model_file import copy_model
from envassay.assets.package import inspect_package
from envassay.assets.robot import simulated_robot
from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml, write_yaml
from envassay.drafting.embodiment import draft_embodiment
from envassay.drafting.grasps import draft_grasps, resting_poses
from envassay.drafting.package import draft_package, source_model
from envassay.drafting.placement import Layout, draft_layout
from envassay.manifests import folders
from envassay.manifests.errors import InputError
from envassay.manifests.measurements import measurements_template
from envassay.manifests.request import Runtime
from envassay.tasks.blueprint import BEHAVIOURS

SIGNERS_HEADING = """\
# Who may approve a release: one reviewer a line, as in git's allowed signers file.
# A name, then the contents of their Ed25519 .pub file:
#   reviewer@example.com ssh-ed25519 AAAA...
"""


@dataclass(frozen=True)
class Drafted:
    summary: list[str]
    warnings: list[str]


def draft_project(destination: Path, asset: Path, robot: Path, task: str = "pick", unit: str | None = None) -> Drafted:
    """Built beside the destination and moved into place, so that a failure leaves nothing behind."""
    _require_behaviour(task, "--task")
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise InputError(destination, None, "already exists; choose a new or empty folder")
    if asset.is_dir() and destination.resolve().is_relative_to(asset.resolve()):
        raise InputError(destination, None, "is inside the asset's package, which is never written to")
    destination.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=destination, prefix=".drafting-") as name:
            drafted = _draft(Path(name), destination.resolve().name, asset, robot, task, unit)
            for entry in Path(name).iterdir():
                entry.rename(destination / entry.name)
    except InputError as error:
        destination.rmdir()
        if ".drafting-" in error.file:
            raise InputError(robot, error.field, error.message) from None
        raise
    return drafted


def create_example(destination: Path, name: str) -> Drafted:
    """Examples take the same path as a user's own files."""
    _require_behaviour(name, "--example")
    with as_file(files("envassay.examples") / name) as source:
        drafted = draft_project(destination, source / "block.usda", source / "arm.xml", name)
        shutil.copyfile(source / folders.MEASUREMENTS, destination / folders.MEASUREMENTS)
    update_yaml(
        destination / folders.REQUEST,
        {"name": f"{name}-example", "intended_use": "An example of envassay's gates, on an invented arm and block."},
    )
    attest_project(destination, "envassay (example values)")
    return drafted


def _require_behaviour(name: str, flag: str) -> None:
    if name not in BEHAVIOURS:
        raise InputError(flag, None, f"{name!r} is not available; choose from {', '.join(BEHAVIOURS)}")


def _draft(project: Path, name: str, asset_path: Path, robot_path: Path, task: str, unit: str | None) -> Drafted:
    asset = source_model(asset_path, unit)
    folder = project / folders.ROBOT
    robot = draft_embodiment(copy_model(robot_path, folder), folder)
    embodiment, gripper, warnings = robot.embodiment, robot.embodiment.gripper, []

    resting, grasps = (resting_poses(asset)[0], []) if asset.joints else draft_grasps(asset, gripper, robot.open_hand)
    if not grasps:
        why = "the asset is articulated" if asset.joints else f"jaws that open {gripper.max_width:.3f} m fit it nowhere"
        asset = replace(asset, losses=(*asset.losses, f"No grasp was drafted: {why}."))
    draft_package(project / "asset", asset, grasps, asset_path)
    evidence = inspect_package(project / "asset")
    grasp = next(iter(evidence.grasps), None)
    if grasp and grasp.validated:
        resting = resting_poses(asset)[0]

    arm = ArmKinematics(simulated_robot(folder, embodiment).compile(), embodiment, names.TOOL)
    layout = draft_layout(arm, robot.poses, gripper, asset, resting, grasp)
    if grasp and not layout.reachable:
        warnings.append("No place on the table lets the arm reach the grasp from every start; the nearest was taken.")

    checked = "Drafted from the robot's model. Correct it here; `envassay attest` sets each status."
    write_yaml(folder / folders.EMBODIMENT, checked, embodiment.model_dump(mode="json", exclude_none=False))
    write_yaml(folder / folders.SAFETY, checked, layout.safety.model_dump(mode="json"))
    _write_request(project / folders.REQUEST, name, task, layout)
    (project / folders.MEASUREMENTS).write_text(measurements_template(evidence), encoding="utf-8")
    (project / folders.SIGNERS).write_text(SIGNERS_HEADING, encoding="utf-8")
    (project / ".gitignore").write_text(f"{folders.OUT}/\n", encoding="utf-8")
    x, y = layout.placement.object_xy
    summary = [
        f"Arm: {len(embodiment.arm.joints)} joints, with the tool frame on {embodiment.tool.body}.",
        f"Gripper: driven by {gripper.driven}, opening {gripper.max_width * 1000:.0f} mm.",
        f"Asset: {evidence.asset_id}, placed at x = {x:.2f} m, y = {y:.2f} m.",
        *(f"Grasp {g.id}: {g.width * 1000:.0f} mm wide ({g.status})." for g in evidence.grasps),
    ]
    return Drafted(summary, [*embodiment.notes, *evidence.unused, *warnings])


def _write_request(path: Path, name: str, task: str, layout: Layout) -> None:
    rewards = BEHAVIOURS[task].rewards
    heading = "What to build and how to judge it. A `rewards:` block replaces the behaviour's defaults, which are:\n"
    heading += "rewards:\n" + "".join(f"  {n}: {{term: {t.term}, weight: {t.weight}}}\n" for n, t in rewards.items())
    request = {
        "format_version": 1,
        "name": name[:200] or "project",
        "task": task,
        "intended_use": "",
        "scene": layout.placement.model_dump(mode="json", exclude_none=True),
        "success": layout.success.model_dump(mode="json"),
        "action": layout.action.model_dump(mode="json", exclude={"turn"}),
        "runtime": Runtime().model_dump(mode="json", exclude_none=True),
    }
    write_yaml(path, heading, request)
