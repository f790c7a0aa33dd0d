"""The scripted oracle, built from the recorded affordances, can do the task with this robot."""

from collections.abc import Iterator

from envassay.gates.findings import at_least
from envassay.gates.gate import NotChecked, gate
from envassay.gates.wording import with_doubtful_options
from envassay.manifests.evidence.learning import Evaluation
from envassay.manifests.evidence.simulation import ScriptedEpisodes
from envassay.manifests.evidence.verdicts import Finding
from envassay.manifests.inputs.design import Scene
from envassay.manifests.inputs.thresholds import Thresholds
from envassay.manifests.store.conditions import built, without_oracle

GRAVITY = 9.81
REACHED = 0.003
MARGIN = 1.5
"""On the grip force: lifting accelerates the object, and its weight is rarely shared evenly between the jaws."""
SLOWER = "Lower action.step, or correct the limit in robot/ if the real robot allows more."
ENDINGS = {
    "workspace_exit": "Widen the workspace in robot/safety.yaml, or bring the goal nearer.",
    "joint_limit": "Move scene.home or scene.object_xy away from the arm's limits.",
    "illegal_contact": "Move scene.object_xy or scene.home so that only the hand touches what the behaviour may touch.",
    "diverged": "Lower runtime.dt.",
    **dict.fromkeys(("joint_speed", "torque", "contact_force", "tool_speed"), SLOWER),
}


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
        return
    oracle = scripted.policy("oracle")
    squeeze = _squeeze(scripted, scene)
    rate = oracle.successes / oracle.episodes
    cause, fix, certain = _cause(scripted, scene)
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
            MARGIN * mass * GRAVITY / (2 * friction),
            unit="N",
            problem=f"Each jaw presses with {squeeze:.2g} N, which at a friction of {friction:g} holds "
            f"{2 * friction * squeeze:.2g} N; the object weighs up to {mass * GRAVITY:.2g} N.",
            fix=fix,
        )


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


def _grip_is_weak(scripted: ScriptedEpisodes, scene: Scene) -> bool:
    holds = 2 * scene.axis("friction").range[0] * _squeeze(scripted, scene)
    return 0 < holds < MARGIN * scene.axis("mass").range[1] * GRAVITY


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


def _cause(scripted: ScriptedEpisodes, scene: Scene) -> tuple[str, str, bool]:
    """Give the likeliest cause, its fix, and whether the scene rather than the oracle is surely at fault."""
    found = scripted.diagnosis
    if scene.reach_error > REACHED:
        cause = f"the arm stops up to {scene.reach_error * 1000:.0f} mm short of the grasp"
        return cause, "Move scene.object_xy to where the arm can work, or lower scene.spread.", True
    if _grip_is_weak(scripted, scene):
        fix = "Enter the gripper's rated grip_force in measurements.yaml and run `envassay attest`."
        return "the grip force is too low for the object's weight", fix, True
    look = "Watch it with `envassay replay DIR oracle`."
    short = "it takes hold but does not reach the goal" if scene.grasp else "it does not reach the goal"
    if scene.travel and not scene.gripper.grip_force:
        short += f", pulling with jaws that press with {found.squeeze:.2g} N and have no attested grip force"
    _, cause, fix, certain = max(
        *(_ending(name, count, found.peaks.get(name), look) for name, count in found.ended_by.items()),
        (
            found.never_arrived,
            f"something stops the tool {found.closest * 1000:.0f} mm from the grasp",
            f"{look} Try another scene.grasp, or `envassay refine` if a collider is in the way.",
            False,
        ),
        (found.never_grasped, "the jaws close without taking hold", f"{look} Check the grasp and tool frame.", False),
        (
            found.fell_short,
            short,
            f"{look} Bring the goal nearer if the robot cannot get there, raise runtime.episode_seconds if it is still "
            "on its way, or, if the jaws slip, attest the gripper's rated grip_force or try another scene.grasp.",
            False,
        ),
        (found.out_of_time, "it runs out of time", f"{look} Raise runtime.episode_seconds or action.step.", False),
        key=lambda option: option[0],
    )
    return cause, fix, certain


def _ending(name: str, count: int, peak: float | None, look: str) -> tuple[int, str, str, bool]:
    cause = f"its episodes end by {name}" + (f", at up to {peak:.2f} times the limit" if peak else "")
    return (
        count,
        cause,
        f"{look} {ENDINGS.get(name, 'Check the term of that name under `terminations`.')}",
        name == "workspace_exit",
    )
