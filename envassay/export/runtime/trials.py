"""Runs of the task through the framework's own `reset` and `step`."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from envassay.export.runtime.hosted_task import HostedTask
from envassay.manifests.learning import Outcome
from envassay.mdp.contexts import variant_contexts
from envassay.mdp.dynamics import further_fields
from envassay.mdp.policy import Policy
from envassay.sim.backend import VARIED_FIELDS, Sim, Stepped, read_pose, select

Trace = dict[str, Tensor]
"""By name, (steps, worlds, ...). Those that begin with `next/` follow any reset, and start with the first one."""
Actor = Callable[[Tensor], Tensor]
"""From the policy's observation to an action."""

TRACE_SEED, STEPS_AFTER_TIME_OUT = 0, 5
IDLE_EVERY, RANDOM_EVERY = 8, 4
"""Of the traced worlds. The others follow the oracle."""


def physical_state(sim: Sim) -> Trace:
    return {"pose": read_pose(sim), **{field: sim.read(field) for field in ("qvel", "ctrl", "sensordata")}}


class Trials:
    def __init__(self, env: Any, policy_group: str) -> None:
        self.env, self.policy_group = env, policy_group
        self.task: HostedTask = env.released
        self.inner, self.bundle = self.task.env, self.task.bundle

    def oracle(self) -> Actor:
        controller = self.bundle.blueprint.oracle(self.inner)
        return lambda _: controller(self.task.state)

    def policy(self, exported: bytes) -> Actor:
        policy = Policy(exported, self.inner.device)
        wanted = self.task.observation["policy"].shape[1], self.inner.action_size
        if policy.sizes != wanted:
            raise ValueError("takes {} numbers and gives {}, but the task has {} and {}".format(*policy.sizes, *wanted))
        return lambda seen: policy(seen, self.inner.frame["elapsed"] == 0)

    def smoke(self, frames: int) -> int:
        """Zero actions and then random ones. Returns how many episodes ended."""
        self.env.reset()
        ended = 0
        for frame in range(2 * frames):
            action = 2 * torch.rand(self.inner.worlds, self.inner.action_size, device=self.inner.device) - 1
            _, _, terminated, truncated, _ = self.env.step(action * (frame >= frames))
            ended += int((terminated | truncated).sum())
        return ended

    def evaluate(self, actor: Actor) -> list[Outcome]:
        """The release's held-out episodes, each with the start and the noise that it had there."""
        listed, outcomes = self.bundle.task.episodes, list[Outcome]()
        contexts = variant_contexts(listed.variants, listed.episodes_per_variant, listed.seed)
        self.inner.resets.steer = self.inner.resets.starts = None
        while len(outcomes) < listed.size:
            ids = (torch.arange(self.inner.worlds) + len(outcomes)) % listed.size
            self.task.next_reset = listed.seed, ids, contexts[ids]
            outcomes += self._first_episodes(actor)
        return outcomes[: listed.size]

    def _first_episodes(self, actor: Actor) -> list[Outcome]:
        seen = self.env.reset()[0][self.policy_group]
        depths = [self.inner.frame["penetration"]]
        self.task.watch = lambda _: depths.append(self.inner.frame["penetration"])
        won = lost = torch.zeros(self.inner.worlds, dtype=torch.bool, device=self.inner.device)
        running, deepest = ~won, torch.zeros_like(depths[0])
        for _ in range(self.inner.episode_steps):
            observation, _, terminated, truncated, _ = self.env.step(actor(seen))
            # As in the release: an overlap counts if it lasts two steps or is there at the end.
            lasting = torch.where(terminated | truncated, depths[-1], depths[-1].minimum(depths[-2]))
            deepest = torch.where(running, deepest.maximum(lasting), deepest)
            won, lost = won | (running & self.task.transition.success), lost | (running & terminated)
            seen, running = observation[self.policy_group], running & ~(terminated | truncated)
            if not running.any():
                break
        shallow = deepest <= self.bundle.task.max_penetration
        return [
            ("success" if clean else "penetration") if success else "failure" if terminated else "timeout"
            for success, terminated, clean in zip(won.tolist(), lost.tolist(), shallow.tolist(), strict=True)
        ]

    def trace(self) -> Trace:
        """Training episodes up to a time-out and beyond it, with the curriculum hurried through all its phases."""
        rows, sim, length = defaultdict[str, list[Tensor]](list), self.task.sim, self.inner.episode_steps
        schedule = sum(phase.steps for phase in self.bundle.task.curriculum.schedule)
        worlds, generator = torch.arange(sim.worlds, device=sim.device), torch.Generator().manual_seed(TRACE_SEED)

        def keep(prefix: str, values: Trace) -> None:
            for name, value in values.items():
                rows[prefix + name].append(value.detach().cpu().clone())

        def watch(stepped: Stepped) -> None:
            keep("", physical_state(sim) | {"diverged": stepped.diverged, "readings": stepped.sensors})

        def keep_next(observation: Any) -> None:
            varied = {
                field: sim.parameter(field) for field in (*VARIED_FIELDS, *further_fields(self.bundle.task.scene))
            }
            groups = {"policy": observation[self.policy_group], "critic": observation["critic"]}
            keep("next/", physical_state(sim) | varied | groups)

        oracle, self.task.watch, self.task.next_reset = self.oracle(), watch, (TRACE_SEED, None, None)
        keep_next(self.env.reset()[0])
        for step in range(length + STEPS_AFTER_TIME_OUT):
            action = oracle(self.task.observation["policy"])
            # Beyond −1 and 1, so that the clamp is compared too.
            wild = 1.2 * (2 * torch.rand(action.shape, generator=generator).to(sim.device) - 1)
            action = select(worlds % RANDOM_EVERY == 1, wild, action) * (worlds % IDLE_EVERY != 0)[:, None]
            self.env.common_step_counter = step * math.ceil(schedule / sim.worlds / length)
            observation, reward, terminated, truncated, extras = self.env.step(action)
            keep("", {"action": action, "reward": reward, "terminated": terminated, "truncated": truncated})
            keep("", {"costs": extras["costs"], "trained": torch.tensor(self.env.common_step_counter * sim.worlds)})
            keep_next(observation)
        return {name: torch.stack(values) for name, values in rows.items()}
