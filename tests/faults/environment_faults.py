"""Environments that do not do what their records say."""

import mujoco
import numpy as np
import torch

from envassay.mdp.axes.friction import AssetFriction
from envassay.mdp.contexts import MASS
from envassay.mdp.environment import Environment
from envassay.mdp.layout import Layout
from envassay.mdp.placing import Placing
from envassay.mdp.resets import Resets
from envassay.mdp.sensing import Sensing
from envassay.mdp.tool_actions import TaskSpaceAction
from envassay.sim.mujoco_batch import BatchSim
from envassay.tasks.blueprint import Blueprint
from tests.faults.harness import Case, replace_text, two_piece_asset
from tests.faults.patches import around, compiled


@around(Environment, "_judge")
def success_at_time_out(original, env, stepped):
    original(env, stepped)
    env.frame["success"] = env.frame["success"] | (env.frame["elapsed"] == env.episode_steps)


@around(Environment, "_judge")
def success_by_height(original, env, stepped):
    original(env, stepped)
    env.frame["success"] = env.frame["object_lift"] > 0.85 * env.constants.lift_goal


@around(Environment, "reset_worlds")
def success_at_reset(original, env, *args):
    observation = original(env, *args)
    env.frame["success"] = env.frame["success"] | (env.frame["object_pos"][:, 1] > 0.03)
    return observation


@compiled
def soft_contacts(model):
    model.geom_solref[:] = (0.03, 1)
    model.geom_solimp[:, :2] = (0.8, 0.9)


@around(Resets, "draw")
def frozen_across_resets(original, resets, keys):
    context, approach = original(resets, keys)
    context[:, MASS] = torch.linspace(0, 1, len(keys))[torch.randperm(len(keys), generator=torch.Generator())]
    return context, approach


@around(Resets, "draw")
def frozen_across_worlds(original, resets, keys):
    context, approach = original(resets, keys)
    context[:, MASS] = context[0, MASS].clone()
    return context, approach


@around(Environment, "reset")
def seed_ignored(original, env, seed, *args, **named):
    return original(env, 7, *args, **named)


@around(Environment, "reset")
def seed_zero_is_no_seed(original, env, seed, *args, **named):
    return original(env, seed or int(torch.randint(2**30, ())), *args, **named)


@around(Placing, "pose")
def offsets_compound(original, placing, setup, *arguments):
    placing.drift = getattr(placing, "drift", 0) + 0.3 * setup.offsets[placing.entity][:, 0]
    pose = original(placing, setup, *arguments)
    pose[:, 0] += placing.drift
    return pose


@around(BatchSim, "set_parameter")
def inertia_left_behind(original, sim, field, *args):
    if field != "body_inertia":
        original(sim, field, *args)


@around(BatchSim, "update_constants")
def constants_left_behind(original, sim, mask):
    pass


@around(AssetFriction, "__init__")
def first_geom_only(original, friction, *args):
    original(friction, *args)
    friction.geoms = friction.geoms[:1]


@compiled
def larger_friction_wins(model):
    model.geom_priority[:] = 0


@around(Placing, "pose")
def object_in_the_table(original, placing, *arguments):
    return original(placing, *arguments) - torch.tensor([0, 0, 0.01, 0, 0, 0, 0])


@compiled
def no_gravity_compensation(model):
    model.body_gravcomp[:] = 0


@compiled
def table_without_contact(model):
    model.geom("table").contype = model.geom("table").conaffinity = 0


@around(BatchSim, "clear")
def velocities_survive(original, sim, mask):
    velocity = sim.read("qvel")
    original(sim, mask)
    sim.write("qvel", velocity)


@around(Environment, "step")
def stale_first_observation(original, env, *args):
    transition = original(env, *args)
    return transition._replace(observation=transition.final_observation)


@around(Resets, "apply")
def reset_stops_every_world(original, resets, *args):
    original(resets, *args)
    resets.sim.write("qvel", 0 * resets.sim.read("qvel"))


@around(Environment, "step")
def final_observation_lost(original, env, *args):
    transition = original(env, *args)
    return transition._replace(final_observation=transition.observation)


@around(Environment, "_ended")
def time_out_terminates(original, env):
    terminated, truncated = original(env)
    return terminated | truncated, torch.zeros_like(truncated)


@around(Environment, "step")
def buffer_reused(original, env, *args):
    transition = original(env, *args)
    buffer = vars(env).setdefault("buffer", transition.observation["policy"].clone())
    buffer.copy_(transition.observation["policy"])
    return transition._replace(observation=transition.observation | {"policy": buffer})


@around(Environment, "observe")
def policy_gets_the_critics_input(original, env):
    return dict.fromkeys(("policy", "critic"), original(env)["critic"])


@around(BatchSim, "step")
def one_substep_short(original, sim, substeps, *args):
    return original(sim, max(1, substeps - 1), *args)


@compiled
def limits_in_degrees(model):
    model.jnt_range[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE] *= np.pi / 180


@around(Sensing, "__call__")
def quaternion_xyzw(original, sensing, values):
    frame = original(sensing, values)
    return frame | {"object_quat": frame["object_quat"].roll(-1, -1)}


@around(TaskSpaceAction, "controls")
def steps_in_millimetres(original, action_term, frame, before, action):
    return original(action_term, frame, before, action / 1000)


@around(Blueprint, "environment")
def tiny_contact_buffer(original, blueprint, *args):
    spec = mujoco.MjSpec.from_string(blueprint.mjcf)
    spec.memory = 36_000
    vars(blueprint)["layout"] = Layout(spec.compile(), blueprint.scene)
    return original(blueprint, *args)


