"""Sets what the behaviour needs beside what the records hold, and assembles the ranges to train over."""

from envassay.manifests.asset import AssetEvidence, Cited, Grasp, Quantity
from envassay.manifests.design import Axis, Need, Reconciliation, RobotFiles, TaskDesign
from envassay.manifests.errors import InputError
from envassay.stages.stage import Job, stage

MEASURE = "Enter it, with a range, in measurements.yaml and run `envassay attest`."


def _accept(name: str) -> str:
    return f"Check the draft, add `{name}` to accept_proposals in measurements.yaml and run `envassay attest`."


@stage("reconcile")
def reconcile(job: Job, design: TaskDesign, asset: AssetEvidence, robot: RobotFiles) -> Reconciliation:
    embodiment, grasp = robot.embodiment, _chosen_grasp(design, asset)
    opening = embodiment.gripper.max_width
    no_grasp = " ".join(note for note in asset.unused if note.startswith("No grasp")) or (
        "Run `envassay init NEW --asset PACKAGE --robot MODEL` to draft grasps."
    )
    needs = [
        Need(name="geometry", fact=asset.geometry, fix=_accept("geometry")),
        Need(name="mass", fact=_ranged(asset.mass), fix=MEASURE),
        Need(name="friction", fact=_ranged(asset.friction), fix=MEASURE),
        Need(name="grasp", fact=grasp and _cited(grasp), fix=_accept("grasps") if grasp else no_grasp),
        Need(name="tool_frame", fact=_robot_fact("embodiment:tool", embodiment.tool.status), fix=_accept("tool_frame")),
        Need(name="limits", fact=_robot_fact("embodiment:arm", embodiment.arm.status), fix=_accept("limits")),
        Need(name="safety", fact=_robot_fact("safety", robot.safety.status), fix=_accept("safety")),
    ]
    if embodiment.colliders:
        fact = _robot_fact("embodiment:colliders", embodiment.colliders.status)
        needs.append(Need(name="robot_colliders", fact=fact, fix=_accept("geometry")))

    conflicts = []
    if moving := [joint.name for joint in asset.joints if joint.kind != "fixed"]:
        conflicts.append(f"pick needs a free rigid object, but the asset has the joints {', '.join(moving)}")
    if grasp and grasp.width >= opening:
        conflicts.append(f"{grasp.id} is {grasp.width:.3f} m wide, but the gripper opens only {opening:.3f} m")

    placement, default = design.placement, "request:scene"
    axes = [
        Axis(
            name=name,
            unit=unit,
            range=wanted or known.range,
            provenance="evidence",
            source=known.source,
            recorded=known.range,
        )
        for name, unit, wanted, known in (
            ("mass", "kg", design.mass, asset.mass),
            ("friction", "1", design.friction, asset.friction),
        )
        if known and known.range
    ]
    for name, unit, half in (
        ("x", "m", placement.spread),
        ("y", "m", placement.spread),
        ("yaw", "rad", placement.yaw_spread),
    ):
        axes.append(Axis(name=name, unit=unit, range=(0.0 - half, half), provenance="policy_default", source=default))
    return Reconciliation(
        task=design.task,
        needs=needs,
        conflicts=conflicts,
        grasp=grasp,
        axes=axes,
        commanded_speed=design.action.step / design.timing.period,
        max_tool_speed=robot.safety.max_tool_speed,
    )


def _chosen_grasp(design: TaskDesign, asset: AssetEvidence) -> Grasp | None:
    wanted, by_id = design.placement.grasp, {grasp.id: grasp for grasp in asset.grasps}
    if wanted is None:
        return min(asset.grasps, key=lambda grasp: not grasp.validated, default=None)
    if wanted not in by_id:
        raise InputError("request.yaml", "scene.grasp", f"the asset records only: {', '.join(by_id) or 'no grasp'}")
    return by_id[wanted]


def _cited(fact: Cited) -> Cited:
    return Cited(source=fact.source, status=fact.status, validated=fact.validated, method=fact.method)


def _ranged(quantity: Quantity | None) -> Cited | None:
    return _cited(quantity) if quantity and quantity.range else None


def _robot_fact(source: str, status: str) -> Cited:
    return Cited(source=source, status=status, validated=status == "validated", method="derived_from_geometry")
