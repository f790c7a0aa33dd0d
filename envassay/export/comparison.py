"""Takes each step of a framework's trace again in envassay, on MuJoCo and from the release's own files.

Contact makes any difference between two engines grow, so every step starts again from the framework's state, and the
question is split in two:
- Physics: from the same state and controls, how far apart do the engines end, and do their contacts agree?
- Terms: given the state and the readings that the framework reached, are its outputs envassay's, to rounding?
Resets are not copied. Both sides draw them from the same keys, so they are compared too.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import mujoco
import torch
from torch import Tensor

from envassay.assets.scene.parts import subtree
from envassay.export.released import Released
from envassay.export.runtime.bundle import Bundle
from envassay.export.runtime.description import Description, colliding, describe, differences
from envassay.export.runtime.places import own_places
from envassay.export.runtime.trials import Trace, begin_tracing, held_out_reset, traced_episodes
from envassay.manifests.evidence.export import ExportedEntity, ModelComparison, StepComparison
from envassay.mdp.environment import Environment, Observation
from envassay.mdp.layout import Layout
from envassay.probes.built.agreement import QUANTITIES
from envassay.sim.backend import Stepped, read_pose, write_pose
from envassay.sim.mujoco_batch import BatchSim
from envassay.sim.torch_settings import isolated_torch

LOADED = 0.1
"""A force is compared from this many newtons up."""
FEWEST_LOADED = 20
"""A force is compared only if it is that large on this many steps."""
PIXEL_SHARE = 0.999
"""The share of an image's numbers that must agree: rounding can move a ray across an edge."""
TOUCH_SIZE = 4
"""A touch sensor reads the number of contacts, and then their net force."""
TOUCH_COUNT = 0
TOUCH_FORCE = slice(1, TOUCH_SIZE)
CONTACT_SETTINGS = ("geom_friction", "geom_solref")
"""These are compared only for the geoms that can collide."""
FROM_COLLISIONS = (
    mujoco.mjtSensor.mjSENS_RANGEFINDER,
    mujoco.mjtSensor.mjSENS_GEOMDIST,
    mujoco.mjtSensor.mjSENS_GEOMNORMAL,
    mujoco.mjtSensor.mjSENS_GEOMFROMTO,
    mujoco.mjtSensor.mjSENS_INSIDESITE,
)
"""Rounding can make these sensors' readings jump, as it can those of any sensor of a force."""


def compare_models(released: Released, compiled: Description) -> ModelComparison:
    scene = released.blueprint().layout.model
    wanted = describe(scene, own_places(scene), scene)
    return ModelComparison(properties=len(wanted), differences=tuple(differences(wanted, compiled, scene)))


