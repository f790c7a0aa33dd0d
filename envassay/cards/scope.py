"""The sections that say what the evidence covers and what it does not."""

from envassay.cards.document import Block, Bullets, Section, Table, Text
from envassay.manifests.asset import AssetEvidence
from envassay.manifests.design import Reconciliation, Scene
from envassay.manifests.evidence import LoadCheck, ScriptedEpisodes
from envassay.manifests.ledger import Ledger

NOT_CHECKED = (
    "Anything on a real robot. Every figure here comes from simulation.",
    "Contact-force and joint-speed limits between control steps. Effort ceilings are enforced, and leaving the "
    "workspace ends an episode.",
    "How far a policy tolerates values outside the ranges below, and whether it relies on a proxy for the goal.",
    "Perception. Object poses come from the simulator, with the stated noise and no delay.",
)


def scope_sections(ledger: Ledger) -> list[Section]:
    request, scene, asset = ledger.request, ledger.require(Scene), ledger.require(AssetEvidence)
    success, robot = request.success, scene.embodiment
    task = (
        f"Training {request.task} policies for the robot {robot.name} ({len(robot.arm.joints)} joints, jaws that open "
        f"{robot.gripper.max_width * 1000:.0f} mm) on the asset {asset.asset_id}. Success is the object in both jaws, "
        f"off the table and at least {success.lift * 1000:.0f} mm above where it rested, "
        f"held for {success.hold_seconds:g} s."
    )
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
    loosened = ledger.request.thresholds.loosened()
    if not loosened:
        return [Text("None. Every threshold is the default or stricter.")]
    rows = [(name, value, default) for name, (value, default) in loosened.items()]
    return [Table(("Threshold", "Used", "Default"), rows, tones=["inconclusive"] * len(rows))]


def gaps_section(ledger: Ledger) -> Section:
    scene, asset = ledger.require(Scene), ledger.require(AssetEvidence)
    needs, force = ledger.require(Reconciliation).needs, scene.embodiment.gripper.grip_force
    methods = {need.name.replace("_", " "): need.fact.method for need in needs if need.fact}
    methods |= {"grip force": force.method} if force else {}
    gaps = [
        f"{label}: {', '.join(names)}."
        for method, label in (
            ("example", "Example values, not measurements"),
            ("assumed", "Assumed, not measured"),
            ("derived_from_geometry", "Derived from geometry and accepted, not measured"),
        )
        if (names := [name for name, used in methods.items() if used == method])
    ]
    squeeze = ledger.require(ScriptedEpisodes, ledger.backends[0]).diagnosis.squeeze
    basis = f"against an attested {force.newtons:g} N" if force else "as the robot's model has it; no force is attested"
    gaps += [
        f"Each jaw presses with {squeeze:.3g} N in the simulator, {basis}.",
        "The object is rigid, and one friction coefficient serves against the table and the jaws.",
        "Centre of mass, contact stiffness, drive gains and latency are not randomised.",
        *scene.embodiment.notes,
        *asset.unused,
        *(
            f"Evidence for {other.engine} ({other.status}) is recorded, and not used."
            for other in asset.foreign_runtimes
        ),
    ]
    return Section("Known sim-to-real gaps", [Bullets(gaps)], ["AssetEvidence", "Reconciliation", "Scene"])
