"""On MuJoCo Warp a world's results depend on its own randomised values, and never on its place in the batch."""

import dataclasses
from types import SimpleNamespace

import mujoco
import pytest
import torch
import warp as wp

from envassay import make_environment
from envassay.drafting.documents import update_yaml
from envassay.drafting.example import create_example
from envassay.export.runtime.hosted_sim import HostedSim
from envassay.manifests.evidence.variants import AXES
from envassay.manifests.inputs.axes import KINDS
from envassay.sim.backend import SharedFieldError, open_sim
from envassay.subjects.tolerance import TOLERANCE
from tests.faults.distribution_faults import EVERY_PHYSICAL_AXIS, WITH_CAMERA

pytestmark = pytest.mark.xdist_group("warp")

AXES_OF = {
    "pick": EVERY_PHYSICAL_AXIS
    | {"scale": [0.5, 1.5], "centre_of_mass_y": [-0.003, 0.003]}
    | {"hue": [-1, 1], "brightness": [0.5, 1], "distractor": [-3, 3]},
    "open": {"asset_joint_damping": [0, 2], "asset_joint_friction": [0, 1]},
    "walk": {"payload": [0, 1], "motor_strength": [0.8, 1.2], "push": [0, 0.3]},
}
SHARES = (0.97, 0.6, 0.35, 0.03)
"""Where each world lies on every axis."""
PERMUTATION = [3, 0, 1, 2]
STEPS = 6

TALL_BOX = """
<mujoco>
  <option timestep="0.005" integrator="discrete" cone="elliptic" impratio="10"/>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body pos="0 0 0.1"><freejoint/><geom type="box" size="0.02 0.02 0.1"/></body>
  </worldbody>
</mujoco>
"""


def test_the_scenes_cover_every_axis():
    only_written_at_a_reset = {"joint_start_1", "joint_start_2", "joint_start_3"}
    assert set(KINDS) - only_written_at_a_reset <= {*AXES, *(axis for own in AXES_OF.values() for axis in own)}


def results_by_world(folder, order):
    """Return the model, the state and the observations that a few steps leave behind, with the worlds first."""
    env = make_environment(folder, len(order), "mujoco-warp")
    context = torch.tensor(SHARES)[order, None].expand(-1, len(env.layout.scene.axes))
    env.reset(0, stream_ids=torch.tensor(order), context=context)
    for _ in range(STEPS):
        transition = env.step(torch.full((env.worlds, env.action_size), -0.3, device=env.device))
    assert env.health().flags == {}

    results = env.frame | transition.observation | {"reward": transition.reward}
    for field in dataclasses.fields(env.sim._m):
        may_differ_by_world = getattr(field.type, "shape", ())[:1] == ("*",)
        if may_differ_by_world and getattr(env.sim._m, field.name).size:
            values = wp.to_torch(getattr(env.sim._m, field.name))
            results[field.name] = values.expand(env.worlds, *values.shape[1:])
    return results


@pytest.mark.long
@pytest.mark.parametrize("example", AXES_OF)
def test_permuting_the_worlds_permutes_the_results(example, tmp_path):
    folder = tmp_path / "project"
    create_example(folder, example)
    update_yaml(folder / "request.yaml", {"randomisation": AXES_OF[example]})
    if example == "pick":
        update_yaml(folder / "request.yaml", WITH_CAMERA)
    straight = results_by_world(folder, sorted(PERMUTATION))
    permuted = results_by_world(folder, PERMUTATION)

    tolerance = TOLERANCE[straight["reward"].device.type]
    differing = [
        name
        for name, values in straight.items()
        if not torch.allclose(values[PERMUTATION].double(), permuted[name].double(), atol=tolerance, equal_nan=True)
    ]
    assert differing == []
    assert len(straight["body_mass"].sum(-1).unique()) == len(SHARES)


@pytest.mark.long
@pytest.mark.parametrize("scales", [(1.0, 0.5), (0.5, 1.0)])
def test_a_tall_box_rests_on_the_floor_beside_a_smaller_one(scales):
    sim = open_sim("mujoco-warp", mujoco.MjModel.from_xml_string(TALL_BOX), 2, varied=["geom_size"])
    everyone = torch.ones(2, dtype=torch.bool, device=sim.device)
    sizes = sim.parameter("geom_size")
    sizes[:, 1] *= torch.tensor(scales, device=sim.device)[:, None]
    sim.set_parameter("geom_size", sizes, everyone)
    sim.update_constants(everyone)
    pose = sim.read("qpos")
    pose[:, 2] = sizes[:, 1, 2]
    sim.write("qpos", pose)
    sim.step(40)
    assert sim.read("qpos")[:, 2].tolist() == pytest.approx(sizes[:, 1, 2].tolist(), abs=5e-4)


@pytest.mark.parametrize("worlds", [1, 2])
def test_writing_a_field_that_the_worlds_share_is_refused(worlds):
    model = mujoco.MjModel.from_xml_string(TALL_BOX)
    sim = open_sim("mujoco-warp", model, worlds, varied=["dof_damping"])
    everyone = torch.ones(worlds, dtype=torch.bool, device=sim.device)
    sim.set_parameter("dof_damping", sim.parameter("dof_damping") + 1, everyone)
    assert sim.parameter("dof_damping").eq(1).all()
    with pytest.raises(SharedFieldError, match="dof_armature"):
        sim.set_parameter("dof_armature", sim.parameter("dof_armature") + 1, everyone)


@pytest.mark.parametrize("shared", [torch.ones(1, 2), torch.ones(1, 2).expand(3, 2)], ids=["one row", "repeated"])
def test_an_export_refuses_to_write_a_field_that_its_framework_shares(shared):
    model = mujoco.MjModel.from_xml_string(TALL_BOX)
    fields = {"body_mass": torch.ones(3, 2), "body_gravcomp": shared}
    engine = SimpleNamespace(
        model=model,
        worlds=3,
        device=torch.device("cpu"),
        places={"body": [0, 1], "geom": [0, 1]},
        parameter=fields.get,
        written=lambda field: None,
    )
    task = SimpleNamespace(substeps=2, integrator="discrete")
    blueprint = SimpleNamespace(layout=SimpleNamespace(model=model))
    sim = HostedSim(SimpleNamespace(blueprint=blueprint, task=task, imitates_discrete=False), engine)
    values = torch.arange(6.0).view(3, 2)
    everyone = torch.ones(3, dtype=torch.bool)
    sim.set_parameter("body_mass", values, everyone)
    assert sim.parameter("body_mass").equal(values)
    with pytest.raises(SharedFieldError, match="body_gravcomp"):
        sim.set_parameter("body_gravcomp", values, everyone)
