"""Steps two backends from the same states with the same actions, along the oracle's episodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import BackendAgreement, Health
from envassay.probes.built.batches import everyone
from envassay.probes.built.episodes import record
from envassay.probes.built.scripted import starts
from envassay.sim.backend import read_pose, write_pose
from envassay.tasks.blueprint import Blueprint

WORLDS = 8
QUANTITIES = ("tcp_pos", "object_pos", "gripper_width", "base_pos")


class OracleRun(NamedTuple):
    success_rate: float
    health: Health


def probe_agreement(reference: Blueprint, other: Blueprint, seed: int) -> BackendAgreement:
    leader = reference.environment(WORLDS, auto_reset=False)
    follower = other.environment(WORLDS, auto_reset=False)
    oracle = reference.oracle(leader)
    for env in (leader, follower):
        env.reset(seed, context=starts(reference, seed)[:WORLDS])
    running = everyone(leader).cpu()
    gaps: dict[str, list[Tensor]] = {name: [] for name in QUANTITIES if name in leader.frame}
    while running.any():
        # Contact makes any difference grow, so each step starts again from the reference's state.
        write_pose(follower.sim, read_pose(leader.sim).to(follower.device))
        for field in ("qvel", "ctrl"):
            follower.sim.write(field, leader.sim.read(field).to(follower.device))
        follower.frame = {name: values.to(follower.device) for name, values in leader.frame.items()}
        follower.recompute()
        action = oracle(leader.state)
        transition = leader.step(action)
        follower.step(action.to(follower.device))
        for name in gaps:
            difference = leader.frame[name].cpu() - follower.frame[name].cpu()
            gaps[name].append(difference.reshape(WORLDS, -1).norm(dim=-1)[running])
        running &= ~(transition.terminated | transition.truncated).cpu()
    pooled = {name: torch.cat(values) for name, values in gaps.items()}
    played = _play_oracle(reference, seed)
    return BackendAgreement(
        backend=other.backend,
        health=Health.total([leader.health(), follower.health(), played.health]),
        reference=reference.backend,
        transitions=len(next(iter(pooled.values()))),
        gaps={name: float(values.quantile(0.95)) for name, values in pooled.items()},
        worst_gaps={name: float(values.max()) for name, values in pooled.items()},
        reference_success=played.success_rate,
        other_success=None if other.has_oracle else _play_oracle(other, seed).success_rate,
    )


def _play_oracle(blueprint: Blueprint, seed: int) -> OracleRun:
    """Play from the starts of the scripted episodes, which a backend lacks unless the request declares it."""
    contexts = starts(blueprint, seed)
    env = blueprint.environment(len(contexts))
    oracle = blueprint.oracle(env)
    env.reset(seed, context=contexts)
    succeeded = record(env, oracle, env.episode_steps).succeeded
    return OracleRun(int(succeeded.sum()) / len(succeeded), env.health())