@isolated_torch()
def compare_steps(released: Released, bundle: Bundle, trace: Trace, episodes: Sequence[int]) -> StepComparison:
    replay = _Replay(released, bundle, trace, len(episodes) // len(released.episodes.variants))
    for step in range(len(trace["action"])):
        replay.step(step)
    return replay.record()


def _observation_name(key: tuple[str, str]) -> str:
    group, term = key
    return f"observations.{group}.{term}"


def _compared_bodies(layout: Layout, entities: Sequence[ExportedEntity]) -> dict[str, list[int]]:
    """List each entity's bodies, without the arm's jaws. Theirs is the sum of two gaps that each have the limit."""
    model = layout.model
    gripper = layout.scene.embodiment.gripper
    jaws = [model.body(layout.scene.prefix + body).id for jaw in (gripper.jaws if gripper else ()) for body in jaw]
    trees = {entity.name: subtree(model, model.body(entity.body).id) for entity in entities}
    return {name: [body for body in bodies if body not in jaws] for name, bodies in trees.items()}


def _loaded_errors(ours: Tensor, theirs: Tensor) -> Tensor:
    """Give the difference of two vectors as a share of the larger, in each world where that is large enough."""
    larger = torch.maximum(ours.norm(dim=-1), theirs.norm(dim=-1))
    relative: Tensor = (ours - theirs).norm(dim=-1) / larger
    return relative[~(larger < LOADED)]  # written so that a NaN is kept


def _medians(errors: Mapping[str, list[Tensor]]) -> dict[str, float]:
    pooled = {name: torch.cat(values) for name, values in errors.items()}
    return {name: float(values.median()) for name, values in pooled.items() if len(values) >= FEWEST_LOADED}


class _ReplaySim(BatchSim):
    """This simulator can report the framework's sensor readings in place of its own.

    A contact that barely touches may be read either way, so terms are compared on the framework's readings.
    """

    their_readings: Tensor | None = None

    def read(self, field: str) -> Tensor:
        if field == "sensordata" and self.their_readings is not None:
            return self.their_readings
        return super().read(field)


class _Replay:
    def __init__(self, released: Released, bundle: Bundle, trace: Trace, episodes_each: int) -> None:
        blueprint = released.blueprint()
        self.trace = trace
        self.sim = _ReplaySim(blueprint.layout.model, trace["action"].shape[1], 0)
        self.observations = blueprint.observations(released.observations)
        rewards = blueprint.rewards(released.rewards)
        self.env: Environment = blueprint.on(self.sim, rewards, self.observations, auto_reset=False)
        self.errors: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.gaps: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.disagreements: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.forces: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.sensor_errors: defaultdict[str, list[Tensor]] = defaultdict(list)
        model = blueprint.layout.model
        self.is_solid = torch.tensor(colliding(model).any(1))
        self.bodies = _compared_bodies(blueprint.layout, bundle.task.entities)
        self.endings: Counter[str] = Counter()
        self.sim.their_readings = trace["next/sensordata"][0]
        first = held_out_reset(released.episodes, traced_episodes(bundle.task, episodes_each))
        self._compare_next(0, self.env.reset(*first))
        self.curriculum = begin_tracing(bundle, self.env)

    def step(self, step: int) -> None:
        env = self.env
        theirs = {name: rows[step] for name, rows in self.trace.items() if not name.startswith("next/")}
        self._set_state({name: self.trace[f"next/{name}"][step] for name in ("pose", "qvel", "ctrl")})
        unpushed = self.sim.read("qvel")
        ctrl = env.begin_step(theirs["action"])
        pushed = (self.sim.read("qvel") != unpushed).any(-1)
        self._add_error("the controls", theirs["ctrl"], ctrl[:, -1])
        self.sim.their_readings = None
        stepped = self.sim.step(env.decimation, None, {"ctrl": ctrl})
        reached = env.sense(env.resets.values)
        centres = self.sim.read("xipos")
        self._set_state(theirs)
        self._compare_bodies(centres, pushed)
        their_sensors = theirs["sensordata"][:, env.monitors.block].split(env.monitors.sizes, -1)
        our_sensors = self.sim.read("sensordata")[:, env.monitors.block].split(env.monitors.sizes, -1)
        for their_part, our_part in zip(their_sensors, our_sensors, strict=True):
            self._add_error("the monitors' sensors", their_part, our_part)
        self._compare_own_sensors(theirs["sensordata"], self.sim.read("sensordata"))

        self.sim.their_readings = theirs["sensordata"]
        ours = env.end_step(Stepped(theirs["diverged"], theirs["readings"]))
        for name in ("reward", "terminated", "truncated", "costs"):
            self._add_error(name, theirs[name], getattr(ours, name))
        self._compare_physics(reached, stepped, theirs["readings"])

        done = theirs["terminated"] | theirs["truncated"]
        ends = {
            "success": ours.success,
            "time_out": ours.truncated,
            **dict(zip(env.failures, ours.failures.T, strict=True)),
        }
        self.endings.update({name: int((ended & done).sum()) for name, ended in ends.items()})
        self.sim.their_readings = self.trace["next/sensordata"][step + 1]
        if self.curriculum:
            self.curriculum.advance(int(theirs["trained"]))
        observation = env.reset_worlds(done) if done.any() else ours.observation
        self._compare_next(step + 1, observation)

    def record(self) -> StepComparison:
        images = {_observation_name(key) for key, term in self.observations.terms.items() if "camera" in term.reads}

        def worst(name: str, errors: Tensor) -> float:
            is_image = name.removesuffix(" (critic)") in images
            if is_image and errors.isfinite().all():
                rank = int(PIXEL_SHARE * len(errors)) + 1
                return float(errors.kthvalue(rank).values)
            return float(errors.max())

        return StepComparison(
            steps=self.trace["reward"].numel(),
            endings=+self.endings,
            errors={name: worst(name, torch.cat(errors)) for name, errors in self.errors.items()},
            gaps={name: float(torch.cat(gaps).quantile(0.95)) for name, gaps in self.gaps.items()},
            disagreements={name: float(torch.cat(flags).float().mean()) for name, flags in self.disagreements.items()},
            force_errors=_medians(self.forces),
            sensor_errors=_medians(self.sensor_errors),
        )

    def _set_state(self, state: Trace) -> None:
        write_pose(self.sim, state["pose"])
        for field in ("qvel", "ctrl"):
            self.sim.write(field, state[field])
        self.sim.forward()

    def _compare_bodies(self, reached: Tensor, pushed: Tensor) -> None:
        """Note how far apart the centres of mass end, for the body of each entity in which that is farthest."""
        apart = (reached - self.sim.read("xipos")).norm(dim=-1)
        for entity, bodies in self.bodies.items():
            self.gaps[f"the bodies of {entity}"].append(apart[:, bodies].amax(-1))
        # Pushes are too rare to show in a percentile of all steps.
        if pushed.any():
            self.gaps["the pushed base"].append(apart[pushed, self.env.layout.tool_body])

    def _compare_physics(self, reached: Trace, stepped: Stepped, readings: Tensor) -> None:
        env = self.env
        layout = env.layout
        for name in (*QUANTITIES, "camera_range"):
            if name in reached:
                self.gaps[name].append((reached[name] - env.frame[name]).reshape(env.worlds, -1).norm(dim=-1))
        if "foot_pos" in reached:
            self.gaps["foot_pos"].append((reached["foot_pos"] - env.frame["foot_pos"]).norm(dim=-1).amax(-1))
        if "grasped" in reached:
            self.disagreements["grasped"].append(reached["grasped"] != env.frame["grasped"])
        _, our_failures = env.monitors(stepped.sensors)
        _, their_failures = env.monitors(readings)
        self.disagreements["whether a monitor fails"].append(our_failures.any(-1) != their_failures.any(-1))
        for pair, address in zip(layout.pairs, layout.touch_sensors, strict=True):
            name = " on ".join(pair)
            sensor = slice(address, address + TOUCH_SIZE)
            ours = stepped.sensors[:, :-1, sensor].mean(1)
            theirs = readings[:, :-1, sensor].mean(1)
            self.disagreements[name].append((ours[:, TOUCH_COUNT] > 0) != (theirs[:, TOUCH_COUNT] > 0))
            # Only these forces reach a monitor or a term. Those within a robot are summed with arbitrary signs.
            if pair in layout.parts.outer_pairs:
                self.forces[name].append(_loaded_errors(ours[:, TOUCH_FORCE], theirs[:, TOUCH_FORCE]))

    def _compare_own_sensors(self, theirs: Tensor, ours: Tensor) -> None:
        """Compare the sensors that the user's model brought, in one state. The terms are given the framework's."""
        layout = self.env.layout
        model = layout.model
        for name, span in layout.own_sensors.items():
            sensor = model.sensor_adr.tolist().index(span.start)
            needs_the_solver = model.sensor_needstage[sensor] == mujoco.mjtStage.mjSTAGE_ACC
            if needs_the_solver or mujoco.mjtSensor(model.sensor_type[sensor]) in FROM_COLLISIONS:
                self.sensor_errors[name].append(_loaded_errors(ours[:, span], theirs[:, span]))
            else:
                self._add_error(f"the sensor {name}", theirs[:, span], ours[:, span])

    def _compare_next(self, index: int, observation: Observation) -> None:
        theirs = {
            name.removeprefix("next/"): rows[index] for name, rows in self.trace.items() if name.startswith("next/")
        }
        self._add_error("the pose after a reset", theirs.pop("pose"), read_pose(self.sim))
        for field in ("qvel", "ctrl"):
            self._add_error(f"{field} after a reset", theirs.pop(field), self.sim.read(field))
        for group, suffix in (("policy", ""), ("critic", " (critic)")):
            sizes = {key: size for key, size in self.observations.sizes.items() if group in (key[0], "critic")}
            seen = theirs.pop(group)
            if seen.shape != observation[group].shape:
                self._add_error(f"the size of the {group}'s observation", seen, observation[group])
                continue
            their_parts = seen.split(list(sizes.values()), -1)
            our_parts = observation[group].split(list(sizes.values()), -1)
            for key, their_part, our_part in zip(sizes, their_parts, our_parts, strict=True):
                self._add_error(_observation_name(key) + suffix, their_part, our_part)
        for field in sorted(theirs.keys() - {"sensordata"}):
            values = theirs[field]
            wanted = self.sim.parameter(field)
            if field == "body_inertia":  # a framework may order the principal axes otherwise
                values = values.sort().values
                wanted = wanted.sort().values
            if field in CONTACT_SETTINGS:
                values = values[:, self.is_solid]
                wanted = wanted[:, self.is_solid]
            scale = wanted.reshape(*wanted.shape[:2], -1).abs().amax(-1).clamp_min(1e-6)
            relative = (values - wanted).reshape(*scale.shape, -1).abs().amax(-1) / scale
            self.errors[f"the randomised {field}"].append(relative.flatten())

    def _add_error(self, name: str, theirs: Tensor, ours: Tensor) -> None:
        if theirs.shape != ours.shape:
            self.errors[name].append(torch.tensor([torch.inf]))
        else:
            difference = (theirs.float() - ours.float()).abs()
            scale = 1 + ours.float().abs().max()
            self.errors[name].append((difference / scale).flatten())
