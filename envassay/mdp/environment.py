"""The batched environment.

A step runs in this order: action, physics, sensing, success and terminations, rewards, the final observation, resets,
and the next observation. Nothing that it returns is written to again.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from envassay.manifests.evidence import Health
from envassay.mdp import streams
from envassay.mdp.actions import TaskSpaceAction
from envassay.mdp.layout import Layout
from envassay.mdp.resets import GraspStarts, Resets
from envassay.mdp.sensing import Sensing
from envassay.mdp.terms import ObservationTerms, RewardTerms
from envassay.sim.backend import Sim, select
from envassay.terms.state import Constants, Frame, State

Observation = dict[str, Tensor]


class Transition(NamedTuple):
    observation: Observation
    """Of the new episode, for a world that was reset."""
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    final_observation: Observation
    """From before any reset."""
    success: Tensor
    reward_terms: Tensor


class Environment:
    def __init__(
        self,
        sim: Sim,
        layout: Layout,
        constants: Constants,
        goal: Callable[[State], Tensor],
        rewards: RewardTerms | None,
        observations: ObservationTerms | None,
        grasp_starts: GraspStarts | None = None,
    ) -> None:
        self.sim, self.layout, self.constants, self.goal = sim, layout, constants, goal
        self.rewards, self.observations = rewards, observations
        self.worlds, self.device, scene = sim.worlds, sim.device, layout.scene
        self.sense, self.action = Sensing(sim, layout), TaskSpaceAction(sim, layout)
        self.resets = Resets(sim, layout, grasp_starts)
        self.action_size, self.decimation = self.action.size, scene.design.timing.decimation
        self.episode_steps = scene.design.timing.steps(scene.design.timing.episode_seconds)
        self.auto_reset = True
        self._workspace = torch.tensor([scene.safety.workspace.low, scene.safety.workspace.high], device=sim.device)
        self._command = torch.full((self.worlds, 1), constants.lift_goal, device=sim.device)
        self._everyone = torch.ones(self.worlds, dtype=torch.bool, device=sim.device)
        self._steps, self._not_finite = self._zeros(), self._zeros()

    @property
    def state(self) -> State:
        return State(self.frame, self.constants, self.before)

    def reset(self, seed: int, stream_ids: Tensor | None = None, context: Tensor | None = None) -> Observation:
        """Worlds with the same stream id get the same episodes. `context` replaces the first episode's draw."""
        ids = torch.arange(self.worlds) if stream_ids is None else stream_ids
        self._streams = streams.derive(streams.derive(torch.tensor(0), seed), ids.cpu()).to(self.device)
        self._episodes, self.keys = self._zeros(), self._zeros()
        self.context, self.approach = self.resets.draw(self.keys)
        self.frame: Frame = {
            "action": torch.zeros(self.worlds, self.action_size, device=self.device),
            "elapsed": self._zeros(),
            "held": self._zeros(),
            "success": ~self._everyone,
            "failed": ~self._everyone,
            "gripper_closing": ~self._everyone,
        }
        self.before: Frame = {}
        return self.reset_worlds(self._everyone, None if context is None else context.to(self.device))

    def reset_worlds(self, mask: Tensor, context: Tensor | None = None) -> Observation:
        self.keys = torch.where(mask, streams.derive(self._streams, self._episodes), self.keys)
        self._episodes = self._episodes + mask
        drawn, approach = self.resets.draw(self.keys)
        if context is not None:
            drawn, approach = context, torch.full_like(approach, -1)
        self.context, self.approach = select(mask, drawn, self.context), torch.where(mask, approach, self.approach)
        self.resets.apply(self.context, self.approach, mask)
        progress = ("action", "elapsed", "held", "success", "failed")
        kept = {name: select(mask, torch.zeros_like(self.frame[name]), self.frame[name]) for name in progress}
        kept["gripper_closing"] = torch.where(
            mask, self.resets.holds(self.context, self.approach), self.frame["gripper_closing"]
        )
        self.frame = {**self.sense(), "command": self._command, **kept}
        self.before = {name: select(mask, now, self.before.get(name, now)) for name, now in self.frame.items()}
        if self.rewards:
            self.rewards.reset(mask)
        return self.observe()

    def step(self, action: Tensor, needed: Tensor | None = None) -> Transition:
        """`needed` lets a caller that is finished with some worlds save their physics."""
        sound = action.isfinite().all(-1)
        action = action.nan_to_num(0).clamp(-1, 1)
        closing = self.action.closing(self.frame, action)
        self.sim.write("ctrl", self.action.controls(self.frame, action, closing))
        diverged = self.sim.step(self.decimation, needed)
        self.before = self.frame
        self.frame = {**self.sense(), "command": self._command, "action": action, "elapsed": self.before["elapsed"] + 1}
        self.frame["gripper_closing"] = closing
        self._judge(diverged)

        terminated, truncated = self._ended()
        terms = self.rewards(self.frame, self.before) if self.rewards else action[:, :0]
        observation = final = self.observe()
        numbers = [
            value.reshape(self.worlds, -1)
            for value in self.frame.values()
            if value.is_floating_point() and value.numel()
        ]
        sound &= torch.cat([*numbers, terms, *final.values()], -1).sum(-1).isfinite()
        counted = self._everyone if needed is None else needed
        self._steps, self._not_finite = self._steps + counted, self._not_finite + (counted & ~sound)
        success, done = self.frame["success"].clone(), terminated | truncated
        # Asking a GPU whether any world is done would stall it, so there the reset always runs, under its mask.
        if self.auto_reset and (self.device.type != "cpu" or done.any()):
            observation = self.reset_worlds(done)
        return Transition(observation, terms.sum(-1), terminated, truncated, final, success, terms)

    def observe(self) -> Observation:
        return self.observations(self.frame, self.before, self.keys) if self.observations else {}

    def recompute(self) -> Observation:
        """Sense the simulator's state afresh, as after writing to it."""
        self.sim.forward()
        self.frame = self.frame | self.sense()
        return self.observe()

    def health(self) -> Health:
        not_finite = int(self._not_finite.sum())
        flags = self.sim.faults() | ({"not finite": not_finite} if not_finite else {})
        return Health(steps=int(self._steps.sum()), flags=flags)

    def _judge(self, diverged: Tensor) -> None:
        points = torch.stack([self.frame["tcp_pos"], self.frame["object_pos"]], 1)
        inside = ((points >= self._workspace[0]) & (points <= self._workspace[1])).flatten(1).all(-1)
        self.frame["failed"] = ~inside | diverged
        self.frame["held"] = (self.before["held"] + 1) * self.goal(self.state)
        self.frame["success"] = (self.frame["held"] >= self.constants.hold_steps) & ~self.frame["failed"]

    def _ended(self) -> tuple[Tensor, Tensor]:
        terminated = self.frame["success"] | self.frame["failed"]
        return terminated, (self.frame["elapsed"] >= self.episode_steps) & ~terminated

    def _zeros(self) -> Tensor:
        return torch.zeros(self.worlds, dtype=torch.long, device=self.device)
