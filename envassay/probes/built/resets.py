"""Runs the settling probe on a built environment, whose bodies are known, and checks its task's premise."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from envassay.manifests.evidence.simulation import ResetEvidence
from envassay.mdp.environment import Environment
from envassay.probes.measures import SETTLE_SECONDS
from envassay.probes.motion import LooseObject, Motion, Overlap
from envassay.probes.settling import probe_settling
from envassay.subjects.built import BuiltSubject
from envassay.subjects.episode import Episode
from envassay.subjects.subject import Effort
from envassay.tasks.blueprint import Blueprint

STIRRING_STEPS = 3
LAST_STEPS = slice(-5, None)
"""Any of these will do for a contact, since one can flicker."""
FRAME_FIELDS = (
    *("object_pos", "object_quat", "object_lin_vel", "tcp_pos"),
    *("penetration", "gripper_closing", "grasped", "failures"),
)


def built_resets(blueprint: Blueprint, new_environment: Callable[[], Environment], seed: int) -> ResetEvidence:
    """Sample resets after episodes that left things moving, and watch each one while nothing acts."""

    def watch(env: Environment) -> dict[str, Tensor]:
        state = env.state
        return {
            **{field: env.frame[field] for field in FRAME_FIELDS},
            "time": env.sim.read("time"),
            "on_table": state.contact("object", "table"),
            "touched": state.contact("robot", "object"),
            "goal": blueprint.behaviour.goal(state),
            "resumed": env.approach >= 0,
            "beyond_limits": env.resets.beyond_limits.clone(),
        }

    subject = BuiltSubject(blueprint, new_environment, Effort(seed, blueprint.gamma), {"settling": watch})
    (env,) = subject.environments
    steps = blueprint.scene.design.timing.steps(SETTLE_SECONDS)
    subject.play(subject.idle(STIRRING_STEPS) + 1, seed, automatic_resets=False)
    episodes = subject.play(subject.idle(steps), None, read=["settling"], automatic_resets=False, beyond=steps)

    settling = probe_settling(subject, [(episode, _motion(episode, env)) for episode in episodes])
    broken = [_broken_premises(episode, env) for episode in episodes]
    reasons = [reason for reason in broken[0] if any(each[reason] for each in broken)]
    premise = {"premise_broken": sum(any(each.values()) for each in broken), "premise": "; ".join(reasons)}
    return ResetEvidence(
        backend=blueprint.backend,
        health=subject.health(),
        remarks=subject.remarks,
        grasp_starts=sum(bool(episode.physics["resumed"][0]) for episode in episodes),
        **dict(settling) | premise,
    )


def _starts_holding(episode: Episode, env: Environment) -> bool:
    """Say whether the object starts in the jaws. Such a start has a premise of its own: that it stays there."""
    seen = episode.physics
    return bool(env.layout.scene.grasp and seen["resumed"][0] and seen["gripper_closing"][0])


def _motion(episode: Episode, env: Environment) -> Motion:
    seen = episode.physics
    depths = seen["penetration"]
    overlaps = [Overlap(depths.max(), f"deepest at step {depths.argmax()}")]
    if _starts_holding(episode, env):
        return Motion([], {}, overlaps)
    # Double precision, or the angle between two equal quaternions would be lost in their rounding.
    orientations = seen["object_quat"].astype(float)
    orientations /= np.linalg.norm(orientations, axis=-1, keepdims=True)
    loose = LooseObject("object", seen["object_pos"], orientations, seen["object_lin_vel"][-1])
    return Motion([loose], {"tool": seen["tcp_pos"]}, overlaps)


def _broken_premises(episode: Episode, env: Environment) -> dict[str, bool]:
    seen = episode.physics
    holding = _starts_holding(episode, env)
    rests = env.layout.fixed or seen["on_table"][LAST_STEPS].any()
    failures = zip(env.failures, np.max(seen["failures"], axis=0), strict=True)
    return {
        "the object does not rest on the table": not rests and not holding,
        "the object falls from the jaws that start on it": holding and not seen["grasped"][LAST_STEPS].any(),
        "the robot touches the object": seen["touched"].any() and not seen["resumed"][0],
        "a reset term goes beyond a joint's recorded limits": seen["beyond_limits"][-1],
        **{f"an episode without action ends by {name}": occurred for name, occurred in failures},
        "the goal is already met": seen["goal"].any(),
    }
