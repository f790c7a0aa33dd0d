"""The sections that say what the evidence covers and what it does not."""

from envassay.cards.blocks import Block, Bullets, Table, Text, in_words, joined
from envassay.cards.document import Section
from envassay.cards.reliance import unprovided
from envassay.manifests.evidence.simulation import LoadCheck, ObservationEvidence, ScriptedEpisodes
from envassay.manifests.inputs.design import Reconciliation, Scene
from envassay.manifests.inputs.request import CUSTOM
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.ledger import Ledger
from envassay.manifests.store.packages import asset_records, evidence_of

NOT_CHECKED = (
    "Anything on a real robot. Every figure here comes from simulation.",
    "Several axes beyond their ranges at once, and any proxy for the goal besides those of the proxy audit.",
    "Perception. Poses come from the simulator and images from its own renderer, with the stated noise and delay.",
)
WORTH_VARYING = (
    *("centre of mass", "contact stiffness", "joint damping", "joint friction", "drive stiffness", "drive damping"),
    *("latency", "scale"),
)
WORTH_VARYING_WITHOUT_AN_ASSET = ("payload", "joint damping", "joint friction", "motor strength", "latency")
NO_MEASUREMENT = {"example": "an example value", "assumed": "an assumed value"}
UNMEASURED = {
    "example": "Example values, not measurements",
    "assumed": "Assumed, not measured",
    "derived_from_geometry": "Derived from geometry and accepted, not measured",
}


def scope_sections(ledger: Ledger) -> list[Section]:
    request = ledger.request
    scene = ledger.require(Scene)
    robot = scene.embodiment
    parts = "a mobile base" if robot.base else f"{len(robot.joints)} joints"
    if robot.feet:
        parts += f" in {len(robot.feet)} legs"
    parts += "".join(f", jaws that open {gripper.max_width * 1000:.0f} mm" for gripper in robot.grippers.values())
    assets = ", ".join(asset.asset_id for asset in evidence_of(ledger))
    on_assets = f" on the asset{'s' if request.scene.objects else ''} {assets}" if assets else ""
    task = f"Training {request.task} policies for the robot {robot.name} ({parts}){on_assets}. {scene.plan.success}"
    task = f"{task} {commanded(ledger)}".strip()
    if scene.travel:
        task += f" The joint is {scene.travel.joint.partition('/')[2]}."
    if not request.has_oracle:
        task += " It has no oracle: the planner and the best trained policy stood in for one."
    elif request.oracle:
        task += f" The oracle is the project's own, {request.oracle}."
    outside = [
        *request.out_of_scope,
        "Any other robot, gripper, object, resting pose, physics engine or time step.",
        "Showing that a policy is safe to deploy.",
    ]
    load = ledger.find(LoadCheck, ledger.backends[0])
    scenarios = load.scenarios if load else {}
    skipped = [f"The package's scenario {name}, which was not run." for name, ran in scenarios.items() if not ran]
    others = [entity.name for entity in scene.entities if entity.kind != "robot"]
    skipped.append(f"Anything in the robot's workspace besides {joined(others)}.")
    scripted = ledger.require(ScriptedEpisodes, ledger.backends[0])
    if scene.tracks and scripted.horizon < scene.design.timing.steps(scene.design.timing.episode_seconds):
        commands = ", or at slow commands" if scene.plan.command.term == "velocity" else ""
        skipped.append(
            f"What the reward pays the cheats and the planner after an episode's first {scripted.horizon} steps, "
            f"under any pushes{commands}. There only the trained policies tried it."
        )
    if scene.safety.legal_contacts is None:
        skipped.append("The robot colliding with itself, since robot/safety.yaml lists no legal_contacts.")
    return [
        Section("Intended use", [Text(text) for text in (request.intended_use, task) if text.strip()], ["Request"]),
        Section("Out of scope", [Bullets(outside)]),
        Section("Not checked", [Bullets([*NOT_CHECKED, *skipped])]),
        Section("Loosened thresholds", loosened_thresholds(ledger), ["Request"]),
    ]


