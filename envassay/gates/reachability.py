"""The scripted oracle, built from the recorded affordances, can do the task with this robot."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from envassay.gates.findings import at_least
from envassay.gates.gate import NotChecked, gate
from envassay.gates.wording import with_doubtful_options
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.simulation import OracleDiagnosis, ScriptedEpisodes
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.request import Timing
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, without_oracle

GRAVITY = 9.81
REACHED = 0.003
LEANING = 0.95
"""The cosine of the angle, 18°, from which a face that leans away from the jaw is a likely reason for a slip."""
ALMOST_OPEN = 0.75
"""Of the jaws' widest opening."""
MARGIN = 1.5
"""On the grip force: lifting accelerates the object, and its weight is rarely shared evenly between the jaws."""
REDRAFT = "Run `envassay redraft DIR`, which tries other grasps, places, home poses and speeds."
LOOK = "Watch it with `envassay replay DIR oracle`."
SLOWER = "Lower action.step, or correct the limit in robot/ if the real robot allows more."
ENDINGS = {
    "workspace_exit": "Widen the workspace in robot/safety.yaml, or bring the goal nearer.",
    "joint_limit": "Move scene.home or scene.object_xy away from the arm's limits.",
    "illegal_contact": "Move scene.object_xy or scene.home so that only the hand touches what the behaviour may touch.",
    "diverged": "Lower runtime.dt.",
    **dict.fromkeys(("joint_speed", "torque", "contact_force", "asset_force", "tool_speed"), SLOWER),
}


class Cause(NamedTuple):
    what: str
    fix: str
    is_certain: bool = False
    """Whether the scene, rather than the oracle, is surely at fault."""
    redraft_helps: bool = True


@gate(
    "reachability",
    rank=40,
    waits=without_oracle,
    per_backend=True,
    on=built,
    asks="whether a script can do the task from every start",
)
def reachability(
    scripted: ScriptedEpisodes, scene: Scene, limits: Thresholds, figures: Evaluation | None
) -> Iterator[Finding]:
    if scripted.stand_in:
        yield _by_a_trained_policy(figures, limits)
    else:
        yield from oracle_findings(scripted, scene, limits)


def oracle_findings(scripted: ScriptedEpisodes, scene: Scene, limits: Thresholds) -> Iterator[Finding]:
    oracle = scripted.policy("oracle")
    squeeze = _squeeze(scripted, scene)
    rate = oracle.successes / oracle.episodes
    cause, fix, certain, redraft_helps = _cause(scripted, scene)
    if redraft_helps and scene.can_be_redrafted:
        fix = f"{REDRAFT} Or mend it yourself. {fix}"
    if not certain:
        fix = with_doubtful_options(fix, scene)
    yield at_least(
        "oracle-success",
        f"The oracle's success rate over {oracle.episodes} episodes",
        rate,
        limits.min_oracle_success,
        problem=f"The oracle succeeds in {oracle.successes} of {oracle.episodes} episodes: {cause}.",
        fix=fix,
        doubtful=not certain,
    )
    if rate < limits.min_oracle_success and _grip_is_weak(scripted, scene):
        mass = scene.axis("mass").range[1]
        friction = scene.axis("friction").range[0]
        yield at_least(
            "grip-force",
            "The grip force",
            squeeze,
            _grip_needed(scene),
            unit="N",
            problem=f"Each jaw presses with {squeeze:.2g} N, which at a friction of {friction:g} holds "
            f"{2 * friction * squeeze:.2g} N; the object weighs up to {mass * GRAVITY:.2g} N.",
            fix=fix,
        )


def redraft_may_help(scripted: ScriptedEpisodes, scene: Scene) -> bool:
    """Say whether another draft could mend the oracle's failures. None makes up for a grip that is too weak."""
    return not _grip_is_weak(scripted, scene)


def _by_a_trained_policy(figures: Evaluation | None, limits: Thresholds) -> Finding:
    if figures is None:
        raise NotChecked("Without an oracle, it waits for the evaluation of the trained policies.")
    best = max(figures.by_seed.values(), key=lambda rate: rate.value)
    return at_least(
        "oracle-success",
        f"The best trained policy's success rate over {best.episodes} episodes",
        best.value,
        limits.min_oracle_success,
        problem=f"There is no oracle, and the best policy succeeds in {best.successes} of {best.episodes} episodes.",
        fix="Raise training.steps, or give an oracle, which tells a hard task from an impossible one.",
        doubtful=True,
    )


def _grip_needed(scene: Scene) -> float:
    return MARGIN * scene.axis("mass").range[1] * GRAVITY / (2 * scene.axis("friction").range[0])


def _grip_is_weak(scripted: ScriptedEpisodes, scene: Scene) -> bool:
    squeeze = _squeeze(scripted, scene)
    return squeeze > 0 and squeeze < _grip_needed(scene)


