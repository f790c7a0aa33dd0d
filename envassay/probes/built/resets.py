"""Samples resets, after episodes that left things moving, and watches each one while nothing acts."""

from collections.abc import Callable

import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import ResetEvidence
from envassay.manifests.record import Backend
from envassay.probes.built.subject import Inspectable, everyone, largest, no_action
from envassay.probes.measures import SETTLE_SECONDS
from envassay.terms.rotations import turn_between
from envassay.terms.state import State


def probe_resets(subject: Inspectable, goal: Callable[[State], Tensor], backend: Backend, seed: int) -> ResetEvidence:
    subject.auto_reset = False
    subject.reset(seed)
    for _ in range(3):
        subject.step(no_action(subject) + 1)
    subject.reset_worlds(everyone(subject))
    frames = [subject.frame]
    states = [subject.state]
    for _ in range(subject.layout.scene.design.timing.steps(SETTLE_SECONDS)):
        subject.step(no_action(subject))
        frames.append(subject.frame)
        states.append(subject.state)

    def over_time(field: str) -> Tensor:
        return torch.stack([frame[field] for frame in frames])

    # A start with the object in the jaws has a premise of its own: that it stays there.
    holding = frames[0]["gripper_closing"] & bool(subject.layout.scene.grasp)
    resumed = subject.approach >= 0
    holding = holding & resumed

    def drift(field: str) -> float:
        return largest((over_time(field) - frames[0][field])[:, ~holding].norm(dim=-1))

    on_table = torch.stack([state.contact("object", "table") for state in states[-5:]]).any(0) | subject.layout.fixed
    touched = torch.stack([state.contact("robot", "object") for state in states]).any(0) & ~resumed
    broken = {
        "the object does not rest on the table": ~on_table & ~holding,
        "the object falls from the jaws that start on it": holding & ~over_time("grasped")[-5:].any(0),
        "the robot touches the object": touched,
        "a reset term goes beyond a joint's recorded limits": subject.resets.beyond_limits,
        **{
            f"an episode without action ends by {name}": worlds
            for name, worlds in zip(subject.failures, over_time("failures").any(0).T, strict=True)
        },
        "the goal is already met": torch.stack([goal(state) for state in states]).any(0),
    }
    return ResetEvidence(
        backend=backend,
        health=subject.health(),
        resets=subject.worlds,
        grasp_starts=int(resumed.sum()),
        settle_seconds=SETTLE_SECONDS,
        penetration=largest(over_time("penetration").clamp_min(0)),
        object_speed=largest(frames[-1]["object_lin_vel"][~holding].norm(dim=-1)),
        object_drift=drift("object_pos"),
        object_turn=largest(turn_between(frames[0]["object_quat"], frames[-1]["object_quat"])[~holding].norm(dim=-1)),
        tool_drift=drift("tcp_pos"),
        premise_broken=int(torch.stack(list(broken.values())).any(0).sum()),
        premise="; ".join(reason for reason, worlds in broken.items() if worlds.any()),
    )
