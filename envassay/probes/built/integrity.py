"""Twin runs that expose mistakes in seeding, resets, time-outs and buffers."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from envassay.manifests.evidence.simulation import Health, IntegrityEvidence
from envassay.manifests.inputs.design import ObservationDesign, RewardDesign
from envassay.mdp.environment import Environment, Observation, Transition
from envassay.probes.built.leaks import could_leak, probe_leaks
from envassay.probes.built.reward_twins import reward_gaps
from envassay.probes.built.subject import Subject, everyone, largest, no_action
from envassay.probes.measures import seed_gaps
from envassay.sim.backend import select
from envassay.subjects.tolerance import TOLERANCE
from envassay.tasks.blueprint import Blueprint
from envassay.terms.state import State

WORLDS = 4


def probe_integrity(
    blueprint: Blueprint, rewards: RewardDesign, observations: ObservationDesign, seed: int
) -> IntegrityEvidence:
    def new_environment(worlds: int) -> Environment:
        return blueprint.environment(worlds, blueprint.rewards(rewards), blueprint.observations(observations))

    first, second, third, fourth = (new_environment(WORLDS) for _ in range(4))
    twins = _twin_run(first, second, blueprint.oracle(second), seed)
    # By now the first subject has a history, and the last two have none.
    seeds = seed_gaps(_reset_sequence, third, first, seed)
    gaps = reward_gaps(fourth, first, blueprint.oracle(fourth), seed)
    leaks = probe_leaks(blueprint, new_environment, seed) if could_leak(first) else {}
    assert first.rewards
    return IntegrityEvidence(
        backend=blueprint.backend,
        health=Health.total(subject.health() for subject in (first, second, third, fourth)),
        tolerance=TOLERANCE[first.device.type],
        same_seed_gap=seeds.same_seed,
        other_seed_gap=seeds.other_seed,
        next_reset_gap=seeds.next_reset,
        reward_gaps=dict(zip(first.rewards.terms, gaps, strict=True)),
        leaks=leaks,
        **twins,
    )


def _flat(observation: Observation) -> Tensor:
    return torch.cat(list(observation.values()), -1)


def _reset_sequence(subject: Subject, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The states, which carry no noise, and the observations of three resets and a step after each."""
    subject.auto_reset = False
    states = []
    seen = []
    for episode in range(3):
        observation = subject.reset_worlds(everyone(subject)) if episode else subject.reset(seed)
        states.append(subject.frame["qpos"].clone())
        seen.append(torch.cat([_flat(observation), _flat(subject.step(no_action(subject) + 0.5).observation)], -1))
    return torch.stack(states).cpu().numpy(), torch.stack(seen).cpu().numpy()


def _tensors(transition: Transition) -> Iterator[tuple[str, Tensor]]:
    for name, value in transition._asdict().items():
        yield from ((f"{name}[{k}]", v) for k, v in value.items()) if isinstance(value, dict) else [(name, value)]


def _twin_run(resetting: Subject, plain: Subject, oracle: Callable[[State], Tensor], seed: int) -> dict[str, object]:
    """The same actions with and without automatic resets. One world succeeds, one fails, and two time out."""
    resetting.auto_reset = True
    plain.auto_reset = False
    resetting.reset(seed)
    plain.reset(seed)
    running = everyone(plain)
    overwritten = set[str]()
    kept = list[tuple[str, Tensor, Tensor]]()
    gaps: dict[str, list[Tensor]] = {"stale_gap": [], "neighbour_gap": [], "final_observation_gap": []}
    counts = dict.fromkeys(("timeouts", "timeouts_misreported", "successes_misreported"), 0)
    for step in range(1, plain.episode_steps + 1):
        action = no_action(plain)
        action[0] = oracle(plain.state)[0]
        action[1] = 1
        action[2:, 0] = 0.05 * (-1) ** (step // 2)
        got = resetting.step(action.clone())
        expected = plain.step(action.clone())
        overwritten |= {name for name, live, copy in kept if not torch.equal(live.nan_to_num(), copy.nan_to_num())}
        kept = [(name, value, value.clone()) for name, value in _tensors(got)]

        concluded = plain.frame["success"] | plain.frame["failed"]
        timed_out = running & ~concluded & (step == plain.episode_steps)
        counts["timeouts"] += int(timed_out.sum())
        counts["timeouts_misreported"] += int((timed_out & (got.terminated | ~got.truncated)).sum())
        counts["successes_misreported"] += int((running & concluded & (got.truncated | ~got.terminated)).sum())
        ended = running & (concluded | timed_out)
        observation = _flat(got.observation)
        running = running & ~ended
        gaps["final_observation_gap"].append((_flat(got.final_observation) - _flat(expected.observation))[ended])
        gaps["neighbour_gap"].append((observation - _flat(expected.observation))[running])
        if (restarted := got.terminated | got.truncated).any():
            gaps["stale_gap"].append((observation - _first_observation(resetting, restarted))[restarted])
        if step == 3:  # so that a neighbour is reset even if no episode ends early
            neighbour = torch.arange(WORLDS, device=plain.device) == WORLDS - 1
            resetting.reset_worlds(neighbour)
            running = running & ~neighbour
    measured = {name: largest(torch.cat(values)) if values else 0.0 for name, values in gaps.items()}
    return {**measured, **counts, "overwritten": sorted(overwritten)}


def _first_observation(subject: Subject, restarted: Tensor) -> Tensor:
    """Recomputed from the simulator, with the progress that a new episode has: none."""
    frame = subject.frame
    subject.frame = frame | {name: select(restarted, fresh, frame[name]) for name, fresh in subject.beginning().items()}
    observation = _flat(subject.recompute())
    subject.frame = frame
    return observation
