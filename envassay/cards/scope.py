"""The sections that say what the evidence covers and what it does not."""

from envassay.cards.document import Block, Bullets, Section, Table, Text
from envassay.manifests.evidence.asset import AssetEvidence
from envassay.manifests.evidence.simulation import LoadCheck, ObservationEvidence, ScriptedEpisodes
from envassay.manifests.inputs.design import Reconciliation, Scene
from envassay.manifests.inputs.request import PLANNER
from envassay.manifests.store.ledger import Ledger

NOT_CHECKED = (
    "Anything on a real robot. Every figure here comes from simulation.",
    "The robot colliding with itself, and anything in its workspace besides the table and the asset.",
    "Several axes beyond their ranges at once, and any proxy for the goal besides those of the proxy audit.",
    "Perception. Poses come from the simulator and images from its colliders, with the stated noise and delay.",
)
WORTH_VARYING = (
    *("centre of mass", "contact stiffness", "joint damping", "joint friction", "drive stiffness", "drive damping"),
    *("latency", "scale"),
)


def scope_sections(ledger: Ledger) -> list[Section]:
    request = ledger.request
    scene = ledger.require(Scene)
    asset = ledger.require(AssetEvidence)
    robot = scene.embodiment
    parts = "a mobile base" if robot.base else f"{len(robot.arm.joints)} joints"
    parts += f", jaws that open {robot.gripper.max_width * 1000:.0f} mm" if robot.gripper else ""
    task = (
        f"Training {request.task} policies for the robot {robot.name} ({parts}) on the asset {asset.asset_id}. "
        f"{scene.plan.success}"
    )
    if scene.plan.command.term == "constant":
        task += (
            f" The commanded {', '.join(scene.plan.payload)} is {scene.plan.command.params.get('value')}, in SI units."
        )
    task += f" The joint is {scene.travel.joint.partition('/')[2]}." if scene.travel else ""
    if request.oracle == PLANNER:
        task += " It has no oracle: the planner and the best trained policy stood in for one."
    elif request.oracle:
        task += f" The oracle is the project's own, {request.oracle}."
    outside = [
        *request.out_of_scope,
        "Any other robot, gripper, object, resting pose, physics engine or time step.",
        "Showing that a policy is safe to deploy.",
    ]
    skipped = [
        f"The package's scenario {name}, which was not run."
        for name, ran in ledger.require(LoadCheck, ledger.backends[0]).scenarios.items()
        if not ran
    ]
    return [
        Section("Intended use", [Text(text) for text in (request.intended_use, task) if text.strip()], ["Request"]),
        Section("Out of scope", [Bullets(outside)]),
        Section("Not checked", [Bullets([*NOT_CHECKED, *skipped])]),
        Section("Loosened thresholds", loosened_thresholds(ledger), ["Request"]),
    ]


def loosened_thresholds(ledger: Ledger) -> list[Block]:
    loosened = ledger.settings.thresholds.loosened()
    if not loosened:
        return [Text("None. Every threshold is the default or stricter.")]
    rows = [(name, value, default) for name, (value, default) in loosened.items()]
    return [Table(("Threshold", "Used", "Default"), rows, tones=["inconclusive"] * len(rows))]


def unmeasured(ledger: Ledger) -> list[str]:
    scene = ledger.require(Scene)
    read = {
        name for sensor in ledger.require(ObservationEvidence, ledger.backends[0]).sensors for name in sensor.records
    }
    needs = [need for need in ledger.require(Reconciliation).needs if need.required or need.name in read]
    methods = {need.name.replace("_", " "): need.fact.method for need in needs if need.fact}
    force = scene.grasp and scene.gripper.grip_force
    methods |= {"grip force": force.method} if force else {}
    return [
        f"{label}: {', '.join(names)}."
        for method, label in (
            ("example", "Example values, not measurements"),
            ("assumed", "Assumed, not measured"),
            ("derived_from_geometry", "Derived from geometry and accepted, not measured"),
        )
        if (names := [name for name, used in methods.items() if used == method])
    ]


def gaps_section(ledger: Ledger) -> Section:
    scene = ledger.require(Scene)
    asset = ledger.require(AssetEvidence)
    gaps = unmeasured(ledger)
    force = scene.grasp and scene.gripper.grip_force
    squeeze = ledger.require(ScriptedEpisodes, ledger.backends[0]).diagnosis.squeeze
    basis = f"against an attested {force.newtons:g} N" if force else "as the robot's model has it; no force is attested"
    gaps += [f"Each jaw presses with {squeeze:.3g} N in the simulator, {basis}."] if scene.grasp else []
    varied = [axis.name.replace("_", " ") for axis in scene.axes if axis.varies]
    fixed = [what for what in WORTH_VARYING if not any(name.startswith(what) for name in varied)]
    gaps += [
        "Each part of the asset is rigid, and one friction coefficient serves against the table and the jaws.",
        *([f"Not randomised: {', '.join(fixed)}."] if fixed else []),
        *scene.embodiment.notes,
        *asset.unused,
        *(
            f"Evidence for {other.engine} ({other.status}) is recorded, and not used."
            for other in asset.foreign_runtimes
        ),
    ]
    return Section("Known sim-to-real gaps", [Bullets(gaps)], ["AssetEvidence", "Reconciliation", "Scene"])
