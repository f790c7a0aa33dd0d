"""Takes each step of a framework's trace again in envassay, on MuJoCo and from the release's own files.

Contact makes any difference between two engines grow, so every step starts again from the framework's state, and the
question is split in two:
- Physics: from the same state and controls, how far apart do the engines end, and do their contacts agree?
- Terms: given the state and the readings that the framework reached, are its outputs envassay's, to rounding?
Resets are not copied. Both sides draw them from the same keys, so they are compared too.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from envassay.export.released import Released
from envassay.export.runtime.bundle import Bundle
from envassay.export.runtime.description import Description, describe, differences
from envassay.export.runtime.places import own_places
from envassay.export.runtime.trials import Trace, begin_tracing, held_out_reset, traced_episodes
from envassay.manifests.evidence.export import ModelComparison, StepComparison
from envassay.mdp.environment import Environment, Observation
from envassay.probes.built.agreement import QUANTITIES
from envassay.sim.backend import Stepped, read_pose, write_pose
from envassay.sim.mujoco_batch import BatchSim
from envassay.sim.torch_settings import isolated_torch
from envassay.tasks.blueprint import Blueprint

LOADED, FEWEST_LOADED = 0.1, 20
"""A force is compared from this many newtons up, if there are this many such steps."""
PIXEL_SHARE = 0.999
"""Of an image's numbers that must agree: rounding can move a ray across an edge."""


def compare_models(released: Released, compiled: Description) -> ModelComparison:
    scene = _blueprint(released).layout.model
    wanted = describe(scene, own_places(scene), scene)
    return ModelComparison(properties=len(wanted), differences=tuple(differences(wanted, compiled, scene)))


