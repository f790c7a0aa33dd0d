"""A release without training, and a small framework on `mujoco.batch`, so that exports are tested without mjlab."""

import warnings

import mujoco
import torch
from mujoco.batch import Batch
from safetensors.torch import save

from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.export.released import Released
from envassay.export.runtime import hosted_task
from envassay.export.runtime.entities import join_entities, locate_entities
from envassay.export.runtime.options import IMPLICIT_DAMPING, flag_bit
from envassay.export.runtime.trials import traced_episodes
from envassay.manifests.evidence.learning import EpisodeList, PolicyEpisodes
from envassay.manifests.evidence.variants import held_out_variants
from envassay.manifests.inputs.design import ObservationDesign, PolicyOracle, RewardDesign, Scene
from envassay.mdp.contexts import variant_contexts
from envassay.pipeline import graph
from envassay.pipeline.project import open_project
from envassay.pipeline.runner import InProcess, Runner
from envassay.probes.built.policies import under_policy
from envassay.probes.evaluation import outcomes, play_held_out
from envassay.sim.backend import Hits
from envassay.tasks.blueprint import Blueprint

OWN_TERMS = """
import envassay
from envassay.terms.rewards import proximity

def near(state):
    return envassay.shaping(state, lambda s: proximity(s, 0.2))

def swerves(state):
    return (state.action[:, 2] == 1) & (state.action[:, 0] == -1)
"""
STROLL = {
    "scene.terrain": {"height": 0.03},
    "runtime.episode_seconds": 1,
    "command": {"term": "velocity", "params": {"forward": 0.05, "sideways": 0.05, "yaw_rate": 0.05}},
    "observations": {
        "policy": {
            "joints": {"term": "joint_offset", "noise": 0.01, "history": 3},
            "heights": {"term": "height_scan"},
            "command": {"term": "command"},
        }
    },
    "thresholds": {"min_success_iqm": 0.5},
}
"""A walk on a height field, with pushes. Its commands are so slow that standing still follows them."""
EVERYTHING = {
    "name": '3 <b>{{ x }}</b> "pick" ${oc.env:HOME}\n',
    "runtime.episode_seconds": 2.5,
    "rewards": {
        "success": {"term": "success", "weight": 10},
        "${near} by": {"term": "mine:near", "weight": 2},
        "rate": {"term": "action_rate", "weight": -0.01},
    },
    "terminations": {"a swerve": {"term": "mine:swerves"}},
    "observations": {
        "policy": {
            "offset": {"term": "grasp_offset", "noise": 0.002, "delay": 1, "every": 2},
            "effort": {"term": "joint_effort"},
            "depth": {"term": "depth_camera", "params": {"width": 3, "height": 3, "far": 0.5}},
            "colour": {"term": "colour_camera", "params": {"width": 2, "height": 2}},
            "command": {"term": "command"},
        }
    },
    "command": {"term": "uniform", "params": {"low": [0.04], "high": [0.06]}, "resample_seconds": [1.5, 2]},
    "resets": {"joints": {"term": "joint_offset", "params": {"spread": {"waist": 0.02}}}},
    "randomisation": {
        "centre_of_mass_x": [-0.004, 0.004],
        "contact_stiffness": [0.7, 1.0],
        "joint_damping": [0, 1],
        "joint_friction": [0, 0.1],
        "drive_stiffness": [0.9, 1.1],
        "drive_damping": [0.9, 1.1],
        "latency": [0, 0.01],
        "hue": [-1, 1],
    },
    "curriculum": {"tier": "static"},
    "thresholds": {"min_success_iqm": 0, "max_violation_rate": 1},
}
"""A request with something of each kind that an export carries. Its policy only stands still."""


def unreviewed(folder, example="pick", request=EVERYTHING):
    """What `read_release` would give for an edited example, with one seed and one episode a variant."""
    create_example(folder, example)
    update_yaml(folder / "request.yaml", {"runtime.backends": ["mujoco"], **request})
    (folder / "mine.py").write_text(OWN_TERMS)
    return as_if_released(folder)


