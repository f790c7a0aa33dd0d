"""Sets what the behaviour needs beside what the records hold."""

from collections.abc import Collection, Iterator

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.asset import AssetEvidence, Cited, FurtherEvidence, Grasp, Quantity
from envassay.manifests.inputs.axes import axis_name
from envassay.manifests.inputs.design import Ground, Need, Plan, Reconciliation, RobotFiles, Setting, TaskDesign
from envassay.manifests.inputs.robot import Embodiment
from envassay.stages.stage import Job, stage

ALWAYS = ("geometry", "mass", "friction", "tool_frame", "limits", "safety", "robot_colliders")
"""Of these, a scene needs each that it can have."""
OPTIONAL = ("grasp", "joint", "camera", "viewpoints", "layout", "base", "target")
MEASURE = "Enter it, with a range, in measurements.yaml and run `envassay attest DIR --by NAME`."
REDRAFT = "Draft them with `envassay init NEW --asset PACKAGE --robot MODEL --task NAME`."
AUTHOR = "Give the joint limits and a drive in the asset's own file, and draft the project again."


ENTER = "Enter it in measurements.yaml and run `envassay attest DIR --by NAME`."
AN_ARM = "an arm"
MOBILE = "a mobile base"
LEGS = "a legged robot"
HAND = "a hand"

Fact = tuple[str, Cited | None, str]
"""A record's name, what is recorded, and how to get it validated."""


def _accept(name: str) -> str:
    return (
        "Check the drafts, set `accept_proposals: true` in measurements.yaml and run `envassay attest DIR --by NAME`. "
        f"Or add only `{name}` to the list there."
    )


@stage("reconcile")
def reconcile(
    job: Job,
    design: TaskDesign,
    asset: AssetEvidence | None,
    further: FurtherEvidence | None,
    ground: Ground | None,
    robot: RobotFiles,
) -> Reconciliation:
    from envassay.mdp.user_code import UserCode
    from envassay.tasks.catalogue import behaviour_of

    embodiment = robot.embodiment
    code = UserCode({path: job.store.get(digest) for path, digest in design.code.items()})
    behaviour = behaviour_of(design, embodiment, _natural_setting(embodiment, asset), code)
    if unknown := set(behaviour.needs) - {*ALWAYS, *OPTIONAL}:
        raise InputError("request.yaml", "task", f"needs {min(unknown)!r}; a behaviour may need {', '.join(OPTIONAL)}")
    plan = behaviour.plan(design)
    required = {*ALWAYS, *behaviour.needs}
    required |= {"grasp", "joint", "drive"} if plan.setting == "articulated" else set()
    required |= {"layout"} if any(term.term == "layout_placement" for term in plan.resets.values()) else set()
    required |= {"layout", "base"} if plan.setting == "layout" else set()
    grasp = _chosen_grasp(design, asset) if asset and "grasp" in required else None
    facts = [*(_facts(asset, grasp) if asset else _without_an_asset(embodiment, ground)), *_robot_facts(robot)]
    facts += [(name, _cited(known), ENTER) for name, known in (asset.nonvisual if asset else {}).items()]
    needs = [Need(name=name, fact=fact, fix=fix, required=name in required) for name, fact, fix in facts]
    for name, evidence in further.objects.items() if further else ():
        needs += _needs_of_a_further_object(name, evidence)
    steps_its_tool = any(term.term in ("task_space", "base_velocity") for term in plan.actions.values())
    return Reconciliation(
        task=design.task,
        plan=plan,
        needs=needs,
        conflicts=list(_conflicts(design, plan, required, asset, embodiment, grasp)),
        grasp=grasp,
        commanded_speed=design.action.step / design.timing.period if steps_its_tool or embodiment.arm else 0.0,
        max_tool_speed=robot.safety.max_tool_speed,
    )


def _natural_setting(robot: Embodiment, asset: AssetEvidence | None) -> Setting:
    """Say what kind of scene a robot and an asset make, for a custom task."""
    if robot.floating:
        return "ground"
    if asset is None:
        return "bare"
    if robot.base:
        return "layout"
    if any(joint.kind != "fixed" for joint in asset.joints):
        return "articulated"
    return "table" if robot.arm else "hand"


