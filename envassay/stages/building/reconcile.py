"""Sets what the behaviour needs beside what the records hold."""

from collections.abc import Collection, Iterator

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Cited, Grasp, Quantity
from envassay.manifests.inputs.design import Need, Plan, Reconciliation, RobotFiles, TaskDesign
from envassay.manifests.inputs.robot import Embodiment
from envassay.stages.stage import Job, stage

ALWAYS = ("geometry", "mass", "friction", "tool_frame", "limits", "safety", "robot_colliders")
OPTIONAL = ("grasp", "joint", "camera", "viewpoints", "layout", "base")
MEASURE = "Enter it, with a range, in measurements.yaml and run `envassay attest`."
REDRAFT = "Draft them with `envassay init NEW --asset PACKAGE --robot MODEL --task NAME`."
AUTHOR = "Give the joint limits and a drive in the asset's own file, and draft the project again."


def _accept(name: str) -> str:
    return f"Check the draft, add `{name}` to accept_proposals in measurements.yaml and run `envassay attest`."


@stage("reconcile")
def reconcile(job: Job, design: TaskDesign, asset: AssetEvidence, robot: RobotFiles) -> Reconciliation:
    from envassay.mdp.user_code import UserCode
    from envassay.tasks.catalogue import find_behaviour

    behaviour = find_behaviour(design.task, UserCode({path: job.store.get(d) for path, d in design.code.items()}))
    if unknown := set(behaviour.needs) - {*ALWAYS, *OPTIONAL}:
        raise InputError("request.yaml", "task", f"needs {min(unknown)!r}; a behaviour may need {', '.join(OPTIONAL)}")
    plan = behaviour.plan(design)
    required = {*ALWAYS, *behaviour.needs}
    required |= {"grasp", "joint", "drive"} if plan.setting == "articulated" else set()
    required |= {"layout"} if any(term.term == "layout_placement" for term in plan.resets.values()) else set()
    required |= {"layout", "base"} if plan.setting == "layout" else set()
    grasp = _chosen_grasp(design, asset) if "grasp" in required else None
    return Reconciliation(
        task=design.task,
        plan=plan,
        needs=[
            Need(name=name, fact=fact, fix=fix, required=name in required)
            for name, fact, fix in _facts(asset, robot, grasp)
        ],
        conflicts=list(_conflicts(design.task, plan, required, asset, robot.embodiment, grasp)),
        grasp=grasp,
        commanded_speed=design.action.step / design.timing.period,
        max_tool_speed=robot.safety.max_tool_speed,
    )


def _facts(asset: AssetEvidence, robot: RobotFiles, grasp: Grasp | None) -> Iterator[tuple[str, Cited | None, str]]:
    embodiment = robot.embodiment
    camera = robot.embodiment.camera
    no_grasp = " ".join(note for note in asset.unused if note.startswith("No grasp")) or REDRAFT
    moving = [joint for joint in asset.joints if joint.kind != "fixed"]
    joint = next((joint for joint in moving if grasp is None or joint.link == grasp.link), None)
    viewpoint = min(asset.viewpoints, key=lambda view: view.validated, default=None)
    yield "geometry", asset.geometry, _accept("geometry")
    yield "mass", _ranged(asset.mass), MEASURE
    yield "friction", _ranged(asset.friction), MEASURE
    yield "grasp", grasp and _cited(grasp), _accept("grasps") if grasp else no_grasp
    for name, present in (("joint", joint and joint.range), ("drive", joint and joint.has_drive)):
        yield name, _cited(joint) if joint and present else None, _accept("geometry") if present else AUTHOR
    yield "viewpoints", viewpoint and _cited(viewpoint), _accept("viewpoints") if viewpoint else REDRAFT
    yield "layout", asset.layout and _cited(asset.layout), "Enter it in measurements.yaml and run `envassay attest`."
    yield "tool_frame", _robot_fact("embodiment:tool", embodiment.tool.status), _accept("tool_frame")
    yield "limits", _robot_fact("embodiment:arm", embodiment.arm.status), _accept("limits")
    yield "safety", _robot_fact("safety", robot.safety.status), _accept("safety")
    fix = _accept("camera") if camera else "Describe it under `camera` in robot/embodiment.yaml."
    yield "camera", _robot_fact("embodiment:camera", camera.status) if camera else None, fix
    if embodiment.colliders:
        yield "robot_colliders", _robot_fact("embodiment:colliders", embodiment.colliders.status), _accept("geometry")
    for name, known in asset.nonvisual.items():
        yield name, _cited(known), "Enter it in measurements.yaml and run `envassay attest`."


def _conflicts(
    task: str, plan: Plan, required: Collection[str], asset: AssetEvidence, robot: Embodiment, grasp: Grasp | None
) -> Iterator[str]:
    moving = [joint.name for joint in asset.joints if joint.kind != "fixed"]
    if moving and plan.setting == "table":
        yield f"{task} needs a free rigid object, but the asset has the joints {', '.join(moving)}"
    if ("base" in required) != bool(robot.base):
        yield f"{task} needs {'an arm' if robot.base else 'a mobile base'}, which {robot.name} was not drafted as"
    elif "grasp" in required and robot.gripper is None:
        yield f"{task} needs a gripper, and {robot.name} has none"
    if grasp and robot.gripper and grasp.width >= robot.gripper.max_width:
        yield f"{grasp.id} is {grasp.width:.3f} m wide, but the gripper opens only {robot.gripper.max_width:.3f} m"


def _chosen_grasp(design: TaskDesign, asset: AssetEvidence) -> Grasp | None:
    wanted = design.placement.grasp
    by_id = {grasp.id: grasp for grasp in asset.grasps}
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