@isolated_torch()
def compare_steps(released: Released, bundle: Bundle, trace: Trace, episodes: Sequence[int]) -> StepComparison:
    replay = _Replay(released, bundle, trace, len(episodes) // len(released.episodes.variants))
    for step in range(len(trace["action"])):
        replay.step(step)
    return replay.record()


def _blueprint(released: Released) -> Blueprint:
    return Blueprint(released.store, released.scene, "mujoco-warp", released.request.training.gamma)


class _LentReadings(BatchSim):
    """A contact that barely touches may be read either way, so terms are compared on the framework's readings."""

    lent: Tensor | None = None

    def read(self, field: str) -> Tensor:
        return self.lent if field == "sensordata" and self.lent is not None else super().read(field)


class _Replay:
    def __init__(self, released: Released, bundle: Bundle, trace: Trace, episodes_each: int) -> None:
        blueprint = _blueprint(released)
        self.trace = trace
        self.sim = _LentReadings(blueprint.layout.model, trace["action"].shape[1], 0)
        self.observations = blueprint.observations(released.observations)
        self.env: Environment = blueprint.on(self.sim, blueprint.rewards(released.rewards), self.observations)
        self.env.auto_reset = False
        self.errors, self.gaps, self.disagreements, self.forces = (
            defaultdict[str, list[Tensor]](list) for _ in range(4)
        )
        self.endings: Counter[str] = Counter()
        self.sim.lent = trace["next/sensordata"][0]
        first = held_out_reset(released.episodes, traced_episodes(bundle.task, episodes_each))
        self._compare_next(0, self.env.reset(*first))
        self.curriculum = begin_tracing(bundle, self.env)

    def step(self, step: int) -> None:
        env = self.env
        theirs = {name: rows[step] for name, rows in self.trace.items() if not name.startswith("next/")}
        self._put({name: self.trace[f"next/{name}"][step] for name in ("pose", "qvel", "ctrl")})
        ctrl = env.begin_step(theirs["action"])
        self._error("the controls", theirs["ctrl"], ctrl[:, -1])
        self.sim.lent = None
        stepped = self.sim.step(env.decimation, None, {"ctrl": ctrl})
        reached = env.sense(env.resets.values)
        self._put(theirs)
        readings = theirs["sensordata"], self.sim.read("sensordata")
        for parts in zip(*(r[:, env.monitors.block].split(env.monitors.sizes, -1) for r in readings), strict=True):
            self._error("the monitors' sensors", *parts)

        self.sim.lent = theirs["sensordata"]
        ours = env.end_step(Stepped(theirs["diverged"], theirs["readings"]))
        for name in ("reward", "terminated", "truncated", "costs"):
            self._error(name, theirs[name], getattr(ours, name))
        self._compare_physics(reached, stepped, theirs["readings"])

        done = theirs["terminated"] | theirs["truncated"]
        ends = {
            "success": ours.success,
            "time_out": ours.truncated,
            **dict(zip(env.failures, ours.failures.T, strict=True)),
        }
        self.endings.update({name: int((ended & done).sum()) for name, ended in ends.items()})
        self.sim.lent = self.trace["next/sensordata"][step + 1]
        if self.curriculum:
            self.curriculum.advance(int(theirs["trained"]))
        self._compare_next(step + 1, env.reset_worlds(done) if done.any() else ours.observation)

    def record(self) -> StepComparison:
        images = {
            "observations.{}.{}".format(*key) for key, t in self.observations.terms.items() if "camera" in t.reads
        }

        def worst(name: str, errors: Tensor) -> float:
            pixels = name.removesuffix(" (critic)") in images and errors.isfinite().all()
            return float(errors.kthvalue(int(PIXEL_SHARE * len(errors)) + 1).values if pixels else errors.max())

        forces = {name: torch.cat(errors) for name, errors in self.forces.items()}
        return StepComparison(
            steps=self.trace["reward"].numel(),
            endings=+self.endings,
            errors={name: worst(name, torch.cat(errors)) for name, errors in self.errors.items()},
            gaps={name: float(torch.cat(gaps).quantile(0.95)) for name, gaps in self.gaps.items()},
            disagreements={name: float(torch.cat(flags).float().mean()) for name, flags in self.disagreements.items()},
            force_errors={name: float(e.median()) for name, e in forces.items() if len(e) >= FEWEST_LOADED},
        )

    def _put(self, state: Trace) -> None:
        write_pose(self.sim, state["pose"])
        for field in ("qvel", "ctrl"):
            self.sim.write(field, state[field])
        self.sim.forward()

    def _compare_physics(self, reached: Trace, stepped: Stepped, readings: Tensor) -> None:
        env = self.env
        layout = self.env.layout
        for name in (name for name in (*QUANTITIES, "camera_range") if name in reached):
            self.gaps[name].append((reached[name] - env.frame[name]).reshape(env.worlds, -1).norm(dim=-1))
        self.disagreements["grasped"].append(reached["grasped"] != env.frame["grasped"])
        failed = [env.monitors(sensors)[1].any(-1) for sensors in (stepped.sensors, readings)]
        self.disagreements["whether a monitor fails"].append(failed[0] != failed[1])
        for pair, address in zip(layout.pairs, layout.touch_sensors, strict=True):
            name = " on ".join(pair)
            ours, theirs = (sensors[:, :-1, address : address + 4].mean(1) for sensors in (stepped.sensors, readings))
            self.disagreements[name].append((ours[:, 0] > 0) != (theirs[:, 0] > 0))
            larger = torch.maximum(ours[:, 1:].norm(dim=-1), theirs[:, 1:].norm(dim=-1))
            self.forces[name].append(((ours - theirs)[:, 1:].norm(dim=-1) / larger)[~(larger < LOADED)])

    def _compare_next(self, index: int, observation: Observation) -> None:
        theirs = {name[5:]: rows[index] for name, rows in self.trace.items() if name.startswith("next/")}
        self._error("the pose after a reset", theirs.pop("pose"), read_pose(self.sim))
        for field in ("qvel", "ctrl"):
            self._error(f"{field} after a reset", theirs.pop(field), self.sim.read(field))
        for group, suffix in (("policy", ""), ("critic", " (critic)")):
            sizes = {key: size for key, size in self.observations.sizes.items() if group in (key[0], "critic")}
            if (seen := theirs.pop(group)).shape != observation[group].shape:
                self._error(f"the size of the {group}'s observation", seen, observation[group])
                continue
            parts = (values.split(list(sizes.values()), -1) for values in (seen, observation[group]))
            for key, their_part, our_part in zip(sizes, *parts, strict=True):
                self._error("observations.{}.{}".format(*key) + suffix, their_part, our_part)
        for field in sorted(theirs.keys() - {"sensordata"}):
            values = theirs[field]
            wanted = self.sim.parameter(field)
            if field == "body_inertia":  # a framework may order the principal axes otherwise
                values = values.sort().values
                wanted = wanted.sort().values
            scale = wanted.reshape(*wanted.shape[:2], -1).abs().amax(-1).clamp_min(1e-6)
            relative = (values - wanted).reshape(*scale.shape, -1).abs().amax(-1) / scale
            self.errors[f"the randomised {field}"].append(relative.flatten())

    def _error(self, name: str, theirs: Tensor, ours: Tensor) -> None:
        if theirs.shape != ours.shape:
            self.errors[name].append(torch.tensor([torch.inf]))
        else:
            self.errors[name].append(((theirs.float() - ours.float()).abs() / (1 + ours.float().abs().max())).flatten())
