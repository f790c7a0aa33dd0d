"""Training distributions, curricula and audits that are not what they say."""

from unittest import mock

import torch

from envassay.drafting.attestation import attest_project
from envassay.drafting.documents import update_yaml
from envassay.learning import curricula
from envassay.mdp.axes import scale
from envassay.mdp.contexts import Contexts
from envassay.mdp.latency import Latency
from envassay.probes.built import identifiability, policies, proxies
from envassay.sim.mujoco_batch import BatchSim
from envassay.tasks.pick import oracle
from tests.faults.harness import Case, two_piece_asset
from tests.faults.patches import around

EVERY_PHYSICAL_AXIS = {
    "centre_of_mass_x": [-0.005, 0.005],
    "centre_of_mass_z": [-0.01, 0.005],
    "contact_stiffness": {"range": [0.6, 1], "distribution": "log_uniform"},
    "joint_damping": [0, 5],
    "joint_friction": [0, 0.5],
    "drive_stiffness": {"range": [0.8, 1.2], "distribution": "normal"},
    "drive_damping": {"range": [0.8, 1.2], "distribution": "triangular"},
    "latency": [0, 0.01],
    "scale": [0.85, 1.15],
    "correlations": [{"axes": ["mass", "scale"], "rho": 0.8}],
}
ONE_SEED = {"runtime.seeds": [0], "thresholds": {"min_seeds": 1}}
BRIEF = ONE_SEED | {"runtime.worlds": 16, "training": {"steps": 3000}, "evaluation": {"episodes_per_variant": 1}}
CLONED = ONE_SEED | {"training": {"strategy": "imitation:behavior_cloning", "steps": 60_000}}
STATIC = BRIEF | {"curriculum": {"tier": "static", "schedule": [{"steps": 1000, "width": 0.3}]}}
EDITING = BRIEF | {"curriculum": {"tier": "editing", "pool": 8, "edit_every": 2000}}
OWN_BODY = {name: {"term": name} for name in ("tcp_pos", "tcp_lin_vel", "gripper_width", "gripper_closing", "grasped")}
BLIND = CLONED | {"observations": {"policy": OWN_BODY}, "scene.spread": 0.002}
"""The object is always in one place and the policy cannot see it, so going to that place is all there is to learn."""
WITH_CAMERA = {
    "observations": {"policy": OWN_BODY | {"image": {"term": "colour_camera", "params": {"width": 8, "height": 8}}}}
}


def randomised(**axes):
    return {"randomisation": axes}


@around(Latency, "__call__")
def no_delay(original, latency, ctrl):
    original(latency, ctrl)
    return ctrl


@around(BatchSim, "set_parameter")
def gains_left_behind(original, sim, field, *args):
    if field != "actuator_biasprm":
        original(sim, field, *args)


@around(scale, "scaled_shapes")
def shapes_keep_their_size(original, model, geoms, levels):
    return original(model, geoms, [1.0] * len(levels))


@around(Contexts, "__init__")
def always_uniform(original, contexts, *args):
    original(contexts, *args)
    contexts._curves = {}


@around(Contexts, "__init__")
def always_independent(original, contexts, *args):
    original(contexts, *args)
    contexts._mixing = None


def camera_looks_away(project):
    update_yaml(project / "robot/embodiment.yaml", {"camera.quat": [0, 1, 0, 0]})
    attest_project(project, "the benchmark")


def adapts_to_everything():
    return mock.patch.object(identifiability, "handling_of", lambda name, unexplained: "adaptive")


@around(policies, "StagedSubject")
def lifts_only_light_objects(original, blueprint, env, seed, starts, actors):
    """Stand in for a policy that tolerates less than the lightest recorded mass."""
    script = oracle(env.layout.scene)

    def policy(state):
        return env.express(script(state)) * (env.frame["object_mass"][:, None] < 0.06)

    return original(blueprint, env, seed, starts, {"policy": policy})


def unsteered(kind):
    return lambda: mock.patch.object(kind, "steer", lambda self, context, keys: context)


@around(curricula.Editing, "_changes")
def edits_leave_the_range(original, editing, parent):
    return {"mass": 0.17}


@around(curricula, "plan_mutation")
def edits_apply_themselves(original, *args):
    return original(*args).model_copy(update={"validate_only": False})


@around(proxies, "_positions")
def proxies_from_training(original, scene):
    draws = Contexts(scene, torch.device("cpu"))
    values = draws.values(draws.draw(torch.arange(4)))
    return {f"position-{n}": dict(zip(draws.names, row, strict=True)) for n, row in enumerate(values.tolist())}


REALISED = "randomisation-realised"
PROVENANCE = "randomisation-provenance"
NORMAL = {"range": [0.08, 0.16], "distribution": "normal"}
CORRELATED = randomised(correlations=[{"axes": ["mass", "friction"], "rho": -0.6}])
DISTRIBUTION_FAULTS = [
    Case("latency never delays", REALISED, "effect", randomised(latency=[0, 0.02]), patch=no_delay),
    Case("half a gain changes", REALISED, "targets", randomised(drive_stiffness=[0.8, 1.2]), patch=gains_left_behind),
    Case("shapes keep their size", REALISED, "effect", randomised(scale=[0.8, 1.2]), patch=shapes_keep_their_size),
    Case("a normal axis is drawn uniformly", REALISED, "distribution", randomised(mass=NORMAL), patch=always_uniform),
    Case("a correlation is dropped", REALISED, "correlation", CORRELATED, patch=always_independent),
    Case("contacts stiffer than the time step", PROVENANCE, "admissible", randomised(contact_stiffness=[1, 4])),
    Case("a size outgrows the gripper", PROVENANCE, "variant", randomised(scale=[0.9, 2.6])),
    Case("the far starts are out of reach", PROVENANCE, "variant", {"scene.spread": 0.35}),
    Case("the camera cannot see the grasp", PROVENANCE, "variant", WITH_CAMERA, edit=camera_looks_away),
    Case("colours that nothing sees", PROVENANCE, "unseen", randomised(hue=[-1, 1])),
    Case(
        "adapting to the unidentifiable",
        "identifiability",
        "handling",
        {"adaptation": "adaptive"},
        patch=adapts_to_everything,
    ),
    Case(
        "no recorded mass is tolerated",
        "feasibility",
        "overlap",
        BRIEF,
        patch=lifts_only_light_objects,
        verdict="inconclusive",
    ),
    Case("a schedule that does not steer", "curriculum", "phase-width", STATIC, patch=unsteered(curricula.Static)),
    Case("a replay that does not steer", "curriculum", "replayed", EDITING, patch=unsteered(curricula.Replay)),
    Case("an edit beyond the record", "curriculum", "unvalidated", EDITING, patch=edits_leave_the_range),
    Case("an edit that is not validate_only", "curriculum", "lineage", EDITING, patch=edits_apply_themselves),
    Case("a policy that goes to the usual place", "evaluation", "proxy", BLIND),
    Case(
        "proxy variants from training",
        "evaluation",
        "proxy-held-out",
        CLONED,
        patch=proxies_from_training,
        patched=("proxy-list",),
    ),
]
DISTRIBUTION_CONTROLS = [
    Case("every physical axis", request=randomised(**EVERY_PHYSICAL_AXIS), edit=two_piece_asset),
    Case(
        "a camera with every visual axis",
        request=WITH_CAMERA | randomised(hue=[-3, 3], brightness=[0.5, 1], distractor=[-3, 3]),
    ),
    Case("adaptive mode", request={"adaptation": "adaptive"}),
]