def shown_floor(ledger: Ledger) -> float:
    """Give the success rate below which a page calls a result weak. A loosened floor must not hide one."""
    return max(ledger.settings.thresholds.min_success_iqm, Thresholds().min_success_iqm)


def loosened_thresholds(ledger: Ledger) -> list[Block]:
    loosened = ledger.settings.thresholds.loosened()
    if not loosened:
        return [Text("None. Every threshold is the default or stricter.")]
    rows = [(name, value, default) for name, (value, default) in loosened.items()]
    return [Table(("Threshold", "Used", "Default"), rows, tones=["inconclusive"] * len(rows))]


def commanded(ledger: Ledger) -> str:
    """Say what is commanded, if that is the same in every episode."""
    request = ledger.request
    scene = ledger.require(Scene)
    if scene.plan.command.term != "constant" or scene.target or (request.task == CUSTOM and not request.command):
        return ""
    names = joined([name.replace("_", " ") for name in scene.plan.payload])
    unit = " m" if list(scene.plan.payload) in (["lift_height"], ["position_xy"]) else ", in SI units"
    return f"The commanded {names} is {in_words(scene.plan.command.params.get('value'))}{unit}."


def record_methods(ledger: Ledger) -> dict[str, str]:
    """Say how each record was come by that the task or an observation relies on."""
    scene = ledger.require(Scene)
    read = {
        name for sensor in ledger.require(ObservationEvidence, ledger.backends[0]).sensors for name in sensor.records
    }
    read |= {axis.name for axis in scene.axes}
    needs = [need for need in ledger.require(Reconciliation).needs if need.required or need.name in read]
    methods = {need.name: need.fact.method for need in needs if need.fact}
    force = scene.grasp and scene.gripper.grip_force
    return methods | ({"grip_force": force.method} if force else {})


def unmeasured(ledger: Ledger) -> list[str]:
    methods = record_methods(ledger)
    return [
        f"{label}: {joined(names)}."
        for method, label in UNMEASURED.items()
        if (names := [name.replace("_", " ") for name, used in methods.items() if used == method])
    ]


def unmeasured_axes(ledger: Ledger) -> dict[str, str]:
    return {name: NO_MEASUREMENT[method] for name, method in record_methods(ledger).items() if method in NO_MEASUREMENT}


def _squeeze(ledger: Ledger, scene: Scene) -> str:
    force = scene.gripper.grip_force
    if force is None:
        basis = "as the robot's model has it; no force is attested"
    elif force.method in NO_MEASUREMENT:
        basis = f"against {NO_MEASUREMENT[force.method]} of {force.newtons:g} N"
    else:
        basis = f"against an attested {force.newtons:g} N"
    squeeze = ledger.require(ScriptedEpisodes, ledger.backends[0]).diagnosis.squeeze
    return f"Each jaw presses with {squeeze:.3g} N in the simulator, {basis}."


def gaps_section(ledger: Ledger) -> Section:
    scene = ledger.require(Scene)
    assets = evidence_of(ledger)
    gaps = [*unmeasured(ledger), *unprovided(ledger).values()]
    if scene.grasp:
        gaps.append(_squeeze(ledger, scene))
    if assets:
        gaps.append("Each part of an asset is rigid, and one friction coefficient serves all its contacts.")
    if scene.embodiment.feet:
        gaps.append("The ground is rigid, and has one friction coefficient throughout.")
    varied = [axis.name.replace("_", " ") for axis in scene.axes if axis.varies]
    worth_varying = WORTH_VARYING if assets else WORTH_VARYING_WITHOUT_AN_ASSET
    fixed = [what for what in worth_varying if not any(name.startswith(what) for name in varied)]
    if fixed:
        gaps.append(f"Not randomised: {', '.join(fixed)}.")
    gaps += [
        *scene.embodiment.notes,
        *dict.fromkeys(note for asset in assets for note in asset.unused),
        *(
            f"Evidence for {other.engine} ({other.status}) is recorded, and not used."
            for asset in assets
            for other in asset.foreign_runtimes
        ),
    ]
    return Section("Known sim-to-real gaps", [Bullets(gaps)], [*asset_records(ledger), "Reconciliation", "Scene"])
