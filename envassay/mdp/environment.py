"""The batched environment.

A step runs in this order: `pre_step` hooks, action, physics, sensing, terminations and success, rewards, `post_step`
hooks, command resampling, the final observation, resets, and the next observation. Nothing that it returns is written
to again.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from envassay.manifests.errors import InputError
from envassay.manifests.evidence.safety import FAILURES, MONITORS
from envassay.manifests.evidence.simulation import Health
from envassay.manifests.inputs.distribution import named
from envassay.manifests.inputs.terms import Symmetry
from envassay.mdp import streams
from envassay.mdp.actions import Actions, closing_field
from envassay.mdp.axes.distractor import place_body
from envassay.mdp.bound_term import BoundTerm, MirroredPart, joined, mirror
from envassay.mdp.camera import RayCamera
from envassay.mdp.commands import Commands
from envassay.mdp.latency import Latency
from envassay.mdp.layout import Layout
from envassay.mdp.monitors import Monitors
from envassay.mdp.observations import ObservationTerms
from envassay.mdp.pushes import Pushes
from envassay.mdp.resets import OracleStarts, Resets
from envassay.mdp.rewards import RewardTerms
from envassay.mdp.sensing import Sensing
from envassay.mdp.symmetries import catalogue_symmetry
from envassay.mdp.user_code import UserCode
from envassay.sim.backend import Inputs, Sim, Stepped, select
from envassay.terms.goals import smoothed_turn_rate
from envassay.terms.state import Camera, Constants, Frame, State
from envassay.terms.terminations import CATALOGUE as ENDINGS

if TYPE_CHECKING:
    from envassay.mdp.pictures import Pictures

Observation = dict[str, Tensor]


class Task(Protocol):
    @property
    def goal(self) -> Callable[[State], Tensor]: ...

    @property
    def progress(self) -> Callable[[State], Tensor]: ...


class Transition(NamedTuple):
    observation: Observation
    """Of the new episode, for a world that was reset."""
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    final_observation: Observation
    """From before any reset."""
    success: Tensor
    """Whether the episode has completed its hold, on this step or an earlier one, and has not failed."""
    reward_terms: Tensor
    costs: Tensor
    """How far each safety monitor's peak went beyond its limit, as a share of the limit."""
    failures: Tensor
    """Whether each of the environment's `failures` occurred."""


def _pictures(sim: Sim, layout: Layout, paints: bytes) -> "Pictures":
    from envassay.mdp.pictures import Pictures  # it loads Warp, which a scene without cameras can do without

    return Pictures(sim, layout, paints)