def _without_an_asset(robot: Embodiment, ground: Ground | None) -> Iterator[Fact]:
    yield "geometry", _robot_fact("embodiment:shapes", robot.shapes or "proposal"), _accept("geometry")
    if ground:
        yield "friction", _ranged(ground.friction), MEASURE


def _needs_of_a_further_object(name: str, evidence: AssetEvidence) -> Iterator[Need]:
    measure = (
        f"Enter it, with a range, under objects.{name} in measurements.yaml and run `envassay attest DIR --by NAME`."
    )
    yield Need(name=axis_name(name, "geometry"), fact=evidence.geometry, fix=_accept("geometry"), required=True)
    yield Need(name=axis_name(name, "mass"), fact=_ranged(evidence.mass), fix=measure, required=True)
    yield Need(name=axis_name(name, "friction"), fact=_ranged(evidence.friction), fix=measure, required=True)


def _facts(asset: AssetEvidence, grasp: Grasp | None) -> Iterator[Fact]:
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
    yield "layout", asset.layout and _cited(asset.layout), ENTER


def _robot_facts(robot: RobotFiles) -> Iterator[Fact]:
    embodiment = robot.embodiment
    camera = embodiment.camera
    groups = embodiment.joint_groups.values()
    limits = "validated" if all(group.status == "validated" for group in groups) else "proposal"
    tools = [tool.status for tool in (embodiment.tool, *(group.tool for group in groups)) if tool]
    # A moving base without a tool has its own frame in that place, which is accepted with its joints.
    frames = limits if not tools else "proposal" if "proposal" in tools else "validated"
    yield "tool_frame", _robot_fact("embodiment:tool", frames), _accept("tool_frame" if tools else "limits")
    yield "limits", _robot_fact("embodiment:arm" if embodiment.arm else "embodiment:groups", limits), _accept("limits")
    yield "safety", _robot_fact("safety", robot.safety.status), _accept("safety")
    fix = _accept("camera") if camera else "Describe it under `camera` in robot/embodiment.yaml."
    yield "camera", _robot_fact("embodiment:camera", camera.status) if camera else None, fix
    if embodiment.colliders:
        yield "robot_colliders", _robot_fact("embodiment:colliders", embodiment.colliders.status), _accept("geometry")


def _conflicts(
    design: TaskDesign,
    plan: Plan,
    required: Collection[str],
    asset: AssetEvidence | None,
    robot: Embodiment,
    grasp: Grasp | None,
) -> Iterator[str]:
    task = design.task
    placement = design.placement
    moving = [joint.name for joint in asset.joints if joint.kind != "fixed"] if asset else []
    if moving and plan.setting in ("table", "hand"):
        yield f"{task} needs a free rigid object, but the asset has the joints {', '.join(moving)}"
    needed = {"layout": MOBILE, "ground": LEGS, "hand": HAND}.get(plan.setting, AN_ARM)
    drafted = MOBILE if robot.base else LEGS if robot.floating else AN_ARM if robot.arm else HAND
    if needed != drafted and plan.setting != "bare":
        yield f"{task} needs {needed}, which {robot.name} was not drafted as"
    elif "grasp" in required and robot.gripper is None:
        yield f"{task} needs a gripper, and {robot.name} has none"
    if (asset is None) != (plan.setting in ("ground", "bare")):
        yield f"{task} {'takes no asset' if asset else 'needs an asset, and the request names none'}"
    if asset and robot.whole_scene != bool(placement.object):
        yield "scene.object names the asset's body in a whole scene, and has no meaning in any other"
    if "target" in required and not placement.target:
        yield f"{task} needs scene.target, the entity to put the object on"
    if placement.terrain and plan.setting != "ground":
        yield "scene.terrain is for a legged robot"
    if plan.setting == "ground" and not robot.feet:
        yield f"{task} needs feet, and no group of {robot.name} has one"
    if grasp and robot.gripper and grasp.width >= robot.gripper.max_width:
        yield f"{grasp.id} is {grasp.width:.3f} m wide, but the gripper opens only {robot.gripper.max_width:.3f} m"
    if grasp and robot.gripper and grasp.width <= (gap := robot.gripper.openings[0].width):
        yield f"{grasp.id} is {grasp.width:.3f} m wide, but the gripper closes only to {gap:.3f} m"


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
