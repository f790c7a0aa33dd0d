"""The section on safety limits, and on how the trained policies kept to them."""

from envassay.cards.document import Block, Section, Table, Text
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.safety import SafetyEvidence
from envassay.manifests.inputs.design import Scene
from envassay.manifests.store.ledger import Ledger, record_name


def safety_section(ledger: Ledger) -> Section:
    scene = ledger.require(Scene)
    measured = ledger.require(Evaluation).safety
    safety = scene.safety
    joints = scene.embodiment.joints
    efforts = (min(j.servo.max_effort, safety.max_joint_effort.get(j.name, j.servo.max_effort)) for j in joints)
    limits = {
        "workspace_exit": f"{safety.workspace.low} to {safety.workspace.high} m",
        "joint_speed": ", ".join(f"{joint.max_speed:g}" for joint in joints) + " rad/s or m/s",
        "torque": ", ".join(f"{effort:g}" for effort in efforts) + " N m or N",
        "contact_force": f"{safety.max_contact_force:g} N on the robot, {safety.max_asset_force:g} N on the asset",
        "tool_speed": f"{safety.max_tool_speed:g} m/s along each axis",
    }
    rows = [
        (name, limits[name], f"{found.peak:.0%}", f"{found.violations} of {found.episodes}", f"{found.upper_bound:.2%}")
        for name, found in measured.items()
    ]
    blocks: list[Block] = [
        Text(
            "Each limit is measured at every physics substep. Passing it is a cost and ends the episode in failure, as "
            "do a joint beyond its limits and a contact that the behaviour does not allow. Every evaluation episode of "
            "every seed counts below, with nothing trimmed. The bound is exact and one-sided, and treats episodes as "
            "independent. A torque at 100% is an actuator that saturated."
        ),
        Table(
            ("Monitor", "Limit", "Peak, of the limit", "Episodes beyond it", "Rate is at most (95%)"),
            rows,
            ["inconclusive" if found.violations else "" for found in measured.values()],
        ),
    ]
    if safety.legal_contacts is not None:
        pairs = "; ".join(f"{one} with {other}" for one, other in safety.legal_contacts)
        blocks.append(Text(f"The legal contacts are {pairs or 'none'}. Any other of the robot's ends the episode."))
    if total := ledger.require(Evaluation).any_violation:
        summary = f"In all, {total}. Over seeds, that rate is at most {total.upper_bound:.2%} (95%)."
        blocks.append(Text(summary, "inconclusive" if total.violations else ""))
    return Section("Safety", blocks, ["Evaluation", record_name(SafetyEvidence, ledger.backends[0])])