class Environment:
    def __init__(
        self,
        sim: Sim,
        layout: Layout,
        constants: Constants,
        task: Task,
        code: UserCode,
        rewards: RewardTerms | None,
        observations: ObservationTerms | None,
        starts: OracleStarts | None = None,
        auto_reset: bool = True,
        paints: bytes | None = None,
    ) -> None:
        self.sim = sim
        self.layout = layout
        self.constants = constants
        self.task = task
        self.rewards = rewards
        self.observations = observations
        self.worlds = sim.worlds
        self.device = sim.device
        scene = layout.scene
        self.sense = Sensing(sim, layout)
        self.monitors = Monitors(layout, sim.device)
        self.camera = RayCamera(sim, layout) if scene.embodiment.camera else None
        self.pictures = _pictures(sim, layout, paints) if paints else None
        self.look: Camera = self._look
        self.action = Actions(sim, layout, code, constants)
        self.resets = Resets(sim, layout, code, constants, starts)
        self.latency = Latency(sim, scene) if named(scene.axes, "latency") else None
        self.pushes = Pushes(sim, layout) if named(scene.axes, "push") else None
        self.commands = Commands(scene, code, constants, sim.worlds, sim.device)
        own = scene.terminations
        if clashes := set(own) & {*FAILURES, "success", "time_out"}:
            raise InputError("request.yaml", f"terminations.{min(clashes)}", "is built in; choose another name")
        self.terminations = [
            BoundTerm(f"terminations.{name}", term, ENDINGS, code, constants) for name, term in own.items()
        ]
        self.failures = (*FAILURES, *own)
        self.terms = [*self.resets.terms, *self.action.custom.values(), *self.terminations, self.commands.term]
        self.terms += [term for group in (rewards, observations) if group for term in group.terms.values()]

        self.action_size = self.action.size
        self.decimation = scene.design.timing.decimation
        self.episode_steps = scene.design.timing.steps(scene.design.timing.episode_seconds)
        self.auto_reset = auto_reset
        self.may_wait = sim.device.type == "cpu"
        """Asking a GPU whether any world needs a reset or a command would stall it, so there both run under a mask."""
        self._everyone = torch.ones(self.worlds, dtype=torch.bool, device=sim.device)
        self._steps = self._zeros()
        self._not_finite = self._zeros()
        self.last_scores = self._zeros().float()
        """Of the last step, by a tracking objective. A reset leaves them as they are."""
        self._symmetries: dict[str, Symmetry] = {}

    @property
    def view(self) -> Frame:
        """The frame with the command that holds from now on. `frame` keeps the one that its step was rewarded under."""
        return self.frame | {"command": self.commands.current}

    @property
    def state(self) -> State:
        return State(self.view, self.constants, self.before)

    def beginning(self) -> Frame:
        """Give the fields that an episode carries along, as it starts."""
        scene = self.layout.scene
        return {
            **{closing_field(group): ~self._everyone for group in scene.embodiment.grippers},
            **({"since_landing": self._zeros() + scene.landing_steps} if scene.embodiment.feet else {}),
            **({"score": self._zeros().float()} if scene.tracks else {}),
            **({"object_turn_rate": self._zeros().float()} if scene.plan.setting == "hand" else {}),
            "action": self._zeros(self.action_size).float(),
            "loads": self._zeros(len(MONITORS)).float(),
            "failures": self._zeros(len(self.failures)).bool(),
            "peak_lift": self._zeros().float(),
            **{name: self._zeros() for name in ("elapsed", "held")},
            **dict.fromkeys(("success", "succeeded", "failed"), ~self._everyone),
            "gripper_closing": self._everyone & scene.plan.fist,
        }

    def reset(self, seed: int, stream_ids: Tensor | None = None, context: Tensor | None = None) -> Observation:
        """Start every world anew.

        Worlds with the same stream id get the same episodes. `context` replaces the first draw's first columns.
        """
        self._streams = self._seeded(seed, torch.arange(self.worlds) if stream_ids is None else stream_ids)
        self._episodes = self._zeros()
        self.keys = self._zeros()
        self.context, self.approach = self.resets.draw(self.keys)
        self.frame = self.beginning()
        self.before: Frame = {}
        return self.reset_worlds(self._everyone, None if context is None else context.to(self.device))

    def reseed(self, seed: int, mask: Tensor) -> None:
        """Make the next episodes of the masked worlds those that `reset(seed)` would give them."""
        self._streams = torch.where(mask, self._seeded(seed, torch.arange(self.worlds)), self._streams)
        self._episodes = torch.where(mask, 0, self._episodes)

    def reset_worlds(self, mask: Tensor, context: Tensor | None = None) -> Observation:
        self.keys = torch.where(mask, streams.derive(self._streams, self._episodes), self.keys)
        self._episodes = self._episodes + mask
        drawn, approach = self.resets.draw(self.keys)
        if context is not None:
            drawn = torch.cat([context, drawn[:, context.shape[1] :]], -1)
            approach = torch.full_like(approach, -1)
        self.context = select(mask, drawn, self.context)
        self.approach = torch.where(mask, approach, self.approach)
        for term in self.terms:
            term.reset(mask)
        self.resets.apply(self.context, self.approach, self.keys, mask)
        if self.latency:
            self.latency.reset(self.resets.values["latency"], mask)
        if self.pushes:
            self.pushes.reset(self.resets.values["push"], self.keys, mask)
        if self.layout.distractor:
            place_body(self.sim, self.layout, self.resets.values, mask)
        if self.pictures:
            self.pictures.values = self.resets.values
        if self.camera:
            self.camera.reset(self.resets.values, mask)

        # A term that reads the state of a reset sees that state as its own predecessor.
        fresh = self.sense(self.resets.values) | self.beginning() | {"command": self.commands.current}
        fresh |= self.action.starting(fresh)
        self.commands.draw(mask, fresh, fresh, self.keys)
        remembered = {"command": self.commands.current, **{n: fresh[n] for n in ("gripper_closing", "peak_lift")}}
        fresh |= self.resets.resumed(self.context, self.approach, remembered)
        self.commands.current = select(mask, fresh["command"], self.commands.current)
        fresh["progress"] = self.task.progress(State(fresh, self.constants, fresh))
        self.frame = {name: select(mask, now, self.frame.get(name, now)) for name, now in fresh.items()}
        self.before = {name: select(mask, now, self.before.get(name, now)) for name, now in fresh.items()}
        return self.observe()

    def step(self, action: Tensor, needed: Tensor | None = None, disturbance: Inputs | None = None) -> Transition:
        """`needed` lets a caller that is finished with some worlds save their physics."""
        inputs = {"ctrl": self.begin_step(action), **(disturbance or {})}
        return self.end_step(self.sim.step(self.decimation, needed, inputs), needed)

    def begin_step(self, action: Tensor) -> Tensor:
        """Give the controls of each substep. A framework that runs the physics calls the two halves of `step`."""
        sound = action.isfinite().all(-1)
        view = self.view
        action = action.nan_to_num(0).clamp(-1, 1)
        for term in self.terms:
            term.notify("pre_step", view, None)
        if self.pushes:
            self.pushes(view["elapsed"], self.keys, self.may_wait)
        closing = self.action.closing(view, action)
        self._begun = sound, view, action, closing
        return self._controls(view, action, closing)

    def end_step(self, stepped: Stepped, needed: Tensor | None = None) -> Transition:
        sound, view, action, closing = self._begun
        self.before = self.frame
        self.frame = (
            view | self.sense(self.resets.values) | closing | {"action": action, "elapsed": view["elapsed"] + 1}
        )
        self._judge(stepped)
        self.frame["succeeded"] = (self.before["succeeded"] | self.frame["success"]) & ~self.frame["failed"]
        terminated, truncated = self._ended()
        terms = self.rewards(self.frame, self.before) if self.rewards else action[:, :0]
        for term in self.terms:
            term.notify("post_step", self.frame, self.before)
        self.commands.resample(self.frame, self.before, self.keys, self.may_wait)
        observation = final = self.observe()

        sound &= self._all_finite([*self.frame.values(), terms, *final.values()])
        counted = self._everyone if needed is None else needed
        self._steps = self._steps + counted
        self._not_finite = self._not_finite + (counted & ~sound)

        success = self.frame["succeeded"].clone()
        failures = self.frame["failures"].clone()
        costs = self._costs()
        done = terminated | truncated
        if self.auto_reset and (not self.may_wait or done.any()):
            observation = self.reset_worlds(done)
        return Transition(observation, terms.sum(-1), terminated, truncated, final, success, terms, costs, failures)

    def set_command(self, payload: Mapping[str, object], mask: Tensor | None = None) -> Observation:
        """Supply the caller's own goal, by the names of the behaviour's payload, until each world's next reset."""
        mask = self._everyone if mask is None else mask
        self.commands.supply(payload, mask)
        # A world that has not stepped yet starts its episode under the new goal.
        unstarted = mask & (self.frame["elapsed"] == 0)
        start = self.view | {"progress": self.task.progress(self.state)}
        self.frame = {name: select(unstarted, now, self.frame[name]) for name, now in start.items()}
        self.before = {name: select(unstarted, now, self.before[name]) for name, now in start.items()}
        return self.observe()

    def mirror(self, values: Tensor, of: Literal["policy", "critic", "action"]) -> Tensor:
        """Mirror observations or actions by each term's symmetry."""
        if of not in self._symmetries:
            self._symmetries[of] = joined(self._mirrored_parts(of))
        return mirror(values, self._symmetries[of])

    def _mirrored_parts(self, of: str) -> list[MirroredPart]:
        actions = self.action.mirrored_parts()
        if of == "action":
            return actions
        assert self.observations
        of_actions = joined(actions) if all(part.symmetry for part in actions) else None
        return self.observations.mirrored_parts(
            of, lambda term: catalogue_symmetry(self.layout.scene, term, of_actions)
        )

    def express(self, intent: Tensor) -> Tensor:
        return self.action.express(self.view, self.before, intent)

    def observe(self) -> Observation:
        return self.observations(self.view, self.before, self.keys, self.look) if self.observations else {}

    def recompute(self) -> Observation:
        """Sense the simulator's state afresh, as after writing to it."""
        self.sim.forward()
        self.frame = self.frame | self.sense(self.resets.values)
        return self.observe()

    def health(self) -> Health:
        not_finite = int(self._not_finite.sum())
        flags = self.sim.faults() | ({"not finite": not_finite} if not_finite else {})
        return Health(steps=int(self._steps.sum()), flags=flags)

    def _look(self, width: int, height: int, camera: str | None = None) -> tuple[Tensor, ...]:
        if camera is None:
            assert self.camera
            return self.camera(width, height)
        assert self.pictures
        return self.pictures(width, height, camera)

    def _seeded(self, seed: int, stream_ids: Tensor) -> Tensor:
        return streams.derive(streams.derive(torch.tensor(0), seed), stream_ids.cpu()).to(self.device)

    def _controls(self, view: Frame, action: Tensor, closing: Frame) -> Tensor:
        if self.latency is None:
            return self.action.controls(view, self.before, action, closing)
        self.latency.rewind()
        return self.latency(self.action.controls(view, self.before, action, closing))

    def _judge(self, stepped: Stepped) -> None:
        frame = self.frame
        before = self.before
        state = State(frame, self.constants, before)
        frame["loads"], failures = self.monitors(stepped.sensors)
        if "grasped" in frame:
            frame["peak_lift"] = torch.maximum(before["peak_lift"], frame["object_lift"] * frame["grasped"])
        if "since_landing" in frame:  # one foot's impact follows another's, and together they would seem to last
            lands = (frame["foot_contact"] & ~before["foot_contact"]).any(-1)
            frame["since_landing"] = (before["since_landing"] + 1) * ~lands
            frame["penetration"] = frame["penetration"] * (frame["since_landing"] >= self.layout.scene.landing_steps)
        if "object_turn_rate" in frame:
            frame["object_turn_rate"] = smoothed_turn_rate(state)
        frame["progress"] = self.task.progress(state)
        own = [term.rows(1, frame, before) != 0 for term in self.terminations]
        frame["failures"] = torch.cat([failures, stepped.diverged[:, None], *own], -1)
        frame["failed"] = frame["failures"].any(-1)
        pass_mark = self.layout.scene.plan.pass_mark
        if pass_mark is not None:
            self.last_scores = frame["progress"] * ~frame["failed"]
            within = frame["elapsed"] <= self.episode_steps
            frame["score"] = before["score"] + self.last_scores * within / self.episode_steps
            frame["success"] = (
                (frame["elapsed"] >= self.episode_steps) & (frame["score"] >= pass_mark) & ~frame["failed"]
            )
            return
        same_goal = (frame["command"] == before["command"]).all(-1)
        hold_steps = self.constants.hold_steps
        frame["held"] = (before["held"] * same_goal + 1).clamp_max(hold_steps) * self.task.goal(state)
        frame["success"] = (frame["held"] >= hold_steps) & ~frame["failed"]

    @torch.inference_mode()
    def _all_finite(self, tensors: list[Tensor]) -> Tensor:
        numbers = [each.reshape(self.worlds, -1) for each in tensors if each.is_floating_point() and each.numel()]
        return torch.cat(numbers, -1).sum(-1).isfinite()

    def _costs(self) -> Tensor:
        return (self.frame["loads"] - 1).clamp_min(0)

    def _ended(self) -> tuple[Tensor, Tensor]:
        terminated = self.frame["failed"] | (self.frame["success"] & self.constants.success_ends_episode)
        return terminated, (self.frame["elapsed"] >= self.episode_steps) & ~terminated

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(self.worlds, *shape, dtype=torch.long, device=self.device)