def _squeeze(scripted: ScriptedEpisodes, scene: Scene) -> float:
    """Return what a jaw presses with at the grasp, or zero if the failures do not show it."""
    if scene.grasp is None or scene.travel:
        return 0.0  # no weight hangs from the jaws
    found = scripted.diagnosis
    oracle = scripted.policy("oracle")
    gripper = scene.gripper
    most = (oracle.episodes - oracle.successes) / 2
    if found.never_arrived + found.never_grasped <= most:
        return found.squeeze
    if found.never_arrived > most or gripper.grip_force:
        return 0.0
    import numpy as np  # it would slow an unchanged `check`

    # On a thin wall a position servo is almost at its target, and may press too lightly to count as a grasp.
    lengths, widths = np.array([(opening.length, opening.width) for opening in gripper.openings]).T
    error = abs(np.interp(scene.grasp.width, widths, lengths) - lengths[0])
    lever = np.interp(scene.grasp.width, widths, np.abs(np.gradient(widths, lengths)))
    return float(min(gripper.servo.kp * error, gripper.servo.max_effort) / lever)


def _cause(scripted: ScriptedEpisodes, scene: Scene) -> Cause:
    """Give the likeliest cause of the oracle's failures."""
    found = scripted.diagnosis
    if scene.reach_error > REACHED:
        short_by = f"the arm stops up to {scene.reach_error * 1000:.0f} mm short of the grasp"
        return Cause(short_by, "Move scene.object_xy to where the arm can work, or lower scene.spread.", True)
    if _grip_is_weak(scripted, scene):
        fix = (
            "Check the mass and the friction in measurements.yaml. Then enter the gripper's rated grip_force there, "
            f"which has to be at least {math.ceil(_grip_needed(scene))} N, and run `envassay attest DIR --by NAME`."
        )
        return Cause("the grip force is too low for the object's weight", fix, is_certain=True, redraft_helps=False)
    usual = Timing().episode_seconds
    seconds = scene.design.timing.episode_seconds
    longer = f"Set `runtime.episode_seconds: {max(usual, 2 * seconds):g}` in request.yaml."
    too_slow = Cause(f"it runs out of time in episodes of {seconds:g} s", longer, redraft_helps=False)
    if seconds <= usual / 2 and not found.ended_by:
        return too_slow
    short = "it takes hold but does not reach the goal" if scene.grasp else "it does not reach the goal"
    if scene.travel and not scene.gripper.grip_force:
        short += f", pulling with jaws that press with {found.squeeze:.2g} N and have no attested grip force"
    elif scene.grasp and found.squeeze and not scene.gripper.grip_force:
        short += f", or slips from it, with jaws that press with {found.squeeze:.2g} N and have no attested grip force"
    nearer = (
        f"{LOOK} Bring the goal nearer if the robot cannot get there, raise runtime.episode_seconds if it is still on "
        "its way, or, if the jaws slip, attest the gripper's rated grip_force or try another scene.grasp."
    )
    stopped = f"something stops the tool {found.closest * 1000:.0f} mm from the grasp"
    empty_handed = _leaning_faces(scene) or Cause(
        "the jaws close without taking hold", f"{LOOK} Check the grasp and tool frame."
    )
    episodes = {
        **{_ending(name, found): count for name, count in found.ended_by.items()},
        Cause(stopped, f"{LOOK} Try another scene.grasp."): found.never_arrived,
        empty_handed: found.never_grasped,
        _wedging_jaw(scene) or Cause(short, nearer): found.fell_short,
        too_slow: found.out_of_time,
    }
    return max(episodes, key=episodes.__getitem__)


def _leaning_faces(scene: Scene) -> Cause | None:
    grasp = scene.grasp
    # The confidence of a drafted grasp is the cosine of that angle.
    if grasp is None or grasp.method != "derived_from_geometry" or grasp.confidence >= LEANING:
        return None
    angle = math.degrees(math.acos(grasp.confidence))
    return Cause(
        f"the jaws slip off {grasp.id}, whose faces lean {angle:.0f}° away from them. It is {1000 * grasp.width:.0f} "
        f"mm wide, and the jaws open {1000 * scene.gripper.max_width:.0f} mm",
        "Use a gripper that opens wider, or write a grasp on two parallel faces under `grasps` in measurements.yaml.",
    )


def _wedging_jaw(scene: Scene) -> Cause | None:
    """Blame a single jaw that is almost wide open. It is hinged on nearly every gripper that has only one."""
    if scene.grasp is None or scene.travel:
        return None
    gripper = scene.gripper
    first, *_, last = gripper.openings
    only_one_moves = abs(last.centre - first.centre) > (last.width - first.width) / 4
    if not (only_one_moves and scene.grasp.width > ALMOST_OPEN * gripper.max_width):
        return None
    return Cause(
        f"the object slips out at {scene.grasp.id}, which is {1000 * scene.grasp.width:.0f} mm wide. Only one jaw "
        f"moves, and so near its full {1000 * gripper.max_width:.0f} mm it leans away from the object",
        "Use a gripper with parallel jaws, or write a narrower grasp under `grasps` in measurements.yaml.",
    )


def _ending(name: str, found: OracleDiagnosis) -> Cause:
    peak = found.peaks.get(name)
    what = f"its episodes end by {name}" + (f", at up to {peak:.2f} times the limit" if peak else "")
    if name == "illegal_contact" and found.touching:
        what += f", between {' and '.join(found.touching)}"
    fix = f"{LOOK} {ENDINGS.get(name, 'Check the term of that name under `terminations`.')}"
    return Cause(what, fix, is_certain=name == "workspace_exit", redraft_helps=name in ENDINGS)