@around(BatchSim, "read")
def nan_in_a_sensor(original, sim, field):
    values = original(sim, field)
    if field == "sensordata":
        values[original(sim, "time") > 1.0, 1] = torch.nan
    return values


def slower_warp():
    from envassay.sim.mujoco_warp import WarpSim

    @around(WarpSim, "step")
    def half_the_substeps(original, sim, substeps, *args):
        return original(sim, substeps // 2, *args)

    return half_the_substeps()


def estimating(stub):
    policy = {
        "offset": {"term": "grasp_offset"},
        "load": {"term": "my_terms:PayloadEstimate", "params": {"stub": stub}},
    }
    return {"observations": {"policy": policy, "critic": {"mass": {"term": "my_terms:logged_mass"}}}}


def goal_without_height(project):
    (project / "lax.py").write_text(
        "from dataclasses import replace\n"
        "from envassay.tasks.pick import PICK\n"
        "TASK = replace(PICK, goal=lambda state: state.grasped)\n"
    )


SHARED_RECORD = {"success": {"term": "success", "weight": 10}, "height": {"term": "my_terms:SharedBest", "weight": 5}}
TILTED = [0.9659258, 0.258819, 0, 0]
SLIPPERY_JAWS = replace_text("robot/arm.xml", 'density="2700"', 'density="2700" priority="2000"')
ENVIRONMENT_FAULTS = [
    Case("success at the time-out", "success-audit", "idle", patch=success_at_time_out),
    Case("success at a reset", "success-audit", "at-reset", patch=success_at_reset),
    Case("success in flight", "success-audit", "not-held", patch=success_by_height),
    Case("success through a soft wall", "success-audit", "penetration", patch=soft_contacts),
    Case("a goal that its own cheat meets", "success-audit", "cheat", {"task": "lax:TASK"}, edit=goal_without_height),
    Case("mass frozen across resets", "randomisation-realised", "frozen-across-resets", patch=frozen_across_resets),
    Case("mass frozen across worlds", "randomisation-realised", "frozen-across-worlds", patch=frozen_across_worlds),
    Case("axes frozen across seeds", "randomisation-realised", "frozen-across-seeds", patch=seed_ignored),
    Case("offsets compound", "randomisation-realised", "targets", patch=offsets_compound),
    Case("mass changes without inertia", "randomisation-realised", "derived-constants", patch=inertia_left_behind),
    Case("mass changes without constants", "randomisation-realised", "derived-constants", patch=constants_left_behind),
    Case("one geom of two changes", "randomisation-realised", "targets", edit=two_piece_asset, patch=first_geom_only),
    Case("friction masked by mixing", "randomisation-realised", "effect", patch=larger_friction_wins),
    Case("friction masked by the jaws", "randomisation-realised", "effect", edit=SLIPPERY_JAWS),
    Case("the object starts in the table", "reset-feasibility", "penetration", patch=object_in_the_table),
    Case("the arm sags", "reset-feasibility", "arm-drift", patch=no_gravity_compensation),
    Case("the object topples", "reset-feasibility", "object-turn", request={"scene.object_quat": TILTED}),
    Case("the object falls through the table", "reset-feasibility", "premise", patch=table_without_contact),
    Case("the seed is ignored", "episode-integrity", "seed-matters", patch=seed_ignored),
    Case("seed 0 means no seed", "episode-integrity", "seed-replays", patch=seed_zero_is_no_seed),
    Case("velocities survive a reset", "episode-integrity", "seed-replays", patch=velocities_survive),
    Case("a stale first observation", "episode-integrity", "stale-observation", patch=stale_first_observation),
    Case("a reset disturbs other worlds", "episode-integrity", "neighbour-reset", patch=reset_stops_every_world),
    Case("the final observation is lost", "episode-integrity", "final-observation", patch=final_observation_lost),
    Case("a time-out terminates", "episode-integrity", "time-out", patch=time_out_terminates),
    Case("a buffer is reused", "episode-integrity", "buffers", patch=buffer_reused),
    Case("a reset clears every world's reward", "episode-integrity", "reward-replays", {"rewards": SHARED_RECORD}),
    Case(
        "a constant channel",
        "observations",
        "constant-channel",
        request={"observations": {"policy": {"offset": {"term": "my_terms:nothing", "noise": 0.01}}}},
    ),
    Case(
        "a term leaks the mass",
        "observations",
        "privileged-state",
        request={"observations": {"policy": {"offset": {"term": "my_terms:weighed_offset"}}}},
    ),
    Case("the mass leaks through a global", "observations", "privileged-state", estimating(stub=True)),
    Case("the policy gets the critic's input", "observations", "privileged-state", patch=policy_gets_the_critics_input),
    Case("a step is one substep short", "runtime-binding", "read-back", patch=one_substep_short),
    Case("limits in degrees", "runtime-binding", "read-back", patch=limits_in_degrees),
    Case("xyzw for wxyz", "runtime-binding", "read-back", patch=quaternion_xyzw),
    Case("steps in millimetres", "runtime-binding", "read-back", patch=steps_in_millimetres),
    Case("contacts overflow their buffer", "sim-health", "engine-flags", patch=tiny_contact_buffer),
    Case("NaN in a sensor", "sim-health", "engine-flags", patch=nan_in_a_sensor),
    Case(
        "Warp, the only backend, runs slow",
        "backend-agreement",
        "step",
        request={"runtime.backends": ["mujoco-warp"]},
        patch=slower_warp,
    ),
]