def as_if_released(folder):
    """The policy only stands still. In a project without an oracle it is the oracle too."""
    project = open_project(folder)
    Runner(project, InProcess()).advance(graph.BUILD)
    ledger = project.ledger
    store = project.store
    scene = ledger.require(Scene)
    observations = ledger.require(ObservationDesign)
    blueprint = Blueprint(store, scene, "mujoco", 0.97)
    env = blueprint.environment(1, observations=blueprint.observations(observations))
    inputs = env.reset(0)["policy"].shape[1]
    layer = {"0.weight": torch.zeros(env.action_size, inputs), "0.bias": torch.zeros(env.action_size)}
    still = store.put(save(layer | {"input_mean": torch.zeros(inputs), "input_std": torch.ones(inputs)}))
    variants = held_out_variants(scene.axes)
    episodes = EpisodeList(variants=variants, episodes_per_variant=1, seed=7, seeds=[0], resamples=1000)
    designs = scene, ledger.require(RewardDesign), observations
    ends = ["timeout"] * episodes.size
    if not blueprint.has_oracle:
        contexts = variant_contexts(variants, 1, episodes.seed)
        env = blueprint.environment(episodes.size, blueprint.rewards(designs[1]), blueprint.observations(observations))
        subject = under_policy(blueprint, env, store.get(still), episodes.seed, contexts)
        limit = ledger.request.thresholds.max_penetration
        ends = outcomes(play_held_out(subject, episodes.seed, episodes.size), limit)
    played = PolicyEpisodes.model_construct(seed=0, policy=still, outcomes=tuple(ends))
    trained = None if blueprint.has_oracle else PolicyOracle(policy=still, observations=observations)
    identity = "example", "ab" * 32, "0.1.0"
    return Released(*identity, store, ledger.request, *designs, episodes, {0: played}, False, trained)


class BatchEngine:
    """The robot comes first and the asset's names change, as in mjlab, so no index is the release's."""

    device = torch.device("cpu")

    def __init__(self, bundle, worlds, edit):
        spec = mujoco.MjSpec()
        spec.option = mujoco.MjSpec.from_string(bundle.blueprint.mjcf).option
        for part in bundle.task.entities:
            entity = mujoco.MjSpec.from_string(bundle.part(part.name))
            entity.option = spec.option
            spec.attach(entity, prefix=f"{part.name}/", frame=spec.worldbody.add_frame())
        join_entities(spec, bundle)
        spec.option.timestep /= bundle.task.substeps
        spec.option.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{bundle.integrator.upper()}")
        if IMPLICIT_DAMPING in bundle.disabled_flags:
            spec.option.disableflags |= flag_bit(IMPLICIT_DAMPING)
        edit(spec)
        with warnings.catch_warnings(action="ignore"):  # about the table's empty prefix
            self.model = spec.compile()
            self.worlds = worlds
        self.places, self.readings = locate_entities(bundle, self.model)
        self.batch = Batch(self.model, worlds, 1)
        fields = "xpos xquat xipos xanchor xaxis cvel subtree_com sensordata qfrc_actuator actuator_length qacc"
        with warnings.catch_warnings(action="ignore"):  # derived fields are read-only
            self.fields = {
                name: torch.from_numpy(self.batch.bind(name))
                for name in (*fields.split(), "qpos", "qvel", "ctrl", "mocap_pos", "mocap_quat")
            }

    def data(self, field):
        return self.fields[field]

    def parameter(self, field):
        return torch.from_numpy(self.batch.expand(field))

    def written(self, field):
        pass

    def sensors(self):
        return self.fields["sensordata"][:, self.readings].float()

    def clear(self, mask):
        self.batch.reset(mask.numpy())

    def update_constants(self):
        self.batch.set_const()

    def forward(self):
        self.batch.forward()

    def rays(self, origins, directions):
        found = self.batch.ray(origins.double().numpy(), directions.double().numpy(), normal=True)
        distance, geom, normal = map(torch.from_numpy, found)
        return Hits(distance.float(), geom.long(), normal.float())

    def faults(self):
        return {}


class Managers:
    """The order in which both frameworks call a task's terms."""

    def __init__(self, bundle, worlds=None, edit=lambda spec: None, same_model=False):
        worlds = worlds or len(traced_episodes(bundle.task, 1))
        self.engine = BatchEngine(bundle, worlds, edit)
        task = bundle.task
        self.released = hosted_task.HostedTask(bundle, self.engine, training=True, same_model=same_model)
        self.num_envs = worlds
        self.common_step_counter = 0
        self.extras = {}
        self.decimation = task.scene.design.timing.decimation * task.substeps
        self.groups = {name: hosted_task.observation_terms(task, name) for name in ("policy", "critic")}
        self.rewards = hosted_task.reward_terms(task, 1)
        self.terminations = hosted_task.termination_terms(task)

    def reset(self, ids=None):
        hosted_task.curriculum_phase(self, ids)
        hosted_task.reset(self, ids)
        return self.observe(), self.extras

    def observe(self):
        return {name: torch.cat([f(self, **p) for f, p in terms.values()], -1) for name, terms in self.groups.items()}

    def step(self, action):
        self.released.act(action)
        for _ in range(self.decimation):
            self.released.sim.before_substep()
            self.engine.batch.step()
        ended = {name: function(self, **params) for name, (function, params) in self.terminations.items()}
        truncated = ended.pop("time_out")
        terminated = torch.stack(list(ended.values())).any(0)
        reward = sum(weight * hosted_task.reward(self, **params) for _, weight, params in self.rewards)
        if (terminated | truncated).any():
            self.reset((terminated | truncated).nonzero()[:, 0])
        return self.observe(), reward, terminated, truncated, self.extras
